"""The circuit as data: the simulator, the exports and the drawings all read these lists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .._support.checks import one_of, whole_number

KINDS = {"S": "squeeze", "D": "displace", "BS": "beamsplitter", "R": "rotate", "K": "Kerr"}


@dataclass(frozen=True)
class Gate:
    """One gate of a circuit. It takes the next one or two numbers of the parameter vector.

    Args:
        kind: "S" (squeeze), "D" (displace), "BS" (beamsplitter), "R" (rotate) or "K" (Kerr).
        modes: The mode it acts on, or two modes for "BS".
        phase: Whether an "S", "D" or "BS" takes a phase φ after its strength. If not, φ = 0.

    >>> Gate("BS", (0, 1), phase=True).n_parameters
    2
    """

    kind: str
    modes: tuple[int, ...]
    phase: bool = False

    def __post_init__(self) -> None:
        one_of("gate", self.kind, KINDS)
        given = self.modes if isinstance(self.modes, Sequence) else [self.modes]
        modes = tuple(whole_number("A gate's mode", mode, 0) for mode in given)
        object.__setattr__(self, "modes", modes)
        wanted = 2 if self.kind == "BS" else 1
        if not len(modes) == len(set(modes)) == wanted:
            raise ValueError(f"A {self.kind} gate acts on {wanted} distinct mode(s); got {modes}.")
        if self.phase and self.kind in ("R", "K"):
            raise ValueError(f"A {self.kind} gate has one parameter; leave out phase=True.")

    @property
    def n_parameters(self) -> int:
        return 1 + self.phase


Gates = tuple[Gate, ...]


def on_each(kind: str, modes: int, phase: bool = False) -> Gates:
    """The same one-mode gate on every mode."""
    return tuple(Gate(kind, (k,), phase) for k in range(modes))


def interferometer(modes: int) -> Gates:
    """U: a chain of beamsplitters on neighbours, then a rotation of each mode."""
    return tuple(Gate("BS", (k, k + 1), phase=True) for k in range(modes - 1)) + on_each("R", modes)


def encoder_gates(modes: int) -> Gates:
    """The paper's encoder, Kerr∘D∘U∘S, with 8·modes − 2 parameters.

    >>> [gate.kind for gate in encoder_gates(2)]
    ['S', 'S', 'BS', 'R', 'R', 'D', 'D', 'K', 'K']
    """
    squeeze, displace = (on_each(kind, modes, phase=True) for kind in "SD")
    return squeeze + interferometer(modes) + displace + on_each("K", modes)


def layer_gates(modes: int) -> Gates:
    """One layer, Kerr∘D∘U₂∘S∘U₁, with 9·modes − 4 parameters."""
    u = interferometer(modes)
    return u + on_each("S", modes) + u + on_each("D", modes) + on_each("K", modes)


def parameter_kinds(gates: Gates) -> list[str]:
    """Name each parameter: its gate's kind for a strength, and "phase" for a φ.

    >>> parameter_kinds(interferometer(2))
    ['BS', 'phase', 'R', 'R']
    """
    return [name for gate in gates for name in (gate.kind, "phase")[: gate.n_parameters]]


def with_parameters(gates: Gates, values: Sequence[Any]) -> Iterator[tuple[Gate, Sequence[Any]]]:
    """Pair each gate with its slice of a parameter vector."""
    start = 0
    for gate in gates:
        yield gate, values[start : start + gate.n_parameters]
        start += gate.n_parameters
