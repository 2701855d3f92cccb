"""Whatever a reader has as a teacher, as logits in the order of the data's classes."""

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
from ..models.saving import class_names_of, load_teacher
from .frameworks import from_keras, from_scikit_learn, from_torch, is_torch
from .outputs import as_matrix, check_classes, conversion
from .vetting import vet

BATCH_VALUES = 2**21  # a teacher is given at most about this many input values at a time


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

    Probabilities become their logarithms, and one output for two classes becomes two. Of several outputs,
    the one named "logits" is used, or the only one of their shape. Classes are matched by name where the
    teacher has names: `classes_`, a `Head`, or a DataFrame's columns.

    The checks are statistical tests for classes in another order, rows out of step or shuffled, inputs on
    another scale, and a teacher that is no better than chance. They refuse a good teacher (an AUC of 0.85
    or more throughout the rows) less than once in 1,000 times, and never one that gets every sample right.
    A weaker one passes if the samples show it to beat chance, or are too few to show that it is weak.

    Args:
        teacher: A Keras model, a PyTorch module, a fitted scikit-learn classifier, a function from a batch
            of inputs to logits, the logits of `data.x_train`, a `.keras` or `.npy` path, or a shipped
            teacher's name. A PyTorch module runs in evaluation mode, and gets images channels first.
        data: The teacher sees these inputs as they are: images in [0, 1], a table raw.

    >>> data = Dataset.from_arrays([[0], [1]], ["no", "yes"], [[0]], ["no"])
    >>> print(prepare_teacher([[0.9, 0.1], [0.0, 1.0]], data).logits.round(1))
    [[ -0.1  -2.3]
     [-87.3   0. ]]
    """
    samples, classes = len(data.x_train), len(data.class_names)
    if isinstance(teacher, Teacher):
        logits = as_matrix(teacher.logits, samples, classes)
        check_classes(logits.shape[1], classes)
        return teacher if logits is teacher.logits else Teacher(logits, teacher.function)
    if isinstance(teacher, str | Path):
        path = Path(teacher).expanduser()
        teacher = read_npy(path) if path.suffix.lower() == ".npy" else load_teacher(teacher)
    run, names = _interface(teacher, data)

    def matrix(x: np.ndarray) -> np.ndarray:
        return in_batches(lambda batch: as_matrix(run(batch), len(batch), classes), x) if run else x

    outputs = matrix(data.x_train) if run else as_matrix(teacher, samples, classes)
    are_logits = hasattr(teacher, "decision_function") and not hasattr(teacher, "predict_proba")
    convert = conversion(outputs, classes, are_logits)  # decided on all the samples: a batch could mislead
    logits = convert(outputs)
    order, strange = _order(names, logits, data)
    function = (lambda x: convert(matrix(np.asarray(x)))[:, order]) if run else None
    logits = logits[:, order]
    if (known := data.y_train >= 0).any():
        vet(logits[known], function, data.labelled(), strange)
    return Teacher(logits, function)


def _interface(teacher: Any, data: Dataset) -> tuple[Callable | None, Sequence | None]:
    """How to run the teacher, unless it is an array, and the names of its classes, if it has any."""
    if isinstance(teacher, keras.Model):  # first, as it is a PyTorch module too under that back end
        return from_keras(teacher, data), class_names_of(teacher)
    if is_torch(teacher):
        return from_torch(teacher), getattr(teacher, "classes_", None)
    if hasattr(teacher, "fit") and hasattr(teacher, "predict"):
        return from_scikit_learn(teacher, data), teacher.classes_
    if isinstance(teacher, pd.DataFrame) and teacher.shape[1] > 1:
        return None, list(teacher.columns) if set(map(str, teacher.columns)) & set(data.class_names) else None
    return teacher if callable(teacher) else None, getattr(teacher, "classes_", None)


def _order(names: Sequence | None, logits: np.ndarray, data: Dataset) -> tuple[list[int], list[str]]:
    """For each of the data's classes, the teacher's output; and the teacher's names, if they do not match."""
    places = list(range(len(data.class_names)))
    if names is None:
        return places, []
    check_classes(len(names), len(places))
    own = [class_name(name, "The teacher's classes_") for name in names]
    orders = [[own.index(name) for name in data.class_names]] if set(own) == set(data.class_names) else []
    if set(names) == set(places):  # numbers, not text: it may have been fitted on data.y_train
        orders.append([list(names).index(place) for place in places])
    if not orders:
        return places, own
    return max(orders, key=lambda order: np.sum(logits[:, order].argmax(1) == data.y_train)), []


def in_batches(run: Callable, x: np.ndarray) -> np.ndarray:
    size = max(1, BATCH_VALUES // x[0].size)
    return np.concatenate(
        [run(x[k : k + size].copy()) for k in range(0, len(x), size)]
    )  # it may rescale in place
