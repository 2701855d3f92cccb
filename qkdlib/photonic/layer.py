"""The Keras layer."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Self

import numpy as np

from .._support.checks import between, one_of, whole_number
from ..amplitudes import first_state
from ..backend import XLA_BY_DEFAULT, Tensor, keras, ops
from ..defaults import LEAK_PENALTY
from ..gate_circuit import GateCircuit
from . import memory, simulator
from .basis import Basis
from .gates import Gate, Gates, encoder_gates, layer_gates, parameter_facts
from .limits import largest_displacement
from .program import compile_gates
from .readouts import READOUTS
from .trace import report

DEFAULT_PHOTONS = (11, 7, 6, 5, 4, 4)  # for one to six modes; more modes keep the last


@keras.saving.register_keras_serializable("qkdlib")
class PhotonicCircuit(GateCircuit):
    """A photonic `Circuit`: an encoder set by the input, trainable layers, and a measurement.

    The input, shape (..., n_inputs), holds the encoder's physical gate parameters. The state is
    projected on the basis after every gate and never renormalised, so its norm, the trace, tells how
    much of it the simulation has lost. Inside a model, the layer gives a `TruncationWarning` when a
    batch's mean trace is below 0.99, except in TensorFlow code that you compile with XLA.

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
            learn to push its state out of the basis. The trace is the mean over samples and time
            steps. In an RNN's compiled loop it enters the gradient, but not the loss that is shown.
        initial: "identity" draws weights near zero; "uniform" draws every angle from (−π, π).
        encoder: A list of `Gate`s to use in place of the paper's encoder.
        layer: A list of `Gate`s to use in place of the paper's layer.
        reupload: Apply the encoder before every layer, each time with inputs of its own.
        seed: Fixes the initial weights.

    >>> circuit = PhotonicCircuit(modes=2, layers=0, readout="x")
    >>> row = np.zeros(circuit.n_inputs)
    >>> row[8] = 0.25  # displace the first mode: ⟨x̂⟩ = 2r
    >>> print(abs(np.round(circuit(row), 4)))
    [0.5 0. ]
    """

    gate_type = Gate

    def __init__(
        self,
        modes: int = 2,
        layers: int = 4,
        *,
        max_photons: int | None = None,
        cutoff: int | None = None,
        readout: str = "patterns",
        patterns: int | None = None,
        leak_penalty: float = LEAK_PENALTY,
        initial: str = "identity",
        encoder: Sequence[Gate] | None = None,
        layer: Sequence[Gate] | None = None,
        reupload: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(layers, initial=initial, seed=seed, **kwargs)
        self.supports_jit = not XLA_BY_DEFAULT  # there it could not warn
        self.modes = int(between("modes", whole_number("modes", modes), 1, memory.MAX_MODES))
        self.readout = one_of("readout", readout, READOUTS)
        self.gain = READOUTS[readout].gain
        self.leak_penalty = between("leak_penalty", leak_penalty, 0)
        self.space = _choose_basis(self.modes, max_photons, cutoff)
        self.max_photons = self.space.total if cutoff is None else None
        self.cutoff = None if cutoff is None else self.space.levels
        self.patterns, dimension = patterns and whole_number("patterns", patterns), self.space.dimension
        if patterns is not None and (readout != "patterns" or not 0 < patterns <= dimension):
            raise ValueError(
                f"patterns={patterns} needs readout='patterns' and at least as many basis states; this "
                f"circuit has {dimension}. Lower patterns, or raise max_photons or cutoff."
            )
        self.declare_gates(
            encoder_gates(modes) if encoder is None else encoder,
            layer_gates(modes) if layer is None else layer,
            reupload,
            width=modes,
            n_outputs=READOUTS[readout].width(self.space, self.patterns or min(10, dimension)),
            dimension=dimension,
        )

    @property
    def basis(self) -> np.ndarray:
        """The photon pattern of each amplitude, shape (dimension, modes)."""
        return self.space.patterns

    @property
    def input_limits(self) -> np.ndarray:
        """The size up to which each input keeps the state in the basis; infinite for an angle.

        The displacements share a mean of two photons, or fewer if the paper's encoder would then have over a
        0.5% chance of leaving the basis, with its squeezers at their limits too. Displacements add, so
        re-uploads share the limit. The trainable layers can add more light: `leak_penalty` is for that.
        """
        displacement = largest_displacement(self.modes, self.space.levels - 1) / self.uploads
        return displacement * np.tile([kind.limit for kind in parameter_facts(self.encoder)], self.uploads)

    @property
    def input_scales(self) -> np.ndarray:
        return np.tile([kind.scale for kind in parameter_facts(self.encoder)], self.uploads)

    def trace(self, inputs: Tensor) -> np.ndarray:
        """The probability that is still in the basis, shape (...): 1 if nothing has leaked."""
        return np.sum(abs(self.state(inputs)) ** 2, axis=-1)

    def with_truncation(self, *, max_photons: int | None = None, cutoff: int | None = None) -> Self:
        """A copy of this circuit, with the same weights and readout, in a basis of another size."""
        patterns = self.n_outputs if self.readout == "patterns" else None
        other = self.redesigned(max_photons=max_photons, cutoff=cutoff, patterns=patterns, name=self.name)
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

        return program(self.modes, self.gates, self.bind(self.one_input(row)))

    def prepare(self, inputs: Tensor) -> Tensor:
        return first_state(self.dimension + 1, inputs)  # the vacuum, and a last row for "outside"

    def run(self, gates: Gates, parameters: Tensor, state: Tensor) -> Tensor:
        return simulator.run(compile_gates(gates, self.space), parameters, state)

    def watch(self, state: Tensor, training: bool | None) -> Tensor:
        return report(self, state, ops.sum(state * state, axis=(0, 1)), self.leak_penalty, training)

    def measure(self, state: Tensor) -> Tensor:
        return READOUTS[self.readout].measure(self.space, self.n_outputs, state)

    def for_student(self, classes: int, as_written: bool, seed: int) -> Self:
        changes: dict[str, Any] = {"leak_penalty": 0.0} if as_written else {}
        if self.readout == "patterns" and self.patterns is None:
            changes["patterns"] = min(max(10, classes), self.dimension)
        return self.redesigned(name="circuit", seed=seed, **changes)

    def initial_weights(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        kinds = parameter_facts(self.layer)
        weights = rng.normal(size=shape) * [kind.spread for kind in kinds]
        if self.initial == "uniform":
            bounded = [kind.limit < np.inf for kind in kinds]
            weights = np.where(bounded, weights, rng.uniform(-np.pi, np.pi, shape))
        return weights

    def training_bytes(self, batch: int) -> int:
        return memory.training_bytes(self.space, self.encoder, self.layer, self.layers, self.uploads, batch)

    def describe_size(self) -> tuple[str, str]:
        truncation = "cutoff (or use max_photons)" if self.cutoff else "max_photons"
        return f"This circuit has {Decimal(self.dimension):.4g} amplitudes", f"{truncation}, modes"


def _choose_basis(modes: int, max_photons: int | None, cutoff: int | None) -> Basis:
    if cutoff is not None and max_photons is not None:
        raise ValueError("Give max_photons or cutoff, not both.")
    if cutoff is not None:
        levels = int(between("cutoff", whole_number("cutoff", cutoff, 2), 2, memory.MAX_PHOTONS + 1))
        return Basis(modes, levels, modes * (levels - 1))
    total = DEFAULT_PHOTONS[:modes][-1] if max_photons is None else max_photons
    total = int(between("max_photons", whole_number("max_photons", total), 1, memory.MAX_PHOTONS))
    return Basis(modes, total + 1, total)
