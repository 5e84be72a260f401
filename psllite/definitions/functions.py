"""The value of an expression at many bindings.

A value is an array: of ids for constants, or of floats for numbers. NaN is a number that is
missing, as an unlisted atom's is.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from psllite._util.arrays import Floats, Ids
from psllite._util.display import clip
from psllite.definitions.numbers import EXACT, decimal_places, ranks, rounded
from psllite.errors import GroundingError, RuleError
from psllite.language import Atom, Constant, SumVariable, Variable
from psllite.language.expressions import (
    Aggregate,
    Call,
    Computed,
    Expression,
    Number,
    variables_in,
)
from psllite.relational import keys
from psllite.store import constant_text
from psllite.tables.cells import is_number

if TYPE_CHECKING:
    from psllite.definitions.bindings import Bindings
    from psllite.definitions.bodies import Reader

Functions = Mapping[str, Callable[..., Any]]

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "Abs": np.abs,
    "Log": np.log,
    "Exp": np.exp,
    "Max": np.maximum,
    "Min": np.minimum,
}
_ORDERS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


class Calculator:
    def __init__(self, reader: Reader, found: Bindings) -> None:
        self._reader, self._found = reader, found
        self._numbers, self._constants = reader.numbers, reader.numbers.constants

    def value(self, expression: Expression) -> Ids | Floats:
        found = self._found
        if isinstance(expression, Computed):
            return self.value(expression.expression)
        if isinstance(expression, Variable):
            return found.ids[expression.name]
        if isinstance(expression, Number):
            return np.full(found.size, float(expression.text))
        if isinstance(expression, Constant):
            return np.full(found.size, self._reader.constant(expression), np.int32)
        if isinstance(expression, Call):
            return self._call(expression)
        if expression in found.numbers:
            return found.numbers[expression]
        if isinstance(expression, Atom) and expression.key in self._reader.functions:
            return self._predicate(expression)
        return self._reader.look_up(expression, found)

    def number(self, expression: Expression, within: Call | Aggregate | Atom) -> Floats:
        values = self.value(expression)
        if values.dtype.kind == "f":
            return values.astype(float, copy=False)
        ids = values.astype(np.int32, copy=False)
        numbers = self._numbers.of(ids)
        if np.isnan(numbers).any():
            text = self._constants.text(int(ids[np.isnan(numbers).argmax()]))
            is_order = isinstance(within, Call) and within.name in _ORDERS
            hint = "; to order texts, write A % B" if is_order else ""
            if re.match(r"\d{4}-\d\d-", text):
                hint = f"; to compute with a date, write @Day[{expression}]"
            elif "," in text and is_number(text):
                hint = "; say what its comma means with the option decimal"
            raise GroundingError(
                f"{expression} is {clip(repr(text))} in the data, which is not a number{hint}",
                expression.location or within.location,
            )
        return numbers

    def constants(self, expression: Expression | SumVariable, like: Ids | None = None) -> Ids:
        """A value as an argument. `Numbers.ids` says what ``like`` is for."""
        assert not isinstance(expression, SumVariable)
        if isinstance(expression, Constant):
            return np.full(self._found.size, self._reader.constant(expression, like), np.int32)
        values = self.value(expression)
        if values.dtype.kind != "f":
            return values.astype(np.int32, copy=False)
        if np.isnan(values).any():
            message = f"{expression} has no value{self._at(expression, np.isnan(values))}"
            raise GroundingError(f"{message}; give it one with @Else", expression.location)
        return self._numbers.ids(values.astype(float, copy=False), like, expression.location)

    def _call(self, call: Call) -> Ids | Floats:
        name, arguments = call.name, call.arguments
        if name in _ARITHMETIC or name in ("Div", "Mod"):
            return self._arithmetic(call)
        if name in _ORDERS:
            sides = [self.number(argument, call) for argument in arguments]
            return _ORDERS[name](self._difference(call, *sides), 0).astype(float)
        if name in ("==", "!="):
            return self._equal(call).astype(float)
        if name == "Else":
            first, second = (self.number(argument, call) for argument in arguments)
            return np.where(np.isnan(first + second), second, first)
        columns = [self.constants(argument) for argument in arguments]
        if name == "Distinct":
            return np.logical_and.reduce([a != b for a, b in combinations(columns, 2)]) * 1.0
        columns, places = keys.distinct(columns)
        texts = [self._constants.texts(column) for column in columns]
        if name == "%":
            as_strings = not self._reader.strings.isdisjoint(variables_in(arguments))
            order = ranks([*texts[0], *texts[1]], as_strings)
            return np.less(*np.split(order, 2)).astype(float).take(places)
        results = _of_texts(call, *texts)
        if name in ("Lower", "Extract"):
            return self._constants.intern(list(map(constant_text, results))).take(places)
        return np.asarray(results, float).take(places)

    def _arithmetic(self, call: Call) -> Floats:
        inputs = [self.number(argument, call) for argument in call.arguments]
        with np.errstate(all="ignore"):
            result = self._computed(call, inputs)
        wrong = ~np.isfinite(result)
        if wrong.any() and (wrong := wrong & ~np.isnan(inputs).any(axis=0)).any():
            last = inputs[-1][wrong.argmax()]
            problem = f"takes the logarithm of {last:g}" if call.name == "Log" else "is too large"
            problem = "divides by 0" if call.name != "Log" and last == 0 else problem
            raise GroundingError(f"{call} {problem}{self._at(call, wrong)}", call.location)
        return result

    def _computed(self, call: Call, inputs: list[Floats]) -> Floats:
        """As on paper, where floats differ: 100.1 - 100 is 0.1, and a long id ends as written."""
        if call.name in ("Div", "Mod"):
            quotient, remainder = _divided(*inputs)
            if lost := self._lost_digits(call, inputs):
                carried, remainder = _divided(remainder + lost[0], inputs[1])
                quotient += carried
            return quotient if call.name == "Div" else remainder
        result: Floats = _ARITHMETIC[call.name](*inputs)
        if call.name == "-" and (lost := self._lost_digits(call, inputs)):
            return result + (lost[0] - lost[1])
        if call.name in ("+", "-", "*"):
            places = (
                decimal_places(numbers[:1] if isinstance(argument, Number) else numbers)
                for argument, numbers in zip(call.arguments, inputs, strict=True)
            )
            return rounded(result, sum(places) if call.name == "*" else max(places))
        return result

    def _lost_digits(self, call: Call, inputs: list[Floats]) -> list[Floats]:
        """Long ids and nanoseconds have more digits than a float: what each argument's float lacks.

        Nothing if there are none, or if an argument is computed, and so has no text to tell.
        """
        are_written = all(type(argument) in (Variable, Number) for argument in call.arguments)
        if not are_written or all(abs(numbers).max(initial=0) < EXACT for numbers in inputs):
            return []
        return [self._numbers.lost(self.constants(argument)) for argument in call.arguments]

    def _equal(self, test: Call) -> Any:
        """Two constants are equal if they are spelt alike. No text equals a number."""
        sides: list[Any] = [self.value(argument) for argument in test.arguments]
        wanted = test.name == "=="
        if all(side.dtype.kind != "f" for side in sides):
            return (sides[0] == sides[1]) == wanted
        missing = np.logical_or(*map(np.isnan, sides))
        numbers = (side if side.dtype.kind == "f" else self._numbers.of(side) for side in sides)
        return ((self._difference(test, *numbers) == 0) == wanted) & ~missing

    def _difference(self, test: Call, left: Floats, right: Floats) -> Floats:
        """Its sign says which side of a test is the greater."""
        difference = np.where(_nearly_equal(left, right), 0.0, left - right)
        if lost := self._lost_digits(test, [left, right]):
            difference += lost[0] - lost[1]
        return difference

    def _predicate(self, atom: Atom) -> Floats:
        """A function predicate of the model's."""
        columns, places = keys.distinct([self.constants(argument) for argument in atom.arguments])
        inputs = [self._constants.texts(column) for column in columns]
        return call_function(self._reader.functions[atom.key], atom, inputs).take(places)

    def _at(self, expression: Expression, wrong: Any) -> str:
        ids, row = self._found.ids, wrong.argmax()
        names = [name for name in variables_in([expression]) if name in ids]
        shown = (f"{name} is {clip(repr(self._constants.text(ids[name][row])))}" for name in names)
        return f" where {', '.join(shown)}" if names else ""


