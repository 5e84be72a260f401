"""The chance that an answer is right: taken alone, and given all the answers so far."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite.experts.history.candidates import SILENT, UNASKED, Candidates
from psllite.experts.running.voting import dependence, independent_shares

Subset = tuple[int, ...]
"""Experts, in ascending order."""
Records = dict[str, list[list[float]]]
"""For each action, (2, E): its surplus worth and its count."""

_NEWTON_STEPS = 30

# Of `Calibration`.
_QUANTILES = np.linspace(0, 1, 21)
# How many answers it takes to move a weight from the one that all experts share.
_OWN_RIDGE, _BIAS_RIDGE = 10.0, 0.5
# The same for an action's record: with one expert, and with all of them.
_OWN_RECORD, _SHARED_RECORD = 20.0, 100.0

# Of `Posterior`.
_SHARED = 12  # features that are not one expert's
_SHARED_RIDGE, _EXPERT_RIDGE = 0.5, 20.0
_SUBSET_ROWS = 30_000  # in all, on which the model learns what fewer answers would have shown
_AGAINST_CHANCE = 2.0  # log-odds that an answer gains by being one of many possible


@dataclass(frozen=True)
class Calibration:
    """A logistic regression for each expert, pulled towards one for all of them.

    A confidence enters by its rank among the expert's own, so any scale will do. So does an
    unusual cost: a language model that writes at length is often lost.
    """

    quantiles: Floats  # (E, quantiles) of the confidences
    records: Records
    weights: Floats  # (E, features)
    usual_costs: Floats | None = None  # (2, E): the mean and the spread of their logarithms

    @classmethod
    def fit(cls, rows: Candidates, forecasts: Floats) -> tuple[Self, Floats]:
        """The model, and its log-odds for these rows.

        ``forecasts`` is (rows, E, silent or not, any number): log-odds above the expert's usual.
        """
        known, worth = ~np.isnan(rows.worth), np.nan_to_num(rows.worth)
        quantiles = np.zeros((known.shape[1], len(_QUANTILES)))
        for expert, column in enumerate(rows.confidences.T):
            if len(given := column[~np.isnan(column)]):
                quantiles[expert] = np.quantile(given, _QUANTILES)
        records, elsewhere = _records(rows, (worth - _mean(worth, known)) * known, known)
        model = cls(quantiles, records, np.empty(0), _usual_costs(rows))
        x = model._features(rows, forecasts, elsewhere)
        weights, size = answer_weights(rows), x.shape[-1]
        shared = logistic(x[known], worth[known], weights[known], np.ones(size), np.zeros(size))
        ridge = np.r_[_BIAS_RIDGE, _BIAS_RIDGE, np.full(size - 2, _OWN_RIDGE)]
        own = np.array(
            [
                logistic(x[at, expert], worth[at, expert], weights[at, expert], ridge, shared)
                for expert, at in enumerate(known.T)
            ]
        )
        return replace(model, weights=own), np.einsum("nef,ef->ne", x, own)

    def odds(self, rows: Candidates, forecasts: Floats) -> Floats:
        """(rows, E): the log-odds that each answer is right, taken alone."""
        records = np.zeros((*rows.actions.shape, 2, rows.actions.shape[1]))
        for row, expert, label in _spoken(rows):
            records[row, expert] = self.records.get(label, 0.0)
        return np.einsum("nef,ef->ne", self._features(rows, forecasts, records), self.weights)

    def _features(self, rows: Candidates, forecasts: Floats, records: Floats) -> Floats:
        silent = (rows.actions == SILENT)[..., None]
        quiet, local = forecasts[:, :, 0], forecasts[:, :, 1]
        own, shared = np.einsum("nete->tne", records), np.einsum("netf->tne", records)
        columns = [
            4 * own[0] / (own[1] + _OWN_RECORD),
            4 * shared[0] / (shared[1] + _SHARED_RECORD),
            *self._confidence(rows.confidences),
        ]
        # What makes one expert fail tends to make all fail, and their mean is less noisy.
        difficulty = np.broadcast_to(local.mean(axis=1, keepdims=True), local.shape)
        spoken = np.concatenate([local, difficulty, np.stack(columns, axis=-1)], axis=-1)
        parts = [np.ones(silent.shape), silent, spoken * ~silent, quiet * silent]
        if self.usual_costs is not None:  # a calibration of format 1 has none
            mean, spread = self.usual_costs
            paid = rows.costs > 0
            excess = paid * (np.log(np.where(paid, rows.costs, 1.0)) - mean)
            unusual = np.tanh(excess / (2 * spread))[..., None]
            parts += [2 * unusual * ~silent, 2 * unusual**2 * ~silent]
        return np.concatenate(parts, axis=-1)

    def _confidence(self, given: Floats) -> list[Floats]:
        ranks = np.full(given.shape, 0.5)
        if np.isnan(given).all():
            return [ranks - 0.5] * 3
        for expert in np.flatnonzero(~np.isnan(given).all(axis=0)):
            values, ties = np.unique(self.quantiles[expert], return_inverse=True)
            middles = np.bincount(ties, _QUANTILES) / np.bincount(ties)
            ranks[:, expert] = np.interp(given[:, expert], values, middles)
        ranks[np.isnan(given)] = 0.5
        chance = (self.quantiles[:, 0] >= 0) & (self.quantiles[:, -1] <= 1)
        chance &= self.quantiles[:, 0] < self.quantiles[:, -1]
        stated = np.nan_to_num(logit(given) - logit(self.quantiles).mean(axis=1)) * chance
        return [2 * ranks - 1, logit(0.03 + 0.94 * ranks) / 2, stated / 2]


def _usual_costs(rows: Candidates) -> Floats:
    """Where costs hardly vary the spread is endless, so that a new price means nothing."""
    paid = rows.costs > 0
    logs = np.log(np.where(paid, rows.costs, 1.0))
    mean = _mean(logs, paid)
    spread = np.sqrt(_mean((logs - mean) ** 2, paid))
    return np.array([mean, np.where(spread > 0.01, spread, 1e9)])


def _mean(values: Floats, known: Mask) -> Floats:
    return (values * known).sum(axis=0) / np.maximum(known.sum(axis=0), 1)


def _spoken(rows: Candidates) -> list[tuple[int, int, str]]:
    """(row, expert, action) for the actions that have a text of their own."""
    places = np.argwhere(rows.actions > SILENT).tolist()
    found = ((row, expert, rows.labels[row][rows.actions[row, expert]]) for row, expert in places)
    return [one for one in found if not one[2].startswith("(action ")]


def _records(rows: Candidates, surplus: Floats, known: Mask) -> tuple[Records, Floats]:
    """How each action fared: in all, and for each answer outside its own episode."""
    experts = surplus.shape[1]
    elsewhere = np.zeros((*surplus.shape, 2, experts))
    if not (spoken := _spoken(rows)):
        return {}, elsewhere
    row, expert, texts = map(np.array, zip(*spoken, strict=True))
    labels, label = np.unique(texts, return_inverse=True)
    visits, visit = np.unique(rows.episode[row] * len(labels) + label, return_inverse=True)

    def sums(groups: Indices) -> Floats:
        total = np.zeros((groups.max() + 1, experts, 2))
        np.add.at(total, (groups, expert), np.c_[surplus[row, expert], known[row, expert]])
        return total.transpose(0, 2, 1)

    total = sums(label)
    elsewhere[row, expert] = total[label] - sums(visit)[visit]
    recurring = np.bincount(visits % len(labels)) > 1
    return dict(zip(labels[recurring].tolist(), total[recurring].tolist(), strict=True)), elsewhere


@dataclass(frozen=True)
class Posterior:
    """A logistic regression on the support for an action and for its rivals.

    Experts who make the same mistakes share one vote between them, so a copy adds nothing.
    """

    calibration: Calibration
    dependence: Floats  # (E, E)
    weights: Floats  # (2, features): for an action, and for silence

    @classmethod
    def fit(
        cls, rows: Candidates, forecasts: Floats, subsets: Sequence[Subset] = ()
    ) -> tuple[Self, Floats]:
        """The model, and the log-odds of each answer alone.

        It learns from the answers as they were given, and from those of each subset alone.
        """
        calibration, odds = Calibration.fit(rows, forecasts)
        shared = dependence(rows.actions, rows.worth)
        experts, rng = len(shared), np.random.default_rng(0)
        samples = [(tuple(range(experts)), np.arange(len(rows)), np.ones(len(rows)))]
        for subset in subsets:
            weights = effective(importance(rows.actions, rows.chances, subset))
            seen = np.flatnonzero(weights)
            kept = rng.permutation(seen)[: _SUBSET_ROWS // len(subsets)]
            scale = 2 * len(seen) / max(len(kept), 1) / len(subsets)
            samples.append((subset, kept, weights[kept] * scale))
        parts = []
        for subset, kept, weights in samples:
            x, shares = _vote_features(rows.actions[kept], odds[kept], shared, subset)
            worth, silent = rows.worth[kept][:, subset], rows.actions[kept][:, subset] == SILENT
            known = ~np.isnan(worth)
            parts.append(
                (x[known], worth[known], (weights[:, None] * shares)[known], silent[known])
            )
        x, y, weights, silent = map(np.concatenate, zip(*parts, strict=True))
        ridge = np.r_[np.full(_SHARED, _SHARED_RIDGE), np.full(3 * experts, _EXPERT_RIDGE)]
        prior = np.zeros((2, len(ridge)))
        prior[0, 1], prior[1, 0] = 1.0, -3.0  # believe the surest; silence must earn its trust
        fitted = [
            logistic(x[at], y[at], weights[at], ridge, own)
            for at, own in zip((~silent, silent), prior, strict=True)
        ]
        return cls(calibration, shared, np.array(fitted)), odds

    def chances(self, actions: Indices, odds: Floats, subset: Subset | None = None) -> Floats:
        """(rows, E): the chance of each expert's action, if only the subset had been asked.

        ``odds`` are those of `Calibration`. The chance is 0 for the other experts.
        """
        subset = tuple(range(len(self.dependence))) if subset is None else subset
        both = sigmoid(_vote_features(actions, odds, self.dependence, subset)[0] @ self.weights.T)
        found, given = np.zeros(actions.shape), actions[:, subset]
        chosen = np.where(given == SILENT, both[..., 1], both[..., 0])
        found[:, subset] = chosen * (given != UNASKED)
        return found


def answer_weights(rows: Candidates) -> Floats:
    """(rows, E): the importance of each scored answer, which is more if it was seldom asked for."""
    weights = ~np.isnan(rows.worth) / np.nan_to_num(rows.chances, nan=1.0)
    return np.column_stack([effective(column) for column in weights.T])


def importance(actions: Indices, chances: Floats, subset: Subset) -> Floats:
    """1 / the chance that a row shows all of these experts, or 0 if it does not.

    One draw decides every exploring call of an episode, so that chance is the least of theirs.
    """
    seen = (actions[:, subset] != UNASKED).all(axis=1)
    return seen / np.nan_to_num(chances[:, subset], nan=1.0).min(axis=1, initial=1.0)


def _vote_features(
    actions: Indices, odds: Floats, shared: Floats, subset: Subset
) -> tuple[Floats, Floats]:
    """(rows, subset, features) for each expert's action, and 1 / how many gave it."""
    actions, odds = actions[:, subset], odds[:, subset]
    same = actions[:, :, None] == actions[:, None, :]
    shares = 1 / same.sum(axis=2)
    votes = independent_shares(actions, shared[np.ix_(subset, subset)])[:, None, :]
    rivals, silent = (~same & kind[:, None, :] for kind in (actions > SILENT, actions == SILENT))
    backing, against, abstaining = same * votes, rivals * votes, silent * votes

    def total(who: Floats, what: Floats) -> Floats:
        return np.einsum("nef,nf->ne", who, what)

    ones = np.ones(odds.shape)
    support, opposition, evidence = total(backing, ones), total(against, ones), total(backing, odds)
    strength = np.exp(np.minimum(evidence + _AGAINST_CHANCE * support, 50.0))
    columns = [
        ones,
        np.where(same, odds[:, None, :], -np.inf).max(axis=2),
        support,
        np.log1p(support),
        evidence,
        total(backing, np.logaddexp(0, odds)),
        opposition,
        np.log1p(opposition),
        total(against, odds),
        np.log1p(total(rivals * 1.0, strength * shares)),
        total(abstaining, ones),
        total(abstaining, sigmoid(odds)),
    ]
    x = np.zeros((*actions.shape, _SHARED + 3 * len(shared)))
    x[..., :_SHARED] = np.stack(columns, axis=-1)
    for block, who in enumerate((backing, against, abstaining)):
        x[..., _SHARED + block * len(shared) + np.array(subset)] = who
    return x, shares


