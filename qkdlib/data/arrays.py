"""Whatever a reader has in memory, as checked numbers and named labels."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

Arrays = dict[str, np.ndarray]  # x_train and y_train, and perhaps x_val, y_val, x_test and y_test

PARTS = {"train": "train", "training": "train", "test": "test", "testing": "test", "t10k": "test"}
PARTS |= {"val": "val", "valid": "val", "validation": "val", "dev": "val"}
MAX_VALUES = 10**9  # in one array: 4 GB as float32
MAX_SAMPLE_VALUES = 2**20  # in one sample: the student's first layer has 128 weights for each
MAX_CLASSES = 100
NO_LABEL = "-1"  # as in scikit-learn


def check_size(name: str, shape: Sequence[int]) -> None:
    """Refuse an array of this shape if it is past the limits. Call it before allocating."""
    if math.prod(shape) > MAX_VALUES:
        raise ValueError(
            f"{name} has shape {tuple(shape)}, past the limit of {MAX_VALUES:,} values. "
            "Use fewer or smaller samples."
        )


def check_inputs_size(name: str, shape: Sequence[int]) -> None:
    """The same for a stack of samples, each of which has a limit too."""
    check_size(name, shape)
    if math.prod(shape[1:]) > MAX_SAMPLE_VALUES:
        raise ValueError(
            f"{name} has samples of shape {tuple(shape[1:])}, past the limit of {MAX_SAMPLE_VALUES:,} "
            "values each. Shrink them."
        )


def as_inputs(values: Any, name: str = "x") -> np.ndarray:
    """A table (n, features) or images (n, height, width, channels), finite and on their own scale.

    >>> as_inputs([[[0, 255], [51, 0]]]).shape
    (1, 2, 2, 1)
    """
    array = _numbers(values, name)
    if not array.size:
        raise ValueError(f"{name} is empty: its shape is {array.shape}.")
    if not 1 <= array.ndim <= 4:
        raise ValueError(
            f"{name} must be a table (n, features) or images (n, height, width[, channels]); "
            f"got shape {array.shape}."
        )
    array = array[..., None] if array.ndim in (1, 3) else array
    low, high = float(array.min()), float(array.max())
    if not max(abs(low), abs(high)) <= float(np.finfo("float32").max):  # NaN fails this too
        with np.errstate(over="ignore"):
            row = np.argmin(np.isfinite(array.astype("float32")).reshape(len(array), -1).all(1))
        raise ValueError(f"{name} has NaN or infinite values, first in row {row}. Fill them in or drop them.")
    return array


def check_channels_last(name: str, shape: Sequence[int]) -> None:
    """A last axis longer than RGBA's is channels only if the images are square, or it is the shortest."""
    height, width, channels = shape[1:]
    if channels > 4 and not (height == width not in (1, 3) or channels < min(height, width)):
        raise ValueError(
            f"{name} has shape {tuple(shape)}, which looks like channels first. "
            f"Use np.moveaxis({name}, 1, -1), or pad the images to a square if their channels are last."
        )


def table_dtype(tables: Sequence[np.ndarray]) -> str:
    """float32, unless it would change a column of whole numbers, or blur one by 0.1% of its spread.

    >>> table_dtype([np.array([[0.1], [0.2]])]), table_dtype([np.array([[1.7e9], [1.7e9 + 5]])])
    ('float32', 'float64')
    """
    for start in range(0, tables[0].shape[1], 64):  # a few columns at a time, to bound the memory
        block = np.concatenate([table[:, start : start + 64] for table in tables], dtype="float64")
        if (error := block - block.astype("float32")).any():
            noticeable = np.maximum(1e-3 * block.std(0), 1e-14 * abs(block).max(0))  # or float64's noise
            if np.where((block == block.round()).all(0), error.any(0), np.ptp(error, 0) > noticeable).any():
                return "float64"
    return "float32"


def as_labels(values: Any, name: str = "y") -> pd.Categorical:
    """The name of each sample's class, from a list, a column, or one-hot rows.

    >>> as_labels([[7.0], [3.0]]).tolist(), as_labels([[0, 1], [1, 0]]).tolist()
    (['7', '3'], ['1', '0'])
    """
    if isinstance(getattr(values, "dtype", None), pd.CategoricalDtype) and not pd.isna(values).any():
        codes, distinct = pd.factorize(values)
        return as_labels([v if np.isscalar(v) else str(v) for v in distinct], name)[codes]
    array = (
        values
        if isinstance(values, np.ndarray)
        else np.asarray(values, None if hasattr(values, "dtype") else object)
    )
    if not array.size:
        raise ValueError(f"{name} is empty.")
    if np.ma.is_masked(array) or pd.isna(array).any():
        raise ValueError(f"{name} has missing labels (NaN or None). Drop those samples.")
    if array.ndim == 2 and array.shape[1] > 1:
        hot = array == 1
        if not ((hot | (array == 0)).all() and (hot.sum(1) == 1).all()):
            raise ValueError(f"{name} has {array.shape[1]} columns but is not one-hot. Give one label a row.")
        array = np.asarray(getattr(values, "columns", range(array.shape[1])))[hot.argmax(1)]
    if array.shape[1:] not in ((), (1,)) or not array.ndim or not np.isscalar(array.flat[0]):
        raise ValueError(f"{name} must hold one label for each sample; got shape {array.shape}.")
    codes, distinct = pd.factorize(
        array.ravel() if array.dtype.kind in "biu" else array.ravel().astype(object)
    )
    names = [class_name(label, name) for label in distinct]
    if blank := [label for label in names if label.strip().lower() in ("", "nan", "<na>")]:
        raise ValueError(f"{name} has missing labels, written {blank[0]!r}. Drop those samples.")
    if len({label.strip() for label in names}) < len(set(names)):
        raise ValueError(f"{name} has labels that differ only in the spaces around them. Strip those.")
    return pd.Categorical(names, in_order(names))[codes]


def class_name(label: Any, name: str = "y") -> str:
    """A label as text, the same for 3, 3.0, "3" and b"3", and however an accent is encoded."""
    if isinstance(label, float | np.floating):
        if not float(label).is_integer():
            raise ValueError(f"{name} holds {label}, which is no class. Use whole numbers or strings.")
        return str(int(label))
    return unicodedata.normalize("NFC", label.decode() if isinstance(label, bytes) else str(label))


def in_order(names: Iterable[str]) -> tuple[str, ...]:
    """The distinct names, sorted: by value if all are whole numbers.

    >>> in_order(["10", "9", "-1", "9"])
    ('-1', '9', '10')
    """
    distinct = sorted(set(names))
    numeric = all(name.removeprefix("-").isdecimal() for name in distinct)
    return tuple(sorted(distinct, key=int) if numeric else distinct)


def _numbers(values: Any, name: str) -> np.ndarray:
    if hasattr(values, "shape"):
        check_inputs_size(name, values.shape)
    elif isinstance(values, list | tuple) and values:
        check_inputs_size(name, (len(values), *np.asarray(values[0], object).shape))
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values. Fill them in or drop them.")
    if hasattr(values, "toarray"):  # a sparse matrix
        values = values.toarray()
    try:
        array = np.asarray(values)
        array = np.array(array.tolist(), "float64") if array.dtype == object else array
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name} must hold numbers, and every sample must have the same shape.") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers; got {array.dtype.name}.")
    return array
