"""What `qkdlib predict` does: name the class of each image or row."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from . import defaults
from .backend import keras
from .data.arrays import as_inputs
from .data.columns import Column, encode, from_text
from .data.folders import files_in, passed_over
from .data.images import is_image, read_images
from .data.pixels import common_white, scaled
from .data.readers import read_npy, read_npz
from .data.tables import SUFFIXES, read_table
from .inference import predict
from .models.saving import class_names_of, head_of


def classify(model: keras.Model, paths: Sequence[Path]) -> pd.DataFrame:
    """One row for each input: its `class`, that class's `probability`, the `trace`, and any `warning`.

    Each path is an image, a folder of images, a table, a `.npy` array of one or more samples, or an `.npz`.
    Pixels are read on the scale of the model's training data, and a table's columns by their names.
    """
    shape: tuple = tuple(getattr(model, "input_shape", (None, None)))[1:]
    if not shape or None in shape:
        raise ValueError(
            "The model does not state the shape of its inputs. Start it with keras.Input(shape)."
        )
    scale, columns = (head.pixel_scale, from_text(head.columns)) if (head := head_of(model)) else (None, ())
    sources, stacks, others = zip(*(_read(Path(path), shape, scale, columns) for path in paths))
    if note := passed_over([file for files in others for file in files]):
        warnings.warn(note, stacklevel=2)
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


def _read(
    path: Path, shape: tuple[int, ...], scale: float | None, columns: Sequence[Column]
) -> tuple[list[str], np.ndarray, list[Path]]:
    """A name for each sample at `path`, the samples in the model's shape, and the files passed over."""
    if not path.exists():
        raise ValueError(f"There is no file or folder {path}.")
    if path.is_file() and path.suffix.lower() in SUFFIXES:
        if not columns:
            raise ValueError(
                f"The model was not trained on named columns, so cannot read {path}. Give it a .npy."
            )
        texts = [column.name for column in columns if column.kind == "text"]
        table = read_table(path, [column.name for column in columns], texts)
        return [f"{path}:{line}" for line in table.index], encode(columns, table, "float64", str(path)), []
    if path.is_dir() or path.suffix.lower() not in (".npy", ".npz"):
        found = {file: is_image(file) for file in files_in(path)} if path.is_dir() else {path: True}
        files, others = [file for file in found if found[file]], [file for file in found if not found[file]]
        if len(shape) != 3:
            raise ValueError(f"The model takes rows of shape {shape}, not images. Give it a table or a .npy.")
        if not files:
            raise ValueError(f"There are no images in {path}.")
        images, ranges = read_images(files, shape)
        for file, image, extremes in zip(files, images, ranges):
            image[:] = scaled(image, common_white([extremes], scale, str(file)))
        return [str(file) for file in files], images, others
    arrays = read_npz(path) if path.suffix.lower() == ".npz" else {"x_test": read_npy(path)}
    if (array := arrays.get("x_test", arrays.get("x_train"))) is None:
        raise ValueError(f"{path} holds no inputs. Name them x or x_test.")
    forms = [shape, shape[:-1]] if shape[-1] == 1 else [shape]  # the axis of a lone channel is optional
    array = array[None] if array.shape in forms and array.shape[1:] not in forms else array
    if array.shape[1:] not in [*forms, (math.prod(shape),)]:
        raise ValueError(f"The model takes samples of shape {shape}, but {path} has shape {array.shape}.")
    x = as_inputs(array.reshape(-1, *shape), str(path))
    x = x.astype("float64") if x.ndim == 2 else scaled(x, common_white(x, scale, str(path)))
    return [f"{path}[{k}]" for k in range(len(x))], x, []
