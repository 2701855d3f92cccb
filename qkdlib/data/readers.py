"""Read NumPy and IDX files. Each header is checked before anything is allocated, and nothing unpickled."""

import gzip
import math
import re
import struct
import zipfile
from pathlib import Path
from typing import IO

import idx2numpy
import numpy as np

from .._support.files import reading
from .arrays import check_size

Arrays = dict[str, np.ndarray]  # x_train and y_train, and perhaps x_val, y_val, x_test and y_test

IDX_NAME = re.compile(r"(.*?)(train|t10k|test)[-_](images|labels)[-.]idx\d[-.]\w+(\.gz)?", re.IGNORECASE)
IDX_ITEM_BYTES = {0x08: 1, 0x09: 1, 0x0B: 2, 0x0C: 4, 0x0D: 4, 0x0E: 8}
NPZ_NAMES = {f"{a}_{part}": f"{a}_{part}" for a in "xy" for part in ("train", "val", "test")}
NPZ_NAMES |= {"x": "x_train", "y": "y_train", "images": "x_train", "labels": "y_train"}


def read_npy(path: Path) -> np.ndarray:
    """The array in a `.npy` file."""
    with reading(path, "a NumPy array"), path.open("rb") as file:
        return _read_array(file, path.stat().st_size)


def read_npz(path: Path) -> Arrays:
    """The inputs and labels in an `.npz` file, whatever the case of their names."""
    arrays = {}
    with reading(path, "an .npz archive"), zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        for name, member in zip(names, archive.infolist()):
            if key := NPZ_NAMES.get(name.lower()):
                if key in arrays:
                    raise ValueError(f"two of its arrays, {names}, could be {key}; keep one")
                with archive.open(member) as file:
                    arrays[key] = _read_array(file, member.file_size)
        if not arrays:
            raise ValueError(f"it holds {names}; name the inputs x or x_train, and the labels y or y_train")
    return arrays


def read_idx(path: Path) -> np.ndarray:
    """The array in an IDX file, gzipped or not."""
    with reading(path, "an IDX file"), path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        zero, code, rank = struct.unpack(">HBB", file.read(4).ljust(4, b"\0"))
        if zero or code not in IDX_ITEM_BYTES:
            raise ValueError("it does not start like one")
        shape = struct.unpack(f">{rank}I", file.read(4 * rank).ljust(4 * rank, b"\0"))
        check_size("its header", shape)
        file.seek(4 + 4 * rank + math.prod(shape) * IDX_ITEM_BYTES[code] - 1)
        if not file.read(1):
            raise ValueError(f"it is truncated: its header claims shape {shape}, more than it holds")
        file.seek(0)
        return idx2numpy.convert_from_file(file)


def idx_files(folder: Path) -> dict[str, Path]:
    """The IDX files in a folder, by the array that each holds."""
    matches = [match for path in sorted(folder.glob("[!.]*")) if (match := IDX_NAME.fullmatch(path.name))]
    if len(sets := sorted({match[1] for match in matches})) > 1:
        raise ValueError(f"{folder} holds several data sets, {sets}. Give each a folder of its own.")
    files: dict[str, Path] = {}
    for match in matches:
        array = "x" if match[3].lower() == "images" else "y"
        files.setdefault(f"{array}_{'train' if match[2].lower() == 'train' else 'test'}", folder / match[0])
    return files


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
