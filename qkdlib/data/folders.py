"""Read a folder: which of its files are data, and the part and class of each."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from .arrays import PARTS, Arrays
from .idx import IDX, idx_files, read_idx
from .images import common_shape, is_image, read_images
from .pixels import common_white, scale_of, white_of

PART = re.compile(rf"(?:.*[^a-z])?({'|'.join(PARTS)})[^a-z]*(?:set|data|dataset|images?|imgs?)?[^a-z]*")
LITTER = re.compile(r"\..*|__MACOSX|@eaDir|Thumbs\.db|desktop\.ini|Icon\r|.*:Zone\.Identifier", re.IGNORECASE)
RUN = re.compile(r"settings\.json|learning-curves\.png|.*\.(keras|csv)")
SWEEP = re.compile(r"results\.csv|histories\.csv")
UNREADABLE = (".heic", ".heif", ".avif", ".jxl", ".dcm", ".svg", ".eps", ".npy")  # pictures, most likely
NO_CLASS = ("images", "unknown", "unlabeled", "unlabelled")  # a lone subfolder of test/

Groups = dict[Path, list[Path]]  # the images in each subfolder, at any depth


def read_folder(folder: Path, size: int | tuple[int, int] | None) -> tuple[Arrays, float | None, str]:
    """A folder's arrays; their pixels' scale, if already divided by it; and a note on what went unused."""
    idx, files = idx_files(folder), list(files_in(folder))
    images = [file for file in files if is_image(file)]
    groups = _groups(folder, images)
    if idx:
        if size is not None:
            raise ValueError("image_size is only for a folder of image files. Leave it out.")
        if groups:
            raise ValueError(f"{folder} holds both IDX files and images, in {min(groups)}. Move one out.")
        unused = [file for file in files if not all(map(IDX.search, file.relative_to(folder).parts))]
        return {key: read_idx(file) for key, file in idx.items()}, None, passed_over(unused)

    others, labelled, notes = sorted(set(files) - set(images)), {}, []
    known, roots = set(groups), [folder]
    for part, root in _parts(folder, groups).items():
        inside = groups.get(root, images)
        if root != folder and list(_groups(root, inside)) == [root / root.name]:  # as archives often unpack
            root = root / root.name
        classes = _groups(root, inside)
        if part == "test" and len(classes) < 2 and all(path.name.lower() in NO_CLASS for path in classes):
            notes.append(f"{root} has no classes, so the test set is split off the training images.")
        elif not classes:
            raise ValueError(f"{root} has no IDX files, and no subfolders of images, one for each class.")
        else:
            labelled[part] = {image: path.name for path, held in classes.items() for image in held}
        known |= {root, *classes}
        roots.append(root)
    for root in dict.fromkeys(roots):
        for path, held in _groups(root, others).items():
            if path not in known and any(file.suffix.lower() in UNREADABLE for file in held):
                raise ValueError(f"Pillow can read nothing in {path}. Convert its files, or move it out.")
        empty = [path for path in sorted(root.glob("[!.]*")) if path.is_dir() and not any(path.iterdir())]
        notes += [f"{path} is empty." for path in empty if path.name != "runs"]  # a sweep's, just begun
    unlabelled = sorted(set(images).difference(*labelled.values()))
    notes += [passed_over(unlabelled, "image(s) outside the class folders"), passed_over(others)]
    return *_arrays(labelled, size), " ".join(filter(None, notes))


def files_in(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The files at any depth, sorted, following links; not hidden ones, nor the results of qkdlib's runs."""
    if folder.resolve() in above:
        raise ValueError(f"{folder} links to a folder that holds it. Remove the link.")
    settings = folder / "settings.json"
    run, sweep = settings.is_file() and b'"digest"' in settings.read_bytes(), (folder / "runs").is_dir()
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if LITTER.fullmatch(path.name):
            continue
        if path.is_dir():
            yield from files_in(path, (*above, folder.resolve()))
        elif not (
            (run and RUN.fullmatch(path.name))
            or (sweep and SWEEP.fullmatch(path.name))
            or (folder.name == "runs" and path.suffix in (".json", ".keras", ".csv"))
        ):
            yield path


def passed_over(files: Sequence[Path], kind: str = "other file(s)") -> str:
    """A sentence that counts these files, if there are any."""
    return f"Passed over {len(files):,} {kind}, such as {files[0]}." if files else ""


def _parts(folder: Path, groups: Groups) -> dict[str, Path]:
    """The folder of each part, which is `folder` itself if its subfolders are classes."""
    named = {path: PARTS[match[1]] for path in groups if (match := PART.fullmatch(path.name.lower()))}
    below = {path: {child.name for child in _groups(path, held)} for path, held in groups.items()}
    remedy = "Name the parts train, val and test, each with a subfolder for every class"
    if any(part == "train" and below[path] for path, part in named.items()):  # else "train" is a vehicle
        parts: dict[str, Path] = {}
        for path in groups:
            if path not in named:
                raise ValueError(f"{path} holds images, but is no known part. {remedy}, or move it out.")
            if (first := parts.setdefault(named[path], path)) != path:
                raise ValueError(f"Both {first} and {path} could be the {named[path]} part. Keep one.")
        return parts
    if len(groups) == 1 and any(below.values()):
        raise ValueError(f"{folder} has only one class, or wraps the data. Give {min(groups)} if it does.")
    nested = [path for path in groups if len(below[path]) > 1]
    for a, b in itertools.chain(itertools.combinations(nested, 2), itertools.combinations(named, 2)):
        if len(below[a] & below[b]) > 1 or (a in named and b in named and named[a] != named[b]):
            raise ValueError(
                f"{a} and {b} look like parts, not classes. {remedy}; "
                "or, if they are classes, move them all into a folder named train."
            )
    return {"train": folder}


def _arrays(labelled: dict[str, dict[Path, str]], size: int | tuple[int, int] | None) -> tuple[Arrays, float]:
    shape = common_shape([path for files in labelled.values() for path in files], size)
    arrays, images, ranges = {}, dict[Path, np.ndarray](), dict[Path, np.ndarray]()
    for part, files in labelled.items():
        paths = list(files)
        paths = [paths[k] for k in np.random.default_rng(0).permutation(len(paths))]  # for n_train's sake
        arrays[f"x_{part}"], extremes = read_images(paths, shape)
        arrays[f"y_{part}"] = np.array([files[path] for path in paths])
        images |= dict(zip(paths, arrays[f"x_{part}"]))
        ranges |= dict(zip(paths, extremes))
    scale = scale_of(ranges)
    common_white((pair for pair in ranges.values() if pair.dtype.kind == "f"), scale, "the files of floats")
    for path, image in images.items():
        image /= white_of(ranges[path], scale)
    return arrays, scale


def _groups(folder: Path, files: Sequence[Path]) -> Groups:
    depth, groups = len(folder.parts), dict[str, list[Path]]()
    for file in files:
        if len(file.parts) > depth + 1 and file.parts[:depth] == folder.parts:
            groups.setdefault(file.parts[depth], []).append(file)
    return {folder / name: held for name, held in groups.items()}
