"""The command line, as a user meets it."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from PIL import Image

import qkdlib as qkd
from qkdlib.cli import app, main
from qkdlib.data import ASSETS
from qkdlib.inference import predict
from qkdlib.settings import DECLARED
from qkdlib.sweep import comparison, jobs, runner

CLASSES = np.array(["=1+1", "$a_b", "crème"])
Y = np.arange(90) % 3
X = 1000 + 50 * (4 * np.eye(3)[Y] + np.random.default_rng(0).normal(size=(90, 3)))
SMALL = "distill --data data.npz --out run --modes 1 --layers 1 --epochs 15"
QUICK = "distill --data data.npz --out run --student classical --epochs 2"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", x=X, y=CLASSES[Y])


@pytest.fixture
def run(capsys):
    return lambda command: (main(command.split()), *capsys.readouterr())


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


def test_help_imports_nothing_heavy_and_errors_set_the_exit_status():
    command = [sys.executable, "-X", "importtime", "-m", "qkdlib"]
    result = subprocess.run([*command, "distill", "--help"], capture_output=True, text=True, check=True)
    assert "--temperature" in result.stdout and not re.search("numpy|tensorflow", result.stderr)
    assert subprocess.run([*command, "distill"], capture_output=True).returncode == 2


def test_every_setting_is_an_option_and_the_reference_is_up_to_date():
    root, commands = Path(__file__).parents[1], typer.main.get_command(app).commands
    reference = (root / "book/cli.md").read_text("utf-8")
    assert runpy.run_path(root / "scripts/settings_table.py")["updated"](reference) == reference, "make book"
    for option in (option for command in commands.values() for option in command.params):
        assert not option.opts[0].startswith("--") or f"`{option.opts[0]}" in reference
    assert {option.name for option in commands["distill"].params} ^ set(DECLARED) == {
        "out",
        "overwrite",
        "control",
    }


@pytest.fixture
def performed(monkeypatch):
    """The jobs that are begun. `faults` has the exception that the job of each number raises."""

    class Log(list):
        faults = {}

    def perform(job, progress):
        log.append(job)
        if fault := log.faults.get(len(log)):
            raise fault() if callable(fault) else fault
        return jobs.perform(job)

    log = Log()
    monkeypatch.setattr(runner, "perform", perform)
    return log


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
def test_an_interrupted_run_keeps_its_students_and_resumes(run, performed):
    np.save("logits.npy", 5 * np.eye(3)[qkd.load_data("data.npz").y_train])
    command, performed.faults = f"{SMALL} --teacher logits.npy", {2: KeyboardInterrupt}
    status, _, err = run(command)
    assert status == 130 and err.startswith("Interrupted")
    kept = contents("run")
    assert set(kept) == {"settings.json", "history.csv", "student-without-teacher.keras"}
    assert "another run" in run(f"{command} --seed 1")[2] and contents("run") == kept
    assert run(f"{command} --overwrite")[0] == 0 and [job.taught for job in performed] == [0, 1, 1, 1]
    assert run(f"{command} --out whole")[0] == 0
    assert contents("run")["history.csv"] == contents("whole")["history.csv"]


@pytest.mark.slow
def test_overwrite_keeps_the_old_run_until_the_new_one_is_whole(run, performed):
    assert run(QUICK)[0] == 0
    old, performed.faults = contents("run"), {4: KeyboardInterrupt, 5: FloatingPointError("not finite")}
    again = f"{QUICK} --seed 1 --teacher smoothing --overwrite"
    assert run(again)[0] == 130 and contents("run") == old
    assert run(again)[0] == 1 and contents("run") == old
    assert run(again)[0] == 0 and len(performed) == 6  # its first student was not trained again
    assert run(f"{again} --out whole")[0] == 0
    new, whole = contents("run"), contents("whole")
    assert new["history.csv"] == whole["history.csv"] != old["history.csv"] and set(new) == set(whole)
    assert [path.name for path in Path("run").glob(".*")] == [".qkdlib-files"]


@pytest.mark.slow
@pytest.mark.parametrize("name", comparison.FILES[:2] + comparison.FILES[3:])
def test_a_file_of_the_users_is_never_replaced(run, name):
    Path("run").mkdir()
    Path("run", name).write_text("mine")
    assert f"did not write {Path('run', name)}" in run(f"{QUICK} --overwrite")[2]
    assert [(path.name, path.read_text()) for path in Path("run").iterdir()] == [(name, "mine")]


@pytest.mark.slow
def test_a_users_teacher_and_edits_survive_overwrite(run):
    assert run(f"{QUICK} --teacher smoothing")[0] == 0
    Path("run/teacher.keras").write_text("mine")
    assert (
        run(f"{QUICK} --teacher smoothing --overwrite")[0] == 0
        and contents("run")["teacher.keras"] == b"mine"
    )
    assert "its own teacher" in run(f"{QUICK} --teacher run/student.keras --overwrite")[2]
    Path("run/summary.csv").write_text("with my notes")
    assert "changed since" in run(f"{QUICK} --teacher smoothing --overwrite")[2]


@pytest.mark.slow
def test_a_second_command_cannot_take_over_a_folder(run, performed):
    def second():
        command = [sys.executable, "-m", "qkdlib", *f"{QUICK} --seed 1 --overwrite".split()]
        return ValueError(subprocess.run(command, capture_output=True, text=True).stderr)

    performed.faults = {1: second}
    assert "Another qkdlib command is working in run" in run(QUICK)[2]
    assert run(QUICK)[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("state", ["finished", "interrupted"])
def test_a_run_folder_of_format_1_opens(run, performed, state):
    shutil.copytree(Path(__file__).parent / "fixtures/runs", ".", dirs_exist_ok=True)
    command = f"distill --data blobs.npz --modes 1 --layers 1 --epochs 2 --teacher logits.npy --out {state}"
    before = contents(state)
    message = run(command)[2]  # its other arms would not be comparable with those that it has
    assert "another version" in message and ("finished run" in message) == (state == "finished")
    assert contents(state) == before and not performed
    assert qkd.load_student(f"{state}/student-without-teacher.keras").output_shape == (None, 3)
    assert run(f"{command} --overwrite")[0] == 0 and len(performed) == 3


@pytest.mark.slow
def test_a_teacher_from_outside_has_no_clean_accuracy_on_our_split(run):
    assert "seen" not in run(QUICK)[1]
    out = run(f"{QUICK} --teacher run/teacher.keras --out other")[1]
    assert re.search(r"teacher( +[\d.]+%){2} +may have seen the test rows", out)
    assert pd.read_csv("other/summary.csv").warning.notna().tolist() == [False, False, True]
    np.savez("parts.npz", x_train=X[:60], y_train=CLASSES[Y[:60]], x_test=X[60:], y_test=CLASSES[Y[60:]])
    status, out, _ = run(f"{QUICK} --teacher run/teacher.keras --data parts.npz --out third")
    assert status == 0 and "seen" not in out


@pytest.mark.slow
def test_the_command_and_a_sweep_give_the_same_numbers(run):
    assert run(f"{QUICK} --seed 3 --hidden 5,4")[0] == 0
    plan = {"data": "data.npz", "student": "classical", "epochs": 2, "seed": 3, "hidden": [5, 4]}
    history = pd.read_csv("run/history.csv").set_index("arm")
    assert qkd.run_sweep(plan, "sweep").student_loss.item() == pytest.approx(
        history.student_loss["with teacher"].iloc[-1], rel=1e-12
    )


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
        (f"{SMALL} --qubits 6", "qubits does not apply to student='photonic'"),
        (f"{SMALL} --qubits 4", "qubits does not apply"),
        (f"{SMALL} --encoding bogus", "encoding does not apply"),
        (f"{SMALL} --student qubit", "modes does not apply"),
        (f"{SMALL} --student classical", "layers does not apply"),
        (f"{SMALL} --student as-written --leak-penalty 1", "leak_penalty does not apply"),
        (f"{SMALL} --layers 0 --frozen", "no layers"),
        (f"{SMALL} --without BS", "Unknown gate 'BS'"),
        (f"{SMALL} --hidden 8,wide", "hidden must be"),
        (f"{SMALL} --teacher none", "with and without"),
        ("distill --data data.npz --out run --student qubit --encoding bogus", "Unknown encoding"),
        (f"{SMALL} --data missing.npz", "no data set"),
        (f"{SMALL} --data nan.npz", "NaN"),
        (f"{SMALL} --teacher missing.keras", "no teacher"),
        (f"{SMALL} --teacher short.npy", "72 rows"),
        (f"{SMALL} --augment shift", "needs images"),
        (f"{SMALL} --augment mixup --teacher flat.npy", "not logits"),
        (f"{SMALL} --out data.npz/run", "Cannot write"),
        (f"{SMALL} --colour red", "--colour"),
        ("predict missing.keras data.npz", "no student"),
        ("predict mnist data.npz --out nan.npz", "--overwrite"),
        ("predict mnist data.npz --out data.npz --overwrite", "one of the inputs"),
        ("sweep missing.toml --out run", "missing.toml"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, command, message):
    np.savez("nan.npz", x=X * np.nan, y=Y)
    np.save("short.npy", np.zeros((5, 3)))
    np.save("flat.npy", np.eye(3)[qkd.load_data("data.npz").y_train])
    status, out, err = run(command)
    assert status in (1, 2) and out == "" and not Path("run").exists()
    assert err.startswith("Error: ") and message in err and err.count("\n") == 1


@pytest.mark.parametrize(("errors", "status"), [(["", ""], 0), (["", "ValueError: no"], 1)])
def test_a_sweep_fails_if_any_run_did(run, monkeypatch, errors, status):
    def sweep(file, out, keep, scheduler):
        assert (file, out, scheduler) == (Path("plan.toml"), Path("run"), None)
        return pd.DataFrame({"error": errors, "warning": ""})

    monkeypatch.setattr("qkdlib.sweep.run_sweep", sweep)
    assert run("sweep plan.toml --out run")[:2] == (
        status,
        f"{2 - status} of 2 runs finished. The table is {Path('run/results.csv')}\n",
    )


@pytest.mark.slow
def test_a_table_from_the_command_to_a_prediction(run):
    table = pd.DataFrame(X, columns=list("abc")).assign(
        id=range(90), code=["7", "x", "y"] * 30, kind=CLASSES[Y]
    )
    table.to_csv("table.csv", index=False)
    assert run(f"{QUICK} --data table.csv --label kind --ignore id --epochs 10")[0] == 0
    table.sort_index(axis=1).iloc[:6:3].to_csv(
        "new.csv", sep=";", decimal=","
    )  # all its codes look like numbers
    assert [line.split("\t")[:2] for line in run("predict run/student.keras new.csv")[1].splitlines()] == [
        ["new.csv:2", CLASSES[0]],
        ["new.csv:3", CLASSES[0]],
    ]
    for odd, message in (
        (table.drop(columns="b"), "lacks the column(s) ['b']"),
        (table.assign(code="z"), "'z'"),
    ):
        odd.to_csv("new.csv")
        assert message in run("predict run/student.keras new.csv")[2]


@pytest.mark.slow
def test_a_student_that_always_gives_one_answer_is_no_success(run):
    y = np.where(np.arange(400) % 20, "well", "ill")
    np.savez("rare.npz", x=np.ones((400, 1)), y=y)
    status, out, _ = run(f"{QUICK} --data rare.npz --teacher smoothing")
    assert status == 0 and re.search(r"with teacher +95.00% +50.00% +no better than the commonest class", out)
    matrix = pd.read_csv("run/confusion.csv", index_col=[0, 1]).loc["with teacher"]
    assert matrix.to_dict("index") == {"ill": {"ill": 0, "well": 4}, "well": {"ill": 0, "well": 76}}
    row = qkd.run_sweep(
        {"data": "rare.npz", "student": "classical", "teacher": "none", "epochs": 2}, "sweep"
    ).iloc[0]
    assert (row.test_balanced_accuracy, row.warning) == (0.5, "no better than the commonest class")
