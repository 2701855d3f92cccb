"""Forty seeds of the default student on 600 images, and of its recipe with one part, or all, taken away."""

import numpy as np
import pandas as pd

import qkdlib as qkd
from qkdlib.results import save_results
from qkdlib.teachers import prepare_teacher

data = qkd.load_data("mnist", n_train=600)
teacher = prepare_teacher("mnist", data)
CHANGES = {
    "inputs unscaled": {"scales": False},
    "gain 80": {"gain": 80},
    "temperature 4": {"temperature": 4},
    "no weight decay": {"weight_decay": 0},
}
CHANGES["all four"] = {name: value for change in CHANGES.values() for name, value in change.items()}
CASES = {"default": {"evaluate_every": 1}, **CHANGES, "no teacher": {"teacher": None}}
CASES["control"] = {"variant": "classical"}


def measure(seed, scales=True, gain=None, variant="default", **options):
    student = qkd.build_student(data, gain=gain, variant=variant, seed=seed)
    if not scales:  # from a start nearly as dim
        *_, last, bound = student.layers[0].layers
        bound.scales = [1.0] * len(bound.scales)
        last.kernel.assign(0.3 * last.kernel)
    run = qkd.train(
        student, data, seed=seed, progress=False, **{"teacher": teacher, "evaluate_every": 20} | options
    )
    answers = qkd.predict(student, data.x_test).logits.argmax(1)
    return {
        "val_accuracy": run.val_accuracy,
        "test_accuracy": run.test_accuracy,
        "worst_digit": min(np.mean(answers[data.y_test == digit] == digit) for digit in range(10)),
        "trace": run.trace,
        "lowest_trace": run.history.trace.min(),
    }


rows = [{"case": case, "seed": seed, **measure(seed, **CASES[case])} for case in CASES for seed in range(40)]
save_results("steadiness", pd.DataFrame(rows), [{}, {"student": "classical"}], ["experiments/steadiness.py"])
