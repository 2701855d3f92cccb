"""The Keras layer."""

import math
import random
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from .._support.checks import between, one_of, whole_number
from ..amplitudes import for_all
from ..backend import Tensor, keras, ops
from ..columns import batch_size, check_width, flatten, unflatten
from . import memory, readouts, simulator
from .basis import Basis
from .gates import Gate, Gates, encoder_gates, layer_gates, parameter_kinds
from .program import compile_gates
from .trace import report


@keras.saving.register_keras_serializable("qkdlib")
class PhotonicCircuit(keras.layers.Layer):
    """A photonic circuit: an encoder set by the input, trainable layers, and a measurement.

    The input, shape (..., n_inputs), holds the encoder's physical gate parameters. The weights,
    `kernel`, have one row for each layer. The state is projected on the basis after every gate
    and never renormalised, so its norm, the trace, tells how much of it the simulation has lost.

    Args:
        modes: The number of modes of light.
        layers: The number of trainable layers; 0 is the encoder alone.
        max_photons: Keep the states with at most this many photons in all. The default is 11, 7,
            6 and 5 for one to four modes, and 4 for more.
        cutoff: Instead, keep fewer than this many photons in each mode, as Strawberry Fields does.
        readout: "patterns" (the probabilities of the first `patterns` rows of `basis`),
            "probabilities" (of every row), "x" (⟨x̂⟩ of each mode) or "xp" (those, then each ⟨p̂⟩).
        patterns: How many probabilities "patterns" gives; 10 unless the basis is smaller.
        leak_penalty: Training adds this times (1 − trace) to the loss, so that a model does not
            learn to push its state out of the basis.
        initial: "identity" draws weights near zero; "uniform" draws every angle from (−π, π).
        encoder: A list of `Gate`s to use in place of the paper's encoder.
        layer: A list of `Gate`s to use in place of the paper's layer.
        seed: Fixes the initial weights.

    >>> circuit = PhotonicCircuit(modes=2, layers=0, readout="x")
    >>> row = np.zeros(circuit.n_inputs)
    >>> row[8] = 0.25  # displace the first mode: ⟨x̂⟩ = 2r
    >>> print(abs(np.round(circuit(row), 4)))
    [0.5 0. ]
    """

    def __init__(
        self,
        modes: int = 2,
        layers: int = 4,
        *,
        max_photons: int | None = None,
        cutoff: int | None = None,
        readout: str = "patterns",
        patterns: int | None = None,
        leak_penalty: float = 5.0,
        initial: str = "identity",
        encoder: Sequence[Gate] | None = None,
        layer: Sequence[Gate] | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})  # whatever the mixed-precision policy
        self.modes = int(between("modes", whole_number("modes", modes), 1, memory.MAX_MODES))
        self.layers = whole_number("layers", layers, 0)
        self.readout = one_of("readout", readout, readouts.READOUTS)
        self.leak_penalty = between("leak_penalty", leak_penalty, 0)
        self.initial = one_of("initial", initial, ("identity", "uniform"))
        self.seed = None if seed is None else whole_number("seed", seed, 0)
        self.space = _choose_basis(self.modes, max_photons, cutoff)
        self.max_photons = self.space.total if cutoff is None else None
        self.cutoff = None if cutoff is None else self.space.levels
        self.encoder = encoder_gates(modes) if encoder is None else _checked("encoder", encoder, modes)
        self.layer = layer_gates(modes) if layer is None else _checked("layer", layer, modes)
        memory.require_memory(self.space, self.encoder, self.layer, self.layers, batch=64)
        self.patterns = None if patterns is None else whole_number("patterns", patterns)
        if self.patterns and (readout != "patterns" or self.patterns > self.dimension):
            raise ValueError(
                f"patterns={patterns} needs readout='patterns' and at least as many basis states; this "
                f"circuit has {self.dimension}. Lower patterns, or raise max_photons or cutoff."
            )
        self.n_inputs = len(parameter_kinds(self.encoder))
        self.n_outputs = readouts.width(readout, self.space, self.patterns or min(10, self.dimension))
        self.kernel = self.add_weight(
            shape=(self.layers, len(parameter_kinds(self.layer))),
            initializer=lambda shape, dtype: self._initial_weights(shape),
            trainable=self.layers > 0,
            name="kernel",
        )
        self.built = True

    @property
    def dimension(self) -> int:
        """The number of amplitudes in the state."""
        return self.space.dimension

    @property
    def basis(self) -> np.ndarray:
        """The photon pattern of each amplitude, shape (dimension, modes)."""
        return self.space.patterns

    @property
    def input_limits(self) -> np.ndarray:
        """The size up to which each input keeps the state in the basis; infinite for an angle.

        The modes share a mean of two photons, or fewer if a coherent state of two would lose more
        than a thousandth of its probability.
        """
        photons = min(2.0, special.gammaincinv(self.space.levels, 1.1e-3))
        displacement = math.sqrt(photons / self.modes)
        limits = {"D": displacement, "S": 0.3 * displacement}
        return np.array([limits.get(kind, np.inf) for kind in parameter_kinds(self.encoder)])

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        state = self._evolve(inputs)
        report(self, inputs, ops.sum(state * state, axis=(0, 1)), self.leak_penalty if training else 0)
        return unflatten(readouts.measure(self.readout, self.space, self.n_outputs, state), inputs)

    def state(self, inputs: Tensor) -> np.ndarray:
        """The complex amplitudes, shape (..., dimension), in the order of `basis`."""
        inputs = ops.convert_to_tensor(inputs, "float32")
        parts = ops.unstack(self._evolve(inputs)[:-1], axis=1)
        real, imaginary = (ops.convert_to_numpy(unflatten(part, inputs)) for part in parts)
        return real + 1j * imaginary

    def trace(self, inputs: Tensor) -> np.ndarray:
        """The probability that is still in the basis, shape (...): 1 if nothing has leaked."""
        return np.sum(abs(self.state(inputs)) ** 2, axis=-1)

    def with_truncation(
        self, *, max_photons: int | None = None, cutoff: int | None = None
    ) -> "PhotonicCircuit":
        """A copy of this circuit, with the same weights and readout, in a basis of another size."""
        patterns = self.n_outputs if self.readout == "patterns" else None
        changes = {"max_photons": max_photons, "cutoff": cutoff, "patterns": patterns}
        other = self.from_config(self.get_config() | changes)
        if patterns and not np.array_equal(other.basis[:patterns], self.basis[:patterns]):
            raise ValueError(
                f"The first {patterns} patterns differ between the two bases, so the outputs would change "
                f"their meaning. Use a cutoff above {self.basis[:patterns].sum(1).max()} in both."
            )
        other.kernel.assign(self.kernel)
        return other

    def to_strawberryfields(self, row: Tensor) -> Any:
        """The circuit on one input, as a `strawberryfields.Program` with no measurement."""
        from .strawberry import program

        row = np.asarray(row)
        if row.shape != (self.n_inputs,):
            raise ValueError(f"Expected one input of shape ({self.n_inputs},); got {row.shape}.")
        values = np.concatenate([row, ops.convert_to_numpy(self.kernel).ravel()]).tolist()
        return program(self.modes, self.encoder + self.layer * self.layers, values)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        check_width(input_shape, self.n_inputs)
        return (*input_shape[:-1], self.n_outputs)

    def get_config(self) -> dict[str, Any]:
        names = "modes layers max_photons cutoff readout patterns leak_penalty initial seed".split()  # noqa: SIM905
        gates = {name: [asdict(gate) for gate in getattr(self, name)] for name in ("encoder", "layer")}
        return super().get_config() | {name: getattr(self, name) for name in names} | gates

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "PhotonicCircuit":
        config = keras.saving.deserialize_keras_object(config)  # a file wraps each tuple in a dict
        gates: dict[str, Any] = {
            name: [Gate(**gate) for gate in config[name]] for name in ("encoder", "layer")
        }
        return cls(**config | gates)

    def encode(self, inputs: Tensor) -> Tensor:
        """The encoder's state in the simulator's own layout, for code that adds noise to what follows."""
        parameters = flatten(inputs, self.n_inputs)
        vacuum = np.eye(2 * self.dimension + 2, 1, dtype="float32").reshape(-1, 2, 1)
        vacuum = ops.broadcast_to(vacuum, (self.dimension + 1, 2, ops.shape(parameters)[1]))
        return simulator.run(compile_gates(self.encoder, self.space), parameters, vacuum)

    def _evolve(self, inputs: Tensor) -> Tensor:
        batch = batch_size(inputs)
        memory.require_memory(self.space, self.encoder, self.layer, self.layers, batch or 1)
        state = self.encode(inputs)
        if not self.layers:
            return state
        program = compile_gates(self.layer * self.layers, self.space)
        layers = partial(simulator.run, program, ops.reshape(self.kernel, (-1, 1)))
        return for_all(layers, state, self.dimension, batch)

    def _initial_weights(self, shape: tuple[int, int]) -> np.ndarray:
        # Without a seed, follow keras.utils.set_random_seed, as Keras' own layers do.
        rng = np.random.default_rng(random.getrandbits(32) if self.seed is None else self.seed)
        angle = np.isin(parameter_kinds(self.layer), ["BS", "phase", "R"])
        weights = rng.normal(size=shape) * np.where(angle, 0.1, 1e-4)
        if self.initial == "uniform":
            bounded = np.isin(parameter_kinds(self.layer), ["S", "D"])
            weights = np.where(bounded, weights, rng.uniform(-np.pi, np.pi, shape))
        return weights.astype("float32")


def _choose_basis(modes: int, max_photons: int | None, cutoff: int | None) -> Basis:
    if cutoff is not None and max_photons is not None:
        raise ValueError("Give max_photons or cutoff, not both.")
    if cutoff is not None:
        levels = int(between("cutoff", whole_number("cutoff", cutoff, 2), 2, memory.MAX_PHOTONS + 1))
        return Basis(modes, levels, modes * (levels - 1))
    total = {1: 11, 2: 7, 3: 6, 4: 5}.get(modes, 4) if max_photons is None else max_photons
    total = int(between("max_photons", whole_number("max_photons", total), 1, memory.MAX_PHOTONS))
    return Basis(modes, total + 1, total)


def _checked(name: str, gates: Sequence[Gate], modes: int) -> Gates:
    if not gates or not all(isinstance(gate, Gate) and max(gate.modes) < modes for gate in gates):
        raise ValueError(
            f"{name} must be a list of one or more Gates on modes 0 to {modes - 1}; got {gates}."
        )
    return tuple(gates)
