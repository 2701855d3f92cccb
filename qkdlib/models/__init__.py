"""The teacher and the students."""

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

VARIANTS = ("default", "as-written", "classical")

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
    hidden: Sequence[int] = (128, 64, 32),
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
        hidden: The widths of the front end's hidden layers.
        gain: What the readout is multiplied by; the default depends on the readout.
        head_scale: The size of the head's first weights, as a share of Glorot's: 1.
        seed: Fixes all the initial weights.

    >>> from qkdlib import load_data
    >>> front_end, circuit, head = build_student(load_data("mnist", n_train=600)).layers
    >>> circuit.n_inputs, circuit.count_params()
    (14, 56)
    """
    as_written = one_of("variant", variant, VARIANTS) == "as-written"
    glorot, layers = _glorot(seed), keras.layers
    if circuit is None:
        design: dict = {"cutoff": 4, "readout": "x"} if as_written else circuit_for(len(data.class_names))
        suited = design.pop("gain", None), design.pop("head_scale", None)
        if variant == "default":
            gain = suited[0] if gain is None else gain
            head_scale = suited[1] if head_scale is None else head_scale
        circuit = PhotonicCircuit(**design, dtype="float32")
    if not isinstance(circuit, Circuit):
        raise ValueError(f"circuit must be a Circuit, such as PhotonicCircuit(); got {circuit!r}.")
    _require_memory(data, whole_number("hidden", hidden[0]) if len(hidden) else circuit.n_inputs)

    front = [*_scaling(data), layers.Flatten()]
    for width in hidden:
        front.append(layers.Dense(whole_number("hidden", width), "elu", kernel_initializer=glorot()))
    if as_written:
        front.append(layers.Dense(circuit.n_inputs, "elu", kernel_initializer=glorot()))
    else:
        front += [layers.LayerNormalization()] if hidden else []
        start = glorot(CONTROL_SCALE if variant == "classical" else 1.0)
        front.append(layers.Dense(circuit.n_inputs, kernel_initializer=start))

    if variant == "classical":
        core, usual = layers.ELU(name="control"), GAINS["classical"]
    else:
        core = circuit.for_student(len(data.class_names), as_written, seed)
        usual = 1.0 if as_written else core.gain
        front += [] if as_written else [Bound(core.input_limits, core.input_scales)]
    gain = usual if gain is None else positive("gain", gain)
    head = _head(data, gain, glorot(1.0 if head_scale is None else positive("head_scale", head_scale)))
    return _model(data, [_model(data, front, "front_end"), core, head], "student")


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
