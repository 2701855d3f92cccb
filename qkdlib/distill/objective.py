"""What a training step minimises and measures."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._compiled.steps import Metrics
from .._support.checks import between
from ..backend import Tensor, ops
from ..data import Dataset
from .loss import loss_terms


def objective(
    targets: Tensor, outputs: Tensor, taught: Tensor, settings: dict[str, Tensor], own: Callable | None = None
) -> Metrics:
    """Past the logits, `outputs` and `taught` have features. A row of zeros in `targets` is no label."""
    classes = targets.shape[1]
    student, teacher, labelled = outputs[:, :classes], taught[:, :classes], ops.sum(targets, -1)
    weights = (
        targets @ settings["class_weight"][:, None] + 1 - labelled[:, None]
        if "class_weight" in settings
        else None
    )

    def mean(values: Tensor) -> Tensor:
        return ops.mean(values if weights is None else values * weights[:, 0])

    cross_entropy, divergence = loss_terms(targets, student, teacher, settings["temperature"])
    if own is None:
        loss = settings["alpha"] * mean(cross_entropy) + (1 - settings["alpha"]) * mean(divergence)
    elif tuple((values := own(targets, student, teacher)).shape) == (targets.shape[0],):
        loss = mean(ops.cast(values, student.dtype))
    else:
        raise ValueError(
            f"loss must give one value for each of {targets.shape[0]} samples; got shape {values.shape}."
        )
    if outputs.shape[1] > classes:
        loss += settings["feature_weight"] * mean(ops.mean((outputs - taught)[:, classes:] ** 2, -1))
    guess = ops.argmax(student, -1)
    right, agrees = (ops.cast(guess == ops.argmax(z, -1), student.dtype) for z in (targets, teacher))
    known = ops.cast(labelled > 0, student.dtype)
    return Metrics(loss, *map(ops.mean, (cross_entropy, divergence, right * known, agrees, known)))


def class_weights(given: Any, data: Dataset) -> np.ndarray:
    """A weight for each class, from "balanced" or from a dict by name or by number."""
    names = data.class_names
    if isinstance(given, str) and given == "balanced":
        counts = np.bincount(data.y_train[data.y_train >= 0], minlength=len(names))
        return counts.sum() / (len(names) * counts.clip(1))
    if not isinstance(given, Mapping):
        raise ValueError(
            f"class_weight must be 'balanced' or a dict such as {{{names[0]!r}: 2.0}}; got {given!r}."
        )
    readings = (
        {tuple(names.index(str(key)) for key in given)} if set(map(str, given)) <= set(names) else set()
    )
    if all(isinstance(key, int | np.integer) and 0 <= key < len(names) for key in given):
        readings.add(tuple(map(int, given)))
    if len(readings) != 1:
        raise ValueError(
            f"The keys of class_weight, {list(given)[:5]}, are not clearly classes. Give them as text, from "
            f"{list(names[:5])}."
        )
    weights = np.ones(len(names))
    weights[list(readings.pop())] = [between("Each class_weight", weight, 0) for weight in given.values()]
    return weights
