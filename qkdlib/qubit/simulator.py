"""Run a program on a batch of states, and differentiate it by running it backwards.

A state is a real tensor (2**qubits, 2, columns): real and imaginary parts, with qubit 0 as the highest bit.
The columns are the batch of each of the program's circuits in turn. Angles have the shape (n, batch) when
every sample has its own, and (n, 1) when all share them.
"""

import math
from functools import cache

import numpy as np
from scipy import linalg

from ..amplitudes import blank, diagonals, differentiable, put, rotate, spread
from ..backend import NAME, Tensor, constant, ops, stored
from .program import Program


def _forward(program: Program, angles: Tensor, state: Tensor) -> tuple:
    """The final state; and the diagonals, and the state after the loop."""
    count, sites, circuits, _ = program.offsets.shape
    slots = spread(angles, program.terms, program.offsets.size)
    slots = constant(program.offsets) + ops.reshape(slots, (count, sites, circuits, -1))
    phases = diagonals(program.generators, ops.reshape(slots, (count, sites, -1)))
    final = ops.fori_loop(0, count, lambda i, x: hadamard(stored(rotate(x, phases, i))), state)
    return final if program.measured else hadamard(final), (phases, final)


def _backward(program: Program, angles: Tensor, kept: tuple, pull: Tensor) -> tuple:
    """The gradients by angles and by initial state. Every step can be undone, so no state is stored."""
    (phases, final), (count, sites, *_) = kept, program.offsets.shape
    generators = constant(program.generators.T)

    def step(done: Tensor, carry: tuple) -> tuple:
        i, state, pull = count - 1 - done, hadamard(carry[0]), hadamard(carry[1])
        slope = generators @ (pull[:, 1] * state[:, 0] - pull[:, 0] * state[:, 1])  # of Re(pull*·iψ)
        return rotate(state, phases, i, -1), rotate(pull, phases, i, -1), put(carry[2], i, slope[None])

    start = final, pull if program.measured else hadamard(pull), blank(count, sites, ops.shape(pull)[2])
    _, by_state, by_slot = ops.fori_loop(0, count, step, start)
    by_slot = ops.reshape(by_slot, (program.offsets.size, -1))
    if angles.shape[1] == 1:  # the samples share the angles
        by_slot = ops.sum(by_slot, axis=1, keepdims=True)
    return spread(by_slot, program.terms[:, ::-1], angles.shape[0]), by_state


run = differentiable(_forward, _backward)


def hadamard(state: Tensor) -> Tensor:
    """H on every qubit. Each pass takes the highest few, and leaves them as the lowest."""
    dimension = state.shape[0]
    if NAME == "torch":  # it pays for each operation, and far more for each of Keras'
        result = state
        for matrix in _hadamards(dimension, 5):
            result = state.new_tensor(matrix) @ result.reshape(len(matrix), -1)
            result = result.reshape(len(matrix), dimension // len(matrix), -1).transpose(0, 1)
        return result.reshape(state.shape)
    shape = ops.shape(state)
    for matrix in _hadamards(dimension, 2):  # XLA makes a pass one loop, and no product is as fast
        parts = ops.unstack(ops.reshape(state, (len(matrix), dimension // len(matrix), 1, -1)))
        state = stored(sum(part * row[:, None] for part, row in zip(parts, matrix)))
    return ops.reshape(state, shape)


@cache
def _hadamards(dimension: int, most: int) -> list[np.ndarray]:
    """H on groups of at most so many qubits."""
    qubits = dimension.bit_length() - 1
    sizes = [2 ** len(group) for group in np.array_split(range(qubits), math.ceil(qubits / most))]
    return [(linalg.hadamard(size) / math.sqrt(size)).astype("float32") for size in sizes]
