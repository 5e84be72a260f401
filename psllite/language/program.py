"""Rules that belong together."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, SupportsIndex, overload

from psllite._util.diagnostics import warn
from psllite._util.display import counted
from psllite._util.spelling import did_you_mean
from psllite.errors import OptionError, RuleError
from psllite.language.expressions import Number, atoms_in, computed_variables, numbers_in
from psllite.language.helpers import Helper, plain
from psllite.language.products import numbers
from psllite.language.recovery import refuse, sound
from psllite.language.rules import (
    ArithmeticRule,
    Definition,
    LogicalRule,
    Rule,
    all_weights,
    common_fields,
    declared,
    settled,
)
from psllite.language.strata import Stratum, strata
from psllite.language.terms import Atom


class _NoSuchRule(OptionError, KeyError):
    __str__ = OptionError.__str__


class Rules(tuple[Rule, ...]):
    """A tuple of rules that also takes a rule's name for its index."""

    __slots__ = ()

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> Rule: ...
    @overload
    def __getitem__(self, key: slice) -> tuple[Rule, ...]: ...
    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        named = [rule for rule in self if rule.name == key]
        if len(named) > 1:
            raise _NoSuchRule(f"{len(named)} rules are named {key}; give each its own name")
        if not named:
            names = [rule.name for rule in self if rule.name]
            hint = did_you_mean(key, names) or f"; write '# name: {key}' above one"
            raise _NoSuchRule(f"no rule is named {key}{hint}")
        return named[0]


@dataclass(frozen=True, init=False)
class Program:
    """Rules that agree on each predicate's arity. Predicates are named in upper case.

    As in LINQS PSL, a repeat of a rule is skipped, with a warning.
    """

    rules: Rules
    arities: dict[str, int] = field(compare=False, repr=False)
    symmetric: frozenset[str] = field(repr=False)
    definitions: tuple[Definition, ...] = field(compare=False, repr=False)  # helpers too
    strata: list[Stratum] = field(compare=False, repr=False)

    def __init__(self, rules: Iterable[Rule]) -> None:
        object.__setattr__(self, "rules", Rules(_with_facts(sound(_usable(rules)))))
        refuse(_arity_errors(self.rules))
        arities = {key: len(atom.arguments) for key, atom in self.first_uses.items()}
        object.__setattr__(self, "arities", arities)
        object.__setattr__(self, "symmetric", declared(self.rules, "symmetric"))
        object.__setattr__(self, "definitions", _definitions(self.rules))
        refuse(_definition_errors(self.definitions, self.tables))
        object.__setattr__(self, "strata", strata(self.definitions))

    @cached_property
    def tables(self) -> dict[str, Atom]:
        """The first use of each wide table."""
        return first_of_each(atom for rule in self.rules for atom in rule.tables())

    @cached_property
    def first_uses(self) -> dict[str, Atom]:
        """The first atom of each predicate, in the order written."""
        return first_of_each(self._atoms())

    @cached_property
    def number_arguments(self) -> dict[str, set[int]]:
        """For each predicate, the places of its arguments that are computed with."""
        found: dict[str, set[int]] = {}
        for definition in self.definitions:
            parts = [definition.head, *definition.parts]
            names = computed_variables(parts) | {str(definition.value)}
            for atom in (*atoms_in(definition.parts), *definition.spelling):
                places = {at for at, text in enumerate(map(str, atom.arguments)) if text in names}
                if places and not atom.wide:
                    found.setdefault(atom.key, set()).update(places)
        return found

    @property
    def plain_rules(self) -> list[Rule]:
        """Those that have ground rules, as they are ground."""
        return [plain(rule) for rule in self.rules if not isinstance(rule, Definition)]

    @cached_property
    def atoms_with_numbers(self) -> list[Atom]:
        """The atoms that are ground as they stand, and have a number for an argument."""
        atoms = (atom for rule in self.plain_rules for atom in rule.atoms() if not atom.is_helper)
        return [atom for atom in atoms if Number in map(type, atom.arguments)]

    @cached_property
    def targets(self) -> dict[str, list[Definition]]:
        """The definitions that list each predicate's targets."""
        by_head: dict[str, list[Definition]] = {}
        for definition in self.definitions:
            if definition.target:
                by_head.setdefault(definition.head.key, []).append(definition)
        return by_head

    @cached_property
    def defined(self) -> frozenset[str]:
        """The predicates that definitions derive, or list targets of."""
        return frozenset(definition.head.key for definition in self.definitions)

    def __str__(self) -> str:
        return format_rules(self.rules)

    def settled(self, open_keys: Collection[str]) -> "Program":
        """The program as it is derived and ground, if the data has targets of these predicates."""
        if not self.definitions:
            return self
        open_keys = {*open_keys, *self.targets}
        rules = tuple(settled(rule, open_keys) for rule in self.rules)
        return self if rules == self.rules else Program(rules)

    def numeric(self, open_keys: Collection[str] = ()) -> frozenset[str]:
        """The predicates that are declared numeric, and the closed ones used as numbers.

        An atom that is computed with is a number. A coefficient is one if it has no other use.
        """
        open_keys = {*open_keys, *self.targets}
        program = self.settled(open_keys)
        uses = Counter(atom.key for atom in self._atoms())
        uses.subtract(atom.key for rule in program.rules for atom in numbers(rule, open_keys))
        only = {key for key, others in uses.items() if not others and key not in open_keys}
        computed = {atom.key for rule in program.definitions for atom in _computed_with(rule)}
        return declared(self.rules, "numeric") | only | (computed - open_keys)

    def check_predicates(self, arities: Mapping[str, int]) -> None:
        """Raise `RuleError` at the first atom that does not fit these declarations."""
        derived = {key: self.arities[key] for key in self.defined if key in self.arities}
        refuse(_predicate_errors(self._atoms(), {**derived, **arities}))

    def _atoms(self) -> Iterator[Atom]:
        return (atom for rule in self.rules for atom in rule.atoms())


