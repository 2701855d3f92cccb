"""What every circuit is: a Keras layer that turns inputs and weights into a state, and measures it."""

import inspect
import math
import random
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ._support.checks import one_of, whole_number
from ._support.memory import COMPILER_BYTES, fits_in_memory
from .backend import Tensor, full_precision, keras, ops, unconverted


class TruncationWarning(UserWarning):
    """So much of the state has left the basis that the results are not those of a real circuit."""


class _Depth(int):
    """A number of layers. Keras' summary takes any `layers` for a list, so as a list this one is empty."""

    def __len__(self) -> int:
        return 0


class Circuit(keras.layers.Layer):
    """The base of the circuit layers, and of your own. It maps (..., n_inputs) to (..., n_outputs).

    A subclass calls `declare` in its constructor, and defines `evolve` and `measure`. It keeps each
    argument of its constructor as an attribute of the same name, and passes the others on; that is
    how it is copied and saved. Its weights, `kernel`, have one row for each layer. Circuits compute
    in float32, whatever the mixed-precision policy.

    Args:
        layers: The number of trainable layers.
        initial: "identity" draws weights near zero; "uniform" draws every angle from (−π, π).
        seed: Fixes the initial weights.

    Attributes:
        gain: What `build_student` multiplies the readout by, so that the logits can span a teacher's.
        head_scale: The size that it gives the head's first weights, as a share of Glorot's.
    """

    gain, head_scale = 80.0, 1.0
    uploads = 1  # how often the input enters
    calls_python = False  # so that XLA cannot compile a model around it

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        circuit = super().__new__(cls, *args, **kwargs)
        keras_own = {"name", "trainable", "dtype", "autocast", "activity_regularizer", "input_shape"}
        object.__setattr__(circuit, "_keywords", tuple(sorted(kwargs.keys() - keras_own)))
        return circuit

    def __init__(
        self, layers: int = 1, *, initial: str = "identity", seed: int | None = None, **kwargs: Any
    ) -> None:
        asked = kwargs.get("dtype") or keras.config.dtype_policy().variable_dtype
        if (policy := keras.dtype_policies.get(asked)).name != "float32":
            raise ValueError(f"A circuit computes in float32, not {policy.name}. Give it dtype='float32'.")
        super().__init__(**kwargs | {"dtype": "float32"})
        self.layers = _Depth(whole_number("layers", layers, 0))
        self.initial = one_of("initial", initial, ("identity", "uniform"))
        self.seed = None if seed is None else whole_number("seed", seed, 0)

    def declare(
        self, *, n_inputs: int, n_outputs: int, dimension: int, weights_per_layer: int, extra_rows: int = 0
    ) -> None:
        """State the circuit's sizes, `dimension` being its number of amplitudes, and draw its weights."""
        self.n_inputs, self.n_outputs, self.dimension = n_inputs, n_outputs, dimension
        self._largest_batch = 0
        self.require_memory(64)
        # Without a seed, follow keras.utils.set_random_seed, as Keras' own layers do.
        rng = np.random.default_rng(random.getrandbits(32) if self.seed is None else self.seed)
        self.kernel = self.add_weight(
            shape=(self.layers + extra_rows, weights_per_layer),
            initializer=lambda shape, dtype: self.initial_weights(rng, shape).astype("float32"),
            trainable=(self.layers + extra_rows) * weights_per_layer > 0,
            autocast=False,
            name="kernel",
        )
        self.built = True
        getattr(self, "torch_params", None)  # under PyTorch, this lists the kernel among a model's parameters

    def evolve(self, inputs: Tensor) -> Tensor:
        """From inputs (n_inputs, batch) to the state (dimension, 2, batch): real and imaginary parts."""
        raise NotImplementedError(f"{type(self).__name__} must define evolve(inputs).")

    def measure(self, state: Tensor) -> Tensor:
        """From that state to the outputs (n_outputs, batch)."""
        raise NotImplementedError(f"{type(self).__name__} must define measure(state).")

    @property
    def input_limits(self) -> np.ndarray:
        """The size to which `build_student` bounds each input; infinite unless a subclass says otherwise."""
        return np.full(self.n_inputs, np.inf)

    @property
    def input_scales(self) -> np.ndarray:
        """What `build_student` multiplies each input by, before it bounds it: 0.3, unless overridden.

        A step of Adam changes every weight by about the same amount. The outputs repeat themselves in an
        angle, so a front end that moves one in large steps settles in whichever valley it lands in.
        """
        return np.full(self.n_inputs, 0.3)

    @unconverted
    def amplitudes(self, inputs: Tensor) -> Tensor:
        """The state as a differentiable real tensor (..., dimension, 2): real and imaginary parts."""
        inputs = ops.convert_to_tensor(inputs, "float32")
        with full_precision():
            state = self._state(self.to_columns(inputs))[: self.dimension]
        return ops.stack([self.to_rows(part, inputs) for part in ops.unstack(state, axis=1)], -1)

    def state(self, inputs: Tensor) -> np.ndarray:
        """The complex amplitudes in NumPy, shape (..., dimension)."""
        parts = ops.convert_to_numpy(self.amplitudes(inputs))
        return parts[..., 0] + 1j * parts[..., 1]

    @unconverted
    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        with full_precision():
            return self.to_rows(self._read(self.to_columns(inputs), training), inputs)

    def _read(self, inputs: Tensor, training: bool | None) -> Tensor:
        """From inputs (n_inputs, batch) to outputs. A circuit may know a way around the state."""
        state = self.watch(self._state(inputs), training)
        return self._checked("measure", self.measure(state), self.n_outputs, state.shape[2])

    def _state(self, inputs: Tensor) -> Tensor:
        state = self.evolve(inputs)
        self._checked("evolve", state[: self.dimension], self.dimension, 2, inputs.shape[1])
        return state

    def _checked(self, method: str, result: Tensor, *shape: int | None) -> Tensor:
        if len(result.shape) != len(shape) or any(a and b and a != b for a, b in zip(result.shape, shape)):
            raise ValueError(
                f"{method} must give shape {shape}, with the batch last; got {tuple(result.shape)}."
            )
        return result

    def watch(self, state: Tensor, training: bool | None) -> Tensor:
        """See the state on its way to be measured, as a circuit that can leak must."""
        return state

    def initial_weights(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        return rng.uniform(-np.pi, np.pi, shape) if self.initial == "uniform" else rng.normal(0, 0.1, shape)

    def training_bytes(self, batch: int) -> int:
        """An estimate of what a training step holds: here, a few states for each layer and sample."""
        return 32 * self.dimension * (self.layers + 1) * batch

    def describe_size(self) -> tuple[str, str]:
        """For a refusal: the circuit's size in words, and the settings that decide it."""
        return f"This circuit has {self.dimension:,} amplitudes", "its size"

    def require_memory(self, batch: int) -> None:
        """Refuse a batch that would not fit, before anything is allocated."""
        if batch > self._largest_batch:
            size, settings = self.describe_size()
            needed = COMPILER_BYTES + self.training_bytes(batch)
            fits_in_memory(needed, f"{size}, and a batch of {batch}", f"{settings}, layers or the batch size")
            self._largest_batch = batch

    def one_input(self, row: Tensor) -> list[float]:
        """The input of an export, checked."""
        row = np.asarray(ops.convert_to_numpy(row) if ops.is_tensor(row) else row, float)
        if row.shape != (self.n_inputs,) or not np.isfinite(row).all():
            raise ValueError(
                f"row must be one input of {self.n_inputs} finite numbers; got shape {row.shape}."
            )
        return row.tolist()

    def to_columns(self, inputs: Tensor) -> Tensor:
        """From (..., n_inputs) to (n_inputs, batch)."""
        self.compute_output_shape(inputs.shape)
        self.require_memory(math.prod(size or 1 for size in inputs.shape[:-1]))
        return ops.transpose(ops.reshape(ops.cast(inputs, "float32"), (-1, self.n_inputs)))

    @staticmethod
    def to_rows(columns: Tensor, inputs: Tensor) -> Tensor:
        """From (width, batch) back to the leading dimensions of the input."""
        return ops.reshape(ops.transpose(columns), (*ops.shape(inputs)[:-1], columns.shape[0]))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        if not len(input_shape) or input_shape[-1] != self.n_inputs:
            raise ValueError(
                f"This circuit takes {self.n_inputs} numbers per sample; got shape {tuple(input_shape)}. "
                "Put keras.layers.Dense(circuit.n_inputs) before it."
            )
        return (*input_shape[:-1], self.n_outputs)

    def arguments(self) -> dict[str, Any]:
        """What this circuit was made with: its constructor's own arguments, and the keywords it passed on."""
        _, *parameters = inspect.signature(type(self).__init__).parameters.values()
        if not (parameters and parameters[-1].kind == inspect.Parameter.VAR_KEYWORD):
            raise ValueError(f"{type(self).__name__} must take **kwargs, and pass them to super().__init__.")
        names = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        names += self._keywords
        if lost := [name for name in names if not hasattr(self, name)]:
            raise ValueError(f"To be copied or saved, {type(self).__name__} must set self.{lost[0]}.")
        return {name: getattr(self, name) for name in names}

    def redesigned(self, **changes: Any) -> Self:
        """A circuit of this design but for `changes` to its arguments, with new weights."""
        shared = {name: getattr(self, name) for name in ("trainable", "activity_regularizer", "dtype")}
        return type(self)(**self.arguments() | shared | changes)

    def for_student(self, classes: int, as_written: bool, seed: int) -> Self:
        """The copy of this design that `build_student` uses."""
        return self.redesigned(name="circuit", seed=seed)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | self.arguments()

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**keras.saving.deserialize_keras_object(config))  # a file wraps each tuple in a dict


