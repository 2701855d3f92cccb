"""What is measured at the end of the circuit: every qubit, along one axis."""

from typing import NamedTuple

from ..backend import Tensor, constant, ops
from .simulator import bits, hadamard


class Readout(NamedTuple):
    """The facts of one readout."""

    pauli: str  # the axis
    averaged: bool  # whether it gives each qubit's mean of ±1, or the probability of each string of bits

    def width(self, qubits: int) -> int:
        return qubits if self.averaged else 2**qubits

    def measure(self, state: Tensor) -> Tensor:
        """From states (2**qubits, 2, batch) to (width, batch)."""
        state = hadamard(state) if self.pauli == "X" else state
        chances = state[:, 0] ** 2 + state[:, 1] ** 2
        if not self.averaged:
            return chances
        return ops.matmul(constant(1 - 2 * bits(state.shape[0].bit_length() - 1)), chances)


READOUTS = {
    "x": Readout("X", averaged=True),
    "z": Readout("Z", averaged=True),
    "probabilities": Readout("Z", averaged=False),
}
