"""Time the PyTorch layers beside DeepQuantum and PennyLane's TorchLayer: `python benchmarks/pytorch.py`.

A step is the layer alone, forwards and backwards, on 64 samples in float32, with gradients by the inputs and
by the weights. A peer must give qkdlib's outputs from qkdlib's weights. PennyLane has no such layer of light.
"""

import os

import numpy as np
from race import race, report

import qkdlib as qkd

BATCH = 64
DESIGNS = [
    {"qubits": 4, "layers": 4},
    {"qubits": 8, "layers": 2},
    {"qubits": 12, "layers": 6},
    {"modes": 2, "layers": 4, "cutoff": 8},
    {"modes": 3, "layers": 2, "cutoff": 5},
]
PHOTONIC = {"S": "s", "D": "d", "BS": "bs", "R": "ps", "K": "k"}


def ours(circuit):
    return circuit


def pennylane(circuit):
    import pennylane as qml
    import torch

    qnode = circuit.to_pennylane(interface="torch", diff_method="backprop")
    layer = qml.qnn.TorchLayer(qnode, {"weights": tuple(circuit.kernel.shape)})
    layer.weights.data = torch.tensor(circuit.kernel.numpy())
    return layer


def deepquantum(circuit):
    """Its encoder always takes a gate's phase, as ours does. A layer's gate that has none keeps it at 0."""
    import deepquantum as dq
    import torch

    from qkdlib.qubit.gates import KINDS

    light = isinstance(circuit, qkd.PhotonicCircuit)
    if light:
        theirs = dq.QumodeCircuit(circuit.modes, "vac", circuit.cutoff, basis=False)
        rows = np.ravel_multi_index(circuit.basis[: circuit.n_outputs].T, [circuit.cutoff] * circuit.modes)
    else:
        theirs = dq.QubitCircuit(circuit.qubits)
        for qubit in range(circuit.qubits):
            theirs.observable(qubit, "x")
    weights = iter(circuit.kernel.numpy().ravel().tolist())
    for place, gate in enumerate(circuit.gates):
        add = getattr(theirs, PHOTONIC[gate.kind] if light else KINDS[gate.kind].qiskit)
        wires = [list(gate.wires)] if gate.kind == "BS" else gate.wires
        add(*wires, **({"encode": True} if place < len(circuit.encoder) else {}))
        for k, parameter in enumerate(theirs.operators[-1].parameters()):
            parameter.data = torch.tensor(next(weights) if k < gate.n_parameters else 0.0)
            parameter.requires_grad = k < gate.n_parameters

    def layer(x):
        state = theirs(x)
        return abs(state.reshape(len(x), -1)[:, rows]) ** 2 if light else theirs.expectation()

    return layer


def steps(simulator, design):
    os.environ["KERAS_BACKEND"] = "torch"
    import torch

    kind = qkd.QubitCircuit if "qubits" in design else qkd.PhotonicCircuit
    circuit = kind(**design, initial="uniform", seed=0)
    x = np.random.default_rng(0).uniform(0, 1, (BATCH, circuit.n_inputs)) * circuit.input_limits.clip(0, 3)
    layer, x = simulator(circuit), torch.tensor(np.float32(x), requires_grad=True)
    yield
    while True:
        outputs = layer(x)
        outputs.square().sum().backward()
        yield BATCH, outputs.detach().numpy()


def main():
    rows = []
    for design in DESIGNS:
        simulators = {"qkdlib": ours, "DeepQuantum": deepquantum}
        simulators |= {"PennyLane": pennylane} if "qubits" in design else {}
        finished = race({name: (steps, simulator, design) for name, simulator in simulators.items()})
        for row in finished:
            np.testing.assert_allclose(row["example"], finished[0]["example"], atol=1e-4)
            rows.append({"circuit": ", ".join(f"{name}={value}" for name, value in design.items()), **row})
    students = [{"student": student, "teacher": "none"} for student in ("photonic", "qubit")]
    report("benchmark-pytorch", rows, [], students)


if __name__ == "__main__":
    main()
