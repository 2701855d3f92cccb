"""The small layers that stand on either side of a circuit."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .backend import Tensor, keras, ops


@keras.saving.register_keras_serializable("qkdlib")
class Bound(keras.layers.Layer):
    """limit·tanh(x) for each feature with a finite limit; the others pass unchanged.

    Put ``Bound(circuit.input_limits, circuit.input_scales)`` before a circuit to keep its state inside the
    basis. Each feature is first multiplied by its scale, if you give those.

    >>> print(np.round(Bound([0.3, np.inf])(np.array([[50.0, 50.0]])), 2))
    [[ 0.3 50. ]]
    """

    def __init__(
        self, limits: Iterable[float | None], scales: Iterable[float] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.limits = [None if limit in (None, np.inf) else float(limit or 0) for limit in limits]
        self.scales = [1.0] * len(self.limits) if scales is None else list(map(float, scales))
        if len(self.scales) != len(self.limits):
            raise ValueError(
                f"Give one scale for each of the {len(self.limits)} limits; got {len(self.scales)}."
            )

    def call(self, inputs: Tensor) -> Tensor:
        size = ops.convert_to_tensor([limit or 0.0 for limit in self.limits], self.compute_dtype)
        free = ops.convert_to_tensor([float(limit is None) for limit in self.limits], self.compute_dtype)
        inputs = inputs * ops.convert_to_tensor(self.scales, self.compute_dtype)
        return size * ops.tanh(inputs) + free * inputs

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"limits": list(self.limits), "scales": list(self.scales)}


@keras.saving.register_keras_serializable("qkdlib")
class Head(keras.layers.Dense):
    """One logit for each named class: a linear map of the readout times a fixed gain.

    It also keeps the data set's `pixel_scale`, and its `columns` as JSON, so that new inputs are read as
    the training inputs were.
    """

    def __init__(
        self,
        class_names: Sequence[str],
        gain: float = 1.0,
        pixel_scale: float | None = None,
        columns: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "units": len(class_names)})
        self.class_names, self.gain = [str(name) for name in class_names], gain
        self.pixel_scale, self.columns = pixel_scale, columns

    def call(self, inputs: Tensor) -> Tensor:
        return super().call(self.gain * inputs)

    def get_config(self) -> dict[str, Any]:
        own = {"class_names": list(self.class_names), "gain": self.gain, "pixel_scale": self.pixel_scale}
        return super().get_config() | own | {"columns": self.columns}


@keras.saving.register_keras_serializable("qkdlib")
class Standardise(keras.layers.Layer):
    """(x − mean) / spread. Keras' Normalization would bake both into the compiled step, as constants.

    It works in float32 under mixed precision, where a raw column could overflow, or in float64 if asked.
    """

    def __init__(self, dtype: Any = "float32", **kwargs: Any) -> None:
        super().__init__(dtype=keras.dtype_policies.get(dtype).variable_dtype, **kwargs)
        if keras.backend.standardize_dtype(ops.zeros((), self.dtype).dtype) != self.dtype:
            raise ValueError("This table needs float64, which JAX has only with JAX_ENABLE_X64=1. Set that.")

    def build(self, input_shape: tuple) -> None:
        self.mean = self.add_weight(shape=input_shape[1:], initializer="zeros", trainable=False, name="mean")
        self.spread = self.add_weight(
            shape=input_shape[1:], initializer="ones", trainable=False, name="spread"
        )

    def call(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean) / self.spread

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape


@keras.saving.register_keras_serializable("qkdlib")
class Projection(keras.layers.Layer):
    """(x − mean) @ axes: a fixed linear map, such as that on principal components."""

    def __init__(self, components: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.components = components

    def build(self, input_shape: tuple) -> None:
        fixed = {"initializer": "zeros", "trainable": False}
        self.mean = self.add_weight(shape=input_shape[-1:], name="mean", **fixed)
        self.axes = self.add_weight(shape=(input_shape[-1], self.components), name="axes", **fixed)

    def call(self, inputs: Tensor) -> Tensor:
        return ops.matmul(inputs - self.mean, self.axes)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (*input_shape[:-1], self.components)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"components": self.components}


@keras.saving.register_keras_serializable("qkdlib")
class ScaleAndOffset(keras.layers.Layer):
    """Deal the features out in turn to `units` outputs, each with a trained scale and offset.

    >>> print(np.array(ScaleAndOffset(5)(np.array([[1.0, 2.0]]))))
    [[1. 2. 1. 2. 1.]]
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, input_shape: tuple) -> None:
        self.scale = self.add_weight(shape=(self.units,), initializer="ones", name="scale")
        self.offset = self.add_weight(shape=(self.units,), initializer="zeros", name="offset")

    def call(self, inputs: Tensor) -> Tensor:
        rounds = -(-self.units // inputs.shape[-1])
        return ops.concatenate([inputs] * rounds, -1)[..., : self.units] * self.scale + self.offset

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units}


@keras.saving.register_keras_serializable("qkdlib")
class Float64Sequential(keras.Sequential):
    """A model for a table that float32 would blur. Keras' `fit` and `predict` cast any array to that."""

    def __call__(self, inputs: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if "float32" in str(getattr(inputs, "dtype", "")):
            raise ValueError(
                "This model's columns need float64, and came as float32. Keras' fit and evaluate cast arrays "
                "to that: give them a tf.data.Dataset, or use qkdlib's train."
            )
        return super().__call__(inputs, *args, **kwargs)

    def predict(self, x: Any, batch_size: int | None = None, *args: Any, **kwargs: Any) -> Any:
        if hasattr(x, "shape"):  # batches from a generator keep their precision
            rows, size = np.asarray(x, "float64"), batch_size or 32
            x, batch_size = ((rows[k : k + size],) for k in range(0, len(rows), size)), None
        return super().predict(x, batch_size, *args, **kwargs)
