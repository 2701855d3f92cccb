"""Lean students and their controls on MNIST, against depth (on 10,000 images) and against the amount of data.

At each point, each arm tries three learning rates with a seed of its own, keeps the best on the validation
images, and then runs five seeds. The taught arms have the two ends of the range of default temperatures.
"""

import warnings

import numpy as np
import pandas as pd

import qkdlib as qkd
from qkdlib.backend import keras
from qkdlib.circuit import TruncationWarning
from qkdlib.models import trained_weights
from qkdlib.models.lean import control_widths
from qkdlib.results import save_results
from qkdlib.teachers import prepare_teacher

CIRCUITS = {
    "modes of light": lambda layers: qkd.PhotonicCircuit(2, layers, reupload=True),
    "qubits": lambda layers: qkd.QubitCircuit(6, layers, reupload=True, readout="probabilities"),
    "single photons": lambda layers: qkd.LinearOpticalCircuit(12, 3, layers),
    "no head": lambda layers: qkd.LinearOpticalCircuit(12, 3, layers),
}
POINTS = [(10_000, 1), (10_000, 2), (10_000, 8), (10_000, 4), (1000, 4), (300, 4), (100, 4)]
ARMS, RATES = {"without teacher": None, "τ = 2": 2, "τ = 8": 8}, (0.002, 0.008, 0.032)
warnings.simplefilter("ignore", TruncationWarning)  # the table has the trace


def build(kind, layers, control, data, seed):
    variant, circuit = "classical" if control else "default", CIRCUITS[kind](layers)
    gain = 300 if kind == "no head" and not control else None
    model = qkd.build_student(data, circuit, front_end="pca", variant=variant, gain=gain, seed=seed)
    front_end, _, head = model.layers
    if kind == "no head" and control:  # as many weights as the student has without its head
        keras.utils.set_random_seed(seed)
        widths = control_widths(
            front_end.output_shape[1], 10, 2 * circuit.n_inputs + trained_weights(circuit)
        )
        dense = [keras.layers.Dense(width, "elu") for width in widths]
        return keras.Sequential(
            [keras.Input((28, 28, 1)), front_end, *dense, head.from_config(head.get_config())]
        )
    if kind == "no head":
        head.set_weights([np.eye(10)[np.arange(circuit.n_outputs) % 10], np.zeros(10)])
        head.trainable = False
    return model


def measure(kind, n_train, layers, control):
    data = qkd.load_data("mnist", n_train=n_train)
    teacher = prepare_teacher("mnist", data)
    models = {seed: build(kind, layers, control, data, seed) for seed in (100, *range(5))}
    starts = {seed: model.get_weights() for seed, model in models.items()}

    def run(temperature, rate, seed):
        models[seed].set_weights(starts[seed])
        taught = {"teacher": teacher, "temperature": temperature} if temperature else {}
        options = {"learning_rate": rate, "seed": seed, "evaluate_every": 20, "progress": False}
        return qkd.train(models[seed], data, **taught, **options)

    for arm, temperature in ARMS.items():
        rate = RATES[np.argmax([run(temperature, rate, 100).val_accuracy for rate in RATES])]
        for seed in range(5):
            result = run(temperature, rate, seed)
            yield {
                **{"kind": kind, "control": control, "n_train": n_train, "layers": layers, "arm": arm},
                **{"learning_rate": rate, "seed": seed, "weights": trained_weights(result.model)},
                **result.history.iloc[-1][["train_accuracy", "val_accuracy", "test_accuracy", "trace"]],
            }


rows = [
    row
    for kind in CIRCUITS
    for control in (False, True)
    for point in POINTS
    for row in measure(kind, *point, control)
]
kinds = [
    {"reupload": True},
    {"student": "qubit", "reupload": True, "readout": "probabilities"},
    {"student": "single-photon"},
    {"student": "single-photon", "control": True},
]
save_results(
    "lean", pd.DataFrame(rows), [kind | {"front_end": "pca"} for kind in kinds], ["experiments/lean.py"]
)
