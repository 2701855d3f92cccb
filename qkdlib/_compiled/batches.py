"""Feed the compiled loop: one shuffled epoch at a time, in stacks of batches."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..backend import tf
from ..data import Dataset
from .steps import Batch


class Batches:
    """Every stack has one shape, so the compiled loop depends on no data set's length."""

    def __init__(self, data: Dataset, guide: Any, view: Callable | None, size: int, dtype: str) -> None:
        self.x, self.y = np.ascontiguousarray(data.x_train, dtype), data.y_train
        self.guide, self.view, self.size, classes = guide, view, size, len(data.class_names)
        self.one_hot = np.eye(classes + 1, classes, dtype="float32")  # the label −1 gets a row of zeros
        self.depth = int(np.clip(2**23 // (size * self.x[0].size), 1, 128))
        x = _aligned((self.depth, size, *self.x.shape[1:]), dtype)
        widths = classes, guide.logits.shape[1] if guide else classes
        self.stack = Batch(
            x,
            _aligned((self.depth, size, widths[0])),
            _aligned((self.depth, size, widths[1])),
            _aligned((self.depth,)),
        )

    def epoch(self, rates: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[Batch, int]]:
        """Stacks of inputs, targets, teacher's logits and rates, and how many of their batches count.

        The last batch is filled up from the start of the epoch. Each stack overwrites the one before.
        """
        order = np.resize(rng.permutation(len(self.x)), (len(rates), self.size))
        for start in range(0, len(order), self.depth):
            index = order[start : start + self.depth].ravel()
            x, targets, logits = (part.reshape(-1, *part.shape[2:])[: len(index)] for part in self.stack[:-1])
            np.take(self.x, index, axis=0, out=x, mode="clip")  # any other mode makes a copy first
            targets[:] = self.one_hot[self.y[index]]
            if self.view:
                viewed, targets[:] = self.view(x, targets, rng)
                if np.shape(viewed) != x.shape:
                    raise ValueError(f"augment must keep the shape {x.shape}; it gave {np.shape(viewed)}.")
                x[:] = viewed
            if self.view and self.guide and self.guide.function:
                logits[:] = self.guide.function(x.copy())  # it may rescale in place
            elif self.guide:  # without one, the logits have no weight in the loss
                logits[:] = self.guide.logits[index]
            count = len(index) // self.size
            self.stack.rate[:count] = rates[start : start + count]
            yield (
                Batch(*(tf.experimental.dlpack.from_dlpack(part.__dlpack__()) for part in self.stack)),
                count,
            )


def _aligned(shape: tuple, dtype: str = "float32") -> np.ndarray:
    """Zeros that start at a multiple of 64 bytes, which TensorFlow can read without a copy."""
    space = np.zeros(math.prod(shape) + 64, dtype)
    return space[-space.ctypes.data % 64 // space.itemsize :][: math.prod(shape)].reshape(shape)
