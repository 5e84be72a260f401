"""Train a router on a log, save it, and run it on recorded answers or on live functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

from psllite._util.checks import check_callable, check_positive, checked_keywords
from psllite._util.diagnostics import warn
from psllite._util.formats import stored_version
from psllite._util.progress import Progress, silent
from psllite.errors import OptionError
from psllite.experts.history.live import header_of
from psllite.experts.learners.hedge import Hedge
from psllite.experts.routing.log import Question
from psllite.experts.routing.training import checked, routing_process, trained
from psllite.experts.running.episode import Episode
from psllite.store import Store

_KEY, _VERSION = "routing", 1
_CHUNK = 500  # questions run at once


@dataclass(frozen=True)
class Prediction:
    """``asked`` is in order, and ``confidence`` is the chance that the answer is right.

    ``id`` is what `Router.feedback` takes.
    """

    answer: Any
    asked: list[str]
    confidence: float
    cost: float
    episode: Episode = field(repr=False, compare=False)

    @property
    def id(self) -> str:
        return self.episode.id


class Router:
    """Asks experts in turn until no more is worth its price. From `train` or `Router.open`.

    Once it has had feedback, or while an expert is new, it spends a part of its money on exploring.
    Threads and async tasks may share it.
    """

    def __init__(self, learner: Hedge, live: Iterable[str] = ()) -> None:
        self.learner, self._live = learner, set(live)
        learner.store.metadata[_KEY] = {"version": _VERSION}

    @property
    def experts(self) -> list[str]:
        return list(self.learner.process.steps[0].experts)

    @checked_keywords
    def route(self, question: str | Question, *, group: str | None = None) -> Prediction:
        """Answer a text with live experts, or a `Question` from what it records."""
        return self.route_many([_as_question(question, group)])[0]

    @checked_keywords
    async def aroute(self, question: str | Question, *, group: str | None = None) -> Prediction:
        """`route` on the caller's event loop, which may have many questions under way at once."""
        given = _as_question(question, group)
        self._prepare([given])
        return _prediction(await self.learner.arun(given, explore=self._explores))

    @checked_keywords
    def route_many(
        self, questions: Iterable[str | Question], *, progress: Progress = silent
    ) -> list[Prediction]:
        """`route` for each, and faster than one by one."""
        if isinstance(questions, str | Question):
            raise OptionError("route_many takes a list of questions; for one, use route")
        given = [_as_question(question, None) for question in questions]
        self._prepare(given)
        found: list[Prediction] = []
        for start in range(0, len(given), _CHUNK):
            episodes = self.learner.run_many(given[start : start + _CHUNK], explore=self._explores)
            found += map(_prediction, episodes)
            progress("questions", len(found), len(given))
        return found

    @checked_keywords
    def would_ask(self, question: str | Question, *, group: str | None = None) -> list[str]:
        """Whom it would ask first, without asking. Any further call depends on that answer."""
        return self.learner.would_ask(_as_question(question, group))

    def feedback(self, id: str, reward: float) -> None:  # noqa: A002
        """Learn from a score, from 0 to 1, for the answer of the prediction with this id."""
        self.learner.feedback(id, reward)

    @property
    def _explores(self) -> bool:
        return bool(header_of(self.learner.store).get("feedback") or self.learner.newcomers)

    def _prepare(self, questions: Sequence[Question]) -> None:
        """Plan without the experts who cannot answer these questions."""
        recorded = {name for question in questions for name in question.experts}
        if questions and not (self._live or recorded):
            raise OptionError("there is no one to ask: give Router.open the experts' functions")
        if unknown := ", ".join(sorted(recorded.difference(self.experts))):
            warn(
                "unknown-expert", f"experts that the training log lacks are never asked: {unknown}"
            )
        if self._live:
            self.learner.exclude([] if recorded else set(self.experts) - self._live)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a store with the history and the policy. It holds no code and no question."""
        self.learner.save(path)

    @classmethod
    @checked_keywords
    def open(
        cls,
        path: str | PathLike[str],
        experts: Mapping[str, Callable[[Any], Any]] | None = None,
        *,
        timeout: float | None = None,
        prices: Mapping[str, float] | None = None,
        waiting: int = 10_000,
    ) -> Router:
        """``experts`` has a function of the text, plain or async, by name. Names may be new.

        An expert that is left out is asked only about a `Question` that records its answer.
        ``prices`` are for calls that report no cost; under a cap, a newcomer needs one. The last
        ``waiting`` predictions can get `feedback`.
        """
        store, functions = Store.open(path), dict(experts or {})
        stored_version(store.metadata.get(_KEY), path, "a trained router", newest=_VERSION)
        (step,) = header_of(store, required=True)["process"]
        for name, function in functions.items():
            check_callable(f"the expert {name!r}", function)
        names = list(dict.fromkeys([*step["experts"], *functions]))
        process = routing_process(names, step["kernels"], functions, prices or {}, timeout)
        learner = Hedge.from_store(
            store, process, waiting=waiting, forget=True, strict=bool(functions)
        )
        router = cls(learner, functions)
        router._prepare([])
        return router

    def __repr__(self) -> str:
        return f"<Router over {', '.join(self.experts)}>"


@checked_keywords
def train(
    questions: Iterable[Question],
    *,
    cost: float,
    cap: float | None = None,
    waiting: int = 10_000,
    progress: Progress = silent,
) -> Router:
    """A router that spends ``cost`` on a question on average, and at most ``cap``.

    The cap takes each call to cost no more than the dearest of that expert's in the log.
    """
    check_positive("cost", cost)
    given, table = checked(questions)
    price, name = min(zip(table.prices, table.experts, strict=True))
    if cost < price / 1.1:
        raise OptionError(
            f"a cost of {cost:g} buys no answer: the cheapest expert, {name!r}, costs {price:.3g} "
            "a question"
        )
    progress("questions", 0, len(given))
    learner = trained(given, table, cost=cost, cap=cap, waiting=waiting)
    progress("questions", len(given), len(given))
    return Router(learner)


def _as_question(question: str | Question, group: str | None) -> Question:
    if not isinstance(question, Question):
        return Question(text=question, group=None if group is None else str(group))
    if group is not None:
        raise OptionError("a Question has its own group")
    return question


def _prediction(episode: Episode) -> Prediction:
    asked = [name for _, name in episode.rounds[0].asked]
    return Prediction(episode.output, asked, episode.confidence, episode.cost, episode)
