"""Many runs, resumably, on one machine or on a Dask cluster."""

import hashlib
import itertools
import json
import sys
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import loky
import pandas as pd

from .. import defaults
from .._support.files import make_folder, replacing
from .._support.progress import progress_bar
from .._support.spreadsheet import write_csv
from ..data import load_data
from ..distill import COLUMNS
from ..settings import Settings
from .experiment import FORMAT, digest, perform
from .plan import Planned, read_plan

SHAPES_IN_PROCESS, SHAPES_PER_WORKER = 12, 3

Job = tuple[Settings, str]  # a run's settings, and the digest of its data and teacher


def run_sweep(
    plan: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    scheduler: str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Run a grid of settings, and return one row per run.

    Each run is stored in ``out/runs`` as it ends. Calling this again runs only what is missing: a
    stored run counts if its settings, its data and its teacher are all the same. The table goes to
    ``out/results.csv``, and every epoch of every run to ``out/histories.csv``. A run that fails has
    its reason in the column `error`, and is tried again next time. `warning` marks a collapsed trace.

    Args:
        plan: A TOML file, or the same as a dict: fixed `Settings` at the top, lists under "grid",
            and optionally "cases", a list of further settings, each run over the whole grid.
        out: The folder for the results.
        scheduler: The address of a Dask scheduler. Its workers need the same qkdlib and data paths.
        progress: Whether to show a progress bar.
    """
    runs, folder = read_plan(plan), Path(out) / "runs"
    digest_of = cache(lambda data, n_train, teacher: digest(load_data(data, n_train), teacher))
    jobs = [(run.settings, digest_of(*run.settings.inputs)) for run in runs]
    make_folder(folder)

    stored = _stored(folder)
    records = {job: stored[key] for job in jobs if (key := _identity(*job)) in stored}
    pending = sorted(dict.fromkeys(job for job in jobs if job not in records), key=_compile_order)
    errors: dict[Job, str] = {}
    with progress_bar(len(set(jobs)), "run", progress, initial=len(set(jobs)) - len(pending)) as bar:
        for job, result in _on_cluster(pending, scheduler) if scheduler else _here(pending):
            try:
                records[job] = result()
            except Exception as error:  # whatever it was, the other runs go on
                errors[job] = " ".join(f"{type(error).__name__}: {error}".split())
                bar.write(f"Run {jobs.index(job) + 1} failed. {errors[job]}", file=sys.stderr)
            else:
                with replacing(
                    folder / f"{hashlib.sha256(repr(job).encode()).hexdigest()[:20]}.json"
                ) as draft:
                    draft.write_text(json.dumps(records[job]), "utf-8")
            bar.update()

    table = pd.DataFrame([_row(run, records.get(job), errors.get(job, "")) for run, job in zip(runs, jobs)])
    epochs = [
        run.columns | dict(zip(records[job]["history"], values))
        for run, job in zip(runs, jobs)
        if job in records
        for values in zip(*records[job]["history"].values())
    ]
    write_csv(pd.DataFrame(epochs), Path(out) / "histories.csv")
    write_csv(table, Path(out) / "results.csv")
    return table


def _identity(settings: Settings, digest: str) -> tuple:
    """What makes two runs the same. The digest stands for data and teacher, wherever their files lie."""
    return digest, *(value for name, value in vars(settings).items() if name not in ("data", "teacher"))


def _stored(folder: Path) -> dict[tuple, dict[str, Any]]:
    records = {}
    for path in folder.glob("[!.]*.json"):
        try:
            record = json.loads(path.read_text("utf-8"))
            if record["format"] > FORMAT:
                raise ValueError("a newer qkdlib wrote it")
            records[_identity(Settings(**record["settings"]), record["digest"])] = record
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"Cannot read the stored run {path} ({error}). Remove it to run it again."
            ) from error
    return records


def _compile_order(job: Job) -> tuple[str, str]:
    """Runs on the same data follow one another, and among them those that share a compiled step."""
    values = ("alpha", "temperature", "epochs", "learning_rate", "augment", "evaluate_every", "seed")
    return job[1], repr([value for name, value in vars(job[0]).items() if name not in values])


def _here(jobs: list[Job]) -> Iterator[tuple[Job, Any]]:
    """Each job, with a function that runs it.

    TensorFlow never frees compiled code, about 0.1 GB a shape. So a sweep of many shapes runs them
    a few at a time in a process that then ends.
    """
    shapes = [list(group) for _, group in itertools.groupby(jobs, _compile_order)]
    if len(shapes) <= SHAPES_IN_PROCESS:
        yield from ((job, partial(perform, *job)) for job in jobs)
        return
    for start in range(0, len(shapes), SHAPES_PER_WORKER):
        with loky.ProcessPoolExecutor(1, timeout=30) as pool:  # the timeout ends it if we are killed
            for job in itertools.chain(*shapes[start : start + SHAPES_PER_WORKER]):
                yield job, lambda job=job, pool=pool: pool.submit(perform, *job).result()


def _on_cluster(jobs: list[Job], address: str) -> Iterator[tuple[Job, Any]]:
    """Each job as it ends, with a function that gives its record. Dask reruns a lost worker's jobs."""
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise ValueError("A scheduler needs Dask: pip install 'dask[distributed]'.") from error
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except OSError as error:
        raise ValueError(f"No Dask scheduler answers at {address}. Check the address.") from error
    with client:
        futures = {
            client.submit(perform, *job, pure=False, priority=-rank): job for rank, job in enumerate(jobs)
        }
        for future in as_completed(futures, loop=client.loop):
            yield futures[future], future.result


def _row(run: Planned, record: dict[str, Any] | None, error: str) -> dict[str, Any]:
    last = {name: values[-1] for name, values in record["history"].items()} if record else {}
    measured = {name: float("nan") if last.get(name) is None else last[name] for name in COLUMNS[1:]}
    warning = "trace too low: not physical" if measured["trace"] < defaults.TRUSTED_TRACE else ""
    return (
        run.columns
        | measured
        | {"parameters": record and record["parameters"], "warning": warning, "error": error}
    )
