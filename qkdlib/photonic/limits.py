"""How bright the encoder may make the light, for the state to stay in the basis."""

from functools import lru_cache

import numpy as np
from scipy import optimize

from .gates import KINDS

WORST_LOSS = 0.005  # with every input at its limit
MOST_PHOTONS = 2.0  # from the displacements, however large the basis


def tail(modes: int, photons: int, displacement: float, squeezing: float) -> float:
    """The chance of more than so many photons, with each mode displaced along its stretched axis.

    That is the brightest case. The chances are the coefficients of the count's generating function ⟨zⁿ⟩.

    >>> round(tail(1, 0, displacement=1.0, squeezing=0.0), 4)  # 1 − 1/e
    0.6321
    """
    u = 1 - np.exp(2j * np.pi * np.arange(256) / 256)  # 1 − z, around the unit circle
    long, short = (1 + u * np.expm1(sign * 2 * squeezing) / 2 for sign in (1, -1))
    generating = (np.exp(-u * displacement**2 / long) / np.sqrt(long) / np.sqrt(short)) ** modes
    return float(1 - np.fft.fft(generating, norm="forward").real[: photons + 1].sum())


@lru_cache(maxsize=32)
def largest_displacement(modes: int, photons: int) -> float:
    """For each mode, with its squeezer at its limit too."""

    def excess(r: float) -> float:
        return tail(modes, photons, r, KINDS["S"].limit * r) - WORST_LOSS

    most = np.sqrt(MOST_PHOTONS / modes)
    return round(most if excess(most) < 0 else optimize.brentq(excess, 0, most), 4)
