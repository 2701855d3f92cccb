"""Run a model on many inputs."""

from typing import NamedTuple

import numpy as np

from ._compiled.steps import steps_for, weights_of
from .backend import keras

BATCH = 250  # at most; batches are padded to one size, so that any number of inputs shares one compilation


class Prediction(NamedTuple):
    logits: np.ndarray  # (samples, classes)
    trace: np.ndarray  # (samples,); NaN for a model without a photonic circuit


def predict(model: keras.Model, x: np.ndarray) -> Prediction:
    """A model's outputs and traces, from the compiled function that models of its shape share."""
    if not len(x):
        raise ValueError("There are no inputs to predict from.")
    if not model.built:
        model(x[:1])
    steps, (weights, others) = steps_for(model), weights_of(model)
    size = int(np.clip(2**22 // max(np.size(x[0]), 32 * steps.amplitudes), 1, BATCH))  # fewer, if large
    results = []
    for start in range(0, len(x), size):
        batch = np.asarray(x[start : start + size], "float32")
        padded = batch if len(batch) == size else np.resize(batch, (size, *batch.shape[1:]))
        *parts, others = steps.predict(weights, others, padded)  # a noisy layer's random state moves on
        results.append([np.asarray(part)[: len(batch)] for part in parts])
    return Prediction(*map(np.concatenate, zip(*results)))
