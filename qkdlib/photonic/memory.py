"""How much memory a simulation needs."""

from ..amplitudes import is_fused
from . import series
from .basis import Basis
from .gates import KINDS, Gates

MAX_MODES = 64
MAX_PHOTONS = 100  # in one mode; the closed forms in `series` are tested this far


def training_bytes(basis: Basis, encoder: Gates, layer: Gates, layers: int, uploads: int, batch: int) -> int:
    """An estimate of what one training step holds. Gates before the last upload differ for each sample."""
    encoder_steps, layer_steps = (sum(not KINDS[g.kind].power for g in gates) for gates in (encoder, layer))
    own, shared = uploads * encoder_steps + (uploads - 1) * layer_steps, (layers - uploads + 1) * layer_steps
    columns = basis.dimension if is_fused(basis.dimension, batch) else batch
    states = 6 * (own + 2) * batch + shared * (2 * columns + 6)
    wiring = 12 * basis.modes * basis.levels
    pairs = Basis(2, basis.levels, basis.total).dimension * (basis.modes > 1)
    matrices = (2 * uploads - 1) * batch  # how many copies of each gate's elements
    tables = basis.levels * (
        pairs * (16 * series.harmonics("BS", basis.levels, basis.total) + 4 * matrices * (basis.modes - 1))
        + basis.levels * (16 * series.harmonics("D", basis.levels, basis.total) + 8 * matrices * basis.modes)
    )
    return 6 * (basis.dimension * (states + wiring) + tables)  # float32, and XLA's copies
