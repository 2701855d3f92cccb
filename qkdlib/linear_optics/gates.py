"""Interferometers and phases. A complex matrix is a real one: its real part above its imaginary part."""

import numpy as np

from ..amplitudes import cosine
from ..backend import Tensor, constant, ops, stored, with_gradient


def interferometers(weights: Tensor) -> Tensor:
    """The unitary (1 + A)⁻¹(1 − A) of each square W of weights, as the real matrix [[Re, −Im], [Im, Re]].

    A = (W − Wᵀ)/2 + i(W + Wᵀ)/2 is any anti-Hermitian matrix. This is Cayley's transform, which reaches
    every unitary, up to a phase that no detector sees.
    """
    square, modes = weights / 2, weights.shape[1]
    real, imaginary = square - ops.swapaxes(square, 1, 2), square + ops.swapaxes(square, 1, 2)
    generator = ops.concatenate(
        [ops.concatenate(row, 2) for row in ([real, -imaginary], [imaginary, real])], 1
    )
    one = constant(np.eye(2 * modes, dtype="float32"))
    return 2 * with_gradient(_inverse, _inverse_slope, one + generator) - one


def _inverse(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Gauss–Jordan elimination, as XLA's own inverse is slow. No pivot of 1 + A is below 1."""
    size = matrices.shape[1]

    def eliminate(k: Tensor, work: Tensor) -> tuple[Tensor, Tensor]:
        unit = ops.cast(ops.arange(size) == k, "float32")
        row, column = ops.sum(work * unit[:, None], 1, True), ops.sum(work * unit, 2, True)
        pivot, rest = ops.sum(row * unit, 2, True), (1 - unit) * (1 - unit[:, None])
        row, column = row * (1 - unit) + unit, column * (1 - unit[:, None]) - unit[:, None]
        return k + 1, work * rest - column * (row / pivot)

    inverse = ops.while_loop(lambda k, _: k < size, eliminate, (0, matrices))[1]
    inverse += inverse @ (constant(np.eye(size, dtype="float32")) - matrices @ inverse)  # mends its rounding
    return inverse, inverse


def _inverse_slope(inverse: Tensor, pull: Tensor) -> tuple[Tensor]:
    transposed = ops.swapaxes(inverse, 1, 2)
    return (-transposed @ pull @ transposed,)


def columns(weights: Tensor, phases: Tensor, entrances: tuple[int, ...]) -> Tensor:
    """The unitary's columns, (2, modes, entrances, batch), from phases (layers, modes, batch)."""
    modes = phases.shape[1]
    first, *others = ops.unstack(interferometers(weights))
    light = ops.reshape(first @ constant(np.eye(2 * modes, dtype="float32")[:, entrances]), (2, modes, -1, 1))
    cos, sin = ops.unstack(with_gradient(_waves, _waves_slope, phases[:, :, None]))
    for matrix, c, s in zip(others, ops.unstack(cos), ops.unstack(sin)):
        real, imaginary = ops.unstack(light)
        light = ops.stack([c * real - s * imaginary, s * real + c * imaginary])
        light = ops.reshape(matrix @ ops.reshape(light, (2 * modes, -1)), (2, modes, len(entrances), -1))
    return light


def _waves(angles: Tensor) -> tuple[Tensor, Tensor]:
    turns = angles / (2 * np.pi)
    waves = stored(ops.stack([cosine(turns), cosine(turns - 0.25)]))
    return waves, waves


def _waves_slope(waves: Tensor, pull: Tensor) -> tuple[Tensor]:
    return (waves[0] * pull[1] - waves[1] * pull[0],)
