"""Feed the compiled loop: one shuffled epoch at a time, in stacks of batches."""

import math
from collections.abc import Iterator

import numpy as np

from ..augment import Augmentation
from ..backend import tf
from ..data import Dataset
from ..teachers import Teacher


class Batches:
    """Every stack has one shape, so the compiled loop depends on no data set's length."""

    def __init__(self, data: Dataset, guide: Teacher | None, view: Augmentation | None, size: int) -> None:
        self.x, self.y = np.ascontiguousarray(data.x_train, "float32"), data.y_train
        self.guide, self.view, self.size = guide, view, size
        self.one_hot = np.eye(len(data.class_names), dtype="float32")
        self.depth = int(np.clip(2**21 // (size * self.x[0].size), 1, 128))
        shapes = self.x.shape[1:], self.one_hot.shape[1:], self.one_hot.shape[1:]
        self.stacks = [*(_aligned(self.depth, size, *shape) for shape in shapes), _aligned(self.depth)]

    def epoch(self, rates: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[tuple, int]]:
        """Stacks of inputs, targets, teacher's logits and rates, and how many of their batches count.

        The last batch is filled up from the start of the epoch. Each stack overwrites the one before.
        """
        order = np.resize(rng.permutation(len(self.x)), (len(rates), self.size))
        for start in range(0, len(order), self.depth):
            index = order[start : start + self.depth].ravel()
            x, targets, logits = (
                stack.reshape(-1, *stack.shape[2:])[: len(index)] for stack in self.stacks[:3]
            )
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
            self.stacks[3][:count] = rates[start : start + count]
            yield (
                tuple(tf.experimental.dlpack.from_dlpack(stack.__dlpack__()) for stack in self.stacks),
                count,
            )


def _aligned(*shape: int) -> np.ndarray:
    """Zeros that start at a multiple of 64 bytes, which TensorFlow can read without a copy."""
    space = np.zeros(math.prod(shape) + 16, "float32")
    return space[-space.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)
