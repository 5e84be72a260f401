"""Why a rule does not push an atom: a join from the atom outwards that notes where it ends."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask
from psllite._util.display import clip
from psllite.grounding import Potentials
from psllite.grounding.forms import Form, Slot, ordinary, shown
from psllite.grounding.listings import Role
from psllite.grounding.queries import scan
from psllite.grounding.rows.conditions import call, find, holds
from psllite.grounding.segments import fit, whole_table
from psllite.grounding.trace import AT_BOUND, atom_values, bind, is_silent
from psllite.language import (
    Atom,
    Comparison,
    Constant,
    Helper,
    Junction,
    Literal,
    Variable,
    all_weights,
    literals,
)
from psllite.relational import keys

# Partial bindings followed at once, shared among the atoms asked about.
_MOST_BINDINGS = 200_000


@dataclass(frozen=True)
class Unfired:
    """Why a ``rule`` does not push the atom where it stands ``place``, as in ``Smokes(B)``.

    ``reason`` is about one binding, and at least ``count`` end for the same kind of reason.
    If ``partly``, other bindings do push.
    """

    rule: int
    place: str
    reason: str
    count: int
    partly: bool


def unify(form: Form, slot: Slot, ids: Ids) -> tuple[Indices, dict[str, Ids]]:
    """Which atoms, given as (arity, n) ids, fit the slot, and what they bind its variables to."""
    names, pattern = form.pattern(slot.atom)
    listing = form.listing(slot.atom)
    fits = fit(whole_table(ids, listing.symmetric), pattern)
    fits = fits[np.argsort(listing.unmirrored(fits.rows), kind="stable")]
    atoms = listing.unmirrored(fits.rows).astype(np.int64)
    return atoms, dict(zip(names, fits.columns, strict=True))


def unfired(
    potentials: Potentials,
    values: Floats,
    key: str,
    ids: Ids,
    pushing: Sequence[Indices],
    most: float = math.inf,
) -> list[list[Unfired]]:
    """The reasons for some targets of a predicate. ``pushing`` has the rows that push each.

    Later rules are not followed for a target that has ``most`` reasons.
    """
    found: list[list[Unfired]] = [[] for _ in pushing]
    owners = np.repeat(np.arange(len(pushing)), list(map(len, pushing)))
    rows, wanting = np.concatenate(pushing), np.arange(len(pushing))
    for form, slot in potentials.places.get(key, ()):
        fitting, bound = unify(form, slot, ids[:, wanting])
        if len(fitting):
            fired = _fired(potentials, form, slot, ids, owners, rows)
            _Walk(form, slot, values, fired, found, wanting[fitting], bound).run()
            wanting = wanting[[len(found[owner]) < most for owner in wanting.tolist()]]
            if not len(wanting):
                break
    return found


def _fired(
    potentials: Potentials, form: Form, slot: Slot, ids: Ids, owners: Indices, rows: Indices
) -> Mask:
    """The atoms that stand in this slot of a row that pushes them."""
    fired = np.zeros(ids.shape[1], bool)
    for number in potentials.blocks_of(form.index):
        piece, start = potentials.origins[number], potentials.starts[number]
        for turned in (ids, ids[::-1]) if form.listing(slot.atom).symmetric else (ids,):
            inside = np.flatnonzero((rows >= start) & (rows < start + len(piece.block)))
            for position, term in enumerate(slot.atom.arguments):
                if isinstance(term, Variable):
                    constants = piece.binding(term.name, potentials.catalog, rows[inside] - start)
                    inside = inside[constants == turned[position, owners[inside]]]
            fired[owners[inside]] = True
    return fired


@dataclass
class _Walk:
    """Partial bindings, sorted by the atom (``owners``) that each started from."""

    form: Form
    start: Slot
    values: Floats
    fired: Mask
    found: list[list[Unfired]]
    owners: Indices
    bound: dict[str, Ids]
    rows: dict[int, Ids] = field(default_factory=dict)  # by slot, the row in its listing

    def run(self) -> None:
        form = self.form
        if form.inert:
            self._end(np.ones(len(self.owners), bool), lambda _: "its weight is 0")
        waiting = list(range(len(form.slots)))
        conditions = list(form.conditions)
        while len(self.owners) and (waiting or conditions):
            ready = [c for c in conditions if self.bound.keys() >= set(ordinary(c.atom))]
            if ready:
                conditions.remove(ready[0])
                self._compare(ready[0])
            else:
                index = min(waiting, key=self._rank)
                waiting.remove(index)
                self._join(index)
        if len(self.owners):
            for variable, test in form.filters(self.start).items():
                self._end(~self._holds(test), partial(self._filtered, variable, test))
            for atom in self.start.summed_numbers:
                if atom.key in form.catalog.listings:
                    found = find(form, atom, self.bound.__getitem__, len(self.owners))
                    self._end(found < 0, partial(self._missing, atom))
            for slot in form.calls:
                self._call(slot)
            self._satisfied()

    def _rank(self, index: int) -> tuple[bool, bool, bool, int]:
        """Checks come first, then joins, then products. Only drivers bind variables."""
        slot = self.form.slots[index]
        names = set(ordinary(slot.atom))
        free = names - self.bound.keys()
        return not slot.driver, bool(free), free == names, len(free)

    def _join(self, index: int) -> None:
        slot, size = self.form.slots[index], len(self.owners)
        listing = self.form.listing(slot.atom)
        table = scan(self.form, replace(slot, settling=None), Role.LISTED, unify=False)
        if slot.driver or listing.open:
            near, order, starts, counts = table.runs(self.bound, size)
            listed = counts > 0
            self._end(~listed, partial(self._missing, slot.atom))
            left, right = keys.expand(starts[listed], self._thinned(counts[listed]))
            self._take(left)
            met = near[order[right]]
            self.bound |= zip(table.variables, met.columns, strict=True)
            self.rows[index] = met.rows
        else:
            self.rows[index] = table.find(self.bound, size)
        rows = self.rows[index] = listing.unmirrored(self.rows[index])
        if slot.settling is not None:
            settled = (rows >= listing.targets) & (listing.fixed[rows] == slot.settling)
            self._end(settled, lambda row: self._settled(slot, row, "observed"))

    def _thinned(self, counts: Indices) -> Indices:
        """Cut the counts, so that no atom gets more than its share of bindings."""
        before = np.cumsum(counts) - counts
        before -= before[np.searchsorted(self.owners, self.owners)]
        return np.clip(max(1, _MOST_BINDINGS // len(self.found)) - before, 0, counts)

    def _compare(self, condition: Literal) -> None:
        def reason(row: int) -> str:
            truth = "true" if condition.negated else "false"
            return f"{self._text(condition.atom, row)} is {truth}"

        self._end(~self._holds(condition), reason)

    def _filtered(self, variable: str, condition: Literal | Junction, row: int) -> str:
        states = []
        for literal in literals(condition):
            true = holds(self.form, Literal(literal.atom), lambda v: self.bound[v][[row]], 1)[0]
            states.append(f"{self._text(literal.atom, row)} is {'true' if true else 'false'}")
        return f"the filter on {variable} leaves it out: {', '.join(states)}"

    def _call(self, slot: Slot) -> None:
        if slot.settling is not None:
            values = call(self.form, slot.atom, self.bound.__getitem__, len(self.owners))
            self._end(values == slot.settling, lambda row: self._settled(slot, row, "computed"))

    def _satisfied(self) -> None:
        """What is left are whole bindings. Where none of an atom's push, they are satisfied."""
        self._take(np.flatnonzero(~self.fired[self.owners]))
        for index, slot in enumerate(self.form.slots):
            listing = self.form.listing(slot.atom)
            if slot.settling is not None and slot is not self.start and listing.targets:
                rows = self.rows[index]
                value = self.values.take(listing.offset + rows, mode="clip")
                settled = (rows < listing.targets) & (np.abs(value - slot.settling) <= AT_BOUND)
                self._end(settled, partial(self._settled, slot, how="inferred"))
        self._end(np.ones(len(self.owners), bool), self._holding)

    def _holding(self, row: int) -> str:
        atoms = []
        for index, slot in enumerate(self.form.slots):
            if slot.summed or is_silent(slot.atom):
                continue
            listing, listed = self.form.listing(slot.atom), int(self.rows[index][row])
            column = listing.offset + listed if 0 <= listed < listing.targets else None
            value = listing.fixed[listed] if column is None else self.values[column]
            atom = bind(self.form, slot.atom, self._texts(row))
            atoms.append(replace(atom, value=value, column=column))
        zero = not self.form.rule.hard and 0 in all_weights(self.form.rule)
        state = "satisfied, or of weight 0" if zero else "satisfied already"
        return f"{state}, with {atom_values(atoms)}" if atoms else state

    def _missing(self, atom: Atom, row: int) -> str:
        text = self._text(atom, row)
        if isinstance(atom, Helper):
            return f"{text} does not hold in the data"
        if any(not isinstance(t, Constant) and t.name not in self.bound for t in atom.arguments):
            return f"nothing listed fits {text}"
        if self.form.listing(atom).open:
            return f"{text} is missing: it is neither observed nor a target"
        if atom.key in self.form.catalog.derived:
            return f"{text} is not derived"
        return f"{text} is missing from the data"

    def _settled(self, slot: Slot, row: int, how: str) -> str:
        if slot.number:
            return f"{self._text(slot.atom, row)} is 0, which leaves the rule no weight"
        state = "true, which satisfies the rule" if slot.settling else "false"
        return f"{self._text(slot.atom, row)} is {state} ({how} as {slot.settling:g})"

    def _texts(self, row: int) -> dict[str, str]:
        return self.form.texts(self.bound, self.bound.__getitem__, row)

    def _text(self, operand: Atom | Comparison, row: int) -> str:
        """An atom or comparison with the constants that are known so far."""
        return clip(shown(operand, self._texts(row)))

    def _holds(self, condition: Literal | Junction) -> Mask:
        return holds(self.form, condition, self.bound.__getitem__, len(self.owners))

    def _end(self, ended: Mask, reason: Callable[[int], str]) -> None:
        """Drop some bindings, and note the first of each atom."""
        rows = np.flatnonzero(ended)
        owners, first, counts = np.unique(self.owners[rows], return_index=True, return_counts=True)
        place = str(self.start.atom)
        for owner, row, count in zip(owners, rows[first].tolist(), counts.tolist(), strict=True):
            partly = bool(self.fired[owner])
            self.found[owner].append(Unfired(self.form.index, place, reason(row), count, partly))
        self._take(np.flatnonzero(~ended))

    def _take(self, keep: Indices) -> None:
        self.owners = self.owners[keep]
        self.bound = {name: ids[keep] for name, ids in self.bound.items()}
        self.rows = {index: rows[keep] for index, rows in self.rows.items()}
