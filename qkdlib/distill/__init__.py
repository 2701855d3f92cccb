"""Train a model, with or without a teacher."""

import math
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import defaults
from .._compiled.batches import Batches
from .._compiled.steps import Metrics, Steps, assign, initial_state, shared_steps
from .._support.checks import between, one_of, positive, whole_number
from .._support.progress import progress_bar
from ..augment import Augmentation, augmentation, check_views
from ..backend import NAME, keras, tf
from ..circuit import TruncationWarning
from ..data import Dataset
from ..inference import input_dtype
from ..models import trained_weights
from ..models.lean import is_lean
from ..models.saving import head_of
from ..photonic.trace import leak_message
from ..teachers import Teacher, prepare_teacher
from .callbacks import check_monitors, logs_of, running
from .checks import check_hooks, check_model, require_memory
from .evaluation import evaluate
from .features import WithFeatures, with_features
from .objective import class_weights, objective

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
    "val_balanced_accuracy",
    "test_balanced_accuracy",
    "loss",
    "val_loss",
]

interrupted: "Run | None" = None
"""What the last `train` that was interrupted had finished."""


@dataclass(frozen=True, repr=False)
class Run:
    """What `train` returns.

    Attributes:
        model: The trained model itself.
        history: One row per epoch. `train_accuracy`, `student_loss` (the cross-entropy),
            `distillation_loss` (τ²·KL), `agreement` (with the teacher's top class) and `loss` (all that
            is minimised) are means over that epoch's batches. The accuracies on the validation and test
            sets, plain and balanced (the mean over the classes), `val_loss` (the cross-entropy) and `trace`
            (the mean on the test set) are measured at its end. What does not apply is NaN.
        seconds: How long training took, compiling included.
        final: Those measurements for the weights that the model ends with. They are the last epoch's,
            unless a callback restored others.
    """

    model: keras.Model
    history: pd.DataFrame
    seconds: float
    final: Mapping[str, float] | None = None

    @property
    def test_accuracy(self) -> float:
        """The accuracy at the end, in [0, 1]. It warns if the trace has collapsed."""
        if self.leaks:
            warnings.warn(leak_message(self.trace), TruncationWarning, stacklevel=2)
        return self._last("test_accuracy")

    @property
    def balanced_accuracy(self) -> float:
        """The share of a class's test samples that is right, averaged over the classes."""
        return self._last("test_balanced_accuracy")

    @property
    def val_accuracy(self) -> float:
        """The accuracy on the validation set, or NaN if there is none."""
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
        last = self.final or (self.history.iloc[-1] if len(self.history) else {})
        return float(last.get(column, math.nan))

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
    temperature: float | None = None,
    epochs: int = defaults.EPOCHS,
    batch_size: int | None = None,
    learning_rate: float = defaults.LEARNING_RATE,
    weight_decay: float | None = None,
    optimizer: str = "adam",
    augment: str | Augmentation | None = None,
    loss: Callable | None = None,
    class_weight: str | Mapping[Any, float] | None = None,
    unlabelled: Any = None,
    features: tuple[keras.Layer, Any] | None = None,
    feature_weight: float = 1.0,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    evaluate_every: int = 1,
    seed: int = 0,
    progress: bool = True,
) -> Run:
    """Train any Keras model that gives logits, in place, on `distillation_loss`.

    The learning rate warms up and then decays along a cosine, and the gradient's norm is clipped
    at 1. If training is interrupted, the model keeps the weights of its last finished epoch, and
    ``model.history.history`` holds the history up to there, as it does after Keras' `fit`. The `Run` is then
    `qkdlib.distill.interrupted`, and the exception names a temporary folder that has both as files.

    Args:
        model: A student, a teacher, or a model of your own.
        data: What to train and evaluate on.
        teacher: A Keras model, a PyTorch module, a scikit-learn classifier, a function from a batch
            of inputs to logits, an array of logits for `data.x_train`, or the path of a `.keras` or
            `.npy` file. It runs once. Without one, the loss is the cross-entropy alone.
        alpha: The weight of the labels; the teacher gets 1 − alpha. At 0, no labels are needed.
        temperature: What both sets of logits are divided by: 16 if the model's last dense layer reads at
            least four numbers for every ten classes, and so can follow all of the teacher's logits; else 4.
            A lean student, or its control, has from 2 to 8, as its trained weights for each class go
            from 50 to 200.
        epochs: Passes over the training set.
        batch_size: 64 unless given, or down to 8 for a small data set.
        learning_rate: The peak of the schedule.
        weight_decay: Each step shrinks the kernels of the classical layers by this times the learning rate.
            It is 0 for a model of your own, for a lean one, and with SGD. Any other that ends in the head of
            `build_student` or `build_teacher` gets 0.3, or 1,000 over the number of steps if that is less.
        optimizer: "adam" or "sgd".
        augment: "shift", "mixup", "shift+mixup", or a function like those in `qkdlib.augment`. The
            teacher then sees every view, so it cannot be an array.
        loss: ``loss(targets, student_logits, teacher_logits)``, in `keras.ops`, gives one value for each
            sample, in place of the usual loss. Targets are one-hot, blended by mixup, or zeros where there
            is no label. Without a teacher, its logits are None.
        class_weight: What each sample's loss is multiplied by: a dict by class, or "balanced", with which
            all the classes weigh the same.
        unlabelled: More inputs, for the teacher alone to label. Without a teacher, the data's own
            unlabelled samples are left out.
        features: A layer of the model, and the features that it should match: a layer of a Keras teacher, a
            function of the inputs, or an array for `data.x_train`. A linear map from one to the other is
            trained too, and then dropped.
        feature_weight: The weight in the loss of that map's mean squared error, as a share of the
            features' variance.
        callbacks: Keras callbacks, such as EarlyStopping, ModelCheckpoint or TensorBoard. They are called
            after each epoch, with its row of the history.
        evaluate_every: Measure on the validation and test sets every so many epochs, and at the end;
            with callbacks, after every epoch.
        seed: Fixes the order of the samples and the views.
        progress: Whether to show a progress bar.
    """
    began = time.perf_counter()
    if NAME != "tensorflow":
        raise ValueError(
            f"train needs TensorFlow, but KERAS_BACKEND is {NAME!r}. Unset it; or train with model.fit, or "
            "with a loop of your own, and distillation_loss."
        )
    alpha, feature_weight = between("alpha", alpha, 0, 1), between("feature_weight", feature_weight, 0)
    temperature = None if temperature is None else positive("temperature", temperature)
    weight_decay = None if weight_decay is None else between("weight_decay", weight_decay, 0)
    epochs, evaluate_every = whole_number("epochs", epochs), whole_number("evaluate_every", evaluate_every)
    peak, optimizer = positive("learning_rate", learning_rate), one_of("optimizer", optimizer, OPTIMIZERS)
    view, rng = (
        None if augment is None else augmentation(augment),
        np.random.default_rng(whole_number("seed", seed, 0)),
    )
    callbacks = [callbacks] if isinstance(callbacks, keras.callbacks.Callback) else list(callbacks or ())
    asked = {"alpha": alpha, "temperature": temperature, "feature_weight": feature_weight}
    check_hooks(teacher is not None, asked, loss, unlabelled, features)
    check_model(model, data)
    temperature = temperature or _usual_temperature(model, len(data.class_names))
    settings: dict[str, Any] = {"alpha": 1.0 if teacher is None else alpha, "temperature": temperature}
    data, guide = _lessons(data, teacher, unlabelled, settings["alpha"] if loss is None else 0)
    check_views(augment, data, guide)
    if class_weight is not None:
        settings["class_weight"] = class_weights(class_weight, data)
    trained, goal = model, objective
    if features and guide:
        settings["feature_weight"] = feature_weight
        guide = with_features(guide, teacher, features[1], data, bool(view))
        trained = WithFeatures(model, features[0], guide.logits.shape[1] - len(data.class_names), seed)
        trained(data.x_train[:2])
    if loss:
        goal = partial(
            objective, own=loss if guide else lambda targets, logits, _: loss(targets, logits, None)
        )

    samples = len(data.x_train)
    size = min(
        samples,
        defaults.batch_size(samples) if batch_size is None else whole_number("batch_size", batch_size),
    )
    # A compiled step would keep the values that a function of the caller's read when it was first run.
    steps = (None if loss else shared_steps(trained)) or Steps(trained)
    require_memory(steps, data, size)
    batches = Batches(data, guide, view, size, "float64" if input_dtype(model) == "float64" else "float32")
    rates, state = _schedule(peak, epochs, math.ceil(samples / size)), initial_state(trained)
    decays = optimizer == "adam" and head_of(model) and not is_lean(model)
    usual_decay = defaults.weight_decay(rates.size) if decays else 0
    settings["weight_decay"] = usual_decay if weight_decay is None else weight_decay
    recipe = goal, {name: tf.constant(value, "float32") for name, value in settings.items()}, optimizer
    frozen = [variable.trainable for variable in trained.variables]
    model.history = keras.callbacks.History()
    model.history.history.update({column: [] for column in COLUMNS})

    def so_far(final: dict[str, float] | None = None) -> Run:
        return Run(model, pd.DataFrame(dict(model.history.history)), time.perf_counter() - began, final)

    try:
        with progress_bar(epochs, "epoch", progress) as bar, running(callbacks, model, *rates.shape) as hooks:
            for epoch, epoch_rates in enumerate(rates, start=1):
                hooks.on_epoch_begin(epoch - 1)
                if frozen != (frozen := [variable.trainable for variable in trained.variables]):
                    steps, state = Steps(trained), initial_state(trained)  # a callback froze or thawed some
                elif callbacks:  # or perhaps the weights
                    fresh = initial_state(trained)
                    state = state._replace(weights=fresh.weights, others=fresh.others)
                totals = 0
                for stack, count in batches.epoch(epoch_rates, rng):
                    state, sums = steps.fit(state, stack, tf.constant(count), *recipe)
                    totals += sums.numpy()
                row = _row(epoch, Metrics(*np.divide(totals, len(epoch_rates)).tolist()), bool(guide))
                if not (np.isfinite(row["loss"]) and np.isfinite(state.weights).all()):
                    raise FloatingPointError(
                        f"The loss stopped being finite in epoch {epoch}; the model keeps its weights from "
                        "before it. Lower learning_rate, and check the scale of the inputs and the logits."
                    )
                assign(trained, state)
                try:
                    if callbacks or epoch % evaluate_every == 0 or epoch == epochs:
                        row.update(evaluate(model, data, None if features else steps))
                        bar.set_postfix_str(f"test accuracy {row['test_accuracy']:.1%}", refresh=False)
                finally:  # an interrupt must leave the history in step with the weights
                    for column, value in row.items():
                        model.history.history[column].append(value)
                bar.update()
                check_monitors(callbacks, logs := logs_of(row))
                hooks.on_epoch_end(epoch - 1, logs)
                if model.stop_training:
                    break
    except KeyboardInterrupt as error:
        _rescue(so_far(), error)
        raise
    run = so_far(evaluate(model, data, None if features else steps) if callbacks else None)
    if run.leaks:
        warnings.warn(leak_message(run.trace), TruncationWarning, stacklevel=2)
    return run


