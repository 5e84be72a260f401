"""Checks of options, made where they arrive."""

import math
from numbers import Integral, Real

from psllite.errors import OptionError


def check_count(what: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise OptionError(f"{what} must be a whole number of at least {least}, not {value!r}")


def check_range(what: str, value: object, low: float, high: float = math.inf) -> None:
    if not isinstance(value, Real) or not math.isfinite(value) or not low <= float(value) <= high:
        limits = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise OptionError(f"{what} must be a number {limits}, not {value!r}")


def check_positive(what: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise OptionError(f"{what} must be a positive number, not {value!r}")


def check_callable(what: str, value: object) -> None:
    if not callable(value):
        raise OptionError(f"{what} must be callable, not {type(value).__name__}")
