"""Time qkdlib's training beside Piquasso's and Strawberry Fields'. Run it on an idle machine.

    python benchmarks/photonic.py            the short list, which the book stores
    python benchmarks/photonic.py --full     the full list, which takes hours, and resumes if interrupted
    python benchmarks/photonic.py 3,5,2,64   your own: modes,photons,layers,batch, and ,1 to re-upload

qkdlib is timed through `train`, with its shuffling, bounds, trace and distillation loss; the peers
repeat one bare step on one batch.
"""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
import peers
import psutil
from race import chosen, race, report, through_train

import qkdlib as qkd

SHORT = [
    (2, 7, 4, 64),
    (1, 3, 1, 8),
    (1, 15, 8, 512),
    (2, 3, 8, 8),
    (2, 15, 1, 64),
    (4, 4, 1, 512),
    (8, 3, 1, 8),
    (2, 7, 3, 64, 1),
]
FULL = [
    (modes, photons, layers, batch)
    for modes, photons in [(1, 3), (1, 15), (2, 3), (2, 7), (2, 15), (3, 10), (4, 4), (4, 7), (6, 4), (8, 3)]
    for layers, batch in itertools.product([1, 4, 8], [8, 64, 512])
]
WITH_CUTOFF = [(2, 3, 1, 64)]


def circuit_of(size):
    limit = size["photons"] + (size["truncation"] == "cutoff")
    return qkd.PhotonicCircuit(
        size["modes"], size["layers"], reupload=size["reupload"], **{size["truncation"]: limit}
    )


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
    size = dict(
        zip(["modes", "photons", "layers", "batch"], numbers),
        reupload=any(numbers[4:]),
        truncation=truncation,
    )
    contenders = {"qkdlib": (ours, size, "default")}
    if truncation == "cutoff":
        contenders["strawberryfields"] = peers.strawberryfields, size
    else:
        contenders |= {"piquasso": (peers.piquasso, size), "ceiling": (ours, size, "classical")}
    if numbers == SHORT[0]:  # where does the default student's time go?
        contenders["encoder alone"] = ours, size | {"layers": 0}, "default"
    print(numbers, flush=True)
    return [size | row for row in race(contenders)]


def resumed(sizes, folder=Path("runs/benchmark-full")):
    """Delete the folder to start again."""
    folder.mkdir(parents=True, exist_ok=True)
    for size in sizes:
        if not (file := folder / f"{size}.json").exists():
            file.write_text(json.dumps(compare(size, "max_photons"), default=lambda x: x.tolist()))
        yield from json.loads(file.read_text())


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
    if arguments == ["--full"]:
        rows = list(resumed(FULL))
    else:
        rows = [row for size in chosen(arguments, SHORT) for row in compare(size, "max_photons")]
        rows += [row for size in WITH_CUTOFF if not arguments for row in compare(size, "cutoff")]
    rows = [{"disagreement": disagreement(row), **row, "cores": psutil.cpu_count()} for row in rows]
    students = [{"student": student, "teacher": "none"} for student in ("photonic", "classical")]
    report("benchmark", rows, arguments, students)


if __name__ == "__main__":
    main(sys.argv[1:])
