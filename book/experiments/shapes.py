"""The paper's Fig. 4, for our readout and for the paper's, over twenty seeds.

At two modes, each arm of each student has the settings that did best on validation images. A wider circuit
keeps them without the teacher. With it, it has the defaults, whose temperature suits its readout's width.
"""

from _sweeps import STUDENTS, TUNING, sweep, tuned

from qkdlib.defaults import ALPHA
from qkdlib.results import save_results

cases = []
for case in "default", "paper":
    untaught, taught = tuned(case, 600)
    for modes in range(2, 7):
        arms = untaught, taught if modes == 2 else {"alpha": ALPHA}
        cases += [{"case": case, **STUDENTS[case], "modes": modes, **arm} for arm in arms]
grid = {"layers": range(1, 5), "seed": range(20)}
plan = {"n_train": 600, "batch_size": 16, "evaluate_every": 20, "cases": cases, "grid": grid}
table, _, kinds = sweep("shapes", plan)
columns = ["case", "modes", "layers", "alpha", "temperature", "gain", "learning_rate", "seed"]
files = ["experiments/shapes.py", "experiments/_sweeps.py", *TUNING]
save_results("shapes", table[[*columns, "val_accuracy", "test_accuracy", "trace"]], kinds, files)
