"""Data sets: the two built in, and a reader's own."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._support.checks import between, whole_number
from .arrays import MAX_CLASSES, as_inputs, as_labels, class_name, in_order
from .images import read_image_folder
from .readers import Arrays, idx_files, read_idx, read_npz

ASSETS = Path(__file__).parents[1] / "assets"
BUILT_IN = {
    "mnist": tuple("0123456789"),
    "fashion-mnist": (
        *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
        *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    ),
}
DEFAULT_TRAIN, EMBEDDED_TRAIN, FULL_TRAIN = 10_000, 12_000, 60_000


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Inputs and labels, in three parts. Make one with `load_data` or `Dataset.from_arrays`.

    Inputs are float32: images (n, height, width, channels) in [0, 1], or a table (n, features), raw.
    Labels are 0 … k − 1, and index `class_names`. The validation part may be empty. `feature_names`
    are the columns of the DataFrame that a table came from, if it did.
    """

    x_train: np.ndarray
    y_train: np.ndarray
    x_val: np.ndarray
    y_val: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    class_names: tuple[str, ...]
    feature_names: tuple[str, ...] = ()
    pixel_scale: float | None = None
    held_out: bool = False

    @classmethod
    def from_arrays(
        cls,
        x: Any,
        y: Any,
        x_test: Any = None,
        y_test: Any = None,
        *,
        x_val: Any = None,
        y_val: Any = None,
        test_size: float = 0.2,
        val_size: float = 0.0,
        seed: int = 0,
    ) -> "Dataset":
        """A data set from arrays, lists, DataFrames or Series.

        Args:
            x: A table (n, features) on any scale, or images (n, height, width[, channels]). Pixels
                in [0, 1] are kept; others are divided by 255, or by 65,535 if they are uint16.
            y: Strings or whole numbers, as a list or a column, or one-hot rows: 2 to 100 classes,
                which are numbered in sorted order (a one-hot DataFrame keeps its columns' order).
            x_test, y_test: The test set. Without one, `test_size` of each class is split off.
            x_val, y_val: The validation set. Without one, `val_size` of each class is split off:
                none unless you ask, so ask if you will choose among settings.
            seed: Fixes the split, which shuffles the rows. With no split they keep their order.

        >>> data = Dataset.from_arrays(np.arange(20).reshape(10, 2), ["dog", "cat"] * 5)
        >>> data.class_names, data.x_train.shape, sorted(data.y_test.tolist())
        (('cat', 'dog'), (8, 2), [0, 1])
        """
        columns = list(x.columns) if isinstance(x, pd.DataFrame) else []
        parts = {"train": _pair(x, y, "", columns)}
        inputs, labels = parts["train"]
        shares = {}
        for part, given, share in ("test", (x_test, y_test), test_size), ("val", (x_val, y_val), val_size):
            if (given[0] is None) != (given[1] is None):
                raise ValueError(f"Give both x_{part} and y_{part}, or neither.")
            if given[0] is not None:
                parts[part] = _pair(*given, f"_{part}", columns)
            elif between(f"{part}_size", share, 0, 0.9):
                shares[part] = share
            elif part == "test":
                raise ValueError("test_size must be above 0, unless you give x_test and y_test.")
        names = _classes(y, labels)
        if shares:
            split = _split(labels, shares, np.random.default_rng(whole_number("seed", seed, 0)))
            parts |= {part: (inputs[rows], labels[rows]) for part, rows in split.items()}
        arrays = []
        for part in "train", "val", "test":
            samples, classes = parts.get(part, (inputs[:0].copy(), labels[:0]))
            if samples.shape[1:] != inputs.shape[1:]:
                raise ValueError(
                    f"x_{part} has samples of shape {samples.shape[1:]}; x has {inputs.shape[1:]}."
                )
            if unknown := sorted(set(classes) - set(names)):
                raise ValueError(f"y_{part} has classes that the training set lacks: {unknown[:5]}.")
            arrays += [samples, pd.Index(names).get_indexer(classes).astype("int64")]
        return cls(*arrays, names, tuple(map(str, columns)))  # type: ignore[call-arg, arg-type]

    def __repr__(self) -> str:
        sizes = f"train={len(self.x_train)}, val={len(self.x_val)}, test={len(self.x_test)}"
        return f"Dataset({sizes}, shape={self.x_train.shape[1:]}, classes={len(self.class_names)})"


