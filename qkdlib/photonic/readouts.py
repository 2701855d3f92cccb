"""What is measured at the end of the circuit. Nothing here renormalises the state."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ..backend import Tensor, constant, ops
from .basis import Basis


class Readout(NamedTuple):
    """The facts of one readout."""

    gain: float  # the default, chosen on validation images
    width: Callable[[Basis, int], int]  # how many numbers it gives, from the basis and `patterns`
    measure: Callable[[Basis, int, Tensor], Tensor]  # (basis, width, state) → (width, batch)
    observables: Callable[[Basis, int], np.ndarray]  # (basis, width) → as many Hermitian matrices
    counts_photons: bool = False


def _count(basis: Basis, width: int, state: Tensor) -> Tensor:
    real, imaginary = ops.unstack(state, axis=1)
    return (real**2 + imaginary**2)[:width]


def _projectors(basis: Basis, width: int) -> np.ndarray:
    rows = np.eye(width, basis.dimension, dtype="float32")
    return rows[:, None] * rows[:, :, None]


def _homodyne(basis: Basis, width: int, state: Tensor, with_p: bool = False) -> Tensor:
    real, imaginary = ops.unstack(state, axis=1)
    above, factor = map(constant, _ladder(basis))
    lowered = [factor * ops.take(part, above, axis=0) for part in (real, imaginary)]  # â|ψ⟩, for each mode
    x = 2 * ops.sum(real * lowered[0] + imaginary * lowered[1], axis=1)  # ⟨x̂⟩ + i⟨p̂⟩ = 2⟨â⟩
    if not with_p:
        return x
    return ops.concatenate([x, 2 * ops.sum(real * lowered[1] - imaginary * lowered[0], axis=1)])


def _quadratures(basis: Basis, width: int) -> np.ndarray:
    above, factor = _ladder(basis)
    lower = (factor * np.eye(basis.dimension + 1)[above])[:, :-1, :-1]  # â, for each mode
    return np.concatenate([lower + lower.mT, 1j * (lower.mT - lower)])[:width]


@lru_cache(maxsize=32)
def _ladder(basis: Basis) -> tuple[np.ndarray, np.ndarray]:
    """For each mode and pattern: the row with one more photon there, and √(n + 1)."""
    above = np.stack([basis.find(basis.patterns + one) for one in np.eye(basis.modes, dtype=int)])
    factor = np.sqrt(basis.patterns.T + 1, dtype="float32")
    return np.pad(above, [(0, 0), (0, 1)]), np.pad(factor, [(0, 0), (0, 1)])[..., None]


READOUTS = {
    "patterns": Readout(500.0, lambda basis, patterns: patterns, _count, _projectors, counts_photons=True),
    "probabilities": Readout(
        500.0, lambda basis, _: basis.dimension, _count, _projectors, counts_photons=True
    ),
    "x": Readout(50.0, lambda basis, _: basis.modes, _homodyne, _quadratures),
    "xp": Readout(50.0, lambda basis, _: 2 * basis.modes, partial(_homodyne, with_p=True), _quadratures),
}
