"""Summation atoms: which atoms each ground rule adds up, and how many."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask
from psllite.grounding.forms import Form, Slot, ordinary
from psllite.grounding.joins import keys
from psllite.grounding.joins.plans import Plan, Scan, plan, seeded_plan
from psllite.grounding.listings import Part
from psllite.grounding.queries import Matches, table_scan
from psllite.grounding.rows.conditions import holds
from psllite.language.rules import ArithmeticRule, Atom, Junction, Literal, SumVariable, literals

Join = Callable[[Plan], list[Ids]]
Witnesses = list[tuple[Atom, ...]]
"""Wherever a filter is true, all atoms of one of these sets are. ``[()]`` says nothing."""

_GRID_CELLS = 1 << 21
_MOST_ALTERNATIVES = 16
_FEW_RULES = 100  # as in an update, which should not read whole tables for their degrees


def _filters(form: Form, slot: Slot) -> dict[str, Literal | Junction]:
    assert isinstance(form.rule, ArithmeticRule)
    return {one.variable: one.condition for one in form.rule.filters if one.variable in slot.summed}


def summed_plans(matches: Matches, slot: Slot) -> list[Plan]:
    """Joins of a summation atom's rows with the ground rules that they may belong to."""
    form = matches.form
    names, pattern = form.pattern(slot.atom)
    rows = Scan(names, form.listing(slot.atom).select(pattern, Part.LISTED))
    filters = _filters(form, slot).items()
    witnesses = _both(_witnesses(form, condition, name) for name, condition in filters)
    return _plans(matches, rows, witnesses)


def summed(matches: Matches, slot: Slot, join: Join) -> tuple[Ids, Ids]:
    """The listed atoms that pass the filters: each one's ground rule, and row in its listing."""
    form = matches.form
    owners, rows = _union(summed_plans(matches, slot), join)
    for name, condition in _filters(form, slot).items():
        ids = form.listing(slot.atom).ids[slot.atom.arguments.index(SumVariable(name))][rows]
        keep = _passes(matches, condition, name, owners, ids)
        rows, owners = rows[keep], owners[keep]
    return owners, rows


def cardinality(matches: Matches, slot: Slot, owners: Ids, join: Join) -> Floats:
    """|V| for each ground rule. For a closed predicate it counts the unlisted zeros too."""
    form = matches.form
    listing = form.listing(slot.atom)
    if listing.open:
        return np.bincount(owners, minlength=matches.size).astype(float)
    # A repeated variable does not narrow the column: only the atom's constants do.
    pattern = tuple(
        entry if entry >= -1 else -2 - place
        for place, entry in enumerate(form.pattern(slot.atom)[1])
    )
    rows = listing.select(pattern, Part.LISTED).rows
    counts = np.ones(matches.size)
    for name in slot.summed:
        domain = np.unique(listing.ids[slot.atom.arguments.index(SumVariable(name))][rows])
        if (condition := _filters(form, slot).get(name)) is None:
            counts *= len(domain)
        else:
            counts *= _passing(matches, name, condition, domain, join)
    return counts


def _passes(
    matches: Matches, condition: Literal | Junction, name: str, owners: Ids | Indices, ids: Ids
) -> Mask:
    def lookup(variable: str) -> Ids:
        return ids if variable == name else matches.binding(variable)[owners]

    return holds(matches.form, condition, lookup, len(ids))


def _passing(
    matches: Matches, name: str, condition: Literal | Junction, domain: Ids, join: Join
) -> Floats:
    """How many constants of the domain pass the filter, for each ground rule."""
    outer = {v for literal in literals(condition) for v in ordinary(literal.atom)} - {name}
    packed = keys.pack(
        [matches.binding(v) for v in sorted(outer)] or [np.zeros(matches.size, "i4")]
    )
    first, inverse = keys.group(packed)
    cases = matches.take(first)
    passes = partial(_passes, cases, condition, name)
    witnesses = _witnesses(matches.form, condition, name)
    if all(any(outer & {*ordinary(atom)} for atom in atoms) for atoms in witnesses):
        constants = table_scan({name: domain}, len(domain))
        owners, places = _union(_plans(cases, constants, witnesses), join)
        keep = passes(owners, domain[places])
        return np.bincount(owners[keep], minlength=cases.size).astype(float)[inverse]
    counts = np.zeros(cases.size)
    step = max(1, _GRID_CELLS // max(1, len(domain)))
    for begin in range(0, cases.size, step):
        part = np.arange(begin, min(begin + step, cases.size))
        grid = passes(np.repeat(part, len(domain)), np.tile(domain, len(part)))
        counts[part] = grid.reshape(len(part), -1).sum(axis=1)
    return counts[inverse]


def _witnesses(form: Form, condition: Literal | Junction, name: str) -> Witnesses:
    if isinstance(condition, Junction):
        parts = [_witnesses(form, operand, name) for operand in condition.operands]
        if condition.operator == "&":
            return _both(parts)
        either = [atoms for part in parts for atoms in part]
        return either if all(either) else [()]
    atom = condition.atom
    if condition.negated or not isinstance(atom, Atom) or atom.key in form.catalog.functions:
        return [()]
    return [(atom,)] if name in ordinary(atom) else [()]


def _both(parts: Iterable[Witnesses]) -> Witnesses:
    found: Witnesses = [()]
    for part in parts:
        if len(found) * len(part) <= max(_MOST_ALTERNATIVES, len(found), len(part)):
            found = [ours + theirs for ours in found for theirs in part]
    return found


def _plans(matches: Matches, rows: Scan, witnesses: Witnesses) -> list[Plan]:
    """Joins whose last two scans are ``rows`` and the ground rules.

    Joining a filter's witnesses spares the product of the two: a mean over each person's friends
    would otherwise pair every person with every other.
    """
    form, plans = matches.form, []
    for atoms in witnesses:
        scans = []
        for atom in atoms:
            names, pattern = form.pattern(atom)
            scans.append(Scan(names, form.listing(atom).select(pattern, Part.OBSERVED, 0.0)))
        scans.append(rows)
        used = {name for scan in scans for name in scan.variables}
        outer = {name: matches.binding(name) for name in form.variables if name in used}
        scans.append(table_scan(outer, matches.size))
        plans.append(plan(scans) if atoms and matches.size > _FEW_RULES else seeded_plan(scans))
    return plans


def _union(plans: list[Plan], join: Join) -> tuple[Ids, Ids]:
    """The distinct pairs of a ground rule and a row that `_plans` find."""
    pairs = [(found[-1], found[-2]) for found in map(join, plans)]
    if len(pairs) == 1:
        return pairs[0]
    owners, rows = keys.distinct([np.concatenate(side) for side in zip(*pairs, strict=True)])[0]
    return owners, rows
