"""The photonic student and its control on small data sets, with default settings, over five splits."""

import pandas as pd
from sklearn import datasets

import qkdlib as qkd
from qkdlib.defaults import TEACHER_RATE
from qkdlib.results import save_results
from qkdlib.teachers import prepare_teacher

digits = datasets.load_digits()
SETS = {
    "wine": datasets.load_wine(return_X_y=True),
    "breast cancer": datasets.load_breast_cancer(return_X_y=True),
    "digits": (digits.images / 16, digits.target),
}
for k in 2, 10, 26, 50, 100:
    SETS[f"{k} clusters"] = datasets.make_blobs(100 * k, 16, centers=k, cluster_std=4.5, random_state=0)

rows = []
for name, (x, y) in SETS.items():
    for seed in range(5):
        data = qkd.Dataset.from_arrays(x, y, seed=seed)
        options = {"seed": seed, "evaluate_every": 100, "progress": False}
        # A teacher like the one that `qkdlib distill` would train: it sees only this split's training set.
        own = qkd.train(qkd.build_teacher(data, seed=seed), data, learning_rate=TEACHER_RATE, **options)
        runs = {"teacher": own}
        teacher = prepare_teacher(own.model, data)
        for arm, variant, guide in [
            ("without teacher", "default", None),
            ("with teacher", "default", teacher),
            ("control without teacher", "classical", None),
            ("control with teacher", "classical", teacher),
        ]:
            student = qkd.build_student(data, variant=variant, seed=seed)
            runs[arm] = qkd.train(student, data, teacher=guide, **options)
        rows += [
            {"data": name, "seed": seed, "arm": arm, "test_accuracy": run.test_accuracy, "trace": run.trace}
            for arm, run in runs.items()
        ]
kinds = [{"student": student, "classes": k} for student in ("photonic", "classical") for k in (10, 26, 100)]
kinds = [kind | {"data": "tables"} for kind in [*kinds, {"student": "teacher"}]]
save_results("own-data", pd.DataFrame(rows), kinds, ["experiments/own-data.py"])
