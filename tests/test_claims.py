"""The verdict's rule, and its tests on made-up runs whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from qkdlib import claims
from qkdlib.claims import CLAIMS
from qkdlib.statistics import Estimate


@pytest.mark.parametrize(
    ("low", "high", "of_an_effect", "of_none"),
    [
        (0.1, 2.0, "holds", "contradicted"),
        (-2.0, -0.1, "contradicted", "holds"),
        (0.1, 0.4, "too small to matter", "holds"),
        (-0.4, 0.4, "too small to matter", "holds"),
        (-0.1, 0.6, "inconclusive", "inconclusive"),
    ],
)
def test_the_four_outcomes(low, high, of_an_effect, of_none):
    effect = Estimate((low + high) / 2, low, high)
    assert (CLAIMS["third mode"].outcome(effect), CLAIMS["more modes"].outcome(effect)) == (
        of_an_effect,
        of_none,
    )


def test_one_harmed_shape_contradicts_every_shape(monkeypatch):
    index = pd.MultiIndex.from_product([[2, 3], [1, 4], [1.0, 0.3], range(20)])
    runs = index.to_frame(index=False, name=["modes", "layers", "alpha", "seed"]).assign(case="paper")
    harmed, taught = (runs.modes == 2) & (runs.layers == 4), runs.alpha < 1
    noise = np.random.default_rng(0).normal(0, 0.002, len(runs))
    runs["test_accuracy"] = 0.8 + noise + taught * np.where(harmed, -0.01, 0.05)
    monkeypatch.setattr(claims, "load_results", lambda name: runs)

    with_teacher, without = (100 * runs[harmed & arm].test_accuracy.to_numpy() for arm in (taught, ~taught))
    interval = stats.ttest_rel(with_teacher, without).confidence_interval(1 - 0.05 / 4)
    assert CLAIMS["every shape"].effect("paper")[1:] == pytest.approx(list(interval))
    assert CLAIMS["every shape"].result("paper").startswith("contradicted")
    assert CLAIMS["depth"].effect("paper").mean == pytest.approx(-1.5, abs=0.1)
