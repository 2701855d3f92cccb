import numpy as np
import pandas as pd
import pytest
from scipy import stats

from qkdlib.statistics import effects, pace


def test_effects_are_paired_by_seed_and_allow_for_their_number():
    before, after = np.random.default_rng(0).random((2, 2, 5))
    rows = [
        {"modes": modes, "alpha": alpha, "seed": seed, "test_accuracy": values[modes, seed]}
        for alpha, values in ((1, before), (0, after))
        for modes, seed in np.ndindex(2, 5)
    ]
    table = effects(pd.DataFrame(rows).sample(frac=1, random_state=0), ["modes"], "alpha", 1, 0)
    for modes in 0, 1:
        interval = stats.ttest_rel(100 * after[modes], 100 * before[modes]).confidence_interval(0.975)
        assert table.loc[modes, ["low", "high"]].tolist() == pytest.approx(list(interval))


def test_pace():
    curves = {1.0: [0.5, 0.8, 0.7, 0.9], 0.3: [0.89, 0.95, 0.85, 0.8], 0.0: [0.1] * 4}
    rows = [
        {"case": "a", "seed": 0, "alpha": alpha, "epoch": epoch, "test_accuracy": value}
        for alpha, curve in curves.items()
        for epoch, value in enumerate(curve, start=1)
    ]
    table = pace(pd.DataFrame(rows), ["case"]).set_index("alpha")
    assert table.epochs.to_dict() == {1.0: 4, 0.3: 1, 0.0: 1}
    assert table.setbacks.to_dict() == pytest.approx({1.0: 10, 0.3: 15, 0.0: 0})
