"""A model of Keras, PyTorch or scikit-learn, as a function of a batch of the data's inputs."""

import math
import sys
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ..backend import keras
from ..data import Dataset
from ..data.columns import decode, encode, from_text, plain
from ..inference import predict
from ..models.saving import head_of


def from_keras(model: keras.Model, data: Dataset, wrapper: keras.Model | None = None) -> Callable:
    """It keeps the weights that the model has now, so that it agrees with logits that are computed now."""
    own = from_text(head.columns) if data.columns and (head := head_of(model)) else ()
    own = () if own == data.columns else own  # else it has the columns in an order and an encoding of its own
    shape = (sum(len(column.features) for column in own),) if own else data.x_train.shape[1:]
    if len(inputs := getattr(model, "inputs", None) or []) > 1:
        raise ValueError(f"The teacher takes {len(inputs)} inputs. Pass a function that makes them from x.")
    shape = _fitted_shape(shape, tuple(inputs[0].shape[1:])) if inputs else shape
    if not model.built:
        model(data.x_train[:1])
    weights = model.get_weights()

    def run(x: np.ndarray) -> Any:
        x = encode(own, decode(data.columns, x), "float64", "For the teacher, the table") if own else x
        current = model.get_weights()
        try:
            model.set_weights(weights)
            outputs = predict(wrapper or model, x.reshape(-1, *shape)).logits
        finally:
            model.set_weights(current)
        names = getattr(model, "output_names", [])
        listed = isinstance(outputs, list | tuple) and len(set(names)) == len(outputs)
        return dict(zip(names, outputs)) if listed else outputs

    return run


def _fitted_shape(given: tuple, wanted: tuple) -> tuple:
    """The shape that a model wants, if it is the data's but for axes of length 1, or the data's flattened."""
    if len(wanted) == len(given) and all(size in (None, own) for size, own in zip(wanted, given)):
        return given
    sizes, slots = ([size for size in shape if size != 1] for shape in (given, wanted))
    if slots == [math.prod(given)]:
        return wanted
    if len(slots) == len(sizes) and all(slot in (None, size) for slot, size in zip(slots, sizes)):
        return tuple(1 if slot == 1 else sizes.pop(0) for slot in wanted)
    raise ValueError(
        f"The teacher takes inputs of shape {wanted}, but the data's are {given}. Use the data "
        "that it was trained on, or pass a function that reshapes them first."
    )


def is_torch(model: Any) -> bool:
    """Whether this is a PyTorch module. If nobody has imported PyTorch, it cannot be."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module)


def from_torch(model: Any) -> Callable:
    """It runs in evaluation mode, with the type and device of its weights, and images channels first."""
    torch = sys.modules["torch"]

    def run(x: np.ndarray) -> Any:
        weights = (
            tensor for tensor in chain(model.parameters(), model.buffers()) if tensor.is_floating_point()
        )
        batch = torch.from_numpy(np.ascontiguousarray(np.moveaxis(x, -1, 1))).to(
            next(weights, torch.zeros(0))
        )
        modes = {module: module.training for module in model.modules()}
        try:
            with torch.no_grad():
                model.eval()
                return model(batch)
        except Exception as error:  # each layer has errors of its own
            cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
            raise ValueError(
                f"The teacher cannot take inputs of shape {tuple(batch.shape)}: {cause}. "
                "Pass a function that prepares them and calls it."
            ) from error
        finally:
            for module, mode in modes.items():
                module.training = mode

    return run


def from_scikit_learn(model: Any, data: Dataset) -> Callable:
    """It gets flat rows; or, if it was fitted on the table's own columns, those, with their text and gaps."""
    score = getattr(model, "predict_proba", None) or getattr(model, "decision_function", None)
    if score is None or not hasattr(model, "classes_"):
        raise ValueError(
            f"The teacher, a {type(model).__name__}, must be a fitted classifier with predict_proba or "
            "decision_function. Fit one on data.x_train and data.y_train."
        )
    fitted, width = list(getattr(model, "feature_names_in_", [])), data.x_train[0].size
    raw = bool(fitted) and set(map(plain, fitted)) <= {column.name for column in data.columns}
    if not raw and getattr(model, "n_features_in_", width) != width:
        raise ValueError(
            f"The teacher was fitted on {model.n_features_in_} features, but the data has {width}. "
            "Fit it on data.x_train."
        )
    columns = list(data.feature_names) or fitted
    if not raw and (missing := sorted(set(fitted) - set(columns))):
        raise ValueError(f"The teacher was fitted on columns that the data lacks: {missing[:5]}. Add them.")

    def run(x: np.ndarray) -> np.ndarray:
        rows = x.reshape(len(x), -1)
        if raw:
            return score(decode(data.columns, rows)[list(map(plain, fitted))].set_axis(fitted, axis=1))
        return score(pd.DataFrame(rows, columns=columns)[fitted] if fitted else rows)

    return run
