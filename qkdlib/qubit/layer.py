"""The Keras layer."""

import random
from functools import partial
from typing import Any

import numpy as np

from .._support.checks import between, fits_in_memory, one_of, whole_number
from ..amplitudes import for_all
from ..backend import COMPILER_BYTES, Tensor, keras, ops
from ..columns import batch_size, check_width, flatten, unflatten
from . import export, simulator
from .gates import ENCODINGS, count_angles, encoder_gates, layer_gates

MAX_QUBITS = 20


@keras.saving.register_keras_serializable("qkdlib")
class QubitCircuit(keras.layers.Layer):
    """A qubit circuit: an encoder set by the input, trainable layers, and ⟨X⟩ of each qubit.

    It maps (..., n_inputs) to (..., qubits). A layer is a ring of CZ gates, then RZ and RY on each
    qubit. The weights, `kernel`, have one row for each layer: its RZ angles, then its RY angles.

    Args:
        qubits: The number of qubits.
        layers: The number of trainable layers; 0 is the encoder alone.
        encoding: "angle" takes two features per qubit: every qubit's RY angle, then every qubit's RZ
            angle. "amplitude" takes 2**qubits features x and prepares x/‖x‖, or |0…0⟩ if x is zero.
        initial: "identity" draws angles near zero, where the layers cancel in pairs; "uniform" draws
            them from (−π, π).
        seed: Fixes the initial weights.

    >>> circuit = QubitCircuit(qubits=2, layers=0)
    >>> print(np.round(circuit(np.array([np.pi / 2, np.pi / 6, 0, np.pi])), 4))  # ⟨X⟩ = sin θ cos φ
    [ 1.  -0.5]
    """

    def __init__(
        self,
        qubits: int = 4,
        layers: int = 4,
        *,
        encoding: str = "angle",
        initial: str = "identity",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})  # whatever the mixed-precision policy
        self.qubits = int(between("qubits", whole_number("qubits", qubits), 1, MAX_QUBITS))
        self.layers = whole_number("layers", layers, 0)
        self.encoding = one_of("encoding", encoding, ENCODINGS)
        self.initial = one_of("initial", initial, ("identity", "uniform"))
        self.seed = None if seed is None else whole_number("seed", seed, 0)
        self._require_memory(batch=64)
        self.encoder = encoder_gates(self.qubits) if encoding == "angle" else ()
        self.layer = layer_gates(self.qubits)
        self.n_inputs, self.n_outputs = count_angles(self.encoder) or self.dimension, self.qubits
        self.kernel = self.add_weight(
            shape=(self.layers, count_angles(self.layer)),
            initializer=lambda shape, dtype: self._initial_weights(shape),
            trainable=self.layers > 0,
            name="kernel",
        )
        self.built = True

    @property
    def dimension(self) -> int:
        """The number of amplitudes in the state."""
        return 2**self.qubits

    @property
    def input_limits(self) -> np.ndarray:
        """Infinite for every input, since a qubit's state cannot leave its basis."""
        return np.full(self.n_inputs, np.inf)

    def call(self, inputs: Tensor) -> Tensor:
        return unflatten(simulator.expect_x(self._evolve(inputs)), inputs)

    def state(self, inputs: Tensor) -> np.ndarray:
        """The complex amplitudes, shape (..., 2**qubits). Qubit 0 is the highest bit, as in PennyLane."""
        inputs = ops.convert_to_tensor(inputs, "float32")
        parts = ops.unstack(self._evolve(inputs), axis=1)
        real, imaginary = (ops.convert_to_numpy(unflatten(part, inputs)) for part in parts)
        return real + 1j * imaginary

    def to_pennylane(self, device: str = "default.qubit", **options: Any) -> Any:
        """A QNode from one input, or a batch, to a list of each qubit's ⟨X⟩.

        Its optional second argument replaces the present weights. `options` go to `pennylane.QNode`.
        """
        kernel = ops.convert_to_numpy(self.kernel).astype(float)
        return export.qnode(self.qubits, self.encoder, self.layer, kernel, device, **options)

    def to_qiskit(self, row: Tensor) -> Any:
        """The circuit on one input, with no measurement. `qiskit.qasm3.dumps` makes it OpenQASM 3."""
        row = np.asarray(row, float)
        if row.shape != (self.n_inputs,) or not np.isfinite(row).all():
            raise ValueError(
                f"row must be one input of {self.n_inputs} finite numbers; got shape {row.shape}."
            )
        weights = ops.convert_to_numpy(self.kernel).ravel().tolist()
        layers = export.quantum_circuit(self.qubits, self.layer * self.layers, weights)
        if self.encoding == "amplitude":
            return export.preparation(self.qubits, row).compose(layers)
        return export.quantum_circuit(self.qubits, self.encoder, row.tolist()).compose(layers)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        check_width(input_shape, self.n_inputs)
        return (*input_shape[:-1], self.n_outputs)

    def get_config(self) -> dict[str, Any]:
        names = "qubits", "layers", "encoding", "initial", "seed"
        return super().get_config() | {name: getattr(self, name) for name in names}

    def _evolve(self, inputs: Tensor) -> Tensor:
        columns, batch = flatten(inputs, self.n_inputs), batch_size(inputs)
        self._require_memory(batch or 1)
        if self.encoding == "amplitude":
            state = ops.stack([_normalise(columns), ops.zeros_like(columns)], axis=1)
        else:
            zero = np.eye(2 * self.dimension, 1, dtype="float32").reshape(-1, 2, 1)
            zero = ops.broadcast_to(zero, (self.dimension, 2, ops.shape(columns)[1]))
            state = simulator.run(simulator.compile_gates(self.encoder, self.qubits), columns, zero)
        if not self.layers:
            return state
        program = simulator.compile_gates(self.layer * self.layers, self.qubits)
        layers = partial(simulator.run, program, ops.reshape(self.kernel, (-1, 1)))
        return for_all(layers, state, self.dimension, batch)

    def _initial_weights(self, shape: tuple[int, int]) -> np.ndarray:
        # Without a seed, follow keras.utils.set_random_seed, as Keras' own layers do.
        rng = np.random.default_rng(random.getrandbits(32) if self.seed is None else self.seed)
        weights = (
            rng.uniform(-np.pi, np.pi, shape) if self.initial == "uniform" else rng.normal(0, 0.1, shape)
        )
        return weights.astype("float32")

    def _require_memory(self, batch: int) -> None:
        job = f"With qubits={self.qubits} and layers={self.layers}, a batch of {batch}"
        fits_in_memory(training_bytes(self.qubits, self.layers, batch), job, "one of the three")


def training_bytes(qubits: int, layers: int, batch: int) -> int:
    """A training step holds about twelve states per sample, the diagonals, and the gradients."""
    floats = 2**qubits * (24 * batch + 16 * qubits + 6 * layers) + 8 * layers * qubits * batch
    return COMPILER_BYTES + 4 * floats


def _normalise(columns: Tensor) -> Tensor:
    """Each column at unit length. Scaling it first keeps the squares inside float32's range."""
    largest = ops.stop_gradient(ops.max(ops.abs(columns), axis=0))
    empty = largest < 1e-30
    first = np.eye(columns.shape[0], 1, dtype="float32")
    columns = columns / ops.where(empty, 1.0, largest) + first * ops.cast(empty, "float32")
    return columns * ops.rsqrt(ops.sum(columns * columns, axis=0))
