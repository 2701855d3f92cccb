"""The book's stored results, each with a fingerprint of the library that made it."""

import functools
import importlib.resources
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import models
from .data import Dataset
from .distill.loss import distillation_loss
from .sweep.jobs import default_settings

FOLDER = Path(
    str(importlib.resources.files("qkdlib.stored"))
)  # book/results, which installs with the package


def load_results(name: str) -> pd.DataFrame:
    """The table of a stored experiment, unless the library has changed since it was made."""
    stored, now = json.loads((FOLDER / f"{name}.json").read_text("utf-8")), fingerprint()
    if stored["defaults"] != now["defaults"] or not np.allclose(stored["forward"], now["forward"], atol=2e-3):
        raise ValueError(
            f"The stored results {name!r} are stale: the library has changed. Run `make results`."
        )
    return pd.read_csv(FOLDER / f"{name}.csv", keep_default_na=False, na_values=[""])


def save_results(name: str, table: pd.DataFrame) -> None:
    """Store an experiment's table in book/results."""
    table.to_csv(FOLDER / f"{name}.csv", index=False, float_format="%.5g")
    (FOLDER / f"{name}.json").write_text(json.dumps(fingerprint()) + "\n", "utf-8")


@functools.cache
def fingerprint() -> dict[str, Any]:
    """The default settings, and the logits and loss of one fixed forward pass."""
    x, y = np.cos(np.arange(32, dtype="float32")).reshape(2, 4, 4, 1) ** 2, np.arange(2)
    student = models.build_student(Dataset(x, y, x, y, x, y, tuple("0123456789")))
    for weight in student.weights:  # the same everywhere, unlike a random draw
        weight.assign(0.2 * np.sin(np.arange(np.prod(weight.shape)) ** 2.0).reshape(weight.shape))
    logits = np.asarray(student(x))
    loss = distillation_loss(y, logits, 3 * logits[:, ::-1], alpha=0.25, temperature=2.0)
    return {"defaults": default_settings(), "forward": [round(float(v), 4) for v in (*logits.ravel(), loss)]}
