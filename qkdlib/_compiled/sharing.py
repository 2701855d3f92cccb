"""Which models are known to compute the same function of their weights, and so may share compiled steps.

Equal configs are no proof: a Normalization bakes its mean into the step, and a Lambda names its function
and no more. So only the layers listed here are shared, whose config and weights are all that they use.
"""

import json
from collections.abc import Iterator
from typing import Any

from ..backend import keras

STOCK = {
    getattr(keras.layers, name)
    for name in (
        *("Dense", "Conv2D", "MaxPooling2D", "Flatten", "Dropout"),
        *("Rescaling", "Reshape", "AveragePooling2D", "GlobalAveragePooling2D", "BatchNormalization"),
        *("LayerNormalization", "Activation", "ELU", "ReLU", "Softmax"),
    )
}


def design(model: keras.Model) -> str | None:
    """A key that is equal for models that are known to differ only in their weights, or None."""
    layers, parts = list(_sequence(model)), []
    if any(variable.constraint or variable.regularizer for variable in model.variables):
        return None
    for layer in layers:
        known = type(layer) in STOCK or type(layer) is keras.Sequential or _is_from(type(layer), "qkdlib.")
        activation = getattr(layer, "activation", keras.activations.linear)
        if not known or layer.activity_regularizer or not _is_from(activation, "keras."):
            return None
        config = {"input": layer.input_dtype} if isinstance(layer, keras.Model) else layer.get_config()
        settings = {name: value for name, value in config.items() if not _is_incidental(name)}
        parts.append([type(layer).__name__, layers.index(layer), settings])  # a layer may come twice
    return json.dumps([parts, [(v.shape, v.dtype, v.trainable) for v in model.variables]], default=str)


def _sequence(layer: Any) -> Iterator[keras.Layer]:
    yield layer
    for inner in layer.layers if isinstance(layer, keras.Sequential) else []:
        yield from _sequence(inner)


def _is_from(code: Any, package: str) -> bool:
    return (getattr(code, "__module__", None) or "").startswith(package) and not isinstance(code, keras.Layer)


def _is_incidental(name: str) -> bool:
    return name in ("name", "seed", "initial", "class_names", "pixel_scale", "columns") or name.endswith(
        "initializer"
    )
