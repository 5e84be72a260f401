"""Rules written with Python's operators. Each ends as text, for the one parser to check."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NoReturn

from psllite._util.checks import checked_keywords
from psllite.errors import RuleError
from psllite.language.coefficients import combine, format_sum, negate, subtracted
from psllite.language.expressions import AGGREGATES
from psllite.language.notation import NAME, quote
from psllite.language.parsing.directives import RULE_NAME
from psllite.language.parsing.parser import parse_rule
from psllite.language.rules import Rule, format_weight
from psllite.language.terms import (
    Atom,
    Cardinality,
    Coefficient,
    Comparison,
    Constant,
    SumVariable,
    Term,
    Variable,
)

_BRACKETS = (
    "Python binds >> and << tighter than & and |, and comparisons looser; "
    "write (A & B) >> (C | D), and put each comparison in brackets"
)


class Predicate:
    """Call it for an atom. Arguments that are not from `variables` are constants.

    >>> Friend, Smokes = Predicate("Friend"), Predicate("Smokes")
    >>> A, B = variables("A B")
    >>> print(((Friend(A, B) & Smokes(A)) >> Smokes(B)).weighted(2, squared=True))
    2.0: Friend(A, B) & Smokes(A) -> Smokes(B) ^2

    Keywords pick columns, and ``...`` is ``_``. The name may be a function's, such as ``"@Count"``,
    or start with ``observed`` or ``cell``.

    >>> print(Predicate("Popular")(A).holds_if(Predicate("@Count")(Friend(B, A)) > 2))
    Popular(A) :- (@Count[Friend(B, A)] > 2) .
    """

    def __init__(self, name: str) -> None:
        _name(
            re.sub(r"^(@|observed |cell )", "", name) if isinstance(name, str) else name,
            "predicate",
        )
        self.name = name

    def __call__(self, /, *arguments: Any, **columns: Any) -> Expression:
        parts = [*map(_written, arguments)]
        parts += (f"{quote(column)}: {_written(value)}" for column, value in columns.items())
        if not self.name.startswith("@"):
            return _operand(_Text(f"{self.name}({', '.join(parts)})", ()))
        has_body = self.name[1:].title() in AGGREGATES and len(parts) == 2
        has_body = has_body and getattr(arguments[1], "_kind", "") in ("literal", "&")
        return _operand(_Text(f"{self.name}[{(' : ' if has_body else ', ').join(parts)}]", ()))

    def __repr__(self) -> str:
        return f"Predicate({self.name!r})"


def variables(names: str) -> tuple[Name, ...]:
    """A variable for each name; the names are separated by spaces or commas."""
    return tuple(Name(_name(name, "variable")) for name in re.findall(r"[^\s,]+", names))


class _Text(Atom):
    """What the builder has already written out: it is ``predicate``."""

    def __str__(self) -> str:
        return self.predicate


class _Built:
    """The arithmetic of variables and of expressions."""

    __array_ufunc__ = None  # so that a NumPy number times an atom comes here

    def __bool__(self) -> NoReturn:
        raise RuleError(
            "part of a rule is neither true nor false: write &, | and ~ for and, or and not, "
            "and do not chain comparisons"
        )

    def _needs_brackets(self, _: object) -> Any:
        raise RuleError(_BRACKETS)

    __and__ = __rand__ = __or__ = __ror__ = _needs_brackets
    __rshift__ = __rrshift__ = __lshift__ = __rlshift__ = _needs_brackets

    def __add__(self, other: object) -> Expression:
        return _sum(_terms(self) + _terms(other))

    def __radd__(self, other: object) -> Expression:
        # The built-in sum starts from 0.
        return _sum(
            _terms(self) if type(other) is int and other == 0 else _terms(other) + _terms(self)
        )

    def __neg__(self) -> Expression:
        return _sum(Term(negate(term.coefficient), term.atom) for term in _terms(self))

    def __sub__(self, other: object) -> Expression:
        return self + -_sum(_terms(other))

    def __rsub__(self, other: object) -> Expression:
        return _sum(_terms(other)) - self

    def __mul__(self, other: object) -> Expression:
        # Of two sides with atoms, one is data. A single atom is best kept as the other.
        mine, theirs = _terms(self), _terms(other)
        keep_mine = not any(term.atom for term in theirs) or (
            len(mine) == 1 and mine[0].atom is not None and len(theirs) > 1
        )
        factor, scaled = (_coefficient(other), self) if keep_mine else (_coefficient(self), other)
        return _sum(
            Term(factor if t.coefficient == 1 else combine("*", factor, t.coefficient), t.atom)
            for t in _terms(scaled)
        )

    __rmul__ = __mul__

    def __truediv__(self, other: object) -> Expression:
        divisor = _coefficient(other)
        return _sum(Term(combine("/", t.coefficient, divisor), t.atom) for t in _terms(self))

    def __rtruediv__(self, other: object) -> Expression:
        return _sum(_terms(other)) / self

    def _relate(self, sign: str, other: object) -> Expression:
        left, right = format_sum(_terms(self)), format_sum(_terms(other))
        return Expression("relation", f"{left} {sign} {right}")

    def __le__(self, other: object) -> Expression:
        return self._relate("<=", other)

    def __ge__(self, other: object) -> Expression:
        return self._relate(">=", other)


class Name(_Built):
    """A variable. ``+V`` sums over it, ``V.count`` is ``|V|``, and it computes and compares."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __pos__(self) -> SumVariable:
        return SumVariable(self.name)

    @property
    def count(self) -> Expression:
        return _sum([Term(Cardinality(self.name))])

    def __eq__(self, other: object) -> Expression:  # type: ignore[override]
        return _operand(Comparison("==", _argument(self), _argument(other)))

    def __ne__(self, other: object) -> Expression:  # type: ignore[override]
        return _operand(Comparison("!=", _argument(self), _argument(other)))

    def __lt__(self, other: object) -> Expression:
        if isinstance(other, Expression):
            return self._relate("<", other)
        return _operand(Comparison("%", _argument(self), _argument(other)))

    def __gt__(self, other: object) -> Expression:
        if isinstance(other, Expression):
            return self._relate(">", other)
        return _operand(Comparison("%", _argument(other), _argument(self)))


