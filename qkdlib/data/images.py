"""Read image files, and folders of them with one subfolder for each class."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from .._support.checks import whole_number
from .._support.files import reading
from .arrays import check_inputs_size

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # Pillow hands some others to outside programs
LONGEST_SIDE = 64  # a dense front end gains little from more pixels
PARTS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def image_files(folder: Path) -> list[Path]:
    """The images at any depth in a folder, sorted, without hidden files or anything else."""
    paths = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file())
    return sorted(path for path in paths if not any(map(_is_hidden, path.relative_to(folder).parts)))


def read_image_folder(folder: Path, size: int | tuple[int, int] | None = None) -> dict[str, np.ndarray]:
    """x_train and y_train from folder/CLASS/, or each part's from folder/train/CLASS/ and its siblings."""
    parts = {PARTS[path.name.lower()]: path for path in _subfolders(folder) if path.name.lower() in PARTS}
    if "train" not in parts or not _labelled_files(parts["train"]):  # "train" can be a class of vehicle
        parts = {"train": folder}
    labelled = {part: _labelled_files(path) for part, path in parts.items()}
    for part, files in labelled.items():
        if not files:
            raise ValueError(
                f"{parts[part]} has no IDX files, and no subfolders of images, one for each class."
            )
    shape = _common_shape([path for files in labelled.values() for path in files], size)
    arrays = {}
    for part, files in labelled.items():
        paths = list(files)
        paths = [paths[k] for k in np.random.default_rng(0).permutation(len(paths))]  # for n_train's sake
        arrays[f"x_{part}"] = read_images(paths, shape)
        arrays[f"y_{part}"] = np.array([files[path] for path in paths])
    return arrays


def read_images(paths: Sequence[Path], shape: Sequence[int]) -> np.ndarray:
    """Images in [0, 1], each upright and stretched to `shape`: (height, width, 1 or 3)."""
    height, width, channels = shape
    if channels not in (1, 3):
        raise ValueError(f"Image files give 1 or 3 channels, not {channels}. Pass an array instead.")
    check_inputs_size("The stack of images", (len(paths), *shape))
    stack = np.empty((len(paths), *shape), "float32")
    for k, path in enumerate(paths):
        with _opened(path) as opened:
            image = _eight_bit(ImageOps.exif_transpose(opened)).convert("L" if channels == 1 else "RGB")
            stack[k] = np.reshape(np.asarray(image.resize((width, height))), shape)
    stack /= 255
    return stack


def _common_shape(paths: Sequence[Path], size: int | tuple[int, int] | None) -> tuple[int, int, int]:
    """The commonest size, shrunk if it is large; grey only if every image is."""
    sizes: Counter[tuple[int, int]] = Counter()
    channels = 1
    for path in paths:
        with _opened(path) as image:
            on_its_side = image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
            sizes[image.size if on_its_side else (image.height, image.width)] += 1
            channels = channels if Image.getmodebase(image.mode) == "L" else 3
    if size is None:
        commonest = sizes.most_common(1)[0][0]
        height, width = (max(1, round(side * min(1, LONGEST_SIDE / max(commonest)))) for side in commonest)
    else:
        height, width = (whole_number("image_size", side) for side in np.broadcast_to(size, 2).tolist())
    return height, width, channels


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion would clip 16-bit pixels, and show what hides under transparent ones."""
    if image.mode.startswith("I"):
        return Image.fromarray((np.asarray(image).clip(0, 65_535) // 257).astype("uint8"))
    if image.mode == "F":
        raise ValueError("its pixels are floats, of no known scale; use Dataset.from_arrays")
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with reading(path, "an image"), warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        with Image.open(path, formats=FORMATS) as image:
            yield image


def _labelled_files(folder: Path) -> dict[Path, str]:
    return {path: subfolder.name for subfolder in _subfolders(folder) for path in image_files(subfolder)}


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_hidden(path.name))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"
