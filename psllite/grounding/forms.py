"""Both kinds of rule in one shape: Σ coefficient·atom + constant, for the bindings that pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from psllite._util.arrays import Ids
from psllite._util.records import record
from psllite.definitions.numbers import declared_strings
from psllite.errors import GroundingError, LimitError, RuleError
from psllite.grounding.catalog import Catalog
from psllite.grounding.gaps import with_gaps
from psllite.grounding.listings import Listing, Role
from psllite.grounding.segments import Pattern
from psllite.language import (
    Argument,
    ArithmeticRule,
    Atom,
    Cardinality,
    Coefficient,
    Comparison,
    Constant,
    Definition,
    Helper,
    Junction,
    Literal,
    LogicalRule,
    Operation,
    Rule,
    SumVariable,
    Variable,
    all_weights,
    coefficient_atoms,
    linear,
    literals,
    plain,
    settled,
)
from psllite.relational.plans import Scan
from psllite.store import ArgumentType, constant_text

Numbers = Mapping[str | Atom, Any]
"""The values of summed variables' cardinalities, and of atoms."""
Lookup = Callable[[str], Ids]
"""Gives a variable's constant in each of some bindings."""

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
    """An atom of a rule. A ``driver`` must be listed; an observed ``settling`` value ends it.

    A ``number`` is a factor of the weight or part of a coefficient, and no term of the sum.
    """

    atom: Atom
    coefficient: Coefficient
    driver: bool
    settling: float | None = None
    number: bool = False

    @cached_property
    def summed(self) -> list[str]:
        return [term.name for term in self.atom.arguments if isinstance(term, SumVariable)]

    @cached_property
    def summed_numbers(self) -> list[Atom]:
        """The atoms of the coefficient that differ from one summand to the next."""
        atoms = dict.fromkeys(coefficient_atoms(self.coefficient))
        return [atom for atom in atoms if set(ordinary(atom)) & set(self.summed)]


@record
class Form:
    """A rule tied to a catalog. A binding needs every one of the ``conditions`` to be true.

    `gaps` says what a ``strict`` rule and its ``covers`` are. Its ``quantities`` are the predicates
    in its coefficients that may not have gaps.
    """

    index: int
    rule: Rule
    catalog: Catalog
    slots: tuple[Slot, ...]
    calls: tuple[Slot, ...]
    conditions: tuple[Literal, ...]
    constant: Coefficient
    types: Mapping[str, ArgumentType]
    strict: bool = False
    covers: tuple[tuple[int, ...], ...] = ()
    quantities: frozenset[str] = frozenset()

    @property
    def equality(self) -> bool:
        return isinstance(self.rule, ArithmeticRule) and self.rule.relation == "="

    @property
    def exponent(self) -> int:
        return 0 if self.rule.hard else 1 + self.rule.squared

    @property
    def inert(self) -> bool:
        """A rule of weight 0 neither fails on an unlisted atom nor adds one."""
        return not (self.rule.hard or self.rule.weight or any(all_weights(self.rule)))

    @property
    def reports_unlisted(self) -> bool:
        return self.catalog.options.unlisted != "drop" and not self.inert

    @cached_property
    def variables(self) -> list[str]:
        """The ordinary variables, in the order written."""
        return list(dict.fromkeys(name for slot in self.slots for name in ordinary(slot.atom)))

    @cached_property
    def binders(self) -> dict[str, tuple[int, int]]:
        """For each ordinary variable, the first driver that has it, and its position there."""
        return {
            term.name: (index, position)
            for index, slot in reversed([*enumerate(self.slots)])
            for position, term in enumerate(slot.atom.arguments)
            if slot.driver and isinstance(term, Variable)
        }

    @cached_property
    def target_slots(self) -> list[int]:
        """The slots whose predicates have targets."""
        return [index for index, slot in enumerate(self.slots) if self.listing(slot.atom).targets]

    @property
    def symmetric_pairs(self) -> list[list[str]]:
        """The two variables of each symmetric atom that has two."""
        pairs = (ordinary(slot.atom) for slot in self.slots if self.listing(slot.atom).symmetric)
        return [pair for pair in pairs if len(pair) == 2]

    @cached_property
    def has_sums(self) -> bool:
        return any(slot.summed for slot in self.slots)

    @cached_property
    def has_numbers(self) -> bool:
        """Whether some coefficient is data."""
        return any(any(coefficient_atoms(slot.coefficient)) for slot in self.slots + self.calls)

    @cached_property
    def has_gaps(self) -> bool:
        """Whether it is an arithmetic rule that is grounded where some atom is unlisted."""
        return isinstance(self.rule, ArithmeticRule) and not all(slot.driver for slot in self.slots)

    def filters(self, slot: Slot) -> dict[str, Literal | Junction]:
        """The condition on each of a slot's summed variables that has one."""
        clauses = self.rule.filters if isinstance(self.rule, ArithmeticRule) else ()
        return {one.variable: one.condition for one in clauses if one.variable in slot.summed}

    def selectors(self, slot: Slot) -> list[Atom]:
        """The atoms in a sum's coefficient that leave a summand out where they are unlisted."""
        return [atom for atom in slot.summed_numbers if atom.key not in self.quantities]

    @cached_property
    def has_parameters(self) -> bool:
        return any(self.listing(slot.atom).parameter for slot in self.slots)

    @cached_property
    def strings(self) -> set[str]:
        return declared_strings(self.rule.atoms(), self.catalog.store)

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

    def table(self, atom: Atom, role: Role = Role.LISTED, without: float | None = None) -> Scan:
        """The rows that fit an atom, less the observations with the value ``without``."""
        names, pattern = self.pattern(atom)
        return Scan(names, self.listing(atom).select(pattern, role, without))

    def texts(self, names: Iterable[str], lookup: Lookup, row: int) -> dict[str, str]:
        """The constants of some variables in one binding."""
        return {name: self.catalog.store.constants.text(int(lookup(name)[row])) for name in names}

    def evaluate(self, coefficient: Coefficient, numbers: Numbers | None = None) -> Any:
        """A number, or an array of them where cardinalities or atoms (``numbers``) enter."""
        if isinstance(coefficient, Cardinality):
            return (numbers or {})[coefficient.variable]
        if isinstance(coefficient, Atom):
            return self.bounded((numbers or {})[coefficient])
        if not isinstance(coefficient, Operation):
            return self.bounded(coefficient)
        left = self.evaluate(coefficient.left, numbers)
        right = self.evaluate(coefficient.right, numbers)
        if coefficient.operator == "/" and np.any(right == 0):
            advice = "for a sum that may be empty, divide by @Max[1, |V|]"
            for atom in coefficient_atoms(coefficient.right):
                advice = f"leave out the rows of {atom.predicate} that make the divisor 0"
            place = coefficient.location or self.rule.location
            raise GroundingError(f"this divides by 0 in some ground rule; {advice}", place)
        with np.errstate(over="ignore"):
            return self.bounded(_OPERATORS[coefficient.operator](left, right))

    def bounded(self, value: Any) -> Any:
        if (abs(value) if type(value) is float else np.abs(value).max(initial=0)) > _LARGEST:
            raise LimitError(f"a coefficient may be at most {_LARGEST:g}", self.rule.location)
        return value


