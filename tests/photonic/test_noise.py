"""The noisy circuit, against Strawberry Fields and the textbook distributions."""

import numpy as np
import pytest
from scipy import stats

import qkdlib as qkd
from qkdlib._compiled.steps import shared_steps
from qkdlib.backend import keras, tf
from qkdlib.inference import predict
from qkdlib.photonic.gates import Gate, parameter_kinds, with_parameters
from qkdlib.photonic.noise import Noise, NoisyCircuit, with_noise


def random_circuit(**design):
    """A circuit and two inputs, with no parameter near zero by design."""
    rng, circuit = np.random.default_rng(0), qkd.PhotonicCircuit(**design)

    def draw(gates, rows):
        scale = [{"S": 0.3, "D": 0.6}.get(kind, 2.0) for kind in parameter_kinds(gates)]
        return np.float32(scale * rng.uniform(-1, 1, (rows, len(scale))))

    circuit.kernel.assign(draw(circuit.layer, circuit.layers))
    return circuit, draw(circuit.encoder, 2)


def lossy_state(circuit, row, noise):
    from qkdlib.photonic.strawberry import sf

    program = sf.Program(circuit.modes)
    stages = [(circuit.encoder, row, 1.0)]
    stages += [(circuit.layer, weights, 10 ** (-noise.loss_db / 10)) for weights in circuit.kernel.numpy()]
    with program.context as modes:
        for gates, values, transmission in [*stages, ((), np.zeros(0), noise.efficiency)]:
            for gate, parameters in with_parameters(gates, values.tolist()):
                getattr(sf.ops, f"{gate.kind}gate")(*parameters) | [modes[k] for k in gate.modes]
            for mode in modes:
                sf.ops.LossChannel(transmission) | mode
    return sf.Engine("fock", backend_options={"cutoff_dim": circuit.cutoff}).run(program).state


