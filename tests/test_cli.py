"""The command line, as a user meets it."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from PIL import Image

import qkdlib as qkd
from qkdlib.cli import app, distill, main
from qkdlib.data import ASSETS
from qkdlib.inference import predict
from qkdlib.settings import NAMES, Settings
from qkdlib.sweep import comparison

CLASSES = np.array(["=1+1", "$a_b", "crème"])
Y = np.arange(90) % 3
X = 1000 + 50 * (4 * np.eye(3)[Y] + np.random.default_rng(0).normal(size=(90, 3)))
SMALL = "distill --data data.npz --out run --modes 1 --layers 1 --epochs 15"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", x=X, y=CLASSES[Y])


@pytest.fixture
def run(capsys):
    return lambda command: (main(command.split()), *capsys.readouterr())


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_help_imports_nothing_heavy_and_errors_set_the_exit_status():
    command = [sys.executable, "-X", "importtime", "-m", "qkdlib"]
    result = subprocess.run([*command, "distill", "--help"], capture_output=True, text=True, check=True)
    assert "--temperature" in result.stdout and not re.search("numpy|tensorflow", result.stderr)
    assert subprocess.run([*command, "distill"], capture_output=True).returncode == 2


def test_options_have_the_names_and_defaults_of_settings_and_are_documented():
    reference = (Path(__file__).parents[1] / "book" / "cli.md").read_text("utf-8")
    for command in typer.main.get_command(app).commands.values():
        for option in command.params:
            assert not option.opts[0].startswith("--") or f"`{option.opts[0]}" in reference
    options = inspect.signature(distill).parameters
    assert set(options) - set(NAMES) == {"out", "image_size", "overwrite"}
    assert all(options[name].default == getattr(Settings, name) for name in set(options) & set(NAMES))


@pytest.mark.slow
def test_distil_new_data_then_predict_by_name(run):
    status, out, err = run(SMALL)
    assert (status, err) == (0, "") and set(contents("run")) == set(comparison.FILES)
    summary, history = pd.read_csv("run/summary.csv", index_col="arm"), pd.read_csv("run/history.csv")
    assert list(summary.index) == [*comparison.ARMS, "teacher"] and summary.test_accuracy.min() > 0.7
    assert history.groupby("arm", sort=False).distillation_loss.count().tolist() == [0, 15, 15]
    data = qkd.load_data("data.npz")
    answers = predict(qkd.load_student("run/student.keras"), data.x_test).logits.argmax(1)
    assert re.search(rf"with teacher +{np.mean(answers == data.y_test):.2%}", out)

    np.save("new.npy", data.x_test)
    np.save("one.npy", data.x_test[0])
    names = [data.class_names[k] for k in [*answers, answers[0]]]
    assert [
        line.split("\t")[1] for line in run("predict run/student.keras new.npy one.npy")[1].splitlines()
    ] == names
    assert run("predict run/student.keras new.npy one.npy --out new.csv")[0] == 0
    assert pd.read_csv("new.csv")["class"].tolist() == [name.replace("=", "'=") for name in names]

    before = contents("run")
    assert "finished run" in run(SMALL)[2] and contents("run") == before
    assert run(f"{SMALL} --overwrite --alpha 2")[0] == 1 and contents("run") == before
    assert run(f"{SMALL} --overwrite --seed 1 --teacher run/teacher.keras")[0] == 0
    after = contents("run")
    assert after["teacher.keras"] == before["teacher.keras"] and after["history.csv"] != before["history.csv"]


@pytest.mark.slow
def test_an_interrupted_run_keeps_its_students_and_resumes(run, monkeypatch):
    np.save("logits.npy", 5 * np.eye(3)[qkd.load_data("data.npz").y_train])
    command, calls = f"{SMALL} --teacher logits.npy", []

    def train(*arguments, **options):
        calls.append(options["teacher"] is not None)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return qkd.train(*arguments, **options)

    monkeypatch.setattr(comparison, "train", train)
    status, _, err = run(command)
    assert status == 130 and err.startswith("Interrupted")
    kept = contents("run")
    assert set(kept) == {"settings.json", "history.csv", "student-without-teacher.keras"}
    assert "another run" in run(f"{command} --seed 1")[2] and contents("run") == kept
    assert run(command)[0] == 0 and calls == [False, True, True, True]
    assert run(f"{command} --out whole")[0] == 0
    assert contents("run")["history.csv"] == contents("whole")["history.csv"]


@pytest.mark.slow
def test_a_collapsed_trace_is_never_a_plain_accuracy(run):
    options = "--student as-written --cutoff 2 --layers 0 --epochs 1"
    status, out, _ = run(f"{SMALL} {options}")
    assert status == 0 and re.search(r"with teacher .*% .*not physical", out)
    assert pd.read_csv("run/summary.csv").warning.notna().tolist() == [True, True, False, False]
    _, out, err = run("predict run/student.keras data.npz")
    assert "not physical" in out and err.startswith("Warning: The mean trace")


@pytest.mark.slow
def test_predict_images_of_any_size_and_arrays_of_bytes(run):
    digits = (255 * qkd.load_data("mnist", 1).x_test[:3, ..., 0]).round().astype("uint8")
    Path("new").mkdir()
    for k, digit in enumerate(digits):
        Image.fromarray(digit).resize((60, 50)).convert("RGB").save(f"new/{k}.JPG")
    np.save("bytes.npy", digits)
    Path("cnn.keras").write_bytes((ASSETS / "mnist-teacher.keras").read_bytes())
    out = run("predict cnn.keras new bytes.npy new/0.JPG")[1]
    assert [line.split("\t")[1] for line in out.splitlines()] == list("7217217")
    assert "takes samples of shape (28, 28, 1)" in run("predict cnn.keras data.npz")[2]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{SMALL} --alpha 1.5", "alpha must be"),
        (f"{SMALL} --alpha high", "--alpha"),
        (f"{SMALL} --temperature 0", "temperature must be"),
        (f"{SMALL} --student quibt", "Did you mean 'qubit'"),
        (f"{SMALL} --data missing.npz", "no data set"),
        (f"{SMALL} --data nan.npz", "NaN"),
        (f"{SMALL} --teacher missing.keras", "no teacher"),
        (f"{SMALL} --teacher short.npy", "72 rows"),
        (f"{SMALL} --augment shift", "needs images"),
        (f"{SMALL} --augment mixup --teacher flat.npy", "not logits"),
        (f"{SMALL} --out data.npz/run", "Cannot write"),
        (f"{SMALL} --colour red", "--colour"),
        ("predict missing.keras data.npz", "no student"),
        ("predict mnist data.npz --out data.npz", "--overwrite"),
        ("sweep missing.toml --out run", "missing.toml"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, command, message):
    np.savez("nan.npz", x=X * np.nan, y=Y)
    np.save("short.npy", np.zeros((5, 3)))
    np.save("flat.npy", np.zeros((72, 3)))
    status, out, err = run(command)
    assert status in (1, 2) and out == "" and not Path("run").exists()
    assert err.startswith("Error: ") and message in err and err.count("\n") == 1


@pytest.mark.parametrize(("errors", "status"), [(["", ""], 0), (["", "ValueError: no"], 1)])
def test_a_sweep_fails_if_any_run_did(run, monkeypatch, errors, status):
    def sweep(file, out, scheduler):
        assert (file, out, scheduler) == (Path("plan.toml"), Path("run"), None)
        return pd.DataFrame({"error": errors, "warning": ""})

    monkeypatch.setattr("qkdlib.sweep.run_sweep", sweep)
    assert run("sweep plan.toml --out run")[:2] == (
        status,
        f"{2 - status} of 2 runs finished. The table is {Path('run/results.csv')}\n",
    )
