"""The runs of reproduction.py and shapes.py, for a lean student of single photons in twelve modes.

Each arm has fifteen trials on validation images, with three photons and four layers, and keeps the best for
every shape. The width of this student is its number of photons.
"""

import functools
import itertools

import numpy as np
import pandas as pd

import qkdlib as qkd
from qkdlib.results import save_results
from qkdlib.teachers import prepare_teacher

SETS = "mnist", "fashion-mnist"
RATES = 0.001, 0.002, 0.004, 0.008, 0.016
TRIALS = [
    [
        {"alpha": 1.0, "amplify": amplify, "learning_rate": rate}
        for amplify in (0.1, 0.3, 1)
        for rate in RATES
    ],
    [{"alpha": alpha, "temperature": tau} for alpha in (0.1, 0.3, 0.7) for tau in (1, 2, 4, 8, 16)],
]


@functools.cache
def lessons(name, n_train):
    data = qkd.load_data(name, n_train=n_train)
    return data, prepare_teacher(name, data)


def run(name, n_train, seed, photons=3, layers=4, amplify=1, variant="default", evaluate_every=20, **options):
    """`amplify` multiplies the default gain. On 600 images the batches are those of shapes.py."""
    (data, teacher), circuit = lessons(name, n_train), qkd.LinearOpticalCircuit(12, photons, layers)
    gain = None if amplify == 1 or variant == "classical" else amplify * circuit.gain
    model = qkd.build_student(data, circuit, front_end="pca", variant=variant, gain=gain, seed=seed)
    options |= {
        "batch_size": 16 if n_train == 600 else 64,
        "evaluate_every": evaluate_every,
        "progress": False,
    }
    return qkd.train(model, data, teacher=teacher, seed=seed, **options)


def tuned(names, n_train, seeds):
    def score(trial):
        return np.mean([run(name, n_train, seed, **trial).val_accuracy for name in names for seed in seeds])

    return [max(trials, key=score) for trials in TRIALS]


histories = [
    run(name, 10_000, seed, variant=variant, evaluate_every=1, **arm)
    .history[["epoch", "test_accuracy"]]
    .assign(case=case, data=name, n_train=10_000, seed=seed, **arm)
    for arm in tuned(SETS, 10_000, (100, 101))
    for case, variant in (("lean", "default"), ("control", "classical"))
    if case == "lean" or arm["alpha"] < 1
    for name, seed in itertools.product(SETS, range(10))
]
arms = tuned(["mnist"], 600, range(100, 104))
shapes = [
    {"case": "lean", "photons": photons, "layers": layers, **arm, "seed": seed}
    | {"test_accuracy": run("mnist", 600, seed, photons, layers, **arm).test_accuracy}
    for photons, layers, arm, seed in itertools.product(range(2, 7), range(1, 5), arms, range(20))
]
lean = {"student": "single-photon", "front_end": "pca"}
kinds, files = (
    [lean, lean | {"data": "fashion-mnist"}, lean | {"control": True}],
    ["experiments/lean-verdict.py"],
)
save_results("lean-histories", pd.concat(histories), kinds, files)
save_results("lean-verdict", pd.DataFrame(shapes), kinds, files)
