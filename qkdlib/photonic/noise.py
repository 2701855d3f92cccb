"""A photonic circuit on an imperfect device: loss, detectors, gate errors and finite shots."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from .._support.checks import between, whole_number
from .._support.memory import COMPILER_BYTES, fits_in_memory
from ..amplitudes import identity, times_i
from ..backend import Tensor, full_precision, keras, ops, stored, unconverted, uniform
from ..circuit import with_circuits
from . import observables
from .layer import PhotonicCircuit
from .readouts import READOUTS
from .trace import report

MAX_SHOTS = 10**6
_SHOTS_AT_ONCE = 50


@dataclass(frozen=True)
class Noise:
    """What is wrong with a device. With no arguments, nothing is.

    Args:
        loss_db: The loss of each mode after each trainable layer, in dB. A photon survives a layer
            with probability η = 10^(−loss_db / 10).
        efficiency: The probability that a detector registers a photon that reaches it.
        dark_counts: The mean number of false counts, for each detector and shot (Poisson).
        gate_error: The standard deviation of a normal error on every gate parameter, the encoder's
            too. The errors are drawn afresh for each batch, whose samples and shots share them.
        shots: How often the circuit is run for each sample; None gives exact probabilities. Every
            shot is drawn, so the time grows with their number.

    >>> round(Noise(loss_db=3.0).transmission, 3)
    0.501
    """

    loss_db: float = 0.0
    efficiency: float = 1.0
    dark_counts: float = 0.0
    gate_error: float = 0.0
    shots: int | None = None

    def __post_init__(self) -> None:
        between("loss_db", self.loss_db, 0)
        between("efficiency", self.efficiency, 0, 1)
        between("dark_counts", self.dark_counts, 0, 1)
        between("gate_error", self.gate_error, 0, 1)
        if self.shots is not None:
            between("shots", whole_number("shots", self.shots), 1, MAX_SHOTS)

    @property
    def transmission(self) -> float:
        """The share η of the light that survives one layer."""
        return 10 ** (-self.loss_db / 10)


@keras.saving.register_keras_serializable("qkdlib")
class NoisyCircuit(keras.layers.Layer):
    """A copy of a `PhotonicCircuit` that suffers `noise`, both in training and in prediction.

    Loss and the detectors are simulated exactly; gate errors and shots are sampled. The gradient
    through the shots is that of their mean. The noise is stored as a weight, so assigning to
    `noise` compiles nothing again.

    >>> circuit = PhotonicCircuit(modes=1, layers=0, readout="x")
    >>> row = np.float32([[0, 0, 0, 0.5, 0, 0]])  # a displacement: ⟨x̂⟩ = 1, and √¼ of that is seen
    >>> print(np.round(NoisyCircuit(circuit, Noise(efficiency=0.25))(row), 4))
    [[0.5]]
    """

    def __init__(self, circuit: PhotonicCircuit, noise: Noise, *, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        if not isinstance(circuit, PhotonicCircuit):
            raise ValueError(f"circuit must be a PhotonicCircuit; got {type(circuit).__name__}.")
        _require_memory(circuit, 64)
        self.supports_jit = circuit.supports_jit
        # One name and seed for all, so that copies of different students share their compiled steps.
        self.ideal = circuit.redesigned(name="ideal", seed=0)
        self.ideal.kernel.assign(circuit.kernel)
        self.counts_photons = READOUTS[circuit.readout].counts_photons
        self.seed = whole_number("seed", seed, 0)
        self.generator = keras.random.SeedGenerator(self.seed)
        self.strengths = self.add_weight(
            shape=(5,), initializer="zeros", trainable=False, autocast=False, name="strengths"
        )
        self.noise = noise
        self.built = True
        getattr(self, "torch_params", None)  # as in `Circuit.declare`

    @property
    def noise(self) -> Noise:
        """The device's faults. Assign another `Noise` to change them."""
        *strengths, shots = map(
            float, ops.convert_to_numpy(self.strengths).astype(str)
        )  # 0.1, not 0.10000001
        return Noise(*strengths, shots=int(shots) or None)  # type: ignore[misc, arg-type]

    @noise.setter
    def noise(self, noise: Noise) -> None:
        if not isinstance(noise, Noise):
            raise ValueError(f"noise must be a Noise, such as Noise(loss_db=0.5); got {noise!r}.")
        if (noise.shots or noise.dark_counts) and not self.counts_photons:
            raise ValueError(
                f"shots and dark_counts need a readout that counts photons, not {self.ideal.readout!r}. "
                "Leave them out, or use readout='patterns'."
            )
        self.strengths.assign(np.array([value or 0 for value in astuple(noise)], "float32"))

    @unconverted
    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        with full_precision():
            measured = self._exact(self.ideal.to_columns(inputs))
            outputs = report(self, measured[:-1], measured[-1], self.ideal.leak_penalty, training)
            if self.counts_photons:
                exact, shots = ops.stop_gradient(outputs), self.strengths[4]
                sampled = _counts(exact, shots, self.generator.next()) / ops.maximum(shots, 1)
                outputs = ops.where(shots > 0, sampled, exact) + (outputs - exact)
        return self.ideal.to_rows(outputs, inputs)

    def _exact(self, inputs: Tensor) -> Tensor:
        """The readout at infinitely many shots, and last the trace: (n_outputs + 1, batch)."""
        loss_db, efficiency, dark_counts, gate_error, _ = ops.unstack(ops.convert_to_tensor(self.strengths))
        circuit, basis, transmission = self.ideal, self.ideal.space, ops.power(10.0, -loss_db / 10)
        size = circuit.n_inputs + circuit.count_params()
        errors = stored(gate_error * keras.random.normal((size,), seed=self.generator, dtype="float32"))
        # Not the variable's own `+`: Keras 3.13 takes that for adding a bias, and fails with no layers.
        kernel = circuit.kernel.value + ops.reshape(errors[circuit.n_inputs :], circuit.kernel.shape)
        uploads = ops.split(inputs + errors[: circuit.n_inputs, None], circuit.uploads)
        layers = _layer_matrices(circuit, kernel)

        stack = observables.of_readout(READOUTS[circuit.readout], basis, circuit.n_outputs)
        if self.counts_photons:
            stack = observables.before_dark_counts(stack, basis, dark_counts)
        stack = observables.before_loss(stack, basis, efficiency)
        for layer in reversed(layers[circuit.uploads - 1 :]):
            stack = observables.before_gate(observables.before_loss(stack, basis, transmission), layer)
        state = circuit.run(circuit.encoder, uploads[0], circuit.prepare(inputs))
        if circuit.uploads == 1:
            return observables.expectations(stack, state)

        _require_memory(circuit, inputs.shape[1] or 1)
        parts = state[:-1, :, None], times_i(state)[:-1, :, None]
        density = parts[0] * state[:-1, 0] - parts[1] * state[:-1, 1]  # |ψ⟩⟨ψ|, in the layout of a stack
        for layer, upload in zip(layers, uploads[1:]):
            adjoint = ops.pad(observables.dagger(layer[:-1, :, :, None])[..., 0], [(0, 1), (0, 0), (0, 0)])
            density = observables.before_gate(density, adjoint)
            density = observables.before_loss(density, basis, transmission, forwards=True)
            density = _encoded(circuit, upload, observables.dagger(_encoded(circuit, upload, density)))
        return ops.tensordot(stack, density, ([0, 1, 2], [0, 1, 2]))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return self.ideal.compute_output_shape(input_shape)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"circuit": self.ideal.get_config(), "seed": self.seed}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "NoisyCircuit":
        """A noiseless circuit of this shape: the noise comes with the weights."""
        others = {key: value for key, value in config.items() if key != "circuit"}
        return cls(PhotonicCircuit.from_config(config["circuit"]), Noise(), **others)


