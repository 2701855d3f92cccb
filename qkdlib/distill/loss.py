"""The distillation loss."""

import numpy as np

from .._support.checks import between, positive
from ..backend import Tensor, is_symbolic, ops, unconverted


@unconverted
def distillation_loss(
    labels: Tensor,
    student_logits: Tensor,
    teacher_logits: Tensor,
    *,
    alpha: float,
    temperature: float,
    per_sample: bool = False,
) -> Tensor:
    """α·CE + (1 − α)·τ²·KL(teacher ‖ student), the mean over the batch.

    CE is the cross-entropy of the student with the labels. KL compares the two softmaxes after
    dividing both sets of logits by τ. A label that is no class is an error; inside a compiled
    function, where values are not known, it makes the loss NaN.

    Args:
        labels: Class numbers, shape (batch,), or one row of probabilities per sample. With α = 0 they
            are not used, and may be None.
        student_logits: Shape (batch, classes).
        teacher_logits: Shape (batch, classes).
        alpha: The weight α of the labels, from 0 to 1.
        temperature: τ, above 0.
        per_sample: Give each sample's loss in place of their mean, as Keras needs for `sample_weight`.

    >>> loss = distillation_loss([0], [[0.0, 0.0]], [[0.0, 0.0]], alpha=0.5, temperature=4.0)
    >>> round(float(loss), 4)  # ½ ln 2
    0.3466
    """
    if not is_symbolic(alpha):
        between("alpha", _number(alpha), 0, 1)
    if not is_symbolic(temperature):
        positive("temperature", _number(temperature))
    if unused := not is_symbolic(alpha) and alpha == 0:
        labels = ops.zeros_like(ops.convert_to_tensor(student_logits))
    elif labels is None:
        raise ValueError("Without labels, alpha must be 0.")
    labels, student, teacher = (
        ops.cast(ops.convert_to_tensor(z), "float32") for z in (labels, student_logits, teacher_logits)
    )
    if not student.shape or (classes := student.shape[-1]) < 2:
        raise ValueError(f"There must be a logit for each of two or more classes; got shape {student.shape}.")
    if len(labels.shape) == len(student.shape) - 1:
        labels = labels[..., None]
    if numbered := labels.shape[-1:] == (1,):
        labels = ops.cast(labels == ops.arange(classes, dtype="float32"), "float32")
    shapes = [tuple(tensor.shape) for tensor in (labels, student, teacher)]
    if len(set(map(len, shapes))) > 1 or any(len(set(sizes) - {None}) > 1 for sizes in zip(*shapes)):
        raise ValueError(f"The labels and both logits must agree in samples and classes; got {shapes}.")
    rounding = 0.01 + 0.002 * classes  # probabilities may have been stored to two decimals
    # `train` gives its `loss` a row of zeros, or a part of a label, where a sample has none.
    least = 0 if unused or (is_symbolic(labels) and not numbered) else 1 - rounding
    total = ops.sum(labels, -1)
    valid = (total >= least) & (total < 1 + rounding) & (ops.min(labels, -1) >= 0)
    if not is_symbolic(valid) and not ops.all(valid):
        raise ValueError(
            f"The labels must be whole numbers from 0 to {classes - 1}, or rows of probabilities that sum "
            "to 1. Number the classes from 0, as Dataset.from_arrays does."
        )
    cross_entropy, divergence = loss_terms(labels, student, teacher, temperature)
    losses = alpha * cross_entropy + (1 - alpha) * divergence + ops.where(valid, 0.0, np.nan)
    return losses if per_sample else ops.mean(losses)


def loss_terms(
    targets: Tensor, student: Tensor, teacher: Tensor, temperature: Tensor
) -> tuple[Tensor, Tensor]:
    """Each sample's cross-entropy and τ²·KL, for one-hot or mixed `targets`."""
    log_p, log_q = ops.log_softmax(teacher / temperature), ops.log_softmax(student / temperature)
    gap = ops.where(ops.isinf(log_p), 0.0, log_p - log_q)  # 0·log 0 = 0
    divergence = temperature**2 * ops.sum(ops.exp(log_p) * gap, axis=-1)
    return -ops.sum(targets * ops.log_softmax(student), axis=-1), divergence


def _number(value: Tensor) -> object:
    """A scalar tensor's value, and anything else as it is."""
    return ops.convert_to_numpy(value).item() if hasattr(value, "shape") and not len(value.shape) else value
