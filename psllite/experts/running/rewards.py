"""What each action was worth (eqs. 3 and 10): from a reward function, or from one late score."""

import json
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite.errors import DataError, OptionError
from psllite.experts.history.candidates import SILENT, UNASKED, Candidates, objects
from psllite.experts.history.window import History
from psllite.experts.kernels import feature_from_plain, plain_feature
from psllite.experts.running.episode import Proposal
from psllite.experts.running.step_run import StepRun
from psllite.experts.running.voting import leaders

Reward = Callable[[Proposal], float | None]
_BY_ROW = ("slot", "lead", "labels", "conflicts", "facts")
_BY_EXPERT = ("actions", "confidences", "chances")


@dataclass(frozen=True)
class Lesson:
    """One step of an episode, with its rewards: all that a learner learns from."""

    rows: Candidates
    costs: Floats  # (E,)
    taken: Mask  # (rows, E): whose action was chosen
    chances: Floats  # (E,): of being asked
    asked_share: float


def assess(
    runs: Sequence[StepRun], reward: Reward | None, look_ahead: float, cut: Collection[str]
) -> list[Lesson]:
    """Each run's rows with rewards, worth and sequels. Steps in ``cut`` also judge silence."""
    by_step: list[Candidates] = []
    following = None
    for run in reversed(runs):
        rewards, outcomes = _collect(run, reward, run.name in cut)
        rows = replace(run.rows, rewards=rewards, worth=rewards, outcomes=outcomes)
        rows.episode = np.zeros(len(rows), dtype=np.int64)
        if following is not None and len(rows) and len(by_step[0]):
            ahead, known, rows.sequels = _look_ahead(run, following, by_step[0])
            blended = (rewards + look_ahead * ahead) / (1 + look_ahead)
            own = np.where(np.isnan(ahead), rewards, blended)
            rows.worth = np.where(np.isnan(rewards), known, own)
        by_step.insert(0, rows)
        following = run
    return [
        Lesson(rows, run.costs, run.taken, run.expert_chances, run.asked_share)
        for run, rows in zip(runs, by_step, strict=True)
    ]


def _collect(run: StepRun, reward: Reward | None, silence: bool) -> tuple[Floats, Floats]:
    """Ask once about each action that an asked expert proposed."""
    rewards = np.full(run.rows.actions.shape, np.nan)
    outcomes = np.full((len(rewards), 2), np.nan)
    if reward is None:
        return rewards, outcomes
    best = leaders(run.q)[0]
    for row, actions in enumerate(run.rows.actions.tolist()):
        slot, state = run.slots[row], run.states[run.owners[row]].value
        earned: dict[int, float] = {}
        for at in sorted({*actions, SILENT if silence else UNASKED} - {UNASKED}):
            action = run.options[slot][at]
            value = reward(Proposal(run.name, state, run.candidates[slot], action))
            if value is None:
                continue
            if not isinstance(value, Real | np.bool_) or not 0 <= float(value) <= 1:
                raise DataError(
                    f"step {run.name!r}: a reward must be a number from 0 to 1, or None; "
                    f"action {action!r:.80} got {value!r:.80}"
                )
            earned[at] = float(value)
        rewards[row] = [earned.get(at, np.nan) for at in actions]
        outcomes[row] = earned.get(best[slot], np.nan), earned.get(SILENT, np.nan)
    return rewards, outcomes


def _look_ahead(
    run: StepRun, following: StepRun, later: Candidates
) -> tuple[Floats, Floats, Floats]:
    """For each action, over the states that it led to: their best Q; the same where rewards are
    known; and each next expert's worth on them.

    An action's Q is taken among the experts asked about that state, and times its worth where
    that is known, since experts who agree on a wrong answer make no good state.
    """
    asked = later.actions != UNASKED
    q = following.q[following.slots[:, None], np.maximum(later.actions, 0)] * asked
    repeats = (later.actions[:, :, None] == later.actions[:, None, :]).sum(axis=2)
    q = (q + 1e-12 * asked) / ((q + 1e-12 * asked) / repeats).sum(axis=1, keepdims=True)
    judged = ~np.isnan(later.worth)
    best = np.where(judged, q * later.worth, -np.inf).max(axis=1)
    known = np.where(judged.any(axis=1), best, np.nan)
    values = np.column_stack([np.where(np.isnan(known), q.max(axis=1), known), known, later.worth])
    totals = np.zeros((*run.rows.actions.shape, values.shape[1]))
    counts = np.zeros_like(totals)
    for index, state in enumerate(following.states):
        mine = values[following.owners == index]
        children = run.parents(following.keys[index]).T
        adopted = run.adopted(state)[:, :, None]
        totals += adopted * (children @ np.nan_to_num(mine))[:, None, :]
        counts += adopted * (children @ ~np.isnan(mine))[:, None, :]
    means = np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0)
    means = np.clip(means, 0.0, 1.0)
    return means[:, :, 0], means[:, :, 1], means[:, :, 2:]


