"""Both kinds of rule in one shape: Σ coefficient·atom + constant, for the bindings that pass."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from psllite.errors import GroundingError, LimitError, RuleError
from psllite.grounding.catalog import Catalog
from psllite.grounding.listings import Listing, Pattern
from psllite.language.rules import (
    Argument,
    ArithmeticRule,
    Atom,
    Cardinality,
    Coefficient,
    Comparison,
    Constant,
    Literal,
    LogicalRule,
    Operation,
    Rule,
    SumVariable,
    Variable,
    literals,
)
from psllite.store import ArgumentType, constant_text

_LARGEST = 1e30  # its square, times a weight and summed over the rows, must not overflow
_OPERATORS: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}


@dataclass(frozen=True)
class Slot:
    """An atom of a rule. A ``driver`` must be listed; an observed ``settling`` value ends it."""

    atom: Atom
    coefficient: Coefficient
    driver: bool
    settling: float | None = None

    @cached_property
    def summed(self) -> list[str]:
        return [term.name for term in self.atom.arguments if isinstance(term, SumVariable)]


@dataclass(frozen=True, eq=False)
class Form:
    """A rule tied to a catalog. A binding needs every one of the ``conditions`` to be true."""

    index: int
    rule: Rule
    catalog: Catalog
    slots: tuple[Slot, ...]
    calls: tuple[Slot, ...]
    conditions: tuple[Literal, ...]
    constant: Coefficient
    types: Mapping[str, ArgumentType]

    @property
    def equality(self) -> bool:
        return isinstance(self.rule, ArithmeticRule) and self.rule.relation == "="

    @property
    def exponent(self) -> int:
        return 0 if self.rule.hard else 1 + self.rule.squared

    @cached_property
    def variables(self) -> list[str]:
        """The ordinary variables, in the order written."""
        return list(dict.fromkeys(name for slot in self.slots for name in ordinary(slot.atom)))

    @cached_property
    def has_sums(self) -> bool:
        return any(slot.summed for slot in self.slots)

    def listing(self, atom: Atom) -> Listing:
        return self.catalog.listings[atom.key]

    def argument_types(self, operand: Atom | Comparison) -> tuple[ArgumentType, ...]:
        if isinstance(operand, Atom) and operand.key in self.catalog.listings:
            return self.listing(operand).types
        found = [
            None if isinstance(term, Constant) else self.types[term.name]
            for term in operand.arguments
        ]
        shared = next(filter(None, found), None) if isinstance(operand, Comparison) else None
        return tuple(kind or shared or ArgumentType("UniqueStringID") for kind in found)

    def constant_id(self, constant: Constant, kind: ArgumentType) -> int:
        found = self.catalog.store.constants.id(canonical(constant, kind))
        return -1 if found is None else found

    def pattern(
        self, atom: Atom, same: Mapping[str, Argument] | None = None
    ) -> tuple[tuple[str, ...], Pattern]:
        """The atom's distinct variables and its pattern, after the replacements in ``same``."""
        names: list[str] = []
        pattern = []
        for term, kind in zip(atom.arguments, self.argument_types(atom), strict=True):
            if same and not isinstance(term, Constant):
                term = same.get(term.name, term)
            if isinstance(term, Constant):
                pattern.append(self.constant_id(term, kind))
                continue
            if term.name not in names:
                names.append(term.name)
            pattern.append(-2 - names.index(term.name))
        return tuple(names), tuple(pattern)

    def evaluate(self, coefficient: Coefficient, counts: Mapping[str, Any] | None = None) -> Any:
        """A number, or one for each ground rule where cardinalities (``counts``) enter."""
        if isinstance(coefficient, Cardinality):
            return (counts or {})[coefficient.variable]
        if not isinstance(coefficient, Operation):
            return self._bounded(coefficient)
        left = self.evaluate(coefficient.left, counts)
        right = self.evaluate(coefficient.right, counts)
        place = coefficient.location or self.rule.location
        if coefficient.operator == "/" and np.any(right == 0):
            raise GroundingError(
                "this divides by 0 in some ground rule; for a sum that may be empty, "
                "divide by @Max[1, |V|]",
                place,
            )
        with np.errstate(over="ignore"):
            return self._bounded(_OPERATORS[coefficient.operator](left, right))

    def _bounded(self, value: Any) -> Any:
        if np.abs(value).max(initial=0) > _LARGEST:
            raise LimitError(f"a coefficient may be at most {_LARGEST:g}", self.rule.location)
        return value


def ordinary(operand: Atom | Comparison) -> list[str]:
    return [term.name for term in operand.arguments if isinstance(term, Variable)]


