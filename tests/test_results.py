"""Stored results are fresh, and a change makes exactly those that it affects stale."""

import shutil

import pandas as pd
import pytest

from qkdlib import defaults, results
from qkdlib._compiled import steps
from qkdlib.qubit import simulator
from qkdlib.qubit.layer import QubitCircuit

pytestmark = pytest.mark.slow
EXPERIMENTS = sorted(path.stem for path in results.FOLDER.parent.glob("experiments/[!_]*.*"))
KINDS = {
    "few": {"student": "classical"},
    "many": {"student": "classical", "classes": 26},
    "sgd": {"student": "classical", "optimizer": "sgd"},
    "qubit": {"student": "qubit", "qubits": 2, "layers": 1},
    "alone": {"student": "classical", "teacher": "none"},
}


def test_every_experiment_has_a_fresh_result():
    stored = [path.stem for path in results.FOLDER.glob("*.csv")]
    assert EXPERIMENTS and set(EXPERIMENTS) <= set(stored)
    assert list(filter(results.is_stale, stored)) == []


@pytest.fixture
def stale(tmp_path, monkeypatch):
    """Stores one result of each kind. Calling it lists those that are stale, with nothing remembered."""
    monkeypatch.setattr(results, "FOLDER", tmp_path / "results")
    monkeypatch.setattr(results, "ASSETS", shutil.copytree(results.ASSETS, tmp_path / "assets"))
    for folder in "results", "experiments":
        (tmp_path / folder).mkdir()
    (tmp_path / "experiments/few.py").write_text('"""Words."""\nSEEDS = 5\n')
    for name, kind in KINDS.items():
        results.save_results(name, pd.DataFrame({"a": [1]}), [kind], ["experiments/few.py"] * (name == "few"))

    def listed(thoroughly=True):
        if thoroughly:
            monkeypatch.setattr(steps, "_by_design", type(steps._by_design)())
            monkeypatch.setattr(results, "_cached_steps", results._cached_steps.__wrapped__)
        return [name for name in KINDS if results.is_stale(name, thoroughly)]

    return listed


def test_a_change_to_adam(stale, monkeypatch):
    update = steps.update
    monkeypatch.setattr(
        steps, "update", lambda s, g, rate, name: update(s, g, rate * (1.1 if name == "adam" else 1), name)
    )
    assert stale() == ["few", "many", "qubit", "alone"]


def test_a_change_to_the_qubit_simulator(stale, monkeypatch):
    run = simulator.run
    monkeypatch.setattr(simulator, "run", lambda program, angles, state: run(program, 1.05 * angles, state))
    assert stale() == ["qubit"]


@pytest.mark.parametrize(
    ("owner", "name", "value", "affected"),
    [
        (QubitCircuit, "gain", 5.0, ["qubit"]),
        (defaults, "circuit_for", lambda classes: {}, ["many"]),
        (defaults, "TEMPERATURE", 3.0, ["few", "many", "sgd", "qubit"]),
    ],
)
def test_a_changed_default_is_seen_without_training(stale, monkeypatch, owner, name, value, affected):
    monkeypatch.setattr(owner, name, value)
    assert stale(thoroughly=False) == affected
    with pytest.raises(ValueError, match="make results"):
        results.load_results(affected[0])


def test_changed_files(stale, tmp_path):
    (tmp_path / "experiments/few.py").write_text('"""Other words."""\n\nSEEDS = 5  # and a comment\n')
    assert stale(thoroughly=False) == []
    (tmp_path / "experiments/few.py").write_text('"""Words."""\nSEEDS = 6\n')
    (tmp_path / "results/alone.csv").write_text("a\n2\n")
    assert stale(thoroughly=False) == ["few", "alone"]
    (tmp_path / "results/alone.csv").write_bytes(b"a\r\n1\r\n")
    (tmp_path / "assets/mnist-teacher.keras").write_bytes(b"another teacher")
    assert stale(thoroughly=False) == ["few", "many", "sgd", "qubit"]
