"""Run a program on a batch of states, and differentiate it by running it backwards.

A state is a real tensor (dimension + 1, 2, batch): real and imaginary parts, with a last row of zeros.
Parameters have the shape (n, batch) when every sample has its own, and (n, 1) when all share them.

Each gate is `put` into a spare array, which keeps it on one thread: handing a job of a microsecond
to another core costs more than the job.
"""

import numpy as np
from scipy import linalg

from ..amplitudes import blank, diagonals, differentiable, put, rotate, spread
from ..backend import Tensor, constant, ops, stored, take
from . import series
from .program import Program


def _forward(program: Program, parameters: Tensor, state: Tensor) -> tuple:
    """The final state; and the gates' elements, the diagonals, and the state that enters each gate."""
    count, width = len(program.steps), program.counts.shape[1] + 1
    slots = ops.reshape(spread(parameters, program.terms, count * width), (count, width, -1))
    phases, elements = diagonals(program.counts, slots[:, :-1]), _elements(program, parameters)

    def step(i: Tensor, carry: tuple) -> tuple:
        state, history = carry
        entering = stored(rotate(state, phases, i))
        return put(state, 0, _mix(program, i, elements, entering)), put(history, i, entering[None])

    final, history = ops.fori_loop(0, count, step, (state, blank(count, *ops.shape(state))))
    return final, (elements, phases, history)


def _backward(program: Program, parameters: Tensor, kept: tuple, pull: Tensor) -> tuple:
    """The gradients by parameters and by initial state, through the transposed gates."""
    (elements, phases, history), slopes = kept, _elements(program, parameters, slope=True)
    count, size, batch = len(program.steps), len(program.counts), ops.shape(pull)[2]
    # A phase's gradient sums n·Re(pull*·iψ) over the amplitudes, and a strength's sums Re(pull*·G′ψ).
    sums = linalg.block_diag(np.kron(program.counts.T, [-1, 1]), np.ones(2 * size - 2)).astype("float32")

    def step(done: Tensor, carry: tuple) -> tuple:
        i, (pull, through, products, by_slot) = count - 1 - done, carry
        through = put(through, 0, _mix(program, i, elements, pull, transposed=True))
        products = put(
            products, size, _mix(program, i, slopes, stored(pull), transposed=True) * history[i, :-1]
        )
        products = put(products, 0, through * ops.flip(history[i], 1))
        by_slot = put(
            by_slot, i, ops.matmul(constant(sums), ops.reshape(products, (sums.shape[1], -1)))[None]
        )
        return rotate(through, phases, i, -1), through, products, by_slot

    pull = ops.pad(pull[:-1], [(0, 1), (0, 0), (0, 0)])  # "outside" stays zero
    blanks = blank(2 * size - 1, 2, batch), blank(count, len(sums), batch)
    by_state, *_, by_slot = ops.fori_loop(0, count, step, (pull, pull, *blanks))
    by_slot = ops.reshape(by_slot, (count * len(sums), -1))
    if parameters.shape[1] == 1:  # the samples share the parameters
        by_slot = ops.sum(by_slot, axis=1, keepdims=True)
    return spread(by_slot, program.terms[:, ::-1], parameters.shape[0]), by_state


run = differentiable(_forward, _backward)


def _elements(program: Program, parameters: Tensor, slope: bool = False) -> Tensor:
    """A 1 for the identity, and then the elements of all the gates, or their derivatives: (rows, batch)."""
    blocks = [ops.ones_like(parameters[:1])]
    for kind, index in program.strengths.items():
        gate = kind, program.basis.levels, program.basis.total
        table, strengths = series.table(*gate), ops.reshape(take(parameters, index), (-1,))
        block = ops.matmul(constant(table), series.waves(*gate, strengths, slope))
        blocks.append(ops.reshape(block, (len(table) * len(index), ops.shape(parameters)[1])))
    return ops.concatenate(blocks)


def _mix(program: Program, step: Tensor, elements: Tensor, state: Tensor, transposed: bool = False) -> Tensor:
    """One real gate: a sparse matrix, written as a sum of gathers so that XLA makes it one loop."""
    place, first, stride = ops.unstack(constant(program.steps)[step])
    sources, rows = (constant(t)[place] for t in (program.sources, program.rows[int(transposed)]))
    rows = first + stride * rows
    if elements.shape[-1] == 1:
        weights = ops.unstack(stored(take(elements, rows))[:, :, None])
    else:  # XLA would not vectorise a broadcast over the real and imaginary parts
        weights = [take(elements, row) for row in ops.unstack(stored(ops.stack([rows] * 2, -1)))]
    columns = zip(weights, ops.unstack(stored(sources)))
    return sum(weight * take(state, source) for weight, source in columns)
