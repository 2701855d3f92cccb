"""Distil a classical network into a quantum one.

Names are imported on first use, so that ``import qkdlib`` does not wait for TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ._support import registry as _registry  # noqa: F401

__version__ = "0.1.0"

_HOMES = {
    "Dataset": "data",
    "load_data": "data",
    "Circuit": "circuit",
    "PhotonicCircuit": "photonic.layer",
    "QubitCircuit": "qubit.layer",
    "LinearOpticalCircuit": "linear_optics.layer",
    "build_student": "models",
    "build_teacher": "models",
    "load_student": "models.saving",
    "load_teacher": "models.saving",
    "distillation_loss": "distill.loss",
    "train": "distill",
    "Run": "distill",
    "predict": "inference",
    "run_sweep": "sweep",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from .circuit import Circuit as Circuit
    from .data import Dataset as Dataset
    from .data import load_data as load_data
    from .distill import Run as Run
    from .distill import train as train
    from .distill.loss import distillation_loss as distillation_loss
    from .inference import predict as predict
    from .linear_optics.layer import LinearOpticalCircuit as LinearOpticalCircuit
    from .models import build_student as build_student
    from .models import build_teacher as build_teacher
    from .models.saving import load_student as load_student
    from .models.saving import load_teacher as load_teacher
    from .photonic.layer import PhotonicCircuit as PhotonicCircuit
    from .qubit.layer import QubitCircuit as QubitCircuit
    from .sweep import run_sweep as run_sweep


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qkdlib' has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(__all__)
