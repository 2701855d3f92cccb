"""Refuse a simulation that cannot fit, before anything is allocated."""

from decimal import Decimal

from .._support.checks import fits_in_memory
from ..amplitudes import is_fused
from ..backend import COMPILER_BYTES
from . import series
from .basis import Basis
from .gates import Gates
from .program import REAL_KINDS

MAX_MODES = 64
MAX_PHOTONS = 100  # in one mode; the closed forms in `series` are tested this far


def training_bytes(basis: Basis, encoder: Gates, layer: Gates, layers: int, batch: int) -> int:
    """An estimate of the peak memory of one training step, on top of TensorFlow's own."""
    encoder_steps, layer_steps = (sum(g.kind in REAL_KINDS for g in gates) for gates in (encoder, layer))
    columns = basis.dimension if is_fused(basis.dimension, batch) else batch
    states = 6 * (encoder_steps + 2) * batch + layers * layer_steps * (2 * columns + 6)
    wiring = 12 * basis.modes * basis.levels
    pairs = Basis(2, basis.levels, basis.total).dimension * (basis.modes > 1)
    tables = basis.levels * (
        pairs * (16 * series.harmonics("BS", basis.levels, basis.total) + 4 * batch * (basis.modes - 1))
        + basis.levels * (16 * series.harmonics("D", basis.levels, basis.total) + 8 * batch * basis.modes)
    )
    return COMPILER_BYTES + 6 * (basis.dimension * (states + wiring) + tables)  # float32, and XLA's copies


def require_memory(basis: Basis, encoder: Gates, layer: Gates, layers: int, batch: int) -> None:
    """Raise if a training step on `batch` samples needs more memory than this machine has."""
    truncation = "max_photons" if basis.total < basis.levels else "cutoff (or use max_photons)"
    fits_in_memory(
        training_bytes(basis, encoder, layer, layers, batch),
        f"This circuit has {Decimal(basis.dimension):.4g} amplitudes, and a batch of {batch}",
        f"{truncation}, modes, layers or the batch size",
    )
