"""The teacher and the students."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .._support.checks import one_of, positive, whole_number
from .._support.memory import fits_in_memory
from ..backend import keras
from ..circuit import Circuit
from ..data import Dataset
from ..data.columns import to_text
from ..defaults import circuit_for
from ..parts import Bound, Float64Sequential, Head, Standardise
from ..photonic import readouts
from ..photonic.layer import PhotonicCircuit
from ..qubit.layer import QubitCircuit
from . import lean

VARIANTS = ("default", "as-written", "classical")
FRONT_ENDS, HIDDEN = ("dense", "pca"), (128, 64, 32)

# The default gains, side by side. Each circuit keeps its own.
GAINS = {name: readout.gain for name, readout in readouts.READOUTS.items()}
GAINS |= {"qubits": QubitCircuit.gain, "classical": 1.0}
CONTROL_SCALE = 0.3  # the control's last front-end weights start at this fraction of Glorot's


def build_teacher(data: Dataset, *, seed: int = 0) -> keras.Model:
    """An untrained teacher: the paper's CNN for images, and its two dense layers alone for a table.

    The CNN has two convolutions, each followed by a pooling, and two dense layers.
    """
    glorot, layers = _glorot(seed), keras.layers
    _require_memory(data, 128 * 3 // data.x_train.shape[-1] if data.x_train.ndim == 4 else 128)
    features = _scaling(data)
    if data.x_train.ndim == 4:
        for filters, padding in (24, "same"), (48, "valid" if min(data.x_train.shape[1:3]) > 12 else "same"):
            convolution = layers.Conv2D(filters, 3, padding=padding, kernel_initializer=glorot())
            features += [convolution, layers.MaxPool2D(padding="same"), layers.ReLU()]
    features += [
        layers.Flatten(),
        layers.Dropout(0.3, seed=seed),
        layers.Dense(128, "relu", kernel_initializer=glorot()),
        layers.Dropout(0.3, seed=seed + 1),
        _head(data, 1.0, glorot()),
    ]
    return _model(data, features, "teacher")


def build_student(
    data: Dataset,
    circuit: Circuit | None = None,
    *,
    variant: str = "default",
    front_end: str = "dense",
    hidden: Sequence[int] = HIDDEN,
    components: int | None = None,
    gain: float | None = None,
    head_scale: float | None = None,
    seed: int = 0,
) -> keras.Model:
    """A model from inputs to logits, whose three layers are a front end, a circuit and a head.

    Args:
        data: Gives the shape of the inputs, the classes, and the scale of a table's columns.
        circuit: The design of the circuit. The default is `PhotonicCircuit()`. Past ten classes it has four
            modes and 70 patterns (past fifty, five and 126), a leak penalty of 20, a gain of 2,000 and a
            head_scale of 0.1. The student gets its own copy, ``student.layers[1]``, with weights from `seed`.
        variant: "default" normalises the front end's features, scales and bounds the gates, and amplifies
            the readout. "as-written" does none of that and has no leak penalty, like the paper; its
            default circuit reads ⟨x̂⟩ at cutoff 4. "classical" is the control: the same front end
            and head, with an ELU in place of the bounds and the circuit.
        front_end: "dense" is a trained network, which holds nearly all the weights. "pca" makes a lean
            student: a fixed projection on principal components, dealt out in turn to the circuit's inputs,
            each with a trained scale and offset. Its control is a dense network of two hidden layers, with
            the same projection and as many trained weights, as nearly as whole widths allow.
        hidden: The widths of a dense front end's hidden layers.
        components: How many principal components "pca" keeps, each scaled to a variance of 1. The default is
            24, or 36 from 20,000 samples on, and at least one for each class; but never more than the circuit
            has inputs, or the data have directions.
        gain: What the readout is multiplied by; the default depends on the readout.
        head_scale: The size of the head's first weights, as a share of Glorot's: 1, or 0.1 for single
            photons.
        seed: Fixes all the initial weights.

    >>> from qkdlib import load_data
    >>> front_end, circuit, head = build_student(load_data("mnist", n_train=600)).layers
    >>> circuit.n_inputs, circuit.count_params()
    (14, 56)
    """
    as_written = one_of("variant", variant, VARIANTS) == "as-written"
    glorot = _glorot(seed)
    if circuit is None:
        design: dict = {"cutoff": 4, "readout": "x"} if as_written else circuit_for(len(data.class_names))
        suited = design.pop("gain", None), design.pop("head_scale", None)
        if variant == "default":
            gain = suited[0] if gain is None else gain
            head_scale = suited[1] if head_scale is None else head_scale
        circuit = PhotonicCircuit(**design, dtype="float32")
    if not isinstance(circuit, Circuit):
        raise ValueError(f"circuit must be a Circuit, such as PhotonicCircuit(); got {circuit!r}.")
    is_lean, control = one_of("front_end", front_end, FRONT_ENDS) == "pca", variant == "classical"
    if is_lean and (as_written or tuple(hidden) != HIDDEN):
        odd = "variant='as-written'" if as_written else "hidden"
        raise ValueError(f"{odd} belongs to a dense front end. With front_end='pca', leave it out.")
    if components is not None and not is_lean:
        raise ValueError("components needs front_end='pca'.")

    if is_lean or not control:
        circuit = circuit.for_student(len(data.class_names), as_written, seed)
    if is_lean:
        front, core = _lean_layers(data, circuit, control, components, glorot, seed)
    else:
        front, core = _dense_layers(data, circuit, variant, hidden, glorot)
    usual = circuit.gain, circuit.head_scale
    if variant != "default":
        usual = lean.CONTROL_GAIN if is_lean else GAINS["classical"], 1.0
    gain = usual[0] if gain is None else positive("gain", gain)
    head = _head(data, gain, glorot(usual[1] if head_scale is None else positive("head_scale", head_scale)))
    return _model(data, [_model(data, front, "front_end"), core, head], "student")


def _lean_layers(
    data: Dataset, circuit: Circuit, control: bool, components: int | None, glorot: Callable, seed: int
) -> tuple[list[keras.Layer], keras.Layer]:
    """The front end's layers, and the circuit or what stands in for it."""
    classes, x, front = len(data.class_names), data.x_train, [*_scaling(data), keras.layers.Flatten()]
    if x.ndim == 2:
        mean, spread = front[0].get_weights()
        x = (x - mean) / spread
    front.append(lean.projection(x.reshape(len(x), -1), components, circuit.n_inputs, classes))
    if not control:
        return [*front, *lean.scale_and_offset(circuit, seed)], circuit
    trained = 2 * circuit.n_inputs + trained_weights(circuit) + (circuit.n_outputs + 1) * classes
    widths = lean.control_widths(front[-1].components, classes, trained)
    dense = [keras.layers.Dense(width, "elu", kernel_initializer=glorot()) for width in widths]
    return front, keras.Sequential(dense, name="control")


