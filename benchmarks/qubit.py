"""Time the qubit student's whole training step, in qkdlib and in PennyLane: `python benchmarks/qubit.py`.

Every contender has the same front end, circuit, head, loss, clipping and Adam, shuffles batches of 64
in float32, and runs many steps per call (but for lightning.qubit, where one step takes long enough).
PennyLane must give qkdlib's logits from qkdlib's weights.
The ceiling is the same student with no circuit at all.
"""

import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
from race import race, through_train

BATCH, STEPS = 64, 128
SHAPES = {(4, 4): ["default.qubit", "lightning.qubit"], (8, 2): ["default.qubit"]}  # by qubits and layers


def ours(file, qubits, layers, variant):
    import qkdlib as qkd
    from qkdlib import defaults
    from qkdlib.inference import predict

    data = qkd.load_data("mnist", n_train=STEPS * BATCH)
    x, y = data.x_train, data.y_train
    teacher = 8 * np.eye(10, dtype="float32")[y]  # the values do not affect the time
    yield
    student = qkd.build_student(data, qkd.QubitCircuit(qubits, layers, initial="uniform"), variant=variant)
    if variant == "default":  # leave the weights and logits for PennyLane, which starts later
        case = {"x": x, "y": y, "teacher": teacher, "logits": predict(student, x[:BATCH]).logits}
        settings = [student.layers[2].gain, defaults.ALPHA, defaults.TEMPERATURE, 1e-4]
        np.savez(file, *student.get_weights(), **case, settings=settings)
    yield from through_train(student, data, teacher, BATCH)


def pennylane(file, qubits, layers, device):
    import jax
    import jax.numpy as jnp
    import optax
    import pennylane as qml

    os.environ["KERAS_BACKEND"] = "jax"  # so that TensorFlow does not count in this process's memory
    from qkdlib import QubitCircuit

    # PennyLane asks for complex128 here and there, and JAX warns that it stays in single precision.
    warnings.filterwarnings("ignore", "Explicitly requested dtype")
    case = np.load(file)
    yield
    gain, alpha, tau, rate = case["settings"].tolist()
    weights = [jnp.asarray(case[name]) for name in case.files if name.startswith("arr_")]
    circuit = QubitCircuit(qubits, layers).to_pennylane(device)
    steps = STEPS
    if device == "lightning.qubit":  # it takes one sample at a time, so one step is long enough to time
        single = qml.device(device, wires=qubits, c_dtype=np.complex64)
        qnode = qml.QNode(circuit.func, single, diff_method="adjoint", device_vjp=True)
        circuit, steps = jax.vmap(qnode, (0, None)), 1

    def student(weights, x):
        *hidden, scale, shift, last, last_bias, kernel, head, head_bias = weights
        x = x.reshape(len(x), -1)
        for matrix, bias in zip(hidden[::2], hidden[1::2]):
            x = jax.nn.elu(x @ matrix + bias)
        x = scale * jax.nn.standardize(x, epsilon=1e-3) + shift
        return gain * jnp.stack(circuit(x @ last + last_bias, kernel), -1) @ head + head_bias

    def loss(weights, x, y, teacher):
        logits = student(weights, x)
        hard = optax.softmax_cross_entropy_with_integer_labels(logits, y)
        soft = optax.kl_divergence(jax.nn.log_softmax(logits / tau), jax.nn.softmax(teacher / tau))
        return jnp.mean(alpha * hard + (1 - alpha) * tau**2 * soft), logits

    @jax.jit
    def fit(carry, arrays, order):
        def step(carry, index):
            gradients, logits = jax.grad(loss, has_aux=True)(carry[0], *(array[index] for array in arrays))
            updates, state = adam.update(gradients, carry[1])
            return (optax.apply_updates(carry[0], updates), state), logits

        return jax.lax.scan(step, carry, order)

    adam, rng = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rate)), np.random.default_rng(0)
    start, expected = (weights, adam.init(weights)), case["logits"] / gain
    arrays = [jnp.asarray(case[name]) for name in ("x", "y", "teacher")]
    while True:
        order = np.concatenate([range(BATCH), BATCH + rng.permutation((steps - 1) * BATCH)])
        _, logits = jax.block_until_ready(fit(start, arrays, order.reshape(steps, BATCH)))
        np.testing.assert_allclose(logits[0] / gain, expected, atol=2e-5)  # the first batch, untrained
        yield steps * BATCH, None


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for (qubits, layers), devices in SHAPES.items():
            case = Path(folder, "case.npz"), qubits, layers
            contenders = {"qkdlib": (ours, *case, "default"), "ceiling": (ours, *case, "classical")}
            contenders |= {f"PennyLane {device}, JAX jit": (pennylane, *case, device) for device in devices}
            rows += [{"qubits": qubits, "layers": layers, **row} for row in race(contenders)]

    import pandas as pd

    from qkdlib.results import save_results

    table = pd.DataFrame(rows).drop(columns="example")
    print(table.to_string(index=False))
    save_results("benchmark-qubit", table)


if __name__ == "__main__":
    main()
