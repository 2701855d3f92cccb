"""Let Keras find our layers in a saved model, without `import qkdlib` having to import Keras."""

import importlib
from typing import Any

import wrapt

LAYERS = {
    "parts": ["Bound", "Float64Sequential", "Head", "Projection", "ScaleAndOffset", "Standardise"],
    "linear_optics.layer": ["LinearOpticalCircuit"],
    "photonic.layer": ["PhotonicCircuit"],
    "photonic.noise": ["NoisyCircuit"],
    "qubit.layer": ["QubitCircuit", "WiredCircuit"],
}


@wrapt.when_imported("keras")
def _register(keras: Any) -> None:
    """Each layer gets a stand-in that imports it when needed. The import then registers the layer itself."""
    for module, names in LAYERS.items():
        for name in names:

            def from_config(config: dict, module: str = module, name: str = name) -> Any:
                return getattr(importlib.import_module(f"qkdlib.{module}"), name).from_config(config)

            stand_in = type(name, (), {"from_config": staticmethod(from_config)})
            keras.saving.get_custom_objects().setdefault(f"qkdlib>{name}", stand_in)
