"""Run a program on a batch of states, and differentiate it by running it backwards.

A state is a real tensor (2**qubits, 2, columns): real and imaginary parts, with qubit 0 as the highest bit.
The columns are the batch of each of the program's circuits in turn. Angles have the shape (n, batch) when
every sample has its own, and (n, 1) when all share them.
"""

import math

import numpy as np
from scipy import linalg

from ..amplitudes import blank, diagonals, differentiable, put, rotate, spread
from ..backend import NAME, Tensor, constant, ops, stored
from .program import Program


def _forward(program: Program, angles: Tensor, state: Tensor) -> tuple:
    """The final state; and the diagonals, and the state after the loop."""
    count, sites, circuits, _ = program.offsets.shape
    slots = spread(angles, *program.terms.T, program.offsets.size)
    slots = constant(program.offsets) + ops.reshape(slots, (count, sites, circuits, -1))
    phases = diagonals(program.generators, ops.reshape(slots, (count, sites, -1)))
    final = ops.fori_loop(0, count, lambda i, x: hadamard(stored(rotate(x, phases, i))), state)
    return final if program.measured else hadamard(final), (phases, final)


def _backward(program: Program, angles: Tensor, kept: tuple, pull: Tensor) -> tuple:
    """The gradients by angles and by initial state. Every step can be undone, so no state is stored."""
    (phases, final), (count, sites, *_) = kept, program.offsets.shape

    def step(done: Tensor, carry: tuple) -> tuple:
        i, state, pull = count - 1 - done, hadamard(carry[0]), hadamard(carry[1])
        slope = ops.matmul(constant(program.generators.T), pull[:, 1] * state[:, 0] - pull[:, 0] * state[:, 1])
        return rotate(state, phases, i, -1), rotate(pull, phases, i, -1), put(carry[2], i, slope[None])

    start = final, pull if program.measured else hadamard(pull), blank(count, sites, ops.shape(pull)[2])
    _, by_state, by_slot = ops.fori_loop(0, count, step, start)
    by_slot = ops.reshape(by_slot, (program.offsets.size, -1))
    if angles.shape[1] == 1:  # the samples share the angles
        by_slot = ops.sum(by_slot, axis=1, keepdims=True)
    return spread(by_slot, *program.terms.T[::-1], angles.shape[0]), by_state


run = differentiable(_forward, _backward)


def hadamard(state: Tensor) -> Tensor:
    """H on every qubit. Each pass takes the highest few, and leaves them as the lowest."""
    shape, dimension = ops.shape(state), state.shape[0]
    qubits = dimension.bit_length() - 1
    for group in np.array_split(range(qubits), math.ceil(qubits / (5 if NAME == "torch" else 2))):
        size = 2 ** len(group)
        matrix = np.float32(linalg.hadamard(size) / math.sqrt(size))
        parts = ops.reshape(state, (size, dimension // size, 1, -1))
        if NAME == "torch":  # it pays for each operation
            state = ops.einsum("jk,jrob->rkb", matrix, parts)
        else:  # XLA makes this one loop, which is faster than a product and a transposition
            state = stored(sum(part * row[:, None] for part, row in zip(ops.unstack(parts), matrix)))
    return ops.reshape(state, shape)
