"""What is measured at the end of the circuit: every qubit, along one axis."""

from typing import NamedTuple

from ..backend import Tensor, constant, ops
from . import simulator
from .program import bits, compile_hadamards


class Readout(NamedTuple):
    """The facts of one readout."""

    pauli: str  # the axis
    averaged: bool  # whether it gives each qubit's mean of ±1, or the probability of each string of bits

    def width(self, qubits: int) -> int:
        return qubits if self.averaged else 2**qubits

    def measure(self, state: Tensor) -> Tensor:
        """From states (2**qubits, 2, batch) to (width, batch)."""
        if self.pauli == "X":
            state = simulator.run(compile_hadamards(_qubits(state)), ops.zeros((0, 1)), state)
        return means(state) if self.averaged else _chances(state)


def means(state: Tensor) -> Tensor:
    """⟨Z⟩ of each qubit, shape (qubits, batch)."""
    return ops.matmul(constant(1 - 2 * bits(_qubits(state))), _chances(state))


def _chances(state: Tensor) -> Tensor:
    return state[:, 0] ** 2 + state[:, 1] ** 2


def _qubits(state: Tensor) -> int:
    return state.shape[0].bit_length() - 1


READOUTS = {
    "x": Readout("X", averaged=True),
    "z": Readout("Z", averaged=True),
    "probabilities": Readout("Z", averaged=False),
}
