"""A unitary as the rectangular mesh of Clements et al., in Perceval."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg

COUPLER = np.array([[1, 1j], [1j, 1]]) / np.sqrt(2)  # Perceval's BS()


def mesh(unitary: np.ndarray) -> Any:
    """Cells of a phase, a coupler, a phase and a coupler; then a phase on each mode, which no click shows."""
    try:
        import perceval as pcvl
    except ModuleNotFoundError as error:
        raise ImportError("to_perceval needs Perceval: pip install perceval-quandela.") from error

    circuit, owed = pcvl.Circuit(len(unitary)), np.ones(len(unitary), complex)
    exact = linalg.polar(np.complex128(unitary))[0]  # the nearest matrix that is unitary in float64
    for top, block in _blocks(exact):
        pair = slice(top, top + 2)
        if top < 0:
            owed *= np.diag(block)
            continue
        block = block * owed[pair]
        inner = 2 * np.arctan2(abs(block[0, 0]), abs(block[0, 1]))
        outer = np.angle(block[0, 0] * block[0, 1].conj() - block[1, 0] * block[1, 1].conj())
        cell = COUPLER @ np.diag([np.exp(1j * inner), 1]) @ COUPLER @ np.diag([np.exp(1j * outer), 1])
        owed[pair] = np.diag(block @ cell.conj().T)
        for phase in outer, inner:
            circuit.add(top, pcvl.PS(float(phase))).add(top, pcvl.BS())
    for mode, phase in enumerate(np.angle(owed)):
        circuit.add(mode, pcvl.PS(float(phase)))
    return circuit


def _blocks(unitary: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Two-mode unitaries, each with its upper mode, in the order in which they act; and at −1, a diagonal.

    Each clears one element below the diagonal, from the right or from the left by turns.
    """
    rest, m, last = unitary.copy(), len(unitary), []
    for sweep in range(m - 1):
        for k in range(sweep + 1):
            if sweep % 2 == 0:
                pair = slice(top := sweep - k, top + 2)
                block = linalg.qr(rest[m - 1 - k, pair, None].conj())[0][:, ::-1]
                rest[:, pair] = rest[:, pair] @ block
                yield top, block.conj().T
            else:
                pair = slice(top := m - 2 - sweep + k, top + 2)
                block = linalg.qr(rest[pair, k, None])[0]
                rest[pair] = block.conj().T @ rest[pair]
                last.append((top, block))
    yield -1, rest
    yield from reversed(last)
