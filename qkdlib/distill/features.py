"""Match a teacher's features as well as its logits, through a trained linear map, as FitNets do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ..backend import Tensor, keras, ops
from ..circuit import layers_in
from ..data import Dataset
from ..teachers import Teacher, in_batches
from ..teachers.frameworks import from_keras


class WithFeatures(keras.Model):
    """A model's logits, then a linear map of one layer's outputs. With no `width`, those outputs alone."""

    def __init__(self, model: keras.Model, layer: keras.Layer, width: int | None, seed: int = 0) -> None:
        super().__init__(dtype="float32", autocast=False)
        if not _is_part(layer, model):
            raise ValueError(
                "features must be (a layer of the student, a layer of the teacher or its features)."
            )
        self.model, self.tap = model, partial(_tapped, layer)
        start = keras.initializers.GlorotUniform(seed)
        self.map = keras.layers.Dense(width, kernel_initializer=start) if width else None

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        with self.tap() as seen:
            logits = self.model(x, training=training)
        if len(seen) != 1:
            raise ValueError(f"The layer whose features are matched must run once; it ran {len(seen)} times.")
        features = ops.reshape(seen[0], (x.shape[0], -1))
        if self.map is None:
            return features
        return ops.concatenate([ops.cast(part, "float32") for part in (logits, self.map(features))], -1)


def with_features(guide: Teacher, teacher: Any, source: Any, data: Dataset, views: bool) -> Teacher:
    """The teacher's logits followed by its features, which are centred and scaled to a mean square of 1."""
    function = None
    if isinstance(source, keras.Layer) and not isinstance(source, keras.Model) or _is_part(source, teacher):
        if not isinstance(teacher, keras.Model):
            raise ValueError("To match one of the teacher's layers, give the Keras model itself as teacher.")
        function = from_keras(teacher, data, WithFeatures(teacher, source, None))
    elif callable(source):
        function = source
    elif views:
        raise ValueError(
            "With augment, each view needs its features: give a layer or a function, not an array."
        )

    def flat(values: Any, rows: int) -> np.ndarray:
        values = np.asarray(values, "float32")
        if values.shape[:1] != (rows,) or not np.isfinite(values).all():
            raise ValueError(
                f"The teacher's features must be {rows} rows of finite numbers, one for each training sample "
                f"with a label or without; got shape {values.shape}."
            )
        return values.reshape(rows, -1)

    def run(x: np.ndarray) -> np.ndarray:
        return in_batches(lambda batch: flat(function(batch), len(batch)), x)  # type: ignore[misc]

    features = run(data.x_train) if function else flat(source, len(data.x_train))
    mean, spread = features.mean(0), float(np.sqrt(features.var(0).mean())) or 1.0

    def joined(logits: np.ndarray, features: np.ndarray) -> np.ndarray:
        return np.hstack([logits, (features - mean) / spread])

    label: Any = guide.function
    return Teacher(joined(guide.logits, features), (lambda x: joined(label(x), run(x))) if views else None)


def _is_part(layer: Any, model: Any) -> bool:
    return isinstance(model, keras.Model) and any(layer is inner for inner in layers_in(model))


@contextmanager
def _tapped(layer: keras.Layer) -> Iterator[list[Tensor]]:
    """Collect a layer's outputs. Keras can reach into a Functional model, but not into a nested one."""
    seen: list[Tensor] = []
    call: Callable = layer.call

    def recording(*args: Any, **kwargs: Any) -> Tensor:
        seen.append(call(*args, **kwargs))
        return seen[-1]

    layer.call = recording
    try:
        yield seen
    finally:
        del layer.call
