"""Shots, loss and phase errors have the statistics of their closed forms, and can be trained with."""

import numpy as np
import pytest

import qkdlib as qkd
from qkdlib.linear_optics.noise import with_faults

ROW = np.linspace(-2, 3, 5, dtype="float32")
MANY = np.tile(ROW, (4000, 1))


def circuit(**faults):
    return qkd.LinearOpticalCircuit(5, 2, 1, initial="uniform", seed=3, **faults)


def test_transmission_alone_changes_only_how_often_a_shot_counts():
    np.testing.assert_allclose(circuit(transmission=0.1)(ROW), circuit()(ROW), atol=1e-7)
    assert circuit(transmission=0.1).success(ROW) == pytest.approx(0.01 * circuit().success(ROW), rel=1e-5)


def test_one_shot_gives_one_pattern_or_nothing():
    lossy = circuit(shots=1, transmission=0.8)
    seen = lossy(MANY).numpy()
    assert set(np.unique(seen)) == {0, 1} and seen.sum(1).max() == 1
    np.testing.assert_allclose(seen.mean(0), lossy.success(ROW) * circuit()(ROW), atol=0.02)
    assert seen.sum(1).mean() == pytest.approx(lossy.success(ROW), abs=0.03)


@pytest.mark.parametrize("shots", [10**5, 10**10])
def test_many_shots_have_the_binomial_variance(shots):
    lossy, exact = circuit(shots=shots, transmission=0.1), circuit()(ROW).numpy()
    seen, variance = np.float64(lossy(MANY)), exact * (1 - exact) / (shots * lossy.success(ROW))
    assert np.all(abs(seen.mean(0) - exact) < 4 * np.sqrt(variance / len(MANY)) + 1e-6)
    np.testing.assert_allclose(seen.var(0), variance, rtol=0.12)


def test_a_phase_error_fades_a_fringe_by_its_closed_form():
    shaky, mix = qkd.LinearOpticalCircuit(2, 1, 1, phase_error=0.6, seed=0), np.tan(np.pi / 8)
    shaky.set_weights([np.array([[0, mix, mix, 0]] * 2)])  # a Mach–Zehnder interferometer
    seen = shaky(np.zeros((20_000, 2), "float32")).numpy()[:, 1]
    assert seen.mean() == pytest.approx((1 + np.exp(-(0.6**2))) / 2, abs=0.005)  # the difference has 2σ²


def test_a_seed_fixes_the_draws_and_each_call_has_new_ones():
    first, second = circuit(shots=50, phase_error=0.1), circuit(shots=50, phase_error=0.1)
    np.testing.assert_array_equal(once := first(MANY[:9]), second(MANY[:9]))
    assert not np.array_equal(once, first(MANY[:9]))


def test_shots_do_not_hide_an_input_that_is_not_a_number():
    seen = circuit(shots=50)(np.stack([ROW, ROW * np.nan])).numpy()
    assert np.isfinite(seen[0]).all() and np.isnan(seen[1]).all()


@pytest.mark.slow
def test_training_with_the_faults_wins_accuracy_back(tmp_path):
    data = qkd.load_data("mnist", n_train=4000)
    student = qkd.build_student(data, qkd.LinearOpticalCircuit(layers=2), front_end="pca")
    qkd.train(student, data, teacher="mnist", epochs=8, progress=False)
    weights = student.get_weights()
    faulty = with_faults(student, shots=2000, transmission=0.3, indistinguishability=0.9, phase_error=0.05)
    before = np.mean(qkd.predict(faulty, data.x_test).logits.argmax(1) == data.y_test)
    assert qkd.train(faulty, data, epochs=4, progress=False).test_accuracy > max(before + 0.15, 0.6)
    assert all(map(np.array_equal, weights, student.get_weights()))
    faulty.save(tmp_path / "faulty.keras")
    mended = with_faults(qkd.load_student(tmp_path / "faulty.keras"), shots=7).layers[1]
    assert (mended.shots, mended.transmission) == (7, 1.0)
    with pytest.raises(ValueError, match="Did you mean 'transmission'"):
        with_faults(student, transmittance=0.5)
    with pytest.raises(ValueError, match="plain LinearOpticalCircuits"):
        with_faults(qkd.build_student(data), shots=5)
