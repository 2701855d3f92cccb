"""Time the qubit student's whole training step beside its peers': `python benchmarks/qubit.py`.

Every contender has the same front end, circuit, head, loss, clipping and Adam, shuffles batches of 64
in float32, and runs many steps per call. A peer must give qkdlib's logits from qkdlib's weights.
The ceiling is the same student with no circuit at all. Sizes of your own, as qubits,layers, are not stored.
"""

import os
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from race import race, through_train

BATCH = 64
SHAPES = [(4, 4), (8, 2), (10, 6), (12, 2)]  # qubits and layers


def ours(file, qubits, layers, variant):
    import qkdlib as qkd
    from qkdlib import defaults
    from qkdlib.inference import predict

    data = qkd.load_data("mnist", n_train=128 * BATCH)
    x, y = data.x_train, data.y_train
    teacher = 8 * np.eye(10, dtype="float32")[y]  # the values do not affect the time
    yield
    student = qkd.build_student(data, qkd.QubitCircuit(qubits, layers, initial="uniform"), variant=variant)
    if variant == "default":  # leave the weights and logits for the peers, which start later
        case = {"x": x, "y": y, "teacher": teacher, "logits": predict(student, x[:BATCH]).logits}
        scale = student.layers[1].input_scales[0]
        settings = [scale, student.layers[2].gain, defaults.ALPHA, defaults.TEMPERATURE, 1e-4]
        np.savez(file, *student.get_weights(), **case, settings=settings)
    yield from through_train(student, data, teacher, BATCH)


def pennylane(qubits, layers):
    """From a batch of angles, and the weights, to each qubit's ⟨X⟩, on default.qubit."""
    import jax.numpy as jnp

    os.environ["KERAS_BACKEND"] = "jax"  # so that TensorFlow does not count in this process's memory
    from qkdlib import QubitCircuit

    # PennyLane asks for complex128 here and there, and JAX warns that it stays in single precision.
    warnings.filterwarnings("ignore", "Explicitly requested dtype")
    qnode = QubitCircuit(qubits, layers).to_pennylane()
    return lambda angles, kernel: jnp.stack(qnode(angles, kernel), -1)


def tensorcircuit(qubits, layers):
    """The same, contracted as a network for one sample and vmapped."""
    import jax
    import tensorcircuit as tc

    from qkdlib.qubit.gates import KINDS, encoder_gates, layer_gates

    tc.set_backend("jax")
    signs = 1 - 2 * np.indices((2,) * qubits, "float32").reshape(qubits, -1)

    def expect_x(angles, kernel):
        circuit, values = tc.Circuit(qubits), iter([*angles, *kernel.ravel()])
        for gate in encoder_gates(qubits) + layer_gates(qubits) * layers:
            angle = {"theta": next(values)} if gate.n_parameters else {}
            getattr(circuit, KINDS[gate.kind].qiskit)(*gate.qubits, **angle)
        for qubit in range(qubits):
            circuit.h(qubit)
        state = circuit.state()
        return signs @ (state.real**2 + state.imag**2)

    return jax.vmap(expect_x, (0, None))


def peer(file, qubits, layers, simulator):
    import jax
    import jax.numpy as jnp
    import optax

    case, circuit = np.load(file), simulator(qubits, layers)
    yield
    input_scale, gain, alpha, tau, rate = case["settings"].tolist()
    weights = [jnp.asarray(case[name]) for name in case.files if name.startswith("arr_")]
    steps = int(np.clip(2**15 // (2**qubits * layers), 2, 128))  # so that a call is shorter than a turn

    def student(weights, x):
        *hidden, scale, shift, last, last_bias, kernel, head, head_bias = weights
        x = x.reshape(len(x), -1)
        for matrix, bias in zip(hidden[::2], hidden[1::2]):
            x = jax.nn.elu(x @ matrix + bias)
        x = scale * jax.nn.standardize(x, epsilon=1e-3) + shift
        return gain * circuit(input_scale * (x @ last + last_bias), kernel) @ head + head_bias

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


def main(arguments):
    rows, peers = [], {"PennyLane": pennylane, "TensorCircuit-NG": tensorcircuit}
    with tempfile.TemporaryDirectory() as folder:
        for qubits, layers in [map(int, size.split(",")) for size in arguments] or SHAPES:
            case = Path(folder, "case.npz"), qubits, layers
            contenders = {"qkdlib": (ours, *case, "default"), "ceiling": (ours, *case, "classical")}
            contenders |= {name: (peer, *case, simulator) for name, simulator in peers.items()}
            rows += [{"qubits": qubits, "layers": layers, **row} for row in race(contenders)]

    import pandas as pd

    from qkdlib.results import save_results

    table = pd.DataFrame(rows).drop(columns="example")
    print(table.to_string(index=False))
    if not arguments:
        kinds = [{"student": "qubit", "teacher": "none", "control": flag} for flag in (False, True)]
        save_results("benchmark-qubit", table, kinds)


if __name__ == "__main__":
    main(sys.argv[1:])
