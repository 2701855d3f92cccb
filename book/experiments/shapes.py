"""The paper's Fig. 4, for our readout and for the paper's, over twenty seeds.

Each arm of each student gets its fifteen trials again, at two modes, on just these images and at this batch
size. Without the teacher, wider circuits keep the best of them. With it, they have the defaults, whose
temperature suits the width of their readout.
"""

import tomllib
from pathlib import Path

from _sweeps import STUDENTS, sweep

from qkdlib.defaults import ALPHA
from qkdlib.results import save_results


def best_at_two_modes(case, name, dials):
    plan = tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8")) | {"batch_size": 16}
    plan["cases"] = [each for each in plan["cases"] if each["case"] == case]
    plan["grid"] |= {"data": ["mnist"], "n_train": [600], "seed": range(100, 104)}
    means = sweep("shapes", plan)[0].groupby(dials).val_accuracy.mean()
    return dict(zip(dials, map(float, means.idxmax())))


cases = []
for case in "default", "paper":
    untaught = best_at_two_modes(case, "tuning", ["alpha", "learning_rate", "gain"])
    taught = best_at_two_modes(case, "temperature", ["alpha", "temperature"])
    for modes in range(2, 7):
        arms = untaught, taught if modes == 2 else {"alpha": ALPHA}
        cases += [{"case": case, **STUDENTS[case], "modes": modes, **arm} for arm in arms]
grid = {"layers": range(1, 5), "seed": range(20)}
plan = {"n_train": 600, "batch_size": 16, "evaluate_every": 20, "cases": cases, "grid": grid}
table, _, kinds = sweep("shapes", plan)
columns = ["case", "modes", "layers", "alpha", "temperature", "gain", "learning_rate", "seed"]
files = ["experiments/shapes.py", "experiments/_sweeps.py"]
files += ["experiments/tuning.toml", "experiments/temperature.toml"]
save_results("shapes", table[[*columns, "val_accuracy", "test_accuracy", "trace"]], kinds, files)
