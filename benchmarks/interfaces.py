"""Time each way into the library on a small and a large input, and check how memory grows.

    python benchmarks/interfaces.py [GROUP ...]

With no group named, it stores its table for the book. Each group has a process of its own, and gives a list
of values for each task, whose median, least and most are kept. A task runs once untimed unless its name says
"first", so that the times leave compiling out. A group of such first times runs in three processes.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from race import peak_gb, report

import qkdlib as qkd


def once(function, *args, **kwargs):
    began = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - began


def seconds(function, *args, **kwargs):
    return in_turns(partial(function, *args, **kwargs))[0]


def in_turns(*functions):
    """Five times for each, after one that is dropped. They alternate, so their ratios are fair."""
    return np.transpose([list(map(once, functions)) for _ in range(6)][1:]).tolist()


def repeated(data, n):
    x, y = np.resize(data.x_train, (n, 28, 28, 1)), np.resize(data.y_train, n)
    return qkd.Dataset(x, y, data.x_val, data.y_val, data.x_test, data.y_test, data.class_names)


def commands():
    def command(*arguments):
        return partial(subprocess.run, [sys.executable, *arguments], capture_output=True, check=True)

    yield "import qkdlib", 1, seconds(command("-c", "import qkdlib")), "s"
    yield "qkdlib --help", 1, seconds(command("-m", "qkdlib", "--help")), "s"


def first_commands():
    from PIL import Image

    with tempfile.TemporaryDirectory() as out:
        Image.new("L", (28, 28)).save(image := Path(out, "digit.png"))
        distill = "distill", "--data", "mnist", "--n-train", "10000", "--out", Path(out, "run")
        for size, arguments in (10_000, distill), (1, ("predict", Path(out, "run", "student.keras"), image)):
            command = [sys.executable, "-m", "qkdlib", *arguments]
            took = once(subprocess.run, command, capture_output=True, check=True)
            yield f"qkdlib {arguments[0]}, first call", size, [took], "s"


def keras_calls():
    from qkdlib.backend import keras

    data = qkd.load_data("mnist")
    models = [qkd.build_student(data, variant=variant) for variant in ("default", "classical", "default")]
    for model, options in zip(models, [{}, {}, {"jit_compile": True, "steps_per_execution": 10}]):
        model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), **options)
    for n in 640, 9_600:
        x, y = data.x_train[:n], data.y_train[:n]
        times = in_turns(*(partial(model.fit, x, y, batch_size=64, verbose=0) for model in models))
        for task, values in zip(["", ", no circuit", ", compiled"], times):
            yield f"model.fit, one epoch{task}", n, values, "s"
        yield "model.predict", n, seconds(models[0].predict, x, batch_size=64, verbose=0), "s"
    for n in 1, 1_000:
        yield "one eager call of the circuit", n, seconds(models[0].layers[1], np.zeros((n, 14), "f")), "s"


def training():
    from qkdlib.backend import keras
    from qkdlib.teachers import prepare_teacher

    data = qkd.load_data("mnist")
    student, teacher = qkd.build_student(data), prepare_teacher("mnist", data)
    train = partial(qkd.train, student, epochs=4, evaluate_every=4, progress=False)
    tasks = {
        "": {},
        ", shifts": {"augment": "shift"},
        ", teacher": {"teacher": teacher},
        ", teacher, shifts": {"teacher": teacher, "augment": "shift"},
        ", teacher, class weights": {"teacher": teacher, "class_weight": "balanced"},
        ", teacher, a callback": {"teacher": teacher, "callbacks": [keras.callbacks.Callback()]},
    }
    for task, values in zip(tasks, in_turns(*(partial(train, data, **each) for each in tasks.values()))):
        yield f"train, 4 epochs{task}", 10_000, values, "s"
    for n in 60_000, 300_000:
        large = repeated(data, n)
        yield "train, one epoch", n, [train(large, epochs=1).seconds for _ in range(3)], "s"
        yield "peak memory beyond the data", n, [peak_gb() - large.x_train.nbytes / 1e9], "GB"
        del large


def first_steps():
    data = qkd.load_data("mnist", n_train=64)
    data = qkd.Dataset(*[data.x_train, data.y_train] * 3, data.class_names)
    own = {"loss": lambda targets, logits, _: -(targets * logits)[:, 0]}
    for task, layers, design, options in [
        ("no circuit", 0, {"variant": "classical"}, {}),
        ("qubits", 4, {"circuit": qkd.QubitCircuit()}, {}),
        *(("photonic", n, {"circuit": qkd.PhotonicCircuit(layers=n)}, {}) for n in (4, 64)),
        ("a loss of your own", 4, {}, own),
    ]:
        run = qkd.train(
            qkd.build_student(data, **design), data, epochs=1, batch_size=64, progress=False, **options
        )
        yield f"first step by layers, {task}", layers, [run.seconds], "s"


def first_sweep():
    with tempfile.TemporaryDirectory() as out:
        plan = {"n_train": 600, "evaluate_every": 20, "grid": {"seed": range(10)}}
        took = once(qkd.run_sweep, plan, out, progress=False)
    yield "sweep of one shape on 600 images, first call", 10, [took], "s"


def tools():
    from PIL import Image
    from qiskit_aer.noise import NoiseModel
    from qiskit_ibm_runtime.fake_provider import FakeManilaV2

    from qkdlib.backend import keras
    from qkdlib.inference import predict
    from qkdlib.photonic.noise import Noise, NoisyCircuit
    from qkdlib.photonic.wigner import wigner
    from qkdlib.qubit import device, noise

    data = qkd.load_data("mnist")
    front_end, circuit, head = qkd.build_student(data).layers
    noisy = keras.Sequential(
        [keras.Input((28, 28, 1)), front_end, NoisyCircuit(circuit, Noise(0.5, shots=1000)), head]
    )
    for n in 250, 10_000:
        yield "photon loss and 1,000 shots", n, seconds(predict, noisy, data.x_test[:n]), "s"
    qubits, chip = qkd.QubitCircuit(), FakeManilaV2()
    program, aer = device.compile_for(qubits, chip), noise.ShotEstimator(NoiseModel.from_backend(chip))
    for n in 10, 200:
        rows = np.random.default_rng(0).normal(size=(n, qubits.n_inputs))
        yield (
            "Aer with a device's noise",
            n,
            seconds(device.expectations, aer, program, rows, qubits.kernel.numpy()),
            "s",
        )
    for side in 50, 400:
        grid = np.linspace(-5, 5, side)
        yield "Wigner function, 16 levels", side**2, seconds(wigner, np.full(16, 0.25), grid, grid), "s"
    for n in 100, 10_000:
        with tempfile.TemporaryDirectory() as folder:
            for k, (image, label) in enumerate(zip(data.x_test[:n], data.y_test)):
                Path(folder, str(label)).mkdir(exist_ok=True)
                Image.fromarray(np.uint8(255 * image[..., 0])).save(Path(folder, str(label), f"{k}.png"))
            yield "load a folder of images", n, seconds(qkd.load_data, folder), "s"


def tables():
    import pandas as pd

    rng = np.random.default_rng(0)
    for n in 1_000, 1_000_000:
        frame = pd.DataFrame(rng.normal(size=(n, 16)).round(4)).add_prefix("x")
        frame = frame.assign(x0=frame.x0.mask(frame.x1 > 2), colour=rng.choice(["red", "blue", "grey"], n))
        with tempfile.TemporaryDirectory() as folder:
            frame.assign(kind=rng.choice(["a", "b"], n)).to_csv(
                path := Path(folder, "table.csv"), index=False
            )
            times = in_turns(partial(pd.read_csv, path), partial(qkd.load_data, path, label="kind"))
            yield from zip(["read a CSV with pandas", "load that CSV"], [n, n], times, "ss")
            student = qkd.build_student(qkd.load_data(path, label="kind"), variant="classical")
        yield "predict from its DataFrame, no circuit", n, seconds(qkd.predict, student, frame), "s"


def memory(name, design, batch):
    """The estimate behind the size refusal, against what a step adds to the memory in use before it."""
    from qkdlib._support.memory import COMPILER_BYTES

    data = qkd.load_data("mnist", n_train=batch)
    data = qkd.Dataset(*[data.x_train, data.y_train] * 3, data.class_names)
    circuit = (qkd.QubitCircuit if "qubits" in design else qkd.PhotonicCircuit)(**design)
    estimate = COMPILER_BYTES + circuit.training_bytes(batch)
    student, before = qkd.build_student(data, circuit), psutil.Process().memory_info().rss
    qkd.train(student, data, epochs=1, batch_size=batch, progress=False)
    yield f"{name}: estimated memory", batch, [estimate / 1e9], "GB"
    yield f"{name}: measured memory", batch, [peak_gb() - before / 1e9], "GB"


GROUPS = {g.__name__: g for g in (commands, first_commands, first_steps, first_sweep)}
GROUPS |= {g.__name__: g for g in (keras_calls, training, tools, tables)} | {
    "memory-default": partial(memory, "the default circuit", {}, 64),
    "memory-small-batch": partial(memory, "6 modes, 12 photons", {"modes": 6, "max_photons": 12}, 8),
    "memory-wide": partial(memory, "6 modes, 9 photons", {"modes": 6, "max_photons": 9}, 256),
    "memory-bright": partial(memory, "2 modes, 50 photons", {"max_photons": 50}, 512),
    "memory-deep": partial(memory, "8 modes, 16 layers", {"modes": 8, "layers": 16}, 1024),
    "memory-qubits": partial(memory, "16 qubits", {"qubits": 16}, 256),
}


def main(names):
    found = defaultdict(list)
    for name in names or GROUPS:
        for _ in range(3 if name.startswith("first") else 1):
            output = subprocess.check_output([sys.executable, __file__, "--child", name])
            for task, size, values, unit in json.loads(output.splitlines()[-1]):
                found[task, size, unit] += values
    rows = [
        {"task": task, "size": size, "value": np.median(v), "least": min(v), "most": max(v), "unit": unit}
        for (task, size, unit), v in found.items()
    ]
    report("benchmark-interfaces", rows, names, [{}])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(list(GROUPS[sys.argv[2]]())))
    else:
        main(sys.argv[1:])
