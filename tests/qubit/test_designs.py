"""Any list of gates, and circuits from Qiskit, against Qiskit and PennyLane."""

import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import efficient_su2, z_feature_map, zz_feature_map
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.quantum_info import Pauli, Statevector
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qkdlib as qkd
from qkdlib.backend import keras, ops, tf
from qkdlib.qubit.device import compile_for, expectations
from qkdlib.qubit.gates import KINDS, Gate
from qkdlib.qubit.noise import ShotEstimator

# Written out, so that the oracle does not go through the library's table or export.
PENNYLANE = {"RX": qml.RX, "RY": qml.RY, "RZ": qml.RZ, "H": qml.H, "CZ": qml.CZ, "CNOT": qml.CNOT}
PENNYLANE |= {"RZZ": qml.IsingZZ, "GPHASE": lambda angle, wires: qml.GlobalPhase(-angle)}


def random_circuit(seed):
    rng = np.random.default_rng(seed)
    qubits, readout = 2 + seed % 4, ["x", "z", "probabilities"][seed % 3]

    def gates(*kinds):
        return [Gate(kind, tuple(rng.permutation(qubits)[: KINDS[kind].qubits])) for kind in kinds]

    encoder, layer = gates("RX", *rng.choice(list(KINDS), 5)), gates(*rng.permutation(2 * list(KINDS)))
    design = {"encoder": encoder, "layer": layer, "readout": readout, "reupload": seed % 2 == 1}
    circuit = qkd.QubitCircuit(qubits, 2, **design, initial="uniform", seed=seed)
    return circuit, rng.uniform(-3, 3, (3, circuit.n_inputs)).astype("float32")


def oracle(circuit, measure):
    @qml.qnode(qml.device("default.qubit", wires=circuit.qubits))
    def function(row, kernel):
        inputs = iter(row)
        for k, weights in enumerate(kernel):
            for gates, angles in (
                (circuit.encoder * (circuit.reupload or not k), inputs),
                (circuit.layer, iter(weights)),
            ):
                for gate in gates:
                    fixed = gate.kind in ("H", "CZ", "CNOT")
                    PENNYLANE[gate.kind](*([] if fixed else [next(angles)]), wires=gate.qubits)
        return measure(range(circuit.qubits))

    return function


def qiskit_readout(program, readout):
    state = Statevector(program)
    if readout == "probabilities":
        return state.reverse_qargs().probabilities()
    return np.array(
        [state.expectation_value(Pauli(readout.upper()), [q]).real for q in range(program.num_qubits)]
    )


