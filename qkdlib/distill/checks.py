"""What `train` refuses before it takes a step."""

from typing import Any

import numpy as np

from .. import defaults
from .._compiled.steps import Steps
from .._support.memory import COMPILER_BYTES, fits_in_memory
from ..backend import keras, tf
from ..circuit import circuits_in
from ..data import Dataset
from ..data.arrays import table_dtype
from ..data.columns import from_text
from ..inference import input_dtype, predict_quietly
from ..models.saving import head_of


def check_model(model: keras.Model, data: Dataset) -> None:
    if not isinstance(model, keras.Model):
        raise ValueError(
            f"train needs a Keras model, such as build_student(data); got {type(model).__name__}."
        )
    try:
        outputs = predict_quietly(model, data.x_train[:2]).logits
    except (ValueError, tf.errors.InvalidArgumentError) as error:
        if tuple(getattr(model, "input_shape", data.x_train.shape))[1:] == data.x_train.shape[1:]:
            raise
        raise ValueError(
            f"The model takes inputs of shape {model.input_shape[1:]}, but the data's are "
            f"{data.x_train.shape[1:]}. Build it from this data set."
        ) from error
    if not isinstance(outputs, np.ndarray):
        raise ValueError(f"The model gives a {type(outputs).__name__}. train needs one array, of logits.")
    if outputs.shape[1:] != (len(data.class_names),):
        raise ValueError(
            f"The model gives outputs of shape {outputs.shape[1:]}, but the data has {len(data.class_names)} "
            "classes. It must end in one logit per class."
        )
    if outputs.min() >= 0 and np.allclose(outputs.sum(1), 1, atol=1e-5):
        raise ValueError("The model gives probabilities, and train needs logits. Remove its final softmax.")
    head = head_of(model)
    if (
        head
        and head.columns
        and data.columns
        and list(data.feature_names) != (own := [f for c in from_text(head.columns) for f in c.features])
    ):
        odd = next(pair for pair in zip(own, data.feature_names) if pair[0] != pair[1])
        raise ValueError(
            f"The model has the column {odd[0]!r} where the data has {odd[1]!r}. Give them one order."
        )
    if head and (known := list(head.class_names)) != list(data.class_names):
        raise ValueError(
            f"The model's classes are {known[:5]}, and the data's {list(data.class_names[:5])}. Build it "
            "from this data set; to reuse the rest, give it a new head."
        )
    wide = data.x_train.dtype == "float64" and data.x_train.ndim == 2
    if wide and input_dtype(model) != "float64" == table_dtype([data.x_train]):
        raise ValueError(
            f"The table needs float64, but the model takes {input_dtype(model)}, which would blur its rows. "
            "Use build_student, or subtract each column's mean first."
        )


def require_memory(steps: Steps, data: Dataset, size: int) -> None:
    """A step holds about nine copies of the weights. A convolution's maps are many times its inputs."""
    weights, values = steps.model.count_params(), data.x_train[0].size
    circuits = sum(circuit.training_bytes(size) for circuit in circuits_in(steps.model))
    fits_in_memory(
        COMPILER_BYTES + 4 * (9 * weights + size * values * (30 if steps.convolves else 3)) + circuits,
        f"Training {weights:,} weights on batches of {size} samples of {values:,} values",
        "image_size, hidden, batch_size or the circuit's size",
    )


def check_hooks(taught: bool, usual: dict[str, Any], loss: Any, unlabelled: Any, features: Any) -> None:
    """Refuse what would do nothing. `usual` has alpha, temperature and feature_weight."""
    if loss is not None and (not callable(loss) or str(getattr(loss, "__module__", "")).startswith("keras.")):
        raise ValueError("loss must be a function of (targets, student_logits, teacher_logits).")
    if loss and (usual["alpha"], usual["temperature"]) != (defaults.ALPHA, None):
        raise ValueError("alpha and temperature belong to the usual loss. With your own, leave them out.")
    if unlabelled is not None and (not taught or usual["alpha"] == 1):
        raise ValueError("unlabelled needs a teacher, and alpha below 1.")
    if features is None:
        if usual["feature_weight"] != 1:
            raise ValueError("feature_weight needs features.")
    elif not (taught and isinstance(features, tuple | list) and len(features) == 2) or isinstance(
        features[1], str
    ):
        raise ValueError(
            "features needs a teacher, and must be (a layer of the student, what it is to match)."
        )
