"""qkdlib computes what the Keras model computes, and a circuit behaves in any Keras model."""

import os
import pickle
import subprocess
import sys
import warnings

import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import qkdlib as qkd
from qkdlib._compiled.steps import State, update
from qkdlib._support.registry import LAYERS
from qkdlib.backend import keras, ops, tf
from qkdlib.distill import TruncationWarning
from qkdlib.photonic.gates import Gate
from qkdlib.photonic.noise import Noise, NoisyCircuit, with_noise

layers = keras.layers
X = np.random.default_rng(0).normal(size=(300, 4)).astype("float32")
DATA = qkd.Dataset.from_arrays(X, (X[:, 0] > 0) * 1 + (X[:, 1] > 0))

STOCK = [
    lambda k: layers.Dense(4, ["relu", "tanh", None][k]),
    lambda k: layers.Dense(4, lambda x: k * x),
    lambda k: layers.Normalization(mean=k, variance=k + 1),
    lambda k: adapted(k),
    lambda k: layers.Rescaling(k + 1),
    lambda k: layers.Lambda(lambda x: x + k),
    lambda k: layers.BatchNormalization(epsilon=0.1 + k),
    lambda k: layers.LayerNormalization(epsilon=0.1 + k),
    lambda k: layers.ReLU(negative_slope=k / 4),
    lambda k: layers.ELU(1.0 + k),
    lambda k: layers.Dropout(k / 4),
    lambda k: layers.PReLU(),
    lambda k: keras.Sequential([layers.Dense(4), layers.Activation(["elu", "sigmoid", "gelu"][k])]),
]


def adapted(k):
    layer = layers.Normalization()
    layer.adapt((k + 1) * X + k)
    return layer


def stack(*parts, shape=(4,)):
    return keras.Sequential([keras.Input(shape), *parts])


def laser(**kwargs):
    """One mode of at most two photons, displaced by its input."""
    return qkd.PhotonicCircuit(1, 0, max_photons=2, encoder=[Gate("D", 0)], **{"leak_penalty": 5} | kwargs)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.lists(st.sampled_from(range(len(STOCK))), min_size=1, max_size=3), st.integers(0, 2**16))
def test_predict_equals_the_models_own_call(kinds, seed):
    rng = np.random.default_rng(seed)
    for _ in range(3):  # neighbours that differ in settings, in weights, or in what a config does not show
        model = stack(*(STOCK[kind](int(rng.integers(3))) for kind in kinds))
        for weight in model.trainable_weights:
            weight.assign(rng.normal(size=weight.shape))
        np.testing.assert_allclose(qkd.predict(model, X).logits, model(X), rtol=1e-4, atol=1e-4)


def test_predict_follows_a_model_that_changes_or_repeats_a_layer():
    model = stack(adapted(0), layers.Dense(3))
    qkd.predict(model, X)
    model.layers[0].adapt(5 * X + 2)
    a, b = layers.Dense(4), layers.Dense(4)
    for each in model, stack(a, a, b), stack(a, b, b):
        np.testing.assert_allclose(qkd.predict(each, X).logits, each(X), atol=1e-5)


def test_a_run_does_not_depend_on_its_neighbour():
    for k in 2, 0:
        model = stack(adapted(k), layers.Dense(3))
        run = qkd.train(model, DATA, epochs=10, learning_rate=0.1)
        assert run.test_accuracy == np.mean(np.argmax(model(DATA.x_test), 1) == DATA.y_test)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_train_takes_the_steps_of_keras_fit(optimizer):
    """One step an epoch, with constraints, regularisers and a layer that keeps statistics."""

    def model():
        keras.utils.set_random_seed(0)
        limits = {"kernel_constraint": "non_neg", "bias_constraint": keras.constraints.MaxNorm(0.01)}
        first = layers.Dense(5, "tanh", kernel_regularizer="l2", activity_regularizer="l1", **limits)
        return stack(first, layers.BatchNormalization(momentum=0.5), layers.Dense(3))

    ours, theirs, n = model(), model(), len(DATA.x_train)
    qkd.train(ours, DATA, epochs=8, batch_size=n, learning_rate=0.05, optimizer=optimizer)

    class Schedule(keras.optimizers.schedules.LearningRateSchedule):
        def __call__(self, step):
            return 0.05 * (1 + ops.cos(np.pi * ((ops.cast(step, "float32") + 0.5) / 8 - 0.05) / 0.95)) / 2

    rule = {"adam": keras.optimizers.Adam, "sgd": keras.optimizers.SGD}[optimizer]
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    theirs.compile(rule(Schedule(), global_clipnorm=1.0), loss)
    theirs.fit(DATA.x_train, DATA.y_train, batch_size=n, epochs=8, verbose=0)
    assert ours.get_weights()[0].min() == 0
    for a, b in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-3)


