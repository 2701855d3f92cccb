"""Measure a model on the validation and test sets."""

import numpy as np
from scipy import special

from .._compiled.steps import Steps
from .._support.scores import balanced_accuracy, confusion
from ..backend import keras
from ..data import Dataset
from ..inference import predict_quietly


def evaluate(model: keras.Model, data: Dataset, steps: Steps | None) -> dict[str, float]:
    """What there are labels for. The trace is the test set's, or with none that of some training samples."""
    results = {}
    for part, x, labels in ("val", data.x_val, data.y_val), ("test", data.x_test, data.y_test):
        if len(x):
            logits, trace = predict_quietly(model, x, steps)
            counts = confusion(labels, logits)
            results[f"{part}_accuracy"] = counts.trace() / counts.sum()
            results[f"{part}_balanced_accuracy"] = balanced_accuracy(counts)
            if part == "val":
                results["val_loss"] = -special.log_softmax(np.float64(logits), 1)[
                    range(len(x)), labels
                ].mean()
    if not len(data.x_test):
        trace = predict_quietly(model, data.x_train[:1000], steps).trace
    return {name: float(value) for name, value in (results | {"trace": trace.mean(dtype="float64")}).items()}
