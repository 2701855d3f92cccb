"""Lean students: their projection, their weights, their control, and each way to ask for one."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

import qkdlib as qkd
from qkdlib.cli import main
from qkdlib.models import lean, trained_weights
from qkdlib.settings import Settings
from qkdlib.sweep.plan import read_plan

CIRCUITS = {
    "light": lambda: qkd.PhotonicCircuit(2, 4, reupload=True),
    "qubits": lambda: qkd.QubitCircuit(5, 3, reupload=True, readout="probabilities"),
    "photons": lambda: qkd.LinearOpticalCircuit(),
}


@pytest.fixture(scope="module")
def digits():
    return qkd.load_data("mnist", n_train=1000)


@pytest.mark.parametrize("widest", [2048, 10])
def test_the_projection_is_scikit_learns(digits, widest, monkeypatch):
    monkeypatch.setattr(lean, "WIDEST", widest)
    control = qkd.build_student(digits, qkd.LinearOpticalCircuit(), front_end="pca", variant="classical")
    pca = PCA(24, whiten=True, svd_solver="full").fit(np.float64(digits.x_train).reshape(1000, -1))
    expected = pca.transform(np.float64(digits.x_test[:50]).reshape(50, -1)) * np.sqrt(1000 / 999)
    np.testing.assert_allclose(control.layers[0](digits.x_test[:50]), expected, atol=2e-3)


@pytest.mark.parametrize("kind", CIRCUITS)
def test_the_front_end_trains_two_numbers_an_input_and_the_control_as_many_in_all(digits, kind):
    student, control = (
        qkd.build_student(digits, CIRCUITS[kind](), front_end="pca", variant=variant)
        for variant in ("default", "classical")
    )
    front_end, circuit, _ = student.layers
    assert trained_weights(front_end) == 2 * circuit.n_inputs and trained_weights(control.layers[0]) == 0
    assert trained_weights(control) == pytest.approx(trained_weights(student), rel=0.03)
    assert all(map(np.array_equal, front_end.get_weights()[:2], control.layers[0].get_weights()))


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "floor"), [("light", 0.68), ("qubits", 0.74), ("photons", 0.87)])
def test_the_defaults_work_and_the_projection_stays(digits, kind, floor, tmp_path):
    student = qkd.build_student(digits, CIRCUITS[kind](), front_end="pca")
    axes = student.layers[0].get_weights()[1]
    run = qkd.train(student, digits, teacher="mnist", evaluate_every=20, progress=False)
    assert run.test_accuracy > floor and not run.leaks
    np.testing.assert_array_equal(student.layers[0].get_weights()[1], axes)
    student.save(tmp_path / "student.keras")
    x = digits.x_test[:20]
    np.testing.assert_allclose(qkd.load_student(tmp_path / "student.keras")(x), student(x), atol=1e-4)


@pytest.mark.slow
def test_a_table_is_standardised_first_and_its_empty_directions_are_left_out():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"tiny": rng.normal(0, 1e-3, 400), "vast": rng.normal(1e12, 9, 400), "same": 5.0})
    x["colour"] = rng.choice(["red", "blue", "green"], 400)
    data = qkd.Dataset.from_arrays(x, (x.tiny > 0) == (x.colour != "red"))
    student = qkd.build_student(data, qkd.LinearOpticalCircuit(6, 2, 2), front_end="pca")
    assert student.layers[0].layers[2].components == 4
    assert qkd.train(student, data, progress=False).test_accuracy > 0.85
    with pytest.raises(ValueError, match="vary in 4 directions"):
        qkd.build_student(data, front_end="pca", components=5)


@pytest.mark.parametrize("seed", range(24))
def test_rounding_never_becomes_a_component(seed):
    rng = np.random.default_rng(seed)
    x = np.hstack([np.eye(3)[rng.integers(3, size=20_000)] for _ in range(3)])
    x = (x - x.mean(0)) / x.std(0)
    assert lean.projection(x, None, 48, 2).components == 6


def test_the_classical_student_is_the_control_for_many_classes_too():
    x = np.random.default_rng(0).normal(size=(400, 30))
    data = qkd.Dataset.from_arrays(x, np.arange(400) % 20)
    student, control = (
        Settings(student=name, front_end="pca").build_student(data) for name in ("photonic", "classical")
    )
    assert trained_weights(control) == pytest.approx(trained_weights(student), rel=0.03)


def test_a_grid_gives_each_student_only_its_own_settings():
    plan = {"hidden": [8], "grid": {"student": ["photonic", "as-written"], "front_end": ["dense", "pca"]}}
    assert [(run.settings.front_end, run.settings.hidden == (8,)) for run in read_plan(plan)] == [
        ("dense", True),
        ("pca", False),
        ("dense", True),
    ]
    with pytest.raises(ValueError, match="too few for 30"):
        Settings(front_end="pca", components=30).check()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"front_end": "PCA"}, "Did you mean 'pca'"),
        ({"front_end": "pca", "hidden": [8]}, "hidden belongs to a dense front end"),
        ({"front_end": "pca", "variant": "as-written"}, "belongs to a dense front end"),
        ({"front_end": "pca", "components": 15}, "14 inputs, too few for 15"),
        ({"circuit": qkd.LinearOpticalCircuit(3, 3)}, "only one pattern"),
        ({"components": 5}, "needs front_end='pca'"),
    ],
)
def test_what_would_go_unused_is_refused(digits, options, message):
    with pytest.raises(ValueError, match=message):
        qkd.build_student(digits, **options)


@pytest.mark.parametrize(
    "design",
    [
        {"student": "single-photon", "modes": 8, "photons": 2, "layers": 7, "shots": 10, "gain": 50},
        {"student": "qubit", "qubits": 6, "layers": 9, "readout": "probabilities", "frozen": True},
        {"layers": 12, "patterns": 30, "components": 9},
    ],
    ids=str,
)
def test_a_lean_control_follows_all_that_sizes_its_student(digits, design):
    settings = Settings(front_end="pca", **design)
    student, control = (each.build_student(digits) for each in (settings, settings.as_control()))
    assert trained_weights(control) == pytest.approx(trained_weights(student), rel=0.03)


@pytest.mark.parametrize(
    "given",
    [
        {"photons": 2},
        {"components": 5},
        {"student": "single-photon", "transmission": 0.5},
        {"student": "single-photon", "photons": 1, "indistinguishability": 0.5},
        {"student": "single-photon", "control": True, "photons": 2},
        {"student": "classical", "patterns": 5},
        {"front_end": "pca", "hidden": [4]},
        {"student": "single-photon", "reupload": True},
    ],
    ids=str,
)
def test_settings_that_do_not_apply_are_refused(given):
    with pytest.raises(ValueError, match=f"{list(given)[-1]} does not apply"):
        Settings(**given)


@pytest.mark.slow
def test_the_command_line_and_a_sweep_train_the_same_lean_student(tmp_path):
    given = {
        "student": "single-photon",
        "front_end": "pca",
        "modes": 8,
        "layers": 2,
        "n_train": 300,
        "epochs": 4,
    }
    options = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    assert main(["distill", *options, "--out", str(tmp_path / "run")]) == 0
    summary = pd.read_csv(tmp_path / "run/summary.csv", index_col="arm").test_accuracy
    table = qkd.run_sweep(given | {"grid": {"control": [False, True]}}, tmp_path / "sweep", progress=False)
    assert list(table.test_accuracy) == pytest.approx(list(summary[["with teacher", "classical control"]]))
    assert table.test_accuracy.min() > 0.6 and table.trained_weights[0] == 3 * 64 + 2 * 16 + 57 * 10


@pytest.mark.parametrize("name", ["mnist-single-photon", "mnist-single-photon-untaught"])
def test_the_shipped_single_photon_students(digits, name):
    student = qkd.load_student(name)
    assert trained_weights(student) < 5000 and student.layers[1].basis.shape == (220, 12)
    assert np.mean(qkd.predict(student, digits.x_test).logits.argmax(1) == digits.y_test) > 0.96
