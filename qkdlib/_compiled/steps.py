"""Compiled training and prediction, as functions of the weights, shared by models of one shape."""

import json
import math
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any

from ..backend import Tensor, keras, ops, release_memory, tf
from ..photonic.layer import PhotonicCircuit
from ..photonic.trace import recorded_traces
from ..qubit.layer import QubitCircuit

CIRCUITS = PhotonicCircuit, QubitCircuit
OPTIMIZERS = ("adam", "sgd")
KEPT_SHAPES = 4  # each compiled shape holds on to some memory

_by_shape: OrderedDict[Any, "Steps"] = OrderedDict()


class Steps:
    """A model's computation. The weights and all the settings are arguments, so it compiles once."""

    def __init__(self, model: keras.Model) -> None:
        self.model = model
        self.amplitudes = max((c.dimension for c in _layers(model) if isinstance(c, CIRCUITS)), default=0)
        # On a CPU, XLA trains convolutions several times slower than TensorFlow's own kernels.
        convolves = any("Conv" in type(layer).__name__ for layer in _layers(model))
        compile_ = partial(tf.function, jit_compile=model.supports_jit and not convolves, autograph=False)
        self.predict, self.fit = _tidy(compile_(self._predict)), _tidy(compile_(self._fit))

    def _predict(self, trainable: list, others: list, x: Tensor) -> tuple[Tensor, Tensor, list]:
        """The outputs, each sample's trace (NaN without a photonic circuit), and `others` afterwards."""
        with recorded_traces() as traces:
            outputs, others = self.model.stateless_call(trainable, others, x, training=False)
        trace = tf.reduce_min(traces, 0) if traces else tf.fill(tf.shape(x)[:1], float("nan"))
        return outputs, trace, [ops.convert_to_tensor(value) for value in others]

    def _fit(self, state: tuple, batches: tuple, count: Tensor, settings: Tensor, optimizer: str) -> tuple:
        """Take `count` steps in one call, and sum each step's metrics."""

        def step(i: Tensor, state: tuple, totals: Tensor) -> tuple:
            x, targets, teacher, rate = (part[i] for part in batches)
            state, metrics = self._step(state, x, targets, teacher, rate, settings, optimizer)
            return i + 1, state, totals + metrics

        start = 0, state, tf.zeros(5)
        return tf.while_loop(lambda i, *_: i < count, step, start, parallel_iterations=1)[1:]

    def _step(
        self,
        state: tuple,
        x: Tensor,
        targets: Tensor,
        teacher: Tensor,
        rate: Tensor,
        settings: Tensor,
        optimizer: str,
    ) -> tuple:
        from ..distill.loss import loss_terms

        weights, others, first, second, time = state
        with tf.GradientTape() as tape:
            tape.watch(weights)
            logits, others, penalties = self.model.stateless_call(
                _split(self.model, weights), others, x, training=True, return_losses=True
            )
            logits = tf.cast(logits, "float32")
            loss, *terms = loss_terms(targets, logits, teacher, settings[0], settings[1])
            loss += sum(tf.reduce_sum(penalty) for penalty in penalties)
        gradient = tf.clip_by_norm(tape.gradient(loss, weights, unconnected_gradients="zero"), 1.0)

        # Keras' optimisers own their variables under TensorFlow, so could not be shared between models.
        time += 1
        if optimizer == "adam":
            first = 0.9 * first + 0.1 * gradient
            second = 0.999 * second + 0.001 * gradient * gradient
            rate *= tf.sqrt(1 - 0.999**time) / (1 - 0.9**time)
            gradient = first * tf.math.rsqrt(second + 1e-14)
        weights -= rate * gradient

        guess = tf.argmax(logits, -1)
        matches = [ops.mean(ops.cast(guess == tf.argmax(z, -1), "float32")) for z in (targets, teacher)]
        others = [ops.convert_to_tensor(value) for value in others]
        return (weights, others, first, second, time), tf.stack([loss, *terms, *matches])


