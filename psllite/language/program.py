"""Rules that belong together."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

from psllite._util.diagnostics import warn
from psllite._util.display import counted
from psllite._util.spelling import did_you_mean
from psllite.errors import RuleError
from psllite.language.printing import format_rules
from psllite.language.rules import ArithmeticRule, Atom, LogicalRule, Rule, all_weights


@dataclass(frozen=True, init=False)
class Program:
    """Rules that agree on each predicate's arity. ``arities`` has names in upper case.

    As in LINQS PSL, a rule with a negative weight and a repeat of a rule are skipped, with a
    warning.
    """

    rules: tuple[Rule, ...]
    arities: dict[str, int] = field(compare=False, repr=False)

    def __init__(self, rules: Iterable[Rule]) -> None:
        object.__setattr__(self, "rules", _usable(rules))
        object.__setattr__(self, "arities", _arities(self.rules))

    def __str__(self) -> str:
        return format_rules(self.rules)

    def check_predicates(self, arities: Mapping[str, int]) -> None:
        """Raise `RuleError` at the first atom that does not fit these declarations."""
        declared = {name.upper(): arity for name, arity in arities.items()}
        for atom in (atom for rule in self.rules for atom in rule.atoms()):
            if atom.key not in declared:
                hint = did_you_mean(atom.predicate, arities)
                raise RuleError(f"unknown predicate {atom.predicate}{hint}", atom.location)
            if len(atom.arguments) != declared[atom.key]:
                raise RuleError(
                    f"{atom.predicate} takes {counted(declared[atom.key], 'argument')}, "
                    f"but has {len(atom.arguments)} here",
                    atom.location,
                )


def identity(rule: Rule) -> Hashable:
    """What two rules share if one is a repeat: all but the weight, the arrow and the order."""
    shape: Hashable
    if isinstance(rule, ArithmeticRule):
        shape = rule.left, rule.relation, rule.right, rule.filters
    else:
        assert isinstance(rule, LogicalRule)
        clause = [(literal.atom, not literal.negated) for literal in rule.body]
        clause += [(literal.atom, literal.negated) for literal in rule.head]
        shape = frozenset(Counter(clause).items())
    return shape, rule.hard, rule.squared, rule.frozen, rule.per


def _usable(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    kept: dict[Hashable, Rule] = {}
    for rule in rules:
        if not isinstance(rule, Rule):
            raise RuleError(f"expected a rule, but found {rule!r}")
        weights = all_weights(rule)
        if not all(map(math.isfinite, weights)):
            raise RuleError(f"a weight must be a finite number: {rule}", rule.location)
        key = identity(rule)
        if min(weights) < 0:
            warn(
                "negative-weight",
                "a rule with a negative weight is skipped; negate its head instead",
                rule.location,
            )
        elif key in kept:
            first = kept[key]
            warn(
                "repeated-rule",
                f"this repeats the rule {f'at {first.location}' if first.location else first} "
                "and is skipped; to count both, add their weights",
                rule.location,
            )
        else:
            kept[key] = rule
    return tuple(kept.values())


def _arities(rules: tuple[Rule, ...]) -> dict[str, int]:
    first: dict[str, Atom] = {}
    for atom in (atom for rule in rules for atom in rule.atoms()):
        earlier = first.setdefault(atom.key, atom)
        if len(atom.arguments) != len(earlier.arguments):
            raise RuleError(
                f"{atom.predicate} has {counted(len(atom.arguments), 'argument')} here, "
                f"but {len(earlier.arguments)} in {earlier}"
                + (f" at {earlier.location}" if earlier.location else ""),
                atom.location,
            )
    return {key: len(atom.arguments) for key, atom in first.items()}
