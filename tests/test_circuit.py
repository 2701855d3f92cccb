"""What a reader brings: a subclass of `Circuit`, gate lists to draw, and the chapter's PyTorch loop."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

import qkdlib as qkd
from qkdlib.backend import keras, ops, tf
from qkdlib.diagrams import draw_circuit
from qkdlib.photonic import gates as photonic
from qkdlib.qubit import gates as qubit

CHAPTER = Path(__file__).parents[1] / "book/own-circuit.ipynb"


@keras.saving.register_keras_serializable("tests")
class Spin(qkd.Circuit):
    """A spin 1, turned about x by θ = rate·input + the sum of the weights."""

    gain = 7.0

    def __init__(self, layers=2, rate=1.0, **kwargs):
        super().__init__(layers, **kwargs)
        self.rate = rate
        self.declare(n_inputs=1, n_outputs=3, dimension=3, weights_per_layer=1)

    def evolve(self, inputs):
        half = (self.rate * inputs[0] + ops.sum(self.kernel)) / 2
        cos, sin, zero = ops.cos(half), ops.sin(half), ops.zeros_like(half)
        levels = [cos**2, zero], [zero, -(2**0.5) * sin * cos], [-(sin**2), zero]
        return ops.stack([ops.stack(parts) for parts in levels])

    def measure(self, state):
        return ops.sum(state**2, axis=1)


def turn(circuit, x):
    return circuit.rate * x[..., 0] + circuit.kernel.numpy().sum()


@pytest.fixture
def data():
    x = np.random.default_rng(0).normal(size=(200, 4)).astype("float32")
    return qkd.Dataset.from_arrays(x, x[:, 0] > 0, seed=0)


@pytest.mark.parametrize("shape", [(1,), (5, 1), (2, 4, 1)])
def test_a_subclass_has_its_closed_form_under_any_leading_axes(shape):
    circuit, x = Spin(rate=1.7, initial="uniform", seed=0), np.random.default_rng(0).normal(size=shape)
    cos, sin = np.cos(turn(circuit, x)), np.sin(turn(circuit, x))
    state = np.stack([(1 + cos) / 2, -1j * sin / 2**0.5, (cos - 1) / 2], -1)
    np.testing.assert_allclose(circuit.state(x), state, atol=1e-6)
    np.testing.assert_allclose(circuit(x), abs(state) ** 2, atol=1e-6)


@pytest.mark.parametrize("through", ["outputs", "amplitudes"])
def test_a_subclass_has_the_slopes_of_its_closed_form(through):
    circuit, x = Spin(rate=1.7, initial="uniform", seed=0), tf.constant([[0.3], [-1.1]])
    with tf.GradientTape() as tape:
        tape.watch(x)
        p = circuit(x) if through == "outputs" else ops.sum(circuit.amplitudes(x) ** 2, -1)
        spin = p[:, 0] - p[:, 2]  # cos θ
    by_input, by_weight = tape.gradient(spin, [x, circuit.kernel.value])
    slope = -np.sin(turn(circuit, x.numpy()))
    np.testing.assert_allclose(by_input[:, 0], 1.7 * slope, atol=1e-5)
    np.testing.assert_allclose(by_weight, np.full((2, 1), slope.sum()), atol=1e-5)


def test_a_student_gets_its_own_copy_of_a_subclass(data):
    design, lines = Spin(3, rate=1.7), []
    student, again, other = (qkd.build_student(data, design, hidden=[], seed=seed) for seed in (0, 0, 1))
    _, circuit, head = student.layers
    assert circuit is not design
    assert (type(circuit), circuit.layers, circuit.rate, head.gain) == (Spin, 3, 1.7, 7.0)
    np.testing.assert_array_equal(circuit.kernel, again.layers[1].kernel)
    assert not np.array_equal(circuit.kernel, other.layers[1].kernel)
    student.summary(expand_nested=True, print_fn=lines.append)
    assert "circuit (Spin)" in "".join(lines)


@pytest.mark.slow
def test_a_subclass_is_trained_saved_and_loaded(data, tmp_path):
    student = qkd.build_student(data, Spin(rate=0.7), hidden=[8])
    start, teacher = student.layers[1].kernel.numpy(), 4 * data.x_train[:, :1] * [-1, 1]
    run = qkd.train(student, data, teacher=teacher, progress=False)
    assert run.test_accuracy > 0.85 and not np.allclose(run.model.layers[1].kernel, start)
    run.model.save(tmp_path / "student.keras")
    loaded = qkd.load_student(tmp_path / "student.keras")
    assert (type(loaded.layers[1]), loaded.layers[1].rate) == (Spin, 0.7)
    np.testing.assert_allclose(loaded(data.x_test), run.model(data.x_test), atol=1e-6)


def test_an_author_is_told_what_is_missing(data):
    class Empty(qkd.Circuit):
        def __init__(self, levels=3, **kwargs):
            super().__init__(**kwargs)
            self.declare(n_inputs=1, n_outputs=levels, dimension=levels, weights_per_layer=1)

    class Unmeasured(Empty):
        def evolve(self, inputs):
            return ops.zeros((3, 2, 1))

    with pytest.raises(NotImplementedError, match="Empty must define evolve"):
        Empty()(np.zeros((1, 1)))
    with pytest.raises(NotImplementedError, match="Unmeasured must define measure"):
        Unmeasured()(np.zeros((1, 1)))
    with pytest.raises(ValueError, match=r"Empty must set self\.levels"):
        qkd.build_student(data, Empty())
    with pytest.raises(ValueError, match="takes 1 numbers per sample"):
        Spin()(np.zeros((4, 2)))
    with pytest.raises(ValueError, match="computes in float32"):
        Spin(dtype="float64")
    with pytest.raises(ValueError, match="must be a Circuit"):
        qkd.build_student(data, Spin)


def test_an_unregistered_subclass_is_not_loaded(tmp_path):
    class Unlisted(Spin):
        pass

    keras.Sequential([keras.Input((1,)), Unlisted()]).save(tmp_path / "model.keras")
    with pytest.raises(ValueError, match="unregistered class 'Unlisted'"):
        qkd.load_student(tmp_path / "model.keras")


def words(figure):
    return [(text.get_text(), *text.get_position()) for text in figure.axes[0].texts]


def imported():
    program, x = QuantumCircuit(3, global_phase=0.3), Parameter("x")
    program.crx(x, 1, 0)
    return qkd.QubitCircuit.from_qiskit(program, [x])


EVERY_KIND = [qubit.Gate(name, (2, 0)[: kind.qubits]) for name, kind in qubit.KINDS.items()]


@pytest.mark.parametrize(
    ("make", "parts"),
    [
        (lambda: qkd.PhotonicCircuit(3, 2), ["encoder", "layer 1", "layer 2"]),
        (lambda: qkd.PhotonicCircuit(3, 0), ["encoder"]),
        (
            lambda: qkd.QubitCircuit(3, 2, layer=EVERY_KIND, reupload=True),
            ["encoder", "layer 1", "encoder", "layer 2"],
        ),
        (lambda: qkd.QubitCircuit(3, 1, encoding="amplitude"), ["layer 1"]),
        (imported, []),  # its last qubit is idle
    ],
)
def test_a_circuit_is_drawn_with_each_gate_on_its_wires(make, parts):
    circuit = make()
    figure, gates = draw_circuit(circuit), [gate for gate in circuit.gates if gate.wires]
    texts = [text for text, *_ in words(figure)]
    assert texts[:3] == [f"{gates[0].WIRE} {k}" for k in range(3)]
    assert [text for text in texts if text in photonic.KINDS | qubit.KINDS] == [gate.kind for gate in gates]
    assert [text for text in texts if text.startswith(("encoder", "layer"))] == parts
    ends = [-np.inf] * 3
    for gate, patch in zip(gates, figure.axes[0].patches, strict=True):
        box, top, bottom = patch.get_path().get_extents(), min(gate.wires), max(gate.wires)
        assert (round(box.y0), round(box.y1)) == (top, bottom)
        assert box.x0 > max(ends[top : bottom + 1])
        ends[top : bottom + 1] = [box.x1] * (bottom + 1 - top)


def test_the_encoder_and_a_layer_share_no_column():
    figure = draw_circuit(qkd.QubitCircuit(2, 1, encoder=[qubit.Gate("RY", 0)], layer=[qubit.Gate("RY", 1)]))
    columns = [(text, x) for text, x, _ in words(figure) if text in ("encoder", "layer 1", "RY")]
    assert columns == [("encoder", 0), ("layer 1", 1), ("RY", 0), ("RY", 1)]


@pytest.mark.parametrize("wires", [(0, 1), (1, 0), (2, 0)])
def test_a_cnot_shows_its_control_and_its_target(wires):
    heights = {text: y for text, _, y in words(draw_circuit([qubit.Gate("CNOT", wires)]))}
    assert (heights["●"], heights["⊕"]) == wires


def test_a_subclass_is_drawn_as_its_sizes():
    assert {"Spin", "3 amplitudes, 2 weights"} <= {text for text, *_ in words(draw_circuit(Spin()))}


AFTER_THE_LOOP = """
import sys

