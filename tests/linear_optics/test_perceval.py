"""The simulator and the export, against Perceval."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import qkdlib as qkd
from qkdlib.linear_optics.export import mesh

pcvl = pytest.importorskip("perceval")
pytestmark = pytest.mark.slow


def clicks(circuit, row, **noise):
    """Perceval's probability of each pattern, and its chance that all the detectors click."""
    processor = pcvl.Processor("SLOS", circuit.to_perceval(row), noise=pcvl.NoiseModel(**noise))
    processor.with_input(pcvl.BasicState(circuit.input_state.tolist()))
    processor.min_detected_photons_filter(circuit.photons)
    for mode in range(circuit.modes):
        processor.add(mode, pcvl.Detector.threshold())
    answer = processor.probs(precision=0)
    found = {tuple(state): p for state, p in answer["results"].items()}
    return [found.get(tuple(row), 0) for row in circuit.basis.tolist()], answer["global_perf"]


@pytest.mark.parametrize(
    ("modes", "photons", "alike"),
    [
        *[
            (m, n, 1)
            for m, n in [(2, 1), (2, 2), (5, 4), (6, 6), (12, 3), (16, 5), (24, 1), (24, 3), (24, 6)]
        ],
        *[(2, 1, 0.5), (3, 2, 0.3), (12, 3, 0.94), (12, 3, 0), (8, 4, 0.5), (7, 6, 0.8), (24, 3, 0.82)],
    ],
)
def test_it_equals_perceval(modes, photons, alike):
    faults = {"indistinguishability": alike, "transmission": 0.7 if alike < 1 else 1}
    circuit = qkd.LinearOpticalCircuit(modes, photons, 3, initial="uniform", seed=1, **faults)
    row = np.random.default_rng(0).uniform(-3, 3, circuit.n_inputs).astype("float32")
    expected, success = clicks(circuit, row, indistinguishability=alike, transmittance=faults["transmission"])
    assert abs(circuit(row).numpy() - expected).sum() < 1e-5
    assert circuit.success(row) == pytest.approx(success, abs=1e-5)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 9), st.integers(0, 99), st.sampled_from(["random", "permutation", "identity"]))
def test_the_mesh_makes_any_unitary(modes, seed, kind):
    unitary = {
        "random": stats.unitary_group.rvs(modes, random_state=seed),
        "permutation": np.random.default_rng(seed).permutation(np.eye(modes)),
        "identity": np.eye(modes),
    }[kind]
    np.testing.assert_allclose(np.array(mesh(unitary).compute_unitary()), unitary, atol=1e-9)


def test_the_export_is_a_chips_rectangle_and_survives_being_sent():
    from perceval.serialization import deserialize, serialize

    circuit = qkd.LinearOpticalCircuit(seed=0)
    row, depths = np.linspace(-2, 2, circuit.n_inputs), np.zeros(12, int)
    exported = circuit.to_perceval(row)
    assert {type(part) for _, part in exported} == {pcvl.BS, pcvl.PS} and not exported.get_parameters()
    couplers = [list(modes) for modes, part in exported if isinstance(part, pcvl.BS)]
    for pair in couplers:
        depths[pair] = depths[pair].max() + 1
    assert (len(couplers), depths.max()) == (132, 24)  # 66 cells in 12 columns, as on Ascella
    sent = deserialize(serialize(exported))
    np.testing.assert_allclose(np.array(sent.compute_unitary()), circuit.unitary(row), atol=1e-5)
    with pytest.raises(ValueError, match="one input of 48 finite numbers"):
        circuit.to_perceval(np.zeros((2, 48)))
