"""The solver's multipliers, read as forces on atoms.

A row a·x + b with the multiplier y pushes atom i with the force −y·aᵢ. At an optimum these sum to
zero, unless a bound of [0, 1] takes up the rest. In a 0/1 answer, `flips` gives the forces instead.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite._util.display import counted
from psllite.analysis.explain.flips import flip_forces
from psllite.discrete import BooleanSolution
from psllite.grounding import GroundAtom, GroundRule, Potentials
from psllite.grounding.trace import AT_BOUND
from psllite.language import Rule, rule_label
from psllite.solvers import Problem, Solution
from psllite.solvers.certificate import weight_range

# Solvers leave multipliers of about this size, relative to the lightest weight, on slack rows.
_NOISE = 1e-5


@dataclass(frozen=True)
class Force:
    """A push on an atom: up if ``force`` is positive, in units of objective per unit of truth.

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


def noise(problem: Problem) -> float:
    """The size below which a force counts as none."""
    return _NOISE * weight_range(problem)[0]


def active(potentials: Potentials, solution: Solution) -> Iterator[Mask]:
    """For each block, the rows that exert a force."""
    floor = noise(potentials.problem)
    return (np.abs(multipliers) > floor for multipliers in solution.multipliers)


def pushes_by_block(
    potentials: Potentials, solution: Solution, columns: Indices
) -> Iterator[Pushes]:
    """Every force on some distinct columns."""
    place_of = np.full(potentials.catalog.size, -1, np.int32)
    place_of[columns] = np.arange(len(columns))
    wanted = place_of >= 0
    blocks = potentials.origins, potentials.starts, solution.multipliers
    for piece, start, y, live in zip(*blocks, active(potentials, solution), strict=False):
        block, flat = piece.block, piece.block.columns.ravel()
        entries = np.flatnonzero(wanted.take(flat))
        if block.starts is None:
            rows, slots = np.divmod(entries, len(block.coefficients))
        else:
            rows, slots = np.searchsorted(block.starts, entries, side="right") - 1, entries
        if isinstance(solution, BooleanSolution):
            rows, atoms, forces = flip_forces(block, np.unique(rows), solution.values)
            keep = wanted[atoms] & (forces != 0)
        else:
            atoms, forces = flat[entries].astype(np.int64), -y[rows] * block.coefficients[slots]
            keep = live[rows] & (forces != 0)
        places = place_of[atoms[keep]].astype(np.int64)
        yield Pushes(places, np.full(len(places), piece.rule), start + rows[keep], forces[keep])


def pushes_on(potentials: Potentials, solution: Solution, columns: Indices) -> list[Pushes]:
    """For each of some distinct columns, its forces, strongest first."""
    none = np.zeros(0, np.int64)
    parts = [Pushes(none, none, none, np.zeros(0)), *pushes_by_block(potentials, solution, columns)]
    every = Pushes(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.lexsort((-np.abs(every.forces), every.places))
    cuts = np.searchsorted(every.places[order], np.arange(1, len(columns)))
    return [Pushes._make(array[part] for array in every) for part in np.split(order, cuts)]


def strongest(pushes: Pushes, most: int) -> Mask:
    """The first ``most`` in each direction."""
    up = pushes.forces > 0
    return np.where(up, np.cumsum(up), np.cumsum(~up)) <= most


def valued(atom: GroundAtom, solution: Solution) -> GroundAtom:
    """A target with its inferred value; any other atom as it is."""
    if atom.column is None:
        return atom
    value = solution.values.item(atom.column)
    return GroundAtom(atom.predicate, atom.arguments, value, atom.column)


def valued_rules(potentials: Potentials, solution: Solution, rows: Indices) -> dict[int, Force]:
    """Each row's ground rule with every atom's value and its distance; the force is left at 0."""
    distinct = np.unique(rows)
    found = {}
    for row, rule in zip(distinct.tolist(), potentials.ground_rules(distinct), strict=True):
        atoms = tuple(valued(atom, solution) for atom in rule.atoms)
        terms = zip(atoms, rule.coefficients, strict=True)
        excess = rule.constant + sum((atom.value or 0.0) * factor for atom, factor in terms)
        distance = abs(excess) if rule.equality else max(excess, 0.0)
        found[row] = Force(0.0, str(rule), rule.rule, 1, replace(rule, atoms=atoms), distance)
    return found


def bound_force(value: float, forces: Floats) -> Force | None:
    """What a bound must supply, if the atom rests on it."""
    net = float(forces.sum())
    if abs(net) <= _NOISE * np.abs(forces).max(initial=0.0):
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
