"""Checks of options, made where they arrive."""

import functools
import math
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import ParamSpec, TypeVar

from psllite._util.spelling import did_you_mean
from psllite.errors import OptionError

_P = ParamSpec("_P")
_T = TypeVar("_T")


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


def check_choice(what: str, name: object, choices: Iterable[str]) -> None:
    """Raise `OptionError` unless ``name`` is one of the choices."""
    known = list(choices)
    if name not in known:
        hint = did_you_mean(str(name), known)
        raise OptionError(f"unknown {what} {name!r} (choose from {', '.join(known)}){hint}")


def checked_keywords(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Make a misspelt keyword argument an `OptionError` with the nearest name."""
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    known = [name for name in names if name not in ("self", "cls")]

    @functools.wraps(function)
    def checked(*arguments: _P.args, **keywords: _P.kwargs) -> _T:
        for name in keywords:
            check_choice("option", name, known)
        return function(*arguments, **keywords)

    return checked


def checked_fields(kind: type[_T]) -> type[_T]:
    """`checked_keywords` for the constructor of a dataclass."""
    kind.__init__ = checked_keywords(kind.__init__)  # type: ignore[method-assign]
    return kind
