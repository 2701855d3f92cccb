"""The steps from what a reader has in memory to the arrays of a `Dataset`."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .arrays import MAX_CLASSES, NO_LABEL, as_inputs, as_labels, check_channels_last, class_name, table_dtype
from .columns import describe, encode, named
from .pixels import on_one_scale


def paired(x: Any, y: Any, suffix: str) -> tuple[Any, pd.Categorical]:
    """A table with names, text or gaps stays a DataFrame for now, and anything else becomes an array."""
    labels = as_labels(y, f"y{suffix}")
    inputs = named(pd.DataFrame(x), f"x{suffix}") if _needs_columns(x) else as_inputs(x, f"x{suffix}")
    if len(inputs) != len(labels):
        raise ValueError(f"x{suffix} has {len(inputs)} samples, but y{suffix} has {len(labels)} labels.")
    if all(isinstance(each, pd.Series | pd.DataFrame) for each in (x, y)) and not x.index.equals(y.index):
        raise ValueError(
            f"x{suffix} and y{suffix} have different indexes. Give y{suffix}.loc[x{suffix}.index] to pair "
            f"them by index, or y{suffix}.to_numpy() to pair them by position."
        )
    return inputs, labels


def _needs_columns(x: Any) -> bool:
    if isinstance(x, pd.DataFrame):
        return True
    if isinstance(x, list) and len({len(row) if isinstance(row, list | tuple) else 0 for row in x}) == 1:
        x = np.asarray(x) if np.ndim(x[0]) < 2 else x
    if not (isinstance(x, np.ndarray | pd.Series) and x.ndim in (1, 2) and x.size):
        return False
    if x.dtype.kind not in "biuf":
        return x.dtype.kind != "c" and not np.ndim(next(iter(np.ravel(x))))
    return bool(pd.isna(x).any()) or max(-float(x.min()), float(x.max())) >= 2**53


def as_numbers(inputs: dict[str, Any], training: Any, has_names: bool) -> tuple[dict[str, np.ndarray], dict]:
    """Every part on one scale, or in one encoding; and the fields of the `Dataset` that say which."""
    first = inputs["train"]
    for part, x in inputs.items():
        if has_names and isinstance(x, pd.DataFrame) and (odd := set(x) ^ set(first)):
            raise ValueError(f"x and x_{part} must have the same columns; only one has {sorted(odd)}.")
        if x.shape[1:] != first.shape[1:]:
            raise ValueError(f"x_{part} has samples of shape {x.shape[1:]}; x has {first.shape[1:]}.")
    if first.ndim > 2:
        check_channels_last("x", first.shape)
        inputs, scale = on_one_scale(inputs)
        return inputs, {"pixel_scale": scale}
    if not any(isinstance(x, pd.DataFrame) for x in inputs.values()):
        dtype = table_dtype(list(inputs.values()))
        return {part: np.asarray(table, dtype) for part, table in inputs.items()}, {}
    names = list(first) if has_names else list(map(str, range(first.shape[1])))
    frames = {
        part: x if has_names and isinstance(x, pd.DataFrame) else pd.DataFrame(x).set_axis(names, axis=1)
        for part, x in inputs.items()
    }
    columns, dtype = describe(list(frames.values()), training)
    features = tuple(feature for column in columns for feature in column.features)
    encoded = {part: encode(columns, frame, dtype) for part, frame in frames.items()}
    return encoded, {"columns": columns, "feature_names": features}


def classes_of(y: Any, labels: dict[str, pd.Categorical], given: Sequence[Any] | None) -> tuple[str, ...]:
    found = {
        part: [name for name in each.categories if part != "train" or name != NO_LABEL]
        for part, each in labels.items()
    }
    names = tuple(found["train"] or found.get("test", []))
    if given is not None:
        names = tuple(dict.fromkeys(class_name(name, "class_names") for name in given))
    elif isinstance(y, pd.DataFrame) and y.shape[1] > 1:
        names = tuple(name for name in map(class_name, y.columns) if name in names)
    marked = int(np.sum(labels["train"] == NO_LABEL)) if y is not None else 0
    rename = f" A label of {NO_LABEL} marks a sample as unlabelled; if it is a class, give it another name."
    if len(names) < 2:
        problem = (
            f"only one class, {names[0]!r}. A classifier needs two" if names else "no class. Give class_names"
        )
        raise ValueError(f"The labels have {problem}.{rename * bool(marked)}")
    if len(names) > MAX_CLASSES:
        raise ValueError(
            f"The labels have {len(names)} classes; the limit is {MAX_CLASSES}. Merge or drop some."
        )
    for part, own in found.items():
        if unknown := sorted(set(own) - set(names) | {NO_LABEL} & {*own, *names}):
            source = "the training set" if given is None else "class_names"
            raise ValueError(
                f"y_{part} has classes that {source} lacks: {unknown[:5]}.{rename * (NO_LABEL in unknown)}"
            )
    if marked:
        warnings.warn(f"{marked:,} samples are left for a teacher to label.{rename}", stacklevel=3)
    return names
