"""The hooks of `train`: losses, weights, unlabelled samples, features and callbacks."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import qkdlib as qkd
from qkdlib import distill
from qkdlib.backend import keras, ops
from qkdlib.teachers import prepare_teacher

rng = np.random.default_rng(0)
MAP, X = rng.normal(0, 3, (4, 3)).astype("float32"), rng.normal(size=(600, 4)).astype("float32")
Y = (X @ MAP).argmax(1)
DATA = qkd.Dataset.from_arrays(X, Y, val_size=0.2)
QUICK = {"epochs": 3, "learning_rate": 0.05, "progress": False}
callbacks = keras.callbacks


def teacher(x):
    return x @ MAP


def linear(classes=3):
    return keras.Sequential([keras.Input((4,)), keras.layers.Dense(classes, kernel_initializer="zeros")])


def trained(data=DATA, **options):
    return qkd.train(linear(len(data.class_names)), data, **QUICK | options).model.get_weights()[0]


def test_the_usual_loss_as_a_hook_gives_the_same_student_and_is_read_afresh():
    def loss(*arrays):
        return qkd.distillation_loss(*arrays, alpha=0.6, temperature=temperature, per_sample=True)

    for temperature in 2.0, 9.0:
        expected = trained(teacher=teacher, alpha=0.6, temperature=temperature)
        np.testing.assert_allclose(trained(teacher=teacher, loss=loss), expected, atol=1e-4)


def test_the_loss_weighs_samples_in_plain_fit():
    logits, weights = X[:6] @ MAP / 4, np.float32([3, 0, 0, 1, 0, 2])
    model = keras.Sequential([keras.Input((3,)), keras.layers.Identity()])
    model.compile(
        loss=lambda y, z: qkd.distillation_loss(y, z, z, alpha=1.0, temperature=1.0, per_sample=True)
    )
    expected = np.mean(
        weights * keras.losses.sparse_categorical_crossentropy(Y[:6], logits, from_logits=True)
    )
    assert model.evaluate(logits, Y[:6], sample_weight=weights, verbose=0) == pytest.approx(
        expected, rel=1e-5
    )


def test_class_weights_find_scikit_learns_solution():
    y = np.where(X[:, 0] + rng.normal(size=600) > 2, "rare", "common")
    data, n = qkd.Dataset.from_arrays(X, y), 480
    for ours, theirs in ("balanced", "balanced"), ({"rare": 5}, {1: 5}), ({1: 5}, {1: 5}):
        run = qkd.train(
            linear(2),
            data,
            class_weight=ours,
            epochs=150,
            batch_size=n,
            learning_rate=0.2,
            evaluate_every=150,
        )
        oracle = LogisticRegression(C=1e9, class_weight=theirs).fit(data.x_train, data.y_train)
        kernel, bias = run.model.get_weights()
        np.testing.assert_allclose(
            [*np.diff(kernel)[:, 0], *np.diff(bias)], [*oracle.coef_[0], *oracle.intercept_], atol=0.02
        )
        answers = qkd.predict(run.model, data.x_test).logits.argmax(1)
        assert run.balanced_accuracy == pytest.approx(balanced_accuracy_score(data.y_test, answers))


def test_a_teacher_alone_can_teach():
    long, exact = {"teacher": teacher, "epochs": 30, "learning_rate": 0.1}, MAP - MAP[:, :1]
    no_labels = qkd.Dataset.from_arrays(X, None, class_names=range(3))
    for learnt in (
        trained(no_labels, alpha=0, **long),
        trained(DATA.first(3), unlabelled=X, alpha=0.01, **long),
    ):
        np.testing.assert_allclose(learnt - learnt[:, :1], exact, atol=0.05)
    for options in {}, {"teacher": teacher}:
        with pytest.raises(ValueError, match="alpha=0"):
            trained(no_labels, **options)


def test_samples_without_a_label_count_for_no_class():
    more = DATA.with_unlabelled(X + 5)
    np.testing.assert_array_equal(trained(more), trained())
    still = {"teacher": teacher, "learning_rate": 1e-12, "epochs": 1, "batch_size": len(more.x_train)}
    row = qkd.train(linear(), more, **still).history.iloc[0]
    assert (row.student_loss, row.train_accuracy) == pytest.approx((np.log(3), np.mean(DATA.y_train == 0)))


@pytest.mark.slow
@pytest.mark.parametrize("form", ["layer", "function", "array"])
def test_a_student_learns_features_that_the_logits_do_not_need(form):
    """The classes depend on two of four inputs, and the teacher's features on all of them."""
    data, layers = qkd.Dataset.from_arrays(X, X[:, 0] > X[:, 1]), keras.layers
    large = keras.Sequential([keras.Input((4,)), keras.Sequential([layers.Identity()]), layers.Dense(2)])
    large.set_weights([np.array([[0, 5], [5, 0], [0, 0], [0, 0]]), np.zeros(2)])
    source = {"layer": large.layers[0].layers[0], "function": lambda x: x, "array": data.x_train}[form]
    start = keras.initializers.RandomNormal(stddev=1e-3, seed=0)
    inner = layers.Dense(4, kernel_initializer=start)
    student = keras.Sequential([keras.Input((4,)), keras.Sequential([inner]), layers.Dense(2)])
    views = {} if form == "array" else {"augment": "mixup"}
    run = qkd.train(student, data, teacher=large, features=(inner, source), learning_rate=0.03, **views)
    assert run.test_accuracy > 0.95 and student.count_params() == 30 and "call" not in vars(inner)
    assert np.linalg.svd(inner.get_weights()[0])[1].min() > 0.1  # all four directions pass