def first_of_each(atoms: Iterable[Atom]) -> dict[str, Atom]:
    """The first atom of each predicate, by its key."""
    first: dict[str, Atom] = {}
    for atom in atoms:
        first.setdefault(atom.key, atom)
    return first


def _definitions(rules: Rules) -> tuple[Definition, ...]:
    rewritten = (plain(rule) for rule in rules if not rule.is_plain)
    atoms = (atom for rule in rewritten for atom in rule.atoms())
    helpers = {atom.key: atom.definition for atom in atoms if isinstance(atom, Helper)}
    written = [rule for rule in rules if isinstance(rule, Definition)]
    return (*written, *helpers.values())


def _with_facts(rules: tuple[Rule, ...]) -> Iterator[Rule]:
    """``Day(0) .`` is a fact, as in Datalog, if definitions derive or read that predicate."""
    written = [rule for rule in rules if isinstance(rule, Definition)]
    keys = {atom.key for definition in written for atom in definition.atoms() if not atom.reading}
    keys -= {definition.head.key for definition in written if definition.target}
    for rule in rules:
        if isinstance(rule, LogicalRule) and rule.hard and not rule.body and len(rule.head) == 1:
            atom = rule.head[0].atom
            if type(atom) is Atom and atom.key in keys and not rule.head[0].negated:
                rule = Definition(atom, **common_fields(rule))
        yield rule


def _definition_errors(
    definitions: Iterable[Definition], tables: Mapping[str, Atom]
) -> Iterator[RuleError]:
    first: dict[str, Definition] = {}
    for definition in definitions:
        head, earlier = definition.head, first.setdefault(definition.head.key, definition)
        if head.key in tables:
            message = f"{head.predicate} is defined by the rules, so it has no named columns"
            yield RuleError(message, tables[head.key].location)
        elif earlier.numeric != definition.numeric:
            message = f"{head.predicate} cannot be both a number (:=) and true or false (:-)"
            yield RuleError(f"{message}; see {earlier.location or earlier}", head.location)


