"""The variance of a circuit's gradient over random weights, under the label and distillation losses.

Each sample of a batch gets its own copy of the weights, so one backward pass gives many gradients.
"""

import numpy as np
import pandas as pd
from scipy import stats

import qkdlib as qkd
from qkdlib.backend import tf
from qkdlib.photonic.gates import parameter_kinds
from qkdlib.results import save_results

DRAWS, AT_ONCE, IMAGES = 32, 8, 8  # weights drawn for each seed, and in one pass; the batch
GAIN, TEMPERATURE = 5.0, 4.0  # a higher gain would saturate the untrained softmax, on narrow circuits alone

data = qkd.load_data("mnist", n_train=20 * IMAGES)
teacher_logits = qkd.predict(qkd.load_teacher("mnist"), data.x_train).logits


def variances(design, initial, seed, energy):
    """For each loss: the variance, the signal at the logits, and the trace."""
    batch = slice(seed * IMAGES, (seed + 1) * IMAGES)
    front_end, circuit, head = qkd.build_student(data, design, gain=GAIN, seed=seed).layers
    flat, drawing = circuit.redesigned(layers=0, encoder=circuit.gates), circuit.redesigned(initial=initial)
    inputs, live = front_end(data.x_train[batch]).numpy(), np.ones(circuit.kernel.shape, bool)
    if initial == "uniform":
        inputs = np.random.default_rng(seed).uniform(-np.pi, np.pi, inputs.shape)
    if energy:
        kinds = np.array(parameter_kinds(circuit.encoder))
        inputs[:, kinds == "S"], inputs[:, kinds == "D"] = 0, np.sqrt(energy / circuit.modes)
        live[-1, -circuit.modes :] = circuit.readout == "x"  # the last Kerr gates change no photon count
    labels, targets = np.tile(data.y_train[batch], AT_ONCE), np.tile(teacher_logits[batch], (AT_ONCE, 1))
    found = {"labels": [], "distillation": []}
    for draws in (seed * DRAWS + np.arange(DRAWS)).reshape(-1, AT_ONCE):
        weights = np.array(
            [drawing.initial_weights(np.random.default_rng(k), live.shape).ravel() for k in draws]
        )
        rows = tf.constant(np.hstack([np.tile(inputs, (AT_ONCE, 1)), weights.repeat(IMAGES, 0)]), "float32")
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(rows)
            logits = head(flat(rows))
            losses = [
                qkd.distillation_loss(labels, logits, targets, alpha=alpha, temperature=TEMPERATURE)
                for alpha in (1, 0)
            ]
        for name, loss in zip(found, losses):
            by_row, by_logit = (
                AT_ONCE * tf.convert_to_tensor(g).numpy() for g in tape.gradient(loss, [rows, logits])
            )
            found[name].append((by_row[:, circuit.n_inputs :].reshape(AT_ONCE, IMAGES, -1).sum(1), by_logit))
    trace = flat.trace(rows).mean() if energy else np.nan
    for name, parts in found.items():
        gradients, by_logit = map(np.concatenate, zip(*parts))
        signal = np.mean(np.sum((IMAGES * by_logit) ** 2, 1))
        yield name, gradients.var(0, ddof=1)[live.ravel()].mean(), signal, trace


def light(modes, layers, energy, readout="patterns"):
    """A circuit whose basis holds all but 0.2% of so many photons."""
    return qkd.PhotonicCircuit(
        modes, layers, max_photons=int(stats.poisson.ppf(0.998, energy)), readout=readout
    )


def designs():
    """The series, the width, the circuit, where its weights are drawn, the seeds, and the mean photons."""
    for qubits in 2, 4, 6, 8, 10:
        for layers, initial, seeds in (2, "uniform", 5), (40, "identity", 5), (40, "uniform", 20):
            yield "qubits", qubits, qkd.QubitCircuit(qubits, layers), initial, seeds, 0
    for modes in 2, 3, 4, 6, 8, 10, 12:
        yield "fixed energy", modes, light(modes, 4, 0.7), "uniform", 5, 0.7
    for modes in range(2, 8):
        yield "growing energy", modes, light(modes, 4, 0.35 * modes), "uniform", 5, 0.35 * modes
        yield "growing energy, x", modes, light(modes, 4, 0.35 * modes, "x"), "uniform", 5, 0.35 * modes
    for layers in 1, 2, 4, 8, 16:
        yield "depth", 4, light(4, layers, 0.7), "uniform", 5, 0.7


rows = [
    (series, width, int(design.layers), initial, seed, *row)
    for series, width, design, initial, seeds, energy in designs()
    for seed in range(seeds)
    for row in variances(design, initial, seed, energy)
]
columns = ["series", "width", "layers", "initial", "seed", "loss", "variance", "logit_signal", "trace"]
kinds = [{"initial": "uniform", "gain": GAIN} | kind for kind in ({}, {"readout": "x"}, {"student": "qubit"})]
save_results("trainability", pd.DataFrame(rows, columns=columns), kinds, ["experiments/trainability.py"])
