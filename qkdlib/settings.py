"""The settings of one run, by the names that sweep files and the command line share."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import defaults, models
from ._compiled.steps import OPTIMIZERS
from ._support.checks import between, one_of, positive, whole_number
from .augment import AUGMENTATIONS
from .backend import keras
from .data import BUILT_IN, Dataset
from .photonic.gates import KINDS, encoder_gates, layer_gates
from .photonic.layer import PhotonicCircuit

MADE_TEACHERS = ("none", "own", "smoothing")
STUDENTS = ("photonic", "qubit", "as-written", "classical")


@dataclass(frozen=True)
class Settings:
    """One run. The names not described here are arguments of the circuits, `build_student` and `train`.

    Attributes:
        data: "mnist", "fashion-mnist" or a path.
        teacher: A shipped teacher's name or a path; by default, the shipped teacher of `data`. In
            a sweep also "none"; "own", one trained on the student's own samples; or "smoothing",
            the labels with a tenth of their probability spread evenly (use it with temperature 1).
        student: "photonic", "qubit", "as-written", or "classical" (the photonic student's control).
        without: A kind of gate, such as "K" or "BS", to leave out of the encoder and the layers.
        frozen: Whether the circuit keeps its initial weights.
    """

    data: str = "mnist"
    n_train: int | None = None
    teacher: str | None = None
    student: str = "photonic"
    modes: int = 2
    qubits: int = 4
    layers: int = 4
    max_photons: int | None = None
    cutoff: int | None = None
    readout: str | None = None
    leak_penalty: float = 5.0
    encoding: str = "angle"
    without: str | None = None
    initial: str = "identity"
    frozen: bool = False
    hidden: Sequence[int] = (128, 64, 32)
    gain: float | None = None
    alpha: float = defaults.ALPHA
    temperature: float = defaults.TEMPERATURE
    epochs: int = defaults.EPOCHS
    batch_size: int | None = None
    learning_rate: float = defaults.LEARNING_RATE
    optimizer: str = "adam"
    augment: str | None = None
    evaluate_every: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():  # also makes equal settings look equal: alpha = 1 is 1.0
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check(name, value))
        self.circuit()

    @property
    def inputs(self) -> tuple[str, int | None, str]:
        """The settings that decide which data and which teacher's logits the run sees."""
        return self.data, self.n_train, self.teacher or (self.data if self.data in BUILT_IN else "own")

    def circuit(self) -> Any:
        """A new circuit of this design."""
        shared: dict[str, Any] = {"initial": self.initial, "trainable": not self.frozen, "seed": self.seed}
        if self.student == "qubit":
            from .qubit.layer import QubitCircuit

            return QubitCircuit(self.qubits, self.layers, encoding=self.encoding, **shared)
        as_written = self.student == "as-written"
        if self.without:
            for name, gates in ("encoder", encoder_gates), ("layer", layer_gates):
                shared[name] = [gate for gate in gates(self.modes) if gate.kind != self.without]
        return PhotonicCircuit(
            self.modes,
            self.layers,
            max_photons=self.max_photons,
            cutoff=self.cutoff or (4 if as_written and not self.max_photons else None),
            readout=self.readout or ("x" if as_written else "patterns"),
            leak_penalty=self.leak_penalty,
            **shared,
        )

    def build_student(self, data: Dataset) -> keras.Model:
        """The untrained student."""
        variant = self.student if self.student in models.VARIANTS else "default"
        return models.build_student(
            data, self.circuit(), variant=variant, hidden=self.hidden, gain=self.gain, seed=self.seed
        )

    def build_control(self, data: Dataset) -> keras.Model:
        """The student's untrained classical control."""
        return models.build_student(
            data, self.circuit(), variant="classical", hidden=self.hidden, seed=self.seed
        )

    @property
    def training(self) -> dict[str, Any]:
        """The keyword arguments of `train`, but for the teacher."""
        names = "alpha temperature epochs batch_size learning_rate optimizer augment evaluate_every seed"
        return {name: getattr(self, name) for name in names.split()}


NAMES = [field.name for field in dataclasses.fields(Settings)]


def _typed(kind: type | tuple[type, ...], example: str) -> Any:
    def check(name: str, value: Any) -> Any:
        if not isinstance(value, kind):
            raise ValueError(f"{name} must be written like {example}; got {value!r}.")
        return value

    return check


def _among(choices: Any) -> Any:
    return lambda name, value: one_of(name, value, choices)


_CHECKS = {
    **dict.fromkeys(
        ["n_train", "modes", "qubits", "cutoff", "epochs", "batch_size", "evaluate_every"], whole_number
    ),
    **dict.fromkeys(["gain", "temperature", "learning_rate"], positive),
    **dict.fromkeys(["data", "teacher"], _typed(str, '"mnist"')),
    "student": _among(STUDENTS),
    "without": _among(KINDS),
    "optimizer": _among(OPTIMIZERS),
    "augment": _among(AUGMENTATIONS),
    "frozen": _typed(bool, "true or false"),
    "alpha": lambda name, value: between(name, value, 0, 1),
    **dict.fromkeys(["seed", "layers"], lambda name, value: whole_number(name, value, 0)),
    "max_photons": whole_number,
    "hidden": lambda name, value: tuple(
        whole_number(name, w) for w in _typed((list, tuple), "[10, 10]")(name, value)
    ),
}
