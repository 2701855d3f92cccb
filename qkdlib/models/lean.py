"""The parts of a lean student, whose circuit holds the weights, and of its control."""

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import svds

from .._support.checks import whole_number
from .._support.memory import fits_in_memory
from ..backend import keras
from ..circuit import Circuit, layers_in
from ..defaults import components_for
from ..parts import Bound, Projection, ScaleAndOffset

CONTROL_GAIN = 10.0
WIDEST = 2048  # features whose covariance is quick to diagonalise


def check_components(components: int | None, n_inputs: int) -> None:
    if components is not None and whole_number("components", components) > n_inputs:
        raise ValueError(
            f"The circuit has {n_inputs} inputs, too few for {components} components. Lower components, or "
            "add layers, with reupload=True where the circuit has that."
        )


def projection(x: np.ndarray, components: int | None, n_inputs: int, classes: int) -> Projection:
    """On the leading principal components of the rows of `x`, each scaled to a variance of 1."""
    check_components(components, n_inputs)
    wanted = components or min(components_for(len(x), classes), n_inputs)
    fits_in_memory(8 * x.size, f"Centring {len(x):,} rows of {x.shape[1]:,} values", "n_train or image_size")
    mean = x.mean(0, dtype="float64").astype("float32")
    centred = np.subtract(x, mean, dtype="float32")
    axes = _principal_axes(centred, min(wanted, len(x) - 1, x.shape[1]))
    spreads = (centred @ axes).std(0, dtype="float64")  # an eigenvalue would have the rounding of a long sum
    real = spreads > 1e-3 * spreads.max(initial=0)
    if real.sum() < (components or 1):
        raise ValueError(
            f"The training samples vary in {real.sum()} directions, too few for {components or 'any'} "
            "components. Lower components, or add samples."
        )
    layer = Projection(int(real.sum()), dtype="float32")
    layer.build(x.shape)
    layer.set_weights([mean, axes[:, real] / spreads[real]])
    return layer


def _principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """As columns, that of the largest variance first, each with its largest entry positive."""
    samples, width = centred.shape
    if not (count and centred.any()):
        return np.zeros((width, 0), "float32")
    if width > WIDEST:
        _, sizes, rows = svds(centred, count, v0=np.cos(np.arange(min(samples, width))))
        axes = rows[np.argsort(-sizes)].T
    else:
        covariance = np.float64(centred.T @ centred)
        axes = linalg.eigh(covariance, subset_by_index=(width - count, width - 1))[1][:, ::-1]
    return (axes * np.sign(axes[abs(axes).argmax(0), range(count)])).astype("float32")


def scale_and_offset(circuit: Circuit, seed: int) -> list[keras.Layer]:
    """The trained part of the front end. Its random offsets start each gate away from where it is flat."""
    scales = np.maximum(circuit.input_scales, 0.3)
    layer = ScaleAndOffset(circuit.n_inputs, dtype="float32")
    layer.build((None, 1))
    layer.offset.assign(np.random.default_rng([seed, 1]).normal(0, 0.7 / scales))
    layer.scale.assign(np.full(circuit.n_inputs, 0.7))
    return [layer, Bound(circuit.input_limits, scales)]


def is_lean(model: keras.Model) -> bool:
    return any(isinstance(layer, Projection) for layer in layers_in(model))


def control_widths(inputs: int, classes: int, weights: int) -> tuple[int, int]:
    """Two hidden layers, the second from half as wide as the first to as wide, nearest to so many weights."""

    def miss(widths: tuple[int, int]) -> int:
        first, second = widths
        return abs((inputs + 1) * first + (first + 1) * second + (second + 1) * classes - weights)

    def second(first: int) -> int:
        exact = (weights - classes - (inputs + 1) * first) / (first + 1 + classes)
        return int(np.clip(round(exact), -(-first // 2), first))

    return min(((first, second(first)) for first in range(1, int((2 * weights) ** 0.5) + 2)), key=miss)