def ordinary(operand: Atom | Comparison) -> list[str]:
    return [term.name for term in operand.arguments if isinstance(term, Variable)]


def shown(operand: Atom | Comparison, texts: Mapping[str, str]) -> str:
    """How it reads, with constants for the variables that have them."""
    if isinstance(operand, Helper):
        return operand.shown(texts)
    terms: list[Any] = [
        term if isinstance(term, Constant) or term.name not in texts else Constant(texts[term.name])
        for term in operand.arguments
    ]
    if isinstance(operand, Comparison):
        return str(Comparison(operand.operator, *terms))
    return str(Atom(operand.predicate, (*terms,)))


def requires_equal(form: Form, condition: Literal) -> bool:
    """Whether a condition says that two arguments have the same id, as a join can."""
    test = condition.atom
    return (
        isinstance(test, Comparison)
        and (test.operator, condition.negated) in (("==", False), ("!=", True))
        and len({form.types[name] for name in ordinary(test)}) == 1
    )


def canonical(constant: Constant, kind: ArgumentType) -> str:
    try:
        return kind.canonical(constant_text(constant.text))
    except ValueError:
        message = f"{constant.text!r} is not a valid {kind}, which is this argument's type"
        raise RuleError(message, constant.location) from None


def compile_rule(index: int, rule: Rule, catalog: Catalog) -> Form:
    """Bring a rule to its form, with the checks that need to know the predicates."""
    if isinstance(rule, Definition):  # It has been derived, and has no ground rules.
        return Form(index, rule, catalog, (), (), (), 0.0, {})
    rule = plain(settled(rule, catalog.open_keys))
    turned = linear(rule, catalog.open_keys)
    slots, conditions, constant = _logical(rule) if isinstance(rule, LogicalRule) else _sum(turned)
    slots += _numbers(rule, slots)
    computed = [slot for slot in slots if slot.atom.key in catalog.functions]
    calls = [replace(slot, driver=False) for slot in computed]
    slots = [
        replace(slot, settling=None) if catalog.listings[slot.atom.key].parameter else slot
        for slot in slots
        if slot not in computed
    ]
    types = _variable_types(rule, catalog)
    form = Form(index, rule, catalog, (*slots,), (*calls,), (*conditions,), constant, types)
    _check(form)
    _check_filters(form)
    _check_numbers(form)
    if calls:
        form = replace(form, calls=tuple(slot for slot in calls if not slot.summed))
    return with_gaps(form) if _is_strict(form) else form


