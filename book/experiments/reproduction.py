"""The paper's Fig. 3: ten seeds on 10,000 images, and five on 60,000.

Each arm of each student has the settings that did best on validation images, after training on 10,000. At
alpha = 1 the teacher is only watched, at the other arm's temperature: it has no weight in the loss.
"""

from pathlib import Path

import pandas as pd
from _sweeps import STUDENTS, TUNING, sweep, tuned

from qkdlib import plots
from qkdlib.results import save_results

cases = []
for case, student in STUDENTS.items():
    untaught, taught = tuned(case, 10_000)
    cases += [{"case": case, **student, **taught, **arm} for arm in (untaught, {})]

tables, histories = [], []
for n_train, seeds in (10_000, 10), (60_000, 5):
    grid = {"data": ["mnist", "fashion-mnist"], "seed": range(seeds)}
    table, history, kinds = sweep("reproduction", {"n_train": n_train, "cases": cases, "grid": grid})
    tables.append(table)
    histories.append(history)

table, files = pd.concat(tables), ["experiments/reproduction.py", "experiments/_sweeps.py", *TUNING]
columns = ["case", "data", "n_train", "alpha", "seed", "epoch", "train_accuracy", "test_accuracy"]
columns += ["student_loss", "distillation_loss", "agreement", "trace"]
save_results("reproduction-histories", pd.concat(histories)[columns], kinds, files)
plots.headline(table).savefig(Path(__file__).parents[1] / "_static" / "headline.png", dpi=160)
save_results("reproduction", table, kinds, files)
