import json
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.linear_model import LogisticRegression

import qkdlib as qkd
from qkdlib import defaults, run_sweep
from qkdlib.photonic.noise import Noise
from qkdlib.sweep import SweepFolder, jobs, runner
from qkdlib.sweep.plan import read_plan

FIXTURE = Path(__file__).parents[1] / "fixtures" / "sweep"
PLAN = """data = "blobs.npz"
teacher = "smoothing"
student = "classical"
hidden = [4]
epochs = 2

[grid]
alpha = [1.0, 0.3]
seed = [0, 1]
"""


def write_data(path, spread=1.0):
    y = np.arange(120) % 3
    np.savez(path, x=np.random.default_rng(0).normal(y[:, None], spread, (120, 4)), y=y)


@pytest.fixture
def plan(tmp_path):
    write_data(tmp_path / "blobs.npz")
    (tmp_path / "plan.toml").write_text(PLAN)
    return tmp_path / "plan.toml"


@pytest.fixture
def performed(monkeypatch):
    """The settings of each run that is really carried out."""
    seen = []
    monkeypatch.setattr(runner, "perform", lambda job, _: seen.append(job.settings) or jobs.perform(job))
    return seen


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("temprature = 2", "Did you mean 'temperature'"),
        ("[grid]\nseeds = [0]", "Did you mean 'seed'"),
        ("[Grid]\nseed = [0]", "Did you mean 'grid'"),
        ("[[cases]]\nlayer = 1", "Did you mean 'layers'"),
        ("seed = 0\n[grid]\nseed = [1]", "both fixed and in the grid"),
        ("[grid]\nseed = []", "0 runs"),
        ("[grid]\nalpha = [1, 1.0]", "same run twice"),
        ("[grid]\nalpha = [0.5, 2]", "alpha must be"),
        ("seed = [0, 1]", "seed must be"),
        ('epochs = "20"', "epochs must be"),
        ("[grid]\nqubits = [2, 3, 4]", "qubits does not apply to student='photonic'"),
        ('[[cases]]\nstudent = "qubit"\nqubits = 2\n[[cases]]\nqubits = 3', "qubits does not apply"),
        ('teacher = "none"\n[grid]\ntemperature = [1, 2]', "no teacher"),
        ('student = "qubit"\nencoding = "bogus"', "Unknown encoding"),
        ('augment = "twirl"', "Unknown augment"),
        ("[[cases]]\n[cases.grid]\nseed = [0]", "belongs at the top"),
        ("# nothing yet", "names no setting"),
        ('data = ""', "no data set"),
        ('data = "MNIST"', "no data set .*MNIST'"),
        ("alpha = 0,3", "not a TOML file"),
    ],
)
def test_a_bad_file_is_refused_before_anything_runs(tmp_path, text, message):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        run_sweep(tmp_path / "plan.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_file_saved_on_windows_reads_the_same(plan):
    clean = read_plan(plan)
    plan.write_text(PLAN, "utf-8-sig", newline="\r\n")
    assert read_plan(plan) == clean


def test_cases_cross_the_grid_and_override_the_top():
    runs = read_plan(
        {"layers": 2, "cases": [{"case": "a"}, {"case": "b", "layers": 0}], "grid": {"seed": range(2)}}
    )
    assert [tuple(run.columns.values()) for run in runs] == [
        ("a", 2, 0),
        ("a", 2, 1),
        ("b", 0, 0),
        ("b", 0, 1),
    ]


@pytest.mark.slow
def test_a_result_is_reused_only_for_the_same_settings_and_data(plan, tmp_path, performed):
    table = run_sweep(plan, tmp_path)
    assert list(zip(table.alpha, table.seed)) == [(1, 0), (1, 1), (0.3, 0), (0.3, 1)]
    assert table.student_loss.nunique() == len(performed) == 4
    assert pd.read_csv(tmp_path / "results.csv").test_accuracy.tolist() == pytest.approx(
        table.test_accuracy.tolist()
    )
    assert len(pd.read_csv(tmp_path / "histories.csv")) == 8
    assert "tensorflow" in json.loads(next((tmp_path / "runs").glob("*.json")).read_text())["versions"]
    pd.testing.assert_frame_equal(run_sweep(plan, tmp_path), table)
    assert len(performed) == 4
    plan.write_text(PLAN.replace("epochs = 2", "epochs = 3"))
    run_sweep(plan, tmp_path)
    assert len(performed) == 8
    write_data(tmp_path / "blobs.npz", spread=2.0)
    run_sweep(plan, tmp_path)
    assert len(performed) == 12


@pytest.mark.slow
def test_a_failed_run_is_reported_and_the_rest_go_on(plan, tmp_path, capsys):
    plan.write_text(PLAN.replace("alpha = [1.0, 0.3]", "learning_rate = [3e38, 0.01]"))
    table = run_sweep(plan, tmp_path)
    assert table.error.str.contains("finite").tolist() == table.test_accuracy.isna().tolist() == [1, 1, 0, 0]
    assert "Run 1 failed" in capsys.readouterr().err


@pytest.mark.slow
def test_a_killed_child_costs_no_run_and_gives_the_same_table(plan, tmp_path, monkeypatch):
    plan.write_text(
        PLAN.replace("hidden = [4]", "").replace("alpha = [1.0, 0.3]", "hidden = [[2], [3], [4], [5]]")
    )
    here, keep = run_sweep(plan, tmp_path / "here"), SweepFolder.keep
    monkeypatch.setattr(runner, "DESIGNS_IN_PROCESS", 0)

    def keep_and_kill(folder, job, result):
        keep(folder, job, result)
        if len(folder.records) == 1:
            (child,) = [p for p in psutil.Process().children() if "LokyProcess" in " ".join(p.cmdline())]
            child.kill()

    monkeypatch.setattr(SweepFolder, "keep", keep_and_kill)
    pd.testing.assert_frame_equal(run_sweep(plan, tmp_path / "children"), here)


def test_a_setting_is_left_to_the_runs_that_it_applies_to():
    runs = read_plan({"modes": 3, "grid": {"student": ["photonic", "qubit"], "qubits": [2, 3]}})
    assert [tuple(run.columns.values()) for run in runs] == [
        (3, "photonic", None),
        (None, "qubit", 2),
        (None, "qubit", 3),
    ]


@pytest.mark.parametrize("name", ["results.csv", "histories.csv"])
def test_a_table_of_the_users_is_never_replaced(plan, tmp_path, name, performed):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=f"did not write .*{name}"):
        run_sweep(plan, tmp_path)
    assert (tmp_path / name).read_text() == "mine" and not performed