def _is_strict(form: Form) -> bool:
    """Soft values keep LINQS PSL's meaning for the rules that it can read."""
    if not form.rule.hard:
        return False
    if form.catalog.options.strict or form.has_numbers:
        return True
    if any(slot.atom.key in form.catalog.derived for slot in form.slots):
        return True
    return any(form.listing(slot.atom).numeric for slot in form.slots)


def _numbers(rule: Rule, terms: list[Slot]) -> list[Slot]:
    """A slot for each atom that is used as a number, so that it drives the grounding."""
    slots = [Slot(atom, 0.0, True, 0.0, number=True) for atom in rule.factors]
    for term in terms:
        for atom in coefficient_atoms(term.coefficient):
            arguments = (
                SumVariable(one.name, one.location)
                if isinstance(one, Variable) and one.name in term.summed
                else one
                for one in atom.arguments
            )
            slots.append(Slot(replace(atom, arguments=(*arguments,)), 0.0, True, number=True))
    return list(dict.fromkeys(slots))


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

    def is_typed(atom: Atom) -> bool:
        """A predicate that is derived, or has no rows, may have no more than a default type."""
        return len(catalog.listings[atom.key]) > 0 and atom.key not in catalog.derived

    for atom in sorted(atoms, key=is_typed, reverse=True):
        listing = catalog.listings[atom.key]
        for term, kind in zip(atom.arguments, listing.types, strict=True):
            if isinstance(term, Constant):
                continue
            known, other = first.setdefault(term.name, (kind, atom))
            if known != kind and is_typed(atom):
                raise RuleError(
                    f"{term.name} is a {kind} in {atom.predicate} but a {known} in "
                    f"{other.predicate}; declare the same type for both",
                    term.location,
                )
    return {name: kind for name, (kind, _) in first.items()}


def _check(form: Form) -> None:
    bound = {name for slot in form.slots if slot.driver for name in ordinary(slot.atom)}
    for slot in form.calls:
        if slot.summed and not slot.number:
            message = f"{slot.atom.predicate} is a function, which has no rows to sum over"
            raise RuleError(message, slot.atom.location)
        for name in ordinary(slot.atom):
            if name not in bound:
                raise RuleError(
                    f"{name} gets no values: {slot.atom.predicate} is a function, which binds "
                    f"nothing; add an atom that lists the values of {name}",
                    slot.atom.location,
                )
    for operand in form.rule.operands():
        kinds = form.argument_types(operand)
        if isinstance(operand, Comparison) and kinds[0].numeric != kinds[1].numeric:
            raise RuleError(f"this compares a {kinds[0]} with a {kinds[1]}", operand.location)
        for term, kind in zip(operand.arguments, kinds, strict=True):
            if isinstance(term, Constant):
                canonical(term, kind)


def _check_filters(form: Form) -> None:
    """Filters and coefficients need values that stay: neither inferred ones nor inputs."""
    if not isinstance(form.rule, ArithmeticRule):
        return
    tests = [literal.atom for one in form.rule.filters for literal in literals(one.condition)]
    numbers = [a for slot in form.slots + form.calls for a in coefficient_atoms(slot.coefficient)]
    for atom in (*tests, *numbers):
        if not isinstance(atom, Atom) or atom.key in form.catalog.functions:
            continue
        if form.listing(atom).open:
            message = f"a filter cannot use {atom.predicate}, which is open (inferred)"
            raise RuleError(message, atom.location)
        if form.listing(atom).parameter:
            message = f"{atom.predicate} is an input, so it cannot be a coefficient or in a filter"
            raise RuleError(message, atom.location)


def _check_numbers(form: Form) -> None:
    """A literal needs truth values."""
    for slot in form.slots:
        listing = form.listing(slot.atom)
        if listing.numeric and len(listing) and not slot.number:
            values = form.bounded(np.array(listing.extent))
            wrong = values[(values < 0) | (values > 1)]
            if isinstance(form.rule, LogicalRule) and len(wrong):
                raise RuleError(
                    f"{slot.atom.predicate} holds numbers such as {wrong[-1]:g}, and a logical "
                    "rule needs values in [0, 1]; use it as a coefficient, or to scale the weight",
                    slot.atom.location,
                )
