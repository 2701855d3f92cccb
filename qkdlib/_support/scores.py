"""How good a classifier's answers are."""

import math

import numpy as np


def confusion(labels: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """How often each true class (rows) is given each answer (columns)."""
    classes = logits.shape[1]
    return np.bincount(labels * classes + logits.argmax(1), minlength=classes**2).reshape(classes, classes)


def balanced_accuracy(counts: np.ndarray) -> float:
    """The share of a class that is got right, averaged over the classes that occur."""
    sizes = counts.sum(1)
    return float(np.mean(counts.diagonal()[sizes > 0] / sizes[sizes > 0])) if sizes.any() else math.nan
