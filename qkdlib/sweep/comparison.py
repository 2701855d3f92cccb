"""What `qkdlib distill` does: a student without and with its teacher, and its classical control."""

import dataclasses
import json
import math
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from .. import defaults, plots
from .._support.files import make_folder, reading, replacing
from .._support.spreadsheet import write_csv
from ..augment import augmentation
from ..backend import keras
from ..data import BUILT_IN, Dataset
from ..distill import TruncationWarning, leak_message, train
from ..models.saving import load_teacher
from ..settings import Settings
from ..teachers import Teacher, prepare_teacher
from .experiment import digest, train_teacher

ARMS = {
    "without teacher": "student-without-teacher.keras",
    "with teacher": "student.keras",
    "classical control": "control.keras",
}
TEACHER, HISTORY, FIGURE = "teacher.keras", "history.csv", "learning-curves.png"
SETTINGS, SUMMARY = "settings.json", "summary.csv"  # the first and the last to be written
FILES = [SUMMARY, FIGURE, HISTORY, *ARMS.values(), TEACHER, SETTINGS]


def compare(settings: Settings, data: Dataset, out: Path, overwrite: bool = False) -> pd.DataFrame:
    """Train each arm, saving it as it ends, and return the summary. An interrupted run is resumed."""
    source = settings.teacher or (settings.data if settings.data in BUILT_IN else None)
    record = (
        json.dumps(dataclasses.asdict(settings) | {"digest": digest(data, source or "own")}, indent=2) + "\n"
    )
    resuming = not overwrite and _is_resumable(out, record)
    teacher = prepare_teacher(source, data) if source else None
    if settings.augment:  # refuse now what `train` would refuse only after the first arm
        if teacher and not teacher.function:
            raise ValueError(
                "With --augment the teacher must see each view: give a .keras model, not logits."
            )
        augmentation(settings.augment)(data.x_train[:1], np.ones((1, 1)), np.random.default_rng(0))
    make_folder(out)
    if not resuming:
        for name in FILES:
            if not (source and (out / name).resolve() == Path(source).expanduser().resolve()):
                (out / name).unlink(missing_ok=True)
        with replacing(out / SETTINGS) as draft:
            draft.write_text(record, "utf-8")
    teacher = teacher or _own_teacher(data, out / TEACHER, settings.seed)

    histories = _histories(out) if (out / HISTORY).exists() else {}
    for arm, file in ARMS.items():
        if arm == "classical control" and settings.student == "classical":
            continue
        if arm in histories and (out / file).exists():
            print(f"{arm}: kept from the interrupted run", flush=True)
            continue
        print(f"{arm}: training", flush=True)
        model = settings.build_control(data) if arm == "classical control" else settings.build_student(data)
        with warnings.catch_warnings(action="ignore", category=TruncationWarning):  # the summary says so
            run = train(
                model, data, teacher=None if arm == "without teacher" else teacher, **settings.training
            )
        _save(model, out / file)
        histories[arm] = run.history
        write_csv(pd.concat(histories, names=["arm"]).reset_index("arm"), out / HISTORY)

    with replacing(out / FIGURE) as draft:
        figure = plots.learning_curves({arm + _flag(history): history for arm, history in histories.items()})
        figure.savefig(draft, dpi=150)
        plots.plt.close(figure)
    summary = _summary(histories, teacher, data)
    write_csv(summary, out / SUMMARY)
    return summary


def as_text(summary: pd.DataFrame) -> str:
    """The summary as a small table, in which no accuracy of a collapsed circuit stands alone."""
    lines = [f"{'':18}{'test accuracy':>14}{'trace':>9}"]
    for row in summary.itertuples():
        trace = "" if math.isnan(row.trace) else f"{row.trace:.4f}"
        lines.append(f"{row.arm:18}{row.test_accuracy:>14.2%}{trace:>9}  {row.warning}".rstrip())
    if summary.warning.astype(bool).any():
        lines += ["", leak_message(summary.trace.min())]
    return "\n".join(lines)


def _is_resumable(out: Path, record: str) -> bool:
    """Whether `out` holds this very run, unfinished. Anything else there is not ours to replace."""
    if not any((out / name).exists() for name in FILES):
        return False
    if (out / SUMMARY).exists():
        raise ValueError(f"{out} holds a finished run. Choose another --out, or add --overwrite.")
    if (out / SETTINGS).is_file() and (out / SETTINGS).read_bytes().split() == record.encode().split():
        return True
    if [name for name in FILES if (out / name).exists()] == [SETTINGS] and b'"digest"' in (
        out / SETTINGS
    ).read_bytes():
        return False  # that run stopped before it had made anything
    raise ValueError(f"{out} holds files from another run. Choose another --out, or add --overwrite.")


def _own_teacher(data: Dataset, path: Path, seed: int) -> Teacher:
    if not path.exists():
        print("teacher: training", flush=True)
        _save(train_teacher(data, seed).model, path)
    return prepare_teacher(load_teacher(path), data)


def _save(model: keras.Model, path: Path) -> None:
    with replacing(path) as draft:
        model.save(draft)


def _histories(out: Path) -> dict[str, pd.DataFrame]:
    with reading(out / HISTORY, "a history"):
        table = pd.read_csv(out / HISTORY, float_precision="round_trip")
        return {arm: rows.drop(columns="arm") for arm, rows in table.groupby("arm", sort=False)}


def _flag(history: pd.DataFrame) -> str:
    return " (not physical)" if history.trace.iloc[-1] < defaults.TRUSTED_TRACE else ""


def _summary(histories: dict[str, pd.DataFrame], teacher: Teacher, data: Dataset) -> pd.DataFrame:
    columns = ["val_accuracy", "test_accuracy", "trace"]
    rows = [
        {"arm": arm, **history.iloc[-1][columns], "warning": _flag(history).strip(" ()")}
        for arm, history in histories.items()
    ]
    if teacher.function:
        accuracy = np.mean(teacher.function(data.x_test).argmax(1) == data.y_test)
        rows.append({"arm": "teacher", "test_accuracy": accuracy, "warning": ""})
    return pd.DataFrame(rows)
