"""The default recipe: what decays, which temperature is used, and that no seed of the student fails."""

import numpy as np
import pytest

import qkdlib as qkd
from qkdlib.backend import keras
from qkdlib.distill import _schedule, _width
from qkdlib.parts import Bound
from qkdlib.teachers import Teacher, prepare_teacher

pytestmark = pytest.mark.slow
X = np.random.default_rng(0).normal(size=(40, 3)).astype("float32")
DATA = qkd.Dataset(X, y := np.arange(40) % 10, X[:0], y[:0], X, y, tuple("abcdefghij"))


def small(width=4):
    start = keras.initializers.RandomNormal(seed=0)
    layers = [
        keras.layers.Dense(units, kernel_initializer=start, bias_initializer=start) for units in (width, 10)
    ]
    return keras.Sequential([keras.Input((3,)), *layers])


def test_steps_equal_keras_adamw_on_the_kernels():
    ours, theirs = small(), small()
    qkd.train(ours, DATA, epochs=5, batch_size=40, learning_rate=0.05, weight_decay=2.0, progress=False)
    # Keras adds its epsilon to the root and we add ours under it, where it matters far less.
    adam = keras.optimizers.AdamW(weight_decay=2.0, epsilon=1e-12, global_clipnorm=1.0)
    adam.exclude_from_weight_decay(var_names=["bias"])
    theirs.compile(adam, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    for (rate,) in _schedule(0.05, 5, 1):
        adam.learning_rate = rate
        theirs.train_on_batch(X, y)
    for one, other in zip(ours.get_weights(), theirs.get_weights()):
        np.testing.assert_allclose(one, other, atol=5e-4)


def test_a_model_of_your_own_does_not_decay():
    model = small()
    before = model.get_weights()[0]
    qkd.train(model, DATA, epochs=1, loss=lambda targets, logits, _: 0 * logits[:, 0], progress=False)
    np.testing.assert_array_equal(model.get_weights()[0], before)


def test_a_circuits_angles_never_decay():
    model = qkd.build_student(DATA, qkd.QubitCircuit(2, 1, initial="uniform"), hidden=[])
    before = [layer.kernel.numpy() for layer in model.layers[1:]]
    qkd.train(model, DATA, epochs=1, loss=lambda targets, logits, _: 0 * logits[:, 0], progress=False)
    np.testing.assert_array_equal(model.layers[1].kernel, before[0])
    np.testing.assert_allclose(
        model.layers[2].kernel, before[1] * np.prod(1 - 0.3 * _schedule(8e-3, 1, 5)), 1e-5
    )


@pytest.mark.parametrize(("width", "temperature"), [(3, 4.0), (4, 16.0)])
def test_a_narrow_model_gets_a_low_temperature(width, temperature):
    options = {"teacher": Teacher(9 * np.eye(10, dtype="float32")[y]), "epochs": 1, "progress": False}
    usual, named = (qkd.train(small(width), DATA, temperature=tau, **options) for tau in (None, temperature))
    assert usual.history.loss[0] == named.history.loss[0]


def test_a_nested_model_gets_the_temperature_of_its_last_layer():
    assert _width(keras.Sequential([keras.Input((3,)), small(7), keras.layers.Rescaling(1.0)])) == 7


def test_a_grey_cnn_of_your_own_may_have_layers_that_xla_lacks():
    x = np.resize(X, (40, 4, 4, 1))
    layers = [keras.layers.Resizing(6, 6, "bicubic"), keras.layers.Conv2D(2, 3), keras.layers.Flatten()]
    model = keras.Sequential([keras.Input((4, 4, 1)), *layers, keras.layers.Dense(10)])
    run = qkd.train(model, qkd.Dataset(x, y, x[:0], y[:0], x, y, DATA.class_names), epochs=1, progress=False)
    assert run.test_accuracy == np.mean(np.argmax(model(x), 1) == y)


def test_bound_scales_before_it_bounds():
    np.testing.assert_allclose(
        Bound([2, np.inf], [0.1, 0.5])(np.array([[3.0, 3.0]])), [[2 * np.tanh(0.3), 1.5]], 1e-5
    )
    with pytest.raises(ValueError, match="one scale for each"):
        Bound([2, np.inf], [0.1])


def test_no_seed_fails_on_600_images():
    data = qkd.load_data("mnist", n_train=600)
    options = {"teacher": prepare_teacher("mnist", data), "evaluate_every": 20, "progress": False}
    runs = [qkd.train(qkd.build_student(data, seed=seed), data, seed=seed, **options) for seed in range(12)]
    assert min(run.test_accuracy for run in runs) > 0.82 and min(run.trace for run in runs) > 0.99
