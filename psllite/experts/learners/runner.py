"""Taking inputs through a process, as a generator that stops wherever experts must be called.

It never calls one itself. So a thread and an event loop can both drive it, and the learner's lock
is held only between calls.
"""

import uuid
import zlib
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.experts.history.candidates import SILENT, UNASKED, Candidates
from psllite.experts.history.dependencies import dependencies
from psllite.experts.history.live import LiveHistory
from psllite.experts.history.window import History
from psllite.experts.learners.asking import ByPrice, Call, Stage, ask_by_budget
from psllite.experts.learners.trust import TrustModel
from psllite.experts.process import Step
from psllite.experts.running.calls import Reply, Request
from psllite.experts.running.episode import Episode, Round
from psllite.experts.running.step_run import Context, State, StepRun, spans
from psllite.experts.sequential.calibrator import Calibrator

Play = Generator[tuple[Step, list[Request]], list[Reply], list[Episode]]
"""Yields requests, is sent their replies, and returns the episodes."""

_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread over [0, 1) more evenly than random numbers
_STRICT_BATCH = 25  # inputs, after which a strict account is looked at again
_AUDITIONS = 30  # scores that an expert is sure to get, where only the output is scored


@dataclass(frozen=True)
class Runner:
    """The parts of a learner that answer an input."""

    live: LiveHistory
    model: TrustModel
    calibrator: Calibrator
    fallback: Sequence[str]
    seed: int

    def play(self, states: Sequence[Any], explore: bool) -> Play:
        account = self.calibrator.account
        episodes: list[Episode] = []
        while (done := len(episodes)) < len(states):
            size = len(states)
            if account and explore:  # what has been spent steers the next calls
                size = account.horizon // 2 if account.runs else 1
            elif account and account.strict:
                size = _STRICT_BATCH
            episodes += yield from self._play(states[done : done + size], explore, done)
        return episodes

    def first_calls(self, state: Any) -> list[str]:
        """The experts who would be asked at once about this input, without exploring."""
        history, context = self.live.histories[0], self._context(state, 0, 0, False)
        run = StepRun(history, [State(state)], context, history.roster.availability)
        calls = next(self._ask(self._stage(history), [run], self._is_metered(False)), [])
        return [run.experts[expert] for _, _, expert in calls]

    def _context(self, state: Any, index: int, ahead: int, explore: bool) -> Context:
        count = self.live.runs[explore] + index
        seed = self.seed, explore, count
        identify = self.live.histories[0].step.identify
        if identify and (name := identify(state)) is not None:
            count = name % 2**32 if isinstance(name, int) else zlib.crc32(ascii(name).encode())
        return Context(self.live.episodes + ahead + index, explore, seed, count * _GOLDEN % 1)

    def _is_metered(self, explore: bool) -> bool:
        """The plan alone keeps to the cost, unless there are calls that it did not foresee."""
        account = self.calibrator.account
        if explore or (account and account.strict):
            return True
        return any(history.roster.down.any() for history in self.live.histories)

    def _stage(self, history: History) -> Stage:
        return Stage(history, self.model, self.calibrator.advisors.get(history.step.name))

    def _play(self, states: Sequence[Any], explore: bool, ahead: int) -> Play:
        """All inputs go through a step together. ``ahead`` counts those that came before."""
        histories, account = self.live.histories, self.calibrator.account
        contexts = [self._context(state, at, ahead, explore) for at, state in enumerate(states)]
        self.live.runs[explore] += len(states)
        metered = self._is_metered(explore)
        frontiers = [[State(state)] for state in states]
        rounds: list[list[Round]] = [[] for _ in states]
        for history in histories:
            stage = self._stage(history)
            runs = {
                index: StepRun(history, frontier, contexts[index], history.roster.admit())
                for index, frontier in enumerate(frontiers)
                if frontier
            }
            if not runs:
                break
            for calls in self._ask(stage, list(runs.values()), metered):
                requests = [(run.states[at].value, run.experts[who]) for run, at, who in calls]
                replies = yield history.step, requests
                for (run, state, expert), reply in zip(calls, replies, strict=True):
                    run.hear(history, state, expert, reply)
            self._decide(stage, list(runs.values()), explore)
            carry = 1 if history is histories[-1] else history.step.carry
            for index, run in runs.items():
                # With a cost, a step asks only about its first state.
                frontiers[index] = run.outputs(history.step, carry)[: 1 if account else None]
                rounds[index].append(Round(run))
                run.context.spent += run.cost
        if account and metered:
            for context in contexts:
                account.charge(context.spent - context.debited, explore)
        return [
            Episode(uuid.uuid4().hex, frontier[0].value if frontier else None, tuple(own))
            for frontier, own in zip(frontiers, rounds, strict=True)
        ]

    def _ask(self, stage: Stage, runs: Sequence[StepRun], metered: bool) -> Iterator[list[Call]]:
        if self.calibrator.account is None:
            return ask_by_budget(stage, runs)
        limits = self.calibrator.limits(self.live.histories, stage.history)
        return ByPrice(stage, self.calibrator.account, limits, metered).ask(runs)

    def _decide(self, stage: Stage, runs: Sequence[StepRun], explore: bool) -> None:
        history, calibrated = stage.history, stage.advisor.cut if stage.advisor else None
        given = self.calibrator.cuts.get(history.step.name)
        cut = self.model.cut(history, given, calibrated) if isinstance(given, str) else given
        for run, belief in zip(runs, self.model.weigh(history, runs), strict=True):
            run.decide(belief, cut, history)
        if explore and self.live.has_feedback and not history.has_one_right_answer:
            for run in runs:
                _audition(history, run, cut)
        if not explore and history.step.name in self.fallback:
            rows = Candidates.join([run.rows for run in runs])
            followed = _fallbacks(history, rows, given == "f1")
            for run, span in spans(runs):
                run.follow(followed[span], cut)