def laser(noise, seed=0, readout="patterns"):
    """One mode whose only gate is a displacement: a Poisson source with mean input²."""
    circuit = qkd.PhotonicCircuit(1, 0, max_photons=14, encoder=[Gate("D", (0,))], readout=readout)
    return keras.Sequential([keras.Input((1,)), NoisyCircuit(circuit, noise, seed=seed)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("modes", "cutoff", "readout"),
    [(1, 8, "probabilities"), (2, 5, "probabilities"), (2, 5, "xp"), (3, 3, "x")],
)
def test_loss_agrees_with_strawberry_fields(modes, cutoff, readout):
    circuit, rows = random_circuit(modes=modes, layers=2, cutoff=cutoff, readout=readout)
    noise = Noise(loss_db=1.3, efficiency=0.8)
    ours = predict(keras.Sequential([keras.Input(rows.shape[1:]), NoisyCircuit(circuit, noise)]), rows)
    for row, outputs, trace in zip(rows, *ours):
        state = lossy_state(circuit, row, noise)
        expected = state.all_fock_probs()[tuple(circuit.basis.T)]
        if readout != "probabilities":
            angles = [0, np.pi / 2][: len(readout)]
            expected = [state.quad_expectation(k, angle)[0] for angle in angles for k in range(modes)]
        np.testing.assert_allclose(outputs, expected, atol=1e-5)
        np.testing.assert_allclose(trace, state.trace(), atol=1e-5)


@pytest.mark.slow
def test_gradients_agree_with_differences_and_pass_through_shots():
    circuit, rows = random_circuit(modes=2, layers=2, max_photons=3)
    layer = NoisyCircuit(circuit, Noise(loss_db=1.0, efficiency=0.9, dark_counts=0.05))
    kernel, rng = layer.ideal.kernel, np.random.default_rng(1)
    mix, along_rows, along_kernel = (np.float32(rng.normal(size=s)) for s in (10, rows.shape, kernel.shape))

    @tf.function(jit_compile=True, autograph=False)
    def value_and_slope(step):
        with tf.GradientTape() as tape:
            tape.watch(step)
            others = [variable.value for variable in layer.non_trainable_variables]
            outputs, _ = layer.stateless_call(
                [kernel + step * along_kernel], others, rows + step * along_rows
            )
            value = tf.reduce_sum(mix * outputs)
        return value, tape.gradient(value, step)

    (low, _), (middle, slope), (high, _) = (value_and_slope(tf.constant(h)) for h in (-1e-3, 0.0, 1e-3))
    assert abs(slope) > 0.1
    np.testing.assert_allclose(slope, (high - low) / 2e-3, rtol=5e-3)

    layer.noise = Noise(loss_db=1.0, efficiency=0.9, dark_counts=0.05, shots=3)
    sampled, sampled_slope = value_and_slope(tf.constant(0.0))
    assert abs(sampled - middle) > 1e-3
    np.testing.assert_allclose(sampled_slope, slope, rtol=1e-5)


@pytest.mark.parametrize(("efficiency", "dark"), [(1.0, 0.0), (0.6, 0.0), (0.6, 0.3), (0.0, 0.3), (0.0, 0.0)])
def test_a_detector_thins_a_poisson_source_and_adds_to_it(efficiency, dark):
    outputs, trace = predict(laser(Noise(efficiency=efficiency, dark_counts=dark)), np.float32([[1.2]]))
    np.testing.assert_allclose(outputs[0], stats.poisson.pmf(range(10), 1.44 * efficiency + dark), atol=1e-5)
    np.testing.assert_allclose(trace, 1, atol=1e-5)


def test_each_detector_has_its_own_dark_counts():
    circuit = qkd.PhotonicCircuit(2, 0, encoder=[Gate("D", (1,))])
    expected = stats.poisson.pmf(circuit.basis[:10], [0.2, 0.2 + 0.49]).prod(1)
    outputs = NoisyCircuit(circuit, Noise(dark_counts=0.2))(np.float32([[0.7]]))
    np.testing.assert_allclose(outputs[0], expected, atol=1e-5)


@pytest.mark.parametrize("shots", [1, 7, 120])
def test_shots_are_multinomial_over_all_patterns(shots):
    samples, p = 20_000, stats.poisson.pmf(range(10), 2.5**2)  # a tenth of the shots fall beyond these ten
    counts = shots * predict(laser(Noise(shots=shots)), np.full((samples, 1), 2.5)).logits
    np.testing.assert_allclose(counts, counts.round(), atol=1e-4)
    assert counts.sum(1).round().max() <= shots
    assert np.all(abs(counts.mean(0) - shots * p) < 4.5 * np.sqrt(shots * p * (1 - p) / samples))
    np.testing.assert_allclose(np.cov(counts.T) / shots, np.diag(p) - np.outer(p, p), atol=0.008)


def test_a_seed_fixes_the_shots_and_no_two_batches_share_them():
    first, again, other = (
        predict(laser(Noise(shots=20), seed), np.ones((500, 1))).logits for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert np.mean((first == other).all(1)) < 0.05
    assert np.mean((first[:250] == first[250:]).all(1)) < 0.05


@pytest.mark.slow
def test_gate_errors_reach_the_encoder_and_every_layer_once_per_batch():
    shift = [Gate("D", (0,))]
    circuit = qkd.PhotonicCircuit(1, 3, encoder=shift, layer=shift, readout="x")
    model = keras.Sequential([keras.Input((1,)), NoisyCircuit(circuit, Noise(gate_error=0.05))])
    x = predict(model, np.zeros((400 * 250, 1))).logits.reshape(400, 250)
    assert np.ptp(x, axis=1).max() < 1e-6
    assert stats.kstest(x[:, 0], stats.norm(0, 2 * 0.05 * np.sqrt(4)).cdf).pvalue > 0.01  # ⟨x̂⟩ = 2·Σr
    assert x[:, 0].std() == pytest.approx(0.2, rel=0.1)


@pytest.mark.slow
def test_a_noisy_student_is_a_copy_that_trains_saves_and_shares_its_compilation(tmp_path):
    rng = np.random.default_rng(0)
    x = np.float32(rng.normal(size=(400, 2)))
    y = np.int64(x[:, 0] > x[:, 1])
    data = qkd.Dataset(x, y, x[:0], y[:0], x, y, ("below", "above"))
    design = qkd.PhotonicCircuit(modes=1, layers=1, max_photons=9)
    student, other = (qkd.build_student(data, design, hidden=(), seed=seed) for seed in (0, 1))
    before = predict(student, x).logits
    np.testing.assert_allclose(predict(with_noise(student, Noise()), x).logits, before, 2e-6, 1e-4)

    noise = Noise(loss_db=1.0, efficiency=0.9, dark_counts=0.01, gate_error=0.01, shots=200)
    noisy = with_noise(student, noise)
    assert shared_steps(noisy) is shared_steps(with_noise(other, Noise(), seed=3))
    run = qkd.train(noisy, data, epochs=10, learning_rate=0.02, progress=False)
    assert run.test_accuracy > 0.85 and 0.99 < run.trace < 1.00001
    assert not np.allclose(noisy.layers[1].ideal.kernel, student.layers[1].kernel, atol=1e-3)
    np.testing.assert_array_equal(predict(student, x).logits, before)

    noisy.save(tmp_path / "noisy.keras")
    loaded = keras.saving.load_model(tmp_path / "noisy.keras")
    assert loaded.layers[1].noise == noise
    noisy.layers[1].noise = loaded.layers[1].noise = Noise(loss_db=1.0)
    np.testing.assert_array_equal(predict(loaded, x).logits, predict(noisy, x).logits)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("loss_db", value) for value in (-0.1, np.inf, np.nan, "3")],
        *[("efficiency", value) for value in (-0.1, 95)],
        *[("dark_counts", value) for value in (-1e-3, 100)],
        *[("gate_error", value) for value in (-0.1, 5)],
        *[("shots", value) for value in (0, -1, 2.5, True, 10**9)],
    ],
)
def test_a_strength_out_of_range_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        Noise(**{name: value})


def test_other_mistakes_are_named():
    with pytest.raises(ValueError, match="shots and dark_counts need a readout that counts photons"):
        laser(Noise(shots=10), readout="x")
    with pytest.raises(ValueError, match="noise must be a Noise"):
        laser(0.5)
    with pytest.raises(ValueError, match="student must be"):
        with_noise(keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)]), Noise())
    with pytest.raises(ValueError, match="takes 14 numbers"):
        NoisyCircuit(qkd.PhotonicCircuit(layers=0), Noise())(np.zeros((3, 1), "float32"))
    with pytest.raises(ValueError, match="Lower max_photons"):
        NoisyCircuit(qkd.PhotonicCircuit(6, 1, max_photons=8, readout="probabilities"), Noise())
