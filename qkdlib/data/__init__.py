"""Data sets: the two built in, and a reader's own."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._support.checks import between, whole_number
from .arrays import MAX_CLASSES, as_inputs, as_labels, check_channels_last, class_name, in_order, table_dtype
from .built_in import ASSETS as ASSETS
from .built_in import BUILT_IN, DEFAULT_TRAIN, read_built_in
from .folders import read_folder
from .parts import check_unseen, split
from .pixels import on_one_scale
from .readers import read_npz


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Inputs and labels, in three parts. Make one with `load_data` or `Dataset.from_arrays`.

    Inputs are images (n, height, width, channels) in [0, 1], or a table (n, features), raw. They are
    float32, except for a table that float32 would blur, which is float64. Labels are 0 … k − 1, and
    index `class_names`. The validation part may be empty. `feature_names` are the columns of the
    DataFrame that a table came from, if it did. `pixel_scale` is the raw pixel value that became 1, and
    None for a table. `held_out` says that qkdlib split the test part off your samples.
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
        test_size: float | None = None,
        val_size: float = 0.0,
        seed: int | None = None,
    ) -> "Dataset":
        """A data set from arrays, lists, DataFrames or Series.

        Args:
            x: A table (n, features) on any scale, or images (n, height, width[, channels]). Pixels
                in [0, 1] are kept; others are divided by the first of 255, 1,023, 4,095, 16,383
                and 65,535 that no pixel of any part exceeds.
            y: Strings or whole numbers, as a list or a column, or one-hot rows: 2 to 100 classes,
                which are numbered in sorted order (a one-hot DataFrame keeps its columns' order).
            x_test, y_test: The test set, which must not repeat the training set. Without one,
                `test_size` of each class is split off: a fifth, unless given.
            x_val, y_val: The validation set. Without one, `val_size` of each class is split off:
                none unless you ask, so ask if you will choose among settings.
            seed: Fixes the split, which shuffles the rows: 0, unless given. With no split they keep
                their order.

        >>> data = Dataset.from_arrays(np.arange(20).reshape(10, 2), ["dog", "cat"] * 5)
        >>> data.class_names, data.x_train.shape, sorted(data.y_test.tolist())
        (('cat', 'dog'), (8, 2), [0, 1])
        """
        columns = list(x.columns) if isinstance(x, pd.DataFrame) else []
        inputs, labels, shares = {}, {}, {}
        inputs["train"], labels["train"] = _pair(x, y, "", columns)
        for part, given, share in ("test", (x_test, y_test), test_size), ("val", (x_val, y_val), val_size):
            if (given[0] is None) != (given[1] is None):
                raise ValueError(f"Give both x_{part} and y_{part}, or neither.")
            if given[0] is not None:
                if share:
                    raise ValueError(f"{part}_size has no effect when you give x_{part}. Leave one out.")
                inputs[part], labels[part] = _pair(*given, f"_{part}", columns)
                if (shape := inputs[part].shape[1:]) != (expected := inputs["train"].shape[1:]):
                    raise ValueError(f"x_{part} has samples of shape {shape}; x has {expected}.")
            elif size := between(f"{part}_size", 0.2 * (part == "test") if share is None else share, 0, 0.9):
                shares[part] = size
            elif part == "test":
                raise ValueError("test_size must be above 0, unless you give x_test and y_test.")
        names, scale = _classes(y, labels["train"]), None
        if inputs["train"].ndim == 2:
            dtype = table_dtype(list(inputs.values()))
            inputs = {part: np.asarray(table, dtype) for part, table in inputs.items()}
        else:
            check_channels_last("x", inputs["train"].shape)
            inputs, scale = on_one_scale(inputs)
        for part in list(inputs)[1:]:
            if unknown := sorted(set(labels[part]) - set(names)):
                raise ValueError(f"y_{part} has classes that the training set lacks: {unknown[:5]}.")
            check_unseen(inputs["train"], inputs[part], part)
        if shares:
            rng = np.random.default_rng(0 if seed is None else whole_number("seed", seed, 0))
            rows = split(labels["train"], shares, rng)
            inputs |= {part: inputs["train"][rows[part]] for part in rows}
            labels |= {part: labels["train"][rows[part]] for part in rows}
        elif seed is not None:
            raise ValueError("seed has no effect when nothing is split off. Leave it out.")
        arrays: list[Any] = []
        for part in "train", "val", "test":
            classes = pd.Index(names).get_indexer(labels.get(part, [])).astype("int64")
            arrays += [inputs.get(part, inputs["train"][:0].copy()), classes]
        return cls(*arrays, names, tuple(map(str, columns)), scale, "test" in shares)  # type: ignore[call-arg, arg-type]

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
            One warning counts the files in a folder that were passed over.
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
    scale, note = None, ""
    if not built_in and path.is_dir():
        arrays, scale, note = read_folder(path, image_size)
    elif image_size is not None:
        raise ValueError("image_size is only for a folder of image files. Leave it out.")
    elif built_in:
        parts = read_built_in(str(name), n_train or DEFAULT_TRAIN)
        return Dataset(*parts, BUILT_IN[str(name)], pixel_scale=255.0)  # type: ignore[call-arg, arg-type, misc]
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
    data = data if n_train is None else _first(data, n_train)
    if note:
        warnings.warn(note, stacklevel=2)
    return replace(data, pixel_scale=scale or data.pixel_scale)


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
    if all(isinstance(each, pd.Series | pd.DataFrame) for each in (x, y)) and not x.index.equals(y.index):
        raise ValueError(
            f"x{suffix} and y{suffix} have different indexes. Give y{suffix}.loc[x{suffix}.index] to pair "
            f"them by index, or y{suffix}.to_numpy() to pair them by position."
        )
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
