"""Make the stored results that are missing or stale; or, whatever their state, those named as arguments.

A TOML file in book/experiments is a sweep, and a Python file stores its own table. Each experiment has a
process and a core of its own, since small steps gain little from a second core. After an interruption, the
finished experiments are kept, and sweeps resume from runs/results. To start from nothing, delete that
folder and book/results/*.json. The full data sets are needed.
"""

import os
import queue
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

BOOK = Path(__file__).parents[1] / "book"
FILES = {file.stem: file for file in sorted(BOOK.glob("experiments/[!_]*.*"))}
FIRST = [["shipped-teachers"], ["temperature", "tuning"]]  # the others read what these make
LONGEST = [
    "records",
    "lean",
    "shapes",
    "lean-verdict",
    "chip",
    "reproduction",
    "compiling",
    "trainability",
    "views",
]
GB_EACH = 6
IS_STALE = "import sys; from qkdlib.results import is_stale; sys.exit(is_stale(sys.argv[1]))"


def run(name: str, free: queue.Queue) -> bool:
    """Bring one experiment up to date, on cores that are free. Say whether that worked."""
    cores, began, file = free.get(), time.monotonic(), FILES[name]

    def python(*arguments: object) -> int:
        process = psutil.Popen([sys.executable, *map(str, arguments)], cwd=file.parent)
        if hasattr(process, "cpu_affinity"):  # macOS has none
            process.cpu_affinity(cores)
        return process.wait()

    try:
        if not sys.argv[1:] and (BOOK / f"results/{name}.json").exists() and not python("-c", IS_STALE, name):
            print(f"{name}: fresh", flush=True)
            return True
        failed = python(*["_sweeps.py"] * (file.suffix == ".toml"), file.name)
        print(
            f"{name}: {'failed after ' * bool(failed)}{(time.monotonic() - began) / 60:.1f} min", flush=True
        )
        return not failed
    finally:
        free.put(cores)


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(FILES):
        sys.exit(f"There is no experiment {min(unknown)}. Choose from {', '.join(FILES)}.")
    rest = [name for name in dict.fromkeys([*LONGEST, *FILES]) if not any(name in stage for stage in FIRST)]
    cores = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else list(range(os.cpu_count() or 1))
    began = time.monotonic()
    for stage in *FIRST, rest:
        names = [name for name in stage if name in (sys.argv[1:] or FILES)]
        count = max(1, min(len(names), len(cores), psutil.virtual_memory().total // (GB_EACH * 10**9)))
        free: queue.Queue = queue.Queue()
        for k in range(count):
            free.put(cores[k::count])
        with ThreadPoolExecutor(count) as pool:
            if not all([*pool.map(run, names, [free] * len(names))]):
                sys.exit("An experiment failed. The others are stored.")
    print(f"In all: {(time.monotonic() - began) / 60:.1f} min on {len(cores)} cores")


if __name__ == "__main__":
    main()
