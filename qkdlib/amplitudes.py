"""What the two simulators share. A state is a real tensor (rows, 2, batch): real and imaginary parts."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .backend import NAME, Tensor, compiled, constant, ops, stored, take, with_gradient

# sin 2πt = 4t + t·(1/16 − t²)·q(t²) for |t| ≤ ¼. A cubic q is right to 1e-8, and exact at both ends.
_T = np.cos(np.linspace(0.01, np.pi / 2, 50, endpoint=False)) / 4
_Q = np.polyfit(_T**2, (np.sin(2 * np.pi * _T) / _T - 4) / (1 / 16 - _T**2), 3).tolist()


def cosine(turns: Tensor) -> Tensor:
    """cos 2πx. XLA takes its own cosines one at a time, and a polynomial eight at a time.

    >>> print(np.round(cosine(np.float32([0, 1 / 6, -2.5])), 6))
    [ 1.   0.5 -1. ]
    """
    t = 0.25 - ops.abs(turns - ops.floor(turns + 0.5))
    square, q = t * t, _Q[0]
    for coefficient in _Q[1:]:
        q = q * square + coefficient
    return t * (4 + (1 / 16 - square) * q)


def diagonals(generators: np.ndarray, angles: Tensor) -> Tensor:
    """cos and sin of generators @ angles: from (steps, sites, batch) to (2, steps, rows, 1, batch)."""
    turns = ops.einsum("rk,skb->srb", constant(generators / (2 * np.pi)), angles)[:, :, None]
    return stored(cosine(turns - constant(np.array([0, 0.25], "float32").reshape(2, 1, 1, 1, 1))))


def rotate(state: Tensor, diagonals: Tensor, step: Tensor, sign: int = 1) -> Tensor:
    """Apply one of the diagonals, or with sign −1 its inverse."""
    return diagonals[0, step] * state + diagonals[1, step] * times_i(state, sign)


def times_i(state: Tensor, sign: int = 1) -> Tensor:
    """The state times ±i."""
    signs = np.array([[-sign], [sign]], "float32")
    return state.flip(1) * state.new_tensor(signs) if NAME == "torch" else ops.flip(state, 1) * signs


def first_state(rows: int, inputs: Tensor) -> Tensor:
    """The first basis state, for each column of the inputs."""
    first = np.eye(2 * rows, 1, dtype="float32").reshape(-1, 2, 1)
    return ops.broadcast_to(ops.convert_to_tensor(first), (rows, 2, ops.shape(inputs)[1]))


def identity(rows: int, dimension: int, columns: int) -> np.ndarray:
    """Each basis state as a column, with zeros in any further rows and columns."""
    states = np.zeros((rows, 2, columns), "float32")
    states[:dimension, 0, :dimension] = np.eye(dimension)
    return states


def blank(*shape: Tensor) -> Tensor:
    """Zeros. TensorFlow would work plain ones out while compiling, and never free their memory."""
    return ops.broadcast_to(stored(ops.zeros((), "float32")), shape)


def put(array: Tensor, start: Tensor, rows: Tensor) -> Tensor:
    """Overwrite some rows. XLA does that in place, and on one thread."""
    corner = [start] + [0] * (len(rows.shape) - 1)
    return stored(ops.slice_update(array, corner if isinstance(start, int) else ops.stack(corner), rows))


def spread(values: Tensor, terms: np.ndarray, size: int) -> Tensor:
    """A sparse product. Each row of `terms` adds a source row, times a factor, to a target row."""
    sources, factors, targets = terms.T
    rows = take(values, constant(np.int32(sources))) * constant(np.float32(factors[:, None]))
    return ops.segment_sum(rows, constant(np.int32(targets)), size)


def differentiable(forward: Callable, backward: Callable) -> Callable[[Any, Tensor, Tensor], Tensor]:
    """Join two passes, each compiled for each program, into run(program, parameters, state).

    ``forward(program, parameters, state)`` gives the final state, and what it keeps for
    ``backward(program, parameters, kept, pull)``, which gives the gradients by parameters and by state.
    """

    @lru_cache(maxsize=32)
    def passes(program: Any) -> list[Callable]:
        return [compiled(partial(function, program)) for function in (forward, backward)]

    def run(program: Any, parameters: Tensor, state: Tensor) -> Tensor:
        there, back = passes(program)

        def keeping(parameters: Tensor, state: Tensor) -> tuple:
            final, kept = there(parameters, state)
            return final, (parameters, kept)

        return with_gradient(keeping, lambda kept, pull: back(*kept, pull), parameters, state)

    return run


def is_fused(dimension: int, batch: int | None) -> bool:
    """Whether shared gates run once on the identity, which pays when that is smaller than the batch."""
    return dimension < min(batch or 64, 512)


def for_all(gates: Callable[[Tensor], Tensor], state: Tensor, dimension: int, batch: int | None) -> Tensor:
    """Apply gates that all the samples share to a state whose first `dimension` rows are amplitudes."""
    if not is_fused(dimension, batch):
        return gates(state)
    rows, columns = state.shape[0], dimension + -dimension % 8  # whole vector registers are faster
    matrix = gates(constant(identity(rows, dimension, columns)))[..., :dimension]
    real = ops.reshape(ops.stack([matrix, times_i(matrix)], -1), (2 * rows, 2 * dimension))
    return ops.reshape(real @ ops.reshape(state[:dimension], (2 * dimension, -1)), ops.shape(state))
