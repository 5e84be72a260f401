"""Candidate pairs as a store, and their log-odds once the rules that join pairs are grounded."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from scipy.special import expit, logit

from psllite._util.arrays import Floats, Indices
from psllite._util.diagnostics import collect
from psllite.discrete import Expectation
from psllite.language import Rule
from psllite.model import Model
from psllite.records.cells import Cells
from psllite.records.evidence import Evidence
from psllite.records.frames import column_named, texts_of
from psllite.records.rules import LinkRules, own_rules
from psllite.store import Partition, Store
from psllite.store.coded import add_coded

# In one table a record stands on either side. The first rule grounds only where it stands on both.
_ONCE_WITHIN = """
Pair(A, +B, 'same') + Pair(+C, A, 'same') <= 1 .
Pair(A, +B, 'same') <= 1 . {B: !Both(A)}
Pair(+A, B, 'same') <= 1 . {A: !Both(B)}
"""
_ODDS = """
1.0 * Log_odds(A, B, T): !Pair(A, B, T)
Pair(A, B, +T) = 1 .
"""
_SUREST = 30.0
# Pairs below these log-odds take nothing from their rivals, so they are left out of the contest.
_HOPELESS = -7.0
_ROUNDS, _SETTLED = 10, 1e-3


def once_rules(evidence: Evidence, sides: Iterable[str], target: str) -> list[Rule]:
    """Hard rules that give each record of these sides at most one partner."""
    rules = [own_rules(target)[f"{side}_once"] for side in sides]
    if evidence.known.linked or not rules:
        return rules
    return list(Model(_ONCE_WITHIN.replace("Pair", target)).rules)


def store_for(
    evidence: Evidence,
    target: str,
    kinds: Sequence[str],
    fields: Collection[str],
    grounded: Iterable[Rule],
    pairs: Indices,
) -> Store:
    """Some pairs as targets, and what the ``grounded`` rules read about them."""
    store, used = Store(), {atom.key for rule in grounded for atom in rule.atoms()}
    each_kind = kinds, np.tile(np.arange(len(kinds)), len(pairs))
    atoms = [*ids_of(evidence, pairs.repeat(len(kinds))), each_kind]
    add_coded(store, target, atoms, None, Partition.TARGET)
    if "AGREE" in used:
        _add_levels(store, evidence, [name for name in fields if name in evidence.levels], pairs)
    for side, predicate in enumerate(("Left", "Right")):
        if predicate.upper() in used:
            _add_cells(store, evidence, predicate, side)
    if "BOTH" in used:
        both = np.intersect1d(evidence.left[pairs], evidence.right[pairs])
        add_coded(store, "Both", [_named(evidence, both)])
    return store


def ids_of(evidence: Evidence, pairs: Indices) -> list[tuple[Sequence[str], Indices]]:
    """The pairs' two ids, as `add_coded` takes them."""
    return [_named(evidence, rows[pairs]) for rows in (evidence.left, evidence.right)]


def _named(evidence: Evidence, rows: Indices) -> tuple[Sequence[str], Indices]:
    ids = evidence.known.ids
    used = np.bincount(rows, minlength=len(ids)) > 0
    return [ids[row] for row in np.flatnonzero(used).tolist()], (used.cumsum() - 1)[rows]


def _add_levels(store: Store, evidence: Evidence, fields: list[str], pairs: Indices) -> None:
    levels = [evidence.levels[field] for field in fields]
    codes = np.array([one.codes[pairs] for one in levels]).reshape(len(levels), len(pairs))
    field, pair = np.nonzero(codes >= 0)
    firsts = np.cumsum([0, *(len(one.names) for one in levels)])
    names = Cells.of([name for one in levels for name in one.names], np.arange(firsts[-1]))
    level = names.values, names.codes[firsts[field] + codes[field, pair]]
    add_coded(store, "Agree", [*ids_of(evidence, pairs[pair]), (fields, field), level])


