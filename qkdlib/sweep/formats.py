"""What a stored run says of the library that made it."""

from collections.abc import Mapping
from typing import Any

from .. import defaults

FORMAT = 3  # of a stored record

# Formats 1 and 2 did not record their defaults, but hashed these.
UNRECORDED = {
    "ALPHA": 0.3,
    "TEMPERATURE": 4.0,
    "EPOCHS": 20,
    "LEARNING_RATE": 0.006,
    "WARM_UP": 0.05,
    "TRUSTED_TRACE": 0.99,
    "batch_size": [8, 16, 64, 64],
    "gains": {
        "patterns": 80.0,
        "probabilities": 80.0,
        "x": 30.0,
        "xp": 30.0,
        "qubits": 80.0,
        "classical": 1.0,
    },
    "max_photons": [11, 7, 6, 5, 4, 4],
}


def default_settings() -> dict[str, Any]:
    """The values that a run takes from the library when it names none."""
    from ..models import GAINS
    from ..photonic.layer import DEFAULT_PHOTONS, PhotonicCircuit
    from ..qubit.layer import QubitCircuit

    light, qubits = PhotonicCircuit(seed=0, dtype="float32"), QubitCircuit(1, seed=0, dtype="float32")
    return {name: value for name, value in vars(defaults).items() if name.isupper()} | {
        "batch_size": [defaults.batch_size(n) for n in (600, 2_000, 10_000, 60_000)],
        "weight_decay": [defaults.weight_decay(steps) for steps in (1_000, 10_000)],
        "gains": GAINS,
        "max_photons": list(DEFAULT_PHOTONS),
        "many_classes": [defaults.circuit_for(classes) for classes in (11, 50, 100)],
        "input_limits": [limit for limit in light.input_limits.round(3).tolist() if limit < float("inf")],
        "input_scales": [*light.input_scales.tolist(), *qubits.input_scales.tolist()],
    }


def defaults_of(record: Mapping[str, Any]) -> dict[str, Any]:
    """The `default_settings` that a record was made under."""
    return record.get("defaults", UNRECORDED)


def unnamed_settings(record: Mapping[str, Any]) -> dict[str, Any]:
    """The `Settings` that a run had under a record's defaults, where it named none."""
    values = {name.lower(): defaults_of(record)[name] for name in ("ALPHA", "EPOCHS", "LEARNING_RATE")}
    values |= {"temperature": 4.0, "leak_penalty": 5.0} if record["format"] < 3 else {}
    return values | ({"modes": 2} if record["format"] == 1 else {})  # for any number of classes