def _nearly_equal(left: Floats, right: Floats) -> Any:
    """Whether only rounding tells them apart, as it does 0.1 + 0.2 and 0.3."""
    whole = (np.floor(left) == left) & (np.floor(right) == right)
    return abs(left - right) <= np.where(whole, 0, 1e-15 * abs(left))


def _divided(number: Floats, divisor: Floats) -> tuple[Floats, Floats]:
    """The whole quotient and the remainder. 0.1 goes into 0.3 three times, though not in floats."""
    quotient, remainder = np.divmod(number, divisor)
    has_decimals = (np.floor(number) != number) | (np.floor(divisor) != divisor)
    short = has_decimals & _nearly_equal(number, (quotient + 1) * divisor)
    exact = has_decimals & _nearly_equal(number, quotient * divisor)
    remainder = rounded(remainder, max(decimal_places(number), decimal_places(divisor)))
    return quotient + short, np.where(short | exact, 0, remainder)


def _of_texts(call: Call, texts: Any, others: Any = None) -> Any:
    if call.name == "Lower":
        return list(map(str.lower, texts))
    if call.name == "Length":
        return list(map(len, texts))
    if call.name == "Day":
        return [_day(text, call) for text in texts]
    if call.name == "Similarity":
        import duckdb

        with duckdb.connect() as database:
            database.register("pairs", {"a": texts, "b": others})
            query = "SELECT jaro_winkler_similarity(a::VARCHAR, b::VARCHAR) AS alike FROM pairs"
            return database.execute(query).fetchnumpy()["alike"]
    try:
        patterns = {pattern: re.compile(pattern) for pattern in set(others)}
    except re.error as error:
        message = f"{error.pattern!r} is not a regular expression: {error}"
        raise RuleError(message, call.arguments[1].location) from None
    matches = [patterns[pattern].search(text) for text, pattern in zip(texts, others, strict=True)]
    if call.name == "Matches":
        return [match is not None for match in matches]
    return [(match[min(1, match.re.groups)] or "") if match else "" for match in matches]


