"""The distillation loss."""

import numbers

from .._support.checks import between, positive
from ..backend import Tensor, ops


def distillation_loss(
    labels: Tensor, student_logits: Tensor, teacher_logits: Tensor, *, alpha: float, temperature: float
) -> Tensor:
    """α·CE + (1 − α)·τ²·KL(teacher ‖ student), the mean over the batch.

    CE is the cross-entropy of the student with the labels. KL compares the two softmaxes after
    dividing both sets of logits by τ.

    Args:
        labels: Class numbers, shape (batch,), or one row of probabilities per sample.
        student_logits: Shape (batch, classes).
        teacher_logits: Shape (batch, classes).
        alpha: The weight α of the labels, from 0 to 1.
        temperature: τ, above 0.

    >>> loss = distillation_loss([0], [[0.0, 0.0]], [[0.0, 0.0]], alpha=0.5, temperature=4.0)
    >>> round(float(loss), 4)  # ½ ln 2
    0.3466
    """
    if isinstance(alpha, numbers.Real):
        between("alpha", alpha, 0, 1)
    if isinstance(temperature, numbers.Real):
        positive("temperature", temperature)
    student, teacher = (ops.convert_to_tensor(z, "float32") for z in (student_logits, teacher_logits))
    labels = ops.convert_to_tensor(labels, "float32")
    if labels.shape[-1] != student.shape[-1] or len(labels.shape) < len(student.shape):
        labels = ops.one_hot(ops.cast(ops.reshape(labels, (-1,)), "int32"), student.shape[-1])
    shapes = [tuple(tensor.shape) for tensor in (labels, student, teacher)]
    if any(len(set(sizes) - {None}) > 1 for sizes in zip(*shapes)):
        raise ValueError(f"The labels and both logits must agree in samples and classes; got {shapes}.")
    return loss_terms(labels, student, teacher, alpha, temperature)[0]


def loss_terms(
    targets: Tensor, student: Tensor, teacher: Tensor, alpha: Tensor, temperature: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The whole loss, its cross-entropy, and its τ²·KL, for one-hot or mixed `targets`."""
    cross_entropy = -ops.mean(ops.sum(targets * ops.log_softmax(student), axis=-1))
    log_p, log_q = ops.log_softmax(teacher / temperature), ops.log_softmax(student / temperature)
    gap = ops.where(ops.isinf(log_p), 0.0, log_p - log_q)  # 0·log 0 = 0
    divergence = temperature**2 * ops.mean(ops.sum(ops.exp(log_p) * gap, axis=-1))
    return alpha * cross_entropy + (1 - alpha) * divergence, cross_entropy, divergence
