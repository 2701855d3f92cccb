"""A circuit that is a list of gates: an encoder, and a layer that repeats."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .amplitudes import for_all
from .backend import Tensor, constant, keras, ops, take
from .circuit import Circuit


class Wiring(NamedTuple):
    """Where the gates' parameters come from: parameter k is offsets[k] + scales[k]·values[sources[k]].

    The values are the inputs, and then the kernel, row by row.
    """

    sources: np.ndarray
    scales: np.ndarray
    offsets: np.ndarray


class GateCircuit(Circuit):
    """What the photonic and the qubit circuit share. Each gives its `gate_type`, and how to `run` a list."""

    gate_type: Any

    def declare_gates(
        self, encoder: Sequence, layer: Sequence, reupload: bool, *, width: int, **sizes: int
    ) -> None:
        """Check the two lists against the `width` in wires, and `declare` the sizes that follow from them."""
        if not isinstance(reupload, bool | np.bool_):
            raise ValueError(f"reupload must be True or False; got {reupload!r}.")
        if reupload and not self.layers:
            raise ValueError("reupload=True puts the encoder before each layer, so it needs layers above 0.")
        for name, gates in ("encoder", encoder), ("layer", layer):
            fits = isinstance(gates, Sequence) and all(
                isinstance(gate, self.gate_type) and max(gate.wires, default=0) < width for gate in gates
            )
            if not fits or not (gates or "n_inputs" in sizes):
                raise ValueError(
                    f"{name} must be a list of one or more Gates from {self.gate_type.__module__}, on "
                    f"{self.gate_type.WIRE}s 0 to {width - 1}; got {gates}."
                )
        self.encoder, self.layer, self.reupload = tuple(encoder), tuple(layer), bool(reupload)
        self.uploads = int(self.layers) if reupload else 1
        sizes = {"n_inputs": count(encoder) * self.uploads, "weights_per_layer": count(layer)} | sizes
        if not sizes["n_inputs"]:
            raise ValueError("No gate of the encoder takes a parameter, so no input could enter. Add one.")
        self.declare(**sizes)

    @property
    def gates(self) -> tuple:
        """Every gate, in the order in which they act."""
        repeated = (self.encoder + self.layer) * (self.uploads - 1)
        return repeated + self.encoder + self.layer * (self.layers - self.uploads + 1)

    @property
    def wiring(self) -> Wiring:
        inputs = np.arange(count(self.encoder) * self.uploads).reshape(self.uploads, -1)
        weights = self.n_inputs + np.arange(np.prod(self.kernel.shape)).reshape(self.kernel.shape)
        sources = np.hstack([inputs, weights]).ravel() if self.reupload else np.append(inputs, weights)
        return Wiring(sources, np.ones(len(sources)), np.zeros(len(sources)))

    def bind(self, inputs: Sequence, weights: Sequence | None = None) -> list:
        """Every gate's parameters for one input, from numbers or from another library's symbols."""
        weights = ops.convert_to_numpy(self.kernel).ravel().tolist() if weights is None else weights
        values = [*inputs, *weights]
        return [
            values[source] if (scale, offset) == (1, 0) else offset + scale * values[source]
            for source, scale, offset in zip(*(column.tolist() for column in self.wiring))
        ]

    def prepare(self, inputs: Tensor) -> Tensor:
        """The state before the first gate."""
        raise NotImplementedError

    def run(self, gates: tuple, parameters: Tensor, state: Tensor) -> Tensor:
        """Apply gates. Parameters are (n, batch) if each sample has its own, and (n, 1) if all share them."""
        raise NotImplementedError

    def evolve(self, inputs: Tensor) -> Tensor:
        """Gates up to the last that reads an input differ from sample to sample. The rest are shared."""
        gates, wiring = self.gates, self.wiring
        own = int(np.flatnonzero(wiring.sources < self.n_inputs).max(initial=-1)) + 1
        cut = int(np.searchsorted(np.cumsum([0, *(gate.n_parameters for gate in gates)]), own))
        state = self.prepare(inputs)
        if cut:
            state = self.run(gates[:cut], self.parameters_of(inputs, own), state)
        if cut == len(gates):
            return state
        sources, *others = (column[own:] for column in wiring)
        shared = _parameters(ops.reshape(self.kernel, (-1, 1)), sources - self.n_inputs, *others)
        return for_all(lambda x: self.run(gates[cut:], shared, x), state, self.dimension, inputs.shape[1])

    def parameters_of(self, inputs: Tensor, first: int | None = None) -> Tensor:
        """The gates' parameters, or the `first` of them, for each sample: shape (n, batch)."""
        wiring = Wiring(*(column[:first] for column in self.wiring))
        if (wiring.sources >= self.n_inputs).any():
            inputs = ops.concatenate([inputs, ops.reshape(self.kernel, (-1, 1)) + ops.zeros_like(inputs[:1])])
        return _parameters(inputs, *wiring)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        return config | {
            key: [g.as_dict() for g in config[key]] for key in ("encoder", "layer") if key in config
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = keras.saving.deserialize_keras_object(config)
        for key in config.keys() & {"encoder", "layer"}:
            config[key] = [cls.gate_type(**gate) for gate in config[key]]
        return cls(**config)


def count(gates: Sequence) -> int:
    """How many parameters the gates take."""
    return sum(gate.n_parameters for gate in gates)


def _parameters(values: Tensor, sources: np.ndarray, scales: np.ndarray, offsets: np.ndarray) -> Tensor:
    """Apply a part of a `Wiring`, leaving out the steps that would change nothing."""
    if not np.array_equal(sources, np.arange(values.shape[0])):
        values = take(values, constant(sources.astype("int32")))
    if (scales != 1).any() or offsets.any():
        values = values * constant(np.float32(scales[:, None])) + constant(np.float32(offsets[:, None]))
    return values
