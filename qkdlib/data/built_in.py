"""MNIST and Fashion-MNIST: what the package embeds, and where the rest comes from."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Arrays
from .idx import idx_files, read_idx
from .readers import read_npz

ASSETS = Path(__file__).parents[1] / "assets"
BUILT_IN = {
    "mnist": tuple("0123456789"),
    "fashion-mnist": (
        *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
        *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    ),
}
DEFAULT_TRAIN, EMBEDDED_TRAIN, FULL_TRAIN = 10_000, 12_000, 60_000


def read_built_in(name: str, n_train: int) -> list[Any]:
    """The inputs and labels of the training, validation and test parts, in that order."""
    if n_train > FULL_TRAIN:
        raise ValueError(f"n_train is {n_train:,}, but {name} has {FULL_TRAIN:,} training images.")
    arrays = read_npz(ASSETS / f"{name}.npz")
    if n_train > EMBEDDED_TRAIN:
        full = _full_training_set(name)
        if (found := min(map(len, full.values()))) < n_train:
            raise ValueError(f"n_train is {n_train:,}, but this copy of {name} has only {found:,} images.")
        if not all(np.array_equal(full[key][:EMBEDDED_TRAIN], arrays[key]) for key in full):
            raise ValueError(f"The files for {name} hold other images. Give their folder as a path instead.")
        arrays |= full
    val = slice(DEFAULT_TRAIN, EMBEDDED_TRAIN) if n_train <= DEFAULT_TRAIN else slice(0)
    parts: list[Any] = []
    for source, rows in ("train", slice(n_train)), ("train", val), ("test", slice(None)):
        images, labels = arrays[f"x_{source}"][rows], arrays[f"y_{source}"][rows]
        parts += [np.divide(images[..., None], 255, dtype="float32"), labels.astype("int64")]
    return parts


def _full_training_set(name: str) -> Arrays:
    remedy = (
        f"Put train-images-idx3-ubyte.gz and train-labels-idx1-ubyte.gz in FOLDER/{name}/ and set "
        f"QKDLIB_DATA=FOLDER, or ask for at most {EMBEDDED_TRAIN:,} images."
    )
    if root := os.environ.get("QKDLIB_DATA"):
        files = idx_files(Path(root, name).expanduser())
        if not {"x_train", "y_train"} <= set(files):
            raise ValueError(f"QKDLIB_DATA is set, but {Path(root, name)} lacks the training files. {remedy}")
        return {key: read_idx(files[key]) for key in ("x_train", "y_train")}
    from ..backend import keras

    try:
        (images, labels), _ = getattr(keras.datasets, name.replace("-", "_")).load_data()
    except Exception as error:  # Keras raises a bare Exception when it cannot connect
        raise ValueError(f"Could not download {name}. {remedy}") from error
    return {"x_train": images, "y_train": labels}
