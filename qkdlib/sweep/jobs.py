"""One run: what it depends on, what makes it the same as another, and carrying it out.

A Dask scheduler and its workers import this, so TensorFlow is imported only where a run needs it.
"""

import hashlib
import json
import platform
import tempfile
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import __version__, defaults
from ..data import ASSETS, BUILT_IN, Dataset, load_data
from ..settings import DECLARED, MADE_TEACHERS, Settings, unused

if TYPE_CHECKING:
    from ..distill import Run
    from ..teachers import Teacher

FORMAT = 2  # of a stored record

_latest: list["Inputs"] = []  # runs on the same inputs follow one another, so one is kept


class Job(NamedTuple):
    settings: Settings
    digest: str  # of its `Inputs`
    taught: bool = True
    keeps_model: bool = False


class Result(NamedTuple):
    record: dict[str, Any]
    model: bytes | None  # a .keras file


class Inputs:
    """The data and the teacher that some settings name."""

    def __init__(self, settings: Settings) -> None:
        _latest.clear()
        self.data = load_data(settings.data, **settings.arguments("data"))
        self.source = settings.teacher or (settings.data if settings.data in BUILT_IN else "own")
        self.file = ASSETS / f"{self.source}-teacher.keras" if self.source in BUILT_IN else Path(self.source)
        if self.source not in MADE_TEACHERS and not self.file.expanduser().is_file():
            raise ValueError(
                f"There is no teacher {self.source!r}. Give {', '.join(BUILT_IN)}, or a file that exists."
            )
        _latest.append(self)

    @cached_property
    def digest(self) -> str:
        """A hash of all that a run depends on besides its settings: data, teacher and library defaults."""
        data = self.data
        result = hashlib.sha256(
            json.dumps([default_settings(), data.class_names, data.x_train.shape]).encode()
        )
        for part in "x_train", "y_train", "x_val", "y_val", "x_test", "y_test":
            result.update(np.ascontiguousarray(getattr(data, part)).data)
        made = self.source in MADE_TEACHERS
        result.update(self.source.encode() if made else self.file.expanduser().read_bytes())
        return result.hexdigest()

    @cached_property
    def teacher(self) -> "Teacher | None":
        from ..teachers import prepare_teacher

        data, classes = self.data, len(self.data.class_names)
        if self.source == "none":
            return None
        if self.source == "smoothing":
            return prepare_teacher(np.log(0.9 * np.eye(classes) + 0.1 / classes)[data.y_train], data)
        return prepare_teacher(train_teacher(data).model if self.source == "own" else self.source, data)


def default_settings() -> dict[str, Any]:
    """The values that a run takes from the library when it names none."""
    from ..models import GAINS
    from ..photonic.layer import DEFAULT_PHOTONS

    return {name: value for name, value in vars(defaults).items() if name.isupper()} | {
        "batch_size": [defaults.batch_size(n) for n in (600, 2_000, 10_000, 60_000)],
        "gains": GAINS,
        "max_photons": list(DEFAULT_PHOTONS),
    }


def identity(settings: Mapping[str, Any], digest: str, format: int = FORMAT) -> str:
    """What makes two runs the same. The digest stands for data and teacher, wherever their files lie."""
    if format > FORMAT:
        raise ValueError("a newer qkdlib wrote it")
    idle = {"data", "teacher", *unused(settings)}
    if format == 1 and settings["student"] == "qubit" and settings["readout"] != "x":
        idle.add("readout")  # qubits had no other, whatever the record says
    values = [s.default if name in idle else settings.get(name, s.default) for name, s in DECLARED.items()]
    return json.dumps([digest, *values])


def train_teacher(data: Dataset, progress: bool = False) -> "Run":
    """Train `build_teacher`'s network, as the shipped teachers were trained. Its seed is always 0."""
    from ..distill import train
    from ..models import build_teacher

    return train(
        build_teacher(data), data, learning_rate=2e-3, evaluate_every=defaults.EPOCHS, progress=progress
    )


def perform(job: Job, progress: bool = False) -> Result:
    """Train one student."""
    from ..backend import keras, tf
    from ..distill import TruncationWarning, train

    settings = job.settings
    inputs = _latest[0] if _latest and _latest[0].digest == job.digest else Inputs(settings)
    if inputs.digest != job.digest:
        raise ValueError("The data, the teacher or qkdlib differ from those that the sweep started with.")
    student, teacher = settings.build_student(inputs.data), inputs.teacher if job.taught else None
    with warnings.catch_warnings(action="ignore", category=TruncationWarning):  # the table says so
        run = train(student, inputs.data, teacher=teacher, progress=progress, **settings.arguments("train"))
    record = {
        "format": FORMAT,
        "settings": asdict(settings),
        "digest": job.digest,
        "versions": {
            "qkdlib": __version__,
            "python": platform.python_version(),
            **{module.__name__: module.__version__ for module in (keras, tf, np)},
        },
        "seconds": round(run.seconds, 1),
        "parameters": student.count_params(),
        "history": run.history.astype(object).where(run.history.notna(), None).to_dict("list"),
    }
    return Result(record, as_file(student) if job.keeps_model else None)


def as_file(model: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.keras"))
        return path.read_bytes()
