"""The scale of pixels: which raw value is white, and so becomes 1."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .arrays import Arrays

SCALES = (255, 1023, 4095, 16_383, 65_535)  # 8, 10, 12, 14 and 16 bits
ROUNDING = 1e-3  # how far a resize or a change of colour space may leave [0, 1]


def scale_of(arrays: Mapping[Any, np.ndarray]) -> float:
    """The smallest scale that holds every one of these named arrays.

    >>> scale_of({"train": np.array([0, 4000]), "test": np.array([0, 200])})
    4095.0
    """
    return float(max(_least_scale(name, pixels) for name, pixels in arrays.items()))


def white_of(pixels: np.ndarray, scale: float | None) -> float:
    """What an array is divided by, in a data set of this scale or of an unknown one.

    Floats in [0, 1] are scaled already, and bytes end at 255 even among deeper images.
    """
    high, floats = pixels.max(), pixels.dtype.kind in "fb"
    if high < 1 + ROUNDING and (floats or scale == 1):
        return 1
    if pixels.dtype == np.uint8 or scale == 1:
        return 255
    return scale or (255 if high <= 255 or floats else 65_535)


def scaled(pixels: np.ndarray, white: float) -> np.ndarray:
    """Pixels as float32 in [0, 1]."""
    if white != 1:
        return np.divide(pixels, white, dtype="float32")
    return np.asarray(pixels if pixels.min() >= 0 and pixels.max() <= 1 else pixels.clip(0, 1), "float32")


def on_one_scale(parts: Arrays) -> tuple[Arrays, float]:
    """The parts of a data set in [0, 1], and their scale."""
    scale = scale_of({f"x_{part}": pixels for part, pixels in parts.items()})
    for part, pixels in parts.items():
        if scale > 1 and pixels.dtype.kind == "f" and pixels.max() == 1 and np.isin(pixels, (0, 1)).all():
            raise ValueError(
                f"x_{part} holds only 0.0 and 1.0, on a scale that could end at 1 or at {scale:,.0f}. "
                "Rescale every part to [0, 1]."
            )
    return {part: scaled(pixels, white_of(pixels, scale)) for part, pixels in parts.items()}, scale


def common_white(images: Iterable[np.ndarray], scale: float | None, name: str) -> float:
    """What each of these images would be divided by if it came alone, which must be the same for all."""
    whites = set()
    for image in images:
        if _least_scale(name, image) > (white := white_of(image, scale)):
            raise ValueError(
                f"The pixels of {name} reach {image.max():g}, but the model's end at {scale or white:g}. "
                "Rescale them as the training images were, to an array of floats in [0, 1]."
            )
        whites |= {white} if image.any() else set()  # black is black on any scale
    if len(whites) > 1:
        raise ValueError(
            f"In {name}, some images seem to end at {min(whites):g} and others at {max(whites):g}. "
            "Rescale them all to floats in [0, 1]."
        )
    return max(whites, default=1)


def _least_scale(name: Any, pixels: np.ndarray) -> int:
    low, high = float(pixels.min()), float(pixels.max())
    if low > -ROUNDING and high < 1 + ROUNDING:
        return 1
    if not (low >= 0 and (2 <= high <= 255 or (255 < high <= SCALES[-1] and high.is_integer()))):
        raise ValueError(
            f"The pixels of {name} run from {low:.6g} to {high:.6g}. Rescale them to [0, 1] or [0, 255]."
        )
    return next(scale for scale in SCALES if high <= scale)