def load_data(
    name: str | Path = "mnist", n_train: int | None = None, *, image_size: int | tuple[int, int] | None = None
) -> Dataset:
    """A built-in data set, or your own from a path.

    Args:
        name: "mnist", "fashion-mnist", or the path of
            an `.npz` with `x` and `y`, or `x_train`, `y_train` and perhaps `_val` and `_test` pairs;
            a folder of IDX files named as MNIST's, KMNIST's or EMNIST's are, gzipped or not; or
            a folder of images with a subfolder for each class, or `train/`, `val/` and `test/` such folders.
            Your own data go through `Dataset.from_arrays`, so are split the same way every time.
        n_train: Keep the first so many training samples: all of your own, or 10,000 of a built-in
            set, unless given. A built-in set validates on its training images 10,000 to 11,999, or on
            none if `n_train` reaches into those. Past 12,000 it is read from the IDX files in
            `$QKDLIB_DATA/<name>/` if that variable is set, and otherwise downloaded.
        image_size: The side, or (height, width), that a folder's images are stretched to. The
            default is their commonest size, shrunk to at most 64 pixels a side.

    >>> load_data("fashion-mnist", n_train=600)
    Dataset(train=600, val=2000, test=10000, shape=(28, 28, 1), classes=10)
    """
    n_train = None if n_train is None else whole_number("n_train", n_train)
    path, built_in = Path(name).expanduser(), isinstance(name, str) and name in BUILT_IN
    if not built_in and not (str(name) and path.exists()):
        raise ValueError(
            f"There is no data set {str(name)!r}. Give {', '.join(BUILT_IN)}, or a path that exists."
        )
    files = idx_files(path) if not built_in and path.is_dir() else {}
    if not built_in and path.is_dir() and not files:
        arrays = read_image_folder(path, image_size)
    elif image_size is not None:
        raise ValueError("image_size is only for a folder of image files. Leave it out.")
    elif built_in:
        return _built_in(str(name), n_train or DEFAULT_TRAIN)
    elif files:
        arrays = {key: read_idx(file) for key, file in files.items()}
    elif path.suffix.lower() == ".npz":
        arrays = read_npz(path)
    else:
        raise ValueError(
            f"{path} is not an .npz file or a folder. Read it yourself, and use Dataset.from_arrays."
        )
    if "x_train" not in arrays or "y_train" not in arrays:
        raise ValueError(
            f"{path} needs training inputs and labels (x_train, y_train); it has {sorted(arrays)}."
        )
    rest: dict[str, Any] = {key: array for key, array in arrays.items() if not key.endswith("train")}
    data = Dataset.from_arrays(arrays["x_train"], arrays["y_train"], **rest)
    return data if n_train is None else _first(data, n_train)


def _built_in(name: str, n_train: int) -> Dataset:
    if n_train > FULL_TRAIN:
        raise ValueError(f"n_train is {n_train:,}, but {name} has {FULL_TRAIN:,} training images.")
    arrays = read_npz(ASSETS / f"{name}.npz")
    if n_train > EMBEDDED_TRAIN:
        full = _full_training_set(name)
        if (found := min(map(len, full.values()))) < n_train:
            raise ValueError(f"n_train is {n_train:,}, but this copy of {name} has only {found:,} images.")
        if not all(np.array_equal(full[key][:EMBEDDED_TRAIN], arrays[key]) for key in full):
            raise ValueError(f"The files for {name} hold other images. Give their folder as a path instead.")
        arrays |= full
    val = slice(DEFAULT_TRAIN, EMBEDDED_TRAIN) if n_train <= DEFAULT_TRAIN else slice(0)
    parts: list[Any] = []
    for source, rows in ("train", slice(n_train)), ("train", val), ("test", slice(None)):
        images, labels = arrays[f"x_{source}"][rows], arrays[f"y_{source}"][rows]
        parts += [np.divide(images[..., None], 255, dtype="float32"), labels.astype("int64")]
    return Dataset(*parts, BUILT_IN[name])  # type: ignore[call-arg, arg-type]


