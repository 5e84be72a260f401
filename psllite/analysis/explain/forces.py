"""The forces on atoms, traced back to rules. A question's `Influences` say what they measure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite._util.display import counted
from psllite.errors import LimitError
from psllite.grounding import GroundAtom, GroundRule, Potentials
from psllite.grounding.trace import AT_BOUND
from psllite.language import Rule, rule_label
from psllite.problem import Outcome
from psllite.questions import Solved
from psllite.questions.slopes import NOISE

_PUSH_BYTES = 140  # at the peak of sorting them
_TRACED_ATOM_BYTES = 900
_FREED_BY_THE_SOLVER = 0.2  # of the memory limit, at the least


@dataclass(frozen=True)
class Force:
    """A push on an atom: up if ``force`` is positive.

    Its unit is objective per unit of truth for soft values, objective for a decision, and log-odds
    for marginals.

    It comes from ``count`` ground rules of a ``rule``, or from a bound if that is None. Unless it
    is a sum of weak ones, ``ground_rule`` has the value of every atom, and ``distance`` is its
    distance to satisfaction.
    """

    force: float
    text: str
    rule: int | None = None
    count: int = 0
    ground_rule: GroundRule | None = None
    distance: float | None = None


class Pushes(NamedTuple):
    """Parallel arrays: a row of a rule pushes the atom at a place among the columns asked for."""

    places: Indices
    rules: Indices
    rows: Indices
    forces: Floats


def room(potentials: Potentials) -> float:
    """The bytes that explanations may take."""
    return max(potentials.problem.spare, _FREED_BY_THE_SOLVER * potentials.options.max_bytes)


def _check_room(potentials: Potentials, needed: float, what: str) -> None:
    if needed > room(potentials):
        raise LimitError(
            f"this explanation would go through {what}, too many for the memory limit of "
            f"{potentials.options.max_bytes / 1e6:,.0f} MB; raise it (--memory-limit, "
            "memory_limit=), or see the rule summary"
        )


def pushes_by_block(solved: Solved, columns: Indices) -> Iterator[Pushes]:
    """Every force on some distinct columns."""
    potentials = solved.potentials
    place_of = np.full(potentials.catalog.size, -1, np.int32)
    place_of[columns] = np.arange(len(columns))
    blocks = potentials.origins, potentials.starts, solved.influences.on(place_of >= 0)
    for piece, start, entries in zip(*blocks, strict=False):
        places = place_of[entries.columns].astype(np.int64)
        yield Pushes(places, np.full(len(places), piece.rule), start + entries.rows, entries.forces)


def pushes_on(solved: Solved, columns: Indices) -> list[Pushes]:
    """For each of some distinct columns, its forces, strongest first."""
    none = np.zeros(0, np.int64)
    parts, count = [Pushes(none, none, none, np.zeros(0))], 0
    for part in pushes_by_block(solved, columns):
        parts.append(part)
        count += len(part.rows)
        _check_room(solved.potentials, _PUSH_BYTES * count, f"over {count:,} ground rules")
    every = Pushes(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.lexsort((-np.abs(every.forces), every.places))
    cuts = np.searchsorted(every.places[order], np.arange(1, len(columns)))
    return [Pushes._make(array[part] for array in every) for part in np.split(order, cuts)]


def strongest(pushes: Pushes, most: int) -> Mask:
    """The first ``most`` in each direction."""
    up = pushes.forces > 0
    return np.where(up, np.cumsum(up), np.cumsum(~up)) <= most


def valued(atom: GroundAtom, solution: Outcome) -> GroundAtom:
    """A target with its inferred value; any other atom as it is."""
    if atom.column is None:
        return atom
    value = solution.values.item(atom.column)
    return GroundAtom(atom.predicate, atom.arguments, value, atom.column)


def valued_rules(solved: Solved, rows: Indices) -> dict[int, Force]:
    """Each row's ground rule with every atom's value and its distance; the force is left at 0."""
    potentials, solution, distinct = solved.potentials, solved.solution, np.unique(rows)
    size = _atoms_in(potentials, distinct)
    _check_room(potentials, _TRACED_ATOM_BYTES * size, f"ground rules with {size:,} atoms")
    found = {}
    for row, rule in zip(distinct.tolist(), potentials.ground_rules(distinct), strict=True):
        atoms = tuple(valued(atom, solution) for atom in rule.atoms)
        terms = zip(atoms, rule.coefficients, strict=True)
        excess = rule.constant + sum((atom.value or 0.0) * factor for atom, factor in terms)
        distance: float | None = abs(excess) if rule.equality else max(excess, 0.0)
        if solved.influences.kind == "odds":  # The distance between probabilities means nothing.
            distance = None
        found[row] = Force(0.0, str(rule), rule.rule, 1, replace(rule, atoms=atoms), distance)
    return found


def _atoms_in(potentials: Potentials, rows: Indices) -> int:
    """The targets of some sorted rows. A long sum is traced whole, though little of it is shown."""
    starts, cuts = potentials.starts, rows.searchsorted(potentials.starts)
    blocks = potentials.problem.blocks
    return sum(
        blocks[i].take(rows[cuts[i] : cuts[i + 1]] - starts[i]).columns.size
        for i in np.flatnonzero(np.diff(cuts))
    )


def bound_force(value: float, forces: Floats) -> Force | None:
    """What a bound must supply, if the atom rests on it."""
    net = float(forces.sum())
    if abs(net) <= NOISE * np.abs(forces).max(initial=0.0):
        return None
    if value <= AT_BOUND and net < 0:
        return Force(-net, "the lower bound 0")
    if value >= 1 - AT_BOUND and net > 0:
        return Force(-net, "the upper bound 1")
    return None


def summed_force(force: float, rule: int | None, count: int, rules: Sequence[Rule]) -> Force:
    source = "other rules" if rule is None else rule_label(rule, rules[rule])
    return Force(force, f"{counted(count, 'more ground rule')} of {source}", rule, count)


def as_forces(
    pushes: Pushes,
    shown: Mask,
    rules: Mapping[int, Force],
    value: float | None,
    written: Sequence[Rule],
) -> tuple[Force, ...]:
    """The ``shown`` pushes and the bound, strongest first; then the rest, summed by rule.

    Without a ``value``, no bound holds the atom.
    """
    pairs = zip(pushes.rows[shown].tolist(), pushes.forces[shown].tolist(), strict=True)
    single = [replace(rules[row], force=force) for row, force in pairs]
    if value is not None and (bound := bound_force(value, pushes.forces)):
        single.append(bound)
    summed = []
    for side in (pushes.forces > 0, pushes.forces < 0):
        for rule in np.unique(pushes.rules[side & ~shown]).tolist():
            rest = pushes.forces[side & ~shown & (pushes.rules == rule)]
            summed.append(summed_force(float(rest.sum()), rule, len(rest), written))
    return tuple(
        force for part in (single, summed) for force in sorted(part, key=lambda f: -abs(f.force))
    )
