import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

import qkdlib as qkd
from qkdlib._compiled.sharing import design
from qkdlib.inference import predict
from qkdlib.settings import Settings


@pytest.fixture(scope="module")
def data():
    return qkd.load_data("mnist", n_train=100)


def names(model):
    return [type(layer).__name__ for layer in model.layers]


def test_the_paper_as_written(data):
    front_end, circuit, head = qkd.build_student(data, variant="as-written").layers
    assert names(front_end) == ["Flatten"] + ["Dense"] * 4
    assert [(d.units, d.activation.__name__) for d in front_end.layers[1:]] == [
        (n, "elu") for n in (128, 64, 32, 14)
    ]
    assert (circuit.readout, circuit.layers, circuit.leak_penalty, head.gain) == ("x", 4, 0, 1)


def test_the_control_starts_with_the_students_front_end(data):
    student, control = (
        qkd.build_student(data, variant=variant, seed=3) for variant in ("default", "classical")
    )
    assert names(control) == ["Sequential", "ELU", "Head"]
    for ours, theirs in zip(student.layers[0].get_weights(), control.layers[0].get_weights(), strict=True):
        share = 0.3 if ours.shape == (32, 14) else 1  # the student scales that layer's outputs instead
        np.testing.assert_allclose(share * ours, theirs, atol=1e-7)


def test_students_never_share_a_circuit(data):
    circuit = qkd.PhotonicCircuit()
    first, again, other = (qkd.build_student(data, circuit, seed=seed).layers[1] for seed in (0, 0, 1))
    assert first.kernel is not again.kernel
    assert (first.kernel.numpy() == again.kernel.numpy()).all()
    assert (first.kernel.numpy() != other.kernel.numpy()).all()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "floor"), [("mnist", 0.992), ("fashion-mnist", 0.915)])
def test_the_shipped_teachers(name, floor):
    data, teacher = qkd.load_data(name), qkd.load_teacher(name)
    assert [names(teacher).count(kind) for kind in ("Conv2D", "MaxPooling2D", "Dense", "Head")] == [
        2,
        2,
        1,
        1,
    ]
    assert np.mean(predict(teacher, data.x_test).logits.argmax(1) == data.y_test) >= floor


@pytest.mark.parametrize("classes", [10, 11])
@pytest.mark.parametrize("variant", ["default", "classical"])
def test_python_and_the_settings_choose_the_same_default_student(classes, variant):
    data = qkd.Dataset.from_arrays(np.arange(220.0), np.arange(220) % classes)
    ours, theirs = (
        qkd.build_student(data, variant=variant),
        Settings(control=variant != "default").build_student(data),
    )
    assert design(ours) == design(theirs) and ours.layers[0].output_shape == (
        None,
        14 if classes == 10 else 30,
    )
    for a, b in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_array_equal(a, b)


@pytest.mark.slow
def test_the_default_student_suits_many_classes():
    data = qkd.Dataset.from_arrays(*make_blobs(2600, 16, centers=26, cluster_std=4.5, random_state=0))
    teacher = LogisticRegression(max_iter=1000).fit(data.x_train, data.y_train)
    run = qkd.train(qkd.build_student(data), data, teacher=teacher, evaluate_every=20)
    assert run.test_accuracy > 0.93 and run.trace > 0.99
