"""Each setting of a run, declared once. The command line, sweep files and the reference all read this.

It imports nothing heavy until a circuit is asked for, so that `qkdlib --help` is quick.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from . import defaults
from ._support.checks import between, one_of, positive, whole_number

if TYPE_CHECKING:
    from .backend import keras
    from .circuit import Circuit
    from .data import Dataset

STUDENTS = ("photonic", "qubit", "single-photon", "as-written", "classical")
QUANTUM, LIGHT, PHOTONS = STUDENTS[:4], ("photonic", "as-written"), ("single-photon",)
GATES = ("photonic", "qubit", "as-written")
MADE_TEACHERS = ("none", "own", "smoothing")


def _setting(
    default: Any,
    check: Callable[[str, Any], Any],
    help: str,
    to: str = "",
    students: Sequence[str] = STUDENTS,
    needs: str = "",
) -> Any:
    """`to` names the calls that take it. `needs` is what it acts on: a key of `lacking` in `unused`."""
    facts = {"check": check, "help": help, "to": to, "students": students, "needs": needs}
    return field(default=default, metadata=facts)


def _typed(kind: Any, example: str, name: str, value: Any) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be written like {example}; got {value!r}.")
    return value


def _each(check: Callable[[str, Any], Any], name: str, values: Any) -> tuple:
    return tuple(check(name, value) for value in _typed(list | tuple, "[first, second]", name, values))


def _among(*choices: str) -> Callable[[str, Any], str]:
    return partial(one_of, choices=choices)


_text, _flag = partial(_typed, str, '"text"'), partial(_typed, bool, "true or false")
_count, _size = partial(whole_number, minimum=0), partial(between, low=0)
_share = partial(between, low=0, high=1)


@dataclass(frozen=True)
class Settings:
    """One run, by the names of sweep files and `qkdlib distill`. A setting that does not apply is refused."""

    # fmt: off
    data: str = _setting(
        "mnist", _text, "mnist, fashion-mnist, or the path of your own.")
    n_train: int | None = _setting(
        None, whole_number, "Train on the first so many samples: 10,000 of a built-in set, and all of "
        "your own.", "data")
    image_size: int | None = _setting(
        None, whole_number, "The side of the square that a folder's images are stretched to.", "data")
    val_size: float = _setting(
        0.0, _share, "The share of each class of your own data to split off for validation.", "data")
    label: str | None = _setting(
        None, _text, "The column of a table that has the classes.", "data")
    ignore: Sequence[str] = _setting(
        (), partial(_each, _text), "Columns of a table to leave out, such as an identifier.", "data")
    categorical: Sequence[str] = _setting(
        (), partial(_each, _text), "Columns of a table to read as text, such as codes.", "data")
    teacher: str | None = _setting(
        None, _text, "A .keras model, .npy logits, a shipped name, own (trained on the student's samples), "
        "smoothing (smoothed labels; use temperature 1) or, in a sweep, none. A built-in set has its shipped "
        "teacher, and other data get their own.")
    student: str = _setting(
        "photonic", _among(*STUDENTS), "photonic, qubit, single-photon (linear optics), as-written (the "
        "paper's, with no bounds) or classical (the photonic student's control).")
    control: bool = _setting(
        False, _flag, "In a sweep: train this student's classical control in its place.", "", QUANTUM)
    modes: int | None = _setting(
        None, whole_number, "Modes of light: 2. Past ten classes it is 4, and past fifty 5, with patterns, "
        "gain, head_scale and leak_penalty to suit. Single photons have 12.", "circuit",
        (*LIGHT, *PHOTONS, "classical"))
    photons: int = _setting(
        3, whole_number, "The number of single photons.", "circuit", PHOTONS, "size")
    qubits: int = _setting(
        4, whole_number, "The number of qubits.", "circuit", ["qubit"])
    layers: int = _setting(
        4, _count, "The circuit's trainable layers; 0 is the encoder alone.", "circuit", QUANTUM,
        needs="size")
    reupload: bool = _setting(
        False, _flag, "Apply the encoder before every layer.", "circuit", GATES)
    max_photons: int | None = _setting(
        None, whole_number, "Keep the states with at most this many photons in all.", "circuit", LIGHT,
        needs="size")
    cutoff: int | None = _setting(
        None, whole_number, "Instead, keep fewer than this many in each mode.", "circuit", LIGHT,
        needs="size")
    readout: str | None = _setting(
        None, _text, "For light: patterns, probabilities, x or xp. For qubits: x, z or probabilities.",
        "circuit", GATES,
        needs="size")
    patterns: int | None = _setting(
        None, whole_number, "How many photon patterns are read out.", "circuit", (*LIGHT, "classical"),
        needs="size")
    leak_penalty: float | None = _setting(
        None, _size, "The weight of 1 - trace in the loss: 100.", "circuit", ["photonic"],
        needs="circuit")
    encoding: str = _setting(
        "angle", _text, "angle or amplitude.", "circuit", ["qubit"])
    without: str | None = _setting(
        None, _text, "A kind of gate to leave out, such as K or BS.", "", (*LIGHT, "classical"))
    initial: str = _setting(
        "identity", _text, "The circuit's first weights: identity or uniform.", "circuit", QUANTUM, "layers")
    frozen: bool = _setting(
        False, _flag, "Keep the circuit at its first weights.", "", QUANTUM, "weights")
    loss_db: float = _setting(
        0.0, _size, "Noise, in training and in testing: each layer's loss in dB.", "noise", LIGHT, "layers")
    efficiency: float = _setting(
        1.0, _share, "Noise: the chance that a detector registers a photon.", "noise", LIGHT,
        needs="circuit")
    dark_counts: float = _setting(
        0.0, _share, "Noise: the mean false counts of a detector in a shot.", "noise", LIGHT,
        needs="circuit")
    gate_error: float = _setting(
        0.0, _share, "Noise: the standard deviation of each gate's parameters.", "noise", LIGHT,
        needs="circuit")
    shots: int | None = _setting(
        None, whole_number, "Noise: how often the circuit is run for each sample.", "noise",
        (*LIGHT, *PHOTONS), "circuit")
    indistinguishability: float = _setting(
        1.0, _share, "Noise: how well two photons interfere.", "noise", PHOTONS, "second photon")
    transmission: float = _setting(
        1.0, _share, "Noise: the chance that a photon is detected. It needs shots.", "noise", PHOTONS,
        "shots")
    phase_error: float = _setting(
        0.0, _size, "Noise: the standard deviation of each input phase, in radians.", "noise", PHOTONS,
        "circuit")
    front_end: str = _setting(
        "dense", _among("dense", "pca"), "dense, or pca for a lean student, whose circuit holds the weights. "
        "The control then has as many trained weights.", "student",
        ("photonic", "qubit", *PHOTONS, "classical"))
    hidden: Sequence[int] = _setting(
        (128, 64, 32), partial(_each, whole_number), "The widths of a dense front end's layers.", "student",
        needs="dense front end")
    components: int | None = _setting(
        None, whole_number, "How many principal components front_end pca keeps: 24, or 36 from 20,000 "
        "samples on.", "student", needs="principal components")
    gain: float | None = _setting(
        None, positive, "What the readout is multiplied by. The default depends on the readout.", "student",
        needs="circuit")
    head_scale: float | None = _setting(
        None, positive, "The size of the head's first weights, as a share of Glorot's: 1, or 0.1 for single "
        "photons.", "student", needs="circuit")
    alpha: float = _setting(
        defaults.ALPHA, _share, "The labels' weight; the teacher gets 1 - alpha.",
        "train", needs="teacher")
    temperature: float | None = _setting(
        None, positive, "What the logits are divided by: 16, or 4 for a readout with fewer than four numbers "
        "for every ten classes. A lean student has 2 to 8, by its size.", "train", needs="teacher")
    class_weight: str | None = _setting(
        None, _among("balanced"), "balanced gives a rare class as much weight as a common one.", "train")
    epochs: int = _setting(
        defaults.EPOCHS, whole_number, "Passes over the training set.", "train")
    batch_size: int | None = _setting(
        None, whole_number, "Samples in a step: 64, or down to 8 for a small data set.", "train")
    learning_rate: float = _setting(
        defaults.LEARNING_RATE, positive, "The peak of the schedule.", "train")
    weight_decay: float | None = _setting(
        None, _size, "How fast the classical kernels shrink: with Adam 0.3, and less past 3,333 steps. A "
        "lean student has 0.", "train")
    optimizer: str = _setting(
        "adam", _among("adam", "sgd"), "adam or sgd.", "train")
    augment: str | None = _setting(
        None, _text, "Random views, which the teacher must see too: shift, mixup or shift+mixup.", "train")
    evaluate_every: int = _setting(
        1, whole_number, "Measure the test accuracy every so many epochs, and at the end.", "train")
    seed: int = _setting(
        0, _count, "Fixes the student's first weights and the order of the samples; not the split or the "
        "teacher.", "student train")
    # fmt: on

    def __post_init__(self) -> None:
        for name, setting in DECLARED.items():  # also makes equal settings look equal: alpha = 1 is 1.0
            if (value := getattr(self, name)) is not None or setting.default is not None:
                object.__setattr__(self, name, setting.metadata["check"](name, value))
        refuse_unused({name: value for name, value in vars(self).items() if value != DECLARED[name].default})

    def arguments(self, call: str) -> dict[str, Any]:
        """The settings that go to "data", "circuit", "noise", "student" or "train", and that apply."""
        idle = unused(vars(self))
        names = [name for name, setting in DECLARED.items() if call in setting.metadata["to"].split()]
        return {
            name: value for name in names if name not in idle and (value := getattr(self, name)) is not None
        }

    def suited_to(self, classes: int) -> "Settings":
        """These settings, with those that depend on the number of classes filled in."""
        wide = (
            {}
            if self.modes or self.student not in ("photonic", "classical")
            else defaults.circuit_for(classes)
        )
        other_readout = self.readout not in (None, "patterns") or self.max_photons or self.cutoff
        if other_readout or self.student == "classical":
            unsuited = ["gain", "head_scale", *["patterns"] * bool(other_readout)]
            wide = {name: value for name, value in wide.items() if name not in unsuited}
        modes = 12 if self.student in PHOTONS else 2
        values: dict[str, Any] = {"modes": modes, "leak_penalty": defaults.LEAK_PENALTY} | wide
        idle = unused(vars(self))
        return replace(
            self, **{k: v for k, v in values.items() if getattr(self, k) is None and k not in idle}
        )

    def as_control(self) -> "Settings":
        """The settings of this student's classical control."""
        idle = unused(vars(self) | {"control": True})
        return replace(self, control=True, **{name: getattr(Settings, name) for name in idle})

    def check(self, data: "Dataset | None" = None, teacher: Any = None) -> None:
        """Refuse now what a run would refuse only after others had taken their time."""
        from .augment import check_views
        from .models.lean import check_components
        from .photonic.noise import NoisyCircuit

        circuit = self.circuit()
        if self.front_end == "pca":
            check_components(self.components, circuit.n_inputs)
        if noise := self.noise():
            NoisyCircuit(circuit, noise)  # type: ignore[arg-type]
        check_views(self.augment, data, teacher)

    def noise(self) -> Any:
        """The circuit's `Noise`, unless it has none, or takes its faults itself."""
        from .photonic.noise import Noise

        if self.student in PHOTONS:
            return None
        return None if (noise := Noise(**self.arguments("noise"))) == Noise() else noise

    def circuit(self) -> "Circuit":
        """A new circuit of this design."""
        from .linear_optics.layer import LinearOpticalCircuit
        from .photonic.gates import encoder_gates, layer_gates
        from .photonic.layer import PhotonicCircuit
        from .qubit.layer import QubitCircuit

        design: dict[str, Any] = self.arguments("circuit") | {"trainable": not self.frozen, "seed": self.seed}
        if self.student in PHOTONS:
            design.setdefault("photons", 1)  # a dense control has none, and may have only two modes
            return LinearOpticalCircuit(**design, **self.arguments("noise"))
        if self.student == "qubit":
            return QubitCircuit(**design)
        if self.student == "as-written":
            design = {"readout": "x", "cutoff": None if self.max_photons else 4} | design
        if self.without:
            one_of("gate", self.without, sorted({gate.kind for gate in layer_gates(self.modes or 2)}))
            for name, gates in ("encoder", encoder_gates), ("layer", layer_gates):
                design[name] = [gate for gate in gates(self.modes or 2) if gate.kind != self.without]
        return PhotonicCircuit(**design)

    def build_student(self, data: "Dataset") -> "keras.Model":
        """The untrained student, or its control."""
        from .models import VARIANTS, build_student
        from .photonic.noise import with_noise

        if (suited := self.suited_to(len(data.class_names))) != self:
            return suited.build_student(data)
        options: dict[str, Any] = self.arguments("student") | {
            "variant": self.student if self.student in VARIANTS else "default"
        }
        options |= {"variant": "classical"} if self.control else {}
        student, noise = build_student(data, self.circuit(), **options), self.noise()
        return with_noise(student, noise, seed=self.seed) if noise else student


