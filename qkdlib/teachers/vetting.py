"""Catch a teacher that has been wired up wrongly, from what it says about the training set."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from ..data import Dataset

FLAT, WILD = 0.1, 100.0  # logits that vary less, or more, than this come from inputs on the wrong scale
PROBE = 256  # how many samples a suspect teacher is shown again, on other scales
OVERRIDE = "To use it unchecked, pass qkdlib.teachers.Teacher(logits)."


def vet(logits: np.ndarray, function: Callable[[np.ndarray], np.ndarray] | None, data: Dataset) -> None:
    """Refuse a teacher whose classes, rows or input scale are not the data's. A weak one passes."""
    if not np.ptp(logits, axis=1).any():  # uniform on purpose: label smoothing
        return
    confusion = _confusion(logits, data.y_train)
    counts = confusion.sum(1)
    missed = [data.class_names[k] for k in np.flatnonzero((confusion.diagonal() == 0) & (counts >= 10))]
    spread = float((logits - logits.mean(1, keepdims=True)).std(0).mean())
    one_per_class = len(np.unique(logits)) == 2  # made from labels, so its size says nothing of the inputs
    odd_size = not (FLAT < spread < WILD or one_per_class)
    guessing = _is_guessing(logits, data.y_train)

    if moved := _moved_classes(confusion):
        names = data.class_names
        swaps = ", ".join(f"{names[true]!r} as {names[said]!r}" for true, said in moved[:4])
        raise ValueError(
            f"The teacher's classes seem to be in another order: it labels {swaps}. "
            "Reorder its outputs to match data.class_names."
        )
    if function and (guessing or missed or odd_size) and (scale := _better_scale(logits, function, data)):
        raise ValueError(
            f"The teacher expects inputs on another scale: it does far better on {scale}. It is given images "
            "in [0, 1] and tables raw, so pass a function that rescales them first."
        )
    if guessing:
        raise ValueError(
            f"The teacher is no better than chance ({confusion.trace() / counts.sum():.0%} right). Check "
            f"that its rows are in the order of data.x_train, and the scale of its inputs. {OVERRIDE}"
        )
    if odd_size and (spread >= WILD or not function):
        raise ValueError(
            f"The teacher's logits vary by about {spread:.2g}, where 1 to 10 is usual. Check the scale of "
            f"its inputs, or rescale the logits. {OVERRIDE}"
        )
    if missed:
        message = (
            f"The teacher gets every sample of {missed[:5]} wrong. Check its classes and its inputs' scale."
        )
        warnings.warn(message, stacklevel=3)


def _confusion(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How often each true class (rows) is given each answer (columns)."""
    classes = logits.shape[1]
    return np.bincount(labels * classes + logits.argmax(1), minlength=classes**2).reshape(classes, classes)


def _moved_classes(confusion: np.ndarray) -> list[tuple[int, int]]:
    """Each (class, answer) that the best one-to-one matching pairs, well beyond noise, off the diagonal."""
    classes, counts = np.arange(len(confusion)), confusion.sum(1)
    shares = confusion / counts.clip(1)[:, None]
    _, answers = optimize.linear_sum_assignment(shares, maximize=True)
    there, here = confusion[classes, answers], confusion.diagonal()
    sure = (there - here > 2.5 * np.sqrt(there + here)) | ((there == counts) & (counts > 1))
    # A teacher that lumps classes together also misses the diagonal, but there no class owns its answer.
    owned = shares.argmax(0)[answers] == classes
    moved = (
        sure
        & owned
        & (shares[classes, answers] > np.maximum(shares.diagonal(), shares[answers, answers]) + 0.15)
    )
    return [(int(k), int(answers[k])) for k in np.flatnonzero(moved)] if moved.sum() > 1 else []


def _is_guessing(logits: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the mean recall is that of chance, even allowing for a teacher that favours common classes."""
    counts = np.bincount(labels, minlength=logits.shape[1])
    seen = counts > 0
    chance = 1 / len(counts)
    recalls = (_confusion(z, labels).diagonal() for z in (logits, logits - np.log(counts.clip(1))))
    recall = max(np.mean(right[seen] / counts[seen]) for right in recalls)
    noise = np.sqrt(chance * (1 - chance) * np.sum(1 / counts[seen])) / seen.sum()
    return bool(recall < chance + min(4 * noise, 0.15 * (1 - chance)))


def _better_scale(
    logits: np.ndarray, function: Callable[[np.ndarray], np.ndarray], data: Dataset
) -> str | None:
    """The usual scaling, if there is one, on which the teacher makes under half as many mistakes."""
    rows = np.random.default_rng(0).permutation(len(logits))[:PROBE]
    x, labels = data.x_train[rows], data.y_train[rows]
    axes = (0, 1, 2) if x.ndim == 4 else 0
    scales = {"standardised inputs": (x - x.mean(axes)) / (x.std(axes) + 1e-12)}
    if x.ndim == 4:
        scales = {"pixels in [0, 255]": 255 * x, "pixels in [-1, 1]": 2 * x - 1} | scales
    else:
        scales["columns in [0, 1]"] = (x - x.min(0)) / (np.ptp(x, axis=0) + 1e-12)

    def errors(z: np.ndarray) -> tuple[int, float]:
        return np.sum(z.argmax(1) != labels), -special.log_softmax(z, 1)[np.arange(len(z)), labels].mean()

    mistakes, loss = errors(logits[rows])
    for name, scaled in scales.items():
        try:
            new_mistakes, new_loss = errors(function(scaled))
        except ValueError:  # it cannot take these at all, so they are not what it expects
            continue
        # A ReLU network that wants 255·x is often still right on x, but with no confidence at all.
        if new_mistakes + 3 < mistakes / 2 or (name == "pixels in [0, 255]" and new_loss < loss / 2):
            return name
    return None
