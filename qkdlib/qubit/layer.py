"""The Keras layer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._support.checks import between, one_of, whole_number
from ..amplitudes import first_state
from ..backend import Tensor, constant, keras, ops
from ..gate_circuit import GateCircuit, Wiring
from . import export, simulator
from .gates import Gate, Gates, encoder_gates, layer_gates
from .program import MOST_PHASES, compile_gates, compile_means, schedule
from .readouts import READOUTS, means

MAX_QUBITS = 20


@keras.saving.register_keras_serializable("qkdlib")
class QubitCircuit(GateCircuit):
    """A qubit `Circuit`: an encoder set by the input, trainable layers, and a measurement.

    Unless you give other gates, a layer is a ring of CZ gates, then RZ and RY on each qubit, and a row
    of `kernel` has its RZ angles, then its RY angles. In a state, and in the probabilities, qubit 0 is
    the highest bit, as in PennyLane; Qiskit's order is the reverse.

    Args:
        qubits: The number of qubits.
        layers: The number of trainable layers; 0 is the encoder alone.
        encoding: "angle" takes the encoder's angles: by default every qubit's RY angle, then every qubit's
            RZ angle. "amplitude" takes 2**qubits features x and prepares x/‖x‖, or |0…0⟩ if x is zero.
        readout: "x" or "z" (⟨X⟩ or ⟨Z⟩ of each qubit), or "probabilities" (of each string of bits).
        initial: "identity" draws angles near zero, where the layers cancel in pairs; "uniform" draws
            them from (−π, π).
        encoder: A list of `qkdlib.qubit.gates.Gate`s to use in place of the angle encoder.
        layer: Such a list to use in place of the layer.
        reupload: Apply the encoder before every layer, each time with inputs of its own.
        seed: Fixes the initial weights.

    >>> circuit = QubitCircuit(qubits=2, layers=0)
    >>> print(np.round(circuit(np.array([np.pi / 2, np.pi / 6, 0, np.pi])), 4))  # ⟨X⟩ = sin θ cos φ
    [ 1.  -0.5]
    """

    gate_type = Gate

    def __init__(
        self,
        qubits: int = 4,
        layers: int = 4,
        *,
        encoding: str = "angle",
        readout: str = "x",
        initial: str = "identity",
        encoder: Sequence[Gate] | None = None,
        layer: Sequence[Gate] | None = None,
        reupload: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(layers, initial=initial, seed=seed, **kwargs)
        self.qubits = qubits = int(between("qubits", whole_number("qubits", qubits), 1, MAX_QUBITS))
        self.encoding = one_of("encoding", encoding, ("angle", "amplitude"))
        self.readout = one_of("readout", readout, READOUTS)
        sizes = {"n_outputs": READOUTS[readout].width(qubits), "dimension": 2**qubits} | self._sizes()
        if encoding == "amplitude":
            if encoder or reupload:
                raise ValueError("encoding='amplitude' has no gates, so it takes no encoder and no reupload.")
            encoder, sizes["n_inputs"] = (), 2**qubits
        encoder = encoder_gates(qubits) if encoder is None else encoder
        self.declare_gates(
            encoder, layer_gates(qubits) if layer is None else layer, reupload, width=qubits, **sizes
        )

    @staticmethod
    def from_qiskit(
        circuit: Any, inputs: Sequence[Any], *, readout: str = "x", **kwargs: Any
    ) -> "QubitCircuit":
        """A layer that runs a Qiskit circuit, whose qubit q becomes our qubit q.

        Qiskit's transpiler lowers other gates to the simulator's. A parameter may recur, and an angle
        may be a sum of parameters, each scaled, plus a constant; a product of two is refused. So is a
        circuit whose state the lowering changes.

        Args:
            circuit: A `qiskit.QuantumCircuit` with no measurement.
            inputs: The parameters that the input sets, or their names, in its order. The others are the one
                row of `kernel`, in the order of ``circuit.parameters``.
            readout: "x", "z" or "probabilities".
            kwargs: `initial`, `seed`, `name`, or others of a Keras layer.
        """
        from .importing import lower, verify

        gates, angles, order = lower(circuit, inputs)
        layer = WiredCircuit(circuit.num_qubits, gates, angles, list(map(len, order)), readout, **kwargs)
        verify(layer, circuit, order)
        return layer

    @property
    def input_scales(self) -> np.ndarray:
        return np.full(self.n_inputs, 0.1)

    def to_pennylane(self, device: str = "default.qubit", **options: Any) -> Any:
        """A QNode from one input, or a batch, to the readout: a list by qubit, or the probabilities.

        Its optional second argument replaces the present weights. `options` go to `pennylane.QNode`.
        """
        return export.qnode(self, device, **options)

    def to_qiskit(self, row: Tensor) -> Any:
        """The circuit on one input, with no measurement. `qiskit.qasm3.dumps` makes it OpenQASM 3."""
        row = self.one_input(row)
        program = export.quantum_circuit(self.qubits, self.gates, self.bind(row))
        return export.preparation(self.qubits, row).compose(program) if self.encoding != "angle" else program

    def prepare(self, inputs: Tensor) -> Tensor:
        if self.encoding == "angle":
            return first_state(self.dimension, inputs)
        largest = ops.stop_gradient(ops.max(ops.abs(inputs), axis=0))  # keeps the squares in float32's range
        empty, first = largest < 1e-30, constant(np.eye(self.dimension, 1, dtype="float32"))
        real = inputs / ops.where(empty, 1.0, largest) + first * ops.cast(empty, "float32")
        return ops.stack([real * ops.rsqrt(ops.sum(real * real, axis=0)), ops.zeros_like(real)], axis=1)

    def run(self, gates: Gates, parameters: Tensor, state: Tensor) -> Tensor:
        return simulator.run(compile_gates(gates, self.qubits), parameters, state)

    def measure(self, state: Tensor) -> Tensor:
        return READOUTS[self.readout].measure(state)

    def _read(self, inputs: Tensor, training: bool | None) -> Tensor:
        """Means need neither the last phases nor, after few layers, the whole state."""
        readout, ours = READOUTS[self.readout], type(self) in (QubitCircuit, WiredCircuit)
        plain = ours and readout.averaged and self.encoding == "angle"  # a subclass may evolve in its own way
        if not (program := plain and compile_means(self.gates, self.qubits, readout.pauli)):
            return super()._read(inputs, training)
        rows, circuits = len(program.generators), program.offsets.shape[2]
        equal = np.array([[rows**-0.5], [0]], "float32")
        state = ops.broadcast_to(constant(equal), (rows, 2, circuits * ops.shape(inputs)[1]))
        state = simulator.run(program, self.parameters_of(inputs), state)
        return ops.reshape(means(state)[: self.qubits // circuits], (self.qubits, -1))

    def training_bytes(self, batch: int) -> int:
        """A step holds about six states for each sample, two for each of its own diagonals, and the rest."""
        encoder, layer = (
            2 + max((turn.step for turn in schedule(gates, self.qubits)), default=0)
            for gates in (self.encoder, self.layer)
        )
        own = self.uploads * encoder + (self.uploads - 1) * layer
        phases = max(own * self.dimension, min((encoder + layer * self.layers) * self.dimension, MOST_PHASES))
        floats = (12 * self.dimension + 4 * phases) * batch
        floats += self.dimension * (16 * self.qubits + 2 * layer * self.layers)
        return 4 * (floats + 3 * layer * self.layers * self.qubits * batch)

    def describe_size(self) -> tuple[str, str]:
        return f"This circuit has qubits={self.qubits} and layers={self.layers}", "qubits"

    def _sizes(self) -> dict[str, int]:
        return {}


@keras.saving.register_keras_serializable("qkdlib")
class WiredCircuit(QubitCircuit):
    """What `from_qiskit` makes: one list of gates, each of whose angles may come from any input or weight.

    `angles` has a (source, scale, offset) for each angle, as in a `Wiring`. `sizes` counts the inputs and
    the weights.
    """

    def __init__(
        self, qubits: int, encoder: Gates, angles: Sequence, sizes: Sequence[int], readout: str, **kwargs: Any
    ) -> None:
        object.__setattr__(self, "sizes", tuple(sizes))  # the base needs it before Keras tracks attributes
        super().__init__(qubits, 1, readout=readout, encoder=encoder, layer=(), **kwargs)
        if self.reupload or self.encoding != "angle":
            raise ValueError(
                "A circuit from Qiskit says itself how its inputs enter. Leave out reupload and encoding."
            )
        self.angles = tuple(map(tuple, angles))

    @property
    def wiring(self) -> Wiring:
        sources, scales, offsets = np.reshape(np.array(self.angles, float), (-1, 3)).T
        return Wiring(sources.astype(int), scales, offsets)

    def _sizes(self) -> dict[str, int]:
        return dict(zip(["n_inputs", "weights_per_layer"], self.sizes))
