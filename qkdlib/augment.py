"""Random views of a batch, which teacher and student both see.

An augmentation maps (inputs, one-hot targets, a NumPy generator) to new inputs and targets.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._support.checks import one_of

Views = tuple[np.ndarray, np.ndarray]
Augmentation = Callable[[np.ndarray, np.ndarray, np.random.Generator], Views]


def shift(x: np.ndarray, targets: np.ndarray, rng: np.random.Generator, pixels: int = 1) -> Views:
    """Move each image by up to `pixels` along each axis, filling in with black."""
    if x.ndim != 4:
        raise ValueError(f"augment='shift' needs images (n, height, width, channels); got shape {x.shape}.")
    padded = np.pad(x, [(0, 0), (pixels, pixels), (pixels, pixels), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, x.shape[1:], axis=(1, 2, 3))
    down, right = rng.integers(2 * pixels + 1, size=(2, len(x)))
    return windows[np.arange(len(x)), down, right, 0], targets


def mixup(x: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> Views:
    """Blend each sample, and its label, with a uniformly random share of another."""
    partner, share = rng.permutation(len(x)), rng.random(len(x), "float32")
    x, targets = (a + share.reshape(-1, *[1] * (a.ndim - 1)) * (a[partner] - a) for a in (x, targets))
    return x, targets


AUGMENTATIONS: dict[str, Augmentation] = {
    "shift": shift,
    "mixup": mixup,
    "shift+mixup": lambda x, targets, rng: mixup(*shift(x, targets, rng), rng),
}


def augmentation(augment: str | Augmentation) -> Augmentation:
    """The augmentation of that name, or the function itself."""
    return augment if callable(augment) else AUGMENTATIONS[one_of("augment", augment, AUGMENTATIONS)]


def check_views(augment: str | Augmentation | None, data: Any = None, teacher: Any = None) -> None:
    """Refuse views that do not exist, that do not suit the data, or that the teacher could not see."""
    if augment is None:
        return
    view = augmentation(augment)
    if teacher and not teacher.function:
        raise ValueError(
            "With augment the teacher must see each view: give a model or a function, not logits."
        )
    if data and isinstance(augment, str):
        view(data.x_train[:1], np.ones((1, 1)), np.random.default_rng(0))
