"""Run a list of gates on a batch of states, and differentiate it by running it backwards.

Every gate is spelt in diagonals and RY, and RY(θ) = RZ(π/2)·H·RZ(θ)·H·RZ(−π/2). So any circuit is one step,
repeated: a diagonal of phases, then a Hadamard gate H on every qubit. It compiles to one small loop.

A state is a real tensor (2**qubits, 2, batch): real and imaginary parts, with qubit 0 as the highest bit.
Angles have the shape (n, batch) when every sample has its own, and (n, 1) when all share them.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..amplitudes import blank, diagonals, differentiable, put, rotate
from ..backend import Tensor, constant, ops
from .gates import KINDS, Gates


@dataclass(frozen=True, eq=False)
class Program:
    """A circuit as diagonals. A site is a "Z" or a "1" on some qubits, and has one angle in each step."""

    generators: np.ndarray  # (2**qubits, sites): each amplitude's phase per unit of a site's angle
    offsets: np.ndarray  # (steps, sites, 1): the constant part of each angle
    sources: np.ndarray  # (steps, sites): which of the gates' angles is added to it; n for none
    places: np.ndarray  # (n,): where each of the gates' angles goes, in the flattened (steps, sites)


def schedule(gates: Gates, qubits: int) -> tuple[list, np.ndarray, list[int]]:
    """The sites, the constant angles (steps, sites), and where among those each gate's own angle goes.

    Diagonals go into the even steps and RY into the odd ones, as early as their qubits allow.
    """
    reached, taken, turns = [0] * qubits, set(), []
    for gate in gates:
        for axis, among, angle in KINDS[gate.kind].steps:
            wires = tuple(gate.qubits[k] for k in among)
            site, step = ("1" if axis == "1" else "Z", wires), max((reached[q] for q in wires), default=0)
            step += (axis == "Y") != step % 2
            while angle is None and (step, site) in taken:
                step += 2
            taken |= {(step, site)} if angle is None else set()
            turns.append((step, site, angle))
            for q in wires:
                reached[q] = step
    sites: list[tuple] = [("Z", (q,)) for q in range(qubits)]
    sites += sorted({site for _, site, _ in turns} - set(sites))
    last, column = max((step for step, *_ in turns), default=0), {site: k for k, site in enumerate(sites)}
    offsets = np.zeros((last + 1 + last % 2, len(sites)))
    offsets[:-1:2, :qubits] -= np.pi / 2
    offsets[2::2, :qubits] += np.pi / 2
    for step, site, angle in turns:
        offsets[step, column[site]] += angle or 0
    places = [step * len(sites) + column[site] for step, site, angle in turns if angle is None]
    return sites, np.fmod(offsets, 4 * np.pi), places


@functools.lru_cache(maxsize=16)
def compile_gates(gates: Gates, qubits: int) -> Program:
    """The program that applies `gates`, in order."""
    (sites, offsets, places), bit = schedule(gates, qubits), bits(qubits)
    sources = np.full(offsets.shape, len(places), "int32")
    sources.flat[places] = np.arange(len(places))
    generators = [
        bit[list(wires)].prod(0) if axis == "1" else -(1 - 2 * bit[list(wires)]).prod(0) / 2
        for axis, wires in sites
    ]
    return Program(np.stack(generators, 1), offsets[..., None].astype("f"), sources, np.array(places, "i"))


def _forward(program: Program, angles: Tensor, state: Tensor) -> tuple:
    """The final state; and the diagonals, and that state again."""
    slots = constant(program.offsets) + ops.take(ops.pad(angles, [(0, 1), (0, 0)]), program.sources, axis=0)
    phases = diagonals(program.generators, slots)
    final = ops.fori_loop(0, len(program.sources), lambda i, x: hadamard(rotate(x, phases, i)), state)
    return hadamard(final), (phases, final)  # the last diagonal has no H after it: undo the loop's


def _backward(program: Program, angles: Tensor, kept: tuple, pull: Tensor) -> tuple:
    """The gradients by angles and by initial state. Every step can be undone, so no state is stored."""
    (phases, final), (count, sites) = kept, program.sources.shape
    sums = np.kron(program.generators.T, [-1, 1]).astype("float32")  # of the products in Re(pull*·iψ)

    def step(done: Tensor, carry: tuple) -> tuple:
        i, state, pull = count - 1 - done, hadamard(carry[0]), hadamard(carry[1])
        slope = ops.matmul(constant(sums), ops.reshape(pull * ops.flip(state, 1), (sums.shape[1], -1)))
        return rotate(state, phases, i, -1), rotate(pull, phases, i, -1), put(carry[2], i, slope[None])

    start = final, hadamard(pull), blank(count, sites, ops.shape(pull)[2])
    _, by_state, by_slot = ops.fori_loop(0, count, step, start)
    by_angle = ops.take(ops.reshape(by_slot, (count * sites, -1)), program.places, axis=0)
    return ops.sum(by_angle, axis=1, keepdims=True) if angles.shape[-1] == 1 else by_angle, by_state


run = differentiable(_forward, _backward)


def hadamard(state: Tensor) -> Tensor:
    """H on every qubit, as dense products on up to five qubits at a time."""
    shape, dimension = ops.shape(state), state.shape[0]
    qubits = dimension.bit_length() - 1
    result = state
    for group in np.array_split(range(qubits), math.ceil(qubits / 5)):
        size = 2 ** len(group)
        matrix = (linalg.hadamard(size) / math.sqrt(size)).astype("float32")
        result = ops.matmul(constant(matrix), ops.reshape(result, (size, -1)))
        result = ops.transpose(ops.reshape(result, (size, dimension // size, -1)), (1, 0, 2))
    return ops.reshape(result, shape)


def bits(qubits: int) -> np.ndarray:
    """The value of each qubit in each basis state, shape (qubits, 2**qubits)."""
    return np.indices((2,) * qubits, "float32").reshape(qubits, -1)
