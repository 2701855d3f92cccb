"""Carry out one run of a sweep, here or on a worker."""

import dataclasses
import hashlib
import json
import platform
import threading
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__, defaults
from ..backend import keras, tf
from ..data import ASSETS, BUILT_IN, Dataset, load_data
from ..distill import Run, TruncationWarning, train
from ..models import build_teacher
from ..results import default_settings
from ..settings import MADE_TEACHERS, Settings
from ..teachers import Teacher, prepare_teacher

FORMAT = 1  # of the stored record

_one_at_a_time = threading.Lock()  # runs share compiled functions, and one already uses every core


def digest(data: Dataset, teacher: str) -> str:
    """A hash of all that a run depends on besides its settings: data, teacher and library defaults."""
    result = hashlib.sha256(json.dumps([default_settings(), data.class_names, data.x_train.shape]).encode())
    for part in "x_train", "y_train", "x_val", "y_val", "x_test", "y_test":
        result.update(np.ascontiguousarray(getattr(data, part)).data)
    file = ASSETS / f"{teacher}-teacher.keras" if teacher in BUILT_IN else Path(teacher).expanduser()
    if teacher not in MADE_TEACHERS and not file.is_file():
        raise ValueError(
            f"There is no teacher {teacher!r}. Give {', '.join(BUILT_IN)}, or a file that exists."
        )
    result.update(teacher.encode() if teacher in MADE_TEACHERS else file.read_bytes())
    return result.hexdigest()


def train_teacher(data: Dataset, seed: int = 0, progress: bool = True) -> Run:
    """Train `build_teacher`'s network, as the shipped teachers were trained."""
    model = build_teacher(data, seed=seed)
    return train(
        model, data, learning_rate=2e-3, evaluate_every=defaults.EPOCHS, seed=seed, progress=progress
    )


def perform(settings: Settings, expected: str) -> dict[str, Any]:
    """Train one student, and return the record that a sweep stores."""
    with _one_at_a_time, warnings.catch_warnings(action="ignore", category=TruncationWarning):
        data, teacher = _inputs(*settings.inputs, expected)
        run = train(settings.build_student(data), data, teacher=teacher, progress=False, **settings.training)
    return {
        "format": FORMAT,
        "settings": dataclasses.asdict(settings),
        "digest": expected,
        "versions": {
            "qkdlib": __version__,
            "python": platform.python_version(),
            **{module.__name__: module.__version__ for module in (keras, tf, np)},
        },
        "seconds": round(run.seconds, 1),
        "parameters": run.model.count_params(),
        "history": run.history.astype(object).where(run.history.notna(), None).to_dict("list"),
    }


@lru_cache(maxsize=1)
def _inputs(source: str, n_train: int | None, name: str, expected: str) -> tuple[Dataset, Teacher | None]:
    data = load_data(source, n_train)
    if digest(data, name) != expected:
        raise ValueError("The data, the teacher or qkdlib differ from those that the sweep started with.")
    if name == "none":
        return data, None
    if name == "smoothing":
        classes = len(data.class_names)
        return data, prepare_teacher(np.log(0.9 * np.eye(classes) + 0.1 / classes)[data.y_train], data)
    return data, prepare_teacher(train_teacher(data, progress=False).model if name == "own" else name, data)
