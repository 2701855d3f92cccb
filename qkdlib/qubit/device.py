"""Compile a qubit circuit for a device, and evaluate it with any Qiskit estimator or sampler."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from qiskit import ClassicalRegister, QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.primitives import BaseEstimatorV2, BaseSamplerV2
from qiskit.providers import BackendV2
from qiskit.quantum_info import SparsePauliOp
from scipy import linalg

from .._support.checks import between, whole_number
from .export import measure, quantum_circuit
from .program import bits
from .readouts import READOUTS, Readout

if TYPE_CHECKING:
    from .layer import QubitCircuit


def compile_for(
    circuit: "QubitCircuit", device: BackendV2, optimization_level: int = 2, seed: int = 0
) -> QuantumCircuit:
    """The circuit in the device's own gates and wiring, with its inputs and weights left as symbols.

    One compilation therefore serves every sample, and every student of the same shape.

    >>> from qiskit_ibm_runtime.fake_provider import FakeManilaV2
    >>> from qkdlib import QubitCircuit
    >>> compile_for(QubitCircuit(qubits=2, layers=3), FakeManilaV2()).count_ops()["cx"]
    3
    """
    between("optimization_level", whole_number("optimization_level", optimization_level, 0), 0, 3)
    if circuit.qubits > device.num_qubits:
        raise ValueError(
            f"The circuit has qubits={circuit.qubits}, but {device.name} has {device.num_qubits}. "
            "Lower qubits, or choose a larger device."
        )
    if circuit.encoding != "angle":
        raise ValueError(
            "compile_for needs encoding='angle'. Otherwise transpile each circuit.to_qiskit(row)."
        )
    inputs, weights = ParameterVector("x", circuit.n_inputs), ParameterVector("w", circuit.count_params())
    logical = quantum_circuit(circuit.qubits, circuit.gates, circuit.bind(inputs, weights))
    logical.global_phase = 0  # no measurement shows it, and Aer cannot bind a symbol in it
    program = transpile(logical, device, optimization_level=optimization_level, seed_transpiler=seed)
    sizes = {"qubits": circuit.qubits, "inputs": len(inputs), "weights": len(weights)}
    program.metadata = sizes | {"readout": circuit.readout}
    return program


def expectations(
    estimator: BaseEstimatorV2 | BaseSamplerV2,
    program: QuantumCircuit,
    inputs: ArrayLike,
    weights: ArrayLike,
    shots: int = 1024,
) -> np.ndarray:
    """The circuit's readout for each row of `inputs`, shape (samples, n_outputs), as the estimator finds it.

    Args:
        estimator: Any Qiskit estimator or sampler, of a simulator or a device. A sampler measures only
            the circuit's own qubits, and corrects no errors.
        program: What `compile_for` returned.
        inputs: The front end's outputs, shape (samples, n_inputs).
        weights: The circuit's `kernel`, or other weights of its size.
        shots: Measurements per sample. An estimator is asked for them as a precision of 1/√shots.
    """
    precision = (1 + 1e-12) / whole_number("shots", shots) ** 0.5  # estimators round 1/precision² up
    rows, values, sizes = np.asarray(inputs, float), np.asarray(weights, float).ravel(), program.metadata
    if "inputs" not in sizes:
        raise ValueError("program must come from compile_for(circuit, device).")
    if rows.shape[1:] != (sizes["inputs"],) or not len(rows) or not np.isfinite(rows).all():
        raise ValueError(f"inputs must be rows of {sizes['inputs']} finite numbers; got shape {rows.shape}.")
    if values.size != sizes["weights"] or not np.isfinite(values).all():
        raise ValueError(f"weights must be {sizes['weights']} finite numbers; got {values.size}.")
    bound = program.assign_parameters(
        {w: values[w.index] for w in program.parameters if w.vector.name == "w"}
    )
    rows = rows[:, [x.index for x in bound.parameters]]
    readout, qubits = READOUTS[sizes["readout"]], sizes["qubits"]
    if isinstance(estimator, BaseSamplerV2):
        return _sampled(estimator, bound, rows, readout, shots)
    # A string's probability is a signed mean of the products of Z over every set of qubits.
    sets = np.eye(qubits) if readout.averaged else bits(qubits).T[1:]
    terms = [(readout.pauli * len(wires), wires, 1) for wires in map(np.flatnonzero, sets)]
    observables = [  # routing moves the qubits, and the layout knows where each one ends up
        SparsePauliOp.from_sparse_list([term], qubits).apply_layout(program.layout) for term in terms
    ]
    means = estimator.run([(bound, observables, rows[:, None])], precision=precision).result()[0].data.evs
    if readout.averaged:
        return means
    return np.insert(means, 0, 1, axis=1) @ linalg.hadamard(2**qubits) / 2**qubits


def _sampled(
    sampler: BaseSamplerV2, bound: QuantumCircuit, rows: np.ndarray, readout: Readout, shots: int
) -> np.ndarray:
    places = bound.layout.final_index_layout() if bound.layout else range(bound.num_qubits)
    bound.add_register(register := ClassicalRegister(len(places), "readout"))
    for qubit, bit in zip(places, register):
        measure(bound, readout.pauli, qubit, bit)
    ones = sampler.run([(bound, rows)], shots=shots).result()[0].data.readout.to_bool_array("little")
    if readout.averaged:
        return 1 - 2 * ones.mean(1)
    strings = ones @ 2 ** np.arange(len(places))[::-1]
    return np.array([np.bincount(row, minlength=2 ** len(places)) for row in strings]) / shots
