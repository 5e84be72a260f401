"""Which joins find a rule's bindings."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import field, replace

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask
from psllite._util.records import record
from psllite.errors import LimitError
from psllite.grounding.forms import Form, Slot, ordinary, requires_equal
from psllite.grounding.links import summing
from psllite.grounding.listings import Role
from psllite.language import Argument, Atom, Comparison, Constant, Variable
from psllite.relational import keys
from psllite.relational.engines import is_small, join
from psllite.relational.plans import Plan, Scan, plan, seeded_plan
from psllite.relational.selection import Except, Selection

# A join is led by its targets if it costs this much in all, and this much for each of them.
_LEAST_COST = 10_000
_COST_FOR_TARGET = 64
_GROWTH = 32  # of a join over one of its tables, before that table is thinned by a negated atom
_TRIAL_ROWS = 64
_BYTES_FOR_ID = 40  # while the bindings of several covers are merged


@record
class Matches:
    """Bindings of a rule, as each slot's row in its listing (-1 if unlisted).

    ``oriented`` has the rows of symmetric slots as they were read, and ``called`` the values of
    the function predicates, once they are known.
    """

    form: Form
    rows: list[Ids]
    size: int
    oriented: dict[int, Ids] = field(default_factory=dict)
    called: tuple[Floats, ...] = ()

    @classmethod
    def of(cls, form: Form, joined: list[Ids]) -> Matches:
        """From a join whose first scans are the rule's slots."""
        rows, oriented = joined[: len(form.slots)], {}
        for index, slot in enumerate(form.slots):
            if (listing := form.listing(slot.atom)).symmetric:
                oriented[index], rows[index] = rows[index], listing.unmirrored(rows[index])
        return cls(form, rows, len(joined[0]), oriented)

    def take(self, keep: Mask | Indices) -> Matches:
        if keep.dtype == bool:
            if np.count_nonzero(keep) == self.size:
                return self
            (keep,) = keep.nonzero()
        oriented = {index: rows.take(keep) for index, rows in self.oriented.items()}
        called = tuple(values.take(keep) for values in self.called)
        rows = [rows.take(keep) for rows in self.rows]
        return Matches(self.form, rows, len(keep), oriented, called)

    def binding(self, variable: str) -> Ids:
        if variable in self.form.binders:
            index, position = self.form.binders[variable]
            listing = self.form.listing(self.form.slots[index].atom)
            return listing.constants(position, self.oriented.get(index, self.rows[index]))
        # No driver has the variable, but in each binding some atom that has it is listed.
        ids = np.full(self.size, -1, np.int32)
        for index, slot in enumerate(self.form.slots):
            if variable in ordinary(slot.atom):
                position = slot.atom.arguments.index(Variable(variable))
                rows = self.oriented.get(index, self.rows[index])
                ids[rows >= 0] = self.form.listing(slot.atom).constants(position, rows[rows >= 0])
        return ids

    def numbers(self) -> dict[Atom, Floats]:
        """The values of the atoms that are used as numbers, but for those inside a sum."""
        form = self.form
        called = zip(form.calls, self.called, strict=True)
        return {slot.atom: values for slot, values in called if slot.number} | {
            slot.atom: form.listing(slot.atom).values(rows)
            for slot, rows in zip(form.slots, self.rows, strict=True)
            if slot.number and not slot.summed
        }


def queries(form: Form, is_kept: Callable[[Form], bool] = lambda _: False) -> list[Plan]:
    """Joins that between them find each binding that matters, once.

    A large weighted rule is split by which atom is its first target, so that the bindings with no
    target, often most of them, are never made. Hard rules need those, to see whether observations
    break them, unless ``is_kept`` knows. So does the search for unlisted open atoms, unless
    `_always_listed` spares it.
    """
    if not form.slots:
        return []
    scans = _scans(form, form.reports_unlisted)
    if all(scan.optional for scan in scans):  # a rule of constants alone has one binding
        return [plan([*scans, table_scan({}, 1)])]
    whole = plan(scans)
    if form.has_gaps:
        return [whole]
    if allowed := list(_allowed(form, scans, whole)):
        whole = plan(scans := scans + allowed)
    few_targets = outweighs_targets(whole, form)
    if form.has_parameters or (form.rule.hard and not (few_targets and is_kept(form))):
        return [whole]
    if not few_targets and (is_small(whole) or form.has_sums):
        return [whole]
    for index, slot in enumerate(form.slots):
        if scans[index].optional and form.listing(slot.atom).open:
            if not _always_listed(form, slot, scans):
                return [whole]
            scans[index] = scan(form, slot, Role.LISTED)
    whole, parts = plan(scans), []
    for index, slot in sorted(enumerate(form.slots), key=lambda pair: bool(pair[1].summed)):
        if form.listing(slot.atom).targets:
            scans[index] = scan(form, slot, Role.TARGETS)
            parts.append(plan(scans + _linked(form, slot)))
            observed = scan(form, slot, Role.OBSERVED)
            if slot.summed:  # a sum may have targets and observations both
                rest = Except(observed.selection, scans[index].selection)
                observed = replace(observed, selection=rest)
            scans[index] = observed
    # The whole join also pays to sort its rows by which atoms are targets.
    return parts if sum(part.cost for part in parts) < 1.25 * whole.cost else [whole]


