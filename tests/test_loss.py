import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from qkdlib import distillation_loss
from qkdlib.backend import tf


def test_a_case_worked_by_hand():
    # At τ = 2 the teacher gives (9/10, 1/10) and the student (2/3, 1/3); at τ = 1 it gives (4/5, 1/5).
    teacher, student = [[math.log(81), 0]], [[math.log(4), 0]]
    divergence = 0.9 * math.log(0.9 * 3 / 2) + 0.1 * math.log(0.1 * 3)
    loss = distillation_loss([1], student, teacher, alpha=0.25, temperature=2)
    assert float(loss) == pytest.approx(0.25 * math.log(5) + 0.75 * 4 * divergence, rel=1e-5)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.floats(0, 1), st.floats(0.5, 10), st.integers(1, 5), st.integers(2, 5))
def test_it_equals_scipy_for_labels_in_every_form(alpha, temperature, batch, classes):
    rng = np.random.default_rng([batch, classes])
    labels, (student, teacher) = rng.integers(classes, size=batch), rng.normal(0, 4, (2, batch, classes))
    entropy = -special.log_softmax(student, 1)[range(batch), labels]
    divergence = stats.entropy(*(special.softmax(z / temperature, 1) for z in (teacher, student)), axis=1)
    expected = np.mean(alpha * entropy + (1 - alpha) * temperature**2 * divergence)
    for form in labels, labels[:, None], np.eye(classes)[labels]:
        loss = distillation_loss(form, student, teacher, alpha=alpha, temperature=temperature)
        assert float(loss) == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_a_teacher_may_rule_a_class_out():
    loss = distillation_loss([0], [[0.0, 0.0]], [[0.0, -np.inf]], alpha=0, temperature=1)
    assert float(loss) == pytest.approx(math.log(2))


@pytest.mark.parametrize(
    ("change", "message"), [({"alpha": 1.1}, "alpha"), ({"temperature": 0}, "temperature")]
)
def test_bad_settings_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        distillation_loss([0], [[0.0, 1]], [[0.0, 1]], **{"alpha": 0.5, "temperature": 1} | change)


def test_shapes_do_not_broadcast():
    with pytest.raises(ValueError, match="samples and classes"):
        distillation_loss([0, 1], np.zeros((2, 3)), np.zeros((1, 3)), alpha=0.5, temperature=1)


@pytest.mark.parametrize("labels", [[2], [-1], [0.5], [np.nan], [[2]], [[1, 1]], [[-1, 2]]], ids=str)
def test_a_label_that_is_no_class_is_an_error_or_nan(labels):
    def loss(labels):
        return distillation_loss(labels, [[1.0, 2.0]], [[0.0, 0.0]], alpha=1, temperature=1)

    with pytest.raises(ValueError, match="from 0 to 1"):
        loss(labels)
    assert np.isnan(tf.function(loss, jit_compile=True, autograph=False)(tf.constant(labels, "float32")))


def test_what_cannot_be_a_classifiers_loss_is_refused():
    with pytest.raises(ValueError, match="sum to 1"):
        distillation_loss([[0, 0]], [[1.0, 2.0]], [[0.0, 0.0]], alpha=1, temperature=1)
    with pytest.raises(ValueError, match="two or more classes"):
        distillation_loss([0, 1], [[1.0], [2.0]], [[1.0], [2.0]], alpha=1, temperature=1)
    with pytest.raises(ValueError, match="samples and classes"):
        distillation_loss([0, 1], np.zeros((2, 2)), np.zeros(2), alpha=0.5, temperature=1)
    with pytest.raises(ValueError, match="alpha"):
        distillation_loss([0], [[0.0, 1]], [[0.0, 1]], alpha=tf.constant(2.0), temperature=1)