def _tidy(function: Any) -> Callable[..., Any]:
    """The same function, which clears up after the compiler, so that a notebook fits on Binder."""

    def call(*args: Any) -> Any:
        before = function.experimental_get_tracing_count()
        results = function(*args)
        if function.experimental_get_tracing_count() > before:
            release_memory()
        return results

    return call


def steps_for(model: keras.Model) -> Steps:
    """The compiled steps of this model, or of an earlier one that differs only in its weights."""
    if keras.backend.backend() != "tensorflow":
        raise ValueError(
            f"qkdlib trains and evaluates with TensorFlow, but KERAS_BACKEND is {keras.backend.backend()!r}. "
            "Unset it, or use the layers with model.fit and model.predict."
        )
    key = _shape(model)
    known = _by_shape.pop(key, None)
    _by_shape[key] = known if known and _shape(known.model) == key else Steps(model)  # its owner may edit it
    while len(_by_shape) > KEPT_SHAPES:
        _by_shape.popitem(last=False)
    return _by_shape[key]


def weights_of(model: keras.Model) -> tuple[list[Tensor], list[Tensor]]:
    """The values of the trainable variables, and of the others."""
    trainable, others = (
        [tf.convert_to_tensor(variable.value) for variable in variables]
        for variables in (model.trainable_variables, model.non_trainable_variables)
    )
    return trainable, others


def initial_state(model: keras.Model) -> tuple:
    """What `fit` carries along: the trainable weights, the others, Adam's two moments, and the time.

    The trainable weights are one float32 vector, so that the optimiser has little to compile. It is padded,
    because XLA vectorises a loop only if the threads can share it evenly: 1,680 divides by 1 to 8 and 16.
    """
    trainable, others = weights_of(model)
    parts = [tf.cast(tf.reshape(weight, [-1]), "float32") for weight in trainable]
    weights = tf.concat([*parts, tf.zeros(-sum(map(len, parts)) % 1680)], 0)
    return weights, others, tf.zeros_like(weights), tf.zeros_like(weights), tf.constant(0.0)


def assign(model: keras.Model, state: tuple) -> None:
    """Give the model the weights in a state."""
    variables = model.trainable_variables + model.non_trainable_variables
    for variable, value in zip(variables, _split(model, state[0]) + state[1]):
        variable.assign(value)


def _split(model: keras.Model, weights: Tensor) -> list[Tensor]:
    variables = model.trainable_variables
    sizes = [math.prod(variable.shape) for variable in variables]
    *parts, _ = tf.split(weights, [*sizes, weights.shape[0] - sum(sizes)])
    return [tf.cast(tf.reshape(part, like.shape), like.dtype) for part, like in zip(parts, variables)]


def _shape(model: keras.Model) -> Any:
    """A key that is equal for models that compute the same function of their weights."""
    layers = _layers(model)
    frozen = tuple(variable.trainable for variable in model.variables)
    library = all(type(layer).__module__.startswith(("keras.", "qkdlib.")) for layer in layers)
    if library and all(
        isinstance(layer, keras.Sequential) for layer in layers if isinstance(layer, keras.Model)
    ):
        configs = [
            [type(layer).__name__, {k: v for k, v in layer.get_config().items() if not _is_incidental(k)}]
            for layer in layers
            if not isinstance(layer, keras.Model)
        ]
        text = json.dumps(configs, default=id)
        if '"function"' not in text and "__lambda__" not in text:  # a config names a function, no more
            return text, frozen
    return id(model), frozen  # the Steps keep the model alive, so its id is not reused


def _is_incidental(key: str) -> bool:
    return key in ("name", "seed") or key.endswith("initializer")


def _layers(model: keras.Model) -> list[keras.Layer]:
    return model._flatten_layers()  # Keras has no public way to reach layers nested inside layers
