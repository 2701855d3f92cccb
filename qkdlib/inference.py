"""Run a model on many inputs."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ._compiled.steps import Steps, shared_steps, values_of
from .backend import Tensor, keras, ops
from .circuit import TruncationWarning, circuits_in
from .data.columns import encode, from_text
from .data.pixels import common_white, scaled
from .defaults import TRUSTED_TRACE
from .models.saving import head_of
from .photonic.trace import leak_message, traces_of

BATCH = 250  # at most
LIGHT_BATCH = 1000  # for dense layers and a small circuit, where a call costs as much as its work


class Prediction(NamedTuple):
    logits: np.ndarray  # (samples, classes); a dict or a list of arrays if the model gives one
    trace: np.ndarray  # (samples,); NaN for a model without a photonic circuit


def predict(model: keras.Model, x: Any) -> Prediction:
    """A model's outputs, as its own call gives them, and each sample's trace. It warns if that is low.

    A student reads raw inputs as its data set did: a DataFrame by its columns' names, and images of whole
    numbers on its pixel scale.
    """
    prediction = predict_quietly(model, _as_in_training(model, x))
    if (trace := prediction.trace.mean()) < TRUSTED_TRACE:
        warnings.warn(leak_message(trace), TruncationWarning, stacklevel=2)
    return prediction


def predict_quietly(model: keras.Model, x: np.ndarray, steps: Steps | None = None) -> Prediction:
    """The same, for a caller that reports the trace itself, and may have compiled `steps` for this model."""
    x = np.asarray(x)
    if not len(x):
        raise ValueError("There are no inputs to predict from.")
    if not model.built:
        model(x[:1])
    run, compiles = _function(model, steps := steps or shared_steps(model))
    amplitudes = max((circuit.dimension * circuit.uploads for circuit in circuits_in(model)), default=0)
    random = any("int" in variable.dtype for variable in model.variables)  # its draws are shared by a batch
    light = steps and steps.known and not (steps.convolves or random) and amplitudes <= 64
    most = LIGHT_BATCH if light else BATCH
    size = int(np.clip(2**22 // max(x[0].size, 32 * amplitudes), 1, most))  # fewer, if they are large
    results = []
    for start in range(0, len(x), size):
        batch = x[start : start + size]
        # With one size of batch, any number of inputs shares one compilation.
        full = (
            np.resize(batch, (size, *x.shape[1:]))
            if len(batch) < size and (compiles or amplitudes)
            else batch
        )
        outputs, trace = run(full)
        trace = np.full(len(full), np.nan, "float32") if trace is None else trace
        results.append(keras.tree.map_structure(ops.convert_to_numpy, (outputs, trace)))
    return Prediction(*keras.tree.map_structure(lambda *parts: np.concatenate(parts)[: len(x)], *results))


def _as_in_training(model: keras.Model, x: Any) -> np.ndarray:
    head = head_of(model)
    columns = from_text(head and head.columns)
    if isinstance(x, Mapping) or (isinstance(x, list) and x and isinstance(x[0], Mapping)):
        x = pd.DataFrame(x)
    if isinstance(x, pd.DataFrame) and not isinstance(x.columns, pd.RangeIndex):
        if not columns:
            raise ValueError(
                "This model does not know its columns' names. Put them in the order of its training data, "
                "and pass frame.to_numpy()."
            )
        return encode(columns, x, "float64")
    x = np.asarray(x)
    if head and head.pixel_scale and x.dtype.kind in "iu" and len(x):
        return scaled(x, common_white(x, head.pixel_scale, "x"))
    shape = model.inputs[0].shape if getattr(model, "inputs", None) else x.shape
    raw = x.shape[1:] != shape[1:] or x.dtype.kind in "OUS" or pd.isna(x).any() if columns else False
    if raw and x.shape[1:] == (len(columns),):
        return encode(columns, pd.DataFrame(x, columns=[column.name for column in columns]), "float64")
    if None not in shape[1:] and math.prod(x.shape[1:]) != math.prod(shape[1:]):
        raise ValueError(f"The model takes a stack of samples of shape {shape[1:]}; got shape {x.shape}.")
    return x


def _function(
    model: keras.Model, steps: Steps | None
) -> tuple[Callable[[np.ndarray], tuple[Any, Tensor]], bool]:
    """From a batch to outputs and traces, and whether that is compiled."""
    if not steps or steps.loops:
        return lambda x: traces_of(model, x, training=False), False
    weights, others = values_of(model.trainable_variables), values_of(model.non_trainable_variables)

    def run(x: np.ndarray) -> tuple[Any, Tensor]:
        outputs, trace, others[:] = steps.predict(weights, others, np.asarray(x, input_dtype(model)))
        return outputs, trace  # a noisy layer's random state has moved on

    return run, True


def input_dtype(model: keras.Model) -> str:
    return model.inputs[0].dtype if getattr(model, "inputs", None) else model.input_dtype
