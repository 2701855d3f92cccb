"""Lean students of three photons on all 60,000 images, over five seeds. It ships seed 0 of the first case.

The settings were chosen on training images 50,000 to 59,999, after training on the others. The control and
the untaught student take the taught student's. The teacher always sees the plain images.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

import qkdlib as qkd
from qkdlib.data import ASSETS
from qkdlib.models import trained_weights
from qkdlib.results import save_results
from qkdlib.teachers import prepare_teacher

COLUMNS = ["data", "pixels", "modes", "layers", "components", "gain", "temperature", "epochs"]
CASES = [
    ("mnist", "plain", 12, 15, 45, 1500, 4, 40),
    ("fashion-mnist", "plain", 12, 15, 90, 600, 2, 100),
    ("fashion-mnist", "square roots", 12, 15, 90, 600, 2, 40),
    ("mnist", "nine shifts", 24, 8, 48, 2000, 4, 5),
    ("fashion-mnist", "square roots", 24, 8, 96, 1000, 3, 20),
]
SHIPPED = {"with teacher": "mnist-single-photon", "without teacher": "mnist-single-photon-untaught"}


def measure(name, pixels, modes, layers, components, gain, temperature, epochs, ships):
    data = lessons = qkd.load_data(name, n_train=60_000)
    if pixels == "nine shifts":
        padded = np.pad(data.x_train, [(0, 0), (1, 1), (1, 1), (0, 0)])
        views = np.concatenate([padded[:, i : i + 28, j : j + 28] for i, j in np.ndindex(3, 3)])
        lessons = replace(data, x_train=views, y_train=np.tile(data.y_train, 9))
    teacher = prepare_teacher(name, lessons).logits
    if pixels == "square roots":
        data = lessons = replace(data, x_train=np.sqrt(data.x_train), x_test=np.sqrt(data.x_test))
    for arm in "with teacher", "classical control", *["without teacher"] * ships:
        design = {"variant": "classical"} if arm == "classical control" else {"gain": gain}
        taught = {} if arm == "without teacher" else {"teacher": teacher, "temperature": temperature}
        for seed in range(5):
            circuit = qkd.LinearOpticalCircuit(modes, 3, layers)
            model = qkd.build_student(
                data, circuit, front_end="pca", components=components, seed=seed, **design
            )
            options = {"epochs": epochs, "evaluate_every": epochs, "batch_size": 128, "progress": False}
            run = qkd.train(model, lessons, seed=seed, **taught, **options)
            if ships and seed == 0 and arm in SHIPPED:
                model.save(ASSETS / f"{SHIPPED[arm]}-student.keras")
            yield arm, seed, trained_weights(model), run.test_accuracy


rows = [(*case, *row) for case in CASES for row in measure(*case, ships=case == CASES[0])]
lean = {"student": "single-photon", "front_end": "pca"}
save_results(
    "records",
    pd.DataFrame(rows, columns=[*COLUMNS, "arm", "seed", "weights", "test_accuracy"]),
    [lean, lean | {"data": "fashion-mnist"}, lean | {"control": True}],
    ["experiments/records.py", *(f"assets/{name}-student.keras" for name in SHIPPED.values())],
)
