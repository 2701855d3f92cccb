"""The built-in data sets, and a reader's own arrays."""

import gzip
import subprocess
import sys

import idx2numpy
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import datasets

from qkdlib import Dataset, load_data
from qkdlib.data import ASSETS, check_unseen

X = np.arange(60.0).reshape(20, 3)
Y = np.arange(20) % 2


@pytest.mark.parametrize(
    ("name", "first", "mean", "test_counts"),
    [
        ("mnist", [5, 0, 4, 1, 9], 0.13066, [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]),
        ("fashion-mnist", [9, 0, 0, 3, 0], 0.28604, [1000] * 10),
    ],
)
def test_embedded_data_are_the_published_ones(name, first, mean, test_counts):
    data = load_data(name)
    assert data.x_train.shape == (10_000, 28, 28, 1) and data.x_train.dtype == np.float32
    assert (data.x_train.min(), data.x_train.max(), data.pixel_scale, data.held_out) == (0, 1, 255, False)
    assert data.x_train.mean() == pytest.approx(mean, abs=2e-3)
    assert data.y_train[:5].tolist() == first and np.bincount(data.y_test).tolist() == test_counts


def test_validation_never_overlaps_training():
    small, large = load_data("mnist", 600), load_data("mnist", 12_000)
    assert np.array_equal(small.x_train, large.x_train[:600])
    assert np.array_equal(small.x_val, large.x_train[10_000:])
    assert len(large.x_val) == len(load_data("mnist", 10_001).y_val) == 0


def test_loading_data_does_not_import_tensorflow():
    code = "import sys, qkdlib; qkdlib.load_data('mnist', 10); sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.fixture(scope="module")
def longer():
    """A stand-in for the full training set: the embedded images, and 50 more."""
    with np.load(ASSETS / "mnist.npz") as arrays:
        return [np.concatenate([arrays[f"{a}_train"], arrays[f"{a}_test"][:50]]) for a in "xy"]


def test_more_images_come_from_the_data_folder(longer, tmp_path, monkeypatch):
    monkeypatch.setenv("QKDLIB_DATA", str(tmp_path))
    with pytest.raises(ValueError, match="lacks the training files"):
        load_data("mnist", 12_050)
    for name in "mnist", "fashion-mnist":
        (tmp_path / name).mkdir()
        idx2numpy.convert_to_file(str(tmp_path / name / "train-images-idx3-ubyte"), longer[0])
        labels = gzip.compress(idx2numpy.convert_to_string(longer[1]))
        (tmp_path / name / "train-labels-idx1-ubyte.gz").write_bytes(labels)
    data = load_data("mnist", 12_050)
    assert np.array_equal(data.x_train[12_000:], data.x_test[:50])
    with pytest.raises(ValueError, match="only 12,050"):
        load_data("mnist", 12_051)
    with pytest.raises(ValueError, match="other images"):
        load_data("fashion-mnist", 12_050)


def test_more_images_are_otherwise_downloaded(longer, monkeypatch):
    from qkdlib.backend import keras

    def offline():
        raise Exception("URL fetch failure")

    monkeypatch.delenv("QKDLIB_DATA", raising=False)
    monkeypatch.setattr(keras.datasets.mnist, "load_data", lambda: (longer, None))
    monkeypatch.setattr(keras.datasets.fashion_mnist, "load_data", offline)
    assert np.array_equal(load_data("mnist", 12_050).y_train, longer[1])
    with pytest.raises(ValueError, match="Could not download fashion-mnist.*QKDLIB_DATA"):
        load_data("fashion-mnist", 60_000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mnist", 0], "n_train"),
        (["mnist", 60_001], "60,000"),
        (["minst"], "no data set"),
        ([""], "no data set"),
    ],
)
def test_bad_requests(arguments, message):
    with pytest.raises(ValueError, match=message):
        load_data(*arguments)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (np.array(["café", "$x_1"])[1 - Y], ("$x_1", "café")),
        (np.array([9, 10])[Y].tolist(), ("9", "10")),
        (np.array([9.0, 10.0])[Y][:, None], ("9", "10")),
        (np.array([b"a", b"b"])[Y], ("a", "b")),
        (Y == 1, ("False", "True")),
        (np.eye(2)[Y], ("0", "1")),
        (pd.Series(np.array(["a", "b"])[Y], index=range(20, 0, -1), dtype="category"), ("a", "b")),
        (pd.DataFrame({"kind": np.array(["a", "b"])[Y]}), ("a", "b")),
        (pd.DataFrame({"z": Y == 0, "a": Y == 1}), ("z", "a")),
    ],
)
def test_every_form_of_label(labels, names):
    data = Dataset.from_arrays(X, labels, X + 100, labels)
    assert data.class_names == names
    assert data.y_train.tolist() == data.y_test.tolist() == Y.tolist()


