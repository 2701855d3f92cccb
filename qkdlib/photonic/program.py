"""Turn a gate list into the constant index tables that the simulator loops over.

R, Kerr and the phases of the other gates are diagonal, so neighbouring ones add up. What is left
is a chain: diagonal, real gate, diagonal, real gate, …, diagonal. A real gate mixes each amplitude
with at most `levels` others, so every step of the chain has the same shape.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from . import series
from .basis import Basis
from .gates import KINDS, Gate, Gates, with_parameters


@dataclass(frozen=True, eq=False)
class Program:
    """A chain of steps on a state with one more row than the basis: a zero, for "outside".

    A step has 2·modes + 1 slots: its diagonal's angle per n and per n² of each mode, and its gate's strength.
    """

    basis: Basis
    strengths: dict[str, np.ndarray]  # by kind: the parameter that sets each such gate's strength
    steps: np.ndarray  # (steps, 3): the gate's place, its first element, and the stride of its elements
    sources: np.ndarray  # (places, levels, dimension): the amplitudes that each one mixes
    rows: np.ndarray  # (2, *that shape): the element that weighs each, in the gate and in its transpose
    terms: np.ndarray  # (terms, 3): a parameter, a factor, and the slot that their product adds to
    counts: np.ndarray  # (dimension + 1, 2·modes): n and n² of each mode


@lru_cache(maxsize=32)
def compile_gates(gates: Gates, basis: Basis) -> Program:
    """The program that applies `gates`, in order, projecting on `basis` after each."""
    real: list[tuple[Gate, int]] = []
    terms: list[tuple[int, float, int]] = []
    counts = np.pad(np.hstack([basis.patterns, basis.patterns**2]), [(0, 1), (0, 0)]).astype("float32")
    width = counts.shape[1] + 1
    for gate, (strength, *phase) in with_parameters(gates, range(2 * len(gates))):
        slot = len(real) * width + gate.modes[-1]
        if not KINDS[gate.kind].power:
            real.append((gate, strength))
            turn = KINDS[gate.kind].turn
            terms += [term for p in phase for term in [(p, -turn, slot), (p, turn, slot + width)]]
            terms.append((strength, 1.0, len(real) * width - 1))
        else:
            terms.append((strength, 1.0, slot + basis.modes * (KINDS[gate.kind].power - 1)))

    # Place 0 and element 0 are the identity, which follows the last diagonal.
    places = [(), *sorted({gate.modes for gate, _ in real})]
    steps, strengths, row = np.zeros((len(real) + 1, 3), "int32"), {}, 1
    for kind in KINDS:
        if found := [step for step, (gate, _) in enumerate(real) if gate.kind == kind]:
            steps[found] = [
                (places.index(real[step][0].modes), row + k, len(found)) for k, step in enumerate(found)
            ]
            strengths[kind] = np.array([real[step][1] for step in found], "int32")
            row += len(found) * len(series.table(kind, basis.levels, basis.total))
    sources, *rows = np.stack([_wiring(place, basis) for place in places], 1)
    return Program(basis, strengths, steps, sources, np.array(rows), np.array(terms), counts)


def _wiring(modes: tuple[int, ...], basis: Basis) -> np.ndarray:
    """For a gate on `modes`: each amplitude's sources, and their elements in the gate and its transpose."""
    patterns, entering = basis.patterns, np.arange(basis.levels)[:, None]
    if not modes:
        return np.array([np.where(entering, basis.dimension, np.arange(basis.dimension))] * 3, "int32")
    first, *others = modes
    rows = patterns[:, first]
    sources = np.repeat(patterns[None].astype("int16"), basis.levels, 0)
    sources[:, :, first] = entering
    for second in others:  # a beamsplitter keeps the sum of its two modes
        sources[:, :, second] += rows - entering
        pairs = series.pairs(basis.levels, basis.total) @ [basis.levels, 1]
        rows = np.searchsorted(pairs, patterns[:, modes] @ [basis.levels, 1])
    found = basis.find(sources)
    back = rows.take(found, mode="clip") * basis.levels + patterns[:, first]
    return np.array([found, rows * basis.levels + entering, back], "int32")
