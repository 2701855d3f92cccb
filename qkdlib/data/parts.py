"""Keep the parts of a data set apart: split them off, or check those that were given."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from .arrays import NO_LABEL, Arrays


def split(labels: pd.Categorical, shares: dict[str, float], rng: np.random.Generator) -> Arrays:
    """The rows of each part: its share of every class, and at least one. Training gets the rest."""
    part, place = np.zeros(len(labels), "int8"), np.zeros(len(labels))
    for name in labels.categories:
        rows = rng.permutation(np.flatnonzero(labels == name))
        sizes = [0 if name == NO_LABEL else max(1, round(share * len(rows))) for share in shares.values()]
        if (held := sum(sizes)) >= len(rows):
            raise ValueError(
                f"Class {name!r} has {len(rows)} sample(s), too few to hold {held} out and still train. "
                "Add samples, drop the class, or give a test set."
            )
        part[rows[:held]] = np.repeat(range(1, len(shares) + 1), sizes)
        for group in rows[:held], rows[held:]:  # spread evenly, so that any first n are stratified
            place[group] = (np.arange(len(group)) + rng.random(len(group))) / len(group)
    order = np.argsort(place)
    return {key: order[part[order] == k] for k, key in enumerate(["train", *shares])}


def take(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some samples. A table that is stored column by column is far quicker to gather that way."""
    if not (x.ndim == 2 and x.flags.f_contiguous):
        return x[rows]
    taken = np.empty((len(rows), x.shape[1]), x.dtype, "F")
    with ThreadPoolExecutor() as pool:  # any mode but "clip" makes a copy first
        list(pool.map(lambda column, out: column.take(rows, out=out, mode="clip"), x.T, taken.T))
    return taken


def check_unseen(x_train: np.ndarray, x: np.ndarray, name: str = "test") -> None:
    """Refuse a test or validation set `x` that repeats the training set. Both must have one dtype.

    The share of training samples that have no twin is the share of fresh samples that should be new
    (Good and Turing's estimate), so a table of a few discrete values may repeat itself freely. `x` is
    refused if it has under half that share, by more than chance (Fisher's exact test, p < 10⁻⁶), or if
    it is the training set itself and that has ten different samples or more.
    """
    seen, given = (Counter(hash(sample.tobytes()) for sample in part) for part in (x_train, x))
    single = sum(count == 1 for count in seen.values())
    new = sum(count for sample, count in given.items() if sample not in seen)
    repeats = given == seen and len(seen) >= 10
    if not repeats and 2 * new * len(x_train) < single * len(x):
        from scipy.stats import hypergeom  # slow to import, and seldom needed

        repeats = hypergeom.cdf(new, len(x_train) + len(x), single + new, len(x)) < 1e-6
    if repeats:
        raise ValueError(
            f"{len(x) - new:,} of the {len(x):,} {name} samples are training samples too, so their accuracy "
            f"would mislead. Remove them from one part, or give no {name} set."
        )
