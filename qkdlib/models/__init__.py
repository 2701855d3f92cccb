"""The teacher and the students."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._support.checks import one_of, positive, whole_number
from ..backend import keras
from ..data import Dataset
from ..parts import Bound, Head, Standardise
from ..photonic.layer import PhotonicCircuit

VARIANTS = ("default", "as-written", "classical")

# What each readout is multiplied by, so that the logits can span a teacher's.
GAINS = {"patterns": 80.0, "probabilities": 80.0, "x": 30.0, "xp": 30.0, "qubits": 80.0, "classical": 1.0}
ENCODER_SCALE = 0.3  # the front end's last weights start at this fraction of Glorot's, near the vacuum


def build_teacher(data: Dataset, *, seed: int = 0) -> keras.Model:
    """An untrained teacher: the paper's CNN for images, and its two dense layers alone for a table.

    The CNN has two convolutions, each followed by a pooling, and two dense layers.
    """
    glorot, layers = _glorot(seed), keras.layers
    features = _scaling(data)
    if data.x_train.ndim == 4:
        for filters, padding in (24, "same"), (48, "valid" if min(data.x_train.shape[1:3]) > 12 else "same"):
            convolution = layers.Conv2D(filters, 3, padding=padding, kernel_initializer=glorot())
            features += [convolution, layers.MaxPool2D(padding="same"), layers.ReLU()]
    return keras.Sequential(
        [
            keras.Input(data.x_train.shape[1:]),
            *features,
            layers.Flatten(),
            layers.Dropout(0.3, seed=seed),
            layers.Dense(128, "relu", kernel_initializer=glorot()),
            layers.Dropout(0.3, seed=seed + 1),
            Head(data.class_names, 1.0, data.pixel_scale, kernel_initializer=glorot(), name="head"),
        ],
        name="teacher",
    )


def build_student(
    data: Dataset,
    circuit: Any = None,
    *,
    variant: str = "default",
    hidden: Sequence[int] = (128, 64, 32),
    gain: float | None = None,
    seed: int = 0,
) -> keras.Model:
    """A model from inputs to logits, whose three layers are a front end, a circuit and a head.

    Args:
        data: Gives the shape of the inputs, the classes, and the scale of a table's columns.
        circuit: The design of the circuit; `PhotonicCircuit()` unless given. The student gets its
            own copy, with weights drawn from `seed`: find it as ``student.layers[1]``.
        variant: "default" normalises the front end's features, bounds the gates and amplifies the
            readout. "as-written" does none of that and has no leak penalty, like the paper; its
            default circuit reads ⟨x̂⟩ at cutoff 4. "classical" is the control: the same front end
            and head, with an ELU in place of the bounds and the circuit.
        hidden: The widths of the front end's hidden layers.
        gain: What the readout is multiplied by; the default depends on the readout.
        seed: Fixes all the initial weights.

    >>> from qkdlib import load_data
    >>> front_end, circuit, head = build_student(load_data("mnist", n_train=600)).layers
    >>> circuit.n_inputs, circuit.count_params()
    (14, 56)
    """
    as_written = one_of("variant", variant, VARIANTS) == "as-written"
    glorot, layers = _glorot(seed), keras.layers
    if circuit is None:
        circuit = PhotonicCircuit(cutoff=4, readout="x") if as_written else PhotonicCircuit()
    if not hasattr(circuit, "n_inputs"):
        raise ValueError(f"circuit must be a PhotonicCircuit or a QubitCircuit; got {circuit!r}.")

    front = [keras.Input(data.x_train.shape[1:]), *_scaling(data), layers.Flatten()]
    for width in hidden:
        front.append(layers.Dense(whole_number("hidden", width), "elu", kernel_initializer=glorot()))
    if as_written:
        front.append(layers.Dense(circuit.n_inputs, "elu", kernel_initializer=glorot()))
    else:
        front += [layers.LayerNormalization()] if hidden else []
        front.append(layers.Dense(circuit.n_inputs, kernel_initializer=glorot(ENCODER_SCALE)))

    if variant == "classical":
        core, readout = layers.ELU(name="control"), "classical"
    else:
        core, readout = (
            _copy(circuit, len(data.class_names), as_written, seed),
            getattr(circuit, "readout", "qubits"),
        )
        front += [] if as_written else [Bound(core.input_limits)]
    gain = (1.0 if as_written else GAINS[readout]) if gain is None else positive("gain", gain)
    head = Head(data.class_names, gain, data.pixel_scale, kernel_initializer=glorot(), name="head")
    parts = [keras.Input(data.x_train.shape[1:]), keras.Sequential(front, name="front_end"), core, head]
    return keras.Sequential(parts, name="student")


def _copy(circuit: Any, classes: int, as_written: bool, seed: int) -> Any:
    config = circuit.get_config() | {"name": "circuit", "seed": seed}
    if isinstance(circuit, PhotonicCircuit):
        if circuit.readout == "patterns" and circuit.patterns is None:
            config["patterns"] = min(max(10, classes), circuit.dimension)
        if as_written:
            config["leak_penalty"] = 0.0
    return circuit.from_config(config)


def _scaling(data: Dataset) -> list[keras.Layer]:
    """Standardise a table's columns. Images are in [0, 1] already."""
    if data.x_train.ndim == 4:
        return []
    mean, spread = data.x_train.mean(0, dtype="float64"), data.x_train.std(0, dtype="float64")
    layer = Standardise()
    layer.build(data.x_train.shape)
    layer.set_weights([mean, np.where(spread > 0, spread, 1.0)])
    return [layer]


def _glorot(seed: int) -> Callable[..., keras.Initializer]:
    """Make Glorot initialisers with seeds of their own, leaving the global random state alone."""
    seeds = map(int, np.random.default_rng(whole_number("seed", seed, 0)).integers(2**31, size=1000))
    return lambda scale=1.0: keras.initializers.VarianceScaling(scale**2, "fan_avg", "uniform", next(seeds))
