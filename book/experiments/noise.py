"""The default student on imperfect devices, before and after two more epochs with the noise.

Five seeds on MNIST 10k, with and without the teacher. Each fault is tried alone. Retraining uses the
default settings in both arms. The strengths were chosen, on validation images, to run from harmless
to severe.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import qkdlib as qkd
from qkdlib.inference import predict
from qkdlib.photonic.noise import Noise, with_noise
from qkdlib.results import save_results
from qkdlib.teachers import prepare_teacher

STRENGTHS = {
    "loss_db": [0.1, 0.2, 0.35, 0.5, 1.0],
    "efficiency": [0.95, 0.85, 0.7, 0.5],
    "dark_counts": [0.03, 0.1, 0.3],
    "gate_error": [0.02, 0.04, 0.06, 0.08],
    "shots": [3, 10, 30, 100, 300, 1000, 3000],
}
RETRAINED = {"loss_db": 1.0, "efficiency": 0.5, "gate_error": 0.06, "shots": 30}

data = qkd.load_data("mnist", n_train=10_000)
ARMS = {"without teacher": None, "with teacher": prepare_teacher(qkd.load_teacher("mnist"), data)}


def measure(arm: str, seed: int) -> Iterator[tuple]:
    """Rows of (model, fault, strength, test accuracy, trace) for one student."""
    settings = {"teacher": ARMS[arm], "seed": seed, "evaluate_every": 1000, "progress": False}
    control = qkd.train(qkd.build_student(data, variant="classical", seed=seed), data, **settings)
    yield "classical control", "none", 0, control.test_accuracy, control.trace
    run = qkd.train(qkd.build_student(data, seed=seed), data, **settings)
    yield "as trained", "none", 0, run.test_accuracy, run.trace

    noisy = with_noise(run.model, Noise(), seed=seed)
    for fault, strengths in STRENGTHS.items():
        for strength in strengths:
            noisy.layers[1].noise = Noise(**{fault: strength})
            logits, trace = predict(noisy, data.x_test)
            yield "as trained", fault, strength, np.mean(logits.argmax(1) == data.y_test), trace.mean()
    for fault, strength in RETRAINED.items():
        noisy = with_noise(run.model, Noise(**{fault: strength}), seed=seed)
        again = qkd.train(noisy, data, epochs=2, **settings)
        yield "retrained", fault, strength, again.test_accuracy, again.trace


rows = [(seed, arm, *row) for seed in range(5) for arm in ARMS for row in measure(arm, seed)]
columns = ["seed", "arm", "model", "fault", "strength", "test_accuracy", "trace"]
faults = {"loss_db": 0.2, "efficiency": 0.9, "dark_counts": 0.03, "gate_error": 0.02}
kinds = [{}, {"student": "classical"}, faults, {"shots": 1000}]
save_results("noise", pd.DataFrame(rows, columns=columns), kinds, ["experiments/noise.py"])
