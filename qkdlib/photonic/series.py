"""The exact matrix elements of S, D and BS, as short Fourier series in one angle.

With its phase taken out, each gate is real, and its elements are

- BS(θ): trigonometric polynomials in θ;
- S(r): √sech r times trigonometric polynomials in arctan(sinh r);
- D(r): polynomials times exp(−r²/2), which are smooth and vanish past some |r|.

So a constant table, made once in float64, times a few sines and cosines gives the whole matrix.
Every term is bounded: nothing cancels in float32, as it does in a power series.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from ..amplitudes import cosine
from ..backend import Tensor, constant, ops, stored


def harmonics(kind: str, levels: int, total: int) -> int:
    """How many frequencies the series has, zero included."""
    if kind == "D":
        return math.ceil(_reach(levels) ** 2 / math.pi)
    return levels if kind == "S" else min(total, 2 * levels - 2) + 1


@lru_cache(maxsize=32)
def table(kind: str, levels: int, total: int) -> np.ndarray:
    """The coefficients of `waves` in each element of the gate: (elements, waves).

    Elements run over the patterns that leave the gate, and for each over the photons that enter
    its first mode.
    """
    count = harmonics(kind, levels, total)
    angles = 2 * np.pi * np.fft.fftfreq(2 * count - 1)
    if kind == "BS":
        samples = _beamsplitter(angles, pairs(levels, total), levels)
    elif kind == "S":
        samples = _squeeze(angles, levels)
    else:
        samples = _displace(angles / np.pi * _reach(levels), levels)
    spectrum = (np.fft.rfft(samples, norm="forward") * np.where(np.arange(count), 2, 1)).reshape(-1, count)
    return np.hstack([spectrum.real, -spectrum.imag]).astype("float32")


def waves(kind: str, levels: int, total: int, strengths: Tensor, slope: bool = False) -> Tensor:
    """cos kα and then sin kα, times the gate's envelope, or their derivatives: (waves, strengths)."""
    count = harmonics(kind, levels, total)
    k, lag = map(constant, np.array([[*range(count)] * 2, [0] * count + [0.25] * count], "f")[..., None])
    angle, speed, envelope, decay = strengths, 1.0, 1.0, 0.0  # α, α′, the envelope e, and −e′/e
    if kind == "S":
        half = ops.tanh(strengths / 2)
        angle, speed = stored(2 * ops.arctan(half)), stored(1 / ops.cosh(strengths))
        envelope, decay = ops.sqrt(speed), half / (1 + half**2)
    elif kind == "D":
        speed = math.pi / _reach(levels)
        angle = ops.clip(speed * strengths, -math.pi, math.pi)
    turns = angle / (2 * math.pi) * k - lag
    return envelope * (speed * k * cosine(turns + 0.25) - decay * cosine(turns) if slope else cosine(turns))


def pairs(levels: int, total: int) -> np.ndarray:
    """The photon numbers that two modes can hold: the rows of a beamsplitter's table."""
    return np.argwhere(np.add.outer(np.arange(levels), np.arange(levels)) <= total)


def _reach(levels: int) -> float:
    """Past this displacement every element is below 1e-7, and so is every frequency past it."""
    return math.sqrt(4 * levels - 3) + 5


def _triangle(levels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For ⟨m|·|n⟩: min(m, n), |m − n|, the sign of m − n, and log √(min! / max!)."""
    m, n = np.indices((levels, levels))[..., None]
    low, gap = np.minimum(m, n), abs(m - n)
    return low, gap, np.sign(m - n), (special.gammaln(low + 1) - special.gammaln(low + gap + 1)) / 2


def _displace(r: np.ndarray, levels: int) -> np.ndarray:
    low, gap, side, log_ratio = _triangle(levels)
    size = np.exp(log_ratio + special.xlogy(gap, abs(r)) - r**2 / 2)
    return np.sign(side * r) ** gap * size * special.eval_genlaguerre(low, gap, r**2)


def _squeeze(angles: np.ndarray, levels: int) -> np.ndarray:
    low, gap, side, log_ratio = _triangle(levels)
    k, tanh, sech = gap // 2, np.sin(angles), np.cos(angles)
    size = np.exp(log_ratio + special.gammaln(2 * k + 1) - special.gammaln(k + 1))
    return (gap % 2 == 0) * (-side * tanh / 2) ** k * size * special.eval_gegenbauer(low, k + 0.5, sech)


def _beamsplitter(thetas: np.ndarray, rows: np.ndarray, levels: int) -> np.ndarray:
    """exp θ(a b† − a† b), exponentiated in complete blocks of n photons and cropped afterwards."""
    samples = np.zeros((len(rows), levels, len(thetas)))
    for n in np.unique(rows.sum(1)):
        hop = np.sqrt(np.arange(1, n + 1) * np.arange(n, 0, -1))
        values, vectors = np.linalg.eigh(1j * (np.diag(hop, 1) - np.diag(hop, -1)))
        block = rows.sum(1) == n
        projectors = vectors[rows[block, 0], None] * vectors[:levels].conj()
        samples[block, : n + 1] = (projectors @ np.exp(-1j * np.outer(values, thetas))).real
    return samples