def test_a_folder_in_use_is_refused(plan, tmp_path):
    with SweepFolder(tmp_path), pytest.raises(ValueError, match="Another qkdlib command"):
        run_sweep(plan, tmp_path)


def test_a_qubit_record_of_format_1_measured_x_whatever_it_says():
    record = json.loads(next(FIXTURE.glob("runs/*.json")).read_text())["settings"] | {"student": "qubit"}
    stored = jobs.identity(record | {"readout": "probabilities", "modes": 5}, "", 1)
    assert stored == jobs.identity(record, "") != jobs.identity(record | {"readout": "probabilities"}, "")


def test_a_sweep_imports_no_stored_result_and_a_worker_no_tensorflow():
    code = (
        "import sys, qkdlib.sweep; sys.exit('tensorflow' in sys.modules or 'qkdlib.results' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def wait_for_a_record(folder):
    deadline = time.monotonic() + 300
    while not list(folder.glob("runs/*.json")):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.slow
def test_a_killed_sweep_resumes_to_the_same_table(plan, tmp_path, performed):
    plan.write_text(PLAN.replace("[0, 1]", "[0, 1, 2, 3, 4, 5]"))
    with subprocess.Popen(
        [sys.executable, "-m", "qkdlib", "sweep", plan, "--out", tmp_path / "killed"]
    ) as process:
        wait_for_a_record(tmp_path / "killed")
        process.kill()
    kept = len(list(tmp_path.glob("killed/runs/*.json")))
    resumed = run_sweep(plan, tmp_path / "killed")
    assert 0 < len(performed) == 12 - kept
    pd.testing.assert_frame_equal(resumed, run_sweep(plan, tmp_path / "whole"))


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_table(plan, tmp_path):
    import os
    from concurrent.futures import ThreadPoolExecutor

    from distributed import Client, LocalCluster

    plan.write_text(PLAN.replace("[0, 1]", "[0, 1, 2, 3, 4, 5]"))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client, ThreadPoolExecutor() as pool:
        victim = next(iter(client.run(os.getpid).values()))
        result = pool.submit(run_sweep, plan, tmp_path / "dask", scheduler=cluster.scheduler_address)
        wait_for_a_record(tmp_path / "dask")
        os.kill(victim, signal.SIGKILL)
        assert len(list(tmp_path.glob("dask/runs/*.json"))) < 12
        table = result.result(timeout=600)
    pd.testing.assert_frame_equal(table, run_sweep(plan, tmp_path / "here"), rtol=1e-4)


@pytest.mark.slow
def test_a_small_worker_runs_many_designs_and_judges_its_own_memory(plan, tmp_path, monkeypatch):
    from distributed import LocalCluster

    cases = [{"hidden": [width]} for width in range(1, 8)] + [{"student": "qubit", "qubits": 19}]
    sweep = {"data": str(tmp_path / "blobs.npz"), "teacher": "none", "student": "classical", "epochs": 1}
    monkeypatch.setattr(
        psutil, "virtual_memory", lambda real=psutil.virtual_memory: real()._replace(total=3e9)
    )
    options = {"memory_limit": "2GB", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        table = run_sweep(sweep | {"cases": cases}, tmp_path, scheduler=cluster.scheduler_address)
    assert table.test_accuracy.notna().tolist() == [True] * 7 + [False]
    assert re.search(r"qubits=19.*room for 1\.\d+ GB", table.error.iloc[-1])


@pytest.mark.parametrize("fixture", [FIXTURE, FIXTURE.with_name("sweep-of-several-sets")])
def test_a_released_sweep_folder_still_opens_wherever_it_is_moved(fixture, tmp_path, performed):
    """The second has the teachers that were shipped then, and twelve classes in two modes."""
    shutil.copytree(fixture, tmp_path / "moved")
    with pytest.warns(UserWarning, match="default settings of another version"):
        run_sweep(tmp_path / "moved" / "plan.toml", tmp_path / "moved")
    assert not performed
    for name in "results.csv", "histories.csv":
        released = pd.read_csv(fixture / name)
        if name == "results.csv":  # it now names a built-in set's teacher too
            released["teacher"] = released.teacher.fillna(released.data)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "moved" / name)[released.columns], released)