def _audition(history: History, run: StepRun, cut: float | None) -> None:
    """Now and then, take the answer of the least known expert: only then can it earn a score."""
    expert = int(np.where(run.heard, history.scored, np.inf).argmin())
    if run.context.rng.random() < _AUDITIONS / (1 + history.scored[expert]):
        run.follow(np.where(run.rows.actions[:, expert] == UNASKED, -1, expert), cut)


def _fallbacks(history: History, rows: Candidates, f1: bool) -> Indices:
    """For each row, the best expert who answered if it is not covered; else −1.

    It is not, if no kernel on states finds a neighbour, or no kernel on candidates does.
    """
    mass = dependencies(history, rows, ["MD3"])["MD3"].mass[:, 1:].sum(axis=2)
    applies = np.vectorize(lambda one: one is not None, otypes=[bool])(rows.features[:, 1:])
    on_state = np.array([kernel.on == "state" for kernel in history.kernels[1:]], dtype=bool)
    uncovered = np.zeros(len(rows), dtype=bool)
    for kind in on_state, ~on_state:
        uncovered |= applies[:, kind].any(axis=1) & ~mass[:, kind].any(axis=1)
    asked = rows.actions != UNASKED
    best = np.where(asked, _merits(history.rows, f1), -1.0).argmax(axis=1)
    return np.where(uncovered & asked.any(axis=1) & bool(len(history)), best, -1)


def _merits(past: Candidates, f1: bool) -> Floats:
    """Each expert's mean worth, or its F1 where silence is wrong if there is something to find."""
    known, worth = ~np.isnan(past.worth), np.nan_to_num(past.worth)
    if not f1:
        return (worth.sum(axis=0) + 1) / (known.sum(axis=0) + 2)
    spoke, to_find = known & (past.actions > SILENT), np.nan_to_num(1 - past.outcomes[:, 1])
    return 2 * (worth * spoke).sum(axis=0) / (spoke.sum(axis=0) + to_find @ known + 1)
