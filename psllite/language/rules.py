"""Rules as immutable values. Equality ignores where they were written and predicates' case."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from psllite.errors import Location


class _Printed:
    """``str`` gives rule text."""

    def __str__(self) -> str:
        from psllite.language.printing import format_part

        return format_part(self)


@dataclass(frozen=True)
class Variable(_Printed):
    name: str
    location: Location | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class SumVariable(_Printed):
    """An argument ``+V``, which is summed over."""

    name: str
    location: Location | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Constant(_Printed):
    text: str
    location: Location | None = field(default=None, compare=False, repr=False)


Argument = Variable | SumVariable | Constant


@dataclass(frozen=True)
class Atom(_Printed):
    """``predicate`` is the name as written; ``key`` is its upper case, which identifies it."""

    predicate: str = field(compare=False)
    arguments: tuple[Argument, ...]
    location: Location | None = field(default=None, compare=False, repr=False)
    key: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.predicate.upper())


@dataclass(frozen=True)
class Comparison(_Printed):
    """``operator`` is ``==``, ``!=`` or ``%`` (strictly less)."""

    operator: str
    left: Variable | Constant
    right: Variable | Constant
    location: Location | None = field(default=None, compare=False, repr=False)

    @property
    def arguments(self) -> tuple[Argument, ...]:
        return self.left, self.right


@dataclass(frozen=True)
class Literal(_Printed):
    atom: Atom | Comparison
    negated: bool = False


@dataclass(frozen=True)
class Junction(_Printed):
    """Part of a filter's condition; ``operator`` is ``&`` or ``|``."""

    operator: str
    operands: tuple[Literal | Junction, ...]


@dataclass(frozen=True)
class Filter:
    variable: str
    condition: Literal | Junction
    location: Location | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Cardinality:
    """``|V|``: how many atoms were summed for V's atom."""

    variable: str
    location: Location | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Operation:
    """``operator`` is one of ``+ - * / max min``."""

    operator: str
    left: Coefficient
    right: Coefficient
    location: Location | None = field(default=None, compare=False, repr=False)


Coefficient = float | Cardinality | Operation


@dataclass(frozen=True)
class Term:
    """``coefficient * atom``, signs and divisors included; a constant where ``atom`` is None."""

    coefficient: Coefficient
    atom: Atom | Comparison | None = None


@dataclass(frozen=True, kw_only=True)
class Rule(_Printed):
    """What logical and arithmetic rules share. A hard rule has no weight.

    With ``per`` variables, a ground rule takes the entry of ``weights`` for their constants, and
    ``weight`` where there is none. Learning leaves a ``frozen`` rule's weights alone.
    """

    weight: float | None = None
    squared: bool = False
    frozen: bool = False
    per: tuple[str, ...] = ()
    weights: tuple[tuple[tuple[str, ...], float], ...] = ()
    location: Location | None = field(default=None, compare=False, repr=False)

    @property
    def hard(self) -> bool:
        return self.weight is None

    def operands(self) -> Iterator[Atom | Comparison]:
        """Every atom and comparison in the order written, those of filters last."""
        raise NotImplementedError

    def atoms(self) -> Iterator[Atom]:
        return (operand for operand in self.operands() if isinstance(operand, Atom))


@dataclass(frozen=True)
class LogicalRule(Rule):
    """A conjunction, which may be empty, implies a disjunction."""

    body: tuple[Literal, ...]
    head: tuple[Literal, ...]

    def operands(self) -> Iterator[Atom | Comparison]:
        return (literal.atom for literal in self.body + self.head)


@dataclass(frozen=True)
class ArithmeticRule(Rule):
    """Two sums and their ``relation``: ``<=``, ``>=`` or ``=``. A variable has one filter."""

    left: tuple[Term, ...]
    relation: str
    right: tuple[Term, ...]
    filters: tuple[Filter, ...] = ()

    def operands(self) -> Iterator[Atom | Comparison]:
        yield from (term.atom for term in self.left + self.right if term.atom is not None)
        for clause in self.filters:
            yield from (literal.atom for literal in literals(clause.condition))


def literals(condition: Literal | Junction) -> Iterator[Literal]:
    if isinstance(condition, Literal):
        yield condition
    else:
        for operand in condition.operands:
            yield from literals(operand)


def all_weights(rule: Rule) -> list[float]:
    """The rule's own weight, which is 0 if it is hard, and then those of its constants."""
    return [rule.weight or 0.0, *(weight for _, weight in rule.weights)]
