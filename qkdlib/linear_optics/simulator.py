"""From the columns of a unitary to the chance of each pattern of clicks.

Photons are added one at a time, as in Heurtel et al.'s strong simulation. A pattern with two photons in
one mode can never make all the detectors click, so only sets of different modes are carried.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..amplitudes import times_i
from ..backend import Tensor, constant, ops, stored, take, with_gradient


class Tables(NamedTuple):
    """How the sets of k modes relate to those of k − 1."""

    members: np.ndarray  # (k, sets): the modes of each set
    without: np.ndarray  # (k, sets): the smaller set that is left without that mode
    absent: np.ndarray  # (m − k + 1, smaller sets): the modes that a smaller set lacks
    joined: np.ndarray  # the same shape: the set that it makes with that mode
    lacking: np.ndarray  # (sets that have a mode, m): the smaller sets that lack each mode
    having: np.ndarray  # the same shape: the sets that those make with it


def patterns(modes: int, photons: int) -> np.ndarray:
    """The modes of each set, in lexicographic order: shape (sets, photons)."""
    sets = itertools.combinations(range(modes), photons)
    return np.fromiter(itertools.chain.from_iterable(sets), "int32").reshape(-1, photons)


@functools.lru_cache(maxsize=16)
def tables(modes: int, photons: int) -> Tables:
    members = patterns(modes, photons).T
    choose = np.array(
        [[math.comb(modes - 1 - m, photons - 1 - k) for m in range(modes)] for k in range(photons - 1)]
    )
    after = [np.take_along_axis(choose, np.delete(members, k, 0), 1).sum(0) for k in range(photons)]
    without = math.comb(modes, photons - 1) - 1 - np.array(after, "int32")  # a set's rank, from the last
    sets = np.broadcast_to(np.arange(members.shape[1], dtype="int32"), members.shape)
    by_set = np.argsort(without, None).reshape(-1, modes - photons + 1).T
    by_mode = np.argsort(members, None).reshape(modes, -1).T
    return Tables(
        members, without, members.flat[by_set], sets.flat[by_set], without.flat[by_mode], sets.flat[by_mode]
    )


def add_photon(state: Tensor, photon: Tensor, count: int) -> Tensor:
    """For each set of `count` modes: the sum, over its modes, of the photon there and the state elsewhere.

    Both are (rows, parts, batch), with two parts for amplitudes and one for probabilities.
    """
    t = tables(photon.shape[0], count)

    def forward(state: Tensor, photon: Tensor) -> tuple:
        return _sum_of_products(state, t.without, photon, t.members), (state, photon)

    def backward(kept: tuple, pull: Tensor) -> tuple:  # gathers too, since XLA scatters slowly
        state, photon = kept
        return (
            _sum_of_products(pull, t.joined, photon, t.absent, -1),
            _sum_of_products(pull, t.having, state, t.lacking, -1),
        )

    return with_gradient(forward, backward, state, photon)


def _sum_of_products(a: Tensor, a_rows: np.ndarray, b: Tensor, b_rows: np.ndarray, sign: int = 1) -> Tensor:
    """Σₖ a[a_rows[k]]·b[b_rows[k]], and with sign −1 the conjugate of b.

    XLA vectorises this only if it gathers whole rows, and sums apart from multiplying.
    """

    def rows(x: Tensor, index: np.ndarray) -> Tensor:
        return take(stored(ops.reshape(x, (x.shape[0], -1))), constant(index.ravel()))

    if a.shape[1] == 1:
        products = rows(a, a_rows) * rows(b, b_rows)
    else:
        real, imaginary = (rows(ops.stack([part, part], 1), b_rows) for part in ops.unstack(b, axis=1))
        products = rows(a, a_rows) * real + rows(times_i(a, sign), a_rows) * imaginary
    total = ops.sum(ops.reshape(stored(products), (len(a_rows), -1)), 0)
    return ops.reshape(total, (a_rows.shape[1], a.shape[1], -1))


def permanents(columns: Tensor) -> Tensor:
    """The amplitude of each pattern: from (2, modes, photons, batch) to (patterns, 2, batch)."""
    return _amplitudes(_photons(columns))(tuple(range(columns.shape[2])))


def chances(columns: Tensor, indistinguishability: float) -> Tensor:
    """The probability of each pattern, (patterns, batch). What it lacks of 1 is photons that share a mode.

    As in Perceval, each photon is in a state common to all with probability √indistinguishability, and else
    in one of its own, where it interferes with no other.
    """
    photons, alike = _photons(columns), math.sqrt(indistinguishability)
    amplitudes = _amplitudes(photons)

    def squared(x: Tensor) -> Tensor:
        return sum(part * part for part in ops.split(x, 2, axis=1))

    def mixture(common: tuple[int, ...], undecided: tuple[int, ...]) -> Tensor:
        if len(both := common + undecided) == 1 or not undecided:
            return squared(amplitudes(both))
        first, rest, cases = undecided[0], undecided[1:], []
        if alike > 0:
            cases.append(alike * mixture((*common, first), rest))
        if alike < 1:
            cases.append((1 - alike) * add_photon(mixture(common, rest), squared(photons[first]), len(both)))
        return sum(cases)

    return mixture((), tuple(range(len(photons))))[:, 0]


def _photons(columns: Tensor) -> list[Tensor]:
    return ops.unstack(ops.transpose(columns, (2, 1, 0, 3)))


def _amplitudes(photons: list[Tensor]) -> Callable[[tuple[int, ...]], Tensor]:
    """From some of the photons, by number, to their amplitudes when they interfere."""

    @functools.cache
    def of(some: tuple[int, ...]) -> Tensor:
        return add_photon(of(some[:-1]), photons[some[-1]], len(some)) if some[1:] else photons[some[0]]

    return of


def counts(shots: int, survival: float, chances: np.ndarray, key: np.ndarray) -> np.ndarray:
    """How often each pattern is seen, (patterns, batch): one multinomial draw for each column."""
    rng, wanted = np.random.default_rng(np.uint32(key)), chances.T.astype("float64")
    valid = np.isfinite(wanted).all(1, keepdims=True)
    wanted = np.where(valid, wanted, 0)
    wanted *= survival / np.maximum(wanted.sum(1, keepdims=True), 1)  # rounding may pass 1
    outcomes = np.pad(wanted, [(0, 0), (0, 1)])  # NumPy gives the last one all that the others leave
    drawn = rng.multinomial(shots, outcomes)[:, :-1]
    return np.where(valid, drawn, np.nan).T.astype("float32")
