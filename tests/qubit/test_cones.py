"""Means that are read from light cones, against the whole state in Qiskit and against closed forms."""

import numpy as np
import pytest
from qiskit.quantum_info import Pauli, Statevector

import qkdlib as qkd
from qkdlib.backend import tf
from qkdlib.qubit import program
from qkdlib.qubit.gates import KINDS, Gate


def sparse_circuit(seed):
    """So few gates join the qubits that the cones are small, of several shapes, and some are empty."""
    rng, qubits = np.random.default_rng(seed), 10

    def gates(kinds):
        return [Gate(kind, tuple(rng.permutation(qubits)[: KINDS[kind].qubits])) for kind in kinds]

    encoder, layer = gates(["RX", "RY"] * 4 + ["RZZ"]), gates(rng.permutation([*KINDS, "RX", "RY", "H"]))
    design = {"encoder": encoder, "layer": layer, "readout": "xz"[seed % 2], "reupload": seed % 3 == 0}
    return qkd.QubitCircuit(qubits, 2, **design, initial="uniform", seed=seed)


def in_qiskit(circuit, row):
    state = Statevector(circuit.to_qiskit(row))
    return [state.expectation_value(Pauli(circuit.readout.upper()), [q]).real for q in range(circuit.qubits)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "design", [*range(6), {"qubits": 8, "layers": 2}, {"qubits": 11, "layers": 3, "reupload": True}]
)
def test_cones_give_the_means_and_the_slopes_of_the_whole_state(design):
    circuit = (
        sparse_circuit(design)
        if isinstance(design, int)
        else qkd.QubitCircuit(**design, initial="uniform", seed=0)
    )
    cones = program.compile_means(circuit.gates, circuit.qubits, circuit.readout.upper())
    assert cones.offsets.shape[2] == circuit.qubits
    rng = np.random.default_rng(0)
    x, pull = (tf.constant(rng.uniform(-3, 3, (3, n)), "float32") for n in (circuit.n_inputs, circuit.qubits))
    with tf.GradientTape() as tape:
        tape.watch(x)
        means = circuit(x)
    np.testing.assert_allclose(means, [in_qiskit(circuit, row) for row in x], atol=1e-5)

    by_x, by_kernel = map(tf.convert_to_tensor, tape.gradient(means, [x, circuit.kernel], pull))
    kernel, sides = circuit.kernel.numpy(), []
    along_x, along_kernel = rng.normal(size=x.shape), rng.normal(size=kernel.shape)
    for h in 1e-3, -1e-3:
        circuit.kernel.assign(kernel + h * along_kernel)
        sides.append(np.sum(pull * [in_qiskit(circuit, row) for row in x.numpy() + h * along_x]))
    slope = np.sum(by_x * along_x) + np.sum(by_kernel * along_kernel)
    assert slope == pytest.approx((sides[0] - sides[1]) / 2e-3, rel=2e-3, abs=5e-3)


def test_one_layer_of_many_qubits_has_a_closed_form():
    circuit = qkd.QubitCircuit(16, 1, initial="uniform", seed=0)
    theta, phi = x = np.random.default_rng(0).uniform(-3, 3, (2, 16))
    a, b = circuit.kernel.numpy().reshape(2, 16)
    z = np.cos(theta)
    expected = np.cos(b) * np.sin(theta) * np.cos(phi + a) * np.roll(z, 1) * np.roll(z, -1) + np.sin(b) * z
    np.testing.assert_allclose(circuit(x.ravel()), expected, atol=1e-5)


@pytest.mark.slow
def test_a_circuit_with_too_many_phases_shares_them():
    circuit = qkd.QubitCircuit(13, 9, initial="uniform", seed=0)
    assert program.compile_means(circuit.gates, 13, "X") is None
    row = np.linspace(-3, 3, circuit.n_inputs)
    np.testing.assert_allclose(circuit(row), in_qiskit(circuit, row), atol=1e-5)


def test_a_subclass_is_measured_in_its_own_way():
    class Flipped(qkd.QubitCircuit):
        def measure(self, state):
            return -super().measure(state)

    np.testing.assert_allclose(Flipped(1, 0)(np.array([np.pi / 2, 0])), [-1], atol=1e-6)
