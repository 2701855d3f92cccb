"""Lean students of twelve modes and eight layers, on all of MNIST: what interference and shots are worth.

Five seeds, with and without the teacher. Each kind of light has its own students. Those of two and three
identical photons then go on a device, as they are and after one more epoch there. Both arms take the same
settings. The rate of that epoch is the better of two, for each arm and number of shots, on held-out images.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

import qkdlib as qkd
from qkdlib.linear_optics.noise import with_faults
from qkdlib.models import trained_weights
from qkdlib.results import save_results
from qkdlib.teachers import prepare_teacher

LIGHT = {
    "one photon": (1, 1),
    "two photons": (2, 1),
    "three, distinguishable": (3, 0),
    "three photons": (3, 1),
}
DEVICE = {"indistinguishability": 0.94, "transmission": 0.08, "phase_error": 0.02}
SHOTS, RATES = [10**power for power in range(4, 9)], (0.002, 0.008)

full = qkd.load_data("mnist", n_train=60_000)
data = replace(full.first(58_000), x_val=full.x_train[58_000:], y_val=full.y_train[58_000:])
ARMS = {"without teacher": {}, "with teacher": {"teacher": prepare_teacher("mnist", data), "temperature": 4}}


def train(model, arm, seed, epochs, **options):
    options |= {"epochs": epochs, "evaluate_every": epochs, "batch_size": 128, "progress": False}
    return qkd.train(model, data, seed=seed, **ARMS[arm], **options)


def measure(light):
    """Rows of (model, shots, arm, seed, trained weights, test accuracy)."""
    photons, alike = LIGHT[light]
    circuit, students = qkd.LinearOpticalCircuit(12, photons, 8, indistinguishability=alike), {}
    for name, variant in ("exact", "default"), ("classical control", "classical"):
        for arm in ARMS:
            for seed in range(5):
                run = train(
                    qkd.build_student(data, circuit, front_end="pca", variant=variant, seed=seed),
                    arm,
                    seed,
                    12,
                )
                students.setdefault((arm, seed), run.model)
                yield name, 0, arm, seed, trained_weights(run.model), run.test_accuracy
    for shots in SHOTS if photons > 1 and alike else []:
        for arm in ARMS:
            rates = RATES
            for seed in range(5):
                copies = [with_faults(students[arm, seed], seed=seed, shots=shots, **DEVICE) for _ in rates]
                row = shots, arm, seed, trained_weights(copies[0])
                yield (
                    "as trained",
                    *row,
                    np.mean(qkd.predict(copies[0], data.x_test).logits.argmax(1) == data.y_test),
                )
                runs = [train(copy, arm, seed, 1, learning_rate=rate) for copy, rate in zip(copies, rates)]
                best = int(np.argmax([run.val_accuracy for run in runs]))
                rates = [rates[best]]
                yield "retrained", *row, runs[best].test_accuracy


rows = [(light, *row) for light in LIGHT for row in measure(light)]
columns = ["light", "model", "shots", "arm", "seed", "weights", "test_accuracy"]
lean = {"student": "single-photon", "front_end": "pca"}
kinds = [
    lean,
    lean | {"control": True},
    lean | {"indistinguishability": 0.5, "transmission": 0.5, "shots": 10**12},
]
save_results("chip", pd.DataFrame(rows, columns=columns), kinds, ["experiments/chip.py"])
