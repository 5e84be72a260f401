"""What every learner shares: running the process, taking rewards, saving and resuming."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from inspect import signature
from typing import Any, Self

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.checks import (
    check_callable,
    check_choice,
    check_count,
    check_range,
    checked_keywords,
)
from psllite._util.progress import Progress, silent
from psllite.errors import OptionError
from psllite.experts.history.candidates import Candidates
from psllite.experts.history.coverage import fallbacks
from psllite.experts.history.live import LiveHistory, header_of
from psllite.experts.history.window import History
from psllite.experts.process import Process
from psllite.experts.running import sampling
from psllite.experts.running.calls import Response, call_all
from psllite.experts.running.episode import Episode, Round
from psllite.experts.running.rewards import Reward, assess
from psllite.experts.running.step_run import Belief, State, StepRun, Trust, spans
from psllite.experts.running.voting import Cut, cuts_by_step, learn_cut
from psllite.store import Store

_EXPLORATION = 0.1  # the default p_min of all experts together
_FAILURE_MEMORY = 0.9


class Learner(ABC):
    """Learns whom to ask about each input, and whose answer to believe.

    With ``live``, the history is kept in that store as the learner runs, and what the caller
    changes there counts from the next episode on. ``store`` does the same with a copy.

    Neighbourhoods reach over the last ``window`` candidates of a step. While exploring, each
    expert is asked with a chance of at least ``p_min`` (by default 0.1 / the step's experts).

    Without a ``cut``, silence competes as any action does. With one, the best other action is
    taken if its Q is above the cut: a number, or learned for the most ``"reward"`` or the best
    ``"f1"``. A dict gives a cut for each step that it names.

    In the steps that ``fallback`` names, a candidate that the history does not cover gets the
    answer of the best single expert who was asked, except while exploring.
    """

    def __init__(
        self,
        process: Process,
        *,
        store: Store | None = None,
        live: Store | None = None,
        seed: int = 0,
        window: int = 10_000,
        p_min: float | None = None,
        cut: Cut | Mapping[str, Cut] = None,
        fallback: Sequence[str] = (),
        **unknown: object,
    ) -> None:
        for name in unknown:
            kinds = (kind for kind in type(self).__mro__ if issubclass(kind, Learner))
            known = {one for kind in kinds for one in signature(kind).parameters}
            check_choice("option", name, sorted(known - {"options", "unknown"}))
        if not isinstance(process, Process):
            raise OptionError(f"expected a Process, not {type(process).__name__}")
        check_count("seed", seed, 0)
        check_count("window", window)
        if p_min is not None:
            check_range("p_min", p_min, 0, 1 / max(len(step.experts) for step in process.steps))
        self.process = process
        self._seed, self._p_min = int(seed), None if p_min is None else float(p_min)
        self._cuts = cuts_by_step([step.name for step in process.steps], cut)
        self._settings: dict[str, Any] = {
            "seed": self._seed,
            "window": int(window),
            "p_min": self._p_min,
            "cut": self._cuts,
        }
        self._fallback = [fallback] if isinstance(fallback, str) else list(fallback)
        for name in self._fallback:
            check_choice("step", name, [step.name for step in process.steps])
            self._settings["fallback"] = self._fallback
        self._shared = live is not None
        kept = _home(store, live)
        with kept.lock:
            self._live = LiveHistory(process, kept, int(window))
            self._histories = self._live.histories
            self._prepare()
            self._live.attach()
            self._publish()

    @checked_keywords
    def run(self, state: Any, *, explore: bool = True) -> Episode:
        """Run the process on one input. Without ``explore``, the most trusted are asked."""
        return self.run_many([state], explore=explore)[0]

    def predict(self, state: Any) -> Any:
        """The output for one input, without exploring."""
        return self.run(state, explore=False).output

    @checked_keywords
    def run_many(self, states: Iterable[Any], *, explore: bool = True) -> list[Episode]:
        """`run` on several inputs, a step at a time, which is faster than one by one."""
        return self._run_all(list(states), explore)

    def _run_all(self, states: list[Any], explore: bool, ahead: int = 0) -> list[Episode]:
        """``ahead`` counts the inputs that came before these in one call."""
        frontiers = [[State(state)] for state in states]
        with self._live.store.lock:
            self._live.refresh()
        rngs = [
            np.random.default_rng([self._seed, explore, self._live.runs[explore] + index])
            for index in range(len(frontiers))
        ]
        rounds: list[list[Round]] = [[] for _ in frontiers]
        for history in self._histories:
            going = [index for index, frontier in enumerate(frontiers) if frontier]
            if not going:
                break
            first, spent = self.episodes + ahead, [sum(one.cost for one in own) for own in rounds]
            runs = [StepRun(history, frontiers[at], first + at, spent[at]) for at in going]
            self._ask(history, runs, [rngs[at] for at in going], explore)
            self._decide(history, runs, explore)
            carry = 1 if history is self._histories[-1] else history.step.carry
            for index, run in zip(going, runs, strict=True):
                frontiers[index] = run.outputs(history.step, carry)
                rounds[index].append(Round(run))
        with self._editing():
            self._live.runs[explore] += len(frontiers)
        return [
            Episode(frontier[0].value if frontier else None, tuple(own), self._signature())
            for frontier, own in zip(frontiers, rounds, strict=True)
        ]

    def learn(self, episode: Episode, reward: Reward | None) -> None:
        """Add an episode to the history, once, at any time after it was run.

        ``reward(proposal)`` says how right an action was, from 0 to 1, or None if that is not
        known. Such an action inherits what the next step earned on its result.
        """
        if not isinstance(episode, Episode) or episode._maker != self._signature():
            raise OptionError("learn needs an Episode that a learner of this kind and process ran")
        if episode._learned:
            raise OptionError("this episode has been learned from already")
        if reward is not None:
            check_callable("reward", reward)
        runs = [part._run for part in episode.rounds]
        learned_cuts = [name for name, cut in self._cuts.items() if isinstance(cut, str)]
        by_step = assess(runs, reward, self.process.look_ahead, learned_cuts)
        with self._editing():
            self._live.add(by_step, [run.costs for run in runs])
            episode._learned = True
            for run, rows in zip(runs, by_step, strict=True):
                success = self._live.success[run.name]
                failed = {failure.expert for failure in run.failures}
                for _, expert in run.pairs:
                    answered = run.experts[expert] not in failed
                    success[expert] += (1 - _FAILURE_MEMORY) * (answered - success[expert])
                self._update(run, rows)

    @checked_keywords
    def fit(
        self, examples: Iterable[tuple[Any, Reward | None]], *, progress: Progress = silent
    ) -> Self:
        """Run and learn from each ``(input, reward)`` in order, within the budgets."""
        pairs = list(examples)
        for number, pair in enumerate(pairs, 1):
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise OptionError(f"example {number}: expected a pair (input, reward function)")
            if pair[1] is not None:
                check_callable(f"example {number}: the reward", pair[1])
        self._fit(pairs, progress)
        return self

    @property
    def episodes(self) -> int:
        """How many episodes the history holds."""
        return self._live.episodes

    @property
    def store(self) -> Store:
        """The ``live`` store, or else a snapshot of all history and of this learner."""
        return self._live.store if self._shared else self._live.store.copy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `store`. It holds no code: `open` takes the process again."""
        with self._live.store.lock:
            self._live.refresh()
            self._publish()
            self._live.store.save(path)

    @classmethod
    def open(cls, path: str | os.PathLike[str], process: Process) -> Self:
        """Resume a saved learner. From another kind of learner, only the history is taken."""
        return cls._resume(Store.open(path), process)

    @classmethod
    def _resume(cls, store: Store, process: Process) -> Self:
        saved = header_of(store, required=True)["learner"]
        settings = cls._revive(saved["settings"]) if saved["kind"] == cls.__name__ else {}
        return cls(process, store=store, **settings)

    def __repr__(self) -> str:
        steps = ", ".join(step.name for step in self.process.steps)
        return f"<{type(self).__name__} over {steps}: {self.episodes:,} episodes>"

    @contextmanager
    def _editing(self) -> Iterator[None]:
        """A change that readers of the store see whole, with the metadata to match."""
        with self._live.store.lock:
            self._live.refresh()
            try:
                yield
            finally:
                self._publish()

    def _publish(self) -> None:
        self._live.publish(self._description())

    def _description(self) -> dict[str, Any]:
        return {"kind": type(self).__name__, "settings": self._settings, "state": self._state()}

    def _ask(
        self,
        history: History,
        runs: list[StepRun],
        rngs: list[np.random.Generator],
        explore: bool,
    ) -> None:
        """One step for several episodes: draw pairs, and ask them."""
        rationed = [run for run in runs if self._budget(history, run) is not None]
        for run in rationed:
            run.preview(history)
        self._assign_trust(history, rationed)
        drawn = [self._draw(history, *both, explore) for both in zip(runs, rngs, strict=True)]
        self._call(history, runs, drawn)
        self._record(history, runs)

    def _decide(self, history: History, runs: Sequence[StepRun], explore: bool) -> None:
        cut, name = self._cut(history), history.step.name
        for run, belief in zip(runs, self._weigh(history, runs), strict=True):
            run.decide(belief, cut, history.dependence)
        if name in self._fallback and not explore:
            rows = Candidates.join([run.rows for run in runs])
            followed = fallbacks(history, rows, self._cuts.get(name) == "f1")
            for run, span in spans(runs):
                run.follow(followed[span], cut)

    def _call(
        self, history: History, runs: Sequence[StepRun], pairs: Sequence[list[tuple[int, int]]]
    ) -> None:
        calls = [(run, *pair) for run, own in zip(runs, pairs, strict=True) for pair in own]
        requests = [(run.states[state].value, run.experts[expert]) for run, state, expert in calls]
        replies = call_all(history.step, requests, self.process.workers)
        name, prices = history.step.name, self._live.prices
        for (_, _, expert), reply in zip(calls, replies, strict=True):
            if isinstance(reply, Response) and reply.cost is not None:
                prices.note(name, expert, reply.cost)
        expected = prices.expected(name).tolist()
        for (run, state, expert), reply in zip(calls, replies, strict=True):
            run.hear(state, expert, reply, expected[expert])

    def _record(self, history: History, runs: Sequence[StepRun]) -> None:
        self._assign_trust(history, [run for run in runs if run.record(history)])

    def _assign_trust(self, history: History, runs: Sequence[StepRun]) -> None:
        if runs:
            trust = self._trust_now(history, Candidates.join([run.rows for run in runs]))
            for run, rows in spans(runs):
                run.trust = trust[rows]

    def _trust_now(self, history: History, rows: Candidates) -> Trust:
        return self._trust(history, rows)

    def _budget(self, history: History, run: StepRun) -> int | None:
        """None if every pair can be asked."""
        budget = history.step.budget
        return budget if budget and budget < len(run.states) * len(history.experts) else None

    def _draw(
        self, history: History, run: StepRun, rng: np.random.Generator, explore: bool
    ) -> list[tuple[int, int]]:
        budget = self._budget(history, run)
        if budget is None:
            run.chances = np.ones((len(run.states), len(history.experts)))
            run.shares = sampling.proportional(run.chances)
            asked = run.chances > 0
        else:
            run.shares = self._shares(history, run, budget, rng if explore else None)
            run.chances = sampling.inclusion(run.shares, budget)
            asked = sampling.draw(run.chances, rng)
        return [(state, expert) for state, expert in np.argwhere(asked).tolist()]

    def _shares(
        self, history: History, run: StepRun, budget: int, rng: np.random.Generator | None
    ) -> Floats:
        """P(state, e). There is a generator only while exploring."""
        weights, bonus = run.trust.weights, run.trust.bonus
        if rng is not None and bonus is not None:
            weights = weights + bonus
        means = self._summed(run, weights) / np.bincount(run.owners)[:, None]
        shares = sampling.greedy(means, budget, rng)
        return shares if rng is None else sampling.with_floor(shares, self._floor(history))

    def _summed(self, run: StepRun, weights: Floats) -> Floats:
        """Σ_d w(e, d) for each state, less for an expert whose latest calls failed."""
        sums = np.zeros((len(run.states), len(run.experts)))
        np.add.at(sums, run.owners, weights)
        return sums * self._live.success[run.name]

    def _floor(self, history: History) -> float:
        return _EXPLORATION / len(history.experts) if self._p_min is None else self._p_min

    def _cut(self, history: History) -> float | None:
        cut = self._cuts.get(history.step.name)
        if isinstance(cut, str):
            return learn_cut(history.column("lead"), history.column("outcomes"), cut)
        return cut

    def _signature(self) -> object:
        return type(self).__name__, self._live.shape

    def _saved(self) -> dict[str, Any] | None:
        """The settings and state that a learner of this kind left in the given store."""
        saved = self._live.learner
        return saved if saved and saved["kind"] == type(self).__name__ else None

    # A learner supplies `_trust`, and any of the methods after it.

    @abstractmethod
    def _trust(self, history: History, rows: Candidates) -> Trust:
        """w(e, d) before asking."""

    def _prepare(self) -> None:  # noqa: B027
        """Check the options against the process, add them to the settings, and resume."""

    def _weigh(self, history: History, runs: Sequence[StepRun]) -> list[Belief]:
        """The weight of each answer."""
        return [Belief(run.trust.weights) for run in runs]

    def _update(self, run: StepRun, rows: Candidates) -> None:  # noqa: B027
        """Learn from one step's rewards, which the history already holds."""

    def _fit(self, examples: list[tuple[Any, Reward | None]], progress: Progress) -> None:
        for done, (state, reward) in enumerate(examples, 1):
            self.learn(self.run(state), reward)
            progress("episodes", done, len(examples))

    def _state(self) -> Any:
        """What resuming needs besides the history and the settings, as JSON values."""
        return None

    @classmethod
    def _revive(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Keyword arguments from saved settings."""
        return settings


def _home(store: Store | None, live: Store | None) -> Store:
    """Where the history is kept."""
    for name, given in ("store", store), ("live", live):
        if given is not None and not isinstance(given, Store):
            raise OptionError(f"{name} must be a Store, not {type(given).__name__}")
    if live is None:
        return Store() if store is None else store.copy()
    if store is not None:
        raise OptionError("give live, to work in that store, or store, to work in a copy; not both")
    return live
