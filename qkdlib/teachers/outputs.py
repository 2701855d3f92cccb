"""Whatever a teacher gives, as a matrix of logits."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

ZERO = np.finfo("float32").tiny  # stands for a probability of 0; its logarithm is −87


def as_matrix(values: Any, rows: int, classes: int) -> np.ndarray:
    """A finite float32 matrix with one row for each sample."""
    values = _chosen(values, rows, classes)
    if hasattr(values, "detach"):  # a PyTorch tensor, of any type and on any device
        values = values.detach().cpu().float().numpy()
    try:
        outputs = np.asarray(values, "float32")
    except (ValueError, TypeError) as error:
        raise ValueError(
            "A teacher must be, or give, an array of logits (samples, classes); "
            f"cannot read a {type(values).__name__} as one."
        ) from error
    if outputs.shape[:1] != (rows,) or not outputs.size or sum(size > 1 for size in outputs.shape[1:]) > 1:
        raise ValueError(
            f"The teacher's logits have shape {outputs.shape}, but need {rows} rows, one for each sample, "
            "and a column for each class. Compute them on data.x_train, after the split."
        )
    outputs = outputs if outputs.ndim == 2 else outputs.reshape(rows, -1)
    if not np.isfinite(top := outputs.max(1, keepdims=True)).all():
        raise ValueError(
            f"The teacher gives NaN or infinite values, first in row {np.isfinite(top).argmin()}. "
            "Check its weights, and the scale of its inputs."
        )
    never = np.isneginf(outputs)  # the logarithm of a probability of 0
    return np.where(never, top + np.log(ZERO), outputs) if never.any() else outputs


def _chosen(values: Any, rows: int, classes: int) -> Any:
    """Of several outputs, the one that is named "logits", or else the only one that has their shape."""
    if isinstance(values, list | tuple) and not hasattr(values, "logits"):
        if not any(getattr(part, "ndim", 0) > 1 and len(part) == rows for part in values):
            return values  # a list of rows
        values = dict(enumerate(values))
    if not isinstance(values, Mapping):
        return getattr(values, "logits", values)
    if "logits" in values or len(values) == 1:
        return values.get("logits", next(iter(values.values())))
    shapes = [(rows, classes), (rows, 1), (rows,)] if classes == 2 else [(rows, classes)]
    fitting = [part for part in values.values() if tuple(getattr(part, "shape", ())) in shapes]
    if len(fitting) != 1:
        raise ValueError(
            f"The teacher has the outputs {list(values)[:5]}, and {len(fitting)} of them could be the logits "
            f"of {classes} classes. Name the right one 'logits', or pass a function that returns it."
        )
    return fitting[0]


def conversion(outputs: np.ndarray, classes: int, are_logits: bool) -> Callable[[np.ndarray], np.ndarray]:
    """The function that turns outputs like these into logits, unless they are known to be."""
    fractions = not are_logits and outputs.min() >= 0 and outputs.max() <= 1 + 1e-6
    if outputs.shape[1] == 1 and classes == 2:
        if fractions:
            return lambda p: _log(np.hstack([1 - p, p]))
        return lambda z: np.hstack([np.zeros_like(z), z])
    check_classes(outputs.shape[1], classes)
    rounding = 0.01 + 0.002 * classes  # probabilities may have been stored to two decimals
    if fractions and np.allclose(outputs.sum(1), 1, atol=rounding):
        return _log
    if fractions and len(np.unique(outputs)) > 2:  # two values are a multiple of the labels
        message = (
            "The teacher's outputs lie in [0, 1] but do not sum to 1, as from a sigmoid or some columns of "
            "a softmax, so each row is divided by its sum. If they are logits, subtract 1 from them."
        )
        warnings.warn(message, stacklevel=3)
        return _log
    return lambda z: z


def check_classes(count: int, classes: int) -> None:
    if count != classes:
        raise ValueError(
            f"The teacher has {count} output(s), but the data has {classes} classes. "
            "It must give one logit for each of data.class_names."
        )


def _log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, ZERO))
