"""Qubit students with and without a teacher, compiled for a device and run on Aer under noise.

Each seed classifies its own 200 test images, the same in both arms, so an interval over the seeds
covers the choice of images as well. The tuning's settings were chosen on validation images.

The one test of the teacher: at four layers, its lead under noise less its lead without, averaged within each
seed over all the numbers of shots and the three kinds of noise.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2
from scipy import optimize, special

import qkdlib as qkd
from qkdlib.inference import predict
from qkdlib.qubit.device import compile_for, expectations
from qkdlib.qubit.noise import ShotEstimator, noise_model
from qkdlib.results import save_results
from qkdlib.teachers import prepare_teacher

SEEDS, EPOCHS, IMAGES, DEPTHS = range(5), 10, 200, (1, 4, 12, 24)
SHOTS, LOW_GAIN = (1, 4, 16, 64, 256), 5.0
NOISE = {
    "depolarising": (0.03, 0.06, 0.09, 0.12),
    "relaxation": (0.02, 0.04, 0.06, 0.08),
    "readout": (0.2, 0.4, 0.45),
}
TUNED_AT, TUNED_WEIGHTS = 0.08, 16  # the relaxation, and the last two layers

data = qkd.load_data("mnist", n_train=10_000)
arms = {"with teacher": prepare_teacher(qkd.load_teacher("mnist"), data), "without teacher": None}
device = FakeGuadalupeV2()
calibrated = NoiseModel.from_backend(device)
examples = np.concatenate([np.flatnonzero(data.y_train == digit)[:2] for digit in range(10)])


def conditions(student, seed: int, images: np.ndarray) -> Iterator[tuple[str, float, np.ndarray]]:
    """Each condition's name and strength, and the student's ⟨X⟩ for `images` under it."""
    front_end, circuit, head = student.layers
    program, weights = compile_for(circuit, device), circuit.kernel.numpy().ravel().astype(float)
    inputs = front_end(images)
    yield "device", 0, expectations(ShotEstimator(calibrated, seed), program, inputs, weights)
    if circuit.layers != 4:
        return
    for shots in SHOTS:
        yield "shots", shots, expectations(ShotEstimator(seed=seed), program, inputs, weights, shots)
    if head.gain == LOW_GAIN:
        return
    for kind, strengths in NOISE.items():
        for strength in strengths:
            estimator = ShotEstimator(noise_model(**{kind: strength}), seed)
            yield kind, strength, expectations(estimator, program, inputs, weights)

    estimator = ShotEstimator(noise_model(relaxation=TUNED_AT), seed)
    known = front_end(data.x_train[examples])

    def loss(readouts: np.ndarray) -> float:
        log_p = special.log_softmax(np.asarray(head(readouts)), axis=1)
        return -float(log_p[np.arange(len(examples)), data.y_train[examples]].mean())

    def changed(change: np.ndarray) -> np.ndarray:
        return weights + np.pad(change, (len(weights) - TUNED_WEIGHTS, 0))

    change = optimize.minimize(
        lambda change: loss(expectations(estimator, program, known, changed(change))),
        np.zeros(TUNED_WEIGHTS),
        method="COBYLA",
        options={"maxiter": 60, "rhobeg": 0.4, "tol": 0.02},
    ).x
    yield "tuned circuit", TUNED_AT, expectations(estimator, program, inputs, changed(change))

    # The classical repair: leave the circuit alone, and map each noisy ⟨X⟩ back along a fitted line.
    noisy, ideal = expectations(estimator, program, known, weights), np.asarray(circuit(known))
    slope, offset = np.transpose([np.polyfit(a, b, 1) for a, b in zip(noisy.T, ideal.T)])
    yield "fitted lines", TUNED_AT, slope * expectations(estimator, program, inputs, weights) + offset


rows = []
designs = [*((layers, None) for layers in DEPTHS), (4, LOW_GAIN), (None, None)]  # the last is the control
for (layers, gain), seed, arm in product(designs, SEEDS, arms):
    design, variant = qkd.QubitCircuit(4, layers or 0), "default" if layers else "classical"
    student = qkd.build_student(data, design, variant=variant, gain=gain, seed=seed)
    qkd.train(
        student, data, teacher=arms[arm], epochs=EPOCHS, evaluate_every=EPOCHS, seed=seed, progress=False
    )
    images, labels = (part[seed * IMAGES : (seed + 1) * IMAGES] for part in (data.x_test, data.y_test))
    outcomes = [("exact" if layers else "classical control", 0, predict(student, images).logits)]
    if layers:
        outcomes += [
            (name, strength, student.layers[2](x)) for name, strength, x in conditions(student, seed, images)
        ]
    for name, strength, logits in outcomes:
        condition = f"{name}, low gain" if gain else name
        rows.append((arm, seed, layers or 0, condition, strength, np.mean(np.argmax(logits, 1) == labels)))

table = pd.DataFrame(rows, columns=["arm", "seed", "layers", "condition", "strength", "accuracy"])
kinds = [{"student": "qubit", "device": True}, {"student": "qubit", "control": True}]
save_results("compiling", table, kinds, ["experiments/compiling.py"])
