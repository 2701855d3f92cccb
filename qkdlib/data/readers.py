"""Read NumPy files. Each header is checked before anything is allocated, and nothing is unpickled."""

import math
import re
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from .._support.files import reading
from .arrays import PARTS, Arrays, check_size

NAMES = {  # in lower case and without separators: X_valid, trainX and test_images are all here
    name: f"{array}_{part}"
    for array, words in {"x": ("x", "images"), "y": ("y", "labels")}.items()
    for word in words
    for spelling, part in (PARTS | {"": "train"}).items()
    for name in (word + spelling, spelling + word)
}


def read_npy(path: Path) -> np.ndarray:
    """The array in a `.npy` file."""
    with reading(path, "a NumPy array"), path.open("rb") as file:
        return _read_array(file, path.stat().st_size)


def read_npz(path: Path) -> Arrays:
    """Every array in an `.npz` file, each of which must be the inputs or the labels of one part."""
    arrays = {}
    with reading(path, "an .npz archive"), zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        for name, member in zip(names, archive.infolist()):
            if not (key := NAMES.get(re.sub(r"[-_ ]", "", name.lower()))):
                raise ValueError(
                    f"its array {name!r} would go unused; leave it out, or name it x or y, "
                    "with _train, _val or _test if there are parts"
                )
            if key in arrays:
                raise ValueError(f"two of its arrays, {names}, could be {key}; keep one")
            with archive.open(member) as file:
                arrays[key] = _read_array(file, member.file_size)
    return arrays


def _read_array(file: IO[bytes], size: int) -> np.ndarray:
    npy = np.lib.format
    header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = header(file)
    if dtype.hasobject:
        raise ValueError(
            "it holds pickled objects, which can run code; save numbers, or text as .astype(str)"
        )
    check_size("its header", shape)
    if math.prod(shape) * dtype.itemsize > size - file.tell():
        raise ValueError(f"it is truncated: its header claims shape {shape}, more than it holds")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
