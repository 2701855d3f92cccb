"""Train a model, with or without a teacher."""

import math
import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import defaults
from .._compiled.batches import Batches
from .._compiled.steps import Metrics, Steps, assign, initial_state, shared_steps
from .._support.checks import between, one_of, positive, whole_number
from .._support.memory import COMPILER_BYTES, fits_in_memory
from .._support.progress import progress_bar
from ..augment import Augmentation, augmentation, check_views
from ..backend import NAME, keras, tf
from ..circuit import TruncationWarning, circuits_in
from ..data import Dataset
from ..data.arrays import table_dtype
from ..inference import predict_quietly
from ..models.saving import class_names_of
from ..photonic.trace import leak_message
from ..teachers import prepare_teacher
from .loss import loss_terms

OPTIMIZERS = ("adam", "sgd")
COLUMNS = [
    "epoch",
    "train_accuracy",
    "val_accuracy",
    "test_accuracy",
    "student_loss",
    "distillation_loss",
    "agreement",
    "trace",
]


@dataclass(frozen=True, repr=False)
class Run:
    """What `train` returns.

    Attributes:
        model: The trained model itself.
        history: One row per epoch. `train_accuracy`, `student_loss` (the cross-entropy),
            `distillation_loss` (τ²·KL) and `agreement` (with the teacher's top class) are means over
            that epoch's batches. `val_accuracy`, `test_accuracy` and `trace` (the mean on the test
            set) are measured at its end. What does not apply is NaN.
        seconds: How long training took, compiling included.
    """

    model: keras.Model
    history: pd.DataFrame
    seconds: float

    @property
    def test_accuracy(self) -> float:
        """The accuracy after the last epoch, in [0, 1]. It warns if the trace has collapsed."""
        if self.leaks:
            warnings.warn(leak_message(self.trace), TruncationWarning, stacklevel=2)
        return self._last("test_accuracy")

    @property
    def val_accuracy(self) -> float:
        """The same on the validation set, or NaN if there is none."""
        return self._last("val_accuracy")

    @property
    def trace(self) -> float:
        """The mean trace on the test set, or NaN for a model with no photonic circuit."""
        return self._last("trace")

    @property
    def leaks(self) -> bool:
        """Whether the trace is too low for the accuracy to be that of a real circuit."""
        return self.trace < defaults.TRUSTED_TRACE

    def _last(self, column: str) -> float:
        return float(self.history[column].iloc[-1]) if len(self.history) else math.nan

    def __repr__(self) -> str:
        trace = "" if math.isnan(self.trace) else f", trace={self.trace:.4f}"
        flag = ", not physical" if self.leaks else ""
        return (
            f"Run(epochs={len(self.history)}, test_accuracy={self._last('test_accuracy'):.4f}{trace}{flag})"
        )