def layers_in(model: keras.Layer) -> list[keras.Layer]:
    """A layer, and all that are nested in it."""
    return model._flatten_layers()  # Keras has no public way to reach a layer inside a layer


def circuits_in(model: keras.Layer) -> list[Circuit]:
    return [layer for layer in layers_in(model) if isinstance(layer, Circuit)]


def with_circuits(student: keras.Model, kind: type, change: Callable, otherwise: str) -> keras.Model:
    """A copy of a student, with ``change(circuit, its place among the layers)`` for each circuit."""
    direct = [layer for layer in getattr(student, "layers", []) if type(layer) is kind]
    if not (
        isinstance(student, keras.Sequential)
        and direct
        and sorted(map(id, direct)) == sorted(map(id, circuits_in(student)))
    ):
        raise ValueError(
            f"student must be a keras.Sequential whose circuits are plain {kind.__name__}s, each once among "
            f"its own layers. In another model, {otherwise}."
        )
    copy = keras.models.clone_model(student)
    copy.set_weights(student.get_weights())
    for layer in layers_in(copy):  # as loading does; a Normalization computes with copies of its weights
        getattr(layer, "finalize_state", list)()
    layers = [change(layer, k) if type(layer) is kind else layer for k, layer in enumerate(copy.layers)]
    return type(student)(
        [keras.Input(student.input_shape[1:], dtype=student.inputs[0].dtype), *layers], name=student.name
    )
