"""The paper's Fig. 4, for our readout and for the paper's, over twenty seeds.

Without the teacher, each student has the gain and the rate that did best at two modes on validation images.
With it, each has the default settings, whose temperature suits the width of the readout.
"""

from _sweeps import STUDENTS, sweep, tuned

from qkdlib.defaults import ALPHA
from qkdlib.results import save_results

cases = [
    {"case": case, **STUDENTS[case], **arm}
    for case in ("default", "paper")
    for arm in (next(tuned(case, 600)), {"alpha": ALPHA})
]
grid = {"modes": range(2, 7), "layers": range(1, 5), "seed": range(20)}
plan = {"n_train": 600, "batch_size": 16, "evaluate_every": 20, "cases": cases, "grid": grid}
table, _, kinds = sweep("shapes", plan)
columns = ["case", "modes", "layers", "alpha", "gain", "learning_rate", "seed"]
files = ["experiments/shapes.py", "experiments/_sweeps.py", "results/tuning.csv"]
save_results("shapes", table[[*columns, "val_accuracy", "test_accuracy", "trace"]], kinds, files)
