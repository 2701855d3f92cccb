"""Rebuild the embedded data from the original IDX files: python scripts/embed_data.py FOLDER [OUT]"""

import argparse
from pathlib import Path

import numpy as np

from qkdlib.data.built_in import ASSETS, BUILT_IN, EMBEDDED_TRAIN
from qkdlib.data.idx import idx_files, read_idx

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="holds mnist/ and fashion-mnist/, with four IDX files each")
parser.add_argument("out", type=Path, nargs="?", default=ASSETS)
arguments = parser.parse_args()

rows = {"x_train": EMBEDDED_TRAIN, "y_train": EMBEDDED_TRAIN, "x_test": None, "y_test": None}
for name in BUILT_IN:
    files = idx_files(arguments.folder / name)
    if set(files) != set(rows):
        parser.error(f"{arguments.folder / name} must hold the four IDX files")
    arrays = {key: read_idx(files[key])[:count] for key, count in rows.items()}
    np.savez_compressed(arguments.out / f"{name}.npz", **arrays)
    print(name, {key: array.shape for key, array in arrays.items()})
