"""Distil the default student from all nine shifts of all 60,000 images, and ship it.

With augment="shift" the teacher would label each view again whenever it came up. Listing the nine
views beforehand lets it label each once. There is one seed, fixed beforehand.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

import qkdlib as qkd
from qkdlib.data import ASSETS, BUILT_IN
from qkdlib.results import save_results

histories = {}
for name in BUILT_IN:
    data = qkd.load_data(name, n_train=60_000)
    padded = np.pad(data.x_train, [(0, 0), (1, 1), (1, 1), (0, 0)])
    views = np.concatenate([padded[:, i : i + 28, j : j + 28] for i, j in np.ndindex(3, 3)])
    data = replace(data, x_train=views, y_train=np.tile(data.y_train, 9))
    run = qkd.train(qkd.build_student(data), data, teacher=name, epochs=6, progress=False)
    run.model.save(ASSETS / f"{name}-student.keras")
    histories[name] = run.history
save_results(
    "best",
    pd.concat(histories, names=["data"]).reset_index("data"),
    [{"data": name} for name in BUILT_IN],
    ["experiments/best.py", *(f"assets/{name}-student.keras" for name in BUILT_IN)],
)