def _allowed(form: Form, scans: list[Scan], whole: Plan) -> Iterator[Scan]:
    """The bindings that a negated atom lets through, where that spares much of a large join."""
    for slot, negated in zip(form.slots, scans, strict=True):
        names = negated.variables
        if not (negated.optional and names and slot.settling is not None):
            continue
        drivers = [one for one in scans if not one.optional and set(names) <= set(one.variables)]
        driver = min(drivers, key=lambda one: len(one.selection), default=None)
        if driver is None or whole.size <= max(_LEAST_COST, _GROWTH * len(driver.selection)):
            continue
        asked = driver.selection.projection(tuple(map(driver.variables.index, names)))
        trial = asked[:: len(asked) // _TRIAL_ROWS + 1]
        if 2 * len(_unsettled(form, slot, negated, trial)) < len(trial):
            yield Scan(names, _unsettled(form, slot, negated, asked))


def _unsettled(form: Form, slot: Slot, negated: Scan, asked: Selection) -> Selection:
    listing = form.listing(slot.atom)
    rows = negated.find(dict(zip(negated.variables, asked.columns, strict=True)), len(asked))
    return asked[np.flatnonzero(listing.values(listing.unmirrored(rows)) != slot.settling)]


def _linked(form: Form, slot: Slot) -> list[Scan]:
    """For the last sum that has targets, the bindings whose filters may let one through."""
    sums = [one for one in form.slots if one.summed and form.listing(one.atom).targets]
    if not sums or slot is not sums[-1]:
        return []
    found = summing(form, slot, form.table(slot.atom, Role.TARGETS))
    return [] if found is None else [found]


def outweighs_targets(whole: Plan, form: Form) -> bool:
    """Whether a join costs far more than the rule's targets warrant, as in a small request."""
    targets = sum(form.listing(slot.atom).targets for slot in form.slots)
    return whole.cost > max(_LEAST_COST, _COST_FOR_TARGET * targets)


def seeded_query(form: Form, report_unlisted: bool, seed: Scan) -> Plan:
    """The join for the bindings that agree with a row of ``seed``."""
    return seeded_plan([*_scans(form, report_unlisted, unify=False), seed])


def matches_of(form: Form, bindings: dict[str, Ids], size: int) -> Matches:
    """The atoms of known ground rules, whatever their values, in the order of their bindings."""
    slots = tuple(replace(slot, settling=None) for slot in form.slots)
    query = seeded_query(replace(form, slots=slots, covers=()), True, table_scan(bindings, size))
    joined = join(query)
    return Matches.of(form, joined).take(np.argsort(joined[-1]))


def _scans(form: Form, report_unlisted: bool, unify: bool = True) -> list[Scan]:
    scans, unify = [], unify and not form.covers
    drop_unlisted = not (report_unlisted or form.has_gaps)
    for slot in form.slots:
        if slot.driver or (form.listing(slot.atom).open and drop_unlisted):
            scans.append(scan(form, slot, Role.LISTED, unify))
        else:
            every_row = scan(form, Slot(slot.atom, 0.0, driver=False), Role.LISTED, unify)
            scans.append(Scan(every_row.variables, every_row.selection, optional=True))
    return [*scans, _covered(form)] if form.covers else scans


def _covered(form: Form) -> Scan:
    """The bindings that any one of the rule's covers gives."""
    found = []
    for cover in form.covers:
        drivers = tuple(replace(form.slots[index], driver=True) for index in cover)
        joined = plan([scan(form, slot, Role.LISTED, unify=False) for slot in drivers])
        if joined.size * _BYTES_FOR_ID * len(form.variables) > form.catalog.options.max_bytes:
            raise LimitError(
                f"this hard rule applies to about {joined.size:,.0f} bindings, which passes the "
                "memory limit; say where it applies, with a term such as + 0 * Listed(A, B)",
                form.rule.location,
            )
        matches = Matches.of(replace(form, slots=drivers), join(joined))
        found.append([matches.binding(name) for name in form.variables])
    distinct = keys.distinct([np.concatenate(parts) for parts in zip(*found, strict=True)])[0]
    return table_scan(dict(zip(form.variables, distinct, strict=True)), len(distinct[0]))


def scan(form: Form, slot: Slot, role: Role, unify: bool = True) -> Scan:
    """A slot's rows. For a summation atom, one row for each binding of its ordinary variables."""
    names, pattern = form.pattern(slot.atom, _equalities(form) if unify else None)
    rows = form.listing(slot.atom).select(pattern, role, slot.settling)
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
        if not requires_equal(form, condition):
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
    listed = scan(form, replace(slot, settling=None), Role.LISTED)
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
