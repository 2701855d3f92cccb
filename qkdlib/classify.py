"""What `qkdlib predict` does: name the class of each image or row."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from . import defaults
from .backend import keras
from .data.arrays import as_inputs
from .data.images import image_files, read_images
from .data.readers import read_npy, read_npz
from .inference import predict
from .models.saving import class_names_of


def classify(model: keras.Model, paths: Sequence[Path]) -> pd.DataFrame:
    """One row for each input: its `class`, that class's `probability`, the `trace`, and any `warning`.

    Each path is an image, a folder of images, a `.npy` array of one or more samples, or an `.npz`.
    """
    shape: tuple = tuple(getattr(model, "input_shape", (None, None)))[1:]
    if not shape or None in shape:
        raise ValueError(
            "The model does not state the shape of its inputs. Start it with keras.Input(shape)."
        )
    sources, stacks = zip(*(_read(path, shape) for path in paths))
    outputs, trace = predict(model, np.concatenate(stacks))
    if outputs.ndim != 2 or outputs.shape[1] < 2 or not np.isfinite(outputs).all():
        raise ValueError(
            "The model must give one finite logit for each class. Check it, and the inputs' scale."
        )
    softened = outputs.min() >= 0 and np.allclose(outputs.sum(1), 1, atol=1e-5)  # it ends in a softmax
    names = np.array(class_names_of(model) or range(outputs.shape[1]), str)
    return pd.DataFrame(
        {
            "input": [name for source in sources for name in source],
            "class": names[outputs.argmax(1)],
            "probability": (outputs if softened else special.softmax(outputs, 1)).max(1),
            "trace": trace,
            "warning": np.where(trace < defaults.TRUSTED_TRACE, "not physical", ""),
        }
    )


def _read(path: Path, shape: tuple[int, ...]) -> tuple[list[str], np.ndarray]:
    """A name for each sample at `path`, and the samples in the model's shape."""
    if not path.exists():
        raise ValueError(f"There is no file or folder {path}.")
    if path.suffix.lower() not in (".npy", ".npz"):
        files = image_files(path) if path.is_dir() else [path]
        if len(shape) != 3:
            raise ValueError(f"The model takes rows of shape {shape}, not images. Give it a .npy file.")
        if not files:
            raise ValueError(f"There are no images in {path}.")
        return [str(file) for file in files], read_images(files, shape)
    arrays = read_npz(path) if path.suffix.lower() == ".npz" else {"x_test": read_npy(path)}
    if (array := arrays.get("x_test", arrays.get("x_train"))) is None:
        raise ValueError(f"{path} holds no inputs. Name them x or x_test.")
    forms = [shape, shape[:-1]] if shape[-1] == 1 else [shape]  # the axis of a lone channel is optional
    array = array[None] if array.shape in forms and array.shape[1:] not in forms else array
    if array.shape[1:] not in [*forms, (math.prod(shape),)]:
        raise ValueError(f"The model takes samples of shape {shape}, but {path} has shape {array.shape}.")
    return [f"{path}[{k}]" for k in range(len(array))], as_inputs(array.reshape(-1, *shape), str(path))
