"""The variance of a circuit's gradient over random weights, under the label and distillation losses.

Each sample of a batch gets its own copy of the weights, so one backward pass gives many gradients.
"""

import numpy as np
import pandas as pd

import qkdlib as qkd
from qkdlib.backend import tf
from qkdlib.defaults import TEMPERATURE
from qkdlib.inference import predict
from qkdlib.photonic.gates import parameter_kinds
from qkdlib.results import save_results

DRAWS, IMAGES, ENERGY = 32, 8, 0.7  # weights drawn per seed; the batch; mean photons at uniform angles
PHOTONIC = [(modes, 4) for modes in range(2, 7)] + [(4, layers) for layers in (1, 2, 8, 16)]
QUBIT = [(qubits, layers) for qubits in (2, 4, 6, 8, 10) for layers in (2, 40)]
# At the qubits' default gain, an untrained head would saturate the softmax on narrow circuits alone.
GAINS = {qkd.QubitCircuit: 5.0, qkd.PhotonicCircuit: None}

data = qkd.load_data("mnist", n_train=5 * IMAGES)
teacher_logits = predict(qkd.load_teacher("mnist"), data.x_train).logits


def unrolled(circuit):
    """The circuit as a function of rows that hold the inputs and then the weights."""
    flat = circuit.redesigned(layers=0, encoder=circuit.gates)
    return flat, lambda rows: flat.trace(rows).mean() if hasattr(flat, "trace") else np.nan


def measure(family, width, layers):
    function, trace = unrolled(family(width, layers))
    for initial in "identity", "uniform":
        kernels = [
            family(width, layers, initial=initial, seed=draw).kernel.numpy() for draw in range(5 * DRAWS)
        ]
        for seed in range(5):
            batch = slice(seed * IMAGES, (seed + 1) * IMAGES)
            student = qkd.build_student(data, family(width, layers), gain=GAINS[family], seed=seed)
            front_end, circuit, head = student.layers
            inputs, live = front_end(data.x_train[batch]).numpy(), np.ones(kernels[0].shape, bool)
            if initial == "uniform":
                inputs = np.random.default_rng(seed).uniform(-np.pi, np.pi, inputs.shape)
            if family is qkd.PhotonicCircuit:
                live[-1, -width:] = False  # the last Kerr gates change no photon count
                if initial == "uniform":
                    kinds = np.array(parameter_kinds(circuit.encoder))
                    inputs[:, kinds == "S"], inputs[:, kinds == "D"] = 0, np.sqrt(ENERGY / width)
            weights = np.reshape(kernels[seed * DRAWS : (seed + 1) * DRAWS], (DRAWS, -1))
            rows = tf.constant(np.hstack([np.tile(inputs, (DRAWS, 1)), weights.repeat(IMAGES, 0)]), "float32")
            labels, targets = np.tile(data.y_train[batch], DRAWS), np.tile(teacher_logits[batch], (DRAWS, 1))
            for loss, alpha in ("labels", 1), ("distillation", 0):
                with tf.GradientTape() as tape:
                    tape.watch(rows)
                    logits = head(function(rows))
                    value = qkd.distillation_loss(
                        labels, logits, targets, alpha=alpha, temperature=TEMPERATURE
                    )
                by_row, by_logit = (
                    DRAWS * np.asarray(tf.convert_to_tensor(g)) for g in tape.gradient(value, [rows, logits])
                )
                gradients = by_row[:, circuit.n_inputs :].reshape(DRAWS, IMAGES, -1).sum(1)
                yield {
                    "circuit": "photonic" if family is qkd.PhotonicCircuit else "qubit",
                    "width": width,
                    "layers": layers,
                    "initial": initial,
                    "loss": loss,
                    "seed": seed,
                    "variance": gradients.var(0, ddof=1)[live.ravel()].mean(),
                    "logit_signal": np.mean(np.sum((IMAGES * by_logit) ** 2, 1)),
                    "trace": trace(rows) if alpha else np.nan,
                }


shapes = [(qkd.PhotonicCircuit, *shape) for shape in PHOTONIC] + [
    (qkd.QubitCircuit, *shape) for shape in QUBIT
]
save_results("trainability", pd.DataFrame([row for shape in shapes for row in measure(*shape)]))
