"""What a layer does with its trace: it charges for the leak in training, and tells whoever listens."""

import inspect
import math
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, reduce
from typing import Any
from weakref import WeakKeyDictionary

from ..backend import MODEL, NAME, Tensor, is_symbolic, keras, ops, when_below, with_gradient
from ..circuit import TruncationWarning
from ..defaults import TRUSTED_TRACE

_traces: ContextVar[list[Tensor] | None] = ContextVar("traces", default=None)
_charges: WeakKeyDictionary[Any, set[int]] = WeakKeyDictionary()  # by layer: the ids of its penalties
_said: WeakKeyDictionary[Any, dict] = WeakKeyDictionary()  # by layer: the warnings that Python has shown


def leak_message(trace: float | str) -> str:
    value = trace if isinstance(trace, str) else f"{trace:.3f}"
    return (
        f"The mean trace is {value}: part of the state has left the simulated basis, so these are not "
        "the results of a real circuit. Raise max_photons or leak_penalty, or bound the circuit's inputs."
    )


def traces_of(function: Callable, *args: Any, **kwargs: Any) -> tuple[Any, Tensor | None]:
    """A call's result, and each sample's lowest trace in the circuits that it ran. These do not warn.

    The samples are the last of `args`. A circuit that ran on several patches of each gives their mean.
    """
    traces: list[Tensor] = []
    token, samples = _traces.set(traces), args[-1].shape[0]
    try:
        result = function(*args, **kwargs)
    finally:
        _traces.reset(token)
    means = [
        ops.mean(t) * ops.ones(samples)
        if (t.shape[0] or 0) % samples
        else ops.mean(ops.reshape(t, (samples, -1)), 1)
        for t in traces
    ]
    return result, reduce(ops.minimum, means) if means else None


def report(
    layer: keras.Layer, passing: Tensor, trace: Tensor, penalty: float, training: bool | None
) -> Tensor:
    """Charge penalty·(1 − trace) in training, and record the trace or warn of it. Go on with the result.

    `passing` is any tensor on the way to the layer's outputs, and is returned with the same values.
    """
    callers = [scope for scope in _callers() if scope["self"] is not layer]
    steps = _looped_steps(callers) if is_symbolic(trace) else []  # no tensor can leave a compiled loop
    if (traces := _traces.get()) is not None:
        traces += [] if steps else [trace]
    elif any(isinstance(scope["self"], MODEL) for scope in callers):  # a bare circuit hides nothing
        when_below(ops.mean(trace), TRUSTED_TRACE, partial(_warn, _said.setdefault(layer, {})))
    if training is None and NAME == "torch":
        training = layer.training  # in a PyTorch model, train() and eval() decide
    if not (penalty and training):
        return passing
    charge = penalty * (1 - ops.mean(trace))
    if steps:  # so there the penalty goes straight into the gradient
        if any(
            isinstance(getattr(s["self"], "optimizer", None), keras.optimizers.LossScaleOptimizer)
            for s in callers
        ):
            raise ValueError(
                "In a compiled loop, the leak penalty would miss mixed precision's scaling of the loss. Give "
                "the RNN unroll=True, or compile with auto_scale_loss=False."
            )
        share = charge / ops.cast(math.prod(steps), "float32")
        return with_gradient(lambda x, one: (x, 1 + 0 * one), lambda one, pull: (pull, one), passing, share)
    # Keras adds up a layer's losses. One that runs at each time step owes their mean.
    earlier = [loss for loss in layer.losses if id(loss) in _charges.get(layer, ())]
    charge = (charge - sum(earlier)) / (len(earlier) + 1) if earlier else charge
    _charges[layer] = {*map(id, earlier), id(charge)}
    layer.add_loss(charge)
    return passing


def _warn(said: dict, trace: float) -> None:
    """Few messages differ, so that Python shows a few for each layer, and not one for each batch."""
    level = next(level for level in (0.1, 0.3, 0.5, 0.9, TRUSTED_TRACE) if trace < level)
    message = leak_message(f"below {level} in a batch")
    warnings.warn_explicit(message, TruncationWarning, "qkdlib", 0, __name__, said)


def _callers() -> list[dict[str, Any]]:
    """The variables of each method on the stack. Keras does not tell a layer what it is inside."""
    frame, scopes = inspect.currentframe(), []
    while frame := frame and frame.f_back:
        if frame.f_code.co_varnames[:1] == ("self",) and "self" in frame.f_locals:
            scopes.append(frame.f_locals)
    return scopes


def _looped_steps(callers: list[dict[str, Any]]) -> list[Tensor]:
    """The number of time steps of each layer around this one that is compiled as a loop."""
    steps = {}
    for scope in callers:
        layer = scope["self"]
        if isinstance(layer, keras.layers.RNN) and not layer.unroll and "sequences" in scope:
            steps[id(layer)] = ops.shape(scope["sequences"])[1]
        elif isinstance(layer, keras.layers.TimeDistributed) and "step_function" in scope:
            inputs = scope["inputs"]  # by now it has put the time first
            steps |= {} if inputs.shape[0] else {id(layer): ops.shape(inputs)[0]}
    return list(steps.values())
