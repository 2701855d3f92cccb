"""Train the shipped teachers: 20 epochs on all 60,000 images of each data set."""

import sys

import qkdlib as qkd
from qkdlib.data import ASSETS, BUILT_IN
from qkdlib.sweep.jobs import train_teacher

for name in sys.argv[1:] or BUILT_IN:
    data = qkd.load_data(name, n_train=60_000)
    run = train_teacher(data, progress=True)
    run.model.save(ASSETS / f"{name}-teacher.keras")
    print(f"{name}: test accuracy {run.test_accuracy:.2%}, in {run.seconds:.0f} s")
