"""The report's table of atoms and their explanations, within a fixed budget of bytes."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from itertools import chain, groupby

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite._util.display import clip
from psllite.analysis.explain.explanation import explain_targets
from psllite.analysis.explain.forces import pushes_by_block
from psllite.analysis.explain.idle import without_idle_forces
from psllite.discrete import BooleanSolution
from psllite.grounding import GroundAtom, Potentials
from psllite.language import rule_label
from psllite.lazy import is_streamed
from psllite.solvers import Solution

MOST_LISTED = 50_000
MOST_EXPLAINED = 2_000
TABLE_BYTES = 4_000_000
EXPLANATION_BYTES = 5_000_000
_MOST_RECALLED = 100  # A streamed rule may have thousands of ground rules for each.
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


def atom_data(potentials: Potentials, solution: Solution, truth: Floats) -> str:
    """The most telling targets first, as JSON for report.js."""
    solution = without_idle_forces(potentials.problem, solution)
    columns = _by_interest(potentials, solution, truth)[:MOST_LISTED]
    if is_streamed(potentials):
        from psllite.lazy.recall import with_rows_of

        columns = columns[:_MOST_RECALLED]
        potentials, solution = with_rows_of(potentials, solution, map(potentials.atom, columns))
    rows = _within(_rows(potentials, solution, truth, columns), TABLE_BYTES)
    explained = columns[: min(len(rows), MOST_EXPLAINED)]
    explanations = _within(_explanations(potentials, solution, explained), EXPLANATION_BYTES)
    rules = as_json(
        [
            [clip(rule), f"all of {rule_label(i, rule)}"]
            for i, rule in enumerate(potentials.program.rules)
        ]
    )
    return (
        f'{{"targets":{len(truth)},"rules":{rules},"atoms":[{",".join(rows)}],'
        f'"flips":{as_json(isinstance(solution, BooleanSolution))},'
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


def _by_interest(potentials: Potentials, solution: Solution, truth: Floats) -> Indices:
    """Take turns among the predicates, and in each among the wrongest, the most torn and any."""
    size = len(truth)
    tension = np.zeros(size)
    for pushes in pushes_by_block(potentials, solution, np.arange(size)):
        np.add.at(tension, pushes.places, np.abs(_finite(pushes.forces)))
    error = np.abs(solution.values - truth)
    chance = np.random.default_rng(0).random(size)
    turn = np.full(size, size)
    for span in potentials.columns.values():
        for score in (error[span], tension[span], chance[span]):
            ranked = span.start + np.argsort(-score)[: np.count_nonzero(score > 0)]
            turn[ranked] = np.minimum(turn[ranked], np.arange(len(ranked)))
    return np.argsort(turn, kind="stable")


def _rows(
    potentials: Potentials, solution: Solution, truth: Floats, columns: Indices
) -> Iterator[object]:
    """[atom, value, truth, tension, [rule, force, rule, force, ...]], where rule -1 is the rest."""
    sides = (_strongest_rules(potentials, solution, columns, sign) for sign in (1, -1))
    rules, forces = map(np.hstack, zip(*sides, strict=True))
    tension = np.maximum(forces.clip(min=0).sum(axis=1), -forces.clip(max=0).sum(axis=1))
    arrays = solution.values[columns], truth[columns], tension, rules, forces
    rows = zip(_names(potentials, columns), *(array.tolist() for array in arrays), strict=True)
    for name, value, known, total, sources, own in rows:
        pairs = ((rule, _short(force)) for rule, force in zip(sources, own, strict=True) if force)
        known = None if math.isnan(known) else round(known, 4)
        yield [name, round(value, 4), known, _short(total), [*chain.from_iterable(pairs)]]


def _finite(forces: Floats) -> Floats:
    """Totals leave out the hard rules that a flip would break."""
    return np.where(np.isinf(forces), 0.0, forces)


def _short(number: float) -> float:
    return float(f"{number:.4g}")


def _strongest_rules(
    potentials: Potentials, solution: Solution, columns: Indices, sign: int
) -> tuple[Indices, Floats]:
    """For each column and one direction: the strongest few rules and -1, and their forces."""
    size, every = len(columns), np.arange(len(columns))
    rules = np.zeros((size, _RULES), np.int64)
    forces, total = np.zeros((size, _RULES)), np.zeros(size)
    blocks = zip(potentials.origins, pushes_by_block(potentials, solution, columns), strict=True)
    for rule, own in groupby(blocks, lambda pair: pair[0].rule):
        force = np.zeros(size)
        for _, pushes in own:
            force += np.bincount(pushes.places, np.maximum(sign * _finite(pushes.forces), 0), size)
        total += force
        weakest = forces.argmin(axis=1)
        better = force > forces[every, weakest]
        rules[better, weakest[better]], forces[better, weakest[better]] = rule, force[better]
    forces = np.c_[forces, total - forces.sum(axis=1)]
    forces[np.abs(forces) <= 1e-9 * total[:, None]] = 0
    return np.c_[rules, np.full(size, -1)], sign * forces


def _names(potentials: Potentials, columns: Indices) -> list[str]:
    names = [""] * len(columns)
    for key, span in potentials.columns.items():
        listing = potentials.catalog.listings[key]
        inside = np.flatnonzero((columns >= span.start) & (columns < span.stop))
        ids = listing.target_atoms.ids[:, columns[inside] - span.start]
        for place, *arguments in zip(
            inside, *map(potentials.store.constants.texts, ids), strict=True
        ):
            names[place] = clip(GroundAtom(listing.name, tuple(arguments)))
    return names


def _explanations(potentials: Potentials, solution: Solution, columns: Indices) -> Iterator[object]:
    traced, seen = 0, set[int]()
    for begin in range(0, len(columns), _BATCH):
        batch = explain_targets(
            potentials, solution, columns[begin : begin + _BATCH], _FORCES, _REASONS
        )
        yield from (explanation._sections() for explanation in batch)
        rules = {id(f.ground_rule): f.ground_rule for found in batch for f in found.forces}
        traced += sum(len(rule.atoms) for rule in rules.values() if rule)
        seen.update(rule.rule for rule in rules.values() if rule)
        if traced > _MOST_TRACED_ATOMS or len(seen) > _MOST_TRACED_RULES:
            return
