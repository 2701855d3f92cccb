"""Read image files as a viewer shows them, with all their grey levels."""

import re
import sys
import threading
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

# Pillow hands the first three to outside programs (IPTC can wrap EPS), and only recognises the others.
BARRED = ("EPS", "IPTC", "WMF", "BUFR", "GRIB", "HDF5", "MPEG")
MAX_PIXELS = 250_000_000
DRAFT_PIXELS = 89_478_485  # Pillow's own limit. A larger JPEG is shrunk while it is decoded.
LONGEST_SIDE = 64  # a dense front end gains little from more pixels
BYTE = np.array([0, 255], "uint8")
_pillow_limit = threading.RLock()


def is_image(path: Path) -> bool:
    """Whether a file's suffix or contents say so. A damaged image is one, and is refused when read."""
    if Image.registered_extensions().get(path.suffix.lower()) in _formats():
        return True
    try:
        with _opened(path):
            return True
    except ValueError as error:
        return isinstance(error.__cause__, OverflowError)


def common_shape(paths: Sequence[Path], size: int | tuple[int, int] | None) -> tuple[int, int, int]:
    """The commonest size, shrunk if it is large; grey only if every image is."""
    sizes: Counter[tuple[int, int]] = Counter()
    channels = 1
    for path in paths:
        with _opened(path) as image:
            if image.format == "TIFF" and ExifTags.Base.Orientation in image.getexif():
                image.load()  # which turns a TIFF and drops its tag; the size before that varies with Pillow
            on_its_side = image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
            sizes[image.size if on_its_side else (image.height, image.width)] += 1
            channels = channels if Image.getmodebase(image.mode) == "L" else 3
    if size is None:
        commonest = sizes.most_common(1)[0][0]
        height, width = (max(1, round(side * min(1, LONGEST_SIDE / max(commonest)))) for side in commonest)
    else:
        height, width = (whole_number("image_size", side) for side in np.broadcast_to(size, 2).tolist())
    return height, width, channels


def read_images(paths: Sequence[Path], shape: Sequence[int]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Raw pixels, upright and stretched to `shape`, (height, width, 1 or 3); and each file's range."""
    height, width, channels = shape
    if channels not in (1, 3):
        raise ValueError(f"Image files give 1 or 3 channels, not {channels}. Pass an array instead.")
    check_inputs_size("The stack of images", (len(paths), *shape))
    stack, ranges, mode = np.empty((len(paths), *shape), "float32"), [], "L" if channels == 1 else "RGB"
    for k, path in enumerate(paths):
        with _opened(path) as image:
            if image.format not in ("MPO", "PSD") and getattr(
                image, "is_animated", False
            ):  # previews, layers
                raise ValueError("it has several frames; save each one that you want as a file of its own")
            if image.width * image.height > DRAFT_PIXELS:
                image.draft(None, (max(height, width),) * 2)
            if (deep := _deep_pixels(image, path)) is None:
                ImageOps.exif_transpose(image, in_place=True)
                if image.has_transparency_data:  # or what hides under the transparent pixels would show
                    image = Image.alpha_composite(
                        Image.new("RGBA", image.size, "white"), image.convert("RGBA")
                    )
                image = image if image.mode == mode else image.convert(mode)
                stack[k] = np.reshape(np.asarray(image.resize((width, height))), shape)
                ranges.append(BYTE)
            else:
                ranges.append(np.array([deep.min(), deep.max()]))
                deep = deep @ [[0.299], [0.587], [0.114]] if deep.shape[2] > channels else deep
                bands = [Image.fromarray(band.astype("float32")) for band in np.moveaxis(deep, 2, 0)]
                stack[k] = np.dstack([np.asarray(band.resize((width, height))) for band in bands])
                stack[k] = stack[k].clip(*ranges[-1])  # the resize overshoots at edges
    return stack, ranges


def _deep_pixels(image: Image.Image, path: Path) -> np.ndarray | None:
    """An image of more than 8 bits as an upright array (height, width, 1 or 3); otherwise None."""
    if image.mode[0] in "IF":
        return np.atleast_3d(np.asarray(ImageOps.exif_transpose(image)))
    if not (layout := re.search(r"(\w+);16([BLN])", str(getattr(image, "tile", "")))):
        return None
    if layout[1] not in ("RGB", "RGBA", "RGBX"):
        raise ValueError(f"Pillow loses half the bits of 16-bit {layout[1]}; save it as plain grey or RGB")
    # Pillow keeps each value's high byte. Told the opposite byte order, it keeps the low one.
    order = sys.byteorder[0].upper() if layout[2] == "N" else layout[2]
    swapped = f"{layout[1]};16{'L' if order == 'B' else 'B'}"
    with _opened(path) as again:
        tiles = again.tile  # type: ignore[attr-defined]
        for k, (*head, args) in enumerate(tiles):  # named tuples from Pillow 11
            args = swapped if isinstance(args, str) else (swapped, *args[1:])
            tiles[k] = getattr(tiles[k], "_make", tuple)((*head, args))
        high, low = (np.asarray(ImageOps.exif_transpose(each), "uint16") for each in (image, again))
    pixels = 256 * high + low
    opacity = pixels[..., 3:] / np.float32(65_535) if image.mode == "RGBA" else 1
    return np.rint(opacity * pixels[..., :3] + (1 - opacity) * 65_535).astype("uint16")


def _formats() -> list[str]:
    Image.init()
    return ["PNG", "JPEG", *(name for name in Image.ID if name not in BARRED)]  # the commonest first


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    # Given a path, Pillow maps an uncompressed TIFF into memory, which scrambles one that lies on its side.
    with reading(path, "an image"), path.open("rb") as file, _pillow_limit, warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield Image.open(file, formats=_formats())
        except (Image.DecompressionBombWarning, Image.DecompressionBombError):
            raise OverflowError(f"it is past the limit of {MAX_PIXELS:,} pixels; shrink it") from None
        except Image.UnidentifiedImageError:
            raise ValueError("it is damaged, or in a format that is not read; convert or remove it") from None
        finally:
            Image.MAX_IMAGE_PIXELS = before
