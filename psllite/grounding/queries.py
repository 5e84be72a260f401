"""Which joins find a rule's bindings."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from psllite._util.arrays import Ids, Indices, Mask
from psllite.grounding.forms import Form, Slot, ordinary
from psllite.grounding.joins import keys
from psllite.grounding.joins.database import is_small
from psllite.grounding.joins.plans import Plan, Scan, plan, seeded_plan
from psllite.grounding.joins.selection import Selection
from psllite.grounding.listings import Part
from psllite.language.rules import Argument, Comparison, Constant, Variable


@dataclass(frozen=True, eq=False)
class Matches:
    """Bindings of a rule, as each slot's row in its listing (-1 if unlisted)."""

    form: Form
    rows: list[Ids]
    size: int

    @classmethod
    def of(cls, form: Form, joined: list[Ids]) -> Matches:
        """From a join whose first scans are the rule's slots."""
        return cls(form, joined[: len(form.slots)], len(joined[0]))

    def take(self, keep: Mask | Indices) -> Matches:
        if keep.dtype == bool:
            if keep.all():
                return self
            keep = np.flatnonzero(keep)
        return Matches(self.form, [rows.take(keep) for rows in self.rows], len(keep))

    def binding(self, variable: str) -> Ids:
        for slot, rows in zip(self.form.slots, self.rows, strict=True):
            if slot.driver and Variable(variable) in slot.atom.arguments:
                position = slot.atom.arguments.index(Variable(variable))
                return self.form.listing(slot.atom).ids[position].take(rows)
        raise KeyError(variable)


def queries(form: Form, report_unlisted: bool) -> list[Plan]:
    """Joins that between them find each binding that matters, once.

    A large weighted rule is split by which atom is its first target, so that the bindings with no
    target, often most of them, are never made. Hard rules need those, to see whether observations
    break them, and so does the search for unlisted open atoms unless `_always_listed` spares it.
    """
    if not form.slots:
        return []
    scans = _scans(form, report_unlisted)
    if all(scan.optional for scan in scans):  # a rule of constants alone has one binding
        return [plan([*scans, table_scan({}, 1)])]
    whole = plan(scans)
    if is_small(whole) or form.rule.hard or form.has_sums:
        return [whole]
    for index, slot in enumerate(form.slots):
        if scans[index].optional and form.listing(slot.atom).open:
            if not _always_listed(form, slot, scans):
                return [whole]
            scans[index] = scan(form, slot, Part.LISTED)
    whole, parts = plan(scans), []
    for index, slot in enumerate(form.slots):
        if form.listing(slot.atom).targets:
            scans[index] = scan(form, slot, Part.TARGETS)
            parts.append(plan(scans))
            scans[index] = scan(form, slot, Part.OBSERVED)
    # The whole join also pays to sort its rows by which atoms are targets.
    return parts if sum(part.cost for part in parts) < 1.25 * whole.cost else [whole]


def seeded_query(form: Form, report_unlisted: bool, seed: Scan) -> Plan:
    """The join for the bindings that agree with a row of ``seed``."""
    return seeded_plan([*_scans(form, report_unlisted, unify=False), seed])


def _scans(form: Form, report_unlisted: bool, unify: bool = True) -> list[Scan]:
    scans = []
    for slot in form.slots:
        if slot.driver or (form.listing(slot.atom).open and not report_unlisted):
            scans.append(scan(form, slot, Part.LISTED, unify))
        else:
            every_row = replace(slot, settling=None)
            scans.append(replace(scan(form, every_row, Part.LISTED, unify), optional=True))
    return scans


def scan(form: Form, slot: Slot, part: Part, unify: bool = True) -> Scan:
    """A slot's rows. For a summation atom, one row for each binding of its ordinary variables."""
    names, pattern = form.pattern(slot.atom, _equalities(form) if unify else None)
    rows = form.listing(slot.atom).select(pattern, part, slot.settling)
    if not slot.summed:
        return Scan(names, rows)
    places = tuple(place for place, name in enumerate(names) if name not in slot.summed)
    return Scan(tuple(names[place] for place in places), rows.projection(places))


def _equalities(form: Form) -> dict[str, Argument]:
    """Replacements that turn each required ``A == B`` into a join, where it would be a product."""
    same: dict[str, Argument] = {}
    for condition in form.conditions:
        test = condition.atom
        assert isinstance(test, Comparison)
        if (test.operator, condition.negated) not in (("==", False), ("!=", True)):
            continue
        if len({form.types[name] for name in ordinary(test)}) != 1:
            continue
        old, new = (
            same.get(term.name, term) if isinstance(term, Variable) else term
            for term in (test.left, test.right)
        )
        if isinstance(old, Constant):
            old, new = new, old
        if isinstance(old, Variable):
            same = {name: new if term == old else term for name, term in same.items()}
            same[old.name] = new
    return same


def _always_listed(form: Form, slot: Slot, scans: list[Scan]) -> bool:
    """Whether the drivers can only reach listed atoms of this slot, as far as is cheap to see."""
    listed = scan(form, replace(slot, settling=None), Part.LISTED)
    drivers = [other for other in scans if not other.optional]
    if not listed.variables:
        return len(listed.selection) > 0
    # One driver has all of the atom's variables, and its rows are among the atom's.
    for driver in drivers:
        if set(listed.variables) <= set(driver.variables):
            places = tuple(map(driver.variables.index, listed.variables))
            if listed.selection.covers(driver.selection, places):
                return True
    # Or the atom is listed for every combination of the constants that its variables can take.
    inside = np.ones(len(listed.selection), bool)
    sizes = []
    for name in listed.variables:
        domain = min((d.degrees(name)[0] for d in drivers if name in d.variables), key=len)
        inside &= keys.among(listed.column(name), domain.astype(np.int32))
        sizes.append(len(domain))
    return int(inside.sum()) == math.prod(sizes)


def table_scan(bindings: dict[str, Ids], size: int) -> Scan:
    """Distinct bindings as a table to join with."""
    return Scan(tuple(bindings), Selection(np.arange(size, dtype=np.int32), (*bindings.values(),)))