def _day(text: str, call: Call) -> float:
    """Days since 1 January of the year 1, which was a Monday. With no time zone, it is UTC."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        found = f"{call.arguments[0]} is {clip(repr(text))} in the data"
        raise GroundingError(f"{found}, which is no date like 2024-03-01", call.location) from None
    return (moment - datetime(1, 1, 1, tzinfo=moment.tzinfo and UTC)) / timedelta(days=1)


def call_function(function: Callable[..., Any], atom: Atom, inputs: list[Any]) -> Floats:
    """Call a user's function with one array for each argument, and check what it returns."""
    count = len(inputs[0])
    try:
        result = np.asarray(function(*inputs), np.float64)
    except Exception as error:
        raise GroundingError(
            f"the function {atom.predicate}, which is given one array for each argument, "
            f"failed: {type(error).__name__}: {error}",
            atom.location,
        ) from error
    if result.shape != (count,):
        raise GroundingError(
            f"the function {atom.predicate} was given arrays of {count} constants and must "
            f"return as many values, not the shape {result.shape}",
            atom.location,
        )
    wrong = np.flatnonzero(~((result >= 0) & (result <= 1)))
    if len(wrong):
        shown = ", ".join(repr(str(column[wrong[0]])) for column in inputs)
        message = f"the function gave {atom.predicate}({shown}) = {result[wrong[0]]}, not in [0, 1]"
        raise GroundingError(message, atom.location)
    return result
