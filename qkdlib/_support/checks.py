"""Checks of arguments, with errors that name the argument."""

import difflib
import math
import numbers
from collections.abc import Iterable
from typing import Any


def whole_number(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")
    return int(value)


def between(name: str, value: Any, low: float, high: float = math.inf) -> float:
    """Return `value` as a float if it is finite and lies in [low, high], or refuse it."""
    if not (_finite(value) and low <= value <= high):
        allowed = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
        raise ValueError(f"{name} must be a number {allowed}; got {value!r}.")
    return float(value)


def positive(name: str, value: Any) -> float:
    """Return `value` as a float if it is finite and above zero, or refuse it."""
    if not (_finite(value) and value > 0):
        raise ValueError(f"{name} must be a number above 0; got {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Iterable[str]) -> str:
    """Return `value` if it is among `choices`, or refuse it with the nearest choice."""
    choices = list(choices)
    if value not in choices:
        nearest = difflib.get_close_matches(str(value).lower(), choices, n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
        raise ValueError(f"Unknown {name} {value!r}. {hint}")
    return value


def _finite(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