def test_a_released_sweep_folder_is_never_filled_under_new_defaults(tmp_path, performed):
    folder = shutil.copytree(FIXTURE, tmp_path / "old")
    (folder / "plan.toml").write_text(PLAN.replace("[0, 1]", "[0, 1, 2]"))
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    with pytest.raises(ValueError, match="another version of qkdlib, and 2 of these 6 runs"):
        run_sweep(folder / "plan.toml", folder)
    assert not performed and {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_a_sweep_folder_of_format_3_opens_under_any_later_defaults(tmp_path, performed, monkeypatch):
    folder = shutil.copytree(FIXTURE.parent / "format-3" / "sweep", tmp_path / "moved")
    shutil.copy(FIXTURE / "blobs.npz", folder)
    stored = pd.read_csv(folder / "results.csv")
    monkeypatch.setattr(defaults, "WARM_UP", 0.5)
    with pytest.warns(UserWarning, match="another version"):
        table = run_sweep(folder / "plan.toml", folder)
    assert not performed and table.loss.tolist() == pytest.approx(stored.loss.tolist())


@pytest.mark.slow
def test_a_dataset_from_python_with_its_models_controls_and_teacher(plan, tmp_path, performed):
    data = qkd.load_data(tmp_path / "blobs.npz")
    sweep = {"data": data, "student": "qubit", "qubits": 2, "layers": 1, "hidden": [], "epochs": 3}
    sweep["grid"] = {"control": [False, True]}
    plain = run_sweep(sweep, tmp_path / "out")
    table = run_sweep(sweep, tmp_path / "out", keep=True)
    pd.testing.assert_frame_equal(table[plain.columns], plain)
    pd.testing.assert_frame_equal(run_sweep(sweep, tmp_path / "out", keep=True), table)
    assert len(performed) == 4 and len(list(tmp_path.glob("out/runs/*.json"))) == 2
    for row in table.itertuples():
        model, answers = (
            qkd.load_student(tmp_path / "out" / row.model),
            pd.read_csv(tmp_path / "out" / row.predictions),
        )
        assert model.layers[0].output_shape == (None, 4)  # two qubits' angles, in the control too
        assert np.mean(answers.true == answers.predicted) == row.test_accuracy
        np.testing.assert_allclose(answers.filter(like="logit"), model(data.x_test), atol=1e-3)
    assert set(table.teacher) == {"own"} and set(table.teacher_accuracy) == {
        jobs.train_teacher(data).test_accuracy
    }
    assert run_sweep(sweep | {"data": qkd.load_data(tmp_path / "blobs.npz")}, tmp_path / "out").equals(plain)
    assert len(performed) == 4


@pytest.mark.slow
def test_noise_shots_and_patterns_reach_the_circuit(plan, tmp_path):
    sweep = {"data": str(tmp_path / "blobs.npz"), "teacher": "none", "modes": 1, "layers": 1, "epochs": 1}
    table = run_sweep(
        sweep | {"patterns": 4, "loss_db": 0.5, "grid": {"shots": [1, 100]}}, tmp_path, keep=True
    )
    for row in table.itertuples():
        circuit = qkd.load_student(tmp_path / row.model).layers[1]
        assert (circuit.noise, circuit.ideal.n_outputs) == (Noise(loss_db=0.5, shots=row.shots), 4)
    assert table.student_loss.nunique() == 2
    with pytest.raises(ValueError, match="counts photons"):
        run_sweep(sweep | {"readout": "x", "shots": 10}, tmp_path)


@pytest.mark.slow
def test_teachers_from_python_are_told_apart_and_measured(plan, tmp_path, performed):
    data = qkd.load_data(tmp_path / "blobs.npz", val_size=0.2)
    teachers = [LogisticRegression(C=c).fit(data.x_train, data.y_train) for c in (0.01, 10)]
    sweep = {"data": data, "student": "classical", "hidden": [], "epochs": 1, "grid": {"teacher": teachers}}
    table = run_sweep(sweep, tmp_path)
    assert table.teacher.tolist() == ["LogisticRegression-1", "LogisticRegression-2"]
    assert table.teacher_accuracy.tolist() == [model.score(data.x_test, data.y_test) for model in teachers]
    assert table.val_accuracy.notna().all() and table.loss.nunique() == 2
    teachers[0].set_params(C=1).fit(data.x_train, data.y_train)
    assert run_sweep(sweep, tmp_path).loss[1] == table.loss[1] and len(performed) == 3


def test_a_control_is_listed_once_and_columns_names_count(tmp_path):
    runs = read_plan({"modes": 3, "grid": {"control": [False, True], "shots": [10, 100]}})
    assert [tuple(run.columns.values()) for run in runs] == [(3, False, 10), (3, False, 100), (3, True, None)]
    x, y = np.random.default_rng(0).normal(size=(20, 2)), np.arange(20) % 2
    one, other = (qkd.Dataset.from_arrays(pd.DataFrame(x, columns=list(names)), y) for names in ("ab", "ba"))
    assert jobs.hash_of(one).digest() != jobs.hash_of(other).digest()
