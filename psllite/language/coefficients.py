"""Arithmetic on coefficients. Numbers are folded at once; ``|V|`` and atoms wait for the data."""

import math
import operator
from collections.abc import Callable

from psllite.errors import LimitError, Location, RuleError
from psllite.language.limits import COEFFICIENT_NESTING
from psllite.language.terms import Coefficient, Operation

_OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "max": max,
    "min": min,
}


def finite(number: float, location: Location | None = None) -> float:
    if not math.isfinite(number):
        raise RuleError("this number is too large", location)
    return number


def combine(
    sign: str, left: Coefficient, right: Coefficient, location: Location | None = None
) -> Coefficient:
    if sign == "/" and right == 0:
        raise RuleError("division by zero", location)
    if isinstance(left, float) and isinstance(right, float):
        return finite(_OPERATIONS[sign](left, right), location)
    if max(_depth(left), _depth(right)) >= COEFFICIENT_NESTING:
        raise LimitError(
            f"a coefficient may nest at most {COEFFICIENT_NESTING} operations", location
        )
    return Operation(sign, left, right, location)


def negate(coefficient: Coefficient, location: Location | None = None) -> Coefficient:
    return combine("*", -1.0, coefficient, location)


def _depth(coefficient: Coefficient) -> int:
    if isinstance(coefficient, Operation):
        return 1 + max(_depth(coefficient.left), _depth(coefficient.right))
    return 0
