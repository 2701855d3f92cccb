"""Saved models open again, and never run code."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from keras.src.applications import convnext, inception_resnet_v2
from keras.src.saving.serialization_lib import SafeModeScope

import qkdlib as qkd
from qkdlib.backend import keras, ops, tf
from qkdlib.models.saving import class_names_of
from qkdlib.photonic.gates import Gate

FIXTURES = Path(__file__).parent / "fixtures"
X = np.random.default_rng(0).normal(5, 3, (12, 4)).astype("float32")
DATA = qkd.Dataset.from_arrays(X, ["=a", "b_$", "ç"] * 4, X + 1, ["=a", "b_$", "ç"] * 4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["photonic", "qubit"])
def test_a_model_saved_by_the_first_release_still_opens(name):
    expected = json.loads((FIXTURES / "models.json").read_text("utf-8"))
    model = qkd.load_student(FIXTURES / f"{name}.keras")
    assert class_names_of(model) == expected["class_names"]
    np.testing.assert_allclose(model(np.array(expected["inputs"])), expected[name], atol=1e-3)


@pytest.mark.slow
def test_every_kind_of_student_gives_the_same_logits_in_a_new_process(tmp_path):
    own = {
        "encoder": [Gate("D", (0,), phase=True), Gate("BS", (0, 1))],
        "layer": [Gate("K", (1,)), Gate("S", (1,))],
    }
    kinds = [
        (qkd.PhotonicCircuit(1, 1, max_photons=3), "default"),
        (qkd.PhotonicCircuit(1, 0, cutoff=3, readout="x"), "as-written"),
        (qkd.PhotonicCircuit(2, 1, max_photons=2, readout="xp", **own), "default"),
        (qkd.QubitCircuit(2, 1), "default"),
        (qkd.QubitCircuit(2, 1, encoding="amplitude"), "default"),
        (None, "classical"),
    ]
    expected = []
    for k, (circuit, variant) in enumerate(kinds):
        student = qkd.build_student(DATA, circuit, variant=variant, hidden=[3])
        for weight in student.trainable_weights:  # so that they cannot come back from the seed
            weight.assign(weight + 0.1)
        student.save(tmp_path / f"{k}.keras")
        expected.append(np.asarray(student(X)))
    np.save(tmp_path / "x.npy", X)
    code = (
        "import numpy as np, qkdlib; x = np.load('x.npy');"
        f"np.save('z.npy', [qkdlib.load_student(f'{{k}}.keras')(x) for k in range({len(kinds)})])"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "z.npy"), expected, atol=1e-5)


@pytest.mark.slow
def test_a_loaded_student_goes_on_training(tmp_path):
    student = qkd.build_student(DATA, qkd.PhotonicCircuit(1, 1, max_photons=4), hidden=[8])
    qkd.train(student, DATA, epochs=2, progress=False)
    student.save(tmp_path / "student.keras")
    loaded = qkd.load_student(tmp_path / "student.keras")
    first, second = (qkd.train(model, DATA, epochs=10, progress=False).history for model in (student, loaded))
    np.testing.assert_allclose(second.student_loss, first.student_loss, rtol=1e-5)
    assert second.student_loss.iloc[-1] < second.student_loss.iloc[0]


def test_an_ordinary_compiled_functional_teacher_opens(tmp_path):
    inputs = keras.Input((4,))
    hidden = keras.layers.Dense(4, keras.activations.gelu, kernel_regularizer="l2")(inputs)
    hidden = keras.layers.BatchNormalization()(ops.tanh(hidden) + inputs / 2)
    model = keras.Model(inputs, keras.layers.Dense(3)(hidden[:, :3]))
    model.compile("adam", lambda y, z: z)
    with pytest.warns(UserWarning, match="lambda"):
        model.save(tmp_path / "teacher.keras")
    np.testing.assert_allclose(qkd.load_teacher(tmp_path / "teacher.keras")(X), model(X), atol=1e-6)


@pytest.mark.parametrize("home", [tf.nn, ops])
def test_plain_activations_open_and_compute_the_same(tmp_path, home):
    names = "relu relu6 leaky_relu elu selu gelu silu sigmoid tanh softplus softsign softmax log_softmax"
    inputs = keras.Input((4,))
    functions = [getattr(home, name) for name in names.split()]
    outputs = [keras.layers.Activation(function)(inputs) for function in functions]
    model = keras.Model(inputs, [*outputs, keras.layers.Dense(4, tf.nn.relu, name="relu")(inputs)])
    model.save(tmp_path / "teacher.keras")
    x = 3 * (X - 5)
    np.testing.assert_allclose(qkd.load_teacher(tmp_path / "teacher.keras")(x), model(x), atol=1e-5)


def test_the_layers_of_keras_applications_open(tmp_path):
    inputs = keras.Input((4,))
    hidden = convnext.StochasticDepth(0.5)(convnext.LayerScale(0.3, 4)(inputs))
    model = keras.Model(inputs, inception_resnet_v2.CustomScaleLayer(0.1)([inputs, hidden]))
    model.save(tmp_path / "teacher.keras")
    np.testing.assert_allclose(qkd.load_teacher(tmp_path / "teacher.keras")(X), 1.03 * X, rtol=1e-5)


@pytest.mark.parametrize("function", [lambda x: x / 255, ops.tanh])
def test_a_lambda_layer_is_refused_even_with_keras_switched_to_unsafe(tmp_path, function):
    inner = keras.Sequential([keras.layers.Lambda(function)])
    keras.Sequential([keras.Input((4,)), inner]).save(tmp_path / "teacher.keras")
    with SafeModeScope(
        False
    ):  # what keras.config.enable_unsafe_deserialization() sets, but undone afterwards
        keras.saving.load_model(tmp_path / "teacher.keras", safe_mode=True)  # Keras' own guard gives way
        with pytest.raises(ValueError, match="has a Lambda layer.*pass its logits"):
            qkd.load_teacher(tmp_path / "teacher.keras")


@pytest.mark.parametrize(
    "activation",
    [
        {"module": "math", "class_name": "function", "config": "sqrt", "registered_name": "sqrt"},
        {"module": "keras.config", "class_name": "function", "config": "floatx", "registered_name": "floatx"},
        {"module": "tensorflow.python.ops.io_ops", "class_name": "function", "config": "read_file"},
        {"module": "mine", "class_name": "function", "config": "relu", "registered_name": "relu"},
        {"module": "keras.src.applications.convnext", "class_name": "ConvNeXtTiny", "config": {}},
        {"module": "fractions", "class_name": "Fraction", "config": {}, "registered_name": "Fraction"},
    ],
)
def test_a_file_may_name_only_layers_and_their_parts(tmp_path, activation):
    keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)]).save(tmp_path / "plain.keras")
    with (
        zipfile.ZipFile(tmp_path / "plain.keras") as plain,
        zipfile.ZipFile(tmp_path / "odd.keras", "w") as odd,
    ):
        config = json.loads(plain.read("config.json"))
        config["config"]["layers"][1]["config"]["activation"] = activation
        odd.writestr("config.json", json.dumps(config))
        odd.writestr("model.weights.h5", plain.read("model.weights.h5"))
    with pytest.raises(ValueError, match="never runs code"):
        qkd.load_student(tmp_path / "odd.keras")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cut.keras", "Cannot read"),
        ("m.h5", "not a .keras"),
        ("m.pkl", "not a .keras"),
        ("no.keras", "no student"),
    ],
)
def test_wrong_files(tmp_path, name, message):
    if name != "no.keras":
        (tmp_path / name).write_bytes((FIXTURES / "photonic.keras").read_bytes()[:5000])
    with pytest.raises(ValueError, match=message):
        qkd.load_student(tmp_path / name)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["reuploading", "imported"])
def test_a_model_of_format_2_still_opens_and_reads_its_table(name):
    expected = json.loads((FIXTURES / "format-2/models.json").read_text("utf-8"))
    model = qkd.load_student(FIXTURES / f"format-2/{name}.keras")
    np.testing.assert_allclose(qkd.predict(model, expected["table"]).logits, expected[name], atol=1e-3)
