"""One run: what it depends on, what makes it the same as another, and carrying it out.

A Dask scheduler and its workers import this, so TensorFlow is imported only where a run needs it.
"""

import hashlib
import json
import platform
import shutil
import tempfile
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from .. import __version__, defaults
from .._support.scores import balanced_accuracy, confusion
from ..data import ASSETS, BUILT_IN, Dataset, load_data
from ..data.columns import to_text
from ..settings import DECLARED, MADE_TEACHERS, Settings, unused
from .formats import FORMAT, default_settings

if TYPE_CHECKING:
    from ..distill import Run
    from ..teachers import Teacher

LEAKS, TRIVIAL = "not physical", "no better than the commonest class"
EXPOSED = "may have seen the test rows"

_latest: list["Inputs"] = []  # runs on the same inputs follow one another, so one is kept


@dataclass(frozen=True, eq=False)
class Given:
    """Data and a teacher that came from Python as objects, so that the settings only name them."""

    data: Dataset | None = None
    teacher: Any = None


NOTHING = Given()


class Job(NamedTuple):
    settings: Settings
    digest: str  # of its `Inputs`
    taught: bool = True
    keeps_model: bool = False
    given: Given = NOTHING

    @property
    def key(self) -> str:
        """The `identity` of its run."""
        return identity(vars(self.settings), self.digest)


class Result(NamedTuple):
    record: dict[str, Any]
    model: bytes | None = None  # a .keras file
    predictions: pd.DataFrame | None = None  # on the test set


class Inputs:
    """The data and the teacher that some settings name."""

    def __init__(self, settings: Settings, given: Given = NOTHING) -> None:
        _latest.clear()
        options = {name: value for name, value in settings.arguments("data").items() if value}
        if given.data is None:
            self.data = load_data(settings.data, **options)
        elif idle := options.keys() - {"n_train"}:
            raise ValueError(f"{min(idle)} does not apply to a Dataset. Leave it out.")
        else:
            self.data = given.data.first(**options) if options else given.data
        self.source, self.given, self.class_weight = source_of(settings), given.teacher, settings.class_weight
        self.file = ASSETS / f"{self.source}-teacher.keras" if self.source in BUILT_IN else Path(self.source)
        if self.given is None and self.source not in MADE_TEACHERS and not self.file.expanduser().is_file():
            raise ValueError(
                f"There is no teacher {self.source!r}. Give {', '.join(BUILT_IN)}, or a file that exists."
            )
        _latest.append(self)

    @cached_property
    def digest(self) -> str:
        """A hash of all that a run depends on besides its settings: data, teacher and library defaults."""
        return self.digest_under(default_settings())

    def digest_under(self, library_defaults: Mapping[str, Any]) -> str:
        result = hash_of(self.data, library_defaults)
        if self.given is not None and self.teacher:
            result.update(self.teacher.logits.tobytes())
        elif self.source in MADE_TEACHERS:
            result.update((self.source + (self.class_weight or "") * (self.source == "own")).encode())
        else:
            result.update(self.file.expanduser().read_bytes())
        return result.hexdigest()

    @cached_property
    def teacher(self) -> "Teacher | None":
        from ..teachers import prepare_teacher

        data, classes = self.data, len(self.data.class_names)
        if self.source == "none":
            return None
        if self.source == "smoothing":
            if (data.y_train < 0).any():
                raise ValueError("teacher='smoothing' needs every sample's label. Choose another teacher.")
            return prepare_teacher(np.log(0.9 * np.eye(classes) + 0.1 / classes)[data.y_train], data)
        if self.source == "own":
            return prepare_teacher(train_teacher(data, class_weight=self.class_weight).model, data)
        return prepare_teacher(self.source if self.given is None else self.given, data)

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What a student's accuracy is to be read beside: the teacher's, and that of the commonest class."""
        data, teacher, known = self.data, self.teacher, self.data.y_train >= 0
        facts: dict[str, Any] = {}
        if len(sizes := np.unique(data.y_test, return_counts=True)[1]):
            luck = (
                np.sqrt(np.sum((len(sizes) - 1) / sizes)) / len(sizes) ** 2
            )  # of a guesser's balanced accuracy
            facts |= {"commonest": sizes.max() / sizes.sum(), "chance": 1 / len(sizes) + 2 * luck}
        if teacher and known.any():
            facts["teacher_train_accuracy"] = np.mean((teacher.logits.argmax(1) == data.y_train)[known])
        if teacher and teacher.function and len(data.y_test):
            counts = confusion(data.y_test, teacher.function(data.x_test))
            facts["teacher_accuracy"] = counts.trace() / counts.sum()
            facts["teacher_balanced_accuracy"] = balanced_accuracy(counts)
            facts["exposed"] = data.held_out and self.source not in MADE_TEACHERS
        return facts


def source_of(settings: Settings) -> str:
    """The teacher: the one that is named, or a built-in set's, or else one that is trained on the data."""
    return settings.teacher or (settings.data if settings.data in BUILT_IN else "own")


