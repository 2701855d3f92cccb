"""Compiled training and prediction, as functions of the weights, shared by models of one design."""

import math
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._support.memory import release_memory
from ..backend import Tensor, compiled, constant, keras, ops, tf
from ..circuit import circuits_in, layers_in
from ..photonic.trace import traces_of
from .sharing import design

KEPT_DESIGNS = 4  # each holds on to some memory
PADDING = 1680  # XLA vectorises a loop only if threads can share it evenly; 1 to 8 and 16 divide this

_by_design: OrderedDict[str, "Steps"] = OrderedDict()


class State(NamedTuple):
    """What training carries from step to step."""

    weights: Tensor  # the trainable ones as one vector, so that the optimiser has little to compile
    others: list[Tensor]
    mean: Tensor  # Adam's running means of the gradient
    square: Tensor  # and of its square
    time: Tensor


class Batch(NamedTuple):
    """What one step is given; or, with one more axis in front, a stack of steps."""

    x: Tensor
    targets: Tensor
    teacher: Tensor
    rate: Tensor


class Metrics(NamedTuple):
    """What a step measures."""

    loss: Tensor
    student_loss: Tensor
    distillation_loss: Tensor
    train_accuracy: Tensor
    agreement: Tensor
    labelled: Tensor  # the share of the samples that have a label


class Steps:
    """A model's computation. The weights and the loss's settings are arguments, so it compiles once."""

    def __init__(self, model: keras.Model) -> None:
        self.model, layers = model, layers_in(model)
        self.convolves = any("Conv" in type(layer).__name__ for layer in layers)
        self.loops = any(isinstance(layer, keras.layers.RNN) for layer in layers)  # no trace can leave one
        able = all(layer.supports_jit or circuits_in(layer) for layer in layers)
        able &= not any(circuit.calls_python for circuit in circuits_in(model))
        self.known = design(model) is not None  # any other layer may claim to suit XLA, and not do so
        # On a CPU, XLA is several times slower than TensorFlow's own kernels at training convolutions, and
        # at running them on colours. On grey images it runs them faster.
        grey = self.known and [x.shape[-1] for x in getattr(model, "inputs", None) or []] == [1]
        self.predict = _tidy(self._predict, able and (grey or not self.convolves))
        self.fit = _tidy(self._fit, able and not self.convolves)

    def _predict(self, weights: list, others: list, x: Tensor) -> tuple:
        """The outputs, each sample's trace, and `others` afterwards."""
        (outputs, others), trace = traces_of(self.model.stateless_call, weights, others, x, training=False)
        return outputs, trace, [ops.convert_to_tensor(value) for value in others]

    def _fit(self, state: State, stack: Batch, count: Tensor, *recipe: Any) -> tuple[State, Tensor]:
        """Take `count` steps in one call, and sum their `Metrics`."""

        def step(i: Tensor, state: State, totals: Tensor) -> tuple:
            state, metrics = self._step(state, Batch(*(part[i] for part in stack)), *recipe)
            return i + 1, state, totals + tf.stack([tf.cast(metric, "float32") for metric in metrics])

        start = 0, state, tf.zeros(len(Metrics._fields))
        return tf.while_loop(lambda i, *_: i < count, step, start, parallel_iterations=1)[1:]

    def _step(
        self, state: State, batch: Batch, objective: Callable, settings: dict, optimizer: str
    ) -> tuple[State, Metrics]:
        dtype = state.weights.dtype
        with tf.GradientTape() as tape:
            tape.watch(state.weights)
            outputs, others, penalties = self._call(_split(self.model, state.weights), state.others, batch.x)
            arrays = [tf.cast(array, dtype) for array in (batch.targets, outputs, batch.teacher)]
            metrics = objective(*arrays, {name: tf.cast(value, dtype) for name, value in settings.items()})
            loss = metrics.loss + sum(tf.cast(tf.reduce_sum(penalty), dtype) for penalty in penalties)
        gradient = tf.clip_by_norm(tape.gradient(loss, state.weights, unconnected_gradients="zero"), 1.0)
        shrink = tf.cast(batch.rate * settings["weight_decay"] * constant(_decaying(self.model)), dtype)
        state = state._replace(weights=state.weights - shrink * state.weights, others=others)
        state = update(state, gradient, tf.cast(batch.rate, dtype), optimizer)

        if any(variable.constraint for variable in self.model.trainable_variables):
            pairs = zip(self.model.trainable_variables, _split(self.model, state.weights))
            weights = [v.constraint(weight) if v.constraint else weight for v, weight in pairs]
            state = state._replace(weights=_join(weights, dtype))
        return state, metrics._replace(loss=loss)

    def _call(self, weights: list, others: list, x: Tensor) -> tuple[Tensor, list, list]:
        """In training: the logits, `others` afterwards, and the layers' penalties."""
        trainable, fixed = self.model.trainable_variables, self.model.non_trainable_variables
        with keras.StatelessScope(list(zip(trainable + fixed, weights + others)), True) as scope:
            before = [scope.get_current_value(variable) for variable in trainable]
            logits, _ = traces_of(self.model, x, training=True)  # `train` reports the trace itself
            penalties = self.model.losses
        for variable, value in zip(trainable, before):
            if scope.get_current_value(variable) is not value:
                raise ValueError(f"The model rewrites {variable.path} as it runs. Train it with Keras' fit.")
        return logits, [ops.convert_to_tensor(scope.get_current_value(v)) for v in fixed], penalties


