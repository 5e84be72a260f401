"""From experts' weights to decisions (eqs. 2 and 4), and the cut against silence."""

from collections.abc import Mapping, Sequence

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite._util.checks import check_choice, check_range
from psllite.experts.history.candidates import SILENT, UNASKED

Cut = float | str | None
_OBJECTIVES = ("reward", "f1")
_FEWEST_FOR_CUT = 20
_FEWEST_FOR_DEPENDENCE = 10


def q_values(actions: Indices, weights: Floats, slots: Indices, shape: tuple[int, int]) -> Floats:
    """Q(d, a): the share of the asked experts' weight that proposes a.

    ``slots`` gives each row's candidate; rows of different states that share one vote together.
    Where all weights are 0, each asked expert has one vote.
    """
    rows, experts = np.nonzero(actions != UNASKED)
    q = np.zeros(shape)
    np.add.at(q, (slots[rows], actions[rows, experts]), weights[rows, experts] + 1e-12)
    return q / np.maximum(q.sum(axis=1, keepdims=True), 1e-300)


def vote_weights(chances: Floats) -> Floats:
    """−log(1 − p): as with log-odds a sure expert outvotes two poor ones, yet none is negative."""
    return -np.log1p(-np.minimum(chances, 0.999))


def dependence(actions: Indices, worth: Floats) -> Floats:
    """(E, E): how far two experts make the same mistakes, from 0 to 1 for copies.

    It is the correlation of their worth (MD1), times how often they agree when both are wrong.
    """
    known, wrong = ~np.isnan(worth) * 1.0, np.nan_to_num(1 - worth)
    count, total, both = known.T @ known, wrong.T @ known, wrong.T @ wrong
    spread = np.maximum(count * (wrong.T**2 @ known) - total**2, 1e-9)
    correlation = np.clip((count * both - total * total.T) / np.sqrt(spread * spread.T), 0.0, 1.0)
    agreeing = np.zeros(both.shape)
    for expert, own in enumerate(wrong.T):
        agreeing[expert] = own @ (wrong * (actions == actions[:, expert, None]))
    found = correlation * agreeing / np.maximum(both, 1e-9) * (count >= _FEWEST_FOR_DEPENDENCE)
    np.fill_diagonal(found, 1.0)
    return found


def independent_shares(actions: Indices, dependent: Floats) -> Floats:
    """(rows, E): the part of a whole vote that is each expert's own; 0 if it was not asked."""
    same = actions[:, :, None] == actions[:, None, :]
    return (actions != UNASKED) / (same * dependent).sum(axis=2)


def leaders(q: Floats) -> tuple[Indices, Floats]:
    """Each candidate's best action other than silence, and its Q; SILENT and 0 if it has none."""
    spoken = q.copy()
    spoken[:, SILENT] = 0
    return spoken.argmax(axis=1), spoken.max(axis=1)


def choose(q: Floats, cut: float | None, conflicts: Sequence[Sequence[int]]) -> Indices:
    """The leader where it beats the cut, or else silence's own Q, and no better rival."""
    best, scores = leaders(q)
    taken = scores >= q[:, SILENT] - 1e-9 if cut is None else scores > cut
    taken &= best != SILENT
    if any(conflicts):
        for slot in np.argsort(-scores, kind="stable"):
            if taken[slot]:
                taken[list(conflicts[slot])] = False
    return np.where(taken, best, SILENT)


def leads(q: Floats, conflicts: Sequence[Sequence[int]]) -> Floats:
    """The leaders' Q where the cut decides; NaN where there is none, or a rival beats it."""
    return np.where(choose(q, -1.0, conflicts) == SILENT, np.nan, leaders(q)[1])


def cuts_by_step(steps: Sequence[str], cut: Cut | Mapping[str, Cut]) -> dict[str, Cut]:
    """The checked ``cut`` option of a learner."""
    cuts: dict[str, Cut] = dict(cut) if isinstance(cut, Mapping) else dict.fromkeys(steps, cut)
    for name, value in cuts.items():
        check_choice("step", name, steps)
        if isinstance(value, str):
            check_choice("cut", value, _OBJECTIVES)
        elif value is not None:
            check_range("cut", value, 0, 1)
            cuts[name] = float(value)
    return cuts


def learn_cut(lead: Floats, outcomes: Floats, objective: str) -> float | None:
    """The cut that would have done best on candidates with these scores and rewards.

    ``outcomes`` holds the rewards of the leading action and of silence. For F1, silence is wrong
    where there was something to find. None while there are too few to tell.
    """
    usable = ~np.isnan(lead) & ~np.isnan(outcomes).any(axis=1)
    if usable.sum() < _FEWEST_FOR_CUT:
        return None
    order = np.argsort(-lead[usable], kind="stable")
    scores, (acting, silence) = lead[usable][order], outcomes[usable][order].T
    if objective == "f1":
        to_find = np.nansum(1 - outcomes[:, 1])
        gains = 2 * np.cumsum(acting) / (np.arange(1, len(scores) + 1) + to_find)
    else:
        gains = np.cumsum(acting - silence)
    below = np.append(scores[1:], -np.inf)
    gains[scores - below < 1e-9] = -np.inf  # no cut separates equal scores
    best = int(gains.argmax())
    if gains[best] < 0:
        return float(scores[0])
    return float(max(0.0, (scores[best] + below[best]) / 2))
