"""Grounding again after an edit, touching only what the edit does.

A *seed* is a table of partial bindings that an edited atom gives a rule. The rows that agree with
a seed are removed, and joined again from it. All other rows stay, with their multipliers.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import chain
from weakref import WeakSet

import numpy as np

from psllite._util.arrays import Floats, Ids
from psllite._util.progress import Progress
from psllite.definitions import with_constants
from psllite.errors import LimitError
from psllite.grounding import diagnosis, memory
from psllite.grounding.catalog import open_catalog
from psllite.grounding.forms import Form, compile_rule
from psllite.grounding.grounder import ground, run
from psllite.grounding.incremental import changes
from psllite.grounding.incremental.finder import Finder
from psllite.grounding.potentials import Potentials, unweighted
from psllite.grounding.preparing import prepare
from psllite.grounding.queries import queries, seeded_query
from psllite.grounding.rows.pieces import Piece, SolvedPiece, with_multipliers
from psllite.language import Program, Rule
from psllite.problem import Block, OutOfTimeError, Start
from psllite.relational.plans import Scan, settled
from psllite.store import Store

# Every edit adds small blocks to the rules that it touches. Past this, a rule starts afresh.
_MOST_BLOCKS = 256
# A seeded join is planned blind. If a step gives more rows than this, it is planned properly.
_MOST_BLIND_ROWS = 20_000
# Each seed searches each of a rule's blocks, at about the cost of grounding so many rows.
_FEW_SEARCHES, _ROWS_PER_SEARCH = 12, 500
_INDEXED_ROW = 160  # bytes that must be free for each row, for indexes to be made

# One edit is answered by scans. Indexes pay from the second on, unless it renumbers the rows.
_EDITED: WeakSet[Potentials] = WeakSet()


@dataclass(frozen=True, eq=False, kw_only=True)
class Carried(Start):
    """An answer carried over an edit, with the rows that were ``removed`` and ``added``."""

    old: Potentials
    new: Potentials
    column_map: Ids | None
    removed: list[tuple[Block, Floats | None]]
    added: set[Block]
    finder: Finder


def reground(
    old: Potentials, answer: Start, program: Program, store: Store, progress: Progress
) -> tuple[Potentials, Start]:
    """Ground ``program`` over an edited copy of ``old.given_store``, and carry the answer over."""
    old.options.check_weights(program)
    lazy = old.options.lazy == "always" or old.lazy.rules or old.lazy.targets
    # Lazy rows are found anew from the old answer, and any edit may change which targets are added.
    if not lazy and old.options.unlisted != "add":
        try:
            return _Regrounding(old, program, store).run(answer, progress)
        except OutOfTimeError:
            pass  # Afresh, every rule is left for later.
        except LimitError:
            if old.options.lazy == "never":  # or else it may fit with a lazy rule
                raise
    new = old.access.ground_again(old, program, store, progress)
    if new is None:
        new = ground(program, store, old.options, progress)
    return new, Start(changes.moved(answer.values, old.catalog, new.catalog))


class _Regrounding:
    """One edit. A rule that has no entry in ``seeds`` is grounded afresh."""

    def __init__(self, old: Potentials, program: Program, store: Store) -> None:
        ready = prepare(program, store, old.options)
        catalog = open_catalog(program, ready, old.options, old.catalog)
        given = catalog.store if ready is store else with_constants(store, ready)
        forms = [compile_rule(index, rule, catalog) for index, rule in enumerate(program.rules)]
        self.old, self.new = old, Potentials(program, given, catalog, (*forms,), access=old.access)
        self.edits = changes.edits(old.catalog, catalog)
        self.column_map = changes.column_map(old.catalog, catalog)
        self.budget = memory.Budget(old.options.max_bytes, catalog)
        has_room = self.budget.left > _INDEXED_ROW * len(old)
        self.finder = Finder(index=old in _EDITED and has_room and self.column_map is None)
        self.seeds: dict[Form, list[Scan]] = {}
        self.rows: list[SolvedPiece] = []
        self.removed: list[SolvedPiece] = []
        self.unchanged: set[Piece] = set()

    def run(self, answer: Start, progress: Progress) -> tuple[Potentials, Carried]:
        old, forms = self.old, self.new.forms
        old_rows: defaultdict[int, list[SolvedPiece]] = defaultdict(list)
        for solved in with_multipliers(old.origins, answer):
            old_rows[solved.piece.rule].append(solved)
        seconds, weight_keys = [0.0] * len(forms), {}
        for form, before in _same_rules(forms, old).items():
            seeds, rows = changes.seeds(form, self.edits), old_rows[before.index]
            if seeds is None or _is_quicker_afresh(form, seeds, rows):
                continue
            if self._can_keep(form, before, rows):
                self.seeds[form], seconds[form.index] = seeds, old.seconds[before.index]
                self._keep(form, before, old_rows.pop(before.index))
                if form.rule.per:
                    weight_keys[form.index] = old.weight_keys[before.index]
        self.removed += chain.from_iterable(old_rows.values())
        broken = self._join(seconds, progress)
        self.rows.sort(key=lambda solved: solved.piece.rule)
        new = replace(self.new, seconds=(*seconds,), weight_keys=weight_keys, broken=broken)
        new = new.with_rows((piece for piece, _ in self.rows), self.unchanged)
        counts = {form: new.counts[form.index] for form in forms if form not in self.seeds}
        diagnosis.warn_of_rules(counts, counts)
        _EDITED.update((old, new))
        values = answer.values
        if self.column_map is not None or len(values) != new.catalog.size:
            values = changes.carry(values, self.column_map, np.zeros(new.catalog.size))
        return new, Carried(
            values,
            tuple(y for _, y in self.rows),
            old=old,
            new=new,
            column_map=self.column_map,
            removed=[(piece.block, y) for piece, y in self.removed],
            added={piece.block for piece in new.origins if piece not in self.unchanged},
            finder=self.finder,
        )

    def _can_keep(self, form: Form, before: Form, rows: list[SolvedPiece]) -> bool:
        if len(rows) > _MOST_BLOCKS or before.index in self.old.broken:
            return False
        if not (form.strict or before.strict):
            return True
        # A row that observations break borrows a column, which the edit may take away.
        borrows = any(not piece.block.coefficients.any() for piece, _ in rows)
        same_gaps = (form.slots, form.quantities) == (before.slots, before.quantities)
        return form.strict == before.strict and same_gaps and not borrows

    def _keep(self, form: Form, before: Form, rows: list[SolvedPiece]) -> None:
        """Carry over the rows that agree with no seed."""
        seeds, kept = self.seeds[form], list[SolvedPiece]()
        for solved in rows:
            if seeds and len(stale := self.finder.touched(solved.piece, self.old.catalog, seeds)):
                kept += map(solved.take, solved.piece.around(stale))
                self.removed.append(solved.take(stale))
            else:
                kept.append(solved)
        pieces = [changes.renumbered(piece, self.column_map, form.index) for piece, _ in kept]
        self.budget.charge(form, pieces)
        self.rows += map(SolvedPiece, pieces, (y for _, y in kept))
        if form.rule is before.rule:
            self.unchanged.update(pieces)
        else:  # other weights make other rows
            self.removed += kept

    def _join(self, seconds: list[float], progress: Progress) -> dict[int, float]:
        """Add the new rows, from one seed of each rule at a time. Gives `Potentials.broken`."""
        forms, seeds, broken = self.new.forms, self.seeds, dict[int, float]()
        most = int(min(_MOST_BLIND_ROWS, self.budget.sample_rows))
        shifted = any(edit and edit.shifted for edit in self.edits.values())
        indexed, finder = self.finder.index and not shifted, Finder(index=False)
        for turn in range(max([1, *map(len, seeds.values())])):
            plans = {form: queries(form) for form in forms if form not in seeds and not turn}
            for form in (form for form in seeds if turn < len(seeds[form])):
                blind = seeded_query(form, form.reports_unlisted, seeds[form][turn])
                plans[form] = [settled(replace(blind, index=indexed), most)]
            grounded = run(plans, progress, self.budget)
            for index, distance in grounded.breaches.reported().items():
                broken[index] = max(distance, broken.get(index, 0))
            for index, spent in grounded.seconds.items():
                seconds[index] += spent
            for piece in grounded.pieces:
                form = forms[piece.rule]
                # A binding that several seeds reach is made by the first of them alone.
                if turn and len(again := finder.touched(piece, form.catalog, seeds[form][:turn])):
                    self.rows += (SolvedPiece(piece.take(rows)) for rows in piece.around(again))
                else:
                    self.rows.append(SolvedPiece(piece))
        return broken


def _is_quicker_afresh(form: Form, seeds: list[Scan], rows: list[SolvedPiece]) -> bool:
    """As a short rule with many open atoms is, after an edit of several atoms."""
    if form.catalog.options.strict or all(len(seed.selection) <= 2 for seed in seeds):
        return False
    searches, size = len(seeds) * len(rows), sum(len(piece.block) for piece, _ in rows)
    return searches > _FEW_SEARCHES and size < _ROWS_PER_SEARCH * searches


def _same_rules(forms: tuple[Form, ...], old: Potentials) -> dict[Form, Form]:
    """For each rule that had them, the old rule with the same ground rules, whatever its weight."""

    def shape(form: Form) -> tuple[Rule, bool]:
        return unweighted(form.rule), form.reports_unlisted

    left = {id(form.rule): form for form in old.forms}
    same = {form: left.pop(id(form.rule)) for form in forms if id(form.rule) in left}
    shapes = {shape(form): form for form in left.values()}
    for form in forms:
        if form not in same and shape(form) in shapes:
            same[form] = shapes.pop(shape(form))
    return same
