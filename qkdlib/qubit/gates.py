"""The qubit circuit as a list of gates, which the simulator, the exports and the drawings all read."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import pi
from typing import Any, ClassVar, NamedTuple

from .._support.checks import one_of, whole_number


class Kind(NamedTuple):
    """The facts of one kind of gate.

    `steps` spell it, in the order in which they act, in what the simulator runs: "Z" is exp(−iθZ⊗…⊗Z/2),
    "Y" is exp(−iθY/2), and "1" is the phase exp(iθ) where all its qubits are 1. Each has the places of its
    qubits among the gate's, and its θ, which is None for the gate's own angle.
    """

    qubits: int
    qiskit: str
    pennylane: str
    steps: list[tuple[str, tuple[int, ...], float | None]]
    symmetric: bool = True
    pennylane_sign: int = 1


KINDS = {
    "RX": Kind(1, "rx", "RX", [("Z", (0,), pi / 2), ("Y", (0,), None), ("Z", (0,), -pi / 2)]),
    "RY": Kind(1, "ry", "RY", [("Y", (0,), None)]),
    "RZ": Kind(1, "rz", "RZ", [("Z", (0,), None)]),
    "H": Kind(1, "h", "Hadamard", [("Z", (0,), pi), ("Y", (0,), pi / 2), ("1", (), pi / 2)]),
    "CZ": Kind(2, "cz", "CZ", [("1", (0, 1), pi)]),
    "CNOT": Kind(2, "cx", "CNOT", [("Y", (1,), -pi / 2), ("1", (0, 1), pi), ("Y", (1,), pi / 2)], False),
    "RZZ": Kind(2, "rzz", "IsingZZ", [("Z", (0, 1), None)]),
    "GPHASE": Kind(0, "global_phase", "GlobalPhase", [("1", (), None)], pennylane_sign=-1),
}


@dataclass(frozen=True)
class Gate:
    """One gate of a circuit. A rotation takes the next number of the parameter vector as its angle θ.

    Args:
        kind: "RX", "RY" or "RZ", which are exp(−iθX/2) and so on; "RZZ", exp(−iθZ⊗Z/2); "H", "CZ" or
            "CNOT", which take no angle; or "GPHASE", the global phase exp(iθ).
        qubits: The qubits that it acts on. A CNOT's control comes first.

    >>> Gate("RZZ", (0, 1)).n_parameters, Gate("H", 0).n_parameters
    (1, 0)
    """

    WIRE: ClassVar[str] = "qubit"

    kind: str
    qubits: tuple[int, ...]

    def __post_init__(self) -> None:
        wanted = KINDS[one_of("gate", self.kind, KINDS)].qubits
        given = self.qubits if isinstance(self.qubits, Sequence) else [self.qubits]
        qubits = tuple(whole_number("A gate's qubit", qubit, 0) for qubit in given)
        object.__setattr__(self, "qubits", qubits)
        if not len(qubits) == len(set(qubits)) == wanted:
            raise ValueError(f"A {self.kind} gate acts on {wanted} distinct qubit(s); got {qubits}.")

    @property
    def n_parameters(self) -> int:
        return sum(angle is None for *_, angle in KINDS[self.kind].steps)

    @property
    def wires(self) -> tuple[int, ...]:
        return self.qubits

    @property
    def look(self) -> tuple[str, str, str]:
        """For a drawing: the colour, the parameters' symbols, and a mark for each wire that needs one."""
        colour = "pink" if len(self.qubits) > 1 else "green" if self.n_parameters else "sky"
        apart = len(self.qubits) > 1 and abs(self.qubits[0] - self.qubits[1]) > 1
        return colour, "θ" * self.n_parameters, "●" * 2 * apart if KINDS[self.kind].symmetric else "●⊕"

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


Gates = tuple[Gate, ...]


def on_each(kind: str, qubits: int) -> Gates:
    """The same one-qubit gate on every qubit."""
    return tuple(Gate(kind, (q,)) for q in range(qubits))


def encoder_gates(qubits: int) -> Gates:
    """Angle encoding: RY and then RZ on each qubit. Two angles are all that one qubit's state holds."""
    return on_each("RY", qubits) + on_each("RZ", qubits)


def layer_gates(qubits: int) -> Gates:
    """One trainable layer: a ring of CZ gates, then RZ and RY on each qubit.

    A third rotation would add nothing: an RZ passes through the ring and joins the next layer's.

    >>> [gate.qubits for gate in layer_gates(3) if gate.kind == "CZ"]
    [(0, 1), (2, 0), (1, 2)]
    """
    links = range(qubits if qubits > 2 else qubits - 1)
    # Alternate links come first, so that a device can run them side by side.
    ring = tuple(Gate("CZ", (q, (q + 1) % qubits)) for q in (*links[::2], *links[1::2]))
    return ring + on_each("RZ", qubits) + on_each("RY", qubits)


def count_angles(gates: Gates) -> int:
    """How many angles the gates take, in the order of the list."""
    return sum(gate.n_parameters for gate in gates)
