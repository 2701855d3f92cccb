"""The Keras layer."""

import functools
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._support.checks import between, whole_number
from .._support.memory import fits_in_memory
from ..backend import Tensor, compiled_both_ways, full_precision, in_numpy, keras, ops, unconverted
from ..circuit import Circuit
from . import gates, simulator

MAX_MODES, MAX_PHOTONS = 256, 8
FAULTLESS = {"indistinguishability": 1.0, "transmission": 1.0, "shots": None, "phase_error": 0.0}


@keras.saving.register_keras_serializable("qkdlib")
class LinearOpticalCircuit(Circuit):
    """A `Circuit` of single photons, interferometers and click detectors.

    Photons enter the modes marked in `input_state`, and cross a trainable universal interferometer. Each
    layer then shifts every mode's phase by an input, and ends in another interferometer. So the input has
    layers × modes phases, in radians, and `kernel` has a row of modes² weights for each interferometer.

    The output is the probability of each row of `basis`, given that `photons` detectors click. The last four
    arguments are a laboratory's faults, which act in training and in prediction. `unitary`, `amplitudes`,
    `state` and `to_perceval` describe the circuit without them.

    Args:
        modes: The number of modes, up to 256.
        photons: The number of photons, up to 8, and at most one in a mode.
        layers: How many times phases enter.
        initial: "identity" draws small weights; "uniform" draws them from (−π, π).
        seed: Fixes the initial weights, and the faults' random numbers.
        indistinguishability: The visibility of two photons' interference, from 0 to 1, in Perceval's model.
        transmission: The chance that a photon gets from the source to a click. Only runs with no loss count,
            so it changes `success` and what `shots` are worth, and no exact probability.
        shots: How often the photons are sent for each sample. The output is then each pattern's share of the
            runs that count, or zeros if none does, and its gradient is the exact output's. Time does not grow
            with the number, which may be up to 10¹⁵. None gives exact probabilities.
        phase_error: The standard deviation of a normal error on each input phase, drawn for each sample.

    >>> circuit = LinearOpticalCircuit(modes=3, photons=2, layers=1)
    >>> circuit.set_weights([np.zeros((2, 9))])  # no mixing: the photons leave where they came in
    >>> print(circuit.input_state, circuit.basis.tolist(), np.round(circuit(np.zeros(3)), 4))
    [1 0 1] [[1, 1, 0], [1, 0, 1], [0, 1, 1]] [0. 1. 0.]
    """

    head_scale = 0.1

    def __init__(
        self,
        modes: int = 12,
        photons: int = 3,
        layers: int = 4,
        *,
        initial: str = "identity",
        seed: int | None = None,
        indistinguishability: float = 1.0,
        transmission: float = 1.0,
        shots: int | None = None,
        phase_error: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(whole_number("layers", layers), initial=initial, seed=seed, **kwargs)
        self.modes = modes = int(between("modes", whole_number("modes", modes), 2, MAX_MODES))
        self.photons = int(between("photons", whole_number("photons", photons), 1, MAX_PHOTONS))
        if photons > modes:
            raise ValueError(f"{photons} photons cannot make as many of {modes} detectors click. Add modes.")
        self.indistinguishability = between("indistinguishability", indistinguishability, 0, 1)
        self.transmission = between("transmission", transmission, 0, 1)
        self.shots = None if shots is None else int(between("shots", whole_number("shots", shots), 1, 1e15))
        self.phase_error = between("phase_error", phase_error, 0)
        self.calls_python, self.supports_jit = bool(shots), not shots
        if shots or phase_error:
            self.generator = keras.random.SeedGenerator(self.seed)
        patterns = math.comb(modes, photons)
        self.gain = float(round(150 * math.sqrt(patterns), -1))
        self.declare(
            n_inputs=self.layers * modes,
            n_outputs=patterns,
            dimension=patterns,
            weights_per_layer=modes**2,
            extra_rows=1,
        )

    @property
    def input_state(self) -> np.ndarray:
        """1 for each mode that a photon enters: every second one, if there is room."""
        return np.bincount(self._entrances, minlength=self.modes)

    @property
    def basis(self) -> np.ndarray:
        """Which detectors click in each output's pattern: 0 or 1, shape (n_outputs, modes)."""
        clicks = np.zeros((self.dimension, self.modes), int)
        np.put_along_axis(clicks, simulator.patterns(self.modes, self.photons), 1, axis=1)
        return clicks

    @property
    def _entrances(self) -> tuple[int, ...]:
        return tuple(range(0, self.modes, 2 if 2 * self.photons <= self.modes + 1 else 1))[: self.photons]

    def unitary(self, inputs: Tensor) -> np.ndarray:
        """The one complex matrix that all the layers multiply to: shape (..., modes out, modes in)."""
        inputs = ops.convert_to_tensor(inputs, "float32")
        rows = math.prod(inputs.shape[:-1])
        fits_in_memory(48 * rows * self.modes**2, f"{rows:,} unitaries", "the number of inputs")
        columns = self._run(_compiled(tuple(range(self.modes)), ops.copy), self.to_columns(inputs))
        real, imaginary = np.moveaxis(ops.convert_to_numpy(columns), -1, 1)
        return (real + 1j * imaginary).reshape(*inputs.shape[:-1], self.modes, self.modes)

    def success(self, inputs: Tensor) -> np.ndarray:
        """The chance that a shot counts, shape (...): no photon is lost, and no two share a detector."""
        inputs = ops.convert_to_tensor(inputs, "float32")
        total = ops.convert_to_numpy(self._chances(self.to_columns(inputs))).sum(0, "float64")
        return total.reshape(inputs.shape[:-1]) * self.transmission**self.photons

    def to_perceval(self, row: Tensor) -> Any:
        """The circuit on one input, as a `perceval.Circuit`: one mesh of couplers and phase shifters."""
        from .export import mesh

        return mesh(self.unitary(self.one_input(row)))

    def evolve(self, inputs: Tensor) -> Tensor:
        """The amplitudes of `basis`. Their squares sum to the chance that no two photons share a mode."""
        return self._run(_compiled(self._entrances, simulator.permanents), inputs)

    def measure(self, state: Tensor) -> Tensor:
        return _shares(ops.sum(state * state, axis=1))

    def _read(self, inputs: Tensor, training: bool | None) -> Tensor:
        if all(getattr(self, name) == value for name, value in FAULTLESS.items()):
            return super()._read(inputs, training)
        if any(
            getattr(type(self), name) is not getattr(LinearOpticalCircuit, name)
            for name in ("evolve", "measure")
        ):
            raise ValueError("A subclass with its own evolve or measure cannot have faults. Leave them out.")
        if self.phase_error:
            errors = keras.random.normal(ops.shape(inputs), 0, self.phase_error, "float32", self.generator)
            inputs = inputs + errors  # not in place, which PyTorch would do to the caller's tensor
        exact = _shares(chances := self._chances(inputs))
        if not self.shots:
            return exact
        draw = functools.partial(simulator.counts, self.shots, self.transmission**self.photons)
        return _shares(in_numpy(draw, chances, self.generator.next())) + (exact - ops.stop_gradient(exact))

    def _chances(self, inputs: Tensor) -> Tensor:
        return self._run(_compiled(self._entrances, simulator.chances, self.indistinguishability), inputs)

    @unconverted
    def _run(self, function: Callable, inputs: Tensor) -> Tensor:
        with full_precision():
            return function(
                ops.reshape(self.kernel, (-1, self.modes, self.modes)),
                ops.reshape(inputs, (int(self.layers), self.modes, -1)),
            )

    def for_student(self, classes: int, as_written: bool, seed: int) -> Self:
        if self.photons == self.modes:
            raise ValueError(
                "With a photon for each mode, there is only one pattern to learn from. Add modes."
            )
        return super().for_student(classes, as_written, seed)

    def initial_weights(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        if self.initial == "uniform":
            return super().initial_weights(rng, shape)
        spread = 0.5 / math.sqrt(self.modes * self.layers)  # so that even a deep circuit mixes little
        return rng.normal(0, spread, shape)

    def training_bytes(self, batch: int) -> int:
        """A step holds the largest table of products, each level's amplitudes, and each layer's light."""
        m, n = self.modes, self.photons
        sets = [math.comb(m, k) for k in range(1, n + 1)]
        mixed = 0 < self.indistinguishability < 1
        held = sum(size * (math.comb(n, k) if mixed else 1) for k, size in enumerate(sets, start=1))
        floats = 4 * n * max(sets) + 12 * held + (6 * n + 6) * m * self.layers
        compiler = 25_000_000 * max(2**n - 8, 0) * mixed  # a term for each subset of the photons
        return 4 * floats * batch + 100 * n * sum(sets) + 200 * (self.layers + 1) * m * m + compiler

    def describe_size(self) -> tuple[str, str]:
        return (
            f"{self.photons} photons in {self.modes} modes have {self.dimension:,} patterns",
            "photons, modes",
        )


def _shares(weights: Tensor) -> Tensor:
    return weights / ops.maximum(ops.sum(weights, 0), 1e-15)


@functools.lru_cache(maxsize=32)
def _compiled(
    entrances: tuple[int, ...], read: Callable, *options: float
) -> Callable[[Tensor, Tensor], Tensor]:
    """From kernel and phases to what `read` makes of the light from these entrances."""
    return compiled_both_ways(
        lambda weights, phases: read(gates.columns(weights, phases, entrances), *options)
    )
