"""The report's table of atoms and their explanations, within a fixed budget of bytes."""

import json
import math
from collections.abc import Iterator
from itertools import chain, groupby

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite._util.display import clip
from psllite.analysis.explain.forces import pushes_by_block, room
from psllite.analysis.explain.why import around, explain_targets
from psllite.errors import LimitError
from psllite.grounding import GroundAtom, Potentials
from psllite.language import rule_label
from psllite.questions import Solved

MOST_LISTED = 50_000
MOST_EXPLAINED = 2_000
TABLE_BYTES = 4_000_000
EXPLANATION_BYTES = 5_000_000
_WHOLE_REPORT_BYTES = 1.2e8  # With less memory to spare, the report is smaller.
_MOST_FETCHED = 100  # A rule whose rows are not held may have thousands for each.
_FORCES = 6
_REASONS = 8
_RULES = 4
_BATCH = 250
# A long sum has to be traced whole, however little of it is shown.
_MOST_TRACED_ATOMS = 500_000
# Each rule is traced by joins of its own.
_MOST_TRACED_RULES = 200
_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False)


def as_json(value: object) -> str:
    """JSON that cannot end the script element that holds it."""
    return _ENCODER.encode(value).replace("<", "\\u003c")


def atom_data(solved: Solved, truth: Floats) -> str:
    """The most telling targets first, as JSON for report.js."""
    share = min(room(solved.potentials) / _WHOLE_REPORT_BYTES, 1.0)
    columns = _by_interest(solved, truth)[: math.ceil(share * MOST_LISTED)]
    known = truth[columns]
    if not solved.holds_all_forces:
        solved, columns = around(solved, [*map(solved.potentials.atom, columns[:_MOST_FETCHED])])
    rows = _within(_rows(solved, columns, known[: len(columns)]), TABLE_BYTES)
    explained = columns[: min(len(rows), math.ceil(share * MOST_EXPLAINED))]
    explanations = _within(_explanations(solved, explained), EXPLANATION_BYTES)
    rules = as_json(
        [
            [clip(rule), f"all of {rule_label(i, rule)}"]
            for i, rule in enumerate(solved.potentials.program.rules)
        ]
    )
    return (
        f'{{"targets":{len(truth)},"rules":{rules},"atoms":[{",".join(rows)}],'
        f'"flips":{as_json(solved.question.boolean)},'
        f'"explanations":[{",".join(explanations)}]}}'
    )


def _within(values: Iterator[object], budget: int) -> list[str]:
    texts = []
    for text in map(as_json, values):
        budget -= len(text) + 1
        if budget < 0:
            break
        texts.append(text)
    return texts


def _by_interest(solved: Solved, truth: Floats) -> Indices:
    """Take turns among the predicates, and in each among the wrongest, the most torn and any."""
    size = len(truth)
    tension = np.zeros(size)
    for pushes in pushes_by_block(solved, np.arange(size)):
        np.add.at(tension, pushes.places, np.abs(_finite(pushes.forces)))
    error = np.abs(solved.solution.values - truth)
    chance = np.random.default_rng(0).random(size)
    turn = np.full(size, size)
    for span in solved.potentials.columns.values():
        for score in (error[span], tension[span], chance[span]):
            ranked = span.start + np.argsort(-score)[: np.count_nonzero(score > 0)]
            turn[ranked] = np.minimum(turn[ranked], np.arange(len(ranked)))
    return np.argsort(turn, kind="stable")


def _rows(solved: Solved, columns: Indices, truth: Floats) -> Iterator[object]:
    """[atom, value, truth, tension, [rule, force, rule, force, ...]], where rule -1 is the rest."""
    sides = (_strongest_rules(solved, columns, sign) for sign in (1, -1))
    rules, forces = map(np.hstack, zip(*sides, strict=True))
    tension = np.maximum(forces.clip(min=0).sum(axis=1), -forces.clip(max=0).sum(axis=1))
    arrays = solved.solution.values[columns], truth, tension, rules, forces
    rows = zip(_names(solved.potentials, columns), *(a.tolist() for a in arrays), strict=True)
    for name, value, known, total, sources, own in rows:
        pairs = ((rule, _short(force)) for rule, force in zip(sources, own, strict=True) if force)
        known = None if math.isnan(known) else round(known, 4)
        yield [name, round(value, 4), known, _short(total), [*chain.from_iterable(pairs)]]


def _finite(forces: Floats) -> Floats:
    """Totals leave out the hard rules that a flip would break."""
    return np.where(np.isinf(forces), 0.0, forces)


def _short(number: float) -> float:
    return float(f"{number:.4g}")


def _strongest_rules(solved: Solved, columns: Indices, sign: int) -> tuple[Indices, Floats]:
    """For each column and one direction: the strongest few rules and -1, and their forces."""
    size = len(columns)
    rules, forces = np.zeros((size, _RULES), np.int64), np.zeros((size, _RULES))
    total, of_rule = np.zeros(size), np.zeros(size)
    blocks = zip(solved.potentials.origins, pushes_by_block(solved, columns), strict=True)
    for rule, own in groupby(blocks, lambda pair: pair[0].rule):
        for _, pushes in own:
            np.add.at(of_rule, pushes.places, np.maximum(sign * _finite(pushes.forces), 0))
        places = np.flatnonzero(of_rule > 0)
        force, of_rule[places] = of_rule[places], 0.0
        total[places] += force
        weakest = forces[places].argmin(axis=1)
        better = force > forces[places, weakest]
        replaced = places[better], weakest[better]
        rules[replaced], forces[replaced] = rule, force[better]
    forces = np.c_[forces, total - forces.sum(axis=1)]
    forces[np.abs(forces) <= 1e-9 * total[:, None]] = 0
    return np.c_[rules, np.full(size, -1)], sign * forces


def _names(potentials: Potentials, columns: Indices) -> list[str]:
    names, order = [""] * len(columns), np.argsort(columns)
    ordered = columns[order]
    for key, span in potentials.columns.items():
        listing = potentials.catalog.listings[key]
        inside = order[slice(*ordered.searchsorted([span.start, span.stop]))]
        ids = listing.target_atoms.ids[:, columns[inside] - span.start]
        texts = map(potentials.store.constants.texts, ids)
        for place, *arguments in zip(inside, *texts, strict=True):
            names[place] = clip(GroundAtom(listing.name, tuple(arguments)))
    return names


def _explanations(solved: Solved, columns: Indices) -> Iterator[object]:
    """Those of the first columns, in batches that fit in memory, until the work is too much."""
    traced, seen, size = 0, set[int](), _BATCH
    while size and len(columns):
        try:
            batch = explain_targets(solved, columns[:size], _FORCES, _REASONS)
        except LimitError:
            size //= 4
            continue
        yield from (explanation._sections() for explanation in batch)
        rules = {id(f.ground_rule): f.ground_rule for found in batch for f in found.forces}
        traced += sum(len(rule.atoms) for rule in rules.values() if rule)
        seen.update(rule.rule for rule in rules.values() if rule)
        seen.update(miss.rule for found in batch for miss in found.unfired)
        if traced > _MOST_TRACED_ATOMS or len(seen) > _MOST_TRACED_RULES:
            return
        columns = columns[size:]
