"""Time qkdlib's training beside Piquasso's and Strawberry Fields'. Run it on an idle machine.

    python benchmarks/photonic.py            the short list, which the book stores
    python benchmarks/photonic.py --full     the full list, which takes hours
    python benchmarks/photonic.py 3,5,2,64   sizes of your own: modes,photons,layers,batch

qkdlib is timed through `train`, with its shuffling, bounds, trace and distillation loss; the peers
repeat one bare step on one batch.
"""

import itertools
import sys

import numpy as np
import peers
import psutil
from race import race, through_train

import qkdlib as qkd

SHORT = [
    (2, 7, 4, 64),
    (1, 3, 1, 8),
    (1, 15, 8, 512),
    (2, 3, 8, 8),
    (2, 15, 1, 64),
    (4, 4, 1, 512),
    (8, 3, 1, 8),
]
FULL = [
    (modes, photons, layers, batch)
    for modes, photons in [(1, 3), (1, 15), (2, 3), (2, 7), (2, 15), (3, 10), (4, 4), (4, 7), (6, 4), (8, 3)]
    for layers, batch in itertools.product([1, 4, 8], [8, 64, 512])
]
WITH_CUTOFF = [(2, 3, 1, 64)]


def circuit_of(size):
    limit = size["photons"] + (size["truncation"] == "cutoff")
    return qkd.PhotonicCircuit(size["modes"], size["layers"], **{size["truncation"]: limit})


def ours(size, variant):
    import warnings

    from qkdlib.distill import TruncationWarning
    from qkdlib.models import build_student

    warnings.simplefilter("ignore", TruncationWarning)  # only the time counts
    data = qkd.load_data("mnist")
    yield
    student = build_student(data, circuit_of(size), variant=variant)
    yield from through_train(student, data, 5 * np.eye(10, dtype="float32")[data.y_train], size["batch"])


def compare(numbers, truncation):
    size = dict(zip(["modes", "photons", "layers", "batch"], numbers), truncation=truncation)
    contenders = {"qkdlib": (ours, size, "default")}
    if truncation == "cutoff":
        contenders["strawberryfields"] = peers.strawberryfields, size
    else:
        contenders |= {"piquasso": (peers.piquasso, size), "ceiling": (ours, size, "classical")}
    if numbers == SHORT[0]:  # where does the default student's time go?
        contenders["encoder alone"] = ours, size | {"layers": 0}, "default"
    rows = [size | row for row in race(contenders)]
    print(numbers, {row["simulator"]: row["samples_per_second"] for row in rows}, flush=True)
    return rows


def disagreement(row):
    """The largest difference between a peer's probabilities in its first step and ours."""
    if not (example := row.pop("example")):
        return None
    inputs, weights, outputs = map(np.asarray, example)
    circuit = circuit_of(row)
    circuit.kernel.assign(weights.reshape(circuit.kernel.shape))
    error = float(np.abs(circuit(inputs) - outputs).max())
    assert error < 1e-4, f"{row['simulator']} computes something else: it differs by {error}"
    return error


def main(arguments):
    sizes = FULL if arguments == ["--full"] else [tuple(map(int, a.split(","))) for a in arguments] or SHORT
    rows = [row for size in sizes for row in compare(size, "max_photons")]
    rows += [row for size in WITH_CUTOFF if sizes in (SHORT, FULL) for row in compare(size, "cutoff")]

    import pandas as pd  # only now: a child's peak memory starts from its parent's

    from qkdlib.results import save_results

    table = pd.DataFrame(
        [{"disagreement": disagreement(row), **row, "cores": psutil.cpu_count()} for row in rows]
    )
    print(table.to_string(index=False))
    if not arguments:
        save_results(
            "benchmark",
            table,
            [{"student": student, "teacher": "none"} for student in ("photonic", "classical")],
        )


if __name__ == "__main__":
    main(sys.argv[1:])
