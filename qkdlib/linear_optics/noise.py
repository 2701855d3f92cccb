"""A student's copy on a faulty chip."""

from typing import Any

from .._support.checks import one_of
from ..backend import keras
from ..circuit import with_circuits
from .layer import FAULTLESS, LinearOpticalCircuit


def with_faults(student: keras.Model, *, seed: int = 0, **faults: Any) -> keras.Model:
    """A copy of a student whose circuit has just these faults. Predict with it, train it or save it as usual.

    Args:
        student: A `keras.Sequential` with a `LinearOpticalCircuit` among its layers. It is left unchanged.
        seed: Fixes the phase errors and the shots.
        faults: `indistinguishability`, `transmission`, `shots` or `phase_error`, as that circuit takes them.
    """
    faults = FAULTLESS | {one_of("fault", name, FAULTLESS): value for name, value in faults.items()}

    def faulty(circuit: LinearOpticalCircuit, place: int) -> LinearOpticalCircuit:
        other = circuit.redesigned(name=circuit.name, seed=seed + place, **faults)
        other.kernel.assign(circuit.kernel)
        return other

    return with_circuits(student, LinearOpticalCircuit, faulty, "give each circuit its faults as you make it")
