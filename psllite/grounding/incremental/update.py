"""Grounding again after an edit, touching only what the edit does."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from psllite._util.arrays import Floats, Ids
from psllite._util.progress import Progress
from psllite.grounding import diagnosis, memory
from psllite.grounding.catalog import open_catalog
from psllite.grounding.forms import Form, compile_rule
from psllite.grounding.grounder import ground, reports_unlisted, run
from psllite.grounding.incremental import changes
from psllite.grounding.joins.plans import Scan, settled
from psllite.grounding.potentials import Potentials, Settings, unweighted
from psllite.grounding.queries import queries, seeded_query
from psllite.grounding.rows.pieces import Piece
from psllite.language import Program
from psllite.solvers.problem import Start
from psllite.store import Store

# Every edit adds small blocks to the rules that it touches. Past this, a rule starts afresh.
_MOST_BLOCKS = 256

Solved = tuple[Piece, Floats | None]
"""A piece, with its multipliers if it has been solved."""


def reground(
    old: Potentials, answer: Start, program: Program, store: Store, progress: Progress
) -> tuple[Potentials, Start]:
    """Ground ``program`` over an edited copy of ``old.given_store``, and carry the answer over."""
    settings, functions = old.settings, old.catalog.functions
    if settings.unlisted == "add":  # any edit may change which targets are added
        new = ground(program, store, functions=functions, progress=progress, **vars(settings))
        column_map = changes.column_map(old.catalog, new.catalog)
        return new, Start(_moved(answer.values, column_map, new.catalog.size))
    catalog = open_catalog(program, store, functions, old.catalog)
    forms = [compile_rule(index, rule, catalog) for index, rule in enumerate(program.rules)]
    edits = changes.edits(old.catalog, catalog)
    column_map = changes.column_map(old.catalog, catalog)
    unclaimed: dict[Form, list[Solved]] = {form: [] for form in old.forms}
    for piece, y in zip(old.origins, answer.multipliers or [None] * len(old.origins), strict=True):
        unclaimed[old.forms[piece.rule]].append((piece, y))
    seeds: dict[Form, list[Scan]] = {}
    solved: list[Solved] = []
    seconds = [0.0] * len(forms)
    for form in forms:
        before, found = _same_rule(form, list(unclaimed), settings), changes.seeds(form, edits)
        if before is None or found is None or len(unclaimed[before]) > _MOST_BLOCKS:
            continue
        seeds[form], seconds[form.index] = found, old.seconds[before.index]
        for piece, y in unclaimed.pop(before):
            kept = [(piece, y)]
            if len(stale := changes.touched(piece, old.catalog, found)):
                kept = [(piece.take(p), None if y is None else y[p]) for p in piece.around(stale)]
            solved += [(_renumbered(part, form.index, column_map), ys) for part, ys in kept]
    budget = memory.Budget(settings.memory_limit, catalog)
    for piece, _ in solved:
        budget.charge(forms[piece.rule], [piece])
    solved += [(piece, None) for piece in _join(forms, seeds, settings, seconds, progress, budget)]
    solved.sort(key=lambda pair: pair[0].rule)
    pieces = [piece for piece, _ in solved]
    new = Potentials.of(program, catalog.store, catalog, forms, pieces, (*seconds,), settings)
    counts = {form: new.counts[form.index] for form in forms if form not in seeds}
    diagnosis.warn_of_rules(counts, counts)
    return new, Start(_moved(answer.values, column_map, catalog.size), (*(y for _, y in solved),))


def _join(
    forms: list[Form],
    seeds: dict[Form, list[Scan]],
    settings: Settings,
    seconds: list[float],
    progress: Progress,
    budget: memory.Budget,
) -> list[Piece]:
    """The rows of each rule's seeds, or of the whole rule if it has no entry in ``seeds``."""
    report = {form: reports_unlisted(form.rule, settings) for form in forms}
    batches = [{form: queries(form, report[form]) for form in forms if form not in seeds}]
    for turn in range(max(map(len, seeds.values()), default=0)):
        current = {form: scans[turn] for form, scans in seeds.items() if turn < len(scans)}
        batches.append(
            {f: [settled(seeded_query(f, report[f], seed), 2000)] for f, seed in current.items()}
        )
    pieces: list[Piece] = []
    for turn, batch in enumerate(batches, -1):
        grounded = run(batch, settings, progress, budget)
        grounded.warn_broken()
        for index, spent in grounded.seconds.items():
            seconds[index] += spent
        for piece in grounded.pieces:
            form = forms[piece.rule]
            # A binding that several seeds reach is made by the first of them alone.
            if turn > 0 and len(again := changes.touched(piece, form.catalog, seeds[form][:turn])):
                pieces += map(piece.take, piece.around(again))
            else:
                pieces.append(piece)
    return pieces


def _same_rule(form: Form, candidates: list[Form], settings: Settings) -> Form | None:
    """The old rule that has the same ground rules, whatever its weight."""
    for old in sorted(candidates, key=lambda old: old.rule is not form.rule):
        if old.rule is form.rule or (
            unweighted(old.rule) == unweighted(form.rule)
            and reports_unlisted(old.rule, settings) == reports_unlisted(form.rule, settings)
        ):
            return old
    return None


def _moved(values: Floats, column_map: Ids | None, size: int) -> Floats:
    moved = np.zeros(size)
    if column_map is None:
        moved[: len(values)] = values
    else:
        moved[column_map[column_map >= 0]] = values[column_map >= 0]
    return moved


def _renumbered(piece: Piece, rule: int, column_map: Ids | None) -> Piece:
    block = piece.block
    if column_map is not None:
        block = replace(block, columns=column_map[block.columns])
    return replace(piece, rule=rule, block=block)
