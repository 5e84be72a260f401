"""Rules as immutable values. Each prints as text that parses back to an equal rule."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from psllite.errors import Location
from psllite.language.coefficients import format_sum
from psllite.language.expressions import Expression, Part, atoms_in, is_plain
from psllite.language.notation import format_entry, format_number
from psllite.language.terms import (
    Atom,
    Comparison,
    Filter,
    Literal,
    Term,
    coefficient_atoms,
    literals,
)

Table = tuple[tuple[tuple[str, ...], float], ...]


@dataclass(frozen=True, eq=False)
class Source:
    """A text, its rules as they were read, and the offsets at which each starts and ends."""

    text: str
    rules: tuple[Rule, ...]
    spans: tuple[tuple[int, int], ...]
    crlf: bool  # whether its lines ended as on Windows


@dataclass(frozen=True)
class Origin:
    """A rule's place in its source, and what comments there declare about its predicates.

    Each rule carries this, so that any selection or reweighting of rules keeps it.
    """

    source: Source
    index: int
    end: Location
    declared: frozenset[tuple[str, str]]  # such as ("symmetric", "SAME")

    @property
    def span(self) -> tuple[int, int]:
        return self.source.spans[self.index]


@dataclass(frozen=True, kw_only=True)
class Rule:
    """What logical and arithmetic rules share. A hard rule has no weight.

    With ``per`` variables, a ground rule takes the entry of ``weights`` for their constants, and
    ``weight`` where there is none. That is multiplied by the values of the atoms in ``factors``.
    In a conditional table, ``given`` holds the last of the ``per`` variables, those after the bar.
    Learning leaves a ``frozen`` rule's weights alone. Equality ignores the ``name``.
    """

    weight: float | None = None
    squared: bool = False
    frozen: bool = False
    per: tuple[str, ...] = ()
    weights: Table = ()
    location: Location | None = field(default=None, compare=False, repr=False)
    given: tuple[str, ...] | None = None
    factors: tuple[Atom, ...] = ()
    name: str | None = field(default=None, compare=False)
    _origin: Origin | None = field(default=None, compare=False, repr=False)

    @property
    def hard(self) -> bool:
        return self.weight is None

    def operands(self) -> Iterator[Atom | Comparison]:
        """Every atom and comparison in the order printed."""
        raise NotImplementedError

    def atoms(self) -> Iterator[Atom]:
        """The atoms of predicates, also those inside expressions."""
        if self.is_plain:
            return (operand for operand in self.operands() if isinstance(operand, Atom))
        return (atom for atom in atoms_in(self.parts) if not atom.wide)

    def tables(self) -> Iterator[Atom]:
        """The atoms that read wide tables."""
        return (atom for atom in atoms_in(() if self.is_plain else self.parts) if atom.wide)

    @property
    def parts(self) -> tuple[Part, ...]:
        """All that it reads."""
        return tuple(self.operands())

    @cached_property
    def is_plain(self) -> bool:
        """Whether it has only atoms of variables and constants, and so is ground as it stands."""
        return all(map(is_plain, self.operands()))


@dataclass(frozen=True)
class LogicalRule(Rule):
    """A conjunction, which may be empty, implies a disjunction."""

    body: tuple[Literal, ...]
    head: tuple[Literal, ...]

    @property
    def violation(self) -> list[Literal]:
        """The literals that are true when it is broken."""
        return [*self.body, *(Literal(literal.atom, not literal.negated) for literal in self.head)]

    @property
    def drivers(self) -> list[Atom | Comparison]:
        """What must be listed for a binding to be ground."""
        return [*self.factors, *(literal.atom for literal in self.violation if not literal.negated)]

    def operands(self) -> Iterator[Atom | Comparison]:
        yield from self.factors
        yield from (literal.atom for literal in self.body + self.head)

    def __str__(self) -> str:
        body = f"{' & '.join(map(str, self.body))} -> " if self.body else ""
        return format_weight(self) + body + " | ".join(map(str, self.head)) + _ending(self)


@dataclass(frozen=True)
class ArithmeticRule(Rule):
    """Two sums and their ``relation``: ``<=``, ``>=`` or ``=``. A variable has one filter.

    With a ``guard``, it holds only for the bindings at which those literals are above 0. The text
    cannot tell that from a logical rule whose head is a ``test``: `settled` does.
    """

    left: tuple[Term, ...]
    relation: str
    right: tuple[Term, ...]
    filters: tuple[Filter, ...] = ()
    guard: tuple[Literal, ...] = ()
    test: Literal | None = field(default=None, compare=False, repr=False)

    @cached_property
    def is_plain(self) -> bool:
        return not self.guard and all(map(is_plain, self.operands()))

    def operands(self) -> Iterator[Atom | Comparison]:
        yield from self.factors
        yield from (literal.atom for literal in self.guard)
        for term in self.left + self.right:
            yield from coefficient_atoms(term.coefficient)
            if term.atom is not None:
                yield term.atom
        for clause in self.filters:
            yield from (literal.atom for literal in literals(clause.condition))

    def __str__(self) -> str:
        sums = f"{format_sum(self.left)} {self.relation} {format_sum(self.right)}"
        guard = f"{' & '.join(map(str, self.guard))} -> " if self.guard else ""
        text = format_weight(self) + guard + sums + _ending(self)
        return " ".join([text, *map(str, self.filters)])


@dataclass(frozen=True)
class Definition(Rule):
    """``head :- body``, ``target head :- body``, ``head := value``, ``head := entries``, or a fact.

    It has no weight and no ground rules. Only a helper has both a body and a value, or has
    ``spelling``: the atoms of its rule, whose columns show how a computed number is written.
    """

    head: Atom
    body: tuple[Literal, ...] = ()
    value: Expression | None = None
    entries: Table | None = None
    target: bool = False
    spelling: tuple[Atom, ...] = field(default=(), repr=False)

    @property
    def parts(self) -> tuple[Part, ...]:
        computed = (argument for argument in self.head.arguments if any(atoms_in([argument])))
        return (*self.body, *([] if self.value is None else [self.value]), *computed)

    @property
    def numeric(self) -> bool:
        return self.value is not None or self.entries is not None

    @cached_property
    def is_plain(self) -> bool:
        return False

    def operands(self) -> Iterator[Atom | Comparison]:
        yield self.head
        yield from atoms_in(self.parts)

    def atoms(self) -> Iterator[Atom]:
        return iter([self.head, *super().atoms()])

    def __str__(self) -> str:
        if self.entries is not None:
            return f"{self.head} := {format_table(self.entries)} ."
        if self.value is not None:
            return f"{self.head} := {self.value} ."
        if not self.body:
            return f"{self.head} ."
        keyword = "target " if self.target else ""
        return f"{keyword}{self.head} :- {' & '.join(map(str, self.body))} ."


def settled(rule: Rule, open_keys: Collection[str]) -> Rule:
    """``Votes(P) -> Age(P) >= 18`` is a logical rule if its targets are all before the arrow."""
    if not isinstance(rule, ArithmeticRule) or rule.test is None:
        return rule
    in_guard, in_test = (
        any(atom.key in open_keys and not atom.reading for atom in atoms_in(side))
        for side in (rule.guard, [rule.test])
    )
    if in_test or not in_guard:
        return rule
    return LogicalRule(rule.guard, (rule.test,), **common_fields(rule))


def common_fields(rule: Rule) -> dict[str, Any]:
    """The weight, name and place, for a rule of another kind that stands for this one."""
    return {attribute.name: getattr(rule, attribute.name) for attribute in fields(Rule)}


def all_weights(rule: Rule) -> list[float]:
    """The rule's own weight, which is 0 if it is hard, and then those of its constants."""
    return [rule.weight or 0.0, *(weight for _, weight in rule.weights)]


