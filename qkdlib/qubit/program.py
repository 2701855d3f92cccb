"""Turn a gate list into the diagonals that the simulator loops over.

Every gate is spelt in diagonals and RY, and RY(θ) = RZ(π/2)·H·RZ(θ)·H·RZ(−π/2). So any circuit is one step,
repeated: a diagonal of phases, then a Hadamard gate H on every qubit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, groupby
from typing import NamedTuple

import numpy as np

from .gates import KINDS, Gates

MOST_PHASES = 2**17  # that `compile_means` lets one sample hold


class Turn(NamedTuple):
    """A part of a diagonal. Its site is a "Z" or a "1" on some qubits, as in `gates.Kind`."""

    step: int
    axis: str
    wires: tuple[int, ...]
    angle: float  # a constant
    source: int | None  # which of the gates' angles is added to it


@dataclass(frozen=True, eq=False)
class Program:
    """Circuits that run side by side on the same angles. Each site has one angle in each step of each."""

    generators: np.ndarray  # (2**qubits, sites): each amplitude's phase per unit of a site's angle
    offsets: np.ndarray  # (steps, sites, circuits, 1): the constant part of each angle
    terms: np.ndarray  # (terms, 3): one of the gates' angles, a factor, and its place among the offsets
    measured: bool  # whether the last step keeps its H


@lru_cache(maxsize=16)
def compile_gates(gates: Gates, qubits: int) -> Program:
    """The program that applies `gates`, in order."""
    return _program([schedule(gates, qubits)], qubits, measured=False)


@lru_cache(maxsize=16)
def compile_means(gates: Gates, qubits: int, pauli: str) -> Program | None:
    """A program that, from equal amplitudes, gives what `gates` give from |0…0⟩, as means of Z.

    A qubit's mean depends only on its light cone: the gates from which a path leads to it. If the cones are
    small, each is a circuit of its own, with that qubit first. If not, one circuit has all the qubits.
    Every sample has its own phases here, so past `MOST_PHASES` there is no program.
    """
    turns = schedule(gates, qubits, pauli)
    cones, widths = zip(*(_cone(turns, qubit, qubits) for qubit in range(qubits)))
    circuits, width = (cones, max(widths)) if qubits * 2 ** max(widths) <= 2**qubits else ([turns], qubits)
    phases = len(circuits) * 2**width * max((turn.step for turn in turns), default=0)
    return _program(circuits, width, measured=True) if phases <= MOST_PHASES else None


@lru_cache(maxsize=16)
def compile_hadamards(qubits: int) -> Program:
    """The program that applies H to every qubit."""
    return _program([[]], qubits, measured=True)


def schedule(gates: Gates, qubits: int, pauli: str = "Z") -> list[Turn]:
    """Diagonals go into the even steps and RY into the odd ones, as early as their qubits allow.

    For the `pauli` "X", a last RY on each qubit turns that axis into Z.
    """
    spelt = [
        (axis, tuple(gate.qubits[k] for k in among), angle)
        for gate in gates
        for axis, among, angle in KINDS[gate.kind].steps
    ]
    spelt += [("Y", (qubit,), -np.pi / 2) for qubit in range(qubits) if pauli == "X"]
    reached, sources, turns = [0] * qubits, count(), []
    for axis, wires, angle in spelt:
        step = max((reached[q] for q in wires), default=0)
        step += (axis == "Y") != step % 2
        source = next(sources) if angle is None else None
        turns.append(Turn(step, axis.replace("Y", "Z"), wires, angle or 0, source))
        for q in wires:
            reached[q] = step
    return turns


def bits(qubits: int) -> np.ndarray:
    """The value of each qubit in each basis state, shape (qubits, 2**qubits)."""
    return np.indices((2,) * qubits, "float32").reshape(qubits, -1)


def _cone(turns: list[Turn], qubit: int, qubits: int) -> tuple[list[Turn], int]:
    """The turns that reach a qubit's Z, on wires that are numbered from it; and how many wires that is."""
    wires, kept = {qubit}, list[Turn]()
    latest_first = sorted(turns, key=lambda turn: -turn.step)
    for step, together in groupby(latest_first, lambda turn: turn.step):  # these commute
        if kept or step % 2:  # and so does Z, with the diagonals after its last RY
            kept += (reaching := [turn for turn in together if wires.intersection(turn.wires)])
            wires.update(*(turn.wires for turn in reaching))
    order = sorted(wires, key=lambda wire: (wire - qubit) % qubits)  # a ring's cones then share their sites
    return [turn._replace(wires=tuple(map(order.index, turn.wires))) for turn in kept], len(order)


def _program(circuits: Sequence[list[Turn]], qubits: int, measured: bool) -> Program:
    """If it is `measured`, it has no first diagonal and no last one: they would change no probability."""
    sites: list[tuple] = [("Z", (q,)) for q in range(qubits)]
    sites += sorted({(turn.axis, turn.wires) for turns in circuits for turn in turns} - set(sites))
    column = {site: k for k, site in enumerate(sites)}
    last = max((turn.step for turns in circuits for turn in turns), default=0)
    steps = range(1, max(2, last + last % 2)) if measured else range(last + 1 + last % 2)
    offsets, terms = np.zeros((len(steps), len(sites), len(circuits), 1)), []
    if not measured:  # the quarter turns around an RY cancel between two of them
        offsets[0, :qubits] -= np.pi / 2
        offsets[-1, :qubits] += np.pi / 2
    for circuit, turns in enumerate(circuits):
        for turn in (turn for turn in turns if turn.step in steps):
            place = turn.step - steps.start, column[turn.axis, turn.wires], circuit, 0
            offsets[place] += turn.angle
            if turn.source is not None:
                terms.append((turn.source, 1, np.ravel_multi_index(place, offsets.shape)))
    bit = bits(qubits)
    generators = [
        bit[list(wires)].prod(0) if axis == "1" else -(1 - 2 * bit[list(wires)]).prod(0) / 2
        for axis, wires in sites
    ]
    offsets = np.fmod(offsets, 4 * np.pi).astype("float32")
    return Program(np.stack(generators, 1), offsets, np.array(terms, "int32").reshape(-1, 3), measured)
