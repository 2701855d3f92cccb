"""Whatever a reader has as a teacher, as logits in the order of the data's classes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..backend import keras
from ..data import Dataset
from ..data.arrays import class_name
from ..data.readers import read_npy
from ..inference import predict
from ..models.saving import class_names_of, load_teacher
from .vetting import vet

BATCH_VALUES = 2**21  # a teacher is given at most about this many input values at a time
ZERO = np.finfo("float32").tiny  # stands for a probability of 0; its logarithm is −87


@dataclass(frozen=True, eq=False)
class Teacher:
    """A teacher's logits on the training set, and a function for new inputs if it has one.

    `prepare_teacher` makes one and checks it. One that you make yourself is taken on trust, which
    is how to distil from a teacher that is meant to be wrong.
    """

    logits: np.ndarray
    function: Callable[[np.ndarray], np.ndarray] | None = None


def prepare_teacher(teacher: Any, data: Dataset) -> Teacher:
    """Run a teacher once on the training set, and check it. Pass the result to any number of `train` calls.

    Probabilities become their logarithms, and one output for two classes becomes two. Classes are
    matched by name where the teacher has names: `classes_`, a `Head`, or a DataFrame's columns.

    Args:
        teacher: A Keras model, a fitted scikit-learn classifier, a function from a batch of inputs to
            logits, the logits of `data.x_train`, a `.keras` or `.npy` path, or a shipped teacher's name.
        data: The teacher sees these inputs as they are: images in [0, 1], a table raw.

    >>> data = Dataset.from_arrays([[0], [1]], ["no", "yes"], [[0]], ["no"])
    >>> print(prepare_teacher([[0.9, 0.1], [0.0, 1.0]], data).logits.round(1))
    [[ -0.1  -2.3]
     [-87.3   0. ]]
    """
    if isinstance(teacher, Teacher):
        logits = _outputs(teacher.logits, len(data.x_train))
        _check_classes(logits.shape[1], data)
        return teacher if logits is teacher.logits else Teacher(logits, teacher.function)
    if isinstance(teacher, str | Path):
        path = Path(teacher).expanduser()
        teacher = read_npy(path) if path.suffix.lower() == ".npy" else load_teacher(teacher)
    run, names = _interface(teacher, data)
    order = _order(names, data)
    outputs = _in_batches(run, data.x_train) if run else _outputs(teacher, len(data.x_train))
    convert = _conversion(outputs, data)  # decided once, on all the samples: one batch could mislead
    function = (lambda x: convert(_in_batches(run, np.asarray(x)))[:, order]) if run else None
    logits = convert(outputs)[:, order]
    vet(logits, function, data)
    return Teacher(logits, function)


def _interface(teacher: Any, data: Dataset) -> tuple[Callable | None, Sequence | None]:
    """How to run the teacher, unless it is an array, and the names of its classes, if it has any."""
    shape = data.x_train.shape[1:]
    if isinstance(teacher, keras.Model):
        wanted = tuple(getattr(teacher, "input_shape", (None, *shape)))[1:]
        if len(wanted) == len(shape) and all(size in (None, given) for size, given in zip(wanted, shape)):
            wanted = shape
        elif wanted not in (shape[:-1] if shape[-1] == 1 else None, (math.prod(shape),)):
            raise ValueError(
                f"The teacher takes inputs of shape {wanted}, but the data's are {shape}. Use the data "
                "that it was trained on, or pass a function that reshapes them first."
            )
        return lambda x: predict(teacher, x.reshape(-1, *wanted)).logits, class_names_of(teacher)
    if hasattr(teacher, "fit") and hasattr(teacher, "predict"):
        return _classifier(teacher, data), teacher.classes_
    if isinstance(teacher, pd.DataFrame) and set(map(str, teacher.columns)) == set(data.class_names):
        return None, list(teacher.columns)
    return teacher if callable(teacher) else None, getattr(teacher, "classes_", None)


def _classifier(model: Any, data: Dataset) -> Callable:
    """A scikit-learn classifier as a function. It gets flat rows, with the column names it was fitted on."""
    score = getattr(model, "predict_proba", None) or getattr(model, "decision_function", None)
    if score is None or not hasattr(model, "classes_"):
        raise ValueError(
            f"The teacher, a {type(model).__name__}, must be a fitted classifier with predict_proba or "
            "decision_function. Fit one on data.x_train and data.y_train."
        )
    width = data.x_train[0].size
    if getattr(model, "n_features_in_", width) != width:
        raise ValueError(
            f"The teacher was fitted on {model.n_features_in_} features, but the data has {width}."
        )
    fitted = list(getattr(model, "feature_names_in_", []))
    columns = list(data.feature_names) or fitted
    if missing := sorted(set(fitted) - set(columns)):
        raise ValueError(f"The teacher was fitted on columns that the data lacks: {missing[:5]}.")

    def run(x: np.ndarray) -> np.ndarray:
        rows = x.reshape(len(x), -1)
        return score(pd.DataFrame(rows, columns=columns)[fitted] if fitted else rows)

    return run


def _order(names: Sequence | None, data: Dataset) -> list[int]:
    """For each of the data's classes, the teacher's output that stands for it."""
    numbers = [str(k) for k in range(len(data.class_names))]
    if names is None:
        return list(range(len(numbers)))
    own = [class_name(name, "The teacher's classes_") for name in names]
    _check_classes(len(own), data)
    for wanted in data.class_names, numbers:  # fitted on the labels' names, or on data.y_train
        if set(own) == set(wanted):
            return [own.index(name) for name in wanted]
    if list(data.class_names) == numbers:  # the data's classes have no names to match: recall will tell
        return list(range(len(numbers)))
    raise ValueError(
        f"The teacher has classes that the data lacks: {sorted(set(own) - set(data.class_names))[:5]}. "
        "Give both the same labels."
    )


def _conversion(outputs: np.ndarray, data: Dataset) -> Callable[[np.ndarray], np.ndarray]:
    """The function that turns outputs like these into logits."""
    fractions = outputs.min() >= 0 and outputs.max() <= 1 + 1e-6
    if outputs.shape[1] == 1 and len(data.class_names) == 2:
        if fractions:
            return lambda p: _log(np.hstack([1 - p, p]))
        return lambda z: np.hstack([np.zeros_like(z), z])
    _check_classes(outputs.shape[1], data)
    rounding = 0.01 + 0.002 * outputs.shape[1]  # probabilities may have been stored to two decimals
    if fractions and np.allclose(outputs.sum(1), 1, atol=rounding):
        return _log
    if fractions and len(np.unique(outputs)) > 2:
        raise ValueError(
            "The teacher's outputs all lie in [0, 1] but do not sum to 1, as if from a sigmoid or from some "
            "columns of a softmax. Pass its logits, or probabilities that sum to 1."
        )
    return lambda z: z


def _log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, ZERO))


def _in_batches(run: Callable, x: np.ndarray) -> np.ndarray:
    size = max(1, BATCH_VALUES // x[0].size)
    batches = (x[start : start + size] for start in range(0, len(x), size))
    return np.concatenate(
        [_outputs(run(batch.copy()), len(batch)) for batch in batches]
    )  # it may rescale in place


def _outputs(values: Any, rows: int) -> np.ndarray:
    """A finite float32 matrix with one row for each sample."""
    try:
        outputs = np.asarray(values, "float32")
    except (ValueError, TypeError) as error:
        raise ValueError(
            "A teacher must be, or give, an array of logits (samples, classes); "
            f"cannot read a {type(values).__name__} as one."
        ) from error
    outputs = outputs[:, None] if outputs.ndim == 1 else outputs
    if outputs.ndim != 2 or len(outputs) != rows or not outputs.size:
        raise ValueError(
            f"The teacher's logits have shape {outputs.shape}, but need {rows} rows, one for each sample. "
            "Compute them on data.x_train, after the split."
        )
    if not np.isfinite(top := outputs.max(1, keepdims=True)).all():
        raise ValueError(
            f"The teacher gives NaN or infinite values, first in row {np.isfinite(top).argmin()}."
        )
    never = np.isneginf(outputs)  # the logarithm of a probability of 0
    return np.where(never, top + np.log(ZERO), outputs) if never.any() else outputs


def _check_classes(count: int, data: Dataset) -> None:
    if count != len(data.class_names):
        raise ValueError(
            f"The teacher has {count} output(s), but the data has {len(data.class_names)} classes. "
            "It must give one logit for each of data.class_names."
        )
