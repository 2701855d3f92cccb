"""Compare a GPU with the same machine's CPU: `KERAS_BACKEND=jax python benchmarks/gpu.py`.

Both devices get the same weights and inputs, for the circuit's values and gradients. Then each trains
the whole student with Keras' own `fit`. This needs a JAX that can see a GPU.
"""

import time

import jax
import numpy as np
import pandas as pd

import qkdlib as qkd
from qkdlib.backend import keras

STEPS = 16  # in one compiled call
CASES = [  # a circuit, and a batch size
    ("2 modes, 7 photons", lambda: qkd.PhotonicCircuit(2, 4, initial="uniform", seed=0), 64),
    ("2 modes, 7 photons", lambda: qkd.PhotonicCircuit(2, 4, initial="uniform", seed=0), 512),
    ("6 modes, 7 photons", lambda: qkd.PhotonicCircuit(6, 4, max_photons=7, initial="uniform", seed=0), 512),
    ("4 qubits", lambda: qkd.QubitCircuit(4, 4, initial="uniform", seed=0), 64),
    ("10 qubits", lambda: qkd.QubitCircuit(10, 4, initial="uniform", seed=0), 512),
]


def values_and_gradients(circuit, batch):
    rng = np.random.default_rng(0)
    inputs = np.float32(rng.uniform(-1, 1, (batch, circuit.n_inputs)) * np.minimum(circuit.input_limits, 3))
    values, pull_back = jax.vjp(
        lambda x, w: circuit.stateless_call([w], [], x)[0], inputs, circuit.kernel.numpy()
    )
    by_inputs, by_weights = pull_back(np.float32(rng.normal(size=values.shape)))
    return values, np.append(by_inputs, by_weights / batch)


def speed(circuit, batch):
    student = qkd.build_student(data, circuit)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    student.compile("adam", loss, steps_per_execution=STEPS)
    x, y = (part[:8192] for part in (data.x_train, data.y_train))
    seconds = []
    for _ in range(4):
        began = time.perf_counter()
        student.fit(x, y, batch_size=batch, verbose=0)
        seconds.append(time.perf_counter() - began)
    return round(len(x) / np.median(seconds[1:]))


data, gpu, rows = qkd.load_data("mnist"), jax.devices("gpu")[0], []
for name, design, batch in CASES:
    row, outcomes = {"circuit": name, "batch": batch}, []
    for kind, device in ("cpu", jax.devices("cpu")[0]), ("gpu", gpu):
        with jax.default_device(device):
            outcomes.append(values_and_gradients(design(), batch))
            assert outcomes[-1][0].devices() == {device}
            row[f"{kind}_samples_per_second"] = speed(design(), batch)
    for what, on_cpu, on_gpu in zip(["values", "gradients"], *outcomes):
        row[f"{what}_differ_by"] = np.abs(np.asarray(on_cpu) - np.asarray(on_gpu)).max()
    rows.append(row | {"gpu": gpu.device_kind, "jax": jax.__version__})
    print(rows[-1], flush=True)
print(pd.DataFrame(rows).to_string(index=False))