def _lessons(data: Dataset, teacher: Any, unlabelled: Any, alpha: float) -> tuple[Dataset, Teacher | None]:
    """The samples that there is something to learn from, and the teacher's logits for them."""
    if (teacher is None or alpha) and not (data.y_train >= 0).any():
        raise ValueError("No training sample has a label. Give a teacher, and alpha=0.")
    if teacher is None:
        return data.labelled(), None
    guide, known = prepare_teacher(teacher, data), len(data.x_train)
    if unlabelled is None:
        return data, guide
    if not guide.function:
        raise ValueError("The teacher must label `unlabelled`, so give a model or a function, not logits.")
    data = data.with_unlabelled(unlabelled)
    return data, Teacher(np.concatenate([guide.logits, guide.function(data.x_train[known:])]), guide.function)


def _usual_temperature(model: keras.Model, classes: int) -> float:
    if is_lean(model):
        return defaults.lean_temperature(trained_weights(model), classes)
    return defaults.temperature(_width(model), classes)


def _width(model: keras.Model) -> int:
    """How many numbers the model's last dense layer reads, however it is nested, or 0 if it has none."""
    for layer in reversed(model.layers):
        if isinstance(layer, keras.layers.Dense) and layer.built:
            return layer.kernel.shape[0]
        if isinstance(layer, keras.Model) and (width := _width(layer)):
            return width
    return 0


