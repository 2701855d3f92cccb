"""Read IDX files, as MNIST's are. Each header is checked before anything is allocated."""

import gzip
import math
import re
import struct
from pathlib import Path

import idx2numpy
import numpy as np

from .._support.files import reading
from .arrays import PARTS, check_size

IDX = re.compile(r"[-_.]idx\d[-.]", re.IGNORECASE)
NAME = re.compile(rf"(.*?)({'|'.join(PARTS)})[-_](images|labels){IDX.pattern}\w+(\.gz)?", re.IGNORECASE)
ITEM_BYTES = {0x08: 1, 0x09: 1, 0x0B: 2, 0x0C: 4, 0x0D: 4, 0x0E: 8}


def read_idx(path: Path) -> np.ndarray:
    """The array in an IDX file, gzipped or not."""
    with reading(path, "an IDX file"), path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        zero, code, rank = struct.unpack(">HBB", file.read(4).ljust(4, b"\0"))
        if zero or code not in ITEM_BYTES:
            raise ValueError("it does not start like one")
        shape = struct.unpack(f">{rank}I", file.read(4 * rank).ljust(4 * rank, b"\0"))
        check_size("its header", shape)
        file.seek(4 + 4 * rank + math.prod(shape) * ITEM_BYTES[code] - 1)
        if not file.read(1):
            raise ValueError(f"it is truncated: its header claims shape {shape}, more than it holds")
        file.seek(0)
        return idx2numpy.convert_from_file(file)


def idx_files(folder: Path) -> dict[str, Path]:
    """The IDX files in a folder, or in subfolders named like them, by the array that each holds."""
    entries = [path for path in sorted(folder.glob("[!.]*")) if IDX.search(path.name)]
    paths = [file for path in entries for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path])]
    matches = {path: NAME.fullmatch(path.name) for path in paths if IDX.search(path.name)}
    if len(sets := sorted({match[1] for match in matches.values() if match})) > 1:
        raise ValueError(f"{folder} holds several data sets, {sets}. Give each a folder of its own.")
    files: dict[str, Path] = {}
    for path, match in matches.items():
        if not match:
            raise ValueError(f"{path} is not named like train-images-idx3-ubyte. Rename it, or move it out.")
        key = f"{'x' if match[3].lower() == 'images' else 'y'}_{PARTS[match[2].lower()]}"
        first = files.setdefault(key, path)
        if first != path and not np.array_equal(read_idx(first), read_idx(path)):
            raise ValueError(f"{first} and {path} differ, and either could be {key}. Keep one.")
    return files