def _add_cells(store: Store, evidence: Evidence, predicate: str, side: int) -> None:
    table, start = evidence.known.tables[-side], evidence.known.starts[side]
    store.declare(predicate, 3)
    for name in evidence.columns.names[-side]:
        column = column_named(table, name)
        cells = Cells.of(texts_of(column), column.codes)
        rows = np.flatnonzero(cells.codes >= 0)
        said = ([name], np.zeros_like(rows)), (cells.values, cells.codes[rows])
        add_coded(store, predicate, [_named(evidence, start + rows), *said])


def add_numbers(
    store: Store, name: str, evidence: Evidence, pairs: Indices, numbers: Mapping[str, Floats]
) -> None:
    """Observe ``name(A, B, key)`` for the ``pairs`` whose number under that key is above 0."""
    table = np.array(list(numbers.values())).reshape(len(numbers), len(pairs))
    key, at = np.nonzero(table > 0)
    store.declare(name, 3, numeric=True)
    add_coded(store, name, [*ids_of(evidence, pairs[at]), (list(numbers), key)], table[key, at])


def contest(
    evidence: Evidence, rules: LinkRules, grounded: list[Rule], odds: Floats, known: Floats
) -> Floats:
    """The pairs' log-odds once the ``grounded`` rules join them. A forced pair's are infinite.

    ``known`` is 1 or 0 for a pair that a person has settled, and else NaN.
    """
    odds = np.where(np.isnan(known), odds.clip(-_SUREST, _SUREST), logit(known))
    everyone = any(rule in rules.others for rule in grounded)
    pairs = np.flatnonzero((odds > _HOPELESS) | everyone)
    if not (grounded and len(pairs)):
        return odds
    store = store_for(evidence, rules.target, ("same", "different"), rules.fields, grounded, pairs)
    finite = np.nan_to_num(odds[pairs], posinf=0, neginf=0)
    add_numbers(store, "Log_odds", evidence, pairs, {"same": -finite, "different": finite})
    model = Model([_ODDS.replace("Pair", rules.target), *grounded])
    with collect(hold=not everyone):  # Only the user's rules can hold mistakes.
        problem = model.ground(store, unlisted="drop").problem
    expect = Expectation(problem, np.column_stack([known, 1 - known])[pairs].ravel())
    found = np.zeros(problem.size)
    for _ in range(_ROUNDS):
        before, expected = found, expect(problem)
        found = expected.probabilities
        if expected.exact.all() or np.abs(found - before).max() < _SETTLED:
            break
    with np.errstate(divide="ignore"):
        odds[pairs] = np.log(found[::2]) - np.log(found[1::2])
    return odds


def behind(evidence: Evidence, rules: LinkRules, odds: Floats, known: Floats) -> dict[str, Floats]:
    """By how much each pair trails the partner that its record gets if it may have only one."""
    sides = rules.sides("rivals")
    if not sides:
        return {}
    # A person may give a record two partners, so known pairs are merely very likely here.
    odds = np.where(np.isnan(known), odds, _SUREST * (2 * known - 1))
    once, free = once_rules(evidence, sides, rules.target), np.full(len(odds), np.nan)
    held = expit(contest(evidence, rules, once, odds, free)) * odds * (known != 1)
    size = len(evidence.known)
    totals = np.bincount(evidence.left, held, size) + np.bincount(evidence.right, held, size)
    rivals = {side: totals[evidence.rows(side)] - held for side in sides}
    return {side: np.maximum(rival - odds, 0) * (rival > 0.01) for side, rival in rivals.items()}


def final_odds(
    evidence: Evidence, rules: LinkRules, known: Floats
) -> tuple[Floats, dict[str, Floats]]:
    """Each pair's log-odds under all the rules, and what `behind` found."""
    odds = rules.log_odds(evidence)
    trailing = behind(evidence, rules, odds, known)
    for side, lead in trailing.items():
        odds = odds - (rules.own[f"{side}_rivals"].weight or 0.0) * lead
    hard = [rules.own[f"{side}_once"] for side in rules.sides("once")]
    return contest(evidence, rules, hard + rules.others, odds, known), trailing
