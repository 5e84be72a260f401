"""Learning a linking model without labels.

Fields that say the same thing twice let EM mistake lookalikes, such as a film and its sequel, for
the kind "same". There are two cures. Where a record has one partner at most, its candidates
compete, and the losers show what a lookalike is. Where most records have no partner, too few
compete, so lookalikes get a kind of their own, "alike".
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite._util.diagnostics import collect
from psllite._util.progress import Progress
from psllite.model import Model
from psllite.records import agreement
from psllite.records.comparisons import LEVELS
from psllite.records.evidence import MARGIN, Evidence
from psllite.records.frames import SIDES
from psllite.records.partners import Partners
from psllite.records.rules import Entries, LinkRules
from psllite.records.solving import contest, ids_of, once_rules, store_for
from psllite.records.threshold import mostly_wrong, partnered_share, threshold
from psllite.store import Partition
from psllite.store.coded import add_coded

_START = "20.0: Guess(A, B, T) -> Pair(A, B, T)"
_NEARLY_ALL, _FEW_PAIRS = 0.9, 10
_STEPS, _TOLERANCE = 25, 1e-3
_MOST_PAIRS = 30_000
# The kind "same" is smoothed this much more beside lookalikes, so that a handful cannot found it.
_WARY = 10.0
# Random pairs that join EM's sample where nothing competes, as a share of it.
_STRANGERS = 0.5
# A level that learning never met is this much rarer, in log, than the one whose worth it takes.
_UNSEEN = 10.0
# The guessed log-odds of each level. Those of equal values are last.
_GUESSES: dict[Sequence[str], Sequence[float]] = {
    agreement.TEXT: (-3, -1.5, 0.5, 2, 3, 1, 2.5, 3.5, 2.5, 1.5, 1, 1, 1, 1),
    agreement.AMOUNT: (-1.5, -0.5, 0, 0.5, 2, 1.5, 1, 1, 1, 1, 1),
    agreement.CODES: (-3, -1, 0.5, 0.5, 2),
    LEVELS: (-3, 0.5, 2.5, 3.5, 3.5, 3, 2.5),
}
_GUESSED_PRIOR: Entries = {("same",): 1.3, ("different",): 0.3}


def fit(evidence: Evidence, rules: LinkRules, known: Floats, progress: Progress) -> LinkRules:
    """``rules`` with learned tables. ``known`` is 1 or 0 for a settled pair, and else NaN."""
    declared = rules.sides("once")
    rules = rules.without_rivals().with_own("levels", "prior", "choice")
    if not evidence.enough:
        return _guessed(evidence, rules)
    partners = Partners(evidence)
    sides = sorted({*declared, *partners.single_sides()})
    learn = partial(_learned, evidence, partners, rules, sides, known, progress)
    if len(sides) == 2:
        learned = _one_to_one(evidence, partners, learn)
    else:
        learned = learn(wary=not sides and partners.has_lookalikes())
    rivals = (f"{side}_rivals" for side in sides if side not in declared)
    return learned.with_tables(levels=_completed(evidence, learned)).with_own(*rivals)


def _one_to_one(
    evidence: Evidence, partners: Partners, learn: Callable[..., LinkRules]
) -> LinkRules:
    """The kind "alike" may also take the weaker partners, so it has to prove its worth."""
    bold, linked = _with_threshold(evidence, learn(wary=False))
    if partnered_share(evidence, linked) > _NEARLY_ALL:
        return bold
    wary, sure = _with_threshold(evidence, learn(wary=True))
    if np.sum(linked & partners.plain) >= 2 * sure.sum() + _FEW_PAIRS:  # It took even plain ones.
        return bold
    return wary if mostly_wrong(evidence, bold, linked, sure) else bold


def _with_threshold(evidence: Evidence, rules: LinkRules) -> tuple[LinkRules, Mask]:
    """The rules with their prior lowered by the `threshold`, and the one-to-one links above it."""
    odds, once = rules.log_odds(evidence), once_rules(evidence, SIDES, rules.target)
    linked = contest(evidence, rules, once, odds, np.full(len(odds), np.nan)) > 0
    prior, least = dict(rules.own["prior"].weights), threshold(evidence, odds, linked)
    prior["same",] += least
    total = np.logaddexp.reduce([-weight for weight in prior.values()])
    prior = {kind: weight + total for kind, weight in prior.items()}
    return rules.with_tables(prior=prior), linked & (odds > least)


def _learned(
    evidence: Evidence,
    partners: Partners,
    rules: LinkRules,
    sides: list[str],
    known: Floats,
    progress: Progress,
    wary: bool,
) -> LinkRules:
    """EM on a sample of the pairs, with at most one partner for the records of ``sides``.

    A ``wary`` model has the kind "alike".
    """
    pairs = _sample(evidence, bool(sides), known)
    kinds = ("same", "different", "alike") if wary else ("same", "different")
    guesses = np.full(len(evidence), kinds.index("different"))
    if wary:
        guesses[evidence.best | evidence.close] = kinds.index("alike")
    fields = list(evidence.levels)
    if len(sides) == 2:
        same = partners.plain if wary else evidence.likely | partners.standing_out
        guesses[same] = kinds.index("same")
    else:
        guesses[partners.near_best(wary)] = kinds.index("same")
        if evidence.broad:
            fields.remove(MARGIN)  # Among duplicates it says less than the columns do.
    if not sides:
        # In large clusters all candidates are duplicates, so strangers show what differing is like.
        strangers = evidence.random_keys(int(_STRANGERS * len(pairs)))
        wider = evidence.with_pairs(strangers, pairs)
        old = evidence.find(wider.keys)
        guesses = np.append(guesses, kinds.index("different"))[old]
        known = np.append(known, np.nan)[old]
        evidence, pairs = wider, np.arange(len(wider))
    blank = [replace(rules.own[name], weights=()) for name in ("levels", "prior", "choice")]
    grounded = [*blank, *once_rules(evidence, sides, rules.target), *rules.others]
    store = store_for(evidence, rules.target, kinds, fields, grounded, pairs)
    add_coded(store, "Guess", [*ids_of(evidence, pairs), (kinds, guesses[pairs])])
    settled = pairs[_usable(evidence, known, bool(sides))[pairs]]
    atoms = [*ids_of(evidence, settled), (["same"], np.zeros_like(settled))]
    add_coded(store, rules.target, atoms, known[settled], Partition.TRUTH)
    with collect(hold=True):  # The user's rules are grounded again, and say it then.
        model = Model(grounded).learn(
            store,
            method="em",
            start=_START.replace("Pair", rules.target),
            steps=_STEPS,
            tolerance=_TOLERANCE,
            regularization=_WARY if wary else 1.0,
            unlisted="drop",
            progress=progress,
        )
    return rules.with_own(levels=model.rules[0], prior=model.rules[1])


def _sample(evidence: Evidence, competing: bool, known: Floats) -> Indices:
    if len(evidence) <= _MOST_PAIRS:
        return np.arange(len(evidence))
    random, share = np.random.default_rng(0), _MOST_PAIRS / len(evidence)
    if not competing:
        return np.flatnonzero((random.random(len(evidence)) < share) | ~np.isnan(known))
    # All the pairs of some records, and the best pairs that compete for the same partners.
    chosen = random.random(len(evidence.known)) < share / 2
    taken = chosen[evidence.left] | chosen[evidence.right] | ~np.isnan(known)
    chosen[evidence.left[taken]] = chosen[evidence.right[taken]] = True
    rivals = evidence.best & (chosen[evidence.left] | chosen[evidence.right])
    return np.flatnonzero(taken | rivals)


def _usable(evidence: Evidence, known: Floats, competing: bool) -> Mask:
    """The known pairs, less those that break the assumption of one partner."""
    same = known == 1
    rows = np.append(evidence.left[same], evidence.right[same])
    counts = np.bincount(rows, minlength=len(evidence.known))
    several = (counts[evidence.left] > 1) | (counts[evidence.right] > 1)
    return ~np.isnan(known) & ~(same & several & competing)


def _completed(evidence: Evidence, rules: LinkRules) -> Entries:
    """The table with each field's own levels, in order. New records may bring those not met."""
    learned = dict(rules.own["levels"].weights)
    table: dict[tuple[str, ...], float] = {}
    for field in filter(rules.fields.__contains__, evidence.levels):
        names, codes = evidence.levels[field]
        counts = np.bincount(codes[codes >= 0], minlength=len(names))
        counts[0] += bool(counts.any())  # Strangers differ, even where no candidates do.
        met = [at for at, n in enumerate(names) if counts[at] and (n, field, "same") in learned]
        for kind in rules.kinds if met else ():
            nearest = [min(met, key=lambda one: abs(one - at)) for at in range(len(names))]
            weights = np.array([learned[names[one], field, kind] for one in nearest])
            weights += _UNSEEN * (np.array(nearest) != np.arange(len(names)))
            weights += np.logaddexp.reduce(-weights)
            table |= {(n, field, kind): abs(w) for n, w in zip(names, weights, strict=True)}
    return table


def _guessed(evidence: Evidence, rules: LinkRules) -> LinkRules:
    table: dict[tuple[str, ...], float] = {}
    for field, (names, _) in evidence.levels.items():
        if field != MARGIN:
            worths = _GUESSES.get(tuple(names), [0] * len(names))
            for name, worth in zip(names, worths, strict=True):
                table[name, field, "same"] = max(-worth, 0)
                table[name, field, "different"] = max(worth, 0)
    return rules.with_tables(levels=table, prior=_GUESSED_PRIOR)