def test_early_stopping_restores_the_best_weights_and_the_run_says_so(tmp_path):
    noisy = qkd.Dataset.from_arrays(X[:60], rng.permutation(Y[:60]), val_size=0.3)
    hooks = [
        callbacks.EarlyStopping(patience=2, restore_best_weights=True),
        callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
        callbacks.ModelCheckpoint(tmp_path / "right.keras", "val_accuracy", save_best_only=True),
        callbacks.TensorBoard(str(tmp_path / "logs")),
    ]
    run = qkd.train(linear(), noisy, epochs=50, learning_rate=0.3, callbacks=hooks, evaluate_every=10)
    best = run.history.iloc[run.history.val_loss.argmin()]
    assert len(run.history) == best.epoch + 2 < 50
    assert (run.final["val_loss"], run.test_accuracy) == (best.val_loss, best.test_accuracy)
    np.testing.assert_array_equal(qkd.load_student(tmp_path / "best.keras")(X), run.model(X))
    right = np.argmax(qkd.load_student(tmp_path / "right.keras")(noisy.x_val), 1) == noisy.y_val
    assert right.mean() == run.history.val_accuracy.max()
    assert b"epoch_accuracy" in next(tmp_path.glob("logs/validation/*")).read_bytes()


def test_a_callback_may_change_the_weights():
    model = linear()
    reset = callbacks.LambdaCallback(on_epoch_begin=lambda *_: model.set_weights([MAP, np.zeros(3)]))
    assert qkd.train(model, DATA, epochs=2, learning_rate=1e-9, callbacks=[reset]).test_accuracy == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": lambda targets, logits, _: ops.mean(logits)}, "one value for each"),
        ({"loss": "mse"}, "must be a function"),
        ({"loss": max, "alpha": 0.5}, "belong to the usual"),
        ({"class_weight": {"cat": 2}}, "not clearly classes"),
        ({"class_weight": {0: -1}}, "class_weight"),
        ({"unlabelled": X}, "needs a teacher"),
        ({"unlabelled": X, "teacher": DATA.x_train @ MAP}, "not logits"),
        ({"unlabelled": X[:, :2], "teacher": teacher}, "samples of shape"),
        ({"features": (keras.layers.Dense(1), teacher), "teacher": teacher}, "a layer of the student"),
        ({"feature_weight": 2}, "needs features"),
        ({"callbacks": [callbacks.ReduceLROnPlateau()]}, "optimiser"),
        ({"callbacks": [callbacks.LambdaCallback(on_train_batch_end=print)]}, "acts on batches"),
        ({"callbacks": [callbacks.ModelCheckpoint("m.keras", save_freq=5)]}, "acts on batches"),
        ({"callbacks": [callbacks.EarlyStopping("val_auc")]}, "not measured"),
    ],
)
def test_a_hook_that_cannot_work_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        trained(**options)


