"""Time the qubit student's whole training step beside its peers': `python benchmarks/qubit.py`.

Every contender has the same front end, circuit, head, loss, clipping and Adam, shuffles batches of 64
in float32, and runs many steps per call. A peer must give qkdlib's logits from qkdlib's weights.
The ceiling is the same student with no circuit at all. Sizes of your own are not stored: write
qubits,layers, and ,1 after them to re-upload.
"""

import os
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from race import chosen, race, report, through_train

BATCH = 64
SHAPES = [(2, 1), (3, 12), (4, 4), (6, 2), (8, 2), (10, 6), (12, 2), (14, 1), (5, 5, 1), (11, 3, 1)]


def ours(file, design, variant):
    import qkdlib as qkd
    from qkdlib import defaults
    from qkdlib.inference import predict

    data = qkd.load_data("mnist", n_train=128 * BATCH)
    x, y = data.x_train, data.y_train
    teacher = 8 * np.eye(10, dtype="float32")[y]  # the values do not affect the time
    student = qkd.build_student(data, qkd.QubitCircuit(**design, initial="uniform"), variant=variant)
    start = student.get_weights()
    yield
    steps = through_train(student, data, teacher, BATCH)
    yield next(steps)
    if variant == "default":  # leave the first weights and their logits for the peers, whose turn is later
        student.set_weights(start)
        scale = student.layers[1].input_scales[0]
        settings = [scale, student.layers[2].gain, defaults.ALPHA, defaults.TEMPERATURE, 1e-4]
        case = {"x": x, "y": y, "teacher": teacher, "logits": predict(student, x[:BATCH]).logits}
        np.savez(file, *start, **case, settings=settings)
    yield from steps


def pennylane(design):
    """From a batch of angles, and the weights, to each qubit's ⟨X⟩, on default.qubit."""
    import jax.numpy as jnp

    from qkdlib import QubitCircuit

    # PennyLane asks for complex128 here and there, and JAX warns that it stays in single precision.
    warnings.filterwarnings("ignore", "Explicitly requested dtype")
    qnode = QubitCircuit(**design).to_pennylane()
    return lambda angles, kernel: jnp.stack(qnode(angles, kernel), -1)


def tensorcircuit(design):
    """The same, contracted as a network for one sample and vmapped."""
    import jax
    import tensorcircuit as tc

    from qkdlib import QubitCircuit
    from qkdlib.qubit.gates import KINDS

    tc.set_backend("jax")
    layer, qubits = QubitCircuit(**design), design["qubits"]
    signs = 1 - 2 * np.indices((2,) * qubits, "float32").reshape(qubits, -1)

    def expect_x(angles, kernel):
        circuit, values = tc.Circuit(qubits), iter(layer.bind(list(angles), list(kernel.ravel())))
        for gate in layer.gates:
            angle = {"theta": next(values)} if gate.n_parameters else {}
            getattr(circuit, KINDS[gate.kind].qiskit)(*gate.qubits, **angle)
        for qubit in range(qubits):
            circuit.h(qubit)
        state = circuit.state()
        return signs @ (state.real**2 + state.imag**2)

    return jax.vmap(expect_x, (0, None))


def peer(file, design, simulator):
    import jax
    import jax.numpy as jnp
    import optax

    os.environ["KERAS_BACKEND"] = "jax"  # so that TensorFlow does not count in this process's memory
    circuit = simulator(design)
    yield
    case = np.load(file)
    input_scale, gain, alpha, tau, rate = case["settings"].tolist()
    weights = [jnp.asarray(case[name]) for name in case.files if name.startswith("arr_")]
    steps = int(
        np.clip(2**15 // (2 ** design["qubits"] * design["layers"]), 2, 128)
    )  # so that a call is shorter than a turn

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
        np.testing.assert_allclose(logits[0] / gain, expected, atol=1e-4)  # the first batch, untrained
        yield steps * BATCH, None


def main(arguments):
    rows, peers = [], {"PennyLane": pennylane, "TensorCircuit-NG": tensorcircuit}
    with tempfile.TemporaryDirectory() as folder:
        for qubits, layers, *reupload in chosen(arguments, SHAPES):
            design = {"qubits": qubits, "layers": layers, "reupload": any(reupload)}
            case = Path(folder, "case.npz"), design
            contenders = {"qkdlib": (ours, *case, "default"), "ceiling": (ours, *case, "classical")}
            contenders |= {name: (peer, *case, simulator) for name, simulator in peers.items()}
            rows += [design | row for row in race(contenders)]
    kinds = [{"student": "qubit", "teacher": "none", "control": flag} for flag in (False, True)]
    report("benchmark-qubit", rows, arguments, kinds)


if __name__ == "__main__":
    main(sys.argv[1:])