class Expression(_Built):
    """Part of a rule. `weighted` or `hard` makes it a rule.

    ``kind`` is ``literal``, ``&``, ``|``, ``sum``, ``implication`` or ``relation``.
    """

    def __init__(
        self, kind: str, text: str, terms: tuple[Term, ...] = (), filters: str = ""
    ) -> None:
        self._kind, self._text, self._terms, self._filters = kind, text, terms, filters

    def __repr__(self) -> str:
        return f"<{self._text}, which .weighted(...) or .hard() makes a rule>"

    @checked_keywords
    def weighted(
        self,
        weight: float,
        *,
        squared: bool = False,
        frozen: bool = False,
        per: Name | Iterable[Name] = (),
        weights: Mapping[Any, float] | None = None,
        given: Name | Iterable[Name] | None = None,
        times: Expression | Iterable[Expression] = (),
        name: str | None = None,
    ) -> Rule:
        """With ``per``, ``weights`` maps constants of those variables to weights of their own.

        ``per=A, given=[W, T]`` is the table ``[A | W, T]``. ``times`` are atoms that scale it.
        """
        outcome = _variable_names(per)
        conditions = None if given is None else _variable_names(given)
        if (weights or conditions is not None) and not outcome:
            raise RuleError("weights for constants need the variables that take them, in per")
        table = tuple(
            (tuple(map(_text, key if isinstance(key, tuple) else (key,))), _number(value))
            for key, value in (weights or {}).items()
        )
        weighting = Rule(
            weight=_number(weight),
            frozen=bool(frozen),
            per=outcome + (conditions or ()),
            given=conditions,
            weights=table,
            factors=tuple(map(_atom, times if isinstance(times, Iterable) else [times])),
        )
        return self._rule(name, format_weight(weighting), " ^2" if squared else "")

    @checked_keywords
    def hard(self, *, name: str | None = None) -> Rule:
        return self._rule(name, "", " .")

    def holds_if(self, body: Expression, *, target: bool = False) -> Rule:
        """The definition ``head :- body``, or with ``target``, ``target head :- body``."""
        return self._rule(None, "target " if target else "", f" :- {_logic(body)._text} .")

    def defined_as(self, value: Expression | float) -> Rule:
        """The definition ``head := value``."""
        return self._rule(None, "", f" := {format_sum(_terms(value))} .")

    def where(self, variable: Name, condition: Expression) -> Expression:
        """Sum over only those constants of ``variable`` that pass the condition."""
        if self._kind != "relation":
            raise RuleError("where goes on a whole rule with <=, >= or ==, in brackets")
        clause = f" {{{_variable_name(variable)}: {_logic(condition)._text}}}"
        return Expression("relation", self._text, filters=self._filters + clause)

    def max(self, other: Expression | float) -> Expression:
        """The larger of two coefficients, such as ``V.count.max(1)``."""
        return _sum([Term(combine("max", _coefficient(self), _coefficient(other)))])

    def min(self, other: Expression | float) -> Expression:
        """The smaller of two coefficients."""
        return _sum([Term(combine("min", _coefficient(self), _coefficient(other)))])

    def _rule(self, name: str | None, weight: str, ending: str) -> Rule:
        if name is not None and not (isinstance(name, str) and re.fullmatch(RULE_NAME, name)):
            raise RuleError(f"{name!r} cannot name a rule: use one word that starts with a letter")
        comment = f"# name: {name}\n" if name else ""
        return parse_rule(comment + weight + self._text + ending + self._filters, "<built rule>")

    def _join(self, sign: str, other: object) -> Expression:
        sides = _logic(self), _logic(other)
        texts = (s._text if s._kind in (sign, "literal") else f"({s._text})" for s in sides)
        return Expression(sign, f" {sign} ".join(texts))

    def __and__(self, other: object) -> Expression:
        return self._join("&", other)

    def __or__(self, other: object) -> Expression:
        return self._join("|", other)

    def __invert__(self) -> Expression:
        if self._kind not in ("literal", "relation"):
            raise RuleError(f"only an atom or a comparison can be negated, not {self._text}")
        return Expression("literal", f"!{_logic(self)._text}")

    def __rshift__(self, head: object) -> Expression:
        then = head if isinstance(head, Expression) and head._kind == "relation" else _logic(head)
        text = f"{_logic(self)._text} -> {then._text}"
        return Expression("implication", text, filters=then._filters)

    def __lshift__(self, body: object) -> Expression:
        return _logic(body) >> self

    def __eq__(self, other: object) -> Expression:  # type: ignore[override]
        return self._relate("=", other)

    def __ne__(self, other: object) -> Expression:  # type: ignore[override]
        return self._relate("!=", other)

    def __lt__(self, other: object) -> Expression:
        return self._relate("<", other)

    def __gt__(self, other: object) -> Expression:
        return self._relate(">", other)