def test_an_interrupt_says_where_the_student_is(tmp_path, monkeypatch):
    def stop(epoch, logs):
        if epoch == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(KeyboardInterrupt, match="After 2 epoch.*qkdlib.distill.interrupted") as error:
        trained(callbacks=[callbacks.LambdaCallback(on_epoch_end=stop)])
    folder = Path(re.search(r"history.csv in (.*)", str(error.value))[1])
    pd.testing.assert_frame_equal(pd.read_csv(folder / "history.csv"), distill.interrupted.history)
    np.testing.assert_array_equal(qkd.load_student(folder / "student.keras")(X), distill.interrupted.model(X))


@pytest.mark.slow
def test_a_student_and_a_teacher_read_a_table_by_name(tmp_path):
    frame = pd.DataFrame(
        {"size": 50 * X[:, 0], "colour": rng.choice(["red", "blue", "1"], 600), "age": X[:, 1]}
    )
    y = np.where(frame.colour == "red", "ripe", np.where(frame["size"] > 0, "large", "small"))
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    pipeline = make_pipeline(encoder, LogisticRegression(max_iter=2000)).fit(frame, y)
    data = qkd.Dataset.from_arrays(frame, y)
    assert np.mean(prepare_teacher(pipeline, data).logits.argmax(1) == data.y_train) > 0.98
    qkd.train(qkd.build_student(data, variant="classical"), data, teacher=pipeline).model.save(
        tmp_path / "s.keras"
    )

    student = qkd.load_student(tmp_path / "s.keras")
    logits = qkd.predict(student, frame.assign(label=y).sort_index(axis=1)).logits
    assert np.mean(np.take(data.class_names, logits.argmax(1)) == y) > 0.95
    np.testing.assert_array_equal(qkd.predict(student, frame.to_numpy()).logits, logits)
    for odd, message in (frame[["size", "colour"]], "lacks .*'age'"), (frame.assign(colour="pink"), "'pink'"):
        with pytest.raises(ValueError, match=message):
            qkd.predict(student, odd)
    other = qkd.Dataset.from_arrays(frame.sort_index(axis=1), y)
    np.testing.assert_allclose(prepare_teacher(student, other).logits, student(data.x_train), atol=1e-4)
    with pytest.raises(ValueError, match="does not know its columns"):
        qkd.predict(linear(), frame)
    with pytest.raises(ValueError, match="has the column 'size' where the data has 'age'"):
        qkd.train(student, qkd.Dataset.from_arrays(frame.sort_index(axis=1), y))


def test_a_callback_may_change_what_is_trained():
    model = keras.Sequential([keras.Input((4,)), *(keras.layers.Dense(n) for n in (4, 4, 3))])
    model.layers[1].trainable, seen = False, []

    def swap(epoch, logs):
        model.layers[0].trainable, model.layers[1].trainable = False, True
        seen.append([layer.kernel.numpy() for layer in model.layers])

    run = qkd.train(model, DATA, callbacks=[callbacks.LambdaCallback(on_epoch_end=swap)], **QUICK)
    assert [np.array_equal(a, b) for a, b in zip(seen[0], seen[-1])] == [True, False, False]
    right = np.argmax(model(DATA.x_train), 1) == DATA.y_train
    assert run.history.train_accuracy.iloc[-1] == pytest.approx(right.mean(), abs=0.04)


def test_the_usual_loss_as_a_hook_takes_unlabelled_samples():
    def loss(*arrays):
        return qkd.distillation_loss(*arrays, alpha=0.3, temperature=16.0, per_sample=True)

    options = {"teacher": teacher, "unlabelled": X, "augment": "mixup"}
    np.testing.assert_allclose(trained(loss=loss, **options), trained(**options), atol=1e-4)