def test_adam_equals_optax():
    rng, adam = np.random.default_rng(0), optax.adam(0.01)
    weights = rng.normal(size=50).astype("float32")
    ours, theirs = (
        State(tf.constant(weights), [], tf.zeros(50), tf.zeros(50), tf.zeros(())),
        adam.init(weights),
    )
    for gradient in rng.normal(size=(200, 50)).astype("float32"):
        ours = update(ours, tf.constant(gradient), tf.constant(0.01), "adam")
        change, theirs = adam.update(gradient, theirs)
        weights = weights + change
    np.testing.assert_allclose(ours.weights, weights, atol=1e-5)


def test_a_model_that_train_cannot_follow_is_refused():
    with pytest.raises(ValueError, match="rewrites .*kernel"):
        qkd.train(stack(layers.SpectralNormalization(layers.Dense(3))), DATA)
    other = qkd.Dataset.from_arrays(X, np.array(list("abc"))[np.arange(300) % 3])
    with pytest.raises(ValueError, match="model's classes are"):
        qkd.train(qkd.build_student(other, variant="classical"), DATA)


def test_float64_weights_stay_float64():
    model = keras.Sequential([keras.Input((4,), dtype="float64"), layers.Dense(3, dtype="float64")])
    model.set_weights([np.full((4, 3), 1 + 1e-12), np.zeros(3)])
    qkd.train(model, DATA, epochs=1, learning_rate=1e-30)
    assert (model.get_weights()[0] == 1 + 1e-12).all()


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["float32", "mixed_float16", "mixed_bfloat16"])
@pytest.mark.parametrize("start", [1e5, 1.7e9])
def test_a_column_far_from_zero_keeps_its_differences(policy, start, tmp_path):
    seconds = np.random.default_rng(0).permutation(400) / 8 if start < 1e9 else np.arange(400) % 60
    data = qkd.Dataset.from_arrays(start + seconds, seconds > 25)
    keras.config.set_dtype_policy(policy)
    try:
        student = qkd.build_student(data, qkd.QubitCircuit(2, 1), hidden=[8])
        assert qkd.train(student, data, epochs=10).test_accuracy > 0.93
        student.save(tmp_path / "student.keras")
        for model in student, keras.saving.load_model(tmp_path / "student.keras"):
            assert np.mean(model.predict(data.x_test, verbose=0).argmax(1) == data.y_test) > 0.93
    finally:
        keras.config.set_dtype_policy("float32")


def test_a_model_that_would_blur_a_table_is_refused():
    data = qkd.Dataset.from_arrays(1.7e9 + np.arange(60), np.arange(60) > 30)
    with pytest.raises(ValueError, match="needs float64"):
        qkd.train(stack(layers.Dense(2), shape=(1,)), data)
    student = qkd.build_student(data, variant="classical")
    student.compile("adam", "mse")
    with pytest.raises(ValueError, match="came as float32"):
        student.fit(data.x_train, np.eye(2)[data.y_train], verbose=0)


@pytest.mark.parametrize("family", [qkd.PhotonicCircuit, qkd.QubitCircuit])
def test_a_circuit_refuses_a_precision_that_it_does_not_have(family):
    for dtype in "float64", "float16", "mixed_float16":
        with pytest.raises(ValueError, match=f"float32, not {dtype}"):
            family(dtype=dtype)
    keras.config.set_dtype_policy("float64")
    try:
        with pytest.raises(ValueError, match="float32, not float64"):
            family()
        assert family(dtype="float32").redesigned().compute_dtype == "float32"
    finally:
        keras.config.set_dtype_policy("float32")


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "graph"])
@pytest.mark.parametrize(
    "make", [laser, lambda: qkd.QubitCircuit(1, 1), lambda: NoisyCircuit(laser(), Noise(efficiency=0.5))]
)
def test_a_second_derivative_is_an_error(make, wrap):
    circuit = make()
    x = tf.fill((2, getattr(circuit, "ideal", circuit).n_inputs), 0.3)

    def slope():
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = circuit(tf.tanh(x))[:, 0]
        return tape.gradient(y, x)

    def curvature():
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = slope() ** 2 + x
        return tape.gradient(loss, x)

    assert abs(wrap(slope)()).numpy().max() > 0.1
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        wrap(curvature)()