def hash_of(data: Dataset, salt: Any = None) -> Any:
    result = hashlib.sha256(json.dumps([salt, data.class_names, data.x_train.shape]).encode())
    for part in "x_train", "y_train", "x_val", "y_val", "x_test", "y_test":
        result.update(np.ascontiguousarray(getattr(data, part)).data)
    result.update((to_text(data.columns) or "").encode())
    return result


def identity(settings: Mapping[str, Any], digest: str, format: int = FORMAT) -> str:
    """What makes two runs the same. The digest stands for data and teacher, wherever their files lie."""
    if format > FORMAT:
        raise ValueError("a newer qkdlib wrote it")
    idle = {"data", "teacher", *unused(settings)}
    if format == 1 and settings["student"] == "qubit" and settings["readout"] != "x":
        idle.add("readout")  # qubits had no other, whatever the record says
    # Leaving out the defaults keeps a run's identity, and its files' names, when a setting is added.
    own = {
        k: v
        for k, v in settings.items()
        if k not in idle and json.dumps(v) != json.dumps(DECLARED[k].default)
    }
    return json.dumps([digest, own], sort_keys=True)


def train_teacher(data: Dataset, progress: bool = False, class_weight: str | None = None) -> "Run":
    """Train `build_teacher`'s network, as the shipped teachers were trained. Its seed is always 0."""
    from ..distill import train
    from ..models import build_teacher

    return train(
        build_teacher(data),
        data,
        learning_rate=defaults.TEACHER_RATE,
        class_weight=class_weight,
        evaluate_every=defaults.EPOCHS,
        progress=progress,
    )


def perform(job: Job, progress: bool = False) -> Result:
    """Train one student."""
    from ..backend import keras, tf
    from ..distill import TruncationWarning, train
    from ..models import trained_weights

    settings = job.settings
    inputs = _latest[0] if _latest and _latest[0].digest == job.digest else Inputs(settings, job.given)
    if inputs.digest != job.digest:
        raise ValueError("The data, the teacher or qkdlib differ from those that the sweep started with.")
    student, teacher = settings.build_student(inputs.data), inputs.teacher if job.taught else None
    with warnings.catch_warnings(action="ignore", category=TruncationWarning):  # the table says so
        try:
            run = train(
                student, inputs.data, teacher=teacher, progress=progress, **settings.arguments("train")
            )
        except KeyboardInterrupt as error:  # half a run is of no use here: it starts again
            shutil.rmtree(getattr(error, "folder", ""), ignore_errors=True)
            raise
    record = {
        "format": FORMAT,
        "settings": asdict(settings),
        "digest": job.digest,
        "defaults": default_settings(),
        "versions": {
            "qkdlib": __version__,
            "python": platform.python_version(),
            **{module.__name__: module.__version__ for module in (keras, tf, np)},
        },
        "seconds": round(run.seconds, 1),
        "parameters": student.count_params(),
        "trained_weights": trained_weights(student),
        "facts": inputs.facts,
        "history": run.history.astype(object).where(run.history.notna(), None).to_dict("list"),
    }
    return (
        Result(record, as_file(student), predictions(student, inputs.data))
        if job.keeps_model
        else Result(record)
    )


def predictions(model: Any, data: Dataset) -> pd.DataFrame:
    """For each test sample: its class, the model's answer, the trace, and each class's logit."""
    from ..inference import predict_quietly

    names = np.array(data.class_names)
    logits, trace = (
        predict_quietly(model, data.x_test) if len(data.x_test) else (np.zeros((0, len(names))), [])
    )
    table = pd.DataFrame({"true": names[data.y_test], "predicted": names[logits.argmax(1)], "trace": trace})
    return table.join(pd.DataFrame(logits, columns=[f"logit of {name}" for name in names]))


def cautions(measured: Mapping[str, Any], facts: Mapping[str, Any]) -> str:
    """Why a student's accuracy is not the success that it may look."""
    # A student that weighs the classes alike may rightly give up accuracy for the rare ones.
    useful = measured["test_balanced_accuracy"] > facts.get("chance", 1)
    reasons = {
        LEAKS: measured["trace"] < defaults.TRUSTED_TRACE,
        TRIVIAL: measured["test_accuracy"] <= facts.get("commonest", -1) and not useful,
    }
    return "; ".join(filter(reasons.__getitem__, reasons))


def as_file(model: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.keras"))
        return path.read_bytes()