def _name(name: object, what: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(NAME, name):
        raise RuleError(
            f"{name!r} cannot name a {what}: use an ASCII letter, then letters, digits and _"
        )
    return name


def _variable_name(variable: object) -> str:
    return variable.name if isinstance(variable, Name) else _name(variable, "variable")


def _variable_names(given: Name | Iterable[Name]) -> tuple[str, ...]:
    return tuple(map(_variable_name, [given] if isinstance(given, Name) else given))


def _text(constant: object) -> str:
    if isinstance(constant, str):
        return constant
    if isinstance(constant, bool) or not isinstance(constant, Real):
        raise RuleError(f"an argument is a variable, text or a number, not {constant!r}")
    if isinstance(constant, Integral):
        return str(int(constant))
    number = _number(constant)
    return str(int(number) if number.is_integer() else number)


def _written(argument: object) -> str:
    if argument is ...:
        return "_"
    if isinstance(argument, Expression) and argument._kind == "&":
        return argument._text
    return str(argument if isinstance(argument, SumVariable) else _argument(argument))


def _argument(value: object) -> Variable | Constant:
    if isinstance(value, Expression):
        return Variable(value._text)
    return Variable(value.name) if isinstance(value, Name) else Constant(_text(value))


def _number(value: object) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise RuleError(f"expected a finite number, but found {value!r}")
    return float(value)


def _operand(operand: Atom | Comparison) -> Expression:
    return Expression("literal", str(operand), (Term(1.0, operand),))


def _sum(terms: Iterable[Term]) -> Expression:
    terms = tuple(terms)
    return Expression("sum", format_sum(terms), terms)


def _logic(value: object) -> Expression:
    if isinstance(value, Expression) and value._kind == "relation" and not value._filters:
        return Expression("literal", f"({value._text})")
    if not isinstance(value, Expression) or value._kind not in ("literal", "&", "|"):
        raise RuleError(f"&, |, >> and << join atoms and comparisons. {_BRACKETS}")
    return value


def _terms(value: object) -> tuple[Term, ...]:
    if isinstance(value, Name):
        return (Term(1.0, _Text(value.name, ())),)
    if not isinstance(value, Expression):
        return (Term(_number(value)),)
    if not value._terms:
        raise RuleError(f"{value._text} cannot be part of a sum; for ~A write 1 - A. {_BRACKETS}")
    return value._terms


def _atom(value: object) -> Atom:
    first, *others = _terms(value)
    if others or first.coefficient != 1 or not isinstance(first.atom, Atom):
        raise RuleError(f"only atoms can scale a weight, not {value!r}")
    return first.atom


def _coefficient(value: object) -> Coefficient:
    first, *others = map(_as_data, _terms(value))
    for other in others:
        negated = subtracted(other)
        first = combine("+", first, other) if negated is None else combine("-", first, negated)
    return first


def _as_data(term: Term) -> Coefficient:
    if isinstance(term.atom, Comparison):
        raise RuleError(f"{term.atom} has no value; add it to the sum instead")
    if term.atom is None:
        return term.coefficient
    return term.atom if term.coefficient == 1 else combine("*", term.coefficient, term.atom)
