"""Keras, imported quietly, and the few operations that differ between TensorFlow, JAX and PyTorch."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

Tensor = Any  # a tensor of whichever back end Keras runs on, or a NumPy array

# TensorFlow reads these once, as it loads. oneDNN is twice as fast at convolutions, also on AMD.
_WHILE_LOADING = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "1"}


@contextmanager
def _loading() -> Iterator[None]:
    """TensorFlow's C++ greeting ignores every log level, so close the pipe that it writes to."""
    unset, saved = _WHILE_LOADING.keys() - os.environ.keys(), os.dup(2)
    os.environ.update({name: _WHILE_LOADING[name] for name in unset})
    try:
        with open(os.devnull, "w") as null:
            os.dup2(null.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        for name in unset:
            del os.environ[name]


tf: Any = None  # under another back end, it is never imported
with _loading():
    import keras
    from keras import ops as ops

    NAME = keras.backend.backend()
    if NAME == "tensorflow":
        import tensorflow as tf  # type: ignore[no-redef]
        from tensorflow.compiler.tf2xla.python import xla

        GPUS = tf.config.list_physical_devices("GPU")  # the search is as noisy as the import
    elif NAME == "jax":
        import jax
    elif NAME == "torch":
        import torch
    else:
        raise ImportError(f"qkdlib cannot run on KERAS_BACKEND={NAME}. Choose tensorflow, jax or torch.")

XLA_BY_DEFAULT = NAME == "tensorflow" and bool(GPUS)  # in Keras' fit, which then cannot call Python
MODEL = torch.nn.Module if NAME == "torch" else keras.Model  # what a layer can be a part of


def compiled(function: Callable[..., Any], jit: bool = True) -> Callable[..., Any]:
    """Compile a function of tensors with XLA, once for each set of shapes. PyTorch runs it as it is."""
    if NAME != "tensorflow":
        return jax.jit(function) if NAME == "jax" else function
    graph, logger = tf.function(function, jit_compile=jit, autograph=False), tf.get_logger()

    def expected(record: Any) -> bool:  # compiling for each shape is no accident here
        return "retracing" not in record.getMessage()

    def call(*args: Any) -> Any:
        logger.addFilter(expected)
        try:
            return graph(*args)
        finally:
            logger.removeFilter(expected)

    return call


def compiled_both_ways(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`compiled`, with its gradient. TensorFlow's own way to differentiate compiled code fails in a loop."""
    if NAME != "tensorflow":
        return compiled(function)

    def slopes(tensors: tuple, pull: Tensor) -> tuple:
        with tf.GradientTape() as tape:
            tape.watch(tensors)
            result = function(*tensors)
        return tape.gradient(result, tensors, pull)

    there, back = compiled(function), compiled(slopes)

    def call(*tensors: Tensor) -> Tensor:
        if tf.__internal__.get_enclosing_xla_context():  # there the forward pass need not run twice
            return function(*tensors)
        return with_gradient(lambda *tensors: (there(*tensors), tensors), back, *tensors)

    return call


def unconverted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keep TensorFlow's AutoGraph from rewriting a function, and what it calls, in a tf.function."""
    return tf.autograph.experimental.do_not_convert(function) if tf else function


def full_precision() -> Any:
    """A context in which products keep all of float32. Amplitudes need it, and a GPU would use less."""
    if NAME == "jax":
        return jax.default_matmul_precision("highest")
    if NAME == "torch":
        return torch.autocast("cuda" if torch.cuda.is_available() else "cpu", enabled=False)
    if (
        XLA_BY_DEFAULT
    ):  # TensorFlow has only this switch for the whole process, and reads it when a product runs
        tf.config.experimental.enable_tensor_float_32_execution(False)
    return nullcontext()


def constant(table: Tensor) -> Tensor:
    """A NumPy table as a tensor. TensorFlow's compiler would make fifteen copies of a large literal."""
    if NAME != "tensorflow" or table.size < 2**15:
        return ops.convert_to_tensor(table)
    with tf.init_scope():  # the function takes a tensor from outside as one more argument
        return tf.constant(table)


def stored(x: Tensor) -> Tensor:
    """Inside a compiled function: have XLA compute `x` once and store it, not fuse it into each reader."""
    if NAME == "tensorflow":
        return xla.optimization_barrier(x)[0]
    return jax.lax.optimization_barrier(x) if NAME == "jax" else x


def take(x: Tensor, rows: Tensor) -> Tensor:
    """Rows of `x`. Keras' own would first mend negative indices, in five more operations."""
    if NAME == "tensorflow":
        return tf.gather(x, rows)
    return ops.take(x, rows, axis=0) if NAME == "jax" else x[rows]


def is_symbolic(x: Tensor) -> bool:
    """Whether `x` only stands for values to come, as it does while a function is compiled."""
    if NAME == "tensorflow":
        return tf.is_symbolic_tensor(x)
    return isinstance(x, jax.core.Tracer) if NAME == "jax" else getattr(x, "is_meta", False)


def when_below(x: Tensor, limit: float, tell: Callable[[float], None]) -> None:
    """Call `tell(x)` whenever a scalar is under the limit. TensorFlow's XLA has no way to call Python."""
    x = ops.stop_gradient(x)

    def check(value: Any) -> bool:
        if low := float(value) < limit:
            tell(float(value))
        return low

    if not is_symbolic(x):
        check(x)
    elif NAME == "jax":
        jax.debug.callback(check, x)  # type: ignore[arg-type]
    elif NAME == "tensorflow" and not tf.__internal__.get_enclosing_xla_context():
        tf.cond(x < limit, lambda: tf.numpy_function(check, [x], tf.bool), lambda: False)


def uniform(shape: Sequence[Any], key: Tensor) -> Tensor:
    """Random numbers in [0, 1), fixed by two int32s. Keras' own generators cannot advance in a loop."""
    if NAME == "tensorflow":
        return tf.random.stateless_uniform(shape, key)
    if NAME == "jax":
        return jax.random.uniform(key.astype("uint32"), shape)
    return ops.convert_to_tensor(np.random.default_rng([k % 2**32 for k in key.tolist()]).random(shape, "f"))


def in_numpy(function: Callable[..., np.ndarray], x: Tensor, *others: Tensor) -> Tensor:
    """``function(x, *others)`` in NumPy: shaped like `x`, with no gradient. Not in TensorFlow's XLA."""
    x = ops.stop_gradient(x)
    if NAME == "tensorflow":
        return tf.ensure_shape(tf.numpy_function(function, [x, *others], x.dtype), x.shape)
    if NAME == "jax":
        return jax.pure_callback(function, x, x, *others)
    return x if is_symbolic(x) else ops.convert_to_tensor(function(*map(ops.convert_to_numpy, (x, *others))))


def with_gradient(forward: Callable, backward: Callable, *tensors: Tensor) -> Tensor:
    """The result of `forward`, whose gradient is `backward`'s. Differentiating that again is an error.

    ``forward(*tensors)`` gives a tensor, and what it keeps for ``backward(kept, pull)``, which gives the
    gradient by each of `tensors`. Automatic differentiation sees the inside of neither.
    """

    def refuse(*_: Any) -> None:
        raise NotImplementedError(
            "A circuit has first derivatives only, so its slope cannot be differentiated, nor be a part of "
            "a loss. Write the slope as a finite difference, (circuit(x + h) − circuit(x − h)) / 2h."
        )

    def sealed(result: Tensor, *causes: Tensor) -> Tensor:
        return _custom_gradient(lambda x, *_: (x + 0 if NAME == "torch" else x, ()), refuse, result, *causes)

    def there(*tensors: Tensor) -> tuple:
        result, kept = forward(*map(ops.stop_gradient, tensors))
        return sealed(result, *tensors) if NAME == "jax" else result, kept  # JAX differentiates this pass too

    def back(tensors: tuple, kept: Any, pull: Tensor) -> tuple:
        pull = ops.convert_to_tensor(pull)
        with full_precision():
            return tuple(sealed(slope, pull, *tensors) for slope in backward(kept, ops.stop_gradient(pull)))

    return _custom_gradient(there, back, *tensors)


def _custom_gradient(forward: Callable, backward: Callable, *tensors: Tensor) -> Tensor:
    """Each back end's own form. Keras' has no one way to hand values from one pass to the other."""
    if NAME == "tensorflow":

        def rule(*tensors: Tensor) -> tuple:
            result, kept = forward(*tensors)
            return result, lambda pull: backward(tensors, kept, pull)

        return tf.custom_gradient(rule)(*tensors)
    if NAME == "jax":

        def there(*tensors: Tensor) -> tuple:
            result, kept = forward(*tensors)
            return result, (tensors, kept)

        function = jax.custom_vjp(lambda *tensors: forward(*tensors)[0])
        function.defvjp(there, lambda saved, pull: backward(*saved, pull))
        return function(*tensors)

    class Rule(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, *tensors: Tensor) -> Tensor:
            context.save_for_backward(*tensors)
            result, context.kept = forward(*tensors)
            return result

        @staticmethod
        def backward(context: Any, pull: Tensor) -> tuple:
            return backward(context.saved_tensors, context.kept, pull)

    return Rule.apply(*tensors)
