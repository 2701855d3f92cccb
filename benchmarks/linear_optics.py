"""Time a single-photon student's whole training step beside MerLin's: `python benchmarks/linear_optics.py`.

Every contender scales its inputs, runs a circuit of the same shape, and trains a linear head with Adam, on
batches of 64 in float32. MerLin runs twice: as its own layer, which multiplies a mesh out in Python, and as
its simulator alone, given unitaries that we compute in PyTorch as qkdlib does. That one must give qkdlib's
outputs. Sizes of your own are not stored: write modes,photons,layers.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from race import chosen, race, report, through_train

BATCH, CLASSES = 64, 10
SHAPES = [
    (2, 1, 1),
    (5, 2, 1),
    (8, 2, 2),
    (12, 3, 4),
    (12, 3, 8),
    (24, 1, 4),
    (24, 3, 2),
    (16, 5, 1),
    (20, 6, 1),
]


def ours(file, modes, photons, layers):
    import qkdlib as qkd
    from qkdlib.backend import keras
    from qkdlib.parts import ScaleAndOffset

    circuit, rng = (
        qkd.LinearOpticalCircuit(modes, photons, layers, initial="uniform"),
        np.random.default_rng(0),
    )
    x, y = rng.random((2**16, circuit.n_inputs), "float32"), rng.integers(CLASSES, size=2**16)
    front, head = ScaleAndOffset(circuit.n_inputs), keras.layers.Dense(CLASSES)
    student = keras.Sequential([keras.Input(x.shape[1:]), front, circuit, head])
    data = qkd.Dataset(x, y, x[:0], y[:0], x[:1], y[:1], tuple(map(str, range(CLASSES))))
    yield
    steps = through_train(student, data, 8 * np.eye(CLASSES, dtype="float32")[y], BATCH)
    yield next(steps)
    case = {"kernel": circuit.kernel.numpy(), "input_state": circuit.input_state, "basis": circuit.basis}
    np.savez(file, x=x[:BATCH], outputs=circuit(x[:BATCH]), **case)  # for the peers, whose turn is later
    yield from steps


def its_layer(case, modes, photons, layers):
    import merlin
    import torch

    builder = merlin.CircuitBuilder(n_modes=modes)
    builder.add_entangling_layer(name="start")
    for _ in range(layers):
        builder.add_angle_encoding(modes=list(range(modes)), name="x")
        builder.add_entangling_layer(name="mesh")
    layer = merlin.QuantumLayer(
        builder=builder, input_state=case["input_state"].tolist(), dtype=torch.float32
    )
    assert layer.output_size == len(case["basis"])
    return layer, list(layer.parameters())


def its_simulator(case, modes, photons, layers):
    import merlin
    import torch

    graph = merlin.build_slos_distribution_computegraph(
        modes, photons, computation_space=merlin.ComputationSpace.UNBUNCHED
    )
    weights, one = (
        torch.tensor(case["kernel"].reshape(-1, modes, modes), requires_grad=True),
        torch.eye(modes),
    )
    entering = case["input_state"].tolist()

    def circuit(x):
        a = torch.complex(weights - weights.mT, weights + weights.mT) / 2
        total, *others = torch.linalg.solve(one + a, one - a)
        total = total.T  # transposed, so that each layer is one product for the whole batch
        for phases, matrix in zip(torch.exp(1j * x).split(modes, 1), others):
            total = (total * phases[:, None]) @ matrix.T
        return graph.compute_probs(total.mT, entering)[1]

    assert np.array_equal(graph.mapped_keys, case["basis"])
    np.testing.assert_allclose(circuit(torch.tensor(case["x"])).detach(), case["outputs"], atol=1e-5)
    return circuit, [weights]


def peer(file, make, *shape):
    import merlin  # noqa: F401
    import torch

    yield
    case = dict(np.load(file))
    (circuit, weights), head = make(case, *shape), torch.nn.Linear(len(case["basis"]), CLASSES)
    x, y = torch.tensor(case["x"]), torch.randint(CLASSES, (BATCH,))
    scale = torch.ones(x.shape[1], requires_grad=True)
    adam = torch.optim.Adam([scale, *weights, *head.parameters()], 1e-4)
    while True:
        adam.zero_grad()
        torch.nn.functional.cross_entropy(head(circuit(scale * x)), y).backward()
        adam.step()
        yield BATCH, None


def main(arguments):
    rows, peers = [], {"MerLin": its_layer, "MerLin's simulator alone": its_simulator}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "case.npz")
        for shape in chosen(arguments, SHAPES):
            contenders = {"qkdlib": (ours, file, *shape)}
            contenders |= {name: (peer, file, make, *shape) for name, make in peers.items()}
            rows += [dict(zip(["modes", "photons", "layers"], shape)) | row for row in race(contenders)]
    report("benchmark-linear-optics", rows, arguments, [{"student": "single-photon", "teacher": "none"}])


if __name__ == "__main__":
    main(sys.argv[1:])
