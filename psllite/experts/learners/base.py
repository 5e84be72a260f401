"""What every learner offers: running the process, taking rewards, saving and resuming."""

from __future__ import annotations

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from inspect import signature
from typing import Any, Self

import numpy as np

from psllite._util.checks import (
    check_callable,
    check_choice,
    check_count,
    check_range,
    checked_keywords,
)
from psllite._util.progress import Progress, silent
from psllite.errors import OptionError
from psllite.experts.history.live import LiveHistory, header_of
from psllite.experts.learners.runner import Play, Runner
from psllite.experts.learners.trust import TrustModel
from psllite.experts.process import Process, Step
from psllite.experts.running.calls import Request, acall_all, call_all
from psllite.experts.running.episode import Episode
from psllite.experts.running.rewards import Lesson, Reward, Waiting, assess
from psllite.experts.running.step_run import Trust
from psllite.experts.running.voting import Cut, cuts_by_step
from psllite.experts.sequential.calibrator import Calibrator
from psllite.store import Store

_WAITING = "experts waiting"  # a key of a saved store's metadata
_SAVING = threading.Lock()  # so that an older snapshot never replaces a newer one


class Learner(ABC):
    """Learns whom to ask about each input, and whose answer to believe. Threads may share it.

    With ``live``, the history is kept in that store as the learner runs, and what the caller
    changes there counts from the next episode on. ``store`` does the same with a copy.

    Neighbourhoods reach over the last ``window`` candidates of a step. With ``forget``, older
    ones leave the store too, which bounds its size. The last ``waiting`` candidates can get
    `feedback`. While exploring, each expert is asked with a chance of at least ``p_min`` (by
    default 0.1 / the step's experts).

    Without a ``cut``, silence competes as any action does. With one, the best other action is
    taken if its Q is above the cut: a number, or learned for the most ``"reward"`` or the best
    ``"f1"``. A dict gives a cut for each step that it names.

    In the steps that ``fallback`` names, a candidate that the history does not cover gets the
    answer of the best single expert who was asked, except while exploring.
    """

    _calibration: Mapping[str, Any] = {}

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
        waiting: int = 10_000,
        forget: bool = False,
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
        check_count("waiting", waiting, 0)
        if p_min is not None:
            check_range("p_min", p_min, 0, _most_p_min(process))
        steps = [step.name for step in process.steps]
        fallback = [fallback] if isinstance(fallback, str) else list(fallback)
        for name in fallback:
            check_choice("step", name, steps)
        if live is not None and (store is not None or forget):
            raise OptionError("live works in your own store, so it goes without store and forget")
        if not isinstance(given := store if live is None else live, Store | None):
            raise OptionError(f"store and live take a Store, not {type(given).__name__}")
        live = (Store() if store is None else store.copy()) if live is None else live
        self.process, cuts = process, cuts_by_step(steps, cut)
        self._settings: dict[str, Any] = {
            "seed": int(seed),
            "window": int(window),
            "p_min": None if p_min is None else float(p_min),
            "cut": cuts,
            "fallback": fallback,
            "waiting": int(waiting),
            "forget": bool(forget),
            **self._calibration,
        }
        with live.lock:
            self._live = LiveHistory(process, live, int(window))
            same_kind = self._live.learner.get("kind") == type(self).__name__
            saved = self._live.learner if same_kind else {}
            self._model = self._trust_model(saved)
            self._calibrator = Calibrator(self._calibration, cuts)
            self._runner = Runner(self._live, self._model, self._calibrator, fallback, seed)
            self._resume(saved)
            self._waiting = Waiting(waiting, live.metadata.pop(_WAITING, {}))
            self._live.attach()
            self._publish()

    @abstractmethod
    def _trust_model(self, saved: Mapping[str, Any]) -> TrustModel:
        """Add to the settings. ``saved`` is what a learner of this kind left in the store."""

    def _resume(self, saved: Mapping[str, Any]) -> None:  # noqa: B027
        """Take up or refit what is learned in batches."""

    @checked_keywords
    def run(self, state: Any, *, explore: bool = True) -> Episode:
        """Run the process on one input. Without ``explore``, the most trusted are asked."""
        return self.run_many([state], explore=explore)[0]

    @checked_keywords
    def run_many(self, states: Iterable[Any], *, explore: bool = True) -> list[Episode]:
        """`run` on several inputs, a step at a time, which is faster than one by one."""
        return self._drive(self._play(list(states), explore, wait=True))

    def predict(self, state: Any) -> Any:
        """The output for one input, without exploring."""
        return self._drive(self._play([state], explore=False, wait=False))[0].output

    @checked_keywords
    async def arun(self, state: Any, *, explore: bool = True) -> Episode:
        """`run` on the caller's event loop, which may have many inputs under way at once."""
        play = self._play([state], explore, wait=True)
        turn = self._advance(play, None)
        while not isinstance(turn, list):
            turn = self._advance(play, await acall_all(*turn, self.process.workers))
        return turn[0]

    def would_ask(self, state: Any) -> list[str]:
        """Whom `predict` would call first about this input. No one is called."""
        with self._editing():
            self._keep_up()
            return self._runner.first_calls(state)

    def exclude(self, experts: Collection[str]) -> None:
        """Plan and run without these experts, until the next call. Their history is kept."""
        with self._live.store.lock:
            for history in self._live.histories:
                history.roster.absent = np.array([name in experts for name in history.experts])
            self._keep_up()

    @property
    def newcomers(self) -> list[str]:
        """The experts that joined after the history began, and whose worth is not known yet."""
        with self._live.store.lock:
            histories = self._live.histories
            return [one.experts[at] for one in histories for at in one.newcomers.nonzero()[0]]

    def _drive(self, play: Play) -> list[Episode]:
        turn = self._advance(play, None)
        while not isinstance(turn, list):
            turn = self._advance(play, call_all(*turn, self.process.workers))
        return turn

    def _advance(self, play: Play, replies: Any) -> tuple[Step, list[Request]] | list[Episode]:
        """The next step and its requests, or the episodes once they are complete."""
        with self._live.store.lock:
            self._live.refresh()
            try:
                return play.send(replies)
            except StopIteration as end:
                self._publish()
                return end.value

    def _play(self, states: list[Any], explore: bool, wait: bool) -> Play:
        self._keep_up()
        episodes = yield from self._runner.play(states, explore)
        for episode in episodes:
            episode._maker = self._signature()
            if wait and self._waiting.size:
                runs = [part._run for part in episode.rounds]
                self._waiting.add(episode.id, self._live.histories, runs)
        return episodes

    def learn(self, episode: Episode, reward: Reward | None) -> None:
        """Add an episode to the history, once, at any time after it was run.

        ``reward(proposal)`` says how right an action was, from 0 to 1, or None if that is not
        known. Such an action inherits what the next step earned on its result.
        """
        self._learn(episode, reward)
        self._after_learning()

    def _learn(self, episode: Episode, reward: Reward | None) -> None:
        if not isinstance(episode, Episode) or episode._maker != self._signature():
            raise OptionError("learn needs an Episode that a learner of this kind and process ran")
        if reward is not None:
            check_callable("reward", reward)
        runs = [part._run for part in episode.rounds]
        learned_cuts = [name for name, cut in self._settings["cut"].items() if isinstance(cut, str)]
        lessons = assess(runs, reward, self.process.look_ahead, learned_cuts)
        with self._editing():
            if episode._learned:
                raise OptionError("this episode has been learned from already")
            self._waiting.check_open(episode.id)
            self._absorb(episode.id, lessons, [run.trust for run in runs])
            episode._learned = True

    def feedback(self, id: str, reward: float) -> None:  # noqa: A002
        """Learn from a score, from 0 to 1, for the output of the episode with this id.

        It may come once, in any order, and after `save` and `open`.
        """
        check_range("the reward", bool(reward) if isinstance(reward, np.bool_) else reward, 0, 1)
        with self._editing():
            histories = self._live.histories
            lessons = self._waiting.lessons(id, histories, float(reward))
            self._absorb(id, lessons, [None] * len(lessons))
            self._live.has_feedback = True
        self._after_learning()

    def _absorb(self, name: str, lessons: list[Lesson], trusts: Sequence[Trust | None]) -> None:
        self._live.add([one.rows for one in lessons], [one.costs[None] for one in lessons])
        self._waiting.close(name)
        for history, lesson, trust in zip(self._live.histories, lessons, trusts, strict=False):
            if not np.isnan(lesson.rows.worth).all():
                self._model.update(history, lesson, trust)
        if self._settings["forget"]:
            self._live.forget()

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
        size = self._model.batch(len(pairs))
        for start in range(0, len(pairs), size):
            states, rewards = zip(*pairs[start : start + size], strict=True)
            episodes = self._drive(self._play(list(states), explore=True, wait=False))
            for episode, reward in zip(episodes, rewards, strict=True):
                self._learn(episode, reward)
            self._after_learning(ends_batch=size > 1 or start + size >= len(pairs))
            progress("episodes", start + len(states), len(pairs))
        return self

    def _keep_up(self) -> None:  # noqa: B027
        """Called before an input is run."""

    def _after_learning(self, ends_batch: bool = False) -> None:  # noqa: B027
        """Called without the lock."""

    @property
    def episodes(self) -> int:
        """How many episodes have been learned from."""
        return self._live.episodes

    @property
    def store(self) -> Store:
        """Where the history and this learner's state are kept."""
        return self._live.store

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `store` and the waiting episodes, but no code. A kill leaves the old file whole."""
        with _SAVING:
            with self._editing():
                self._publish()
                snapshot, waiting = self.store.copy(), dict(self._waiting.entries)
            if waiting:
                snapshot.metadata[_WAITING] = waiting
            snapshot.save(path)

    @classmethod
    def open(cls, path: str | os.PathLike[str], process: Process) -> Self:
        """Resume a saved learner. The process may have gained or lost experts.

        From another kind of learner, only the history is taken.
        """
        return cls.from_store(Store.open(path), process)

    @classmethod
    def from_store(cls, store: Store, process: Process, **options: Any) -> Self:
        """`open`, for a store that has been read. ``options`` replace the saved ones."""
        saved = header_of(store, required=True)["learner"]
        settings = cls._revive(saved["settings"]) if saved["kind"] == cls.__name__ else {}
        if settings.get("p_min"):  # there may be more experts now
            settings = {**settings, "p_min": min(settings["p_min"], _most_p_min(process))}
        return cls(process, store=store, **settings | options)

    @classmethod
    def _revive(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Keyword arguments from saved settings."""
        return settings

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
        description = {"kind": type(self).__name__, "settings": self._settings}
        calibration = self._calibrator.plain(self._model.fitted_at)
        self._live.publish({**description, "state": self._model.state(), **calibration})

    def _signature(self) -> object:
        return type(self).__name__, self._settings.get("rung"), self._live.shape


def _most_p_min(process: Process) -> float:
    return 1 / max(len(step.experts) for step in process.steps)
