import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from qkdlib import PhotonicCircuit
from qkdlib.backend import keras
from qkdlib.photonic.gates import Gate


def inputs(*shape):
    return np.random.default_rng(0).normal(0, 0.3, shape).astype("float32")


@pytest.mark.parametrize("modes", [1, 2, 5])
def test_parameter_counts(modes):
    circuit = PhotonicCircuit(modes, 3)
    assert (circuit.n_inputs, circuit.count_params()) == (8 * modes - 2, 3 * (9 * modes - 4))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"modes": 0}, "modes"),
        ({"layers": -1}, "layers"),
        ({"layers": 1.5}, "layers"),
        ({"cutoff": 4, "max_photons": 4}, "not both"),
        ({"readout": "pattern"}, "Did you mean 'patterns'"),
        ({"patterns": 37}, "has 36"),
        ({"layer": [Gate("S", 2)]}, "modes 0 to 1"),
        ({"modes": 12, "cutoff": 10}, r"1\.000e\+12 amplitudes.*GB.*Lower cutoff"),
        ({"modes": 64, "max_photons": 100}, "amplitudes.*Lower max_photons"),
        ({"layers": 10**10}, "Lower .*layers"),
    ],
)
def test_bad_designs_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        PhotonicCircuit(**arguments)


def test_the_wrong_width_is_refused():
    with pytest.raises(ValueError, match="takes 14 numbers"):
        PhotonicCircuit()(inputs(2, 7))


def test_another_truncation_may_not_change_what_the_outputs_mean():
    with pytest.raises(ValueError, match="change their meaning"):
        PhotonicCircuit(cutoff=3).with_truncation(cutoff=8)


def test_seeds_fix_the_weights():
    first, again, other = (PhotonicCircuit(seed=seed).kernel.numpy() for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.floats(-4, 4), st.floats(-4, 4))
def test_a_coherent_state_is_poissonian_and_its_trace_shows_the_tail(r, phi):
    circuit = PhotonicCircuit(1, 0, max_photons=9, encoder=[Gate("D", 0, phase=True)])
    np.testing.assert_allclose(circuit(np.array([r, phi])), stats.poisson.pmf(range(10), r**2), atol=1e-6)
    assert circuit.trace([r, phi]) == pytest.approx(stats.poisson.cdf(9, r**2), abs=1e-5)


@pytest.mark.slow
def test_any_leading_dimensions_and_batch_sizes_agree():
    circuit, x = PhotonicCircuit(2, 1, max_photons=3, initial="uniform", seed=0), inputs(2, 3, 4, 14)
    whole = circuit(x).numpy()  # 24 samples, so the layers are fused; one sample goes gate by gate
    assert whole.shape == (2, 3, 4, 10)
    np.testing.assert_allclose(circuit(x[1, 2, 3]), whole[1, 2, 3], atol=1e-6)
    assert circuit(x[:0]).shape == (0, 3, 4, 10)


@pytest.mark.slow
def test_plain_fit_learns_and_the_model_saves(tmp_path):
    x = inputs(50, 2, 3)
    circuit = PhotonicCircuit(1, 1, max_photons=5, readout="x", layer=[Gate("D", 0), Gate("K", 0)])
    dense = keras.layers.Dense(6, kernel_initializer=keras.initializers.RandomNormal(seed=0))
    model = keras.Sequential([keras.Input((2, 3)), dense, circuit])
    model.compile(keras.optimizers.Adam(0.03), "mse")
    losses = model.fit(x, x[..., :1] + 0.5, batch_size=16, epochs=15, shuffle=False, verbose=0).history[
        "loss"
    ]
    assert losses[-1] < losses[0] / 10
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded.predict(x, batch_size=16, verbose=0), model(x), atol=1e-6)


def test_the_leak_is_a_loss_in_training_only():
    circuit, x = PhotonicCircuit(1, 0, max_photons=9, encoder=[Gate("D", 0, phase=True)]), np.array([3.0, 0])
    circuit(x, training=True)
    assert float(sum(circuit.losses)) == pytest.approx(100 * stats.poisson.sf(9, 9), rel=5e-5)
    circuit(x)
    assert not circuit.losses
