"""What a stored result's stamp records of one kind of student. `results.save_results` describes a kind."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from . import defaults
from .backend import keras, ops
from .data import BUILT_IN, Dataset
from .distill import TruncationWarning, train
from .models import build_teacher
from .settings import DECLARED, Settings
from .sweep.jobs import source_of
from .teachers import Teacher

Kind = Mapping[str, Any]


def assets(kind: Kind) -> list[str]:
    """The shipped data and teacher that it reads."""
    settings = _settings(kind)
    names = {
        f"{settings.data}.npz": settings.data,
        f"{source_of(settings)}-teacher.keras": source_of(settings),
    }
    return [file for file, name in names.items() if name in BUILT_IN]


def recipe(kind: Kind) -> dict[str, Any]:
    """The values that its training takes from the library. This is quick: nothing is run."""
    settings = _settings(kind)
    values = settings.arguments("train") | {
        "warm_up": defaults.WARM_UP,
        "batch_sizes": [defaults.batch_size(samples) for samples in (100, 600, 2_000, 10_000, 60_000)],
        "weight_decays": [round(defaults.weight_decay(steps), 4) for steps in (1_000, 10_000, 100_000)],
    }
    if kind.get("student") == "teacher":
        return values | {"learning_rate": defaults.TEACHER_RATE}
    if settings.teacher != "none":
        values["temperatures"] = [defaults.temperature(width, 10) for width in range(2, 11)]
    if settings.student != "classical" and not settings.control:
        circuit = settings.circuit()
        values |= {"gain": settings.gain or circuit.gain, "amplitudes": circuit.dimension}
    return values | settings.arguments("circuit")


def steps(kind: Kind) -> list[float]:
    """The sizes of its first weights. Then, from fixed ones: three losses, and how far the weights moved."""
    settings, classes = _settings(kind), kind.get("classes", 10)
    x, y = np.cos(np.arange(128, dtype="float32")).reshape(8, 4, 4, 1) ** 2, np.arange(8) % classes
    data = Dataset(x, y, x, y, x, y, tuple(map(str, range(classes))))
    logits = 3 * np.cos(np.arange(8 * classes, dtype="float32") ** 2).reshape(8, -1)
    teacher = Teacher(logits, lambda x: logits[: len(x)] * x.mean((1, 2)))
    model = build_teacher(data) if kind.get("student") == "teacher" else settings.build_student(data)
    sizes = [np.linalg.norm(weight.numpy().ravel()) for weight in model.trainable_weights]
    for weight in model.trainable_weights:  # the same everywhere, unlike a random draw
        weight.assign(0.2 * np.sin(np.arange(np.prod(weight.shape)) ** 2.0).reshape(weight.shape))
    before = _joined(model)
    options = replace(settings, epochs=3, learning_rate=1e-4, batch_size=8).arguments("train")
    options |= {"teacher": None if settings.teacher == "none" else teacher, "progress": False}
    with warnings.catch_warnings(action="ignore", category=TruncationWarning):  # a leak is a fact to record
        run = train(model, data, **options)
    moved = np.mean((_joined(model) - before) ** 2) ** 0.5 / 1e-4
    values = [
        *np.log1p(sizes),
        *run.history.loss,
        moved / 10,
        *(_on_device(model) if "device" in kind else ()),
    ]
    return [round(float(value), 4) for value in values]


def _settings(kind: Kind) -> Settings:
    given = {name: value for name, value in kind.items() if name in DECLARED}
    if kind.get("student") == "teacher":
        given |= {"student": "classical", "teacher": "none"}
    return Settings(**given).suited_to(kind.get("classes", 10))


def _joined(model: keras.Model) -> np.ndarray:
    return np.concatenate([ops.convert_to_numpy(weight).ravel() for weight in model.trainable_weights])


def _on_device(model: keras.Model) -> np.ndarray:
    """Readouts under each kind of noise, scaled so that the sampling error is within a stamp's tolerance."""
    from qiskit_ibm_runtime.fake_provider import FakeManilaV2

    from .qubit.device import compile_for, expectations
    from .qubit.noise import ShotEstimator, noise_model

    circuit, noise = model.layers[1], noise_model(depolarising=0.01, relaxation=0.01, readout=0.1)
    program, row = compile_for(circuit, FakeManilaV2()), np.linspace(1, 0, circuit.n_inputs)[None]
    return expectations(ShotEstimator(noise), program, row, circuit.kernel.numpy(), 10**6).ravel() / 5