class Cell(layers.Layer):
    state_size = output_size = 3

    def __init__(self, circuit):
        super().__init__()
        self.circuit = circuit

    def call(self, inputs, states, training=False):
        outputs = self.circuit(inputs + 0 * states[0][:, :1], training=training)
        return outputs, [outputs]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::qkdlib.distill.TruncationWarning")
@pytest.mark.parametrize(
    ("wrap", "steps", "shown"),
    [
        (lambda circuit: circuit, 4, True),
        (layers.TimeDistributed, 4, True),
        (layers.TimeDistributed, None, True),
        (lambda circuit: layers.RNN(Cell(circuit), return_sequences=True, unroll=True), 4, True),
        (lambda circuit: layers.RNN(Cell(circuit), return_sequences=True), 4, False),
        (lambda circuit: layers.RNN(Cell(circuit), return_sequences=True), None, False),
    ],
    ids=["plain", "TimeDistributed", "of any length", "unrolled", "RNN", "RNN of any length"],
)
def test_the_leak_is_charged_once_however_the_steps_are_run(wrap, steps, shown):
    r = np.random.default_rng(0).uniform(0.5, 1.5, (6, 4, 1))
    model = stack(layers.Dense(1, use_bias=False, kernel_initializer="ones"), wrap(laser()), shape=(steps, 1))
    model.compile(keras.optimizers.SGD(0.01), lambda y, outputs: 0 * outputs[..., 0])
    loss = model.fit(r, r, verbose=0).history["loss"][0]
    slope = 5 * np.mean(2 * r**2 * stats.poisson.pmf(2, r**2))  # of 5·P(n > 2), by the weight
    assert (1 - model.get_weights()[0].item()) / 0.01 == pytest.approx(slope, rel=1e-3)
    assert loss == pytest.approx(5 * stats.poisson.sf(2, r**2).mean() * shown, abs=1e-5)
    same = r[:, :1].repeat(4, 1)
    expected = stats.poisson.cdf(2, (model.get_weights()[0].item() * r[:, 0, 0]) ** 2)
    assert qkd.predict(model, same).trace == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("make", [laser, lambda: NoisyCircuit(laser(), Noise())])
def test_every_way_to_run_a_model_tells_of_a_collapsed_trace(make):
    model = stack(layers.Dense(1, kernel_initializer="ones"), make(), shape=(1,))
    model.compile(keras.optimizers.SGD(0.0), "mse")
    calls = [
        lambda x: model.fit(x, np.zeros((40, 3)), verbose=0),
        lambda x: model.evaluate(x, np.zeros((40, 3)), verbose=0),
        lambda x: model.predict(x, verbose=0),
        lambda x: qkd.predict(model, x),
        model,
    ]
    for call in calls:
        with warnings.catch_warnings(action="error", category=TruncationWarning):
            call(np.full((40, 1), 0.1))
        with pytest.warns(TruncationWarning, match="trace is (below 0.3|0.238)"):
            call(np.full((40, 1), 2.0))


@pytest.mark.slow
def test_a_long_fit_warns_a_few_times_and_not_for_each_batch():
    model = stack(laser(), shape=(1,))
    with warnings.catch_warnings(record=True, action="default") as caught:
        model.predict(np.linspace(0, 3, 3200)[:, None], verbose=0)
    assert 1 <= sum(warning.category is TruncationWarning for warning in caught) <= 5


