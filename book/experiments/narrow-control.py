"""Is it the width of a readout that decides what the teacher can do? A test with no circuit.

The control's logits are made from a few linear mixtures of its 14 numbers.
"""

from itertools import product

import pandas as pd

import qkdlib as qkd
from qkdlib.backend import keras
from qkdlib.results import save_results
from qkdlib.teachers import prepare_teacher

ARMS = {"without teacher": {"alpha": 1.0}, "τ = 4": {"temperature": 4}, "τ = 16": {"temperature": 16}}

rows = []
for n_train, seeds in (600, 20), (10_000, 5):
    data = qkd.load_data("mnist", n_train=n_train)
    teacher = prepare_teacher("mnist", data)
    options = {"teacher": teacher, "weight_decay": 0.3, "evaluate_every": 20, "progress": False}
    for width, arm, seed in product([2, 3, 10], ARMS, range(seeds)):
        front_end, core, _ = qkd.build_student(data, variant="classical", seed=seed).layers
        narrow, head = (
            keras.layers.Dense(units, kernel_initializer=keras.initializers.GlorotUniform(2 * seed + k))
            for k, units in enumerate([width, 10])
        )
        model = keras.Sequential([keras.Input((28, 28, 1)), front_end, core, narrow, head])
        run = qkd.train(model, data, seed=seed, **options, **ARMS[arm])
        rows.append((n_train, width, arm, seed, run.test_accuracy))
table = pd.DataFrame(rows, columns=["n_train", "width", "arm", "seed", "test_accuracy"])
save_results("narrow-control", table, [{"student": "classical"}], ["experiments/narrow-control.py"])