class Waiting:
    """The latest episodes by id, up to ``size`` candidates in all.

    Each is JSON text with no state in it. It names its experts, since they may change.
    """

    def __init__(self, size: int, saved: Mapping[str, Sequence[Any]]) -> None:
        self.size = size
        # (candidates, text). The text is None once the episode has been learned from.
        self.entries = OrderedDict((name, tuple(entry)) for name, entry in saved.items())
        self._held = sum(count for count, _ in self.entries.values())

    def add(self, name: str, histories: Sequence[History], runs: Sequence[StepRun]) -> None:
        count = max(1, *(len(run.rows) for run in runs))
        self.entries[name] = count, json.dumps(list(map(_plain, histories, runs, _used(runs))))
        self._held += count
        while self._held > self.size and len(self.entries) > 1:
            self._held -= self.entries.popitem(last=False)[1][0]

    def check_open(self, name: str) -> None:
        if name in self.entries and self.entries[name][1] is None:
            raise OptionError(f"the episode {name!r} has been learned from already")

    def close(self, name: str) -> None:
        if name in self.entries:
            self.entries[name] = self.entries[name][0], None

    def lessons(self, name: str, histories: Sequence[History], score: float) -> list[Lesson]:
        """What each step learns if the episode's output earned this score."""
        if not isinstance(name, str) or name not in self.entries:
            raise OptionError(
                f"no episode with the id {name!r:.60} is waiting for feedback: it is mistyped, ran "
                f"after the last save, or is older than the last {self.size:,} (the option waiting)"
            )
        self.check_open(name)
        steps = zip(histories, json.loads(self.entries[name][1]), strict=False)
        lessons = [_scored(history, saved, score) for history, saved in steps]
        for lesson, following in pairwise(lessons):
            known = ~np.isnan(following.rows.worth)
            with np.errstate(invalid="ignore"):
                means = np.nansum(following.rows.worth, axis=0) / known.sum(axis=0)
            lesson.rows.sequels[lesson.taken] = means
        return lessons


def _used(runs: Sequence[StepRun]) -> list[Mask]:
    """For each step, (rows, E): the answers that led to the output."""
    used = [runs[-1].taken]
    for run, following in zip(runs[-2::-1], runs[:0:-1], strict=True):
        states = np.unique(following.owners[used[0].any(axis=1)]).tolist() or [0]
        used.insert(0, np.any([run.adopted(following.states[at]) for at in states], axis=0))
    return used


def _plain(history: History, run: StepRun, used: Mask) -> dict[str, Any]:
    rows = run.rows
    doubt = 1 - (run.posterior * used).max(axis=1, keepdims=True)
    columns = {name: getattr(rows, name) for name in _BY_EXPERT}
    columns |= {"used": used, "rival": np.minimum(run.posterior / np.maximum(doubt, 1e-9), 1.0)}
    costs, chances = run.costs.tolist(), run.expert_chances.tolist()
    return {
        **{name: getattr(rows, name).tolist() for name in _BY_ROW},
        "features": [list(map(plain_feature, own)) for own in rows.features],
        "origins": dict(zip(history.previous, rows.origins.T.tolist(), strict=True)),
        "share": run.asked_share,
        "experts": {
            run.experts[at]: {"cost": costs[at], "chance": chances[at]}
            | {name: values[:, at].tolist() for name, values in columns.items()}
            for _, at in run.pairs
        },
    }


def _scored(history: History, saved: dict[str, Any], score: float) -> Lesson:
    """The answers that were used earn the score.

    Where only one answer can be right, the score also tells of their rivals: each is wrong if the
    output was right, and else right with the chance that was left for it. Without that, an expert
    would be judged only where it agreed with the others.
    """
    rows, experts = history.blank(len(saved["slot"])), history.experts
    rows.episode[:], rows.slot[:], rows.lead[:] = 0, saved["slot"], saved["lead"]
    rows.labels, rows.conflicts = objects(saved["labels"]), objects(saved["conflicts"])
    rows.facts = objects(
        [(name, tuple(at), value) for name, at, value in own] for own in saved["facts"]
    )
    for row, features in enumerate(saved["features"]):
        rows.features[row] = objects(map(feature_from_plain, features))
    for at, name in enumerate(history.previous):
        rows.origins[:, at] = saved["origins"].get(name, 0.0)

    def column(key: str, missing: float, shape: tuple[int, ...] = rows.actions.shape) -> Floats:
        values = np.full(shape, missing)
        for at, name in enumerate(experts):
            if name in saved["experts"]:
                values[..., at] = saved["experts"][name][key]
        return values

    rows.actions, used = column("actions", UNASKED).astype(np.int64), column("used", False) > 0
    rows.confidences, rows.chances = column("confidences", np.nan), column("chances", np.nan)
    costs, chances = column("cost", np.nan, (len(experts),)), column("chance", 0.0, (len(experts),))
    rows.costs[:], rows.rewards = costs, np.where(used, score, np.nan)
    rival = ~used & (rows.actions >= SILENT) & history.has_one_right_answer
    rows.worth = np.where(rival, (1 - score) * column("rival", 0.0), rows.rewards)
    return Lesson(rows, costs, used, chances, saved["share"])