@pytest.mark.parametrize(
    "form", [np.array, np.ndarray.tolist, pd.DataFrame, lambda x: pd.DataFrame(x).convert_dtypes()]
)
def test_tables_stay_raw_and_in_order(form):
    data = Dataset.from_arrays(form(1e4 * X - 7), Y, form(X), Y)
    assert data.x_train.dtype == np.float32 and np.array_equal(data.x_train, 1e4 * X - 7)


def test_a_series_is_one_feature_and_columns_match_by_name():
    assert Dataset.from_arrays(pd.Series(X[:, 0]), Y).x_train.shape == (16, 1)
    table = pd.DataFrame(X, columns=list("abc"))
    data = Dataset.from_arrays(table, Y, table[list("cab")] + 100, Y)
    assert np.array_equal(data.x_test, X + 100) and data.feature_names == ("a", "b", "c")


@pytest.mark.parametrize("shape", [(20, 5, 7), (20, 5, 7, 3)])
@pytest.mark.parametrize(
    ("white", "kind"), [(255, "uint8"), (255, "float64"), (1, "float32"), (65_535, "uint16")]
)
def test_images_end_in_the_unit_range(shape, white, kind):
    pixels = np.random.default_rng(0).integers(6, size=shape)
    images = (pixels * white / 5).astype(kind)
    data = Dataset.from_arrays(images, Y, images[:, ::-1], Y)
    assert data.x_train.dtype == np.float32
    np.testing.assert_allclose(data.x_train, pixels.reshape(20, 5, 7, -1) / 5, atol=1e-6)


def test_the_split_is_stratified_seeded_and_complete():
    y = np.repeat([0, 1, 2], [100, 50, 3])
    x = np.arange(len(y))
    data, again, other = (Dataset.from_arrays(x, y, val_size=0.1, seed=seed) for seed in (1, 1, 2))
    assert np.bincount(data.y_test).tolist() == [20, 10, 1] and np.bincount(data.y_val).tolist() == [10, 5, 1]
    rows = np.concatenate([data.x_train, data.x_val, data.x_test]).ravel().astype(int)
    assert sorted(rows) == x.tolist()
    assert np.array_equal(y[rows], np.concatenate([data.y_train, data.y_val, data.y_test]))
    assert np.array_equal(data.x_train, again.x_train) and set(data.x_test.flat) != set(other.x_test.flat)
    assert abs(np.sum(data.y_train[:30] == 0) - 20) <= 1
    assert len(Dataset.from_arrays(x, y).x_val) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([np.where(X == 7, np.nan, X / 60)[:, None], Y], "NaN or infinite values, first in row 2"),
        ([np.where(X == 7, -np.inf, X), Y], "infinite in row 2"),
        ([X * 1e300, Y], "infinite"),
        ([pd.DataFrame(X).convert_dtypes().mask(X % 3 == 1), Y], "only gaps"),
        ([[], []], "empty"),
        ([X, np.zeros(20)], "only one class"),
        ([X, Y[:19]], "20 samples, but y has 19"),
        ([X, Y + 0.5], "no class"),
        ([X, ["a", None] * 10], "missing labels"),
        ([X, ["a", np.nan] * 10], "missing labels"),
        ([X, np.ones((20, 2))], "not one-hot"),
        ([X, [2, *Y[1:]]], "Class '2' has 1 sample"),
        ([np.arange(202), np.arange(202) // 2], "101 classes"),
        ([[[1, 2], [3]], [0, 1]], "same shape"),
        ([pd.DataFrame({"town": ["1,234"] * 20}), Y], "town"),
        ([X * 1j, Y], "real numbers"),
        ([X, Y, X], "both x_test and y_test"),
        ([X, Y, X[:, :2], Y], "x_test has samples of shape"),
        ([X, Y, X, Y + 1], "training set lacks"),
        ([-np.ones((20, 4, 4)), Y], "Rescale"),
        ([np.full((20, 4, 4), 255.4), Y], "Rescale"),
        ([np.full((20, 4, 4), 70_000), Y], "Rescale"),
        ([np.full((20, 4, 4), 200.0), Y, np.ones((20, 4, 4)), Y], "only 0.0 and 1.0"),
        *[([np.ones((20, c, 8, w)), Y], "channels first") for c in (1, 2, 3, 4, 5, 13) for w in (8, 12)],
        *[([X, ["a", blank] * 10], "missing labels") for blank in ("", " ", "nan", "NaN", b"nan", "<NA>")],
        ([X, ["a", "b", "a ", "b"] * 5], "spaces"),
        ([X, np.ma.masked_equal(np.arange(20) % 3, 2)], "missing labels"),
        ([np.ma.masked_equal(X, 7), Y], "masked"),
        ([pd.DataFrame(X), pd.Series(Y)[::-1]], "different indexes"),
        ([2**60 + np.arange(20), Y], "Even float64"),
        ([pd.DataFrame({"a": X[:, 0], "id": 2**60 + np.arange(20)}), Y], "column 'id'"),
        ([[[0.5, 2**70 + k] for k in range(20)], Y], "Even float64"),
        ([X, Y, X, Y], "20 of the 20 test samples"),
        ([np.broadcast_to(0, (10**7, 28, 28)), Y], "past the limit"),
        ([np.broadcast_to(0, (20, 2000, 2000)), Y], "past the limit"),
    ],
)
def test_bad_arrays_get_one_line(arguments, message):
    with pytest.raises(ValueError, match=message) as error:
        Dataset.from_arrays(*arguments)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "options", [{"test_size": 0.3}, {"seed": 1}, {"x_val": X + 200, "y_val": Y, "val_size": 0.1}]
)
def test_arguments_without_effect_are_refused(options):
    with pytest.raises(ValueError, match="has no effect"):
        Dataset.from_arrays(X, Y, X + 100, Y, **options)


