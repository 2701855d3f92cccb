"""The book's stored results, each with a stamp of the library that made it. Only the run writes one."""

import functools
import importlib.resources
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import models
from .backend import keras
from .data import Dataset
from .distill import train
from .distill.loss import distillation_loss
from .settings import Settings
from .sweep.jobs import default_settings
from .teachers import Teacher

FOLDER = Path(str(importlib.resources.files("qkdlib.stored")))  # book/results, which installs with us


def load_results(name: str) -> pd.DataFrame:
    """The table of a stored experiment, unless the defaults or the forward pass have changed since."""
    if is_stale(name, thoroughly=False):
        raise ValueError(
            f"The stored results {name!r} are stale: the library has changed. Run `make results`."
        )
    return pd.read_csv(FOLDER / f"{name}.csv", keep_default_na=False, na_values=[""])


def save_results(name: str, table: pd.DataFrame, students: Iterable[Mapping[str, Any]] = ()) -> None:
    """Store an experiment's table in book/results.

    `students` are the kinds that it trained: for each, its `Settings` as a dict, and perhaps its "classes".
    """
    table.to_csv(FOLDER / f"{name}.csv", index=False, float_format="%.5g")
    (FOLDER / f"{name}.json").write_text(json.dumps(stamp(students)) + "\n", "utf-8")


def is_stale(name: str, thoroughly: bool = True) -> bool:
    """Whether the library computes something else now. Training each kind of student takes seconds."""
    stored = json.loads((FOLDER / f"{name}.json").read_text("utf-8"))
    probes = stored.get("students", []) if thoroughly else []
    pairs = [
        (stored["forward"], fingerprint()["forward"]),
        *((p["probe"], _probe(p["kind"])) for p in probes),
    ]
    same = all(len(then) == len(now) and np.allclose(then, now, atol=2e-3) for then, now in pairs)
    return not (same and stored["defaults"] == fingerprint()["defaults"])


def stamp(students: Iterable[Mapping[str, Any]] = ()) -> dict[str, Any]:
    """The `fingerprint`, and for each kind of student its first weights' sizes and a few losses."""
    return fingerprint() | {"students": [{"kind": kind, "probe": _probe(kind)} for kind in students]}


@functools.cache
def fingerprint() -> dict[str, Any]:
    """The default settings, and the logits and loss of one fixed forward pass."""
    data = _probe_data(2, 10)
    logits = np.asarray(_with_fixed_weights(models.build_student(data))(data.x_train))
    loss = distillation_loss(data.y_train, logits, 3 * logits[:, ::-1], alpha=0.25, temperature=2.0)
    return {"defaults": default_settings(), "forward": [round(float(v), 4) for v in (*logits.ravel(), loss)]}


def _probe(kind: Mapping[str, Any]) -> list[float]:
    settings = Settings(**{name: value for name, value in kind.items() if name != "classes"})
    data = _probe_data(8, kind.get("classes", 10))
    logits = 3 * np.cos(np.arange(8 * len(data.class_names), dtype="float32") ** 2).reshape(8, -1)
    teacher = Teacher(logits, lambda x: logits[: len(x)] * x.mean((1, 2)))
    options = replace(settings, epochs=3, learning_rate=1e-3, batch_size=8).arguments("train")
    student = settings.build_student(data)
    sizes = [np.log1p(np.linalg.norm(weight.numpy().ravel())) for weight in student.trainable_weights]
    run = train(_with_fixed_weights(student), data, teacher=teacher, progress=False, **options)
    return [round(float(value), 4) for value in (*sizes, *run.history.loss)]


def _probe_data(samples: int, classes: int) -> Dataset:
    x, y = (
        np.cos(np.arange(16 * samples, dtype="float32")).reshape(-1, 4, 4, 1) ** 2,
        np.arange(samples) % classes,
    )
    return Dataset(x, y, x, y, x, y, tuple(map(str, range(classes))))


def _with_fixed_weights(model: keras.Model) -> keras.Model:
    for weight in model.trainable_weights:  # the same everywhere, unlike a random draw
        weight.assign(0.2 * np.sin(np.arange(np.prod(weight.shape)) ** 2.0).reshape(weight.shape))
    return model
