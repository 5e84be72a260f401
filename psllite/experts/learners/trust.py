"""The part of a learner that rates the experts and weighs their answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite.experts.history import evidence, relations
from psllite.experts.history.candidates import Candidates
from psllite.experts.history.window import History
from psllite.experts.running import sampling, voting
from psllite.experts.running.rewards import Lesson
from psllite.experts.running.step_run import Belief, StepRun, Trust, tally

Calibrate = Callable[[], Mapping[str, Floats]]
"""Learns the posteriors, and returns what they make of each step's latest rows."""

SMALLEST_BATCH = 20  # episodes between two refits


class TrustModel(ABC):
    """A model supplies `trust`, and replaces any of the other methods."""

    asks_everyone = True
    """Whether a step without a budget asks every pair."""
    draws_by_weight = False
    """Whether exploring draws pairs by eq. 1, as published, rather than taking the best."""
    fitted_at = 0
    """How many episodes there were at the last refit."""
    resumed = False
    """Whether it has taken up a saved state that needs no refit."""
    sample = 10_000
    """The most candidates that a refit learns from."""

    def __init__(self, p_min: float | None) -> None:
        self._p_min = p_min

    @abstractmethod
    def trust(self, history: History, rows: Candidates) -> Trust:
        """w(e, d) before asking."""

    def floor(self, experts: int) -> float:
        """p_min: the least chance of each expert while exploring."""
        return 0.1 / experts if self._p_min is None else self._p_min

    def shares(self, run: StepRun, budget: int) -> Floats:
        """P(state, e). The best-rated pairs are asked, with a bonus and a floor if exploring."""
        weights, bonus, explore = run.trust.weights, run.trust.bonus, run.context.explore
        if explore and bonus is not None:
            weights = weights + bonus
        sums = np.zeros((len(run.states), len(run.experts)))
        np.add.at(sums, run.owners, weights)
        sums *= run.availability  # less for an expert whose latest calls failed
        if explore and self.draws_by_weight:
            return self.with_floor(sampling.proportional(sums))
        means = sums / np.bincount(run.owners)[:, None]
        means[:, run.availability == 0] = -1.0
        shares = sampling.greedy(means, budget, run.context.rng if explore else None)
        return self.with_floor(shares) if explore else shares

    def with_floor(self, shares: Floats) -> Floats:
        return sampling.with_floor(shares, self.floor(shares.shape[1]))

    def review(self, history: History, runs: Sequence[StepRun], advice: Floats) -> Floats:
        """(runs, E): how far each paid call is wished for, given the plan's advice."""
        return advice

    def weigh(self, history: History, runs: Sequence[StepRun]) -> list[Belief]:
        """The weight of each answer: its learned posterior if there is one, and else `votes`."""
        return [
            Belief(self.votes(history, run))
            if run.calibrated is None
            else Belief.from_chances(run.rows.actions, run.calibrated)
            for run in runs
        ]

    def votes(self, history: History, run: StepRun) -> Floats:
        return run.trust.weights

    def cut(self, history: History, objective: str, calibrated: float | None) -> float | None:
        """The cut against silence that would have served this objective best.

        ``calibrated`` is that of the step's posterior. Scores from before it are on another scale.
        """
        if calibrated is not None:
            return calibrated
        return voting.learn_cut(history.column("lead"), history.column("outcomes"), objective)

    def update(self, history: History, lesson: Lesson, trust: Trust | None) -> None:  # noqa: B027
        """Learn from one step's rewards. ``trust`` is what was expected of it, if that was kept."""

    def interval(self, episodes: int) -> int:
        """How many more episodes to wait for, after a refit on so many."""
        return max(SMALLEST_BATCH, min(episodes, self.sample) // 3)

    def batch(self, examples: int) -> int:
        """How many of so many examples `Learner.fit` runs before it learns from them."""
        return 1

    def ends_with_refit(self, episodes: int) -> bool:
        """Whether a batch of `Learner.fit`, or its last example, is followed by a refit."""
        return episodes > 1.05 * self.fitted_at

    def refit(self, histories: Sequence[History], calibrate: Calibrate) -> None:
        """Learn whatever is learned in batches."""
        calibrate()

    def state(self) -> Any:
        """What resuming needs besides the history and the settings, as JSON values."""
        return None


def best_cut(rows: Candidates, belief: Belief, objective: str) -> float | None:
    """The cut for past candidates, voted on again under a new belief."""
    slots = np.unique(rows.episode * (rows.slot.max() + 1) + rows.slot, return_inverse=True)[1]
    q = tally(rows.actions, belief, slots)
    conflicts: list[list[int]] = [[] for _ in q]
    for row, other in relations.rivals(rows):
        conflicts[slots[row]].append(slots[other])
    rewards = evidence.proposed(replace(rows, worth=rows.rewards))[1]
    acting = rewards[np.arange(len(rows)), voting.leaders(q)[0][slots]]
    outcomes = np.column_stack([acting, rows.outcomes[:, 1]])
    return voting.learn_cut(voting.leads(q, conflicts)[slots], outcomes, objective)
