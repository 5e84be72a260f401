"""The order in which predicates are derived.

A *stratum* is a predicate, or several that are defined through one another. Its definitions may
read its own atoms only as plain literals: a negation or a number must be final before it is read.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from psllite.errors import RuleError
from psllite.language.expressions import atoms_in
from psllite.language.rules import Definition
from psllite.language.terms import Literal


class Stratum(NamedTuple):
    keys: frozenset[str]
    definitions: tuple[Definition, ...]
    recursive: bool

    @property
    def helper(self) -> bool:
        return self.definitions[0].head.is_helper


def strata(definitions: Iterable[Definition]) -> list[Stratum]:
    """Each after those that it reads. Definitions of targets derive no values, and are left out."""
    by_head: dict[str, list[Definition]] = defaultdict(list)
    for definition in definitions:
        if not definition.target:
            by_head[definition.head.key].append(definition)
    reads = {
        key: [atom.key for rule in rules for atom in atoms_in(rule.parts) if atom.key in by_head]
        for key, rules in by_head.items()
    }
    found = []
    for keys in _components(reads):
        members = tuple(definition for key in keys for definition in by_head[key])
        recursive = len(keys) > 1 or keys[0] in reads[keys[0]]
        found.append(Stratum(frozenset(keys), members, recursive))
        for definition in members if recursive else ():
            _check_monotone(definition, found[-1], reads, by_head)
    return found


def _components(reads: Mapping[str, Iterable[str]]) -> list[tuple[str, ...]]:
    """The predicates in order, with those of a cycle as one group."""
    others = {key: [other for other in read if other != key] for key, read in reads.items()}
    with suppress(CycleError):
        return [(key,) for key in TopologicalSorter(others).static_order()]
    import networkx  # Few programs have such a cycle, and it is slow to import.

    groups = networkx.condensation(networkx.DiGraph(others))
    order = reversed(list(networkx.topological_sort(groups)))
    return [tuple(sorted(groups.nodes[group]["members"])) for group in order]


def _check_monotone(
    definition: Definition,
    stratum: Stratum,
    reads: Mapping[str, Iterable[str]],
    by_head: Mapping[str, list[Definition]],
) -> None:
    for part in definition.parts:
        for atom in atoms_in([part]):
            is_literal = isinstance(part, Literal) and part.atom is atom
            negated = isinstance(part, Literal) and part.negated
            if atom.key in stratum.keys and (negated or not is_literal):
                import networkx

                way = networkx.shortest_path(networkx.DiGraph(reads), atom.key, definition.head.key)
                names = [by_head[key][0].head.predicate for key in way]
                kind = "a negation" if negated else "an aggregate or a number"
                cycle = (
                    definition.head.predicate
                    + (" -> !" if negated else " -> ")
                    + " -> ".join(names)
                )
                raise RuleError(
                    f"{definition.head.predicate} depends on itself through {kind}: {cycle}. "
                    f"{atom.predicate} must be complete before it is read so; if you want the "
                    "best answer that fits, write a rule with -> instead",
                    atom.location,
                )
