"""Compiling and noise, against closed forms and Qiskit's own estimators."""

from pathlib import Path

import nbformat
import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import BackendEstimatorV2, StatevectorEstimator
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2, FakeSherbrooke

import qkdlib as qkd
from qkdlib import QubitCircuit
from qkdlib.qubit.device import compile_for, expectations
from qkdlib.qubit.noise import ShotEstimator, noise_model

DEVICE = FakeManilaV2()  # five qubits in a line, so a ring needs routing


def example(qubits=4, layers=2, level=2):
    circuit = QubitCircuit(qubits, layers, initial="uniform", seed=0)
    x = np.random.default_rng(0).uniform(-3, 3, (3, circuit.n_inputs))
    return (
        compile_for(circuit, DEVICE, level),
        x,
        circuit.kernel.numpy(),
        np.transpose(circuit.to_pennylane()(x)),
    )


@pytest.mark.parametrize(("layers", "level"), [(2, 0), (2, 1), (2, 2), (2, 3), (0, 2)])
def test_compiling_keeps_the_values_and_obeys_the_device(layers, level):
    program, x, weights, exact = example(5, layers, level)
    values = expectations(StatevectorEstimator(seed=0), program, x, weights, shots=10**14)
    np.testing.assert_allclose(values, exact, atol=1e-5)
    for gate in program.data:
        assert DEVICE.target.instruction_supported(
            gate.name, tuple(program.find_bit(q).index for q in gate.qubits)
        )


def test_shots_are_samples():
    program, x, weights, exact = example()
    estimator, same = ShotEstimator(), np.repeat(x[:1], 300, axis=0)
    values = expectations(estimator, program, same, weights, shots=3)
    assert set(np.round(3 * values).ravel()) == {-3, -1, 1, 3}
    np.testing.assert_allclose(values.mean(0), exact[0], atol=0.12)
    np.testing.assert_allclose(values.var(0), (1 - exact[0] ** 2) / 3, rtol=0.3)
    assert np.array_equal(values, expectations(ShotEstimator(), program, same, weights, shots=3))
    assert not np.array_equal(values, expectations(estimator, program, same, weights, shots=3))


def test_device_noise_agrees_with_qiskits_estimator():
    program, x, weights, exact = example()
    theirs = BackendEstimatorV2(backend=AerSimulator.from_backend(DEVICE), options={"seed_simulator": 0})
    ours = ShotEstimator(NoiseModel.from_backend(DEVICE))
    values, expected = (expectations(e, program, x, weights, shots=50_000) for e in (ours, theirs))
    np.testing.assert_allclose(values, expected, atol=0.025)
    assert abs(values - exact).max() > 0.05


@pytest.mark.parametrize(("noise", "factor"), [({"depolarising": 0.2}, 0.8**2), ({"readout": 0.2}, 0.6)])
def test_noise_shrinks_the_values_by_the_closed_form(noise, factor):
    program, x, weights, exact = example(qubits=2)
    values = expectations(ShotEstimator(noise_model(**noise)), program, x, weights, shots=50_000)
    np.testing.assert_allclose(values, factor * exact, atol=0.02)


def test_relaxation_decays_both_qubits_towards_zero():
    circuit = QuantumCircuit(2)
    circuit.x([0, 1])
    circuit.cz(0, 1)
    circuit.h([0, 1])
    job = ShotEstimator(noise_model(relaxation=0.3)).run([(circuit, ["IX", "XI", "XX"])], precision=0.005)
    np.testing.assert_allclose(job.result()[0].data.evs, [-0.4, -0.4, 0.16], atol=0.02)


@pytest.mark.parametrize("name", ["depolarising", "relaxation", "readout"])
@pytest.mark.parametrize("value", [-0.1, 1.1, np.nan])
def test_a_strength_out_of_range_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        noise_model(**{name: value})


def test_other_bad_arguments_are_named():
    program, x, weights, _ = example()
    calls = {
        "shots": lambda: expectations(ShotEstimator(), program, x, weights, shots=0),
        "inputs": lambda: expectations(ShotEstimator(), program, x[0], weights),
        "weights": lambda: expectations(ShotEstimator(), program, x, weights[0]),
        "program": lambda: expectations(ShotEstimator(), QuantumCircuit(4), x, weights),
        "qubits=6.*has 5": lambda: compile_for(QubitCircuit(6), DEVICE),
        "optimization_level": lambda: compile_for(QubitCircuit(), DEVICE, 4),
        "encoding": lambda: compile_for(QubitCircuit(encoding="amplitude"), DEVICE),
        "only X": lambda: ShotEstimator().run([(QuantumCircuit(1), "Y")], precision=0.1),
    }
    for name, call in calls.items():
        with pytest.raises(ValueError, match=name):
            call()


@pytest.mark.slow
@pytest.mark.parametrize("snapshot", [FakeFez, FakeSherbrooke])  # with cz, and with ecr
def test_the_chapters_recipe_runs_on_a_newer_device(snapshot):
    cells = nbformat.read(Path(__file__).parents[2] / "book/compiling.ipynb", 4).cells
    (recipe,) = (cell.source for cell in cells if "real-device" in cell.metadata.get("tags", []))
    exec(recipe, names := {"np": np, "compile_for": compile_for, "expectations": expectations})
    data = qkd.load_data("mnist", n_train=3)
    student = qkd.build_student(data, QubitCircuit(initial="uniform"))
    readouts, answers = names["run_on"](snapshot(), student, data.x_train)
    ideal = student.layers[1](student.layers[0](data.x_train)).numpy()
    assert np.corrcoef(readouts.ravel(), ideal.ravel())[0, 1] > 0.9 and answers.shape == (3,)
