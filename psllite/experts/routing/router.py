"""Train a router on a log, save it, and run it on recorded answers or on live functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np

from psllite._util.checks import check_choice, check_positive, checked_keywords
from psllite._util.diagnostics import warn
from psllite._util.progress import Progress, silent
from psllite.errors import DataError, OptionError
from psllite.experts.history.live import header_of
from psllite.experts.learners.base import Learner
from psllite.experts.learners.hedge import Hedge
from psllite.experts.routing.log import Question
from psllite.experts.routing.process import kernels_for, reward, routing_process
from psllite.experts.running.episode import Episode
from psllite.store import Store

_KEY, _VERSION = "routing", 1
_CHUNK = 500  # questions run at once
_FEWEST = 20  # questions with a gold answer


@dataclass(frozen=True)
class Prediction:
    """``asked`` is in order, and ``confidence`` is the chance that the answer is right."""

    answer: Any
    asked: list[str]
    confidence: float
    cost: float
    episode: Episode = field(repr=False, compare=False)


class Router:
    """Asks experts in turn until no more is worth its price. From `train` or `Router.open`."""

    def __init__(self, learner: Hedge, live: Iterable[str] = ()) -> None:
        self.learner, self._live = learner, set(live)

    @property
    def experts(self) -> list[str]:
        return list(self.learner.process.steps[0].experts)

    @checked_keywords
    def route(self, question: str | Question, *, group: str | None = None) -> Prediction:
        """Answer a text with live experts, or a `Question` from what it records."""
        if not isinstance(question, Question):
            question = Question(text=question, group=None if group is None else str(group))
        elif group is not None:
            raise OptionError("a Question has its own group")
        return self.route_many([question])[0]

    @checked_keywords
    def route_many(
        self, questions: Iterable[str | Question], *, progress: Progress = silent
    ) -> list[Prediction]:
        """`route` for each, and faster than one by one."""
        if isinstance(questions, str | Question):
            raise OptionError("route_many takes a list of questions; for one, use route")
        given = [one if isinstance(one, Question) else Question(text=one) for one in questions]
        if not self._live and given and not any(one.experts for one in given):
            raise OptionError("there is no one to ask: give Router.open the experts' functions")
        if unknown := {name for one in given for name in one.experts}.difference(self.experts):
            names = ", ".join(sorted(unknown))
            warn("unknown-expert", f"experts that the training log lacks are never asked: {names}")
        found: list[Prediction] = []
        for start in range(0, len(given), _CHUNK):
            episodes = self.learner.run_many(given[start : start + _CHUNK], explore=False)
            found += map(_prediction, episodes)
            progress("questions", len(found), len(given))
        return found

    def save(self, path: str | PathLike[str]) -> None:
        """Write a store with the history and the policy. It holds no code and no question."""
        store = self.learner.store.copy()
        store.metadata[_KEY] = {"version": _VERSION}
        store.save(path)

    @classmethod
    @checked_keywords
    def open(
        cls,
        path: str | PathLike[str],
        experts: Mapping[str, Callable[[Any], Any]] | None = None,
        *,
        timeout: float | None = None,
    ) -> Router:
        """``experts`` has a function of the text, plain or async, for names of the training log.

        One that is left out is asked only about a `Question` that records its answer.
        """
        store, functions = Store.open(path), dict(experts or {})
        if not isinstance(saved := store.metadata.get(_KEY), dict):
            raise DataError(f"{path} is a store, but not a trained router")
        if saved.get("version") != _VERSION:
            raise DataError(
                f"{path} holds a router in format {saved.get('version')}; upgrade psllite"
            )
        (step,) = header_of(store, required=True)["process"]
        for name, function in functions.items():
            check_choice("expert", name, step["experts"])
            if not callable(function):
                raise OptionError(f"the expert {name!r} must be a function, not {function!r:.60}")
        process = routing_process(step["experts"], step["kernels"], functions, {}, timeout)
        return cls(Hedge._resume(store, process), functions)

    def __repr__(self) -> str:
        return f"<Router over {', '.join(self.experts)}>"


@checked_keywords
def train(
    questions: Iterable[Question],
    *,
    cost: float,
    cap: float | None = None,
    progress: Progress = silent,
) -> Router:
    """A router that spends ``cost`` on a question on average, and at most ``cap``.

    The cap takes each call to cost no more than the dearest of that expert's in the log.
    """
    check_positive("cost", cost)
    given = checked(questions)
    name, price = min(mean_prices(given).items(), key=lambda item: item[1])
    if cost < price / 1.1:
        raise OptionError(
            f"a cost of {cost:g} buys no answer: the cheapest expert, {name!r}, costs {price:.3g} "
            "a question"
        )
    return Router(replayed(given, cap, progress, cost=cost))


def checked(questions: Iterable[Question]) -> list[Question]:
    given: list[Any] = [questions] if isinstance(questions, str | PathLike) else list(questions)
    if not all(isinstance(one, Question) for one in given):
        raise OptionError("expected Questions, as from read_log")
    if (count := sum(one.gold is not None and bool(one.experts) for one in given)) < _FEWEST:
        raise DataError(
            f'training needs {_FEWEST} questions with a "gold" answer and experts, and has {count}'
        )
    return given


def _costs(questions: Sequence[Question]) -> dict[str, list[float]]:
    costs: dict[str, list[float]] = {}
    for question in questions:
        for name, response in question.experts.items():
            costs.setdefault(name, []).append(response.cost or 0.0)
    return dict(sorted(costs.items()))


def mean_prices(questions: Sequence[Question]) -> dict[str, float]:
    return {name: float(np.mean(own)) for name, own in _costs(questions).items()}


def replayed(
    questions: Sequence[Question], cap: float | None, progress: Progress, cost: float
) -> Hedge:
    """A learner with the log as its history, in which everyone was asked."""
    costs = _costs(questions)
    dearest = {name: max(own) for name, own in costs.items()} if cap else {}
    process, store = routing_process(list(costs), kernels_for(questions), {}, dearest), Store()
    # A log may be sorted by subject, and a learner that looks back a little would fit the last.
    order = np.random.default_rng(0).permutation(len(questions)).tolist()
    reader = Hedge(process, live=store)
    for start in range(0, len(order), _CHUNK):
        for episode in reader.run_many([questions[at] for at in order[start : start + _CHUNK]]):
            Learner.learn(reader, episode, reward)  # the posterior is fitted once, below
        progress("questions", reader.episodes, len(order))
    return Hedge(process, live=store, cost=cost, cap=cap, cut=0.0)


def _prediction(episode: Episode) -> Prediction:
    asked = [name for _, name in episode.rounds[0].asked]
    return Prediction(episode.output, asked, episode.confidence, episode.cost, episode)