def canonical(constant: Constant, kind: ArgumentType) -> str:
    try:
        return kind.canonical(constant_text(constant.text))
    except ValueError:
        message = f"{constant.text!r} is not a valid {kind}, which is this argument's type"
        raise RuleError(message, constant.location) from None


def compile_rule(index: int, rule: Rule, catalog: Catalog) -> Form:
    """Bring a rule to its form, with the checks that need to know the predicates."""
    slots, conditions, constant = _logical(rule) if isinstance(rule, LogicalRule) else _sum(rule)
    calls = [replace(slot, driver=False) for slot in slots if slot.atom.key in catalog.functions]
    slots = [slot for slot in slots if slot.atom.key not in catalog.functions]
    types = _variable_types(rule, catalog)
    form = Form(index, rule, catalog, (*slots,), (*calls,), (*conditions,), constant, types)
    _check(form)
    return form


def _logical(rule: LogicalRule) -> tuple[list[Slot], list[Literal], Coefficient]:
    """d = 1 − Σ_N (1 − x) − Σ_P x, where N are the literals that a violation makes true."""
    violated = [*rule.body, *(Literal(literal.atom, not literal.negated) for literal in rule.head)]
    slots = [
        Slot(literal.atom, -1.0, False, 1.0)
        if literal.negated
        else Slot(literal.atom, 1.0, True, 0.0)
        for literal in violated
        if isinstance(literal.atom, Atom)
    ]
    conditions = [literal for literal in violated if isinstance(literal.atom, Comparison)]
    return slots, conditions, 1.0 - sum(slot.driver for slot in slots)


def _sum(rule: Rule) -> tuple[list[Slot], list[Literal], Coefficient]:
    assert isinstance(rule, ArithmeticRule)
    sign = -1.0 if rule.relation == ">=" else 1.0
    slots, conditions = [], []
    constant: Coefficient = 0.0
    for side, terms in ((sign, rule.left), (-sign, rule.right)):
        for term in terms:
            coefficient = _combine("*", side, term.coefficient)
            if isinstance(term.atom, Atom):
                slots.append(Slot(term.atom, coefficient, True))
            elif isinstance(term.atom, Comparison):
                conditions.append(Literal(term.atom))
            else:
                constant = _combine("+", constant, coefficient)
    return slots, conditions, constant


def _combine(operator: str, left: Coefficient, right: Coefficient) -> Coefficient:
    if isinstance(left, float | int) and isinstance(right, float | int):
        return float(_OPERATORS[operator](left, right))
    return Operation(operator, left, right)


def _variable_types(rule: Rule, catalog: Catalog) -> dict[str, ArgumentType]:
    first: dict[str, tuple[ArgumentType, Atom]] = {}
    atoms = [atom for atom in rule.atoms() if atom.key in catalog.listings]
    # A predicate without rows may have no more than a default type, so it has the last word.
    for atom in sorted(atoms, key=lambda atom: not len(catalog.listings[atom.key])):
        listing = catalog.listings[atom.key]
        for term, kind in zip(atom.arguments, listing.types, strict=True):
            if isinstance(term, Constant):
                continue
            known, other = first.setdefault(term.name, (kind, atom))
            if known != kind and len(listing):
                raise RuleError(
                    f"{term.name} is a {kind} in {atom.predicate} but a {known} in "
                    f"{other.predicate}; declare the same type for both",
                    term.location,
                )
    return {name: kind for name, (kind, _) in first.items()}


def _check(form: Form) -> None:
    bound = {name for slot in form.slots if slot.driver for name in ordinary(slot.atom)}
    for slot in form.calls:
        if slot.summed:
            message = f"{slot.atom.predicate} is a function, which has no rows to sum over"
            raise RuleError(message, slot.atom.location)
        for name in ordinary(slot.atom):
            if name not in bound:
                raise RuleError(
                    f"{name} gets no values: {slot.atom.predicate} is a function, which binds "
                    f"nothing; add an atom that lists the values of {name}",
                    slot.atom.location,
                )
    for clause in form.rule.filters if isinstance(form.rule, ArithmeticRule) else ():
        for literal in literals(clause.condition):
            atom = literal.atom
            if not isinstance(atom, Atom) or atom.key in form.catalog.functions:
                continue
            if form.listing(atom).open:
                message = f"a filter cannot use {atom.predicate}, which is open (inferred)"
                raise RuleError(message, atom.location)
    for operand in form.rule.operands():
        kinds = form.argument_types(operand)
        if isinstance(operand, Comparison) and kinds[0].numeric != kinds[1].numeric:
            raise RuleError(f"this compares a {kinds[0]} with a {kinds[1]}", operand.location)
        for term, kind in zip(operand.arguments, kinds, strict=True):
            if isinstance(term, Constant):
                canonical(term, kind)
