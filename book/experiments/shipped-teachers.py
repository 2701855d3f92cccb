"""Train the shipped teachers: 20 epochs on all 60,000 images of each data set."""

import pandas as pd

import qkdlib as qkd
from qkdlib.data import ASSETS, BUILT_IN
from qkdlib.results import save_results
from qkdlib.sweep.jobs import train_teacher

histories = {}
for name in BUILT_IN:
    run = train_teacher(qkd.load_data(name, n_train=60_000))
    run.model.save(ASSETS / f"{name}-teacher.keras")
    histories[name] = run.history.dropna(axis=1, how="all")
save_results(
    "shipped-teachers",
    pd.concat(histories, names=["data"]).reset_index("data"),
    [{"student": "teacher", "data": name} for name in BUILT_IN],
    ["experiments/shipped-teachers.py", *(f"assets/{name}-teacher.keras" for name in BUILT_IN)],
)
