"""Keras' callbacks, run once an epoch."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..backend import keras

OPTIMISER_CALLBACKS = "LearningRateScheduler", "ReduceLROnPlateau", "SwapEMAWeights", "BackupAndRestore"
BATCH_HOOKS = [f"on_{kind}batch_{when}" for kind in ("", "train_") for when in ("begin", "end")]


def logs_of(row: dict[str, float]) -> dict[str, float]:
    """What an epoch measured, with Keras' name for the training accuracy too."""
    logs = row | {"accuracy": row["train_accuracy"]}
    return {name: value for name, value in logs.items() if name != "epoch" and not math.isnan(value)}


@contextmanager
def running(
    callbacks: Sequence, model: keras.Model, epochs: int, steps: int
) -> Iterator[keras.callbacks.CallbackList]:
    """Begin the callbacks' training, and end it unless the block fails."""
    for callback in callbacks:
        _check(callback)
        # Keras would ask the compiled metrics which way is better, and there are none.
        if getattr(callback, "mode", None) == "auto" and getattr(callback, "monitor", None):
            callback.mode = "min" if callback.monitor.endswith("loss") else "max"
    if callbacks and not hasattr(model, "optimizer"):
        model.optimizer = None  # TensorBoard looks
    model.stop_training = False
    hooks = keras.callbacks.CallbackList(list(callbacks), model=model, epochs=epochs, steps=steps, verbose=0)
    hooks.on_train_begin()
    yield hooks
    hooks.on_train_end()


def check_monitors(callbacks: Sequence, logs: dict[str, float]) -> None:
    """Keras would only warn of a quantity that is not there, and never stop or save."""
    for callback in callbacks:
        name = getattr(callback, "monitor", None)
        if name and name not in logs and getattr(callback, "save_best_only", True):
            raise ValueError(
                f"{type(callback).__name__} monitors {name!r}, which is not measured. Give the data a "
                f"validation part (val_size=), or monitor one of {', '.join(logs)}."
            )


def _check(callback: keras.callbacks.Callback) -> None:
    base, name = keras.callbacks.Callback, type(callback).__name__
    if not isinstance(callback, base):
        raise ValueError(f"callbacks must be a list of Keras callbacks; got {callback!r}.")
    if isinstance(callback, tuple(getattr(keras.callbacks, kind) for kind in OPTIMISER_CALLBACKS)):
        raise ValueError(f"{name} needs Keras' optimiser, and train has its own. Use Keras' fit for it.")
    stock = type(callback).__module__.startswith("keras.") and name != "LambdaCallback"
    hooks = [
        getattr(getattr(callback, hook), "__func__", None) is not getattr(base, hook) for hook in BATCH_HOOKS
    ]
    if (any(hooks) and not stock) or {
        getattr(callback, key, "epoch") for key in ("save_freq", "update_freq")
    } != {"epoch"}:
        raise ValueError(
            f"{name} acts on batches, and train calls back by epoch. Act on epochs, or use Keras' fit."
        )
