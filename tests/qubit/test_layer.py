"""The qubit layer against PennyLane, Qiskit and closed forms. Random weights leave no symmetry."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pennylane as qml
import pytest
from qiskit import qasm3
from qiskit.quantum_info import Pauli, Statevector

import qkdlib as qkd
from qkdlib.backend import keras, tf
from qkdlib.qubit import export, simulator
from qkdlib.qubit.gates import Gate, count_angles
from qkdlib.qubit.program import compile_gates

CASES = [(n, "angle") for n in range(1, 11)] + [(n, "amplitude") for n in (1, 2, 5, 10)]


def example(qubits, encoding="angle", layers=3):
    circuit = qkd.QubitCircuit(qubits, layers, encoding=encoding, initial="uniform", seed=qubits)
    return circuit, np.random.default_rng(1).uniform(-3, 3, (2, circuit.n_inputs)).astype("float32")


def qiskit_values(program):
    state = Statevector(program)
    return [state.expectation_value(Pauli("X"), [q]).real for q in range(program.num_qubits)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Casting complex values")  # inside PennyLane's autograd
@pytest.mark.parametrize(("qubits", "encoding"), CASES)
def test_values_and_gradients_agree_with_pennylane_and_qiskit(qubits, encoding):
    circuit, x = example(qubits, encoding)
    pull = np.random.default_rng(2).uniform(-1, 1, (2, qubits)).astype("float32")
    arguments = [tf.constant(x), circuit.kernel.value]
    with tf.GradientTape() as tape:
        tape.watch(arguments)
        values = circuit(arguments[0])
    gradients = tape.gradient(values, arguments, tf.constant(pull))

    qnode = circuit.to_pennylane()
    np.testing.assert_allclose(values, np.transpose(qnode(x.astype(float))), atol=1e-5)
    np.testing.assert_allclose(values[0], qiskit_values(circuit.to_qiskit(x[0])), atol=1e-5)
    expected = qml.grad(lambda *a: qml.numpy.sum(qml.numpy.stack(qnode(*a)) * pull.T))(
        *(qml.numpy.array(a.numpy().astype(float)) for a in arguments)
    )
    for ours, theirs in zip(gradients, expected):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert abs(expected[1]).max() > 0.01


def test_the_circuit_is_the_documented_one():
    circuit, x = example(3, layers=2)

    @qml.qnode(qml.device("default.qubit", wires=3))
    def documented():
        qml.AngleEmbedding(x[0, :3], range(3), "Y")
        qml.AngleEmbedding(x[0, 3:], range(3), "Z")
        for row in circuit.kernel.numpy():
            for q in range(3):
                qml.CZ([q, (q + 1) % 3])
            qml.AngleEmbedding(row[:3], range(3), "Z")
            qml.AngleEmbedding(row[3:], range(3), "Y")
        return qml.state()

    np.testing.assert_allclose(circuit.state(x)[0], documented(), atol=1e-5)


def test_any_order_of_gates_compiles():
    rng = np.random.default_rng(0)
    choices = [Gate(kind, (q,)) for kind in ("RY", "RZ") for q in (0, 1)] + [Gate("CZ", (0, 1))]
    gates = tuple(choices[i] for i in rng.integers(5, size=30))
    angles = rng.uniform(-3, 3, (count_angles(gates), 1)).astype("float32")
    zero = tf.constant(np.eye(8, 1, dtype="float32").reshape(4, 2, 1))
    state = simulator.run(compile_gates(gates, 2), tf.constant(angles), zero).numpy()[..., 0]
    expected = Statevector(export.quantum_circuit(2, gates, angles.ravel().tolist()).reverse_bits())
    np.testing.assert_allclose(state @ [1, 1j], expected.data, atol=1e-5)


def test_a_deep_circuit_keeps_its_precision():
    circuit, x = example(7, layers=40)
    np.testing.assert_allclose(circuit(x)[0], qiskit_values(circuit.to_qiskit(x[0])), atol=1e-5)


@pytest.mark.parametrize("encoding", ["angle", "amplitude"])
def test_openqasm_round_trip(encoding):
    circuit, x = example(3, encoding, layers=2)
    text = qasm3.dumps(circuit.to_qiskit(x[0]))
    np.testing.assert_allclose(circuit(x)[0], qiskit_values(qasm3.loads(text)), atol=1e-5)


def test_amplitudes_are_safe_at_zero_and_at_any_scale():
    circuit, x = example(2, "amplitude")
    rows = tf.constant([[0, 0, 0, 0], [1, 0, 0, 0], x[0], 1e-25 * x[0], 1e25 * x[0]], "float32")
    with tf.GradientTape() as tape:
        tape.watch(rows)
        values = circuit(rows)
    assert all(np.isfinite(g).all() for g in tape.gradient(values, [rows, circuit.kernel.value]))
    np.testing.assert_allclose(values, values.numpy()[[1, 1, 2, 2, 2]], atol=1e-6)
    np.testing.assert_allclose(values[0], circuit.to_pennylane()(np.zeros(4)), atol=1e-5)
    np.testing.assert_allclose(values[0], qiskit_values(circuit.to_qiskit(np.zeros(4))), atol=1e-5)


def test_leading_dimensions():
    circuit, _ = example(2, layers=0)
    x = np.random.default_rng(0).normal(size=(3, 2, 4))
    for part in x, x[0, 0]:
        np.testing.assert_allclose(circuit(part), np.sin(part[..., :2]) * np.cos(part[..., 2:]), atol=1e-5)


def test_seeds_fix_the_weights():
    first, again, other = (qkd.QubitCircuit(seed=seed).kernel.numpy() for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert (
        abs(first).max() < 0.5 < 2.5 < abs(qkd.QubitCircuit(initial="uniform", seed=1).kernel.numpy()).max()
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [("qubits", 0), ("qubits", 40), ("layers", -1), ("encoding", "basis"), ("initial", "zero")],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        qkd.QubitCircuit(**{name: value})


def test_bad_inputs_and_sizes_are_refused(monkeypatch):
    with pytest.raises(ValueError, match="takes 8 numbers"):
        qkd.QubitCircuit()(np.zeros((2, 5)))
    with pytest.raises(ValueError, match="row must be one input"):
        qkd.QubitCircuit().to_qiskit(np.zeros((2, 8)))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=2e9))
    with pytest.raises(ValueError, match="qubits=20.*GB"):
        qkd.QubitCircuit(20)


@pytest.mark.slow
def test_a_student_learns_and_survives_saving(tmp_path):
    data = qkd.load_data("mnist", n_train=600)
    run = qkd.train(qkd.build_student(data, qkd.QubitCircuit()), data, epochs=5, progress=False)
    assert run.test_accuracy > 0.65
    run.model.save(tmp_path / "student.keras")
    again = keras.saving.load_model(tmp_path / "student.keras")
    np.testing.assert_allclose(again(data.x_test[:4]), run.model(data.x_test[:4]), atol=1e-5)


FIT = """
import numpy as np
from qkdlib import QubitCircuit
from qkdlib.backend import keras

x = np.random.default_rng(0).normal(size=(50, 4)).astype("float32")
y = np.transpose(QubitCircuit(2, 2, initial="uniform", seed=1).to_pennylane()(x))
model = keras.Sequential([keras.Input((4,)), QubitCircuit(2, 2, seed=0)])
model.compile(keras.optimizers.Adam(0.1), "mse")
loss = model.fit(x, y, batch_size=16, epochs=20, verbose=0).history["loss"]
assert loss[-1] < loss[0] / 2, loss
np.testing.assert_allclose(model.predict(x, verbose=0).T, model.layers[0].to_pennylane()(x), atol=1e-5)
"""


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_plain_fit_with_a_ragged_last_batch(backend):
    subprocess.run([sys.executable, "-c", FIT], env=os.environ | {"KERAS_BACKEND": backend}, check=True)
