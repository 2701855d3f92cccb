"""The built-in data sets, and a reader's own arrays."""

import gzip
import subprocess
import sys

import idx2numpy
import numpy as np
import pandas as pd
import pytest

from qkdlib import Dataset, load_data
from qkdlib.data import ASSETS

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
    assert (data.x_train.min(), data.x_train.max()) == (0, 1)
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
    data = Dataset.from_arrays(X, labels, X, labels)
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
    data = Dataset.from_arrays(table, Y, table[list("cab")], Y)
    assert np.array_equal(data.x_test, X) and data.feature_names == ("a", "b", "c")


@pytest.mark.parametrize("shape", [(20, 5, 7), (20, 5, 7, 3)])
@pytest.mark.parametrize(
    ("white", "kind"), [(255, "uint8"), (255, "float64"), (1, "float32"), (65_535, "uint16")]
)
def test_images_end_in_the_unit_range(shape, white, kind):
    pixels = np.random.default_rng(0).integers(6, size=shape)
    images = (pixels * white / 5).astype(kind)
    data = Dataset.from_arrays(images, Y, images, Y)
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
        ([np.where(X == 7, np.nan, X), Y], "NaN or infinite values, first in row 2"),
        ([np.where(X == 7, -np.inf, X), Y], "NaN or infinite"),
        ([X * 1e300, Y], "NaN or infinite"),
        ([pd.DataFrame(X).convert_dtypes().mask(X == 7), Y], "NaN"),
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
        ([pd.DataFrame({"town": ["a"] * 20}), Y], "town"),
        ([X * 1j, Y], "real numbers"),
        ([X, Y, X], "both x_test and y_test"),
        ([X, Y, X[:, :2], Y], "x_test has samples of shape"),
        ([X, Y, X, Y + 1], "training set lacks"),
        ([-np.ones((20, 4, 4)), Y], "Rescale"),
        ([np.ones((20, 3, 8, 8)), Y], "channels first"),
        ([np.broadcast_to(0, (10**7, 28, 28)), Y], "past the limit"),
        ([np.broadcast_to(0, (20, 2000, 2000)), Y], "past the limit"),
    ],
)
def test_bad_arrays_get_one_line(arguments, message):
    with pytest.raises(ValueError, match=message) as error:
        Dataset.from_arrays(*arguments)
    assert "\n" not in str(error.value)
