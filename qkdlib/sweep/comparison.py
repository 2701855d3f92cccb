"""What `qkdlib distill` does: a student without and with its teacher, and its classical control."""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from .._support.files import reading
from .._support.folder import Folder
from .._support.scores import balanced_accuracy
from .._support.spreadsheet import write_csv
from ..data import BUILT_IN
from ..settings import DECLARED, MADE_TEACHERS, Settings
from .formats import FORMAT, default_settings, defaults_of
from .jobs import (
    EXPOSED,
    LEAKS,
    Inputs,
    Job,
    Result,
    as_file,
    cautions,
    identity,
    predictions,
    train_teacher,
)
from .runner import run_missing

ARMS = {
    "without teacher": "student-without-teacher.keras",
    "with teacher": "student.keras",
    "classical control": "control.keras",
}
TEACHER, HISTORY, FIGURE, CONFUSION = "teacher.keras", "history.csv", "learning-curves.png", "confusion.csv"
SETTINGS, SUMMARY = "settings.json", "summary.csv"  # the first and the last to be written
REPORTS = [HISTORY, FIGURE, CONFUSION, SETTINGS, SUMMARY]
FILES = [*ARMS.values(), TEACHER, *REPORTS]
REPLACEMENT = ".replacement"  # where a run grows until it can take the place of another


def compare(settings: Settings, out: Path, draw: Callable, overwrite: bool = False) -> pd.DataFrame:
    """Train each arm, saving it as it ends, and return the summary. An interrupted run is resumed.

    ``draw(histories, path)`` saves the learning curves.
    """
    if settings.teacher == "none" or settings.control:
        raise ValueError(
            "distill always trains with and without a teacher, and a control. Use a sweep for one."
        )
    inputs = Inputs(settings)
    settings = settings.suited_to(len(inputs.data.class_names))
    settings.check(inputs.data, None if inputs.source == "own" else inputs.teacher)
    jobs = _jobs(settings, inputs.digest)
    names = [ARMS[arm] for arm in jobs] + [TEACHER] * (inputs.source == "own") + REPORTS
    given = inputs.file.expanduser().resolve()
    with RunFolder(out) as folder:
        if inputs.source not in MADE_TEACHERS and given in [(folder.path / name).resolve() for name in names]:
            raise ValueError(
                f"This run would replace its own teacher, {inputs.source}. Choose another --out."
            )
        folder.claim(names)
        if not folder.is_taken(jobs["with teacher"]):
            return folder.finish(jobs, inputs, draw)
        if not overwrite:
            what = "a finished run" if folder.holds(SUMMARY) else "files from another run"
            if folder.holds(SETTINGS) and defaults_of(folder.settings()) != default_settings():
                what += ", made under the default settings of another version of qkdlib"
            raise ValueError(f"{out} holds {what}. Choose another --out, or add --overwrite.")
        with RunFolder(folder.path / REPLACEMENT) as new:
            if not new.is_of(jobs["with teacher"]):
                new.clear()
            summary = new.finish(jobs, inputs, draw)
            for name in SUMMARY, SETTINGS:  # until these are back, the folder is no run
                folder.remove(name)
            for name in FILES:
                if name in names:
                    with folder.writing(name) as draft:
                        shutil.copyfile(new.path / name, draft)
                elif (folder.path / name).resolve() != given:
                    folder.remove(name)
        shutil.rmtree(new.path)
        return summary