def _full_training_set(name: str) -> Arrays:
    remedy = (
        f"Put train-images-idx3-ubyte.gz and train-labels-idx1-ubyte.gz in FOLDER/{name}/ and set "
        f"QKDLIB_DATA=FOLDER, or ask for at most {EMBEDDED_TRAIN:,} images."
    )
    if root := os.environ.get("QKDLIB_DATA"):
        files = idx_files(Path(root, name).expanduser())
        if not {"x_train", "y_train"} <= set(files):
            raise ValueError(f"QKDLIB_DATA is set, but {Path(root, name)} lacks the training files. {remedy}")
        return {key: read_idx(files[key]) for key in ("x_train", "y_train")}
    from ..backend import keras

    try:
        (images, labels), _ = getattr(keras.datasets, name.replace("-", "_")).load_data()
    except Exception as error:  # Keras raises a bare Exception when it cannot connect
        raise ValueError(f"Could not download {name}. {remedy}") from error
    return {"x_train": images, "y_train": labels}


def _pair(x: Any, y: Any, suffix: str, columns: list) -> tuple[np.ndarray, np.ndarray]:
    if columns and isinstance(x, pd.DataFrame) and list(x.columns) != columns:
        if odd := set(x.columns) ^ set(columns):
            raise ValueError(
                f"x and x{suffix} must have the same columns; only one has {sorted(map(str, odd))}."
            )
        x = x[columns]
    inputs, labels = as_inputs(x, f"x{suffix}"), as_labels(y, f"y{suffix}")
    if len(inputs) != len(labels):
        raise ValueError(f"x{suffix} has {len(inputs)} samples, but y{suffix} has {len(labels)} labels.")
    return inputs, labels


def _classes(y: Any, labels: np.ndarray) -> tuple[str, ...]:
    names = in_order(labels)
    if isinstance(y, pd.DataFrame) and y.shape[1] > 1:
        names = tuple(name for name in map(class_name, y.columns) if name in names)
    if len(names) == 1:
        raise ValueError(f"The labels have only one class, {names[0]!r}. A classifier needs at least two.")
    if len(names) > MAX_CLASSES:
        raise ValueError(
            f"The labels have {len(names)} classes; the limit is {MAX_CLASSES}. Merge or drop some."
        )
    return names


def _split(labels: np.ndarray, shares: dict[str, float], rng: np.random.Generator) -> Arrays:
    """The rows of each part: its share of every class, and at least one. Training gets the rest."""
    part, place = np.full(len(labels), "train"), np.zeros(len(labels))
    for name in in_order(labels):
        rows = rng.permutation(np.flatnonzero(labels == name))
        held = [key for key, share in shares.items() for _ in range(max(1, round(share * len(rows))))]
        if len(held) >= len(rows):
            raise ValueError(
                f"Class {name!r} has {len(rows)} sample(s), too few to hold {len(held)} out and still train. "
                "Add samples, drop the class, or give a test set."
            )
        part[rows[: len(held)]] = held
        for group in (
            rows[: len(held)],
            rows[len(held) :],
        ):  # spread evenly, so that any first n are stratified
            place[group] = (np.arange(len(group)) + rng.random(len(group))) / len(group)
    order = np.argsort(place)
    return {key: order[part[order] == key] for key in ("train", *shares)}


def _first(data: Dataset, n_train: int) -> Dataset:
    if n_train > len(data.x_train):
        raise ValueError(
            f"n_train is {n_train:,}, but there are only {len(data.x_train):,} training samples."
        )
    if lost := [name for k, name in enumerate(data.class_names) if k not in data.y_train[:n_train]]:
        raise ValueError(
            f"The first {n_train} samples lack the classes {lost[:5]}. Raise n_train, or shuffle."
        )
    return replace(data, x_train=data.x_train[:n_train].copy(), y_train=data.y_train[:n_train])