def update(state: State, gradient: Tensor, rate: Tensor, optimizer: str) -> State:
    """One step of "adam" or "sgd". Keras' optimisers own their variables, so models could not share one."""
    mean, square, time = state.mean, state.square, state.time + 1
    if optimizer == "adam":
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient * gradient
        rate *= tf.sqrt(1 - 0.999**time) / (1 - 0.9**time)
        gradient = mean * tf.math.rsqrt(square + 1e-14)
    return State(state.weights - rate * gradient, state.others, mean, square, time)


def shared_steps(model: keras.Model) -> Steps | None:
    """The steps of every model of this design, if it is a known one."""
    if tf is None or (key := design(model)) is None:
        return None
    known = _by_design.pop(key, None)
    _by_design[key] = known if known and design(known.model) == key else Steps(model)  # its owner may edit it
    while len(_by_design) > KEPT_DESIGNS:
        _by_design.popitem(last=False)
    return _by_design[key]


def values_of(variables: list[keras.Variable]) -> list[Tensor]:
    return [tf.convert_to_tensor(variable.value) for variable in variables]


def initial_state(model: keras.Model) -> State:
    """The model's present weights, in float64 if any of them is, and an optimiser at rest."""
    dtype = "float64" if any(v.dtype == "float64" for v in model.trainable_variables) else "float32"
    weights, others = _join(values_of(model.trainable_variables), dtype), model.non_trainable_variables
    return State(
        weights, values_of(others), tf.zeros_like(weights), tf.zeros_like(weights), tf.zeros((), dtype)
    )


def assign(model: keras.Model, state: State) -> None:
    """Give the model the weights in a state. Outside a compiled step, NumPy cuts them up far sooner."""
    variables = model.trainable_variables
    parts = np.split(state.weights.numpy(), np.cumsum([math.prod(variable.shape) for variable in variables]))
    for variable, value in zip(variables + model.non_trainable_variables, parts[:-1] + state.others):
        variable.assign(np.reshape(value, variable.shape))


def _decaying(model: keras.Model) -> np.ndarray:
    """Among the joined weights, 1 for a kernel's; 0 for a bias, a scale, or a circuit's angle."""
    angles = {id(variable) for circuit in circuits_in(model) for variable in circuit.weights}
    variables = model.trainable_variables
    flags = [len(variable.shape) > 1 and id(variable) not in angles for variable in variables]
    marks = np.repeat(np.array(flags, "float32"), [math.prod(variable.shape) for variable in variables])
    return np.pad(marks, (0, -len(marks) % PADDING))


def _join(weights: list[Tensor], dtype: Any) -> Tensor:
    parts = [tf.cast(tf.reshape(weight, [-1]), dtype) for weight in weights]
    return tf.concat([*parts, tf.zeros(-sum(part.shape[0] for part in parts) % PADDING, dtype)], 0)


def _split(model: keras.Model, weights: Tensor) -> list[Tensor]:
    variables = model.trainable_variables
    sizes = [math.prod(variable.shape) for variable in variables]
    *parts, _ = tf.split(weights, [*sizes, weights.shape[0] - sum(sizes)])
    return [tf.cast(tf.reshape(part, like.shape), like.dtype) for part, like in zip(parts, variables)]


def _tidy(function: Callable, jit: bool) -> Callable[..., Any]:
    """The function compiled. It clears up after the compiler, so that a notebook fits on Binder."""
    traced: list[bool] = []
    graph = compiled(lambda *args: traced.append(True) or function(*args), jit)  # type: ignore[func-returns-value]

    def call(*args: Any) -> Any:
        try:
            results = graph(*args)
        except tf.errors.ResourceExhaustedError as error:
            raise MemoryError("Out of memory. Use smaller samples, batches or circuits.") from error
        if traced:
            traced.clear()
            release_memory()
        return results

    return call