DECLARED = {setting.name: setting for setting in fields(Settings)}


def unused(given: Mapping[str, Any]) -> dict[str, str]:
    """Those of the given settings that would do nothing, each with the reason."""
    student, reasons = given.get("student", Settings.student), {}
    control, lean = given.get("control") is True, given.get("front_end") == "pca" and student != "as-written"
    sizeless = (control or student == "classical") and not lean  # a lean control has its student's size
    lacking = {
        "teacher": given.get("teacher") == "none" and "teacher",
        "circuit": control and "circuit",
        "size": sizeless and "circuit",
        "layers": (control or given.get("layers") == 0) and "layers",
        "weights": (sizeless or given.get("layers") == 0) and "layers",
        "shots": "circuit" if control else not given.get("shots") and "shots",
        "second photon": "circuit" if control else given.get("photons") == 1 and "second photon",
        "dense front end": lean and "dense front end",
        "principal components": not lean and "front_end='pca'",
    }
    more_inputs = given.get("reupload") or student in PHOTONS  # with each layer
    for name in given:
        facts = DECLARED[name].metadata
        if student in STUDENTS and student not in facts["students"]:
            reasons[name] = f"student={student!r}. Leave it out, or choose student={facts['students'][0]!r}"
        elif (lacked := lacking.get(facts["needs"])) and not (name == "layers" and more_inputs):
            reasons[name] = f"a run with no {lacked}. Leave it out"
    return reasons


def refuse_unused(given: Mapping[str, Any]) -> None:
    for name, reason in unused(given).items():
        raise ValueError(f"{name} does not apply to {reason}.")
