"""The chance that each proposed action is right, given all the answers so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.experts.history.candidates import SILENT, UNASKED, Candidates
from psllite.experts.running.voting import dependence, independent_shares
from psllite.experts.sequential.calibration import Calibration
from psllite.experts.sequential.fitting import effective, from_plain, logistic, sigmoid, to_plain

Subset = tuple[int, ...]
"""Experts, in ascending order."""

_SHARED = 12  # features that are not one expert's
_SHARED_RIDGE, _OWN_RIDGE = 0.5, 20.0
_SUBSET_ROWS = 30_000  # in all, on which the model learns what fewer answers would have shown
_AGAINST_CHANCE = 2.0  # log-odds that an answer gains by being one of many possible


@dataclass(frozen=True)
class Answers:
    """Arrays are (rows, E)."""

    actions: Indices
    odds: Floats  # calibrated log-odds of each answer alone

    def __getitem__(self, rows: Any) -> "Answers":
        return Answers(self.actions[rows], self.odds[rows])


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
    ) -> tuple[Self, Answers]:
        """Learn from the answers as they were given, and from those of each subset alone."""
        calibration, odds = Calibration.fit(rows, forecasts)
        answers, shared = Answers(rows.actions, odds), dependence(rows.actions, rows.worth)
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
            x, shares = _features(answers[kept], shared, subset)
            worth, silent = rows.worth[kept][:, subset], rows.actions[kept][:, subset] == SILENT
            known = ~np.isnan(worth)
            parts.append(
                (x[known], worth[known], (weights[:, None] * shares)[known], silent[known])
            )
        x, y, weights, silent = map(np.concatenate, zip(*parts, strict=True))
        ridge = np.r_[np.full(_SHARED, _SHARED_RIDGE), np.full(3 * experts, _OWN_RIDGE)]
        prior = np.zeros((2, len(ridge)))
        prior[0, 1], prior[1, 0] = 1.0, -3.0  # believe the surest; silence must earn its trust
        fitted = [
            logistic(x[at], y[at], weights[at], ridge, own)
            for at, own in zip((~silent, silent), prior, strict=True)
        ]
        return cls(calibration, shared, np.array(fitted)), answers

    def answers(self, rows: Candidates, forecasts: Floats) -> Answers:
        return Answers(rows.actions, self.calibration.odds(rows, forecasts))

    def chances(self, answers: Answers, subset: Subset | None = None) -> Floats:
        """(rows, E): the chance of each expert's action, if only the subset had been asked.

        It is 0 for the others.
        """
        subset = tuple(range(len(self.dependence))) if subset is None else subset
        actions, found = answers.actions[:, subset], np.zeros(answers.actions.shape)
        both = sigmoid(_features(answers, self.dependence, subset)[0] @ self.weights.T)
        chosen = np.where(actions == SILENT, both[..., 1], both[..., 0])
        found[:, subset] = chosen * (actions != UNASKED)
        return found

    def plain(self) -> dict[str, Any]:
        return {**to_plain(self), "calibration": to_plain(self.calibration)}

    @classmethod
    def revived(cls, saved: dict[str, Any]) -> Self:
        calibration = Calibration(**from_plain(saved["calibration"]))
        return cls(**{**from_plain(saved), "calibration": calibration})


def importance(actions: Indices, chances: Floats, subset: Subset) -> Floats:
    """1 / the chance that a row shows all of these experts, or 0 if it does not.

    One draw decides every exploring call of an episode, so that chance is the least of theirs.
    """
    seen = (actions[:, subset] != UNASKED).all(axis=1)
    return seen / np.nan_to_num(chances[:, subset], nan=1.0).min(axis=1, initial=1.0)


def _features(answers: Answers, shared: Floats, subset: Subset) -> tuple[Floats, Floats]:
    """(rows, subset, features) for each expert's action, and 1 / how many gave it."""
    actions, odds = answers.actions[:, subset], answers.odds[:, subset]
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
