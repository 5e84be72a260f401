"""Asking about a model: `Model.ask` and `Result.questions`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from psllite._util.checks import check_callable, check_choice, check_count
from psllite._util.diagnostics import collect
from psllite._util.progress import Progress
from psllite.asking import evidence
from psllite.asking.costly import CostlyCalls
from psllite.asking.evidence import HEURISTIC, PERSON, Tasting, facts_of
from psllite.asking.items import ItemQuestion, Items, Said
from psllite.asking.loop import Asking, Entry, Expert, Loop
from psllite.asking.ranking import Ranking
from psllite.errors import DataError, PSLError
from psllite.learning.options import METHODS
from psllite.store import Store

if TYPE_CHECKING:
    from psllite.answers.result import Result
    from psllite.model import Model

_SOLVES = ("infer", "decide", "marginals")
_FIRST_LEARNING, _LEARNING_GROWTH = 10, 1.5  # in questions
_ROUGH_TOLERANCE = 1e-3  # between questions, which halves the longest waits
_MOST_TIED = 500  # targets in a component, beyond which a 0/1 solve may keep a person waiting


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Those of `Model.ask` that are about the model. ``grounding`` is passed on as keywords."""

    solve: str
    learn: str | None
    heuristic: Expert | None
    describe: Callable[[tuple[Any, ...]], str] | None
    time_limit: float | None
    grounding: dict[str, Any]
    progress: Progress

    def __post_init__(self) -> None:
        check_choice("solve", self.solve, _SOLVES)
        for name in ("heuristic", "describe"):
            if getattr(self, name) is not None:
                check_callable(name, getattr(self, name))
        if self.learn is not None:  # now, and not after ten answers
            check_choice("learning method", self.learn, METHODS)


def next_questions(result: Result, predicate: str, count: int, seed: int) -> list[ItemQuestion]:
    check_count("n", count, 0)
    check_count("seed", seed, 0)
    items = Items.of(result.potentials, predicate)
    if not len(items):
        return []
    chosen = Ranking(result, items, seed).best(result, count, evidence.answered_in(result, items))
    values = result.solution.values[items.columns]
    return [
        ItemQuestion.about(items, item, values, result=result, number=number)
        for number, item in enumerate(chosen, 1)
    ]


def ask(
    model: Model, store: Store, predicate: str, asking: Asking, options: ModelOptions
) -> Result:
    return _ModelLoop(model, store, predicate, asking, options).answer()


def _solve_between_questions(model: Model, store: Store, options: ModelOptions) -> str:
    """Where many targets are tied together, soft values stand in until the last answer."""
    if options.solve != "infer":
        with suppress(PSLError), collect(hold=True):  # negative weights have no soft answer
            soft = model.infer(store, time_limit=options.time_limit, **options.grounding)
            sizes = np.bincount(soft.potentials.components, minlength=1)
            if soft.status == "optimal" and sizes.max() > _MOST_TIED:
                return "infer"
    return options.solve