def _computed_with(definition: Definition) -> Iterator[Atom]:
    """The atoms whose values are used as numbers."""
    values = [definition.value] if definition.numeric and not definition.spelling else []
    return (part for part in (*values, *numbers_in(definition.parts)) if type(part) is Atom)


def format_rules(rules: Iterable[Rule]) -> str:
    """A rule file in the one style: a rule on each line, under the comments that mean something."""
    rules = list(rules)
    return format_declarations(rules) + "".join(map(format_named, rules))


def format_declarations(rules: list[Rule], known: Collection[tuple[str, str]] = ()) -> str:
    """The comments that declare the rules' predicates, but for what is ``known``."""
    text = ""
    for kind in ("symmetric", "numeric"):
        if keys := {key for key in declared(rules, kind) if (kind, key) not in known}:
            names = {atom.key: atom.predicate for rule in rules for atom in rule.atoms()}
            text += f"# {kind}: {', '.join(names.get(key, key) for key in sorted(keys))}\n"
    return text


def format_named(rule: Rule) -> str:
    return f"# name: {rule.name}\n{rule}\n" if rule.name else f"{rule}\n"


def identity(rule: Rule) -> Hashable:
    """What two rules share if one is a repeat: all but the weight, the arrow and the order."""
    shape: Hashable
    if isinstance(rule, Definition):
        shape = rule
    elif isinstance(rule, ArithmeticRule):
        shape = rule.left, rule.relation, rule.right, rule.filters, rule.guard
    else:
        assert isinstance(rule, LogicalRule)
        shape = frozenset(Counter(rule.violation).items())
    return shape, rule.hard, rule.squared, rule.frozen, rule.per, rule.given, rule.factors


def _usable(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """Without the rules that are skipped."""
    kept: dict[Hashable, Rule] = {}
    names = set()
    for rule in rules:
        if not isinstance(rule, Rule):
            raise RuleError(f"expected a rule, but found {rule!r}")
        weights = all_weights(rule)
        if not all(map(math.isfinite, weights)):
            raise RuleError(f"a weight must be a finite number: {rule}", rule.location)
        key = identity(rule), rule.weight, rule.weights
        if key in kept:
            first = kept[key]
            warn(
                "repeated-rule",
                f"this repeats the rule {f'at {first.location}' if first.location else first} "
                "and is skipped; to count both, double its weight",
                rule.location,
            )
        else:
            kept[key] = rule
            if rule.name and rule.name in names:
                message = f"an earlier rule is named {rule.name} too, so the name finds neither"
                warn("repeated-name", message, rule.location)
            names.add(rule.name)
    return tuple(kept.values())


def _arity_errors(rules: Rules) -> Iterator[RuleError]:
    """One for each atom that differs from the first of its predicate."""
    first: dict[str, Atom] = {}
    symmetric = declared(rules, "symmetric")
    for atom in (atom for rule in rules for atom in rule.atoms()):
        earlier = first.setdefault(atom.key, atom)
        if len(atom.arguments) != len(earlier.arguments):
            yield RuleError(
                f"{atom.predicate} has {counted(len(atom.arguments), 'argument')} here, "
                f"but {len(earlier.arguments)} in {earlier}"
                + (f" at {earlier.location}" if earlier.location else ""),
                atom.location,
            )
        elif atom is earlier and atom.key in symmetric and len(atom.arguments) != 2:
            message = f"{atom.predicate} is declared symmetric, which needs two arguments"
            yield RuleError(message, atom.location)


def _predicate_errors(atoms: Iterable[Atom], arities: Mapping[str, int]) -> Iterator[RuleError]:
    """One for each atom that does not fit these declarations."""
    known = {name.upper(): arity for name, arity in arities.items()}
    for atom in atoms:
        if atom.key not in known:
            hint = did_you_mean(atom.predicate, arities)
            yield RuleError(f"unknown predicate {atom.predicate}{hint}", atom.location)
        elif len(atom.arguments) != known[atom.key]:
            yield RuleError(
                f"{atom.predicate} takes {counted(known[atom.key], 'argument')}, "
                f"but has {len(atom.arguments)} here",
                atom.location,
            )
