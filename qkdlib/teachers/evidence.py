"""Statistical tests of a teacher's answers against the labels. Each is at the level `RATE`."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

RATE = 1e-3  # how often a good teacher may be refused
SIGMAS = -special.ndtri(RATE)  # the same, in standard deviations
GOOD = 0.85  # a good teacher's AUC is at least this; for two classes, it is right about 77% of the time
LAGS = 100  # how far rows are tried out of step; a longer slip is found as a shuffled stretch


def beats(wins: np.ndarray, losses: np.ndarray, tries: float = 1) -> bool:
    """The sign test: whether a fair coin would hardly win so often, even in the best of so many tries."""
    return bool(stats.binom.sf(wins - 1, wins + losses, 0.5) * tries < RATE)


class AUC(NamedTuple):
    """How often a class scores higher on a sample of its own than on another: ½ by chance, and 1 at best.

    Being made of ranks, it takes no notice of the logits' size, nor of a liking for common classes.
    """

    value: float
    noise: float  # its standard deviation over all shuffles of the rows
    tosses: float  # of a coin, that would measure a share as precisely; for two classes, 3·n₀·n₁/n

    @classmethod
    def of(cls, logits: np.ndarray, labels: np.ndarray) -> "AUC":
        n, counts = len(labels), np.bincount(labels, minlength=logits.shape[1])
        if not (pairs := counts @ (n - counts)):
            return cls(0.5, 0.0, 0.0)
        ranks = _class_ranks(logits) / pairs
        variance = np.sum(counts @ (ranks - counts @ ranks / n) ** 2) / (n - 1)
        return cls(
            0.5 + ranks[labels, np.arange(n)].sum(), math.sqrt(variance), min(n, 1.5 * float(pairs) / n)
        )

    def is_below(self, level: float, tries: float = 1) -> bool:
        """The binomial test, of whether it is below this level even as the worst of so many tries."""
        wins, losses = self.tosses * np.clip([self.value, 1 - self.value], 0, 1)
        return losses > 0 and special.betainc(losses, wins + 1, 1 - level) * tries < RATE

    def is_guessing(self) -> bool:
        """Not measurably better than chance, and measurably worse than good. A few rows show neither."""
        return self.value - 0.5 <= SIGMAS * self.noise and self.is_below(GOOD)


def better_order(confusion: np.ndarray) -> np.ndarray:
    """For each class, the output that stands for it: its own, unless others measurably do better."""
    classes = np.arange(len(confusion))
    _, best = optimize.linear_sum_assignment(confusion / confusion.sum(1)[:, None].clip(1), maximize=True)
    there, here = confusion[classes, best], confusion.diagonal()
    order, cycles = classes.copy(), classes
    for _ in classes:  # name each cycle of the permutation after its first class
        cycles = np.minimum(cycles, cycles[best])
    for first in set(cycles[best != classes]):
        moved = cycles == first
        tries = float(math.perm(len(classes), moved.sum()))
        # If one of the classes loses by the move, the teacher merely lumps them together.
        if (there >= here)[moved].all() and beats(there[moved].sum(), here[moved].sum(), tries):
            order[moved] = best[moved]
    return order


def worst_stretch(right: np.ndarray) -> slice:
    """The run of rows that is right least often, compared with the rest: a change point by least squares."""
    level = right.mean()
    for _ in range(4):
        shortfall = np.append(0, np.cumsum(level - right))
        stop = int(np.argmax(shortfall - np.minimum.accumulate(shortfall)))
        rows = slice(int(np.argmin(shortfall[: stop + 1])), stop)
        if not 0 < stop - rows.start < len(right):
            return slice(0, len(right))
        level = (right[rows].mean() + np.delete(right, rows).mean()) / 2
    return rows


def slip(answers: np.ndarray, labels: np.ndarray, rows: slice) -> int:
    """How many rows further on the labels are that these answers fit, beyond chance and beyond their own."""
    said, size = answers[rows], rows.stop - rows.start
    padded = np.pad(labels, LAGS, constant_values=-1)[rows.start : rows.stop + 2 * LAGS]
    shifted = np.lib.stride_tricks.sliding_window_view(padded, size)
    hits = np.array([np.count_nonzero(others == said) for others in shifted])
    best = int(hits.argmax())
    chance = sum(np.mean(said == k) * np.mean(shifted[best] == k) for k in np.unique(said))
    beside = hits[max(best - 1, 0) : best + 2].min()  # where labels come in runs, the next lag fits as well
    luck = stats.binom.sf(hits[best] - 1, size, max(chance, hits[LAGS] / size, beside / size))
    return best - LAGS if luck * 2 * LAGS < RATE else 0


def is_shuffled(logits: np.ndarray, labels: np.ndarray, rows: slice) -> bool:
    """Whether these rows are at chance, and so measurably below both `GOOD` and the other rows.

    Rows that are merely hard differ from shuffled ones: the teacher is less sure of them, or below chance.
    """
    n, auc = len(labels), AUC.of(logits[rows], labels[rows])
    if abs(auc.value - 0.5) > SIGMAS * auc.noise or not auc.is_below(GOOD, n):
        return False
    others = AUC.of(np.delete(logits, rows, axis=0), np.delete(labels, rows))
    if not auc._replace(value=max(auc.value, 0.5)).is_below(min(GOOD, others.value), n):
        return False
    return not _rank_low(_centred_ranks(np.ptp(np.sort(logits)[:, -2:], axis=1)), rows)


def is_contrary(logits: np.ndarray, labels: np.ndarray) -> bool:
    """Whether some class scores measurably lower on its own samples than on the others."""
    ranks = _class_ranks(logits)
    return any(_rank_low(row, labels == k, len(ranks)) for k, row in enumerate(ranks))


def _rank_low(ranks: np.ndarray, rows: slice | np.ndarray, tries: int = 1) -> bool:
    """The rank-sum test, of whether these rows rank below the rest."""
    size = len(ranks[rows])
    noise = ranks.std() * math.sqrt(size * (len(ranks) - size) / max(len(ranks) - 1, 1))
    return ranks[rows].sum() < special.ndtri(RATE / tries) * noise


def _class_ranks(logits: np.ndarray) -> np.ndarray:
    """Shape (classes, samples). They rank float64 log-probabilities, in which tiny logits still differ."""
    scores = special.log_softmax(np.array(logits.T, "float64", order="C"), axis=0)
    return np.array([_centred_ranks(row) for row in scores])


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - ties / 2 - len(values) / 2)[places]
