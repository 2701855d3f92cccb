"""Read a sweep file: fixed settings at the top, varied ones under [grid], and optional [[cases]]."""

import itertools
import math
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .._support.checks import one_of
from ..data import BUILT_IN, Dataset
from ..settings import DECLARED, MADE_TEACHERS, Settings, unused
from .jobs import NOTHING, Given, hash_of

MAX_RUNS = 10_000
RESERVED = ("", *BUILT_IN, *MADE_TEACHERS)  # names, even where a file has the same one


class Planned(NamedTuple):
    """One run of a sweep."""

    columns: dict[str, Any]  # its case's name, and the value of each setting that the sweep mentions
    settings: Settings
    given: Given


def read_plan(
    source: str | Path | Mapping[str, Any], unnamed: Mapping[str, Any] | None = None
) -> list[Planned]:
    """Every case, at every point of the grid, checked. Paths in a file are relative to that file.

    A setting must apply to one or more of the runs that it is given to. The others leave its column empty,
    and are listed once, however many values it has. `unnamed` takes the place of the defaults.

    >>> [run.columns for run in read_plan({"epochs": 2, "grid": {"seed": [0, 1]}})]
    [{'epochs': 2, 'seed': 0}, {'epochs': 2, 'seed': 1}]
    """
    fixed, folder = (
        (dict(source), Path()) if isinstance(source, Mapping) else (_read(source), Path(source).parent)
    )
    grid, cases = fixed.pop("grid", {}), fixed.pop("cases", [{}])
    if not (
        isinstance(grid, Mapping) and isinstance(cases, list) and all(isinstance(c, Mapping) for c in cases)
    ):
        raise ValueError("Write the grid as one [grid] table of lists, and each case as a [[cases]] table.")
    grid = {
        key: list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        for key, values in grid.items()
    }
    mentioned = list(
        dict.fromkeys([*fixed, *(key for case in cases for key in case if key != "case"), *grid])
    )
    if not mentioned:
        raise ValueError("This sweep names no setting. Add some, such as [grid] and then seed = [0, 1].")
    if misplaced := [key for key in mentioned if key in ("grid", "cases")]:
        raise ValueError(f"{misplaced[0]} belongs at the top of the file, not inside a case or the grid.")
    for key in mentioned:
        one_of("setting", key, [*DECLARED, "grid", "cases"])
    for key in grid:
        if key in fixed or any(key in case for case in cases):
            raise ValueError(f"{key} is both fixed and in the grid. Keep one of the two.")
    if not 0 < (size := len(cases) * math.prod(map(len, grid.values()))) <= MAX_RUNS:
        raise ValueError(
            f"This sweep has {size:,} runs; it must have 1 to {MAX_RUNS:,}. Check the grid's lists."
        )

    known: dict[tuple, tuple[Given, dict[str, str]]] = {}
    plan, listed, used = {}, set(), set()
    idle: dict[tuple, str] = {}  # by name and by the case that gave it
    for (k, case), point in itertools.product(enumerate(cases), itertools.product(*grid.values())):
        values = {**fixed, **case, **dict(zip(grid, point))}
        label = {"case": str(values.pop("case"))} if "case" in values else {}
        given, names = _objects(values, known)
        values |= names
        dropped = unused(values)
        used |= {(key, k if key in case else None) for key in values if key not in dropped}
        idle |= {(key, k if key in case else None): reason for key, reason in dropped.items()}
        kept = {key: value for key, value in values.items() if key not in dropped}
        idle_here = unused({**(unnamed or {}), **kept})
        kept = {key: value for key, value in (unnamed or {}).items() if key not in idle_here} | kept
        settings = Settings(**kept | _located(values, folder, {"data", "teacher"} - set(names)))
        columns = {
            key: None if key in dropped else kept.get(key, getattr(settings, key)) for key in mentioned
        }
        if (run := (label.get("case"), settings, repr([values[key] for key in dropped]))) in listed:
            raise ValueError("This sweep lists the same run twice. Remove the repeated value from the grid.")
        listed.add(run)
        plan[run[:2]] = Planned(label | columns, settings, given)
    for (key, k), reason in idle.items():
        if (key, k) not in used:
            raise ValueError(f"{key} does not apply to {reason}.")
    return list(plan.values())


def _objects(values: dict[str, Any], known: dict) -> tuple[Given, dict[str, str]]:
    """The data and the teacher that are objects, and a name for each. `known` remembers them."""
    data = values["data"] if isinstance(values.get("data"), Dataset) else None
    teacher = None if isinstance(values.get("teacher"), str | Path | int | float) else values.get("teacher")
    if (key := (id(data), id(teacher))) not in known:
        names = {"data": f"dataset-{hash_of(data).hexdigest()[:8]}"} if data else {}
        if teacher is not None:
            teachers = list(dict.fromkeys([*(k[1] for k in known if k[1] != id(None)), key[1]]))
            names["teacher"] = (
                f"{getattr(teacher, '__name__', type(teacher).__name__)}-{teachers.index(key[1]) + 1}"
            )
        known[key] = Given(data, teacher) if names else NOTHING, names
    return known[key]


def _read(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise ValueError(f"{path} is not a TOML file in UTF-8: {error}.") from error
    except OSError as error:
        raise ValueError(f"Cannot read the sweep file {path}: {error.strerror}. Check the path.") from error


def _located(values: Mapping[str, Any], folder: Path, keys: set[str]) -> dict[str, Any]:
    """The data and the teacher, unless they are names, as absolute paths."""
    names = {key: values[key] for key in keys if isinstance(values.get(key), str | Path)}
    paths = {key: folder / Path(name).expanduser() for key, name in names.items() if name not in RESERVED}
    return {key: str(path.resolve()) for key, path in paths.items()}
