"""Data sets: the two built in, and a reader's own."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._support.checks import between, whole_number
from .arrays import as_inputs
from .assembly import as_numbers, classes_of, paired
from .built_in import ASSETS as ASSETS
from .built_in import BUILT_IN, DEFAULT_TRAIN, read_built_in
from .columns import Column, encode
from .folders import read_folder
from .parts import check_unseen, split, take
from .pixels import common_white, scaled
from .readers import read_npz
from .tables import SUFFIXES, read_labelled


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Inputs and labels, in three parts. Make one with `load_data` or `Dataset.from_arrays`.

    Inputs are images (n, height, width, channels) in [0, 1], or a table (n, features), raw. They are
    float32, except for a table that float32 would blur, which is float64. Labels are 0 … k − 1, and
    index `class_names`; a training label of −1 marks a sample that only a teacher can label. The validation
    part may be empty. If a table came with names, `columns` say how each was encoded, and `feature_names`
    name the columns of `x_train`. `pixel_scale` is the raw pixel value that became 1, and None for a table.
    `held_out` says that qkdlib split the test part off your samples.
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
    columns: tuple[Column, ...] = ()

    def __post_init__(self) -> None:
        for part, lowest in ("train", -1), ("val", 0), ("test", 0):
            x, y = getattr(self, f"x_{part}"), np.asarray(getattr(self, f"y_{part}"))
            if len(x) != len(y) or (len(y) and not lowest <= y.min() <= y.max() < len(self.class_names)):
                raise ValueError(
                    f"y_{part} must hold a class's number for each of x_{part}. Use from_arrays."
                )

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
        class_names: Sequence[Any] | None = None,
    ) -> "Dataset":
        """A data set from arrays, lists, DataFrames or Series.

        Args:
            x: A table (n, features) on any scale, or images (n, height, width[, channels]). Pixels
                in [0, 1] are kept; others are divided by the first of 255, 1,023, 4,095, 16,383
                and 65,535 that no pixel of any part exceeds. In a table, text becomes a column of 0 and 1
                for each category, and a date becomes seconds. A gap among numbers gets the training rows'
                mean, and a further column marks it.
            y: Strings or whole numbers, as a list or a column, or one-hot rows: 2 to 100 classes,
                which are numbered in sorted order (a one-hot DataFrame keeps its columns' order).
                −1 is no class: it marks a sample without a label. None marks them all.
            x_test, y_test: The test set, which must not repeat the training set. Without one,
                `test_size` of each class is split off: a fifth, unless given.
            x_val, y_val: The validation set. Without one, `val_size` of each class is split off:
                none unless you ask, so ask if you will choose among settings.
            seed: Fixes the split, which shuffles the rows: 0, unless given. With no split they keep
                their order.
            class_names: The classes in your order, which you must give if there are no labels.

        >>> data = Dataset.from_arrays(np.arange(20).reshape(10, 2), ["dog", "cat"] * 5)
        >>> data.class_names, data.x_train.shape, sorted(data.y_test.tolist())
        (('cat', 'dog'), (8, 2), [0, 1])
        """
        inputs, labels, shares = {}, {}, {}
        inputs["train"], labels["train"] = paired(x, np.full(len(x), -1) if y is None else y, "")
        for part, given, share in ("test", (x_test, y_test), test_size), ("val", (x_val, y_val), val_size):
            if (given[0] is None) != (given[1] is None):
                raise ValueError(f"Give both x_{part} and y_{part}, or neither.")
            if given[0] is not None:
                if share:
                    raise ValueError(f"{part}_size has no effect when you give x_{part}. Leave one out.")
                inputs[part], labels[part] = paired(*given, f"_{part}")
            elif size := between(f"{part}_size", 0.2 * (part == "test") if share is None else share, 0, 0.9):
                shares[part] = size
            elif part == "test":
                raise ValueError("test_size must be above 0, unless you give x_test and y_test.")
        if seed is not None and not shares:
            raise ValueError("seed has no effect when nothing is split off. Leave it out.")
        names = classes_of(y, labels, class_names)
        rng = np.random.default_rng(whole_number("seed", seed or 0, 0))
        rows = split(labels["train"], shares, rng) if shares else {}
        training = np.full(len(labels["train"]), not rows)
        training[rows.get("train", [])] = True
        inputs, facts = as_numbers(inputs, training, isinstance(x, pd.DataFrame))
        for part in list(inputs)[1:]:
            check_unseen(inputs["train"], inputs[part], part)
        numbers = {part: each.set_categories(names).codes.astype("int64") for part, each in labels.items()}
        inputs |= {part: take(inputs["train"], rows[part]) for part in rows}
        numbers |= {part: numbers["train"][rows[part]] for part in rows}
        arrays: list[Any] = []
        for part in "train", "val", "test":
            arrays += [inputs.get(part, inputs["train"][:0].copy()), numbers.get(part, np.zeros(0, "int64"))]
        return cls(*arrays, names, held_out="test" in shares, **facts)  # type: ignore[call-arg, arg-type, misc]

    def first(self, n_train: int) -> "Dataset":
        """The same data with only the first so many training samples."""
        if whole_number("n_train", n_train) > len(self.x_train):
            raise ValueError(
                f"n_train is {n_train:,}, but there are only {len(self.x_train):,} training samples."
            )
        if lost := [
            self.class_names[k] for k in np.setdiff1d(self.y_train, self.y_train[:n_train]) if k >= 0
        ]:
            raise ValueError(
                f"The first {n_train} samples lack the classes {lost[:5]}. Raise n_train, or shuffle."
            )
        return replace(self, x_train=self.x_train[:n_train].copy(), y_train=self.y_train[:n_train])

    def labelled(self) -> "Dataset":
        """The same data without the training samples that have no label."""
        known = self.y_train >= 0
        return (
            self if known.all() else replace(self, x_train=self.x_train[known], y_train=self.y_train[known])
        )

    def with_unlabelled(self, x: Any) -> "Dataset":
        """The same data with more training samples, which have no label. They are read as the others were."""
        if isinstance(x, pd.DataFrame) and self.columns:
            x = encode(self.columns, x, str(self.x_train.dtype), "unlabelled")
        x = as_inputs(x, "unlabelled")
        if x.shape[1:] != self.x_train.shape[1:]:
            raise ValueError(
                f"unlabelled has samples of shape {x.shape[1:]}; the data's are {self.x_train.shape[1:]}."
            )
        x = scaled(x, common_white(x, self.pixel_scale, "unlabelled")) if x.ndim == 4 else x
        x_train = np.concatenate([self.x_train, x], dtype=self.x_train.dtype)
        return replace(self, x_train=x_train, y_train=np.append(self.y_train, np.full(len(x), -1)))

    def __repr__(self) -> str:
        sizes = f"train={len(self.x_train)}, val={len(self.x_val)}, test={len(self.x_test)}"
        sizes += f", unlabelled={count}" if (count := np.sum(self.y_train < 0)) else ""
        return f"Dataset({sizes}, shape={self.x_train.shape[1:]}, classes={len(self.class_names)})"


def load_data(
    name: str | Path = "mnist",
    n_train: int | None = None,
    *,
    image_size: int | tuple[int, int] | None = None,
    val_size: float = 0.0,
    label: str | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
) -> Dataset:
    """A built-in data set, or your own from a path.

    Args:
        name: "mnist", "fashion-mnist", or the path of a CSV, TSV or Excel table;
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
        val_size: The share of each class of your own data to split off for validation.
        label: The column of a table that has the classes.
        ignore: Columns of a table to leave out, such as an identifier.
        categorical: Columns of a table to read as text, although they look like numbers.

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
    is_table = not built_in and path.is_file() and path.suffix.lower() in SUFFIXES
    if (label is not None or ignore or categorical) and not is_table:
        raise ValueError("label, ignore and categorical are only for a CSV, TSV or Excel table.")
    if not built_in and path.is_dir():
        arrays, scale, note = read_folder(path, image_size)
    elif image_size is not None:
        raise ValueError("image_size is only for a folder of image files. Leave it out.")
    elif built_in and val_size:
        raise ValueError("A built-in set has its own validation images. Leave val_size out.")
    elif built_in:
        parts = read_built_in(str(name), n_train or DEFAULT_TRAIN)
        return Dataset(*parts, BUILT_IN[str(name)], pixel_scale=255.0)  # type: ignore[call-arg, arg-type, misc]
    elif path.suffix.lower() == ".npz":
        arrays = read_npz(path)
    elif is_table:
        x, y = read_labelled(path, label, *([c] if isinstance(c, str) else c for c in (ignore, categorical)))
        arrays = {"x_train": x, "y_train": y}
    else:
        raise ValueError(
            f"{path} is no folder, .npz, .csv, .tsv or .xlsx. Save it as one, or use Dataset.from_arrays."
        )
    if "x_train" not in arrays or "y_train" not in arrays:
        raise ValueError(
            f"{path} needs training inputs and labels (x_train, y_train); it has {sorted(arrays)}."
        )
    rest: dict[str, Any] = {key: array for key, array in arrays.items() if not key.endswith("train")}
    data = Dataset.from_arrays(arrays["x_train"], arrays["y_train"], val_size=val_size, **rest)
    data = data if n_train is None else data.first(n_train)
    if note:
        warnings.warn(note, stacklevel=2)
    return replace(data, pixel_scale=scale or data.pixel_scale)
