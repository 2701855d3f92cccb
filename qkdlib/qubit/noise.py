"""Noise and shots, simulated by Qiskit Aer."""

import math
from collections.abc import Iterable

import numpy as np
from qiskit import ClassicalRegister
from qiskit.primitives import BaseEstimatorV2, BasePrimitiveJob, DataBin, PrimitiveResult, PubResult
from qiskit.primitives.containers.estimator_pub import EstimatorPub, EstimatorPubLike
from qiskit.providers import JobStatus
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, amplitude_damping_error, depolarizing_error

from .._support.checks import between, positive, whole_number
from .export import measure


def noise_model(depolarising: float = 0.0, relaxation: float = 0.0, readout: float = 0.0) -> NoiseModel:
    """The same noise on every qubit. Each strength is a probability, from 0 to 1.

    Args:
        depolarising: After each two-qubit gate, the pair is replaced by a fully random state.
        relaxation: After each two-qubit gate, each of the two qubits decays from |1⟩ to |0⟩.
        readout: A measured bit is reported as its opposite.
    """
    scramble = depolarizing_error(between("depolarising", depolarising, 0, 1), 2)
    decay = amplitude_damping_error(between("relaxation", relaxation, 0, 1))
    flip, model = between("readout", readout, 0, 1), NoiseModel()
    model.add_all_qubit_quantum_error(scramble.compose(decay.tensor(decay)), ["cx", "cz", "ecr", "rzz"])
    model.add_all_qubit_readout_error([[1 - flip, flip], [flip, 1 - flip]])
    return model


class ShotEstimator(BaseEstimatorV2):
    """An estimator of products of X, or of Z, that measures ⌈1/precision²⌉ shots on Aer, and averages them.

    Aer's own estimator measures nothing: it adds Gaussian numbers to exact values, and so has no
    readout error. Qiskit's `BackendEstimatorV2` does measure, but builds a circuit for every sample.
    This one hands Aer one circuit and all the samples. Aer simulates only the qubits in use.

    Args:
        noise: A `noise_model(...)`, or `NoiseModel.from_backend(device)`; none unless given.
        seed: Fixes the sequence of shots. Each run draws new ones.
    """

    def __init__(self, noise: NoiseModel | None = None, seed: int = 0) -> None:
        self.simulator = AerSimulator(
            method="density_matrix",
            noise_model=noise,
            fusion_enable=False,
            runtime_parameter_bind_enable=True,
        )
        self.rng = np.random.default_rng(whole_number("seed", seed, 0))

    def run(self, pubs: Iterable[EstimatorPubLike], *, precision: float | None = None) -> BasePrimitiveJob:
        return _Finished(
            PrimitiveResult([self._estimate(EstimatorPub.coerce(pub, precision)) for pub in pubs])
        )

    def _estimate(self, pub: EstimatorPub) -> PubResult:
        shots = math.ceil(positive("precision", pub.precision) ** -2)
        terms = [term for observable in pub.observables.ravel() for term in observable]
        if (axes := set("".join(terms)) - {"I"}) not in ({"X"}, {"Z"}):
            raise ValueError("ShotEstimator measures only X, or only Z. For others use BackendEstimatorV2.")
        circuit = pub.circuit.copy()
        circuit.add_register(bits := ClassicalRegister(circuit.num_qubits))
        for q in sorted({q for term in terms for q, pauli in enumerate(term[::-1]) if pauli != "I"}):
            measure(circuit, min(axes), q, bits[q])
        values = pub.parameter_values.as_array(circuit.parameters).reshape(pub.parameter_values.size, -1)
        binds = [dict(zip(circuit.parameters, values.T.tolist()))] if circuit.parameters else None
        seed = int(self.rng.integers(2**31))
        result = self.simulator.run(circuit, parameter_binds=binds, shots=shots, seed_simulator=seed).result()
        if not result.success:
            raise ValueError(f"Aer could not run the circuit: {result.status}")

        def mean(sample: int, observable: dict[str, float]) -> float:
            counts, total = result.results[sample].data.counts, 0.0
            for term, weight in observable.items():
                mask = int(term.translate(str.maketrans("IXZ", "011")), 2) << pub.circuit.num_clbits
                total += weight * sum(
                    n * (-1) ** (int(key, 16) & mask).bit_count() for key, n in counts.items()
                )
            return total / shots

        samples = np.arange(len(values)).reshape(pub.parameter_values.shape)
        evs = np.vectorize(mean, otypes=[float])(samples, np.asarray(pub.observables))
        return PubResult(DataBin(evs=evs, shape=evs.shape), {"shots": shots})


class _Finished(BasePrimitiveJob):
    """A job whose work is done already."""

    def __init__(self, result: PrimitiveResult) -> None:
        super().__init__("finished")
        self._result = result

    def result(self) -> PrimitiveResult:
        return self._result

    def status(self) -> JobStatus:
        return JobStatus.DONE

    done = in_final_state = lambda self: True
    running = cancelled = cancel = lambda self: False