class _ModelLoop(Loop):
    def __init__(
        self, model: Model, store: Store, predicate: str, asking: Asking, options: ModelOptions
    ) -> None:
        self._model, self._options, self._seed = model, options, asking.seed
        self._solving = _solve_between_questions(model, store, options)
        # The user's own rules first, so that their warnings come once, and as they are.
        self.result = self._solve(model, store)
        if self.result.status == "infeasible":
            self.result._require_values("ask about")
        items = Items.of(self.result.potentials, predicate)
        if not len(items):
            raise DataError(f"{items.name} has no targets to ask about")
        self._store = evidence.with_room(self.result, items)
        super().__init__(items, asking)
        self._tasting: Tasting | None = None
        if options.heuristic is not None:
            self._tasting = self._hear(options.heuristic)
        self._start({})

    def answer(self) -> Result:
        """Ask, and then solve as the user wished, with weights learned from all that was said."""
        self.run()
        self._learn_from(len(self.log.asked()))
        result = self.result
        if self._solving == "infer":  # so far it was rough, or stood in for a 0/1 answer
            model = type(self._model)(result.rules, functions=self._model.functions)
            with collect(hold=True):
                result = self._solve(model, result.potentials.given_store, is_last=True)
        # The loop's solves keep quiet, but what falls short in the last one must be said.
        return result if result.status == "optimal" else result._warned()

    def _learn_from(self, count: int) -> None:
        """Take the weights that the answers to the first so many questions teach."""
        said = self.said
        lessons = {item: said[item] for item in self.log.asked()[:count]}
        if self._options.learn is not None and lessons != self._lessons:
            self._start(lessons)
            self._move_to(said)

    def _start(self, lessons: Said) -> None:
        """Solve afresh, with the weights that the ``lessons`` teach, and with those as given."""
        self.said = self._lessons = lessons
        items = self.items
        rules = [*self._model.rules, *evidence.rules_for(items.name, len(items.atoms[0]), PERSON)]
        if self._tasting is not None:
            rules += self._tasting.rules(self.log)
        model = type(self._model)(rules, functions=self._model.functions)
        with collect(hold=True):
            if self._options.learn is not None:
                model = self._learned(model, self._options.learn, lessons)
            self.result = self._solve(model, self._store_with(lessons))
        self._ranking = Ranking(self.result, items, self._seed)

    def _assume(self, said: Said) -> object:
        new, old = said.items() - self.said.items(), self.said.items() - said.items()
        observe, remove = (facts_of(self.items, dict(some), PERSON) for some in (new, old))
        if not (observe or remove):
            return None
        with collect(hold=True):
            result = self.result.update(observe=observe, remove=remove)
        if result.status == "infeasible":
            return result.conflict()
        self.result = result
        return None

    def _catch_up(self) -> None:
        super()._catch_up()
        # Learning is slow, so it takes the answers in steps that grow.
        count, step = 0, _FIRST_LEARNING
        while step <= self.log.questions:
            count, step = step, int(step * _LEARNING_GROWTH)
        self._learn_from(count)
        if self._tasting is not None:
            weight = self._tasting.weight(self.log)
            if weight != self.result.rules[-1].weight:
                with collect(hold=True):
                    self.result = self.result.update(weights={-2: weight, -1: weight})

    def _next(self) -> Entry | None:
        if self._tasting is not None:
            item = self._tasting.taste(self.log, self._seed)
            if item is not None:
                return Entry(item, None, "tasted")
        best = self._ranking.best(self.result, 1, self.said)
        return Entry(best[0]) if best else None

    def _question(self, item: int, **more: Any) -> ItemQuestion:
        describe, items = self._options.describe, self.items
        more["heuristic"] = self._tasting and self._tasting.opinions.get(item)
        more["description"] = describe and describe(items.items[item])
        values = self.result.solution.values[items.columns]
        return ItemQuestion.about(items, item, values, result=self.result, **more)

    def _store_with(self, said: Said) -> Store:
        store = self._store.copy()
        for name, rows in facts_of(self.items, said, PERSON).items():
            store.observe(name, rows)
        return store

    def _learned(self, model: Model, method: str, lessons: Said) -> Model:
        """EM is given all the answers. The others are given half, and must predict the rest."""
        items = self.items
        known = [item for item, option in lessons.items() if option is not None]
        hidden = [] if method == "em" else known[::2]
        if method != "em" and not hidden:
            return model
        store = self._store_with({item: lessons[item] for item in set(known) - set(hidden)})
        for relation in list(store.relations.values()):
            store.clear(relation.name, "truth")  # the user's is for scoring
        for item in hidden:
            for option in items.options(item) if items.is_choice else [True]:
                is_true = option == lessons[item]
                store.set(items.name, items.atom(item, option), float(is_true), "truth")
        return model.learn(store, method=method, seed=self._seed, **self._options.grounding)

    def _solve(self, model: Model, store: Store, is_last: bool = False) -> Result:
        options = self._options
        solve = options.solve if is_last else self._solving
        more: dict[str, Any] = {"time_limit": options.time_limit, "progress": options.progress}
        if solve != "infer":
            more["seed"] = self._seed
        elif not is_last:
            more["tolerance"] = _ROUGH_TOLERANCE
        result: Result = getattr(model, solve)(store, **options.grounding, **more)
        return result

    def _hear(self, heuristic: Expert) -> Tasting:
        """Have the heuristic answer every item, and put that in the store."""
        items = self.items

        def call(item: int) -> Any:
            reply = heuristic(self._question(item, number=item + 1))
            return items.option_named(item, reply, "the heuristic's")

        subjects = [(*items.items[item], *items.options(item)) for item in range(len(items))]
        calls = CostlyCalls(self.asking.answers, self._options.progress)
        replies = calls.replies("the heuristic", heuristic, subjects, call)
        opinions = {item: reply for item, reply in enumerate(replies) if reply is not None}
        for name, rows in facts_of(items, opinions, HEURISTIC).items():
            self._store.observe(name, rows)
        return Tasting(items, opinions, self._model.rules, self._options.solve != "infer")