def gradients(circuit, x, function):
    arguments = [tf.constant(x), circuit.kernel.value]
    with tf.GradientTape() as tape:
        tape.watch(arguments)
        value = function(arguments[0])
    return [tf.convert_to_tensor(gradient) for gradient in tape.gradient(value, arguments)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Casting complex values")  # inside PennyLane's autograd
@pytest.mark.parametrize("seed", range(6))
def test_a_random_design_agrees_with_pennylane_and_qiskit(seed):
    circuit, x = random_circuit(seed)
    kernel, values = circuit.kernel.numpy().astype(float), circuit(x)
    np.testing.assert_allclose(
        circuit.state(x)[0], oracle(circuit, lambda _: qml.state())(x[0], kernel), atol=1e-5
    )
    exported = circuit.to_qiskit(x[0])
    np.testing.assert_allclose(circuit.state(x)[0], Statevector(exported).reverse_qargs().data, atol=1e-5)
    np.testing.assert_allclose(
        values[0], qiskit_readout(qasm3.loads(qasm3.dumps(exported)), circuit.readout), atol=1e-5
    )
    batch = np.array(circuit.to_pennylane()(x))
    np.testing.assert_allclose(values, batch if circuit.readout == "probabilities" else batch.T, atol=1e-5)

    pauli = {"x": qml.X, "z": qml.Z}.get(circuit.readout)
    qnode = oracle(
        circuit, lambda wires: [qml.expval(pauli(q)) for q in wires] if pauli else qml.probs(wires)
    )
    pull = np.random.default_rng(0).normal(size=circuit.n_outputs).astype("float32")
    expected = qml.grad(lambda rows, kernel: sum(qml.numpy.stack(qnode(row, kernel)) @ pull for row in rows))(
        qml.numpy.array(x.astype(float)), qml.numpy.array(kernel)
    )
    for ours, theirs in zip(gradients(circuit, x, lambda x: circuit(x) * pull), expected):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert abs(expected[1]).max() > 0.01


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_design_is_compiled_measured_and_saved(seed, tmp_path):
    circuit, x = random_circuit(seed)
    program, weights = compile_for(circuit, FakeManilaV2()), circuit.kernel.numpy()
    exact = expectations(StatevectorEstimator(seed=0), program, x, weights, shots=10**14)
    np.testing.assert_allclose(exact, circuit(x), atol=1e-5)
    for device in ShotEstimator(), StatevectorSampler(seed=0):
        np.testing.assert_allclose(expectations(device, program, x, weights, 40_000), exact, atol=0.02)
    keras.Sequential([keras.Input(x.shape[1:]), circuit]).save(tmp_path / "model.keras")
    np.testing.assert_allclose(qkd.load_student(tmp_path / "model.keras")(x), circuit(x), atol=1e-6)


def test_a_fidelity_can_be_a_loss():
    circuit = qkd.QubitCircuit(1, 1, encoder=[Gate("RY", 0)], layer=[Gate("RY", 0)], seed=0)
    x, turn = np.float32([[0.7]]), 0.7 + circuit.kernel.numpy().item()
    assert circuit.amplitudes(np.zeros((5, 3, 1))).shape == (5, 3, 2, 2)
    for slope in gradients(circuit, x, lambda x: ops.sum(circuit.amplitudes(x)[:, 1] ** 2)):  # with |1⟩
        assert slope.numpy().item() == pytest.approx(np.sin(turn) / 2, abs=1e-6)


def awkward():
    x, w = ParameterVector("x", 2), ParameterVector("a", 11)  # a[10] sorts after a[2] in Qiskit
    program = QuantumCircuit(3, global_phase=0.3)
    program.ry(w[10], 2)
    program.h(0)
    program.crx(2 * x[1] - 0.4, 0, 1)
    program.barrier()
    program.u(w[0], x[0] / 3 + w[1], -w[0], 1)
    program.swap(0, 2)
    program.ccx(2, 1, 0)
    program.rxx(x[1], 0, 2)
    program.p(w[2], 0)
    program.sx(0)
    for k in range(3, 10):
        [program.rx, program.ry][k % 2](w[k], k % 3)
    return program, [x[1], x[0]]


def library():
    encoder = z_feature_map(3)
    return encoder.compose(efficient_su2(3, reps=2)), encoder.parameters


@pytest.mark.slow
@pytest.mark.parametrize(("make", "readout"), [(awkward, "z"), (awkward, "probabilities"), (library, "x")])
def test_a_circuit_from_qiskit_keeps_its_state_and_its_slopes(make, readout, tmp_path):
    program, inputs = make()
    circuit, rng = qkd.QubitCircuit.from_qiskit(program, inputs, readout=readout), np.random.default_rng(0)
    order = [*inputs, *(p for p in program.parameters if p not in list(inputs))]
    values, pull = rng.uniform(-3, 3, len(order)).astype("float32"), rng.normal(size=circuit.n_outputs)
    x = values[None, : len(inputs)]
    circuit.kernel.assign(values[None, len(inputs) :])

    def bound(values):
        return program.assign_parameters(dict(zip(order, values.astype(float))))

    np.testing.assert_allclose(
        circuit.state(x)[0], Statevector(bound(values)).reverse_qargs().data, atol=1e-5
    )
    ends = [
        [qiskit_readout(bound(values + s * h), readout) @ pull for h in np.eye(len(order))]
        for s in (1e-5, -1e-5)
    ]
    ours = np.hstack(gradients(circuit, x, lambda x: circuit(x) * np.float32(pull)))[0]
    np.testing.assert_allclose(ours, np.subtract(*ends) / 2e-5, atol=1e-5)

    expected = qiskit_readout(bound(values), readout)
    keras.Sequential([keras.Input(x.shape[1:]), circuit]).save(tmp_path / "model.keras")
    compiled = compile_for(circuit, FakeManilaV2())
    for actual in (
        qkd.load_student(tmp_path / "model.keras")(x)[0],
        qiskit_readout(circuit.to_qiskit(x[0]), readout),
        circuit.to_pennylane()(x[0]),
        expectations(StatevectorEstimator(seed=0), compiled, x, circuit.kernel.numpy(), 10**14)[0],
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_what_cannot_be_run_is_refused():
    measured, products = z_feature_map(2), zz_feature_map(2)
    measured.measure_all()
    misnamed, flip = z_feature_map(2), QuantumCircuit(1, name="h")
    flip.x(0)
    misnamed.append(flip.to_gate(), [0])
    calls = {
        "changes its state": lambda: qkd.QubitCircuit.from_qiskit(misnamed, misnamed.parameters),
        "Unknown gate 'RW'": lambda: Gate("RW", 0),
        "2 distinct": lambda: Gate("CNOT", (1, 1)),
        "qubits 0 to 1": lambda: qkd.QubitCircuit(2, layer=[Gate("H", 2)]),
        "qkdlib.photonic.gates": lambda: qkd.PhotonicCircuit(layer=[Gate("H", 0)]),
        "no input could enter": lambda: qkd.QubitCircuit(encoder=[Gate("H", 0)]),
        "no encoder and no reupload": lambda: qkd.QubitCircuit(encoding="amplitude", reupload=True),
        "layers above 0": lambda: qkd.QubitCircuit(layers=0, reupload=True),
        "not gates: measure": lambda: qkd.QubitCircuit.from_qiskit(measured, measured.parameters),
        "not linear": lambda: qkd.QubitCircuit.from_qiskit(products, products.parameters),
        "inputs must list": lambda: qkd.QubitCircuit.from_qiskit(products, [Parameter("q")]),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_a_layer_needs_no_weights():
    circuit = qkd.QubitCircuit(2, 1, encoder=[Gate("RY", 0)], layer=[Gate("CNOT", (0, 1))], readout="z")
    np.testing.assert_allclose(circuit(np.array([[0.5]])), np.cos([[0.5, 0.5]]), atol=1e-6)
