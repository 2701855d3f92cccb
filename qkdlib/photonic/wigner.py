"""The state of one mode, and its Wigner function (ħ = 2), in NumPy."""

import numpy as np
from scipy import special

from .._support.checks import whole_number


def reduced_state(amplitudes: np.ndarray, basis: np.ndarray, mode: int) -> np.ndarray:
    """The density matrix of one mode, ρ[m, n] = Σ ψ(m, others)·ψ(n, others)*, ignoring the other modes.

    Args:
        amplitudes: Shape (..., dimension), as `PhotonicCircuit.state` gives them.
        basis: The photon pattern of each amplitude, shape (dimension, modes).
        mode: The mode to keep.

    Returns:
        Shape (..., levels, levels). It is not renormalised.

    >>> reduced_state(np.array([0.6, 0.8]), np.array([[1, 0], [0, 1]]), mode=0).real.round(2).tolist()
    [[0.64, 0.0], [0.0, 0.36]]
    """
    amplitudes, basis = np.asarray(amplitudes), np.asarray(basis)
    if basis.ndim != 2 or amplitudes.shape[-1:] != basis.shape[:1]:
        raise ValueError(
            f"Expected one amplitude for each row of the basis; got shapes {amplitudes.shape} and "
            f"{basis.shape}. Pass circuit.state(x) and circuit.basis."
        )
    if whole_number("mode", mode, 0) >= basis.shape[1]:
        raise ValueError(f"mode must be from 0 to {basis.shape[1] - 1}; got {mode}.")
    others = np.unique(np.delete(basis, mode, axis=1), axis=0, return_inverse=True)[1].ravel()
    table = np.zeros((*amplitudes.shape[:-1], basis[:, mode].max() + 1, others.max() + 1), complex)
    table[..., basis[:, mode], others] = amplitudes
    return table @ table.conj().swapaxes(-1, -2)


def wigner(state: np.ndarray, x: np.ndarray, p: np.ndarray) -> np.ndarray:
    """W(x, p) = Σ ρ[n, m]·(−1)ⁿ·⟨m|D(x + ip)|n⟩ / 2π, shape (len(p), len(x)).

    Args:
        state: One mode in the Fock basis: a vector of amplitudes, or a density matrix ρ.
        x: The values of x.
        p: The values of p.

    >>> (2 * np.pi * wigner(np.array([0, 1]), [0], [0])).tolist()  # one photon, at the origin
    [[-1.0]]
    """
    state = np.asarray(state)
    if state.ndim not in (1, 2) or state.shape[0] != state.shape[-1] or not state.size:
        raise ValueError(
            f"state must be a vector or a square density matrix of one mode; got shape {state.shape}. "
            "For one of several modes, use reduced_state."
        )
    rho = np.outer(state, state.conj()) if state.ndim == 1 else state
    z = np.ravel(x) + 1j * np.ravel(p)[:, None]
    squares, where = np.unique(abs(z) ** 2, return_inverse=True)  # a grid has few different radii
    total = np.zeros(z.shape)
    for gap in range(len(rho)):  # m − n; the diagonals below the main one are the conjugates
        n = np.arange(len(rho) - gap)[:, None]
        size = special.gammaln(n + 1) - special.gammaln(n + gap + 1) + special.xlogy(gap, squares) - squares
        radial = np.diagonal(rho, gap) @ (
            (-1) ** n * np.exp(size / 2) * special.eval_genlaguerre(n, gap, squares)
        )
        total += (2 if gap else 1) * (radial[where.reshape(z.shape)] * np.exp(1j * gap * np.angle(z))).real
    return total / (2 * np.pi)