def _row(epoch: int, means: Metrics, taught: bool) -> dict[str, float]:
    row = dict.fromkeys(COLUMNS, math.nan) | {"epoch": epoch, "loss": means.loss}
    if means.labelled:
        row.update(
            train_accuracy=means.train_accuracy / means.labelled,
            student_loss=means.student_loss / means.labelled,
        )
    if taught:
        row.update(distillation_loss=means.distillation_loss, agreement=means.agreement)
    return row


def _rescue(run: Run, error: KeyboardInterrupt) -> None:
    """Keep an interrupted run within reach, in memory for a notebook and on disk for a script."""
    global interrupted
    interrupted, where = run, ""
    if len(run.history):
        error.folder = folder = Path(tempfile.mkdtemp(prefix="qkdlib-"))  # type: ignore[attr-defined]
        with suppress(Exception):  # not every model can be saved
            run.history.to_csv(folder / "history.csv", index=False)
            run.model.save(folder / "student.keras")
            where = f", and as student.keras and history.csv in {folder}"
    error.args = (
        f"After {len(run.history)} epoch(s), the student and its history are kept as the model and the "
        f"history of qkdlib.distill.interrupted{where}",
    )


def _schedule(peak: float, epochs: int, steps: int) -> np.ndarray:
    """The learning rate of every step, shape (epochs, steps)."""
    done = (np.arange(epochs * steps).reshape(epochs, steps) + 0.5) / (epochs * steps)
    decay = (1 + np.cos(np.pi * (done - defaults.WARM_UP) / (1 - defaults.WARM_UP))) / 2
    return (peak * np.where(done < defaults.WARM_UP, done / defaults.WARM_UP, decay)).astype("float32")
