"""Effects with their intervals, from runs paired by seed."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats


class Estimate(NamedTuple):
    """A mean and its 95% confidence interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:+.2f} [{self.low:+.2f}, {self.high:+.2f}]"


def estimate(values: ArrayLike, comparisons: int = 1) -> Estimate:
    """Student's t interval for the mean of `values`: for an effect, pass the paired differences.

    With several `comparisons` each interval widens (Bonferroni), so that all hold together 95% of the time.

    >>> print(estimate([1.0, 2.0, 3.0, 4.0, 5.0]))
    +3.00 [+1.04, +4.96]
    """
    sample = np.asarray(values, float)
    if sample.ndim != 1 or len(sample) < 2 or not np.isfinite(sample).all():
        raise ValueError(
            f"An interval needs a list of two or more finite values, one per seed; got {sample}."
        )
    half = stats.t.ppf(1 - 0.025 / comparisons, len(sample) - 1) * stats.sem(sample)
    return Estimate(*(float(sample.mean() + shift) for shift in (0, -half, half)))


def effects(
    table: pd.DataFrame,
    by: list[str],
    setting: str,
    before: object,
    after: object,
    value: str = "test_accuracy",
) -> pd.DataFrame:
    """What changing one setting does to `value`, in each group of a sweep's table.

    Runs are paired by seed, and the intervals allow for the number of groups. Accuracies are in percent.

    >>> table = pd.DataFrame({"modes": 2, "alpha": [1, 1, 0, 0], "seed": [0, 1, 0, 1]})
    >>> effects(table.assign(test_accuracy=[0.5, 0.6, 0.7, 0.8]), ["modes"], "alpha", 1, 0).round(1)
           before  after  effect   low  high
    modes...
    2        55.0   75.0    20.0  20.0  20.0
    """
    chosen = table[table[setting].isin([before, after])]
    wide = chosen.pivot(index=[*by, "seed"], columns=setting, values=value)
    groups = (wide * (100 if value.endswith("accuracy") else 1)).groupby(by)

    def summary(runs: pd.DataFrame) -> pd.Series:
        interval = estimate(runs[after] - runs[before], groups.ngroups)
        return pd.Series(
            [runs[before].mean(), runs[after].mean(), *interval], ["before", "after", "effect", "low", "high"]
        )

    return groups.apply(summary).reindex(chosen.set_index(by).index.unique())


def pace(histories: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """A number for the convergence and one for the stability of each run in a sweep's histories.

    A run is a group, a seed and an `alpha`. `epochs` is how many it takes to come within one point of its
    own final test accuracy; a common finishing line would count a gain in accuracy a second time.
    `setbacks` adds up, in points, every fall from one epoch to the next.
    """
    curves = histories.pivot(index=[*by, "seed", "alpha"], columns="epoch", values="test_accuracy")
    curves = (100 * curves).round(6)
    waiting = curves.lt((curves.iloc[:, -1] - 1).round(6), axis=0).cummin(axis=1)
    falls = -curves.diff(axis=1).clip(upper=0)
    return pd.DataFrame({"epochs": waiting.sum(axis=1) + 1, "setbacks": falls.sum(axis=1)}).reset_index()
