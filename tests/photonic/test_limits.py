"""At its input limits, the encoder keeps its state in the basis."""

import numpy as np
import pytest

import qkdlib as qkd
from qkdlib.photonic.gates import parameter_kinds
from qkdlib.photonic.limits import WORST_LOSS, tail
from qkdlib.photonic.strawberry import sf


@pytest.mark.parametrize(("displacement", "squeezing"), [(1.0, 0.0), (1.0, 0.3), (0.4, 0.6)])
def test_the_tail_equals_strawberry_fields(displacement, squeezing):
    program = sf.Program(1)
    with program.context as (mode,):
        sf.ops.Sgate(-squeezing) | mode
        sf.ops.Dgate(displacement) | mode
    one = sf.Engine("fock", backend_options={"cutoff_dim": 40}).run(program).state.all_fock_probs()
    assert tail(2, 7, displacement, squeezing) == pytest.approx(1 - np.convolve(one, one)[:8].sum(), abs=1e-6)


@pytest.mark.parametrize("design", [{}, {"modes": 1}, {"modes": 4}, {"max_photons": 3}, {"cutoff": 4}])
def test_no_input_within_the_limits_loses_more_than_stated(design):
    circuit = qkd.PhotonicCircuit(layers=0, **design)
    limits, kinds = circuit.input_limits, np.array(parameter_kinds(circuit.encoder))
    rows = np.random.default_rng(0).uniform(-np.pi, np.pi, (256, circuit.n_inputs))
    rows = np.where(np.isfinite(limits), np.sign(rows) * limits, rows)
    rows[0] = np.select([kinds == "S", kinds == "D"], [-limits, limits])  # the brightest
    leaks = 1 - circuit.trace(rows)
    assert leaks.max() < 1.05 * WORST_LOSS  # the simulator also crops between the gates
    assert leaks[0] > 0.9 * WORST_LOSS or design in ({"modes": 1}, {"cutoff": 4})
