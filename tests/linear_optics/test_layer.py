"""Single photons against permanents worked out by hand, closed forms, and finite differences."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qkdlib as qkd
from qkdlib.backend import keras, ops, tf
from qkdlib.linear_optics.simulator import patterns, tables


def by_hand(kernel, row, modes):
    """The unitary in float64, from the formula of the docstrings."""
    one, total = np.eye(modes), np.eye(modes)
    for phases, w in zip([np.zeros(modes), *np.reshape(row, (-1, modes))], kernel.reshape(-1, modes, modes)):
        a = (w - w.T) / 2 + 1j * (w + w.T) / 2
        total = np.linalg.solve(one + a, one - a) @ (np.exp(1j * phases)[:, None] * total)
    return total


def permanents(circuit, unitary):
    n, columns = circuit.photons, unitary[:, circuit.input_state == 1]
    blocks = columns[np.nonzero(circuit.basis)[1].reshape(-1, n)]
    return sum(blocks[:, range(n), order].prod(1) for order in itertools.permutations(range(n)))


def example(modes, photons, layers=2, **options):
    circuit = qkd.LinearOpticalCircuit(modes, photons, layers, initial="uniform", seed=modes, **options)
    return circuit, np.random.default_rng(0).uniform(-7, 7, (2, circuit.n_inputs)).astype("float32")


SIZES = [(2, 1), (2, 2), (3, 2), (6, 6), (7, 5), (12, 3), (24, 1), (13, 6), (24, 4), (24, 6)]


@pytest.mark.parametrize(
    "size", [pytest.param(s, marks=[pytest.mark.slow] * (s[1] > 3)) for s in SIZES], ids=str
)
def test_it_equals_permanents_by_hand(size):
    circuit, x = example(*size)
    unitary = by_hand(np.float64(circuit.kernel), np.float64(x[1]), circuit.modes)
    amplitudes = permanents(circuit, unitary)
    chances = abs(amplitudes) ** 2
    np.testing.assert_allclose(circuit.unitary(x)[1], unitary, atol=1e-5)
    np.testing.assert_allclose(circuit.state(x)[1], amplitudes, atol=1e-5)
    assert abs(circuit(x)[1] - chances / chances.sum()).numpy().sum() < 1e-5
    assert circuit.success(x)[1] == pytest.approx(chances.sum(), abs=1e-5)


@pytest.mark.parametrize("size", [30, 300])
def test_large_weights_still_give_the_unitary(size):
    circuit, x = example(12, 1)
    circuit.kernel.assign(circuit.kernel * size / np.pi)
    unitary = by_hand(np.float64(circuit.kernel), np.float64(x[0]), 12)
    np.testing.assert_allclose(circuit.unitary(x[0]), unitary, atol=1e-5)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(2, 9).flatmap(lambda m: st.tuples(st.just(m), st.integers(2, m))))
def test_the_tables_say_what_sets_do(size):
    t, sets, smaller = tables(*size), patterns(*size), patterns(size[0], size[1] - 1)
    for parts, modes, wholes in (
        (t.without, t.members, range(len(sets))),
        (range(len(smaller)), t.absent, t.joined),
        (t.lacking, range(size[0]), t.having),
    ):
        triples = set(zip(*(array.ravel() for array in np.broadcast_arrays(parts, modes, wholes))))
        assert len(triples) == sets.size
        assert all(sorted([*smaller[part], mode]) == list(sets[whole]) for part, mode, whole in triples)


@pytest.mark.parametrize("alike", [1.0, 0.7, 0.0])
def test_the_hong_ou_mandel_dip(alike):
    circuit, mix = qkd.LinearOpticalCircuit(2, 2, 1, indistinguishability=alike), np.tan(np.pi / 8)
    circuit.set_weights([np.array([[0, mix, mix, 0], [0, 0, 0, 0]])])  # a 50:50 beamsplitter
    assert circuit.success([0.3, 1.0]) == pytest.approx((1 - alike) / 2, abs=1e-6)
    assert np.isfinite(circuit(np.float32([0.3, 1.0]))).all()


@pytest.mark.parametrize(
    "options", [{}, {"indistinguishability": 0.6}, {"indistinguishability": 0.0}], ids=str
)
@pytest.mark.parametrize("size", [(2, 1), (6, 3), pytest.param((6, 5), marks=pytest.mark.slow)], ids=str)
def test_gradients_equal_finite_differences(size, options):
    circuit, x = example(*size, **options)
    rng, kernel, x = np.random.default_rng(1), circuit.kernel.numpy(), tf.constant(x)
    pull = rng.normal(size=(2, circuit.n_outputs)).astype("float32")
    with tf.GradientTape() as tape:
        tape.watch(x)
        total = ops.sum(circuit(x) * pull)
    by_input, by_weight = tape.gradient(total, [x, circuit.kernel.value])

    def value(dx, dw):
        circuit.kernel.assign(kernel + dw)
        return np.sum(np.float64(circuit(x + dx)) * pull)

    for dx, dw in (rng.normal(size=x.shape), 0), (0, rng.normal(size=kernel.shape)):
        slope = (value(1e-3 * dx, 1e-3 * dw) - value(-1e-3 * dx, -1e-3 * dw)) / 2e-3
        assert abs(slope) > 0.003
        assert np.sum(by_input.numpy() * dx) + np.sum(by_weight.numpy() * dw) == pytest.approx(
            slope, abs=1e-3
        )


@pytest.mark.parametrize("shape", [(), (5,), (2, 3)])
def test_any_leading_axes(shape):
    circuit, x = example(4, 2)
    x = np.broadcast_to(x[0], (*shape, 8))
    assert circuit(x).shape == (*shape, 6) and circuit.amplitudes(x).shape == (*shape, 6, 2)
    assert circuit.unitary(x).shape == (*shape, 4, 4) and circuit.success(x).shape == shape


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"modes": 200, "photons": 8}, "Lower photons, modes"),
        ({"modes": 10**9}, "modes must be a number from 2 to 256"),
        ({"layers": 10**9}, "needs about"),
        ({"modes": 2, "photons": 3}, "Add modes"),
        ({"layers": 0}, "layers must be a whole number of at least 1"),
        ({"photons": 0}, "photons must be"),
        ({"indistinguishability": 94}, "from 0 to 1"),
        ({"shots": 0.5}, "shots must be a whole number"),
        ({"phase_error": -1}, "phase_error must be"),
    ],
)
def test_refusals_come_before_anything_is_built(arguments, message):
    with pytest.raises(ValueError, match=message):
        qkd.LinearOpticalCircuit(**arguments)


@pytest.mark.slow
@pytest.mark.parametrize("faults", [{}, {"shots": 5000, "phase_error": 0.01}], ids=str)
def test_it_learns_in_plain_fit_and_is_saved(faults, tmp_path):
    keras.utils.set_random_seed(0)
    x = np.random.default_rng(0).normal(size=(130, 4)).astype("float32")
    y, circuit = x[:, 0] > x[:, 1], qkd.LinearOpticalCircuit(4, 2, 1, **faults)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Rescaling(0.4), circuit, keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(0.1), keras.losses.BinaryCrossentropy(from_logits=True))
    model.fit(x, y, epochs=20, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = qkd.load_student(tmp_path / "model.keras")
    assert loaded.layers[1].arguments() == circuit.arguments()
    assert np.mean((loaded.predict(x, verbose=0)[:, 0] > 0) == y) > 0.8
