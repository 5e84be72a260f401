"""What is computed from the data: arithmetic, tests, functions and aggregates.

An expression can stand where an argument does (`Computed`) or where an atom does (`Calculated`).
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from psllite.errors import Location
from psllite.language.terms import Atom, Comparison, Constant, Literal, SumVariable, Variable

TESTS = ("<", "<=", ">", ">=", "==", "!=", "%")
AGGREGATES = ("Count", "Sum", "Mean", "Min", "Max", "List")
WITHOUT_TERM = ("Count", "List")
# How many arguments each takes; None is two or more.
FUNCTIONS = {
    "Abs": 1,
    "Log": 1,
    "Exp": 1,
    "Div": 2,
    "Mod": 2,
    "Max": 2,
    "Min": 2,
    "Else": 2,
    "Lower": 1,
    "Length": 1,
    "Day": 1,
    "Extract": 2,
    "Matches": 2,
    "Similarity": 2,
    "Distinct": None,
}
TRUTH_VALUED = (*TESTS, "Matches", "Similarity", "Distinct")
_OF_CONSTANTS = ("%", "Lower", "Length", "Day", "Extract", "Matches", "Similarity", "Distinct")
_BINDS = {"+": 1, "-": 1, "*": 2, "/": 2}


class Number(Constant):
    """A constant written with no quotes."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Wildcard(Variable):
    """``_``: the atom takes its greatest value over this argument."""

    name: str = "_"


@dataclass(frozen=True, kw_only=True)
class Computed(Variable):
    """An argument such as ``D + 1``. It is a variable whose name is that text."""

    expression: Expression


@dataclass(frozen=True, kw_only=True)
class Calculated(Atom):
    """A test, or a number, in an atom's place. Its arguments are the expression's variables."""

    expression: Expression

    @classmethod
    def of(cls, expression: Expression, location: Location | None = None) -> Calculated:
        return cls("", tuple(variables_in([expression]).values()), location, expression=expression)

    def __str__(self) -> str:
        return str(self.expression)


@dataclass(frozen=True)
class Call:
    """An operator, a test, or one of the `FUNCTIONS`."""

    name: str
    arguments: tuple[Expression, ...]
    location: Location | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        if self.name in FUNCTIONS:
            return f"@{self.name}[{', '.join(map(str, self.arguments))}]"
        left, right = self.arguments
        if self.name in TESTS:
            return f"({left} {self.name} {right})"
        binds = _BINDS[self.name]
        return f"{_bracketed(left, binds)} {self.name} {_bracketed(right, binds + 1)}"


@dataclass(frozen=True)
class Aggregate:
    """``@Sum[term : body]``. It has a value for each binding of ``group``: those of its
    variables that also occur outside it. ``@Count`` and ``@List`` have no term."""

    name: str
    term: Expression | None
    body: tuple[Literal, ...]
    group: tuple[str, ...]
    location: Location | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        term, body = self.term or "", " & ".join(map(str, self.body))
        return f"@{self.name}[{term} : {body}]" if term and body else f"@{self.name}[{term}{body}]"


Expression = Variable | Constant | Atom | Call | Aggregate
Part = Expression | SumVariable | Comparison | Literal


def _bracketed(expression: Expression, within: int) -> str:
    looser = isinstance(expression, Call) and _BINDS.get(expression.name, within) < within
    return f"({expression})" if looser else str(expression)


def as_expression(operand: Atom | Comparison) -> Expression:
    if isinstance(operand, Comparison):
        return Call(operand.operator, (operand.left, operand.right), operand.location)
    return operand.expression if isinstance(operand, Calculated) else operand


def children(part: Part) -> tuple[Part, ...]:
    if isinstance(part, Literal):
        return (part.atom,)
    if isinstance(part, Calculated | Computed):
        return (part.expression,)
    if isinstance(part, Aggregate):
        return part.body if part.term is None else (part.term, *part.body)
    return part.arguments if isinstance(part, Atom | Call | Comparison) else ()


def walk(parts: Iterable[Part], into_aggregates: bool = True) -> Iterator[Part]:
    """These parts and all that they hold, in the order written."""
    for part in parts:
        yield part
        if into_aggregates or not isinstance(part, Aggregate):
            yield from walk(children(part), into_aggregates)


def atoms_in(parts: Iterable[Part]) -> Iterator[Atom]:
    """The atoms of predicates and of wide tables."""
    return (p for p in walk(parts) if isinstance(p, Atom) and not isinstance(p, Calculated))


def variables_in(parts: Iterable[Part]) -> dict[str, Variable]:
    """By name, in the order written, without those that only an aggregate knows."""
    found: dict[str, Variable] = {}
    for part in walk(parts, into_aggregates=False):
        if isinstance(part, Aggregate):
            for name in part.group:
                found.setdefault(name, Variable(name, part.location))
        elif type(part) is Variable or isinstance(part, SumVariable):
            found.setdefault(part.name, Variable(part.name, part.location))
    return found


def numbers_in(parts: Iterable[Part]) -> Iterator[Part]:
    """The operands of arithmetic, of an order or of an aggregate, and the numbers in sums."""
    for part in walk(parts):
        if isinstance(part, Aggregate) and part.term is not None:
            yield part.term
        elif isinstance(part, Calculated):
            yield part.expression
        elif isinstance(part, Call) and part.name not in _OF_CONSTANTS:
            yield from part.arguments


def computed_variables(parts: Iterable[Part]) -> set[str]:
    """The variables that must be numbers, and the computed arguments."""
    parts = list(parts)
    numbers = [*numbers_in(parts), *(part for part in walk(parts) if isinstance(part, Computed))]
    return {number.name for number in numbers if isinstance(number, Variable)}


def is_plain(operand: Atom | Comparison) -> bool:
    """Whether the grounder can join it as it stands."""
    if isinstance(operand, Atom) and (operand.columns or operand.reading):
        return False
    return {Calculated, Computed, Wildcard}.isdisjoint(map(type, (operand, *operand.arguments)))
