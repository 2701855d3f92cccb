"""Run sweeps and store them. As a script, it does that for the sweep file that is its argument."""

import hashlib
import json
import sys
from pathlib import Path

import pandas as pd

from qkdlib import run_sweep
from qkdlib.results import load_results, save_results, stamp
from qkdlib.settings import DECLARED
from qkdlib.sweep.plan import read_plan

CACHE = Path(__file__).parents[2] / "runs" / "results"
KIND = (
    "student",
    "readout",
    "encoding",
    "reupload",
    "optimizer",
    "augment",
    "teacher",
    "data",
    "modes",
    "initial",
)
STUDENTS = {"default": {}, "paper": {"readout": "x"}, "control": {"student": "classical"}}
TUNING = ["results/temperature.csv", "results/tuning.csv"]


def kinds_in(plan):
    """The students of a sweep that run different code, or take different defaults."""
    runs = [vars(run.settings) for run in read_plan(plan)]
    kinds = [{name: run[name] for name in KIND if run[name] != DECLARED[name].default} for run in runs]
    kinds += [{"student": "teacher"} for kind in kinds if kind.get("teacher") == "own"]
    return [kind for k, kind in enumerate(kinds) if kind not in kinds[:k]]


def sweep(name, plan):
    """Its table, its histories, and its kinds. Runs are resumed only if the library computes the same."""
    kinds = kinds_in(plan)
    out = CACHE / name / hashlib.sha256(json.dumps(stamp(kinds)).encode()).hexdigest()[:8]
    table = run_sweep(plan, out, progress=False)
    if table.error.any():
        sys.exit(f"Some runs of {name} failed, so nothing was stored.")
    return table.drop(columns=["error", "warning"]), pd.read_csv(out / "histories.csv"), kinds


def tuned(case, n_train):
    """The settings of each arm, without and with the teacher, whose mean validation accuracy is highest."""
    for name, dials in (
        ("tuning", ["alpha", "learning_rate", "gain"]),
        ("temperature", ["alpha", "temperature"]),
    ):
        runs = load_results(name)
        runs = runs[(runs.case == case) & (runs.n_train == n_train)]
        yield dict(zip(dials, map(float, runs.groupby(dials).val_accuracy.mean().idxmax())))


if __name__ == "__main__":
    file = Path(sys.argv[1])
    table, _, kinds = sweep(file.stem, file)
    save_results(file.stem, table, kinds, [f"experiments/{file.name}"])
