"""Every kind of teacher, and the mistakes that would otherwise be silent."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, softmax
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from qkdlib import Dataset, load_data
from qkdlib.backend import keras
from qkdlib.parts import Head
from qkdlib.teachers import Teacher, prepare_teacher

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NAMES = np.array("zero one two three four five six seven eight nine".split())  # noqa: SIM905


@pytest.fixture(scope="module")
def data():
    digits = load_digits()
    return Dataset.from_arrays(digits.images / 16, NAMES[digits.target])


@pytest.fixture(scope="module")
def linear(data):
    return LogisticRegression(max_iter=500).fit(flat(data.x_train), data.y_train)


@pytest.fixture(scope="module")
def logits(data, linear):
    return linear.decision_function(flat(data.x_train))


def flat(x):
    return x.reshape(len(x), -1)


def same(actual, expected):
    np.testing.assert_allclose(log_softmax(actual, 1), log_softmax(expected, 1), atol=1e-4)


def as_keras(linear, last, order=slice(None), scale=1.0):
    model = keras.Sequential([keras.Input((64,)), *last])
    model.set_weights([linear.coef_.T[:, order] * scale, linear.intercept_[order]])
    return model


def test_every_kind_gives_the_same_logits(data, linear, logits, tmp_path):
    order = np.roll(np.arange(10), 3)
    names = np.array(data.class_names)[order]
    np.save(tmp_path / "logits.npy", logits)
    as_keras(linear, [Head(names), keras.layers.Softmax()], order).save(tmp_path / "teacher.keras")
    arrays = [
        logits,
        softmax(logits, 1),
        tmp_path / "logits.npy",
        pd.DataFrame(logits[:, order], columns=names),
    ]
    for teacher in arrays:
        prepared = prepare_teacher(teacher, data)
        same(prepared.logits, logits)
        assert prepared.function is None
    for teacher in [
        linear,
        lambda x: linear.predict_proba(flat(x)),
        as_keras(linear, [keras.layers.Dense(10, "softmax")]),
        str(tmp_path / "teacher.keras"),
    ]:
        prepared = prepare_teacher(teacher, data)
        same(prepared.logits, logits)
        same(prepared.function(data.x_test), linear.decision_function(flat(data.x_test)))


def test_a_teacher_sees_each_sample_once_and_cannot_spoil_it(data, linear):
    seen, before = [], data.x_train.copy()

    def teacher(x):
        seen.append(len(x))
        x *= 2
        return linear.decision_function(flat(x))

    prepared = prepare_teacher(teacher, data)
    assert prepare_teacher(prepared, data) is prepared
    assert sum(seen) == len(before) and np.array_equal(data.x_train, before)


def test_exact_zeros_stay_zero_when_softened(data):
    tree = DecisionTreeClassifier(random_state=0).fit(flat(data.x_train), data.y_train)
    one_hot = np.eye(10)[data.y_train]
    for teacher in tree, one_hot, np.where(one_hot, 0, -np.inf):
        result = prepare_teacher(teacher, data).logits
        assert np.isfinite(result).all()
        np.testing.assert_allclose(softmax(result / 4, 1), one_hot, atol=1e-6)


def test_classes_and_columns_align_by_name():
    x, y = load_wine(return_X_y=True, as_frame=True)
    y = np.array(["10", "9", "200"])[y]  # scikit-learn sorts these as text, and qkdlib by value
    backwards = x[x.columns[::-1]]
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(backwards, y)
    data = Dataset.from_arrays(x, y, x, y)
    same(prepare_teacher(model, data).logits, model.decision_function(backwards)[:, [2, 0, 1]])


def test_two_classes_from_one_output(data):
    x, y = flat(data.x_train), data.y_train < 5
    two = Dataset.from_arrays(x, y, x, y)
    ridge = RidgeClassifier().fit(x, y)
    z = ridge.decision_function(x)
    for teacher in ridge, z, 1 / (1 + np.exp(-z[:, None])):
        same(prepare_teacher(teacher, two).logits, np.stack([0 * z, z], 1))
    with pytest.raises(ValueError, match="another order"):
        prepare_teacher(-z, two)


def test_honest_teachers_pass(data, logits):
    rng, one_hot = np.random.default_rng(0), np.eye(10)[data.y_train]
    weak = logits + 8 * rng.normal(size=logits.shape)
    assert np.mean(weak.argmax(1) == data.y_train) < 0.4
    for teacher in weak, np.log(0.9 * one_hot + 0.01), 0.2 * one_hot, np.zeros_like(logits):
        same(prepare_teacher(teacher, data).logits, teacher)
    for model in GaussianNB(), AdaBoostClassifier(n_estimators=30, random_state=0):
        model.fit(flat(data.x_train), data.y_train)
        answers = prepare_teacher(model, data).logits.argmax(1)
        assert np.array_equal(answers, model.predict(flat(data.x_train)))


@pytest.mark.parametrize(("classes", "each"), [(2, 20), (3, 15), (10, 10), (26, 8), (100, 5)])
def test_noise_in_a_weak_teacher_is_not_taken_for_a_swap(classes, each):
    y = np.arange(classes * each) % classes
    data, rng = Dataset.from_arrays(y, y, y, y), np.random.default_rng(0)
    for _ in range(30):
        teacher = 1.5 * np.eye(classes)[y] + rng.normal(size=(len(y), classes))
        with (
            pytest.warns()
            if np.bincount(y, teacher.argmax(1) == y).min() == 0 and each >= 10
            else nullcontext()
        ):
            same(prepare_teacher(teacher, data).logits, teacher)


def test_a_teacher_that_never_finds_a_class_warns(data, logits):
    with pytest.warns(UserWarning, match="every sample of .'eight'. wrong"):
        prepare_teacher(logits - 50 * np.eye(10)[0], data)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda z: z[:, [1, 0, *range(2, 10)]], "'eight' as 'five', 'five' as 'eight'"),
        (lambda z: np.roll(z, 1, axis=1), "another order"),
        (
            lambda z: (z + 6 * np.random.default_rng(0).normal(size=z.shape))[:, [1, 0, *range(2, 10)]],
            "order",
        ),
        (lambda z: z[:, :9], "9 output.*10 classes"),
        (lambda z: z.argmax(1), "1 output"),
        (lambda z: z[1:], "rows"),
        (lambda z: Teacher(z[1:]), "rows"),
        (lambda z: Teacher(z[:, 1:]), "9 output"),
        (lambda z: np.random.default_rng(0).permutation(z), "no better than chance"),
        (lambda z: np.where(z == z[3, 3], np.nan, z), "NaN or infinite values, first in row 3"),
        (lambda z: 1 / (1 + np.exp(-z)), "sigmoid"),
        (lambda z: z * 255, "scale"),
        (lambda z: z / 255, "scale"),
        (lambda z: {"logits": z}, "cannot read a dict"),
        (lambda z: LogisticRegression(), "fitted classifier"),
        (lambda z: LinearRegression().fit(z, z), "fitted classifier"),
        (lambda z: GaussianNB().fit(z, z.argmax(1)), "10 features"),
        (lambda z: GaussianNB().fit(np.eye(10, 64), list("abcdefghij")), "classes that the data lacks"),
        (lambda z: keras.Sequential([keras.Input((28, 28, 1)), keras.layers.Flatten()]), "inputs of shape"),
        (lambda z: "missing.npy", "no file"),
    ],
)
def test_mistakes_get_one_line(data, logits, spoil, message):
    with pytest.raises(ValueError, match=message) as error:
        prepare_teacher(spoil(logits), data)
    assert "\n" not in str(error.value)


def test_inputs_on_another_scale(data, linear):
    bytes_tree = DecisionTreeClassifier(random_state=0).fit(255 * flat(data.x_train), data.y_train)
    unbiased = lambda x: flat(x) @ linear.coef_.T / 255  # noqa: E731  (right on x, but only confident on 255·x)
    for teacher in bytes_tree, unbiased, as_keras(linear, [keras.layers.Dense(10)], scale=1 / 255):
        with pytest.raises(ValueError, match=r"another scale.*\[0, 255\]"):
            prepare_teacher(teacher, data)
    wine = Dataset.from_arrays(*load_wine(return_X_y=True))
    model = LogisticRegression().fit(StandardScaler().fit_transform(wine.x_train), wine.y_train)
    with pytest.raises(ValueError, match="another scale.*standardised"):
        prepare_teacher(model, wine)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "other", "floor"), [("mnist", "fashion-mnist", 0.98), ("fashion-mnist", "mnist", 0.89)]
)
def test_shipped_teachers_pass_on_their_own_data_only(name, other, floor):
    data = load_data(name, 600)
    answers = prepare_teacher(name, data).function(data.x_test[:2000]).argmax(1)
    assert np.mean(answers == data.y_test[:2000]) > floor
    with pytest.raises(ValueError, match="The teacher"):
        prepare_teacher(other, data)
