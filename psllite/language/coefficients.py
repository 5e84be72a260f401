"""Arithmetic on coefficients, and sums as text.

Numbers are folded at once, while ``|V|`` and atoms wait for the data. A sum's text parses back to
equal terms, and LINQS PSL reads it the same way.
"""

import math
import operator
from collections.abc import Callable

from psllite.errors import LimitError, Location, RuleError
from psllite.language.limits import COEFFICIENT_NESTING
from psllite.language.notation import format_number
from psllite.language.terms import Atom, Cardinality, Coefficient, Comparison, Operation, Term

_OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "max": max,
    "min": min,
}
_SUM, _PRODUCT, _OPERAND = range(3)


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


def _coefficient(value: Coefficient, within: int) -> str:
    """In brackets if it binds less tightly than ``within``."""
    if isinstance(value, Cardinality):
        return f"|{value.variable}|"
    if isinstance(value, Atom):
        return str(value)
    if not isinstance(value, Operation):
        return format_number(value).removesuffix(".0")
    if value.operator in ("max", "min"):
        sides = f"{_coefficient(value.left, _SUM)}, {_coefficient(value.right, _SUM)}"
        return f"@{value.operator.title()}[{sides}]"
    binds = _SUM if value.operator in "+-" else _PRODUCT
    left, right = _coefficient(value.left, binds), _coefficient(value.right, binds + 1)
    text = f"{left} {value.operator} {right}"
    return f"({text})" if binds < within else text


def subtracted(coefficient: Coefficient) -> Coefficient | None:
    """What to write after a minus sign, if the coefficient is a negation."""
    if isinstance(coefficient, Operation):
        return coefficient.right if (coefficient.operator, coefficient.left) == ("*", -1) else None
    return None if isinstance(coefficient, Cardinality | Atom) or coefficient >= 0 else -coefficient


def format_sum(terms: tuple[Term, ...]) -> str:
    parts = []
    for index, term in enumerate(terms):
        after_number = index > 0 and terms[index - 1].atom is None
        before_number = index + 1 < len(terms) and terms[index + 1].atom is None
        coefficient, sign = term.coefficient, "+"
        negated = subtracted(coefficient)
        if index and negated is not None and not (term.atom is None and before_number):
            coefficient, sign = negated, "-"
        if term.atom is None:
            text = _coefficient(coefficient, _PRODUCT)
        else:
            text = _scaled(coefficient, term.atom, after_number, before_number)
        parts.append(f"{sign} {text}" if index else text)
    return " ".join(parts)


def _scaled(
    coefficient: Coefficient, atom: Atom | Comparison, after_number: bool, before_number: bool
) -> str:
    """In brackets where LINQS PSL would merge a coefficient with the number beside it."""
    text, merges = str(atom), False
    if isinstance(coefficient, Operation) and coefficient.operator == "/":
        text += f" / {_coefficient(coefficient.right, _OPERAND)}"
        coefficient, merges = coefficient.left, before_number
    if coefficient != 1:
        text = f"{_coefficient(coefficient, _PRODUCT)} * {text}"
        merges |= after_number
    return f"({text})" if merges else text
