"""Whatever a reader has in memory, as float32 inputs and named labels."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

MAX_VALUES = 10**9  # in one array: 4 GB as float32
MAX_SAMPLE_VALUES = 2**20  # in one sample: the student's first layer has 128 weights for each
MAX_CLASSES = 100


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
    """A float32 table (n, features), raw, or images (n, height, width, channels) in [0, 1].

    >>> as_inputs([[[0, 255], [51, 0]]]).shape, float(as_inputs([[[0, 255], [51, 0]]]).max())
    ((1, 2, 2, 1), 1.0)
    """
    array = _numbers(values, name)
    if not array.size:
        raise ValueError(f"{name} is empty: its shape is {array.shape}.")
    if not 1 <= array.ndim <= 4:
        raise ValueError(
            f"{name} must be a table (n, features) or images (n, height, width[, channels]); "
            f"got shape {array.shape}."
        )
    if array.ndim == 4 and array.shape[1] in (1, 3) and array.shape[3] > 4:
        raise ValueError(
            f"{name} has shape {array.shape}, with the channels first. Use np.moveaxis({name}, 1, -1)."
        )
    array = array[..., None] if array.ndim in (1, 3) else array
    low, high = float(array.min()), float(array.max())
    if not max(abs(low), abs(high)) <= float(np.finfo("float32").max):  # NaN fails this too
        with np.errstate(over="ignore"):
            row = np.argmin(np.isfinite(array.astype("float32")).reshape(len(array), -1).all(1))
        raise ValueError(f"{name} has NaN or infinite values, first in row {row}. Fill them in or drop them.")
    if array.ndim == 2 or (low >= 0 and high <= 1):
        return np.asarray(array, "float32")
    if low > -1e-3 and high < 1 + 1e-3:  # rounding, from a resize or a change of colour space
        return np.clip(array, 0, 1).astype("float32", copy=False)
    white = 65_535 if array.dtype == np.uint16 else 255
    if low < 0 or not 2 <= high <= white:
        raise ValueError(
            f"The pixels of {name} run from {low:.3g} to {high:.3g}. Rescale them to [0, 1] or [0, 255]."
        )
    return np.divide(array, white, dtype="float32")


def as_labels(values: Any, name: str = "y") -> np.ndarray:
    """The name of each sample's class, from a list, a column, or one-hot rows.

    >>> as_labels([[7.0], [3.0]]).tolist(), as_labels([[0, 1], [1, 0]]).tolist()
    (['7', '3'], ['1', '0'])
    """
    array = values if isinstance(values, np.ndarray) else np.asarray(values, object)
    if not array.size:
        raise ValueError(f"{name} is empty.")
    if pd.isna(array).any():
        raise ValueError(f"{name} has missing labels (NaN or None). Drop those samples.")
    if array.ndim == 2 and array.shape[1] > 1:
        hot = array == 1
        if not ((hot | (array == 0)).all() and (hot.sum(1) == 1).all()):
            raise ValueError(f"{name} has {array.shape[1]} columns but is not one-hot. Give one label a row.")
        array = np.asarray(getattr(values, "columns", range(array.shape[1])))[hot.argmax(1)]
    if array.shape[1:] not in ((), (1,)) or not array.ndim or not np.isscalar(array.flat[0]):
        raise ValueError(f"{name} must hold one label for each sample; got shape {array.shape}.")
    codes, distinct = pd.factorize(array.ravel().astype(object))
    return np.array([class_name(label, name) for label in distinct], object)[codes]


def class_name(label: Any, name: str = "y") -> str:
    """A label as text, the same for 3, 3.0, "3" and b"3"."""
    if isinstance(label, float | np.floating):
        if not float(label).is_integer():
            raise ValueError(f"{name} holds {label}, which is no class. Use whole numbers or strings.")
        return str(int(label))
    return label.decode() if isinstance(label, bytes) else str(label)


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
    if isinstance(values, pd.DataFrame):
        if text := [column for column, kind in values.dtypes.items() if kind.kind not in "biuf"]:
            raise ValueError(
                f"{name} has columns that are not numbers: {text}. Drop them, or use pd.get_dummies."
            )
        return values.to_numpy("float64", na_value=np.nan)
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