def declared(rules: Iterable[Rule], kind: str) -> frozenset[str]:
    """The predicates, in upper case, that the rules' comments call ``symmetric`` or ``numeric``."""
    pairs = (pair for rule in rules if rule._origin for pair in rule._origin.declared)
    return frozenset(key for said, key in pairs if said == kind)


def rule_label(index: int, rule: Rule) -> str:
    """What messages call a model's rule: ``rule spread``, or ``rule 3`` if it has no name."""
    return f"rule {rule.name or index}"


def format_weight(rule: Rule) -> str:
    """All up to the colon and its space."""
    if rule.weight is None:
        return ""
    text = " * ".join([format_number(rule.weight), *map(str, rule.factors)])
    text = f"frozen {text}" if rule.frozen else text
    if rule.given is not None:
        outcome = rule.per[: len(rule.per) - len(rule.given)]
        text += f" [{', '.join(outcome)} | {', '.join(rule.given)}".rstrip() + "]"
    elif rule.per:
        text += f" [{', '.join(rule.per)}]"
    return f"{text} {format_table(rule.weights)}: " if rule.weights else f"{text}: "


def format_table(weights: Table) -> str:
    return f"{{{', '.join(format_entry(*entry) for entry in weights)}}}"


def _ending(rule: Rule) -> str:
    return " ." if rule.hard else " ^2" if rule.squared else ""
