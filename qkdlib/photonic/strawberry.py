"""Strawberry Fields, importable beside today's SciPy and setuptools, and export to it.

Use ``from qkdlib.photonic.strawberry import sf`` in place of ``import strawberryfields as sf``.
The project is archived, and imports two names that its dependencies have since removed.
"""

import importlib.resources
import sys
import types
import warnings
from collections.abc import Sequence
from typing import Any

import scipy.integrate

from .. import backend  # noqa: F401 (Strawberry Fields would import TensorFlow, and not quietly)
from .gates import Gates, with_parameters

vars(scipy.integrate).setdefault("simps", scipy.integrate.simpson)
_resources = types.ModuleType("pkg_resources")
vars(_resources)["resource_filename"] = lambda package, name: str(importlib.resources.files(package) / name)
_lent = sys.modules.setdefault("pkg_resources", _resources) is _resources
try:
    with warnings.catch_warnings(action="ignore"):
        import strawberryfields as sf
finally:
    if _lent:
        del sys.modules["pkg_resources"]


def program(modes: int, gates: Gates, values: Sequence[Any]) -> Any:
    """A `strawberryfields.Program` of the gates, with their parameters taken in order from `values`."""
    result = sf.Program(modes)
    with result.context as register:
        for gate, parameters in with_parameters(gates, values):
            getattr(sf.ops, f"{gate.kind}gate")(*parameters) | [register[k] for k in gate.modes]
    return result