def train(
    model: keras.Model,
    data: Dataset,
    *,
    teacher: Any = None,
    alpha: float = defaults.ALPHA,
    temperature: float = defaults.TEMPERATURE,
    epochs: int = defaults.EPOCHS,
    batch_size: int | None = None,
    learning_rate: float = defaults.LEARNING_RATE,
    optimizer: str = "adam",
    augment: str | Augmentation | None = None,
    evaluate_every: int = 1,
    seed: int = 0,
    progress: bool = True,
) -> Run:
    """Train any Keras model that gives logits, in place, on `distillation_loss`.

    The learning rate warms up and then decays along a cosine, and the gradient's norm is clipped
    at 1. If training is interrupted, the model keeps the weights of its last finished epoch, and
    ``model.history.history`` holds the history up to there, as it does after Keras' `fit`.

    Args:
        model: A student, a teacher, or a model of your own.
        data: What to train and evaluate on.
        teacher: A Keras model, a PyTorch module, a scikit-learn classifier, a function from a batch
            of inputs to logits, an array of logits for `data.x_train`, or the path of a `.keras` or
            `.npy` file. It runs once. Without one, the loss is the cross-entropy alone.
        alpha: The weight of the labels; the teacher gets 1 − alpha.
        temperature: What both sets of logits are divided by.
        epochs: Passes over the training set.
        batch_size: 64 unless given, or down to 8 for a small data set.
        learning_rate: The peak of the schedule.
        optimizer: "adam" or "sgd".
        augment: "shift", "mixup", "shift+mixup", or a function like those in `qkdlib.augment`. The
            teacher then sees every view, so it cannot be an array.
        evaluate_every: Measure on the validation and test sets every so many epochs, and at the end.
        seed: Fixes the order of the samples and the views.
        progress: Whether to show a progress bar.
    """
    began = time.perf_counter()
    if NAME != "tensorflow":
        raise ValueError(
            f"train needs TensorFlow, but KERAS_BACKEND is {NAME!r}. Unset it; or train with model.fit, or "
            "with a loop of your own, and distillation_loss."
        )
    settings = {"alpha": between("alpha", alpha, 0, 1), "temperature": positive("temperature", temperature)}
    epochs, evaluate_every = whole_number("epochs", epochs), whole_number("evaluate_every", evaluate_every)
    samples = len(data.x_train)
    size = defaults.batch_size(samples) if batch_size is None else whole_number("batch_size", batch_size)
    size = min(size, samples)
    rates = _schedule(positive("learning_rate", learning_rate), epochs, math.ceil(samples / size))
    one_of("optimizer", optimizer, OPTIMIZERS)
    view = None if augment is None else augmentation(augment)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    _check_model(model, data)
    steps = shared_steps(model) or Steps(model)
    _require_memory(steps, data, size)
    guide = None if teacher is None else prepare_teacher(teacher, data)
    check_views(augment, data, guide)
    if not guide:
        settings["alpha"] = 1.0

    dtype = "float64" if _input_dtype(model) == "float64" else "float32"
    state, batches = initial_state(model), Batches(data, guide, view, size, dtype)
    recipe = loss_terms, {name: tf.constant(value) for name, value in settings.items()}, optimizer
    model.history = keras.callbacks.History()
    model.history.history.update({column: [] for column in COLUMNS})
    with progress_bar(epochs, "epoch", progress) as bar:
        for epoch, epoch_rates in enumerate(rates, start=1):
            totals = 0
            for stack, count in batches.epoch(epoch_rates, rng):
                state, sums = steps.fit(state, stack, tf.constant(count), *recipe)
                totals += sums.numpy()
            means = Metrics(*np.divide(totals, len(epoch_rates)).tolist())
            if not (np.isfinite(means.loss) and np.isfinite(state.weights).all()):
                raise FloatingPointError(
                    f"The loss stopped being finite in epoch {epoch}; the model keeps its weights from "
                    "before it. Lower learning_rate, and check the scale of the inputs and the logits."
                )
            assign(model, state)
            row = dict.fromkeys(COLUMNS, math.nan)
            row.update(epoch=epoch, train_accuracy=means.train_accuracy, student_loss=means.student_loss)
            if guide:
                row.update(distillation_loss=means.distillation_loss, agreement=means.agreement)
            try:
                if epoch % evaluate_every == 0 or epoch == epochs:
                    row.update(_evaluate(model, data))
                    bar.set_postfix_str(f"test accuracy {row['test_accuracy']:.1%}", refresh=False)
            finally:  # an interrupt must leave the history in step with the weights
                for column, value in row.items():
                    model.history.history[column].append(value)
            bar.update()
    run = Run(model, pd.DataFrame(dict(model.history.history)), time.perf_counter() - began)
    if run.leaks:
        warnings.warn(leak_message(run.trace), TruncationWarning, stacklevel=2)
    return run


def _check_model(model: keras.Model, data: Dataset) -> None:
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
    if (known := class_names_of(model)) and known != list(data.class_names):
        raise ValueError(
            f"The model's classes are {known[:5]}, and the data's {list(data.class_names[:5])}. Build it "
            "from this data set; to reuse the rest, give it a new head."
        )
    wide = data.x_train.dtype == "float64" and data.x_train.ndim == 2
    if wide and _input_dtype(model) != "float64" == table_dtype([data.x_train]):
        raise ValueError(
            f"The table needs float64, but the model takes {_input_dtype(model)}, which would blur its rows. "
            "Use build_student, or subtract each column's mean first."
        )


def _input_dtype(model: keras.Model) -> str:
    return model.inputs[0].dtype if getattr(model, "inputs", None) else model.input_dtype


def _require_memory(steps: Steps, data: Dataset, size: int) -> None:
    """A step holds about nine copies of the weights. A convolution's maps are many times its inputs."""
    weights, values = steps.model.count_params(), data.x_train[0].size
    circuits = sum(circuit.training_bytes(size) for circuit in circuits_in(steps.model))
    fits_in_memory(
        COMPILER_BYTES + 4 * (9 * weights + size * values * (30 if steps.convolves else 3)) + circuits,
        f"Training {weights:,} weights on batches of {size} samples of {values:,} values",
        "image_size, hidden, batch_size or the circuit's size",
    )


def _schedule(peak: float, epochs: int, steps: int) -> np.ndarray:
    """The learning rate of every step, shape (epochs, steps)."""
    done = (np.arange(epochs * steps).reshape(epochs, steps) + 0.5) / (epochs * steps)
    decay = (1 + np.cos(np.pi * (done - defaults.WARM_UP) / (1 - defaults.WARM_UP))) / 2
    return (peak * np.where(done < defaults.WARM_UP, done / defaults.WARM_UP, decay)).astype("float32")


def _evaluate(model: keras.Model, data: Dataset) -> dict[str, float]:
    logits, trace = predict_quietly(model, data.x_test)
    results = {
        "test_accuracy": np.mean(logits.argmax(1) == data.y_test),
        "trace": trace.mean(dtype="float64"),
    }
    if len(data.x_val):
        results["val_accuracy"] = np.mean(predict_quietly(model, data.x_val).logits.argmax(1) == data.y_val)
    return {name: float(value) for name, value in results.items()}
