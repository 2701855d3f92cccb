"""Re-uploading, against Strawberry Fields: pure, with its gradients, and with loss."""

import numpy as np
import pytest

import qkdlib as qkd
from qkdlib.backend import keras, tf
from qkdlib.photonic.gates import parameter_kinds, with_parameters
from qkdlib.photonic.noise import Noise, NoisyCircuit

pytestmark = pytest.mark.slow


@pytest.fixture
def case():
    rng, circuit = np.random.default_rng(0), qkd.PhotonicCircuit(2, 3, cutoff=4, readout="xp", reupload=True)

    def draw(gates, rows):
        scale = [{"S": 0.15, "D": 0.3}.get(kind, 2.0) for kind in parameter_kinds(gates)]
        return np.float32(scale * rng.uniform(-1, 1, (rows, len(scale))))

    circuit.kernel.assign(draw(circuit.layer, 3))
    return circuit, draw(circuit.encoder * 3, 2)


def strawberry(circuit, row, kernel, transmission=None):
    from qkdlib.photonic.strawberry import sf

    program = sf.Program(2)
    with program.context as modes:
        for values in np.hstack([row.reshape(3, -1), kernel]):
            for gate, parameters in with_parameters(circuit.encoder + circuit.layer, values.tolist()):
                getattr(sf.ops, f"{gate.kind}gate")(*parameters) | [modes[k] for k in gate.modes]
            for mode in modes if transmission else []:
                sf.ops.LossChannel(transmission) | mode
    return sf.Engine("fock", backend_options={"cutoff_dim": 4}).run(program).state


def quadratures(state):
    return np.array([state.quad_expectation(k, angle)[0] for angle in (0, np.pi / 2) for k in range(2)])


def test_the_state_its_export_and_its_saved_copy(case, tmp_path):
    from qkdlib.photonic.strawberry import sf

    circuit, x = case
    expected = strawberry(circuit, x[0], circuit.kernel.numpy()).ket()
    np.testing.assert_allclose(circuit.state(x)[0], expected[tuple(circuit.basis.T)], atol=1e-5)
    exported = sf.Engine("fock", backend_options={"cutoff_dim": 4}).run(circuit.to_strawberryfields(x[0]))
    np.testing.assert_allclose(exported.state.ket(), expected, atol=1e-7)
    keras.Sequential([keras.Input((42,)), circuit]).save(tmp_path / "model.keras")
    np.testing.assert_allclose(qkd.load_student(tmp_path / "model.keras").layers[0](x), circuit(x), atol=1e-6)


@pytest.mark.parametrize("loss_db", [None, 1.3])
def test_values_and_gradients(case, loss_db):
    circuit, x = case
    layer = NoisyCircuit(circuit, Noise(loss_db=loss_db)) if loss_db else circuit
    arguments, rng = [tf.constant(x), layer.trainable_weights[0].value], np.random.default_rng(1)
    with tf.GradientTape() as tape:
        tape.watch(arguments)
        values = layer(arguments[0])[0]
    slopes = [tf.convert_to_tensor(slope).numpy() for slope in tape.gradient(values, arguments)]

    def oracle(*steps):
        row, kernel = (np.float64(start) + step for start, step in zip((x[0], circuit.kernel.numpy()), steps))
        return quadratures(strawberry(circuit, row, kernel, loss_db and 10 ** (-loss_db / 10)))

    np.testing.assert_allclose(values, oracle(0, 0), atol=1e-5)
    for _ in range(3):
        a, b = rng.normal(size=42) / 7, rng.normal(size=(3, 14)) / 7
        difference = (oracle(1e-5 * a, 1e-5 * b) - oracle(-1e-5 * a, -1e-5 * b)).sum() / 2e-5
        assert slopes[0][0] @ a + np.sum(slopes[1] * b) == pytest.approx(difference, abs=1e-5)


def test_the_uploads_share_the_bounds():
    once, four = (qkd.PhotonicCircuit(layers=4, reupload=flag).input_limits for flag in (False, True))
    np.testing.assert_allclose(four, np.tile(once, 4) / 4)