assert "tensorflow" not in sys.modules
(penalty,) = circuit.losses
assert penalty.requires_grad
assert (model.eval()(x).argmax(1) == y).float().mean() > 0.9

trained = model(x)
model[2] = circuit.redesigned(name="circuit")  # the second circuit of this process, with the first weights
assert not torch.allclose(model.eval()(x), trained, atol=1e-2)
model.load_state_dict(torch.load("model.pt"))
assert torch.equal(model(x), trained)
"""


@pytest.mark.slow
def test_the_chapters_pytorch_loop_learns_and_its_checkpoint_loads(tmp_path):
    prose = "\n".join(cell.source for cell in nbformat.read(CHAPTER, 4).cells if cell.cell_type == "markdown")
    (block,) = re.findall(r"```python\n(.*?)```", prose, re.DOTALL)
    script = [sys.executable, "-c", block + AFTER_THE_LOOP]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "TruncationWarning" not in done.stderr, done.stderr


def test_a_subclass_keeps_what_it_passes_on_and_is_held_to_its_shapes(data):
    class Brief(Spin):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)

    class Short(Spin):
        def measure(self, state):
            return state[:2, 0]

    circuit = qkd.build_student(data, Brief(layers=5, rate=3.0, initial="uniform")).layers[1]
    assert (circuit.layers, circuit.rate, circuit.initial) == (5, 3.0, "uniform")
    with pytest.raises(ValueError, match=r"measure must give shape \(3, 4\)"):
        Short()(np.zeros((4, 1)))
