"""The Heisenberg picture: carry the measurement backwards through the circuit.

Loss makes a state mixed, which would take a density matrix for each sample. But the layers and the
loss are the same for every sample, so the few observables of the readout can go back through them
once instead, to meet the encoder's pure states. Only re-uploading does need the density matrices.

A stack of observables is a real tensor (dimension, 2, dimension, observables): the real and
imaginary parts of Hermitian matrices. States and gates have the layout of `simulator`.
"""

from functools import lru_cache

import numpy as np
from scipy import special

from ..amplitudes import times_i
from ..backend import Tensor, constant, ops
from .basis import Basis
from .readouts import Readout


def of_readout(readout: Readout, basis: Basis, width: int) -> Tensor:
    """The readout's `width` observables, and last the identity, whose expectation is the trace."""
    matrices = np.concatenate([readout.observables(basis, width), np.eye(basis.dimension)[None]])
    return ops.convert_to_tensor(np.float32(np.stack([matrices.real, matrices.imag]).transpose(2, 0, 3, 1)))


def before_dark_counts(observables: Tensor, basis: Basis, mean: Tensor) -> Tensor:
    """Diagonal observables, as seen by the light, if each detector adds a Poisson number of counts."""
    extra = basis.patterns[None] - basis.patterns[:, None]  # (arrived, counted, modes)
    ways = np.prod(special.rgamma(extra + 1.0), axis=-1, dtype="float32")  # 0 if a count is too low
    added = extra.sum(-1).clip(0).astype("float32")
    chance = constant(ways) * ops.power(mean, constant(added)) * ops.exp(-basis.modes * mean)
    identity = observables[..., -1:]
    seen = chance @ ops.sum(observables[:, 0, :, :-1], axis=1)
    return ops.concatenate([identity * seen[:, None, None], identity], axis=-1)


def before_loss(observables: Tensor, basis: Basis, transmission: Tensor, forwards: bool = False) -> Tensor:
    """Σₗ Kₗ† O Kₗ, where Kₗ takes the photons l from the modes, and each survives with chance η.

    For one mode Kₗ|n + l⟩ = √(C(n + l, l) ηⁿ (1 − η)ˡ) |n⟩.
    `forwards` gives Σₗ Kₗ ρ Kₗ†, for a stack of density matrices.
    """
    source, target, ways, kept, lost = map(ops.convert_to_tensor, _loss_terms(basis))
    source, target = (target, source) if forwards else (source, target)
    weights = ways * ops.power(transmission, kept) * ops.power(1 - transmission, lost)
    size = basis.dimension
    elements = ops.reshape(ops.swapaxes(observables, 1, 2), (size**2, -1))
    elements = ops.segment_sum(weights[:, None] * ops.take(elements, source, axis=0), target, size**2)
    return ops.swapaxes(ops.reshape(elements, (size, size, 2, -1)), 1, 2)


def before_gate(observables: Tensor, gate: Tensor) -> Tensor:
    """U† O U, which for a Hermitian O is U† (U† O)†."""
    adjoint = ops.stack([gate[:-1], times_i(gate[:-1])], -1)

    def left(stack: Tensor) -> Tensor:
        return ops.tensordot(adjoint, stack, ([0, 1], [0, 1]))

    return left(dagger(left(observables)))


def dagger(stack: Tensor) -> Tensor:
    """The conjugate transpose of each matrix."""
    return ops.swapaxes(stack, 0, 2) * constant(np.array([1, -1], "float32")[:, None, None])


def expectations(observables: Tensor, state: Tensor) -> Tensor:
    """⟨ψ|O|ψ⟩ for each observable and state, shape (observables, batch)."""
    state = state[:-1]
    real, imaginary = (ops.tensordot(observables, s, ([0, 1], [0, 1])) for s in (state, times_i(state)))
    return ops.sum(real * state[:, :1] - imaginary * state[:, 1:], axis=0)


@lru_cache(maxsize=4)
def _loss_terms(basis: Basis) -> list[np.ndarray]:
    """Each term of the channel: two elements of O, a combinatorial factor, the powers of η and 1 − η."""
    terms = []
    for lost in basis.patterns:
        before = basis.find(basis.patterns + lost)
        after = np.flatnonzero(before < basis.dimension)
        kept = basis.patterns[after]
        ways, half = np.sqrt(special.comb(kept + lost, lost).prod(1)), kept.sum(1) / 2
        source, target = (np.add.outer(rows * basis.dimension, rows) for rows in (after, before[after]))
        term = np.broadcast_arrays(source, target, np.outer(ways, ways), np.add.outer(half, half), lost.sum())
        terms.append(np.reshape(term, (5, -1)))
    return [row.astype(kind) for row, kind in zip(np.hstack(terms), ["int32"] * 2 + ["float32"] * 3)]
