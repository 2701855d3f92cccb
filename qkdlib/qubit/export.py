"""The gate list in PennyLane and in Qiskit. Qubit q is wire q in one and qubit q in the other."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..backend import ops
from .gates import KINDS, Gates, count_angles
from .readouts import READOUTS


def qnode(circuit: Any, device: str, **options: Any) -> Any:
    """A PennyLane QNode (inputs, weights=kernel) → the readout of a `QubitCircuit`."""
    import pennylane as qml

    wires, readout = range(circuit.qubits), READOUTS[circuit.readout]
    kernel = ops.convert_to_numpy(circuit.kernel).astype(float)

    def function(inputs: Any, weights: Any = kernel) -> Any:
        inputs, weights = (np.asarray(x) if isinstance(x, list | tuple) else x for x in (inputs, weights))
        circuit.compute_output_shape(inputs.shape)
        if circuit.encoding == "amplitude":
            qml.StatePrep(_nonzero(qml.math, inputs), wires=wires, normalize=True)
        columns = [inputs[..., k] for k in range(circuit.n_inputs)]
        angles = iter(circuit.bind(columns, qml.math.reshape(weights, (kernel.size,))))
        for gate in circuit.gates:
            kind = KINDS[gate.kind]
            own = [kind.pennylane_sign * next(angles) for _ in range(gate.n_parameters)]
            getattr(qml, kind.pennylane)(*own, wires=gate.qubits)
        if not readout.averaged:
            return qml.probs(wires)
        return [qml.expval(getattr(qml, readout.pauli)(q)) for q in wires]

    return qml.QNode(function, qml.device(device, wires=circuit.qubits), **options)


def quantum_circuit(qubits: int, gates: Gates, angles: Iterable[Any]) -> Any:
    """A Qiskit circuit with no measurement. The angles are numbers or Qiskit `Parameter`s."""
    from qiskit import QuantumCircuit

    circuit, angles = QuantumCircuit(qubits), list(angles)
    if len(angles) != count_angles(gates):
        raise ValueError(f"These gates take {count_angles(gates)} angles; got {len(angles)}.")
    remaining = iter(angles)
    for gate in gates:
        own = [next(remaining) for _ in range(gate.n_parameters)]
        if gate.qubits:
            getattr(circuit, KINDS[gate.kind].qiskit)(*own, *gate.qubits)
        else:
            circuit.global_phase += own[0]
    return circuit


def measure(circuit: Any, pauli: str, qubit: int, bit: Any) -> None:
    """Measure X or Z at the end of a compiled Qiskit circuit, in gates that a device has."""
    if pauli == "X":
        circuit.rz(np.pi / 2, qubit)
        circuit.sx(qubit)
    circuit.measure(qubit, bit)


def preparation(qubits: int, row: Any) -> Any:
    """A Qiskit circuit of standard gates that prepares the amplitudes row / ‖row‖."""
    from qiskit import QuantumCircuit, transpile

    circuit, row = QuantumCircuit(qubits), _nonzero(np, np.asarray(row))
    circuit.prepare_state(row / np.linalg.norm(row), range(qubits)[::-1])  # Qiskit's first is the lowest bit
    return transpile(circuit, basis_gates=["u3", "cx"], optimization_level=0)


def _nonzero(math: Any, rows: Any) -> Any:
    """A row of zeros has no direction, and stands for |0…0⟩."""
    empty = math.sum(rows != 0, axis=-1, keepdims=True) == 0
    return rows + empty * np.eye(1, rows.shape[-1])[0]
