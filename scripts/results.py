"""Regenerate book/results from book/experiments: all of it, or the experiments named as arguments.

A TOML file is a sweep, and a Python file stores its own table. Sweeps resume from runs/results.
"""

import hashlib
import json
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
KIND = "student", "readout", "encoding", "reupload", "optimizer", "augment"  # settings that run other code


def sweep(file: Path) -> None:
    import pandas as pd

    from qkdlib import plots, run_sweep
    from qkdlib.results import save_results, stamp
    from qkdlib.sweep.plan import read_plan

    kinds = [{name: getattr(run.settings, name) for name in KIND} for run in read_plan(file)]
    kinds = [kind for k, kind in enumerate(kinds) if kind not in kinds[:k]]
    # A library that computes something else starts afresh.
    version = hashlib.sha256(json.dumps(stamp(kinds)).encode()).hexdigest()[:8]
    out = ROOT / "runs" / "results" / version / file.stem
    table = run_sweep(file, out)
    if table.error.any():
        sys.exit(f"Some runs of {file.name} failed, so nothing was stored.")
    save_results(file.stem, table.drop(columns=["error", "warning"]), kinds)
    if file.stem == "reproduction":  # the book plots its every epoch, and the README its outcome
        save_results("reproduction-histories", pd.read_csv(out / "histories.csv"), kinds)
        plots.headline(table).savefig(ROOT / "book" / "_static" / "headline.png", dpi=160)


if __name__ == "__main__":
    print("All the experiments take up to two hours on two cores, and need the full data sets.")
    for file in sorted((ROOT / "book" / "experiments").glob("*.*")):
        if file.stem in (sys.argv[1:] or [file.stem]):
            began = time.monotonic()
            if file.suffix == ".toml":
                sweep(file)
            else:
                subprocess.run([sys.executable, file], check=True)
            print(f"{file.name}: {(time.monotonic() - began) / 60:.1f} min")