def logit(chances: Floats) -> Floats:
    clipped = np.clip(chances, 0.005, 0.995)
    return np.log(clipped / (1 - clipped))


def sigmoid(odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(odds / 2)


def effective(weights: Floats) -> Floats:
    """Importance weights, scaled so that they add up to the effective sample size."""
    return weights * (weights.sum() / max(weights @ weights, 1e-300))


def logistic(x: Floats, y: Floats, weights: Floats, ridge: Floats, prior: Floats) -> Floats:
    """Logistic regression on targets in [0, 1], pulled towards ``prior``, by damped Newton."""

    def loss(at: Floats) -> float:
        odds = x @ at
        return float(weights @ (np.logaddexp(0, odds) - y * odds) + ridge @ (at - prior) ** 2 / 2)

    found, least = prior, loss(prior)
    for _ in range(_NEWTON_STEPS):
        chances = sigmoid(x @ found)
        hessian = (x.T * (weights * chances * (1 - chances))) @ x + np.diag(ridge)
        step = np.linalg.solve(hessian, x.T @ (weights * (y - chances)) - ridge * (found - prior))
        while np.abs(step).max() > 1e-3 and (reached := loss(found + step)) > least:
            step /= 2
        if np.abs(step).max() <= 1e-3:
            break
        found, least = found + step, reached
    return found
