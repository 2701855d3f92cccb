"""The book's stored results, each with a stamp of what made it. Only the run writes one."""

import ast
import functools
import hashlib
import importlib.resources
import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import probes
from ._support.files import replacing
from .data import ASSETS

FOLDER = Path(str(importlib.resources.files("qkdlib.stored")))  # book/results, which installs with us


def load_results(name: str) -> pd.DataFrame:
    """The table of a stored experiment, unless its settings or its files have changed since."""
    if is_stale(name, thoroughly=False):
        raise ValueError(
            f"The stored results {name!r} are stale: the library has changed. Run `make results`."
        )
    return pd.read_csv(FOLDER / f"{name}.csv", keep_default_na=False, na_values=[""])


def save_results(
    name: str, table: pd.DataFrame, students: Iterable[Mapping[str, Any]] = (), files: Iterable[str] = ()
) -> None:
    """Store an experiment's table in book/results, with its stamp.

    Args:
        name: What `load_results` will call it.
        table: What was measured.
        students: The kinds that it trained: for each, its `Settings` as a dict, and perhaps its "classes".
            The student "teacher" is `build_teacher`'s network; "device": True adds a noisy run in Qiskit.
        files: What else it read or made, as "experiments/NAME", "results/NAME" or "assets/NAME".
    """
    record = stamp(students, files)
    with replacing(FOLDER / f"{name}.csv") as draft:
        table.to_csv(draft, index=False, float_format="%.5g")
    record["files"] |= stamp(files=[f"results/{name}.csv"])["files"]
    with replacing(FOLDER / f"{name}.json") as draft:
        draft.write_text(json.dumps(record) + "\n", "utf-8")


def is_stale(name: str, thoroughly: bool = True) -> bool:
    """Whether anything that the experiment used has changed. Training each kind of student takes seconds."""
    stored = json.loads((FOLDER / f"{name}.json").read_text("utf-8"))
    files = {file: then for file, then in stored["files"].items() if _path(file).parent.exists()}
    return any(_hash(file) != then for file, then in files.items()) or any(
        student["recipe"] != json.loads(json.dumps(probes.recipe(student["kind"])))
        or (thoroughly and not _close(student["steps"], _steps(student["kind"])))
        for student in stored["students"]
    )


def stamp(students: Iterable[Mapping[str, Any]] = (), files: Iterable[str] = ()) -> dict[str, Any]:
    """A hash of each file; and for each kind of student, its defaults and a few of its steps."""
    students = list(students)
    files = sorted({*files, *(f"assets/{name}" for kind in students for name in probes.assets(kind))})
    return {
        "files": {file: _hash(file) for file in files},
        "students": [
            {"kind": kind, "recipe": probes.recipe(kind), "steps": _steps(kind)} for kind in students
        ],
    }


def _steps(kind: Mapping[str, Any]) -> list[float]:
    """Other data, or more modes, run the same code."""
    return _cached_steps(json.dumps({k: kind[k] for k in sorted(kind) if k not in ("data", "modes")}))


@functools.cache
def _cached_steps(kind: str) -> list[float]:
    return probes.steps(json.loads(kind))


def _close(then: list[float], now: list[float]) -> bool:
    return len(then) == len(now) and np.allclose(then, now, rtol=1e-3, atol=2e-3)


def _path(file: str) -> Path:
    """An installed library has no folder of experiments."""
    folder, name = file.split("/")
    return {"assets": ASSETS, "results": FOLDER, "experiments": FOLDER.parent / "experiments"}[folder] / name


def _hash(file: str) -> str | None:
    """Of what a file means: not of its comments, its opening docstring or its line ends."""
    if not (path := _path(file)).exists():
        return None
    if path.suffix == ".py":
        content = (
            "\n".join(map(ast.unparse, ast.parse(path.read_bytes()).body[1:])).replace('"', "'").encode()
        )
    elif path.suffix == ".toml":
        content = json.dumps(tomllib.loads(path.read_text("utf-8"))).encode()
    else:
        content = path.read_text("utf-8").encode() if path.suffix == ".csv" else path.read_bytes()
    return hashlib.sha256(content).hexdigest()[:16]