def _dense_layers(
    data: Dataset, circuit: Circuit, variant: str, hidden: Sequence[int], glorot: Callable
) -> tuple[list[keras.Layer], keras.Layer]:
    """The same for a dense front end."""
    layers = keras.layers
    _require_memory(data, whole_number("hidden", hidden[0]) if len(hidden) else circuit.n_inputs)
    front = [*_scaling(data), layers.Flatten()]
    for width in hidden:
        front.append(layers.Dense(whole_number("hidden", width), "elu", kernel_initializer=glorot()))
    if variant == "as-written":
        return [*front, layers.Dense(circuit.n_inputs, "elu", kernel_initializer=glorot())], circuit
    front += [layers.LayerNormalization()] if hidden else []
    start = glorot(CONTROL_SCALE if variant == "classical" else 1.0)
    front.append(layers.Dense(circuit.n_inputs, kernel_initializer=start))
    if variant == "classical":
        return front, layers.ELU(name="control")
    return [*front, Bound(circuit.input_limits, circuit.input_scales)], circuit


def trained_weights(model: keras.Layer) -> int:
    """How many numbers training changes. ``count_params()`` also counts a fixed projection's."""
    return sum(math.prod(weight.shape) for weight in model.trainable_weights)


def _require_memory(data: Dataset, per_value: int) -> None:
    """Refuse a first layer that could not be drawn: that takes about four copies of it."""
    weights = per_value * data.x_train[0].size
    fits_in_memory(
        16 * weights, f"A layer of {weights:,} weights", "hidden, image_size or the number of columns"
    )


def _head(data: Dataset, gain: float, start: keras.Initializer) -> Head:
    columns = to_text(data.columns)
    return Head(data.class_names, gain, data.pixel_scale, columns, kernel_initializer=start, name="head")


def _model(data: Dataset, layers: list[keras.Layer], name: str) -> keras.Model:
    kind = Float64Sequential if _dtype(data) == "float64" else keras.Sequential
    return kind([keras.Input(data.x_train.shape[1:], dtype=_dtype(data)), *layers], name=name)


def _dtype(data: Dataset) -> str:
    """A table is float64 only if float32 would blur it, so it stays that until it is standardised."""
    return "float64" if data.x_train.ndim == 2 and data.x_train.dtype == "float64" else "float32"


def _scaling(data: Dataset) -> list[keras.Layer]:
    """Standardise a table's columns. Images are in [0, 1] already."""
    if data.x_train.ndim == 4:
        return []
    mean, spread = data.x_train.mean(0, dtype="float64"), data.x_train.std(0, dtype="float64")
    layer = Standardise(_dtype(data))
    layer.build(data.x_train.shape)
    layer.set_weights([mean, np.where(spread > 0, spread, 1.0)])
    return [layer]


def _glorot(seed: int) -> Callable[..., keras.Initializer]:
    """Make Glorot initialisers with seeds of their own, leaving the global random state alone."""
    seeds = map(int, np.random.default_rng(whole_number("seed", seed, 0)).integers(2**31, size=1000))
    return lambda scale=1.0: keras.initializers.VarianceScaling(scale**2, "fan_avg", "uniform", next(seeds))
