"""The layers give the same values and gradients under TensorFlow, JAX and PyTorch.

Keras takes its back end at import, so this file also runs as a script, once for each.
"""

import os
import subprocess
import sys
import warnings

import numpy as np
import pytest

import qkdlib as qkd

pytestmark = pytest.mark.slow


def layers():
    from qkdlib.photonic.noise import Noise, NoisyCircuit
    from qkdlib.qubit.gates import Gate

    start = {"initial": "uniform", "seed": 0}
    own = [Gate("H", 0), Gate("CNOT", (0, 1)), Gate("RX", 1), Gate("RZZ", (0, 1))]
    light = qkd.PhotonicCircuit(2, 2, max_photons=3, **start)
    again = qkd.PhotonicCircuit(1, 2, max_photons=3, readout="xp", reupload=True, **start)
    return {
        "photonic": light,
        "re-uploading": again,
        "qubit": qkd.QubitCircuit(3, 2, **start),
        "amplitude": qkd.QubitCircuit(2, 1, encoding="amplitude", readout="z", **start),
        "own gates": qkd.QubitCircuit(2, 2, layer=own, reupload=True, readout="probabilities", **start),
        "single photons": qkd.LinearOpticalCircuit(5, 3, 2, **start),
        "unlike photons": qkd.LinearOpticalCircuit(5, 3, 1, indistinguishability=0.6, **start),
        "clicks": qkd.LinearOpticalCircuit(4, 2, 1, shots=10**14, phase_error=1e-7, **start),
        "noisy": NoisyCircuit(light, Noise(loss_db=1.0, efficiency=0.9, dark_counts=0.05)),
        "noisy, re-uploading": NoisyCircuit(again, Noise(loss_db=1.0)),
        "shots": NoisyCircuit(light, Noise(shots=20_000)),
    }


def derivatives(layer, x, order=1):
    """Of the sum of the second output: by the inputs and the kernel, or twice by the inputs."""
    from qkdlib.backend import NAME, tf

    if NAME == "jax":
        import jax

        weights, others = (
            [v.value for v in vs] for vs in (layer.trainable_variables, layer.non_trainable_variables)
        )
        slopes = jax.grad(lambda x, w: layer.stateless_call([w], others, x)[0][:, 1].sum(), (0, 1))
        return slopes(x, *weights) if order == 1 else jax.grad(lambda x: slopes(x, *weights)[0].sum())(x)
    if NAME == "torch":
        import torch

        x = torch.tensor(x, requires_grad=True)
        slopes = torch.autograd.grad(
            layer(x)[:, 1].sum(), [x, layer.trainable_weights[0].value], create_graph=order > 1
        )
        return slopes if order == 1 else (slopes[0].sum() + x.sum()).backward()
    arguments = [tf.constant(x), layer.trainable_weights[0].value]
    with tf.GradientTape() as tape:
        tape.watch(arguments)
        total = layer(arguments[0])[:, 1]
    return [tf.convert_to_tensor(slope) for slope in tape.gradient(total, arguments)]


def measured():
    from qkdlib.backend import ops

    results = {}
    for name, layer in layers().items():
        x = (
            np.random.default_rng(0)
            .normal(0, 0.3, (12, getattr(layer, "ideal", layer).n_inputs))
            .astype("float32")
        )
        for kind, array in zip(["values", "by input", "by weight"], [layer(x), *derivatives(layer, x)]):
            results[f"{name}: {kind}"] = ops.convert_to_numpy(array)
    return results


def use_as_a_reader_would():
    from qkdlib.backend import NAME, keras
    from qkdlib.distill import TruncationWarning

    x = np.random.default_rng(0).normal(size=(80, 4)).astype("float32")
    data = qkd.Dataset.from_arrays(x, x[:, 0] > 0)
    student = qkd.build_student(data, qkd.PhotonicCircuit(1, 1, max_photons=6), hidden=[8])
    student.compile(
        keras.optimizers.Adam(0.005), keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    )
    student.fit(data.x_train, data.y_train, batch_size=16, epochs=40, shuffle=False, verbose=0)
    assert np.mean(qkd.predict(student, data.x_train).logits.argmax(1) == data.y_train) > 0.85
    with pytest.raises(ValueError, match="train needs TensorFlow"):
        qkd.train(student, data)
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        derivatives(qkd.QubitCircuit(2, 1), x, order=2)
    leaky = keras.Sequential([keras.Input((6,)), qkd.PhotonicCircuit(1, 0, max_photons=2)])
    with pytest.warns(TruncationWarning):
        leaky.predict(np.ones((4, 6)), verbose=0)

    if NAME == "torch":
        import torch

        from qkdlib.parts import Bound

        torch.manual_seed(0)
        qkd.LinearOpticalCircuit(4, 2, 1, phase_error=0.5)(phases := torch.zeros(2, 4))
        assert not phases.any()
        circuit, labels = qkd.PhotonicCircuit(1, 1, max_photons=9, readout="xp"), torch.tensor(data.y_train)
        model = torch.nn.Sequential(
            torch.nn.Linear(4, 6), Bound(circuit.input_limits), circuit, torch.nn.Linear(2, 2)
        )
        optimiser, before = torch.optim.Adam(model.parameters(), 0.05), circuit.get_weights()[0].copy()
        for _ in range(100):
            logits = model(torch.tensor(data.x_train))
            (penalty,) = circuit.losses
            loss = (
                qkd.distillation_loss(labels, logits, logits.detach(), alpha=1.0, temperature=1.0) + penalty
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        assert (logits.argmax(1) == labels).float().mean() > 0.9 and (
            circuit.get_weights()[0] != before
        ).any()
        model.load_state_dict(model.state_dict())
        model.eval()(torch.tensor(data.x_test))
        assert not circuit.losses
        student.train()(torch.tensor(x))
        assert len(student.losses) == 1


@pytest.fixture(scope="module")
def expected():
    return measured()


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_another_back_end_agrees_and_needs_no_tensorflow(backend, expected, tmp_path):
    environment = os.environ | {"KERAS_BACKEND": backend}
    subprocess.run([sys.executable, __file__, tmp_path / "results.npz"], env=environment, check=True)
    with np.load(tmp_path / "results.npz") as results:
        for name, array in expected.items():
            tolerance = 0.02 if name == "shots: values" else 1e-5  # each back end draws its own
            np.testing.assert_allclose(results[name], array, atol=tolerance, err_msg=name)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    np.savez(sys.argv[1], **measured())
    use_as_a_reader_would()
    assert "tensorflow" not in sys.modules
    sys.modules["tensorflow"] = None  # to copy or open a model, Keras imports it if it is installed
    from qkdlib.photonic.noise import Noise, with_noise

    data = qkd.load_data("mnist", n_train=20)
    logits = qkd.predict(with_noise(qkd.load_student("mnist"), Noise(shots=1000)), data.x_train).logits
    assert np.mean(logits.argmax(1) == data.y_train) > 0.9