def with_noise(student: keras.Model, noise: Noise, *, seed: int = 0) -> keras.Model:
    """A copy of a student whose circuit suffers `noise`. Predict with it, train it or save it as usual.

    Args:
        student: A `keras.Sequential` with a `PhotonicCircuit` among its layers. It is left unchanged.
        noise: The device's faults.
        seed: Fixes the gate errors and the shots.
    """

    def noisy(circuit: PhotonicCircuit, place: int) -> NoisyCircuit:
        regularizer = circuit.activity_regularizer
        return NoisyCircuit(
            circuit, noise, seed=seed + place, name=circuit.name, activity_regularizer=regularizer
        )

    return with_circuits(student, PhotonicCircuit, noisy, "put a NoisyCircuit in each one's place")


def _layer_matrices(circuit: PhotonicCircuit, kernel: Tensor) -> list[Tensor]:
    """Each layer's matrix. The layers run side by side as one batch, so only one of them is compiled."""
    if not circuit.layers:
        return []
    size, layers = circuit.dimension, int(circuit.layers)
    columns = ops.convert_to_tensor(np.tile(identity(size + 1, size, size), layers))
    weights = ops.repeat(ops.transpose(kernel), size, axis=1)
    return ops.split(circuit.run(circuit.layer, weights, columns), layers, axis=-1)


def _encoded(circuit: PhotonicCircuit, inputs: Tensor, density: Tensor) -> Tensor:
    """Each sample's encoder times its density matrix, whose columns run side by side as one batch."""
    size = circuit.dimension
    columns = ops.pad(ops.reshape(density, (size, 2, -1)), [(0, 1), (0, 0), (0, 0)])
    columns = circuit.run(circuit.encoder, ops.tile(inputs, (1, size)), columns)
    return ops.reshape(columns[:-1], (size, 2, size, -1))


def _counts(probabilities: Tensor, shots: Tensor, seed: Tensor) -> Tensor:
    """A multinomial draw for each column (patterns, batch); what it lacks of 1 is every other pattern."""
    edges = ops.cumsum(ops.maximum(probabilities, 0), axis=0)
    total, seed = ops.cast(shots, "int32"), ops.cast(seed, "int32")

    def fire(done: Tensor, below: Tensor) -> tuple[Tensor, Tensor]:
        key = seed + ops.stack([1009 * (done + 1), 0 * done])
        draws = uniform((_SHOTS_AT_ONCE, 1, ops.shape(edges)[1]), key)
        wanted = ops.cast(done + ops.arange(_SHOTS_AT_ONCE) < total, "float32")
        return done + _SHOTS_AT_ONCE, below + ops.tensordot(wanted, ops.cast(draws < edges, "float32"), 1)

    _, below = ops.while_loop(lambda done, _: done < total, fire, (0 * total, ops.zeros_like(edges)))
    return below - ops.pad(below[:-1], [(1, 0), (0, 0)])


def _require_memory(circuit: PhotonicCircuit, batch: int) -> None:
    stack = 8 * circuit.dimension**2 * (circuit.n_outputs + 1)
    densities = circuit.training_bytes(batch * circuit.dimension) if circuit.uploads > 1 else 0
    fits_in_memory(
        COMPILER_BYTES + 4 * stack * (circuit.layers + circuit.space.levels) + densities,
        f"Noise on {circuit.dimension} amplitudes and {circuit.n_outputs} outputs",
        "max_photons, modes or patterns",
    )
