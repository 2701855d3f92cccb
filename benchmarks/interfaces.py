"""Time each way into the library on a small and a large input, and check how memory grows.

    python benchmarks/interfaces.py [GROUP ...]

With no group named, it stores its table for the book. Each group has a process of its own.
A task runs once untimed unless its name says "first", so
that the times leave compiling out.
"""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from race import peak_gb

import qkdlib as qkd


def seconds(function, *args, warm=True, **kwargs):
    if warm:
        function(*args, **kwargs)
    began = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - began


def repeated(data, n):
    x, y = np.resize(data.x_train, (n, 28, 28, 1)), np.resize(data.y_train, n)
    return qkd.Dataset(x, y, data.x_val, data.y_val, data.x_test, data.y_test, data.class_names)


def start():
    for task, arguments in (
        ("import qkdlib", ["-c", "import qkdlib"]),
        ("qkdlib --help", ["-m", "qkdlib", "--help"]),
    ):
        yield (
            task,
            1,
            seconds(subprocess.run, [sys.executable, *arguments], capture_output=True, check=True),
            "s",
        )


def keras_calls():
    from qkdlib.backend import keras

    data = qkd.load_data("mnist")
    student = qkd.build_student(data)
    student.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    for n in 640, 9_600:
        x, y = data.x_train[:n], data.y_train[:n]
        yield "model.fit, one epoch", n, seconds(student.fit, x, y, batch_size=64, verbose=0), "s"
        yield "model.predict", n, seconds(student.predict, x, batch_size=64, verbose=0), "s"
    fast = {"jit_compile": True, "steps_per_execution": 10}
    control = qkd.build_student(data, variant="classical")
    for task, model, options in ("no circuit", control, {}), ("compiled", student, fast):
        model.compile("adam", student.loss, **options)
        yield f"model.fit, one epoch, {task}", n, seconds(model.fit, x, y, batch_size=64, verbose=0), "s"
    for n in 1, 1_000:
        yield (
            "one eager call of the circuit",
            n,
            seconds(student.layers[1], np.zeros((n, 14), "float32")),
            "s",
        )


def training():
    from qkdlib.backend import keras
    from qkdlib.teachers import Teacher

    data, teacher = qkd.load_data("mnist"), qkd.load_teacher("mnist")

    def train(data, **options):
        return seconds(qkd.train, qkd.build_student(data), data, warm=False, progress=False, **options)

    yield "train, 20 epochs with the teacher, first call", 10_000, train(data, teacher=teacher), "s"
    yield "train, one epoch", 10_000, train(data, epochs=1), "s"
    yield "train, one epoch, shifts", 10_000, train(data, epochs=1, augment="shift"), "s"
    yield (
        "train, one epoch, shifts, teacher",
        10_000,
        train(data, epochs=1, augment="shift", teacher=teacher),
        "s",
    )
    logits, stop = (
        Teacher(qkd.predict(teacher, data.x_train).logits),
        keras.callbacks.EarlyStopping(patience=20),
    )
    hooks = {
        "no hook": {},
        "class weights, first call": {"class_weight": "balanced"},
        "a callback": {"callbacks": [stop]},
        "a loss of your own": {
            "loss": partial(qkd.distillation_loss, alpha=0.3, temperature=4, per_sample=True)
        },
    }
    for name, hook in hooks.items():
        yield f"train, 20 epochs on logits, {name}", 10_000, train(data, teacher=logits, **hook), "s"
    yield "train, 20 epochs with the teacher", 60_000, train(repeated(data, 60_000), teacher=teacher), "s"


def depth():
    data = qkd.load_data("mnist", n_train=64)
    data = qkd.Dataset(*[data.x_train, data.y_train] * 3, data.class_names)
    qkd.train(qkd.build_student(data, variant="classical"), data, epochs=1, progress=False)
    for layers in 1, 8, 64:
        student = qkd.build_student(data, qkd.PhotonicCircuit(layers=layers))
        run = qkd.train(student, data, epochs=1, batch_size=64, progress=False)
        yield "first step, by layers", layers, run.seconds, "s"


def growth():
    data = qkd.load_data("mnist")
    qkd.train(qkd.build_student(data), data, epochs=1, progress=False)
    for n in 60_000, 600_000:
        large = repeated(data, n)
        yield (
            "train, one epoch",
            n,
            qkd.train(qkd.build_student(data), large, epochs=1, progress=False).seconds,
            "s",
        )
        yield "peak memory beyond the data", n, peak_gb() - large.x_train.nbytes / 1e9, "GB"
        del large


def sweeps():
    with tempfile.TemporaryDirectory() as out:
        plan = {"n_train": 600, "evaluate_every": 20, "grid": {"seed": range(10)}}
        total = seconds(qkd.run_sweep, plan, out, progress=False, warm=False)
        times = [json.loads(path.read_text())["seconds"] for path in Path(out, "runs").glob("*.json")]
    yield "sweep of one shape on 600 images, first call", 10, total, "s"
    yield "of which compiling", 10, max(times) - np.median(times), "s"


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
            yield "load a folder of images", n, seconds(qkd.load_data, folder, warm=False), "s"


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
            turns = [
                (seconds(pd.read_csv, path), seconds(qkd.load_data, path, label="kind")) for _ in range(3)
            ]
            yield from zip(
                ["read a CSV with pandas", "load that CSV"], [n, n], np.median(turns, axis=0), "ss"
            )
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
    yield f"{name}: estimated memory", batch, estimate / 1e9, "GB"
    yield f"{name}: measured memory", batch, peak_gb() - before / 1e9, "GB"


GROUPS = {g.__name__: g for g in (start, keras_calls, training, depth, growth, sweeps, tools, tables)} | {
    "memory-default": partial(memory, "the default circuit", {}, 64),
    "memory-small-batch": partial(memory, "6 modes, 12 photons", {"modes": 6, "max_photons": 12}, 8),
    "memory-wide": partial(memory, "6 modes, 9 photons", {"modes": 6, "max_photons": 9}, 256),
    "memory-bright": partial(memory, "2 modes, 50 photons", {"max_photons": 50}, 512),
    "memory-deep": partial(memory, "8 modes, 16 layers", {"modes": 8, "layers": 16}, 1024),
    "memory-qubits": partial(memory, "16 qubits", {"qubits": 16}, 256),
}


def main(names):
    rows = []
    for name in names or GROUPS:
        output = subprocess.check_output([sys.executable, __file__, "--child", name])
        for task, size, value, unit in json.loads(output.splitlines()[-1]):
            print(f"{task:50}{size:>9,}{value:10.3f} {unit}", flush=True)
            rows.append((task, size, value, unit))
    if not names:
        import pandas as pd

        from qkdlib.results import save_results

        save_results(
            "benchmark-interfaces", pd.DataFrame(rows, columns=["task", "size", "value", "unit"]), [{}]
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(list(GROUPS[sys.argv[2]]())))
    else:
        main(sys.argv[1:])
