"""The circuit as data: the simulator, the exports and the drawings all read these lists."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from math import inf
from typing import Any, ClassVar, NamedTuple

from .._support.checks import one_of, whole_number


class Kind(NamedTuple):
    """The facts of one kind of gate. Strawberry Fields calls the kind "K" `Kgate`, and so on."""

    symbol: str  # of its strength
    colour: str
    modes: int = 1
    power: int = 0  # a diagonal gate is exp(i·strength·n̂^power); the others' elements are in `series`
    turn: float = 0.0  # G(r, φ) = R(turn·φ) G(r, 0) R(−turn·φ), on its last mode; 0 if it takes no phase
    limit: float = inf  # if it adds photons: the bound on its strength as an input, relative to D's
    spread: float = 0.1  # of its initial strength as a weight
    scale: float = 0.2  # of its strength as an input; see `Circuit.input_scales`


KINDS = {
    "S": Kind("r", "orange", turn=0.5, limit=0.2, spread=1e-4),
    "D": Kind("r", "green", turn=1.0, limit=1.0, spread=1e-4, scale=0.08),
    "BS": Kind("θ", "sky", modes=2, turn=1.0),
    "R": Kind("φ", "sky", power=1),
    "K": Kind("κ", "pink", power=2, spread=1e-4, scale=0.05),
}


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

    WIRE: ClassVar[str] = "mode"

    kind: str
    modes: tuple[int, ...]
    phase: bool = False

    def __post_init__(self) -> None:
        one_of("gate", self.kind, KINDS)
        given = self.modes if isinstance(self.modes, Sequence) else [self.modes]
        modes = tuple(whole_number("A gate's mode", mode, 0) for mode in given)
        object.__setattr__(self, "modes", modes)
        wanted = KINDS[self.kind].modes
        if not len(modes) == len(set(modes)) == wanted:
            raise ValueError(f"A {self.kind} gate acts on {wanted} distinct mode(s); got {modes}.")
        if self.phase and not KINDS[self.kind].turn:
            raise ValueError(f"A {self.kind} gate has one parameter; leave out phase=True.")

    @property
    def n_parameters(self) -> int:
        return 1 + self.phase

    @property
    def wires(self) -> tuple[int, ...]:
        return self.modes

    @property
    def look(self) -> tuple[str, str, str]:
        """For a drawing: the colour, the parameters' symbols, and a mark for each wire that needs one."""
        in_order = self.modes[-1] - self.modes[0] == len(self.modes) - 1
        return KINDS[self.kind].colour, KINDS[self.kind].symbol + ", φ" * self.phase, "" if in_order else "ab"

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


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


def parameter_facts(gates: Gates) -> list[Kind]:
    """The `Kind` of each parameter. A gate's phase is a rotation."""
    return [KINDS.get(kind, KINDS["R"]) for kind in parameter_kinds(gates)]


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