class RunFolder(Folder):
    """The store of `qkdlib distill`: a model for each arm, and one table of their histories."""

    def settings(self) -> dict[str, Any]:
        with reading(self.path / SETTINGS, "a run's settings"):
            return json.loads((self.path / SETTINGS).read_text("utf-8"))

    def is_of(self, job: Job) -> bool:
        """Whether the folder's run has these settings and inputs."""
        if not self.holds(SETTINGS):
            return False
        record = self.settings()
        with reading(self.path / SETTINGS, "a run's settings"):
            given = {name: value for name, value in record.items() if name in DECLARED}
            return identity(given, record["digest"], record.get("format", 1)) == job.key

    def is_taken(self, job: Job) -> bool:
        """Whether going on here would replace a finished run, or what another has made."""
        made = any(self.holds(name) for name in FILES if name != SETTINGS)
        return self.holds(SUMMARY) or (made and not self.is_of(job))

    def clear(self) -> None:
        for name in FILES:
            self.remove(name)

    def finish(self, jobs: dict[str, Job], inputs: Inputs, draw: Callable) -> pd.DataFrame:
        """Make whatever is missing."""
        from ..models.saving import load_student
        from ..teachers import prepare_teacher

        with self.writing(SETTINGS) as draft:
            record = asdict(jobs["with teacher"].settings) | {"digest": inputs.digest, "format": FORMAT}
            record["defaults"] = default_settings()
            draft.write_text(json.dumps(record, indent=2) + "\n", "utf-8")
        if inputs.source == "own":
            if not self.holds(TEACHER):
                print("teacher: training", flush=True)
                model = as_file(train_teacher(inputs.data, True, inputs.class_weight).model)
                with self.writing(TEACHER) as draft:
                    draft.write_bytes(model)
            inputs.teacher = prepare_teacher(self.path / TEACHER, inputs.data)
        self.arms, self.histories = {job: arm for arm, job in jobs.items()}, self._read_histories()
        for arm, job in jobs.items():
            print(f"{arm}: {'kept from the interrupted run' if self.has(job) else 'training'}", flush=True)
            for _, error in run_missing([job], self, progress=True):
                if error:
                    raise error
        rows, matrices, names = [], {}, list(inputs.data.class_names)
        for arm in jobs:
            answers = predictions(load_student(self.path / ARMS[arm]), inputs.data)
            matrices[arm] = pd.crosstab(answers.true, answers.predicted).reindex(
                index=names, columns=names, fill_value=0
            )
            row = self.histories[arm].iloc[-1][["val_accuracy", "test_accuracy", "trace"]].to_dict()
            row["test_balanced_accuracy"] = balanced_accuracy(matrices[arm].to_numpy())
            rows.append({"arm": arm, **row, "warning": cautions(row, inputs.facts)})
        with self.writing(FIGURE) as draft:
            draw(
                {
                    row["arm"] + f" ({LEAKS})" * (LEAKS in row["warning"]): self.histories[row["arm"]]
                    for row in rows
                },
                draft,
            )
        with self.writing(CONFUSION) as draft:
            write_csv(
                pd.concat(matrices, names=["arm", "true class"]).reset_index(allow_duplicates=True), draft
            )
        if "teacher_accuracy" in (facts := inputs.facts):
            scores = {f"test_{name}": facts[f"teacher_{name}"] for name in ("accuracy", "balanced_accuracy")}
            rows.append({"arm": "teacher", **scores, "warning": EXPOSED * facts["exposed"]})
        summary = pd.DataFrame(rows)
        with self.writing(SUMMARY) as draft:
            write_csv(summary, draft)
        return summary

    def has(self, job: Job) -> bool:
        return self.arms[job] in self.histories and self.holds(ARMS[self.arms[job]])

    def keep(self, job: Job, result: Result) -> None:
        with self.writing(ARMS[self.arms[job]]) as draft:
            draft.write_bytes(result.model or b"")
        self.histories[self.arms[job]] = pd.DataFrame(result.record["history"], dtype=float).astype(
            {"epoch": int}
        )
        with self.writing(HISTORY) as draft:
            write_csv(pd.concat(self.histories, names=["arm", None]).reset_index("arm"), draft)

    def recognised(self) -> list[str]:
        try:
            record = json.loads((self.path / SETTINGS).read_text("utf-8"))
            own = record["digest"] and record["teacher"] is None and record["data"] not in BUILT_IN
        except (OSError, ValueError, KeyError, TypeError):
            return []
        return [
            name
            for name in FILES
            if (self.path / name).is_file()
            and (name != CONFUSION or "format" in record)
            and (own or name != TEACHER)
        ]

    def _read_histories(self) -> dict[str, pd.DataFrame]:
        if not self.holds(HISTORY):
            return {}
        with reading(self.path / HISTORY, "a history"):
            table = pd.read_csv(self.path / HISTORY, dtype=object, index_col="arm").map(
                float
            )  # to the last bit
            return dict(list(table.astype({"epoch": int}).groupby("arm", sort=False)))


def _jobs(settings: Settings, digest: str) -> dict[str, Job]:
    jobs = {
        "without teacher": Job(settings, digest, False, True),
        "with teacher": Job(settings, digest, True, True),
    }
    if settings.student != "classical":
        jobs["classical control"] = Job(settings.as_control(), digest, True, True)
    return jobs
