"""Read files with clear errors, and write them whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library's reader raises on a damaged file into one line that names the file."""
    if not path.is_file():
        raise ValueError(f"There is no file {path}.")
    try:
        yield
    except Exception as error:  # zip, zlib, HDF5, JSON and each image format have errors of their own
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise ValueError(f"Cannot read {path} as {kind}: {cause}.") from error


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Give a draft to write to, which takes the place of `path` only if the block finishes."""
    path = Path(path)
    draft = path.with_name(f".{path.stem}-{os.getpid()}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