def test_held_out_says_who_made_the_test_part():
    assert Dataset.from_arrays(X, Y, x_val=X + 100, y_val=Y).held_out
    assert not Dataset.from_arrays(X, Y, X + 100, Y, val_size=0.2, seed=1).held_out


@pytest.mark.parametrize("shape", [(8, 8, 2), (8, 12, 4), (8, 12, 6), (5, 5, 200), (3, 9, 1)])
def test_channels_last_pass(shape):
    assert Dataset.from_arrays(np.zeros((20, *shape)), Y).x_train.shape[1:] == shape


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(2, 65_535), st.sampled_from(["uint16", ">u2", "int64", "float32"]), st.booleans())
def test_one_scale_for_all_parts_keeps_every_level(peak, kind, peak_in_test):
    bright, dark = np.linspace(0, peak, 120).round().reshape(20, 2, 3), np.arange(120).reshape(20, 2, 3) % 3
    train, test = (dark, bright) if peak_in_test else (bright, dark)
    data = Dataset.from_arrays(train.astype(kind), Y, test.astype(kind), Y)
    assert data.pixel_scale == min(2**bits - 1 for bits in (8, 10, 12, 14, 16) if peak < 2**bits)
    for x, raw in (data.x_train, train), (data.x_test, test):
        assert np.array_equal(np.rint(x[..., 0] * data.pixel_scale), raw)


def test_a_dark_part_of_bytes_is_dark_and_scaled_floats_are_kept():
    bright, ones = np.full((20, 2, 2), 255, "uint8"), np.ones((20, 2, 2), "uint8")
    data = Dataset.from_arrays(bright, Y, ones, Y, x_val=ones / 2, y_val=Y)
    assert (data.x_test.max(), data.x_val.max()) == (np.float32(1 / 255), 0.5)
    assert Dataset.from_arrays(ones, Y).pixel_scale == 1 and Dataset.from_arrays(X, Y).pixel_scale is None


@pytest.mark.parametrize(
    "column", [1_700_000_000 + 5 * np.arange(20), 1.7e9 + np.arange(20) / 3, 1 + 1e-7 * np.arange(20)]
)
def test_a_table_that_float32_would_blur_is_float64(column):
    data = Dataset.from_arrays(pd.DataFrame({"a": X[:, 0], "b": column}), Y)
    assert data.x_train.dtype == data.x_val.dtype == data.x_test.dtype == np.float64
    assert sorted([*data.x_train[:, 1], *data.x_test[:, 1]]) == column.tolist()


def test_nanosecond_times_pass_while_they_can_be_told_apart():
    assert Dataset.from_arrays(17 * 10**17 + (10**9 + 1) * np.arange(20), Y).x_train.dtype == np.float64


def test_ordinary_tables_stay_float32():
    constants = np.c_[np.full(20, 0.1), np.where(Y, 0.1 + 0.2, 0.3), X]
    for x, y in (
        datasets.load_wine(return_X_y=True),
        datasets.load_breast_cancer(return_X_y=True),
        datasets.make_blobs(random_state=0),
        (constants, Y),
    ):
        assert Dataset.from_arrays(x, y).x_train.dtype == np.float32


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.integers(1, 12), st.integers(2, 5), st.integers(5, 1000), st.integers(1, 1000), st.integers(0, 99))
def test_fresh_samples_of_a_discrete_table_pass(columns, values, n_train, n_test, seed):
    rng = np.random.default_rng(seed)
    x = rng.choice(values, (n_train + n_test, columns), p=rng.dirichlet(np.ones(values)))
    check_unseen(x[:n_train], x[n_train:])


def test_repeats_of_the_training_set_are_refused():
    x = np.random.default_rng(0).normal(size=(600, 3))
    twice = np.repeat(x, 2, axis=0)
    for train, test in (x, x[::-1]), (x, x[:5]), (x[:100], x[:150]), (x[:500], x[300:]), (twice, twice):
        with pytest.raises(ValueError, match="are training samples too"):
            check_unseen(train, test)
    check_unseen(x[:500], x[490:])
    check_unseen(x[:9], x[:9])  # an example, too small for any result
    with pytest.raises(ValueError, match="val samples"):
        Dataset.from_arrays(X, Y, x_val=X, y_val=Y)
