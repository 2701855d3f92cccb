"""Catch a teacher that has been wired up wrongly, from what it says about the training set."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from .._support import scores
from ..data import Dataset
from . import evidence

PROBE = 512  # how many samples a weak teacher is shown again, on other scales
OVERRIDE = "To use it unchecked, pass qkdlib.teachers.Teacher(logits)."


def vet(logits: np.ndarray, function: Callable | None, data: Dataset, strange: Sequence[str] = ()) -> None:
    """Refuse a teacher whose classes, rows or input scale are not the data's. A weak one passes.

    `strange` are the names of the teacher's classes, if it has names and they are not the data's.
    """
    classes, labels, answers = logits.shape[1], data.y_train, logits.argmax(1)
    confusion = scores.confusion(labels, logits)
    accuracy = np.mean(answers == labels)
    if strange and not _is_mostly_right(confusion):
        raise ValueError(
            f"The teacher was made for other data: its classes are {list(strange[:4])}…, and the data's are "
            f"{list(data.class_names[:4])}…. Use a teacher for these data, or give both the same labels."
        )
    if accuracy < 1 and (fault := _fault(logits, function, data, confusion)):
        raise ValueError(f"{fault} {OVERRIDE}")

    never = (confusion.diagonal() == 0) & (0.5 ** confusion.sum(1) < evidence.RATE)
    if missed := [data.class_names[k] for k in np.flatnonzero(never)]:
        message = f"The teacher gets every sample of {missed[:5]} wrong. Check its classes and its inputs."
        warnings.warn(message, stacklevel=3)
    sureness = special.softmax(logits, axis=1).max(1).mean()
    if 4 * (sureness - 1 / classes) < accuracy - 1 / classes:  # a quarter of the confidence it has earned
        message = (
            f"The teacher is {accuracy:.0%} right but only {sureness:.0%} sure of its answers, "
            "so it will teach little. If it was trained on pixels in [0, 255], pass a function that gives it "
            "255 * x; otherwise scale its logits up."
        )
        warnings.warn(message, stacklevel=3)


def _fault(logits: np.ndarray, function: Callable | None, data: Dataset, confusion: np.ndarray) -> str | None:
    """What is wrong with the teacher, and the remedy."""
    labels, answers, names = data.y_train, logits.argmax(1), data.class_names
    right = answers == labels
    order = evidence.better_order(confusion)
    moves = [f"{names[true]!r} as {names[said]!r}" for true, said in enumerate(order) if true != said]
    if moves and _is_mostly_right(confusion[:, order]):
        return (
            f"The teacher's classes seem to be in another order: it labels {', '.join(moves[:4])}. "
            "Reorder its outputs to match data.class_names."
        )
    if (
        function
        and scores.balanced_accuracy(confusion) < evidence.GOOD
        and (scale := _better_scale(right, function, data))
    ):
        return (
            f"The teacher expects inputs on another scale: it does better on {scale}. It is given images "
            "in [0, 1] and tables raw, so pass a function that rescales them first."
        )
    if (logits == logits[0]).all():
        return "The teacher gives every sample the same output. Check its inputs, and that it was trained."
    if not function:  # a teacher that was run here has its rows in order
        rows = evidence.worst_stretch(right)
        where = f"at least from about row {rows.start} to {rows.stop - 1}"
        remedy = "Compute them on data.x_train, in its order."
        if lag := evidence.slip(answers, labels, rows):
            return f"The teacher's logits are out of step with the samples by {abs(lag)}, {where}. {remedy}"
        if evidence.is_shuffled(logits, labels, rows):
            return f"The teacher's logits seem shuffled: they are at chance, {where}. {remedy}"
    if evidence.AUC.of(logits, labels).is_guessing():
        return (
            f"The teacher is no better than chance ({right.mean():.0%} right). Check that it was made for "
            f"these data, and the {'scale of its inputs' if function else 'order of its rows and columns'}."
        )
    if moves or (not _is_mostly_right(confusion) and evidence.is_contrary(logits, labels)):
        return (
            f"The teacher seems made for other data: it is {right.mean():.0%} right, and on some classes "
            "worse than chance. Use a teacher for these data."
        )
    return None


def _is_mostly_right(confusion: np.ndarray) -> bool:
    """Whether the teacher is nearer to perfect than to chance."""
    return scores.balanced_accuracy(confusion) > (1 + 1 / len(confusion)) / 2


def _better_scale(right: np.ndarray, function: Callable, data: Dataset) -> str | None:
    """The usual scaling on which the teacher does best, if it puts measurably more right than wrong."""
    rows = np.random.default_rng(0).permutation(len(right))[:PROBE]
    x, labels, before = data.x_train[rows], data.y_train[rows], right[rows]
    share = 1 / np.bincount(labels)[labels]  # or always answering the commonest class could count as better
    axes = (0, 1, 2) if x.ndim == 4 else 0
    scales = {"standardised inputs": (x - x.mean(axes)) / (x.std(axes) + 1e-12)}
    if x.ndim == 4:
        scales = {"pixels in [0, 255]": 255 * x, "pixels in [-1, 1]": 2 * x - 1} | scales
    else:
        scales["columns in [0, 1]"] = (x - x.min(0)) / (np.ptp(x, axis=0) + 1e-12)
    better = {}
    for name, scaled in scales.items():
        try:
            after = function(scaled).argmax(1) == labels
        except Exception:  # it cannot take these at all, so they are not what it expects
            continue
        wins = evidence.beats(np.sum(after & ~before), np.sum(before & ~after), len(scales))
        if wins and share @ after > share @ before:
            better[name] = after.sum()
    return max(better, key=better.__getitem__, default=None)
