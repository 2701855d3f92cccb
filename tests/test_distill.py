import dataclasses
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest

import qkdlib as qkd
from qkdlib._compiled.steps import shared_steps
from qkdlib._support.memory import COMPILER_BYTES
from qkdlib.augment import mixup, shift
from qkdlib.backend import keras
from qkdlib.distill import TruncationWarning
from qkdlib.inference import predict
from qkdlib.photonic.gates import Gate

MAP = np.random.default_rng(0).normal(0, 3, (4, 3)).astype("float32")


@pytest.fixture(scope="module")
def data():
    x = np.random.default_rng(1).normal(size=(700, 4)).astype("float32")
    y = (x @ MAP).argmax(1)
    return qkd.Dataset(x[:500], y[:500], x[500:600], y[500:600], x[600:], y[600:], ("a", "b", "c"))


def linear(seed=0, **kwargs):
    dense = keras.layers.Dense(3, kernel_initializer=keras.initializers.RandomNormal(seed=seed), **kwargs)
    return keras.Sequential([keras.Input((4,)), dense])


def test_the_teacher_runs_once_and_its_logits_stay_with_their_samples(data):
    seen, model = [], linear()

    def teacher(x):
        seen.append(len(x))
        return x @ MAP

    run = qkd.train(model, data, teacher=teacher, alpha=0, epochs=30, learning_rate=0.1)
    assert sum(seen) == 500
    learnt = model.get_weights()[0]  # only the logits, each with its own sample, can give the map itself
    np.testing.assert_allclose(learnt - learnt[:, :1], MAP - MAP[:, :1], atol=0.02)
    assert run.history.agreement.iloc[-1] > 0.99


def test_the_history_holds_what_it_names(data):
    model, logits = linear(), data.x_train @ MAP + [2, 0, 0]
    run = qkd.train(model, data, teacher=logits, temperature=3, epochs=2, batch_size=50, learning_rate=1e-12)
    last, outputs = run.history.iloc[-1], data.x_train @ model.get_weights()[0]
    for column, alpha in ("student_loss", 1), ("distillation_loss", 0):
        expected = qkd.distillation_loss(data.y_train, outputs, logits, alpha=alpha, temperature=3)
        assert last[column] == pytest.approx(float(expected), rel=1e-4)
    assert last.agreement == pytest.approx(np.mean(outputs.argmax(1) == logits.argmax(1)))
    for part in "train", "val", "test":
        guesses = np.argmax(model(getattr(data, f"x_{part}")), 1)
        assert last[f"{part}_accuracy"] == pytest.approx(np.mean(guesses == getattr(data, f"y_{part}")))
    assert run.history.epoch.tolist() == [1, 2]
    assert np.isnan(run.trace)


def test_the_seed_decides_the_result(data):
    first, again, other = (qkd.train(linear(), data, epochs=2, seed=seed).history for seed in (0, 0, 1))
    pd.testing.assert_frame_equal(first, again)
    assert not first.equals(other)


def test_models_share_a_step_only_if_they_compute_alike(data):
    assert shared_steps(qkd.build_student(data, seed=0)) is shared_steps(qkd.build_student(data, seed=1))
    assert shared_steps(qkd.build_student(data, gain=2)) is not shared_steps(qkd.build_student(data))
    assert shared_steps(linear()) and not shared_steps(linear(activation=lambda x: x))
    first, second = linear(0), linear(1)
    before = first.get_weights()[0]
    qkd.train(second, data, epochs=1)
    assert (first.get_weights()[0] == before).all()


def test_a_model_that_is_frozen_after_training_lends_no_step(data):
    def deep():
        return keras.Sequential([keras.Input((4,)), keras.layers.Dense(5), keras.layers.Dense(3)])

    first, second = deep(), deep()
    predict(first, data.x_val)
    first.layers[0].trainable = False
    before = second.get_weights()[0]
    qkd.train(second, data, epochs=1)
    assert (second.get_weights()[0] != before).all()


def test_with_augment_the_teacher_sees_every_view(data):
    model = linear()
    qkd.train(model, data, teacher=lambda x: x @ MAP, alpha=0, epochs=30, learning_rate=0.1, augment="mixup")
    learnt = model.get_weights()[0]
    np.testing.assert_allclose(learnt - learnt[:, :1], MAP - MAP[:, :1], atol=0.05)
    with pytest.raises(ValueError, match="each view"):
        qkd.train(model, data, teacher=data.x_train @ MAP, augment="mixup")


