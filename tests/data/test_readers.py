"""Data sets in .npz and IDX files."""

import gzip
import io
import struct
import tracemalloc
import zipfile

import idx2numpy
import numpy as np
import pytest

from qkdlib import load_data
from qkdlib.data.idx import read_idx
from qkdlib.data.readers import read_npy

X = np.random.default_rng(0).integers(256, size=(20, 4, 6), dtype="uint8")
Y = np.arange(20, dtype="uint8") // 10 + 1


def test_npz_with_and_without_parts(tmp_path):
    np.savez(tmp_path / "whole.npz", X=X, y=Y)
    np.savez(
        tmp_path / "parts.npz", x_train=X, y_train=Y, x_val=~X[:2], y_val=Y[:2], x_test=~X[5:], y_test=Y[5:]
    )
    assert (
        repr(load_data(tmp_path / "whole.npz", 4))
        == "Dataset(train=4, val=0, test=4, shape=(4, 6, 1), classes=2)"
    )
    data = load_data(str(tmp_path / "parts.npz"))
    np.testing.assert_allclose(data.x_test[..., 0] * 255, ~X[5:], atol=1e-4)
    assert len(data.x_val) == 2 and data.class_names == ("1", "2")
    for n_train, message in (21, "only 20"), (10, "lack the classes"):
        with pytest.raises(ValueError, match=message):
            load_data(tmp_path / "parts.npz", n_train)


@pytest.mark.parametrize(
    ("prefix", "test", "zipped"), [("", "t10k", False), ("emnist-letters-", "test", True)]
)
def test_idx_folder(tmp_path, prefix, test, zipped):
    for part, rows in ("train", slice(None)), (test, slice(7, 13)):
        for kind, array in ("images-idx3", X), ("labels-idx1", Y):
            content = idx2numpy.convert_to_string(array[rows] // (1 + (array is X and part == test)))
            file = tmp_path / f"{prefix}{part}-{kind}-ubyte{'.gz' * zipped}"
            file.write_bytes(gzip.compress(content) if zipped else content)
    (tmp_path / "mapping.txt").write_text("1 65")
    with pytest.warns(UserWarning, match="1 other file.*mapping.txt"):
        data = load_data(tmp_path)
    np.testing.assert_allclose(data.x_train[..., 0] * 255, X, atol=1e-4)
    assert data.y_test.tolist() == [0, 0, 0, 1, 1, 1]
    (tmp_path / "other-train-images-idx3-ubyte").touch()
    with pytest.raises(ValueError, match="several data sets"):
        load_data(tmp_path)


def npy_header(shape):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return buffer.getvalue()


CLAIM = struct.pack(">4B3I", 0, 0, 8, 3, 10**6, 28, 28) + bytes(100)


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_idx, CLAIM, "truncated"),
        (read_idx, gzip.compress(CLAIM, mtime=0), "truncated"),
        (read_idx, struct.pack(">4B3I", 0, 0, 8, 3, *[2**32 - 1] * 3), "past the limit"),
        (read_idx, gzip.compress(idx2numpy.convert_to_string(X), mtime=0)[:200], "Cannot read"),
        (read_idx, b"<html>Not found</html>", "does not start like one"),
        (read_idx, b"", "does not start like one"),
        (read_npy, npy_header((10**8, 5)), "truncated"),
        (read_npy, npy_header((10**8, 500)), "past the limit"),
        (read_npy, b"1,2,3\n4,5,6\n", "Cannot read"),
    ],
    ids=range(9),
)
def test_damaged_files_are_refused_before_allocating(tmp_path, read, content, message):
    (tmp_path / "file").write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            read(tmp_path / "file")
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_wrong_archives(tmp_path):
    np.savez(tmp_path / "pickled.npz", x=X, y=Y.astype(object))
    np.savez(tmp_path / "unnamed.npz", X, Y)
    np.savez(tmp_path / "unlabelled.npz", x=X)
    np.savez(tmp_path / "extra.npz", x=X, y=Y, x_holdout=~X)
    np.savez(tmp_path / "half.npz", x=X, y=Y, test_images=~X)
    np.savez(tmp_path / "twice.npz", x=X, y=Y, X_train=X)
    np.savez(tmp_path / "repeat.npz", x=X, y=Y, x_test=X, y_test=Y)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "unnamed.npz").read_bytes()[:300])
    (tmp_path / "table.json").touch()
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("x.npy", npy_header((10**8, 5)))
    for name, message in {
        "pickled.npz": "pickled objects",
        "unnamed.npz": "arr_0",
        "unlabelled.npz": "inputs and labels",
        "extra.npz": "'x_holdout' would go unused",
        "half.npz": "both x_test and y_test",
        "twice.npz": "keep one",
        "repeat.npz": "training samples too",
        "cut.npz": "Cannot read",
        "huge.npz": "truncated",
        "table.json": "from_arrays",
    }.items():
        with pytest.raises(ValueError, match=message):
            load_data(tmp_path / name)


@pytest.mark.parametrize(
    "names",
    [
        "X_train y_train X_valid y_valid X_test y_test",
        "train_images train_labels val_images val_labels test_images test_labels",
        "trainX trainY validationX validationY testX testY",
    ],
)
def test_usual_names_in_an_npz(tmp_path, names):
    arrays = [X, Y[:, None], ~X[:3], Y[:3, None], ~X[3:], Y[3:, None]]
    np.savez(tmp_path / "data.npz", **dict(zip(names.split(), arrays)))
    data = load_data(tmp_path / "data.npz")
    assert repr(data) == "Dataset(train=20, val=3, test=17, shape=(4, 6, 1), classes=2)"
    assert data.pixel_scale == 255 and not data.held_out


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("beside", [False, True])
def test_idx_files_in_folders_of_their_own_names(tmp_path, beside):
    arrays = {"train-images-idx3": X, "train-labels-idx1": Y, "t10k-images-idx3": ~X, "t10k-labels-idx1": Y}
    for name, array in arrays.items():
        (tmp_path / f"{name}-ubyte").mkdir()
        for file in [f"{name}-ubyte/{name}-ubyte", f"{name.replace('-idx', '.idx')}-ubyte"][: 1 + beside]:
            (tmp_path / file).write_bytes(idx2numpy.convert_to_string(array))
    assert repr(load_data(tmp_path)) == "Dataset(train=20, val=0, test=20, shape=(4, 6, 1), classes=2)"
    for name, message in ("train-images-idx3-ubyte.gz", "differ"), ("more-images-idx3-ubyte", "not named"):
        (tmp_path / name).write_bytes(gzip.compress(idx2numpy.convert_to_string(~X)))
        with pytest.raises(ValueError, match=message):
            load_data(tmp_path)
        (tmp_path / name).unlink()
