"""Read a Qiskit circuit as a list of the simulator's gates, and the source of each angle."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterExpression
from qiskit.quantum_info import Statevector
from qiskit.transpiler import TranspilerError

from .export import quantum_circuit
from .gates import KINDS, Gate, Gates

Angle = tuple[int, float, float]  # a source among the inputs and then the weights, a scale and an offset


def lower(circuit: Any, inputs: Sequence[Any]) -> tuple[Gates, list[Angle], tuple[list, list]]:
    """The gates, their angles, and the parameters that are inputs and weights."""
    if not isinstance(circuit, QuantumCircuit):
        raise ValueError(
            "circuit must be a qiskit.QuantumCircuit. For OpenQASM, use qiskit.qasm3.loads first."
        )
    by_name = {parameter.name: parameter for parameter in circuit.parameters}
    inputs = [
        by_name.get(p, p) for p in ([inputs] if isinstance(inputs, str | ParameterExpression) else inputs)
    ]
    if not inputs or len(set(inputs)) < len(inputs) or not set(inputs) <= set(circuit.parameters):
        raise ValueError(f"inputs must list some of {list(by_name)}, each once; got {inputs}.")
    weights = [parameter for parameter in circuit.parameters if parameter not in set(inputs)]
    sources = {parameter: k for k, parameter in enumerate([*inputs, *weights])}
    kinds = {kind.qiskit: name for name, kind in KINDS.items()}
    try:  # at level 0 the transpiler moves no qubit and merges no gates
        lowered = transpile(circuit, basis_gates=list(kinds), optimization_level=0)
    except TranspilerError as error:
        raise ValueError(f"Qiskit cannot write this circuit in {', '.join(KINDS)}: {error}") from error
    steps = [
        (step.name, [lowered.find_bit(qubit).index for qubit in step.qubits], step.params)
        for step in lowered.data
        if step.name not in ("barrier", "delay")
    ]
    if odd := sorted({name for name, *_ in steps} - set(kinds)):
        raise ValueError(
            f"The circuit has steps that are not gates: {', '.join(odd)}. Leave them out, as "
            "circuit.remove_final_measurements() does; `readout` says what is measured."
        )
    if lowered.global_phase != 0:
        steps.insert(0, ("global_phase", [], [lowered.global_phase]))
    gates, angles = [], []
    for name, qubits, parameters in steps:
        terms = [term for angle in parameters for term in _terms(angle, sources)]
        gates += [Gate(kinds[name], tuple(qubits))] * max(1, len(terms))  # turns about one axis add up
        angles += terms
    return tuple(gates), angles, (inputs, weights)


def verify(layer: Any, circuit: Any, order: tuple[list, list]) -> None:
    """The transpiler knows a gate by its name alone, and approximates an evolution. So compare one state."""
    rng = np.random.default_rng(0)
    inputs, weights = (rng.uniform(-3, 3, len(part)).tolist() for part in order)
    theirs = circuit.assign_parameters(dict(zip([*order[0], *order[1]], inputs + weights)))
    ours = quantum_circuit(layer.qubits, layer.gates, layer.bind(inputs, weights))
    if not Statevector(ours).equiv(Statevector(theirs), atol=1e-6):
        raise ValueError(
            "Lowering this circuit changes its state. Rename any gate of your own that has a standard gate's "
            "name; and to accept an approximation, such as Trotter's, pass circuit.decompose()."
        )


def _terms(angle: Any, sources: dict[Any, int]) -> list[Angle]:
    """An angle as a sum of terms, each with one source. A constant is no times the last source."""
    if not (isinstance(angle, ParameterExpression) and angle.parameters):
        return [(len(sources) - 1, 0.0, float(angle))]
    parameters = sorted(angle.parameters, key=sources.__getitem__)
    try:
        scales = [float(angle.gradient(parameter)) for parameter in parameters]
    except (TypeError, RuntimeError) as error:  # the slope is not a number, or there is none
        raise ValueError(
            f"An angle is not linear in {', '.join(map(str, parameters))}. Make it a parameter, list that "
            "in inputs, and compute it in a layer before the circuit."
        ) from error
    offset = float(angle.bind(dict.fromkeys(parameters, 0)))
    return [(sources[p], scale, 0.0 if k else offset) for k, (p, scale) in enumerate(zip(parameters, scales))]
