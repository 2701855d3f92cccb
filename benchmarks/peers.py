"""The student's training step on the other simulators, driven as fast as we know how.

Each driver is a contender in `race`, and takes one step at a time. Its example to check is the circuit's
input, its weights, and the probabilities that came out.
"""

import numpy as np

from qkdlib.photonic.basis import Basis
from qkdlib.photonic.gates import encoder_gates, layer_gates, with_parameters

CLASSES = 10


def basis_of(size):
    modes, photons = size["modes"], size["photons"]
    return Basis(modes, photons + 1, photons * (modes if size["truncation"] == "cutoff" else 1))


def _start(size):
    """Random weights of the paper's front end, the circuit and the head, and one batch."""
    rng, modes = np.random.default_rng(0), size["modes"]

    def normal(*shape):
        return rng.normal(0, 0.05, shape).astype("float32")

    widths = [784, 128, 64, 32, (8 * modes - 2) * (size["layers"] if size["reupload"] else 1)]
    weights = {
        "front": [(normal(a, b), normal(b)) for a, b in zip(widths, widths[1:])],
        "circuit": normal(size["layers"] * (9 * modes - 4)),
        "head": normal(min(CLASSES, basis_of(size).dimension), CLASSES),
    }
    return weights, rng.random((size["batch"], 784), "float32"), rng.integers(CLASSES, size=size["batch"])


def _operations(size, row, weights):
    encoder, layer = encoder_gates(size["modes"]), layer_gates(size["modes"])
    for k in range(size["layers"]):
        if size["reupload"] or not k:
            yield from with_parameters(encoder, row[k * (8 * size["modes"] - 2) :])
        yield from with_parameters(layer, weights[k * (9 * size["modes"] - 4) :])


def piquasso(size):
    """The whole step is one jitted float32 function, vmapped over the batch."""
    import jax
    import optax
    import piquasso as pq

    yield
    config = pq.Config(cutoff=size["photons"] + 1, dtype=np.float32, validate=False)
    simulator = pq.PureFockSimulator(d=size["modes"], config=config, connector=pq.JaxConnector())
    jax.config.update("jax_enable_x64", False)  # the connector turns float64 on
    gates = {
        "S": pq.Squeezing,
        "D": pq.Displacement,
        "BS": pq.Beamsplitter,
        "R": pq.Phaseshifter,
        "K": pq.Kerr,
    }

    def probabilities(row, weights):
        steps = [gates[g.kind](*p).on_modes(*g.modes) for g, p in _operations(size, list(row), list(weights))]
        return simulator.execute(pq.Program(instructions=[pq.Vacuum(), *steps])).state.fock_probabilities[
            :CLASSES
        ]

    def loss(weights, x, y):
        for w, b in weights["front"]:
            x = jax.nn.elu(x @ w + b)
        patterns = jax.vmap(probabilities, (0, None))(x, weights["circuit"])
        value = optax.softmax_cross_entropy_with_integer_labels(patterns @ weights["head"], y).mean()
        return value, (x[0], patterns[0])

    @jax.jit
    def update(weights, state, x, y):
        gradient, seen = jax.grad(loss, has_aux=True)(weights, x, y)
        change, state = adam.update(gradient, state)
        return optax.apply_updates(weights, change), state, seen

    adam, (weights, x, y) = optax.adam(1e-3), jax.tree.map(jax.numpy.asarray, _start(size))
    state = adam.init(weights)
    while True:
        used = weights["circuit"]
        weights, state, (row, outputs) = jax.block_until_ready(update(weights, state, x, y))
        yield size["batch"], (row, used, outputs)


def strawberryfields(size):
    """Its TensorFlow backend, batched. It inspects its parameters' values, so tf.function cannot trace it."""
    from qkdlib.backend import keras, tf
    from qkdlib.photonic.strawberry import program, sf

    tf.get_logger().setLevel("ERROR")  # or each step warns that a real weight has a complex gradient
    yield
    start, x, y = _start(size)
    weights = tf.nest.map_structure(tf.Variable, start)
    variables, adam = tf.nest.flatten(weights), keras.optimizers.Adam(1e-3)
    gates = encoder_gates(size["modes"]) + layer_gates(size["modes"]) * size["layers"]
    options = {"cutoff_dim": size["photons"] + 1, "batch_size": size["batch"]}

    def update(x):
        with tf.GradientTape() as tape:
            for w, b in weights["front"]:
                x = tf.nn.elu(x @ w + b)
            circuit = program(size["modes"], gates, tf.unstack(x, axis=1) + tf.unstack(weights["circuit"]))
            ket = sf.Engine("tf", backend_options=options).run(circuit).state.ket()
            rows = np.ravel_multi_index(
                basis_of(size).patterns[:CLASSES].T, [size["photons"] + 1] * size["modes"]
            )
            patterns = tf.gather(tf.abs(tf.reshape(ket, (size["batch"], -1))) ** 2, rows, axis=1)
            loss = tf.reduce_mean(
                tf.nn.sparse_softmax_cross_entropy_with_logits(y, patterns @ weights["head"])
            )
        adam.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return x[0], patterns[0]

    while True:
        used = weights["circuit"].numpy()
        row, outputs = update(tf.constant(x))
        yield size["batch"], (row, used, outputs.numpy())