def test_the_summary_expands(capsys):
    for circuit in qkd.PhotonicCircuit(), qkd.QubitCircuit():
        qkd.build_student(DATA, circuit).summary(expand_nested=True)
        assert type(circuit).__name__ in capsys.readouterr().out and circuit.layers == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        "import qkdlib, keras; model = keras.saving.load_model('model.keras')",
        "import keras, qkdlib; model = keras.saving.load_model('model.keras')",
        "import qkdlib, pickle; model = pickle.load(open('model.pkl', 'rb'))",
    ],
)
def test_importing_qkdlib_is_enough_to_open_a_student(code, tmp_path):
    student = qkd.build_student(DATA, qkd.PhotonicCircuit(1, 1, max_photons=4), hidden=[2])
    student.save(tmp_path / "model.keras")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(student))
    code += "; import numpy; numpy.save('z.npy', model(numpy.ones((1, 4))))"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "z.npy"), student(np.ones((1, 4))), atol=1e-5)


def test_every_layer_is_listed_for_keras():
    ours = {name for name in keras.saving.get_custom_objects() if name.startswith("qkdlib>")}
    assert ours == {f"qkdlib>{name}" for names in LAYERS.values() for name in names}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "look"),
    [
        (
            "tensorflow",
            "lib.config.experimental.tensor_float_32_execution_enabled(), lib.get_logger().filters",
        ),
        ("jax", "lib.config.jax_default_matmul_precision"),
    ],
)
def test_the_process_is_left_as_it_was(backend, look):
    code = (
        f"import os, numpy, keras, {backend} as lib\n"
        f"look = lambda: repr([dict(os.environ), {look}])\n"
        "before = look(); import qkdlib; qkdlib.QubitCircuit(1, 1)(numpy.ones(2))\n"
        "assert look() == before"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    subprocess.run([sys.executable, "-c", code], env=environment | {"KERAS_BACKEND": backend}, check=True)


def test_a_noiseless_copy_computes_the_same_or_is_refused():
    model = stack(adapted(2), layers.Dense(1, kernel_initializer="ones"), layers.Rescaling(0.1), laser())
    np.testing.assert_allclose(with_noise(model, Noise())(X[:5]), model(X[:5]), atol=1e-5)
    with pytest.raises(ValueError, match="among its own layers"):
        with_noise(stack(laser(), keras.Sequential([layers.Dense(1), laser()]), shape=(1,)), Noise())


@pytest.mark.filterwarnings("ignore::qkdlib.distill.TruncationWarning")
def test_each_sample_has_the_trace_of_its_own_patches():
    class Patches(keras.Model):
        def __init__(self):
            super().__init__()
            self.circuit = laser()

        def call(self, x):
            return ops.reshape(self.circuit(ops.reshape(x, (-1, 1))), (-1, 12))

    expected = stats.poisson.cdf(2, X[:9] ** 2).mean(1)
    np.testing.assert_allclose(qkd.predict(Patches(), X[:9]).trace, expected, atol=1e-5)


@pytest.mark.slow
def test_time_steps_under_mixed_precision_are_right_or_refused():
    x, circuit = np.full((2, 3, 2), 0.5, "float32"), qkd.QubitCircuit(1, 1)
    keras.config.set_dtype_policy("mixed_float16")
    try:
        np.testing.assert_allclose(layers.TimeDistributed(circuit)(x), circuit(x), atol=1e-6)
        cell = Cell(laser())
        cell.call = lambda x, states, training=False: (
            y := ops.cast(cell.circuit(x, training=training), x.dtype),
            [y],
        )
        model = stack(layers.Dense(1), layers.RNN(cell), shape=(3, 2))
        model.compile("sgd", "mse")
        with pytest.raises(ValueError, match="auto_scale_loss=False"):
            model.fit(x, np.zeros((2, 3)), verbose=0)
    finally:
        keras.config.set_dtype_policy("float32")


@pytest.mark.slow
def test_a_readers_tf_function_runs_our_code_without_complaint(caplog, capsys):
    circuit, noisy = laser(), NoisyCircuit(laser(), Noise(shots=5))

    @tf.function
    def loss(x):
        logits = circuit(x, training=True) + noisy(x) + circuit.amplitudes(x)[..., 0]
        return qkd.distillation_loss([0], logits, logits, alpha=0.5, temperature=2.0)

    assert np.isfinite(loss(tf.constant([[0.1]])))
    assert "AutoGraph" not in caplog.text + "".join(capsys.readouterr())