def test_views():
    rng, dots = np.random.default_rng(0), np.zeros((200, 5, 5, 2), "float32")
    dots[:, 2, 2] = 1, 2
    moved, _ = shift(dots, np.eye(200), rng)
    assert {(r, c) for _, r, c in np.argwhere(moved[..., 1] == 2)} == {
        (r, c) for r in (1, 2, 3) for c in (1, 2, 3)
    }
    x, targets = mixup(np.eye(9), np.eye(9), rng)
    assert (x == targets).all() and np.allclose(x.sum(1), 1) and (x != np.eye(9)).any()


def test_an_interrupt_leaves_the_weights_and_the_history(data):
    calls, model = iter([True, True, False]), linear()

    def interrupt(x, targets, rng):
        if not next(calls):
            raise KeyboardInterrupt
        return x, targets

    with pytest.raises(KeyboardInterrupt):
        qkd.train(model, data, epochs=5, learning_rate=0.1, augment=interrupt)
    accuracies = model.history.history["test_accuracy"]
    assert len(accuracies) == 2
    assert np.mean(np.argmax(model(data.x_test), 1) == data.y_test) == accuracies[-1] > 0.8


def test_a_loss_that_is_not_finite_stops_the_run(data):
    model = linear()
    with pytest.raises(FloatingPointError, match="learning_rate"):
        qkd.train(model, data, learning_rate=3e38, epochs=3)
    assert np.isfinite(model.get_weights()[0]).all()


@pytest.mark.parametrize(
    "change",
    [{"alpha": -0.1}, {"temperature": 0}, {"epochs": 0}, {"batch_size": 0}, {"optimizer": "x"}],
    ids=str,
)
def test_bad_settings_are_refused(data, change):
    with pytest.raises(ValueError, match=next(iter(change))):
        qkd.train(linear(), data, **change)


def test_a_model_that_does_not_fit_the_data_is_refused(data):
    with pytest.raises(ValueError, match="softmax"):
        qkd.train(linear(activation="softmax"), data)
    with pytest.raises(ValueError, match="4 classes"):
        qkd.train(linear(), dataclasses.replace(data, class_names=tuple("abcd")))
    with pytest.raises(ValueError, match="takes inputs of shape"):
        qkd.train(keras.Sequential([keras.Input((5,)), keras.layers.Dense(3)]), data)


@pytest.mark.slow
def test_a_collapsed_trace_is_never_a_plain_accuracy(data):
    circuit = qkd.PhotonicCircuit(1, 0, max_photons=2, encoder=[Gate("D", 0), Gate("S", 0)] * 2)
    with pytest.warns(TruncationWarning):
        run = qkd.train(keras.Sequential([keras.Input((4,)), circuit]), data, epochs=1)
    assert run.trace == pytest.approx(circuit.trace(data.x_test).mean(), abs=1e-5)
    assert "not physical" in repr(run)
    with pytest.warns(TruncationWarning, match="max_photons"):
        _ = run.test_accuracy


@pytest.mark.slow
def test_the_default_student_learns_and_is_real_physics():
    data = qkd.load_data("mnist")
    student = qkd.build_student(data)
    run = qkd.train(student, data, teacher=qkd.load_teacher("mnist"), evaluate_every=20)
    assert run.test_accuracy > 0.955
    assert run.trace > 0.995
    front_end, circuit, head = student.layers
    larger = keras.Sequential(
        [keras.Input((28, 28, 1)), front_end, circuit.with_truncation(max_photons=14), head]
    )
    guesses = [predict(model, data.x_test).logits.argmax(1) for model in (student, larger)]
    assert np.mean(guesses[0] == guesses[1]) > 0.995


@pytest.mark.slow
def test_importing_is_lazy_and_quiet():
    code = "import sys, qkdlib; assert 'numpy' not in sys.modules\n"
    code += "import numpy; qkdlib.PhotonicCircuit(1, 0)(numpy.ones(6))"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert result.stdout + result.stderr == ""


@pytest.mark.slow
def test_a_circuit_that_fits_in_training_is_not_refused_in_evaluation(monkeypatch):
    total = COMPILER_BYTES + qkd.QubitCircuit(14, 0).training_bytes(64)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=total))
    x = np.random.default_rng(0).normal(size=(300, 28)).astype("float32")
    expected = np.sin(x[:, :14]) * np.cos(x[:, 14:])  # the encoder alone: ⟨X⟩ = sin θ cos φ
    model = keras.Sequential([keras.Input(x.shape[1:]), qkd.QubitCircuit(14, 0)])
    np.testing.assert_allclose(predict(model, x).logits, expected, atol=1e-5)
