"""Every kind of teacher, and the mistakes that would otherwise be silent."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, softmax
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from qkdlib import Dataset, load_data, load_teacher
from qkdlib.backend import keras
from qkdlib.inference import predict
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
    data = Dataset.from_arrays(x, y, x[:1] + 1, y[:1])
    same(prepare_teacher(model, data).logits, model.decision_function(backwards)[:, [2, 0, 1]])


def test_two_classes_from_one_output(data):
    x, y = flat(data.x_train), data.y_train < 5
    two = Dataset.from_arrays(x, y, x[:1] + 1, y[:1])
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
    for teacher in weak, np.log(0.9 * one_hot + 0.01), 255 * logits:
        same(prepare_teacher(teacher, data).logits, teacher.astype("float32"))
    for model in GaussianNB(), make_pipeline(StandardScaler(), SGDClassifier(random_state=0)):
        model.fit(flat(data.x_train), data.y_train)
        answers = prepare_teacher(model, data).logits.argmax(1)
        assert np.array_equal(answers, model.predict(flat(data.x_train)))


def test_a_teacher_that_is_right_but_unsure_is_used_as_it_is_and_says_so(data, linear, logits):
    boosted = AdaBoostClassifier(n_estimators=30, random_state=0).fit(flat(data.x_train), data.y_train)
    small = 0.2 * np.eye(10)[data.y_train]
    for teacher, expected in [
        (boosted, np.log(boosted.predict_proba(flat(data.x_train)))),
        (lambda x: linear.decision_function(flat(x)) / 255, logits / 255),  # as a ReLU network for 255·x is
        (small, small),
    ]:
        with pytest.warns(UserWarning, match=r"teach little.*\[0, 255\]"):
            same(prepare_teacher(teacher, data).logits, expected)


def test_fractions_that_do_not_sum_to_one_are_divided_by_their_sum(data, logits):
    sigmoids = 1 / (1 + np.exp(3 - logits))
    with pytest.warns(UserWarning, match="divided by its sum"):
        result = prepare_teacher(sigmoids, data).logits
    np.testing.assert_allclose(softmax(result, 1), sigmoids / sigmoids.sum(1, keepdims=True), atol=1e-5)


def test_names_that_differ_are_matched_by_place_only_if_the_labels_agree(data, linear, logits):
    same(prepare_teacher(as_keras(linear, [Head(list("abcdefghij"))]), data).logits, logits)
    with pytest.raises(ValueError, match="made for other data.*'a'.*'eight'"):
        prepare_teacher(as_keras(linear, [Head(list("abcdefghij"))], np.roll(np.arange(10), 1)), data)


def test_numbers_may_be_names_or_places():
    x, y = load_wine(return_X_y=True)
    hot = pd.get_dummies(y)[[2, 0, 1]]
    data = Dataset.from_arrays(x, hot, x[:1] + 1, hot[:1])
    for labels in y, data.y_train:
        assert (
            np.mean(prepare_teacher(GaussianNB().fit(x, labels), data).logits.argmax(1) == data.y_train)
            > 0.95
        )


@pytest.mark.parametrize("shape", [(64, 1), (None, 1), (1, 64), (1, 64, 1)])
def test_axes_of_length_one_do_not_matter(data, linear, logits, shape):
    table = replace(data, x_train=flat(data.x_train))
    rows = keras.layers.Reshape((-1, 1))
    model = keras.Sequential([keras.Input(shape), rows, keras.layers.Conv1D(10, 64)])  # gives (n, 1, 10)
    model.set_weights([linear.coef_.T[:, None], linear.intercept_])
    same(prepare_teacher(model, table).logits, logits)


def test_several_outputs(data, linear, logits):
    x = keras.Input((64,))
    last = keras.layers.Dense(10, name="logits")
    z = last(x)
    last.set_weights([linear.coef_.T, linear.intercept_])
    features, other = keras.layers.Dense(7)(x), keras.layers.Dense(10)(x)
    for outputs in {"digit": z}, {"a": other, "logits": z}, {"a": features, "b": z}, [other, z]:
        same(prepare_teacher(keras.Model(x, outputs), data).logits, logits)
    for teacher in {"logits": logits}, lambda x: (flat(x), logits), logits.tolist(), list(logits):
        same(prepare_teacher(teacher, data).logits, logits)
    with pytest.raises(ValueError, match="2 of them could be.*Name the right one"):
        prepare_teacher(keras.Model(x, {"a": other, "b": z}), data)
    second = keras.Input((64,))
    with pytest.raises(ValueError, match="takes 2 inputs"):
        prepare_teacher(keras.Model([x, second], x + second), data)


def test_the_function_agrees_with_the_logits_after_the_model_has_changed(data, linear):
    model = as_keras(linear, [keras.layers.Dense(10)])
    prepared = prepare_teacher(model, data)
    model.set_weights([0 * weight for weight in model.get_weights()])
    same(prepared.function(data.x_train[:5]), prepared.logits[:5])
    assert not model.get_weights()[0].any()


def test_a_float64_table_reaches_the_teacher_whole(data, logits):
    times = replace(data, x_train=1.7e9 + np.arange(len(logits), dtype="float64")[:, None])
    same(prepare_teacher(lambda x: logits[(x[:, 0] - 1.7e9).astype(int)], times).logits, logits)


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "wrap"), [("float32", lambda z: z), ("float64", SimpleNamespace)])
def test_a_pytorch_module(data, linear, logits, dtype, wrap):
    torch = pytest.importorskip("torch")

    class Net(torch.nn.Sequential):
        def forward(self, x):
            assert not torch.is_grad_enabled()
            z = super().forward(x)
            return wrap(logits=z) if wrap is SimpleNamespace else z

    net = Net(torch.nn.Dropout(0.5), torch.nn.Conv2d(1, 10, 8), torch.nn.Flatten()).to(getattr(torch, dtype))
    net[1].weight.data[:] = torch.tensor(linear.coef_.reshape(10, 1, 8, 8))
    net[1].bias.data[:] = torch.tensor(linear.intercept_)
    net[2].eval()
    prepared = prepare_teacher(net, data)
    same(prepared.logits, logits)
    same(prepared.function(data.x_train[:1]), logits[:1])
    assert [module.training for module in net.modules()] == [True, True, True, False]
    wrong = torch.nn.Conv2d(3, 10, 8)
    with pytest.raises(ValueError, match=r"cannot take inputs of shape \(\d+, 1, 8, 8\).*Pass a function"):
        prepare_teacher(wrong, data)
    assert wrong.training


def test_pytorch_is_not_imported_for_other_teachers(data, logits, monkeypatch):
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    prepare_teacher(lambda x: logits, data)
    assert "torch" not in sys.modules


def test_a_teacher_that_never_finds_a_class_warns(data, logits):
    with pytest.warns(UserWarning, match="every sample of .'eight'. wrong"):
        prepare_teacher(logits - 50 * np.eye(10)[0], data)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda z: z[:, [1, 0, *range(2, 10)]], "'eight' as 'five', 'five' as 'eight'"),
        (lambda z: np.roll(z, 1, axis=1), "another order"),
        (
            lambda z: (z + 3 * np.random.default_rng(0).normal(size=z.shape))[:, [1, 0, *range(2, 10)]],
            "order",
        ),
        (lambda z: np.roll(z + 8 * np.random.default_rng(0).normal(size=z.shape), 1, axis=1), "made for"),
        (lambda z: 0 * z, "same output"),
        (lambda z: 0 * z + z[0], "same output"),
        (lambda z: np.r_[z[:200], z[201:], z[-1:]], "out of step with the samples by 1.*about row (19|20)"),
        (lambda z: np.r_[z[:200], z[200:400][::-1], z[400:]], "seem shuffled"),
        (lambda z: z[:, :9], "9 output.*10 classes"),
        (lambda z: z.argmax(1), "1 output"),
        (lambda z: z[1:], "rows"),
        (lambda z: Teacher(z[1:]), "rows"),
        (lambda z: Teacher(z[:, 1:]), "9 output"),
        (lambda z: np.random.default_rng(0).permutation(z), "no better than chance"),
        (lambda z: np.where(z == z[3, 3], np.nan, z), "NaN or infinite values, first in row 3"),
        (lambda z: object(), "cannot read"),
        (lambda z: LogisticRegression(), "fitted classifier"),
        (lambda z: LinearRegression().fit(z, z), "fitted classifier"),
        (lambda z: GaussianNB().fit(z, z.argmax(1)), "10 features"),
        (lambda z: GaussianNB().fit(np.eye(10, 64), list("abcdefghij")), "made for other data"),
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
    for teacher in bytes_tree, as_keras(linear, [keras.layers.Dense(10)], scale=1 / 255):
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
    data = load_data(name, 2000)
    answers = prepare_teacher(name, data).function(data.x_test[:2000]).argmax(1)
    assert np.mean(answers == data.y_test[:2000]) > floor
    network = load_teacher(other)
    for teacher in other, network, predict(network, data.x_train).logits:
        with pytest.raises(ValueError, match="made for other data") as error:
            prepare_teacher(teacher, data)
        assert "Reorder" not in str(error.value)


@pytest.mark.parametrize("seed", range(5))
def test_a_teacher_that_weighs_a_rare_class_is_not_told_to_rescale(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(100, 10, (3000, 2))
    wear = x.sum(1) + rng.normal(0, 13, 3000)
    data = Dataset.from_arrays(x[:2000], wear[:2000] > np.quantile(wear, 0.95))
    model = LogisticRegression(class_weight="balanced").fit(x[2000:], wear[2000:] > np.quantile(wear, 0.95))
    assert np.mean(prepare_teacher(model, data).logits.argmax(1) == data.y_train) < 0.9
