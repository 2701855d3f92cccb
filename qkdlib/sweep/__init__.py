"""Many runs, resumably, on one machine or on a Dask cluster."""

import hashlib
import json
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from .._support.files import replacing
from .._support.folder import Folder
from .._support.memory import assuming_room
from .._support.progress import progress_bar
from .._support.spreadsheet import write_csv
from ..data import BUILT_IN
from .formats import FORMAT, default_settings, defaults_of, unnamed_settings
from .jobs import EXPOSED, Inputs, Job, Result, cautions, identity, source_of
from .plan import Planned, read_plan
from .runner import design, run_missing

RESULTS, HISTORIES = "results.csv", "histories.csv"
LARGEST_WORKER = 2**44  # bytes. On a cluster, each worker judges for itself what fits.


def run_sweep(
    plan: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    keep: bool = False,
    scheduler: str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Run a grid of settings, and return one row per run.

    Each run is stored in ``out/runs`` as it ends. Calling this again runs only what is missing: a
    stored run counts if its settings, its data and its teacher are all the same. The table goes to
    ``out/results.csv``, and every epoch of every run to ``out/histories.csv``. A run that fails has
    its reason in the column `error`, and is tried again next time. `warning` marks a collapsed
    trace, a student that does no better than the commonest class, and a teacher that may know the test set.

    A folder that was filled under other library defaults is never added to or run again. Its runs are
    listed, with a warning, if it has all that are asked for; otherwise it is refused.

    Args:
        plan: A TOML file, or the same as a dict: fixed `Settings` at the top, lists under "grid",
            and optionally "cases", a list of further settings, each run over the whole grid.
            In a dict, "data" may be a `Dataset`, and "teacher" anything that `train` takes.
        out: The folder for the results.
        keep: Also store each model, and its predictions on the test set. The columns `model` and
            `predictions` have their paths within `out`.
        scheduler: The address of a Dask scheduler. It and its workers need the same qkdlib, and the
            workers the same data paths.
        progress: Whether to show a progress bar.
    """
    runs = read_plan(plan)
    with assuming_room(LARGEST_WORKER) if scheduler else nullcontext():
        jobs = list(_checked_jobs(runs, keep, present := default_settings()))
    errors: dict[Job, str] = {}
    with SweepFolder(out) as folder:
        folder.claim([RESULTS, HISTORIES])
        folder.read()
        if former := next((r for r in folder.records.values() if defaults_of(r) != present), None):
            runs = read_plan(plan, unnamed_settings(former))
            jobs = _as_taught_then(folder, _checked_jobs(runs, keep, defaults_of(former)))
            _only_read(folder, jobs)
        distinct = sorted(dict.fromkeys(jobs), key=design)
        with progress_bar(len(distinct), "run", progress, initial=sum(map(folder.has, distinct))) as bar:
            for job, error in run_missing(distinct, folder, scheduler):
                if error:
                    errors[job] = " ".join(f"{type(error).__name__}: {error}".split())
                    bar.write(f"Run {jobs.index(job) + 1} failed. {errors[job]}", file=sys.stderr)
                bar.update()
        records = [folder.record(job) for job in jobs]
        table = pd.DataFrame(map(_row, runs, records, [errors.get(job, "") for job in jobs]))
        if keep:
            table[["model", "predictions"]] = [
                folder.files(job) if folder.has(job) else ["", ""] for job in jobs
            ]
        epochs = [
            run.columns | dict(zip(record["history"], values))
            for run, record in zip(runs, records)
            if record
            for values in zip(*record["history"].values())
        ]
        for name, rows in (HISTORIES, pd.DataFrame(epochs)), (RESULTS, table):
            with folder.writing(name) as draft:
                write_csv(rows, draft)
    return table


class SweepFolder(Folder):
    """The store of a sweep: a record of each run in `runs`, and two tables made from them."""

    def read(self) -> None:
        (self.path / "runs").mkdir(exist_ok=True)
        self.records, self.homes = {}, {}
        for path in (self.path / "runs").glob("[!.]*.json"):
            try:
                record = json.loads(path.read_text("utf-8"))
                key = identity(record["settings"], record["digest"], record["format"])
                self.records[key], self.homes[key] = record, path
            except (ValueError, KeyError, TypeError) as error:
                raise ValueError(
                    f"Cannot read the stored run {path} ({error}). Remove it to run it again."
                ) from error

    def record(self, job: Job) -> dict[str, Any] | None:
        return self.records.get(job.key)

    def files(self, job: Job) -> list[str]:
        """Where a job's model and its predictions go. Its record is beside them."""
        name = hashlib.sha256(job.key.encode()).hexdigest()[:20]
        name = self.homes[job.key].stem if job.key in self.homes else name
        return [f"runs/{name}.keras", f"runs/{name}.csv"]

    def has(self, job: Job) -> bool:
        kept = not job.keeps_model or all((self.path / name).exists() for name in self.files(job))
        return kept and self.record(job) is not None

    def keep(self, job: Job, result: Result) -> None:
        model, predictions = self.files(job)
        if result.model:
            with self.writing(model) as draft:
                draft.write_bytes(result.model)
            with self.writing(predictions) as draft:
                write_csv(result.predictions, draft)
        with replacing((self.path / model).with_suffix(".json")) as draft:
            draft.write_text(json.dumps(result.record), "utf-8")
        self.records[job.key] = result.record

    def recognised(self) -> Iterator[str]:
        for name, end in (RESULTS, b"trace,parameters,warning,error"), (HISTORIES, b"agreement,trace"):
            if (self.path / name).is_file() and (self.path / "runs").is_dir():
                with open(self.path / name, "rb") as file:
                    if not (header := file.readline().strip()) or header.endswith(end):
                        yield name


def _as_taught_then(folder: SweepFolder, jobs: Iterable[Job]) -> list[Job]:
    """Another version shipped other teachers, whose digests we cannot work out. Know their runs by name."""

    def named(settings: Mapping[str, Any], format: int = FORMAT) -> str:
        names = Path(settings["data"]).name, settings["teacher"] or settings["data"]
        return identity(settings, str(names), format) if names[1] in BUILT_IN else ""

    digests = {named(r["settings"], r["format"]): r["digest"] for r in folder.records.values()}
    return [
        job._replace(digest=digests.get(name, job.digest)) if (name := named(vars(job.settings))) else job
        for job in jobs
    ]


def _only_read(folder: SweepFolder, jobs: list[Job]) -> None:
    """A folder from under other defaults can be read, but new runs would not be comparable with its own."""
    cause = f"The runs in {folder.path} were made under the default settings of another version of qkdlib"
    if missing := sum(not folder.has(job) for job in jobs):
        raise ValueError(
            f"{cause}, and {missing} of these {len(jobs)} runs are not among them. Choose another folder, to "
            "run them all under the present defaults."
        )
    warnings.warn(f"{cause}, and are listed as they are. For new runs, choose another folder.", stacklevel=3)


def _checked_jobs(runs: list[Planned], keep: bool, library_defaults: Mapping[str, Any]) -> Iterator[Job]:
    """Refuse bad data, teachers and circuits before anything runs, looking at each of them once."""
    digests, classes, designs = {}, {}, set()
    for _, settings, given in runs:
        key = settings.data, settings.teacher, settings.class_weight, *settings.arguments("data").items()
        if key not in digests:
            inputs = Inputs(settings, given)
            digests[key], classes[key] = inputs.digest_under(library_defaults), len(inputs.data.class_names)
        settings = settings.suited_to(classes[key])
        job = Job(settings, digests[key], keeps_model=keep, given=given)
        if (design(job), settings.augment) not in designs:
            settings.check()
            designs.add((design(job), settings.augment))
        yield job


def _row(run: Planned, record: dict[str, Any] | None, error: str) -> dict[str, Any]:
    from ..distill import COLUMNS

    last = {name: values[-1] for name, values in record["history"].items()} if record else {}
    measured = {name: float("nan") if last.get(name) is None else last[name] for name in COLUMNS[1:]}
    facts, settings = (record or {}).get("facts", {}), run.settings
    warning = "; ".join(
        filter(None, [cautions(measured, facts), f"the teacher {EXPOSED}" * facts.get("exposed", 0)])
    )
    teacher = {"teacher": run.columns.get("teacher") or source_of(settings)}
    teacher |= {
        name: facts.get(name, float("nan"))
        for name in (f"teacher_{kind}accuracy" for kind in ("", "balanced_", "train_"))
    }
    sizes = {name: (record or {}).get(name) for name in ("trained_weights", "parameters")}
    return run.columns | measured | teacher | sizes | {"warning": warning, "error": error}
