"""The one loop for items: choose, ask, check the answer, keep it, and catch up."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from psllite._util.checks import check_callable, check_count
from psllite.asking.items import ItemQuestion, Items, Said, named
from psllite.asking.journal import QUESTIONS, Journal, Line, Source
from psllite.asking.replies import Reply, go_over
from psllite.errors import DataError, OptionError

Expert = Callable[[ItemQuestion], Any]

_FOLDS = 5


class Entry(NamedTuple):
    item: int
    option: Any = None  # None for a skip, or while the item has not been asked about
    source: Source = "asked"


class ItemLog(Journal[Entry]):
    subject, place_fields = "items", ("item",)

    def __init__(self, items: Items) -> None:
        super().__init__({"version": 3, "predicate": items.name})
        self._items = items

    def said(self) -> Said:
        """A later answer replaces an earlier one about the same item."""
        return {entry.item: entry.option for entry in self.entries}

    def asked(self) -> list[int]:
        return [entry.item for entry in self.entries if entry.source in QUESTIONS]

    def _line(self, answer: Entry) -> Line:
        item = self._items.items[answer.item]
        return {"item": item, "source": answer.source, "answer": answer.option}

    def _parsed(self, line: Line) -> Entry | None:
        reply, source = line["answer"], line.get("source", "asked")
        if source not in (*QUESTIONS, "changed") or not isinstance(line["item"], list):
            raise ValueError
        if (item := self._items.find(line["item"])) is None:
            return None
        return Entry(item, self._items.option_named(item, reply, f"{self.path}: the saved"), source)

    def _check_header(self, header: Line) -> None:
        about = header.get("predicate", "the words of a text")
        if str(about).upper() != self._items.name.upper():
            raise DataError(
                f"{self.path}: these answers are about {about}, not {self._items.name}; "
                "name another file"
            )


@dataclass(frozen=True, kw_only=True)
class Asking:
    """Who is asked, how much, and where the answers are kept."""

    expert: Expert
    budget: int | None = None
    seed: int = 0
    answers: str | os.PathLike[str] | None = None
    review: bool = False

    def __post_init__(self) -> None:
        check_callable("expert", self.expert)
        check_count("seed", self.seed, 0)
        if self.budget is not None:
            check_count("budget", self.budget, 0)
        if self.review and self.answers is None:
            raise OptionError("a review needs the file of answers")
        if self.review and not Path(self.answers or "").exists():
            raise DataError(f"there are no answers yet in {self.answers}")


class Loop(ABC):
    """A subclass holds the present answer to its problem, which takes ``said`` as given."""

    def __init__(self, items: Items, asking: Asking) -> None:
        self.items, self.asking, self.log = items, asking, ItemLog(items)
        self.said: Said = {}
        if asking.answers is not None:
            self.log.keep_in(asking.answers)

    @abstractmethod
    def _assume(self, said: Said) -> object:
        """Take these answers in place of ``said``. If they cannot all hold, return why instead."""

    @abstractmethod
    def _next(self) -> Entry | None:
        """The item to ask about, without an answer."""

    @abstractmethod
    def _question(self, item: int, **more: Any) -> ItemQuestion: ...

    def run(self) -> None:
        self._catch_up()
        if self.asking.review:
            go_over(self._disputed(), self._checked_reply, self._change, self._undo)
            self._catch_up()
        else:
            self._ask()

    def _ask(self) -> None:
        log, budget = self.log, self.asking.budget
        while (budget is None or log.questions < budget) and (entry := self._next()):
            undoes = None
            if log.entries:
                item, option, _ = log.entries[-1]
                undoes = f"{self.items.text(item)}: {named(option)}"
            more = {"number": log.questions + 1, "budget": budget, "_undoes": undoes}
            reply = self._checked_reply(self._question(entry.item, **more))
            if reply is Reply.QUIT:
                return
            if reply is Reply.UNDO:
                log.undo()
            else:
                log.add(entry._replace(option=reply))
            self._catch_up()

    def _checked_reply(self, question: ItemQuestion) -> Any:
        """An option that keeps the hard rules and is now assumed, None for a skip, or a `Reply`."""
        item, refused = self._item(question), []
        while (reply := self.asking.expert(question)) is not Reply.QUIT and reply is not Reply.UNDO:
            option = self.items.option_named(item, reply, "the expert's")
            if option is None or (conflict := self._move_to({**self.said, item: option})) is None:
                return option
            if option in refused:
                raise DataError(
                    f"the expert twice answered {option!r} for {question}, which breaks a hard "
                    f"rule. {conflict}"
                )
            refused.append(option)
            question = replace(question, refused=option, conflict=conflict)
        return reply

    def _item(self, question: ItemQuestion) -> int:
        item = self.items.find(question.item)
        assert item is not None
        return item

    def _move_to(self, said: Said) -> object:
        conflict = None if said == self.said else self._assume(said)
        if conflict is None:
            self.said = said
        return conflict

    def _catch_up(self) -> None:
        """Take the log's answers as given."""
        if (conflict := self._move_to(self.log.said())) is not None:
            raise DataError(
                f"the answers in {self.asking.answers} break a hard rule; mend or delete the line "
                f"of one of them. {conflict}"
            )

    def _change(self, question: ItemQuestion, reply: Any) -> bool:
        is_changed = reply is not None and reply != question.answer
        if is_changed:
            self.log.add(Entry(self._item(question), reply, "changed"))
        return is_changed

    def _undo(self) -> None:
        self.log.undo()
        self._catch_up()

    def _disputed(self) -> list[ItemQuestion]:
        """The answered items, first those whose answer is least likely without it."""
        questions, said = [], self.said
        for start in range(_FOLDS):
            fold = list(said)[start::_FOLDS]
            self._move_to({item: said[item] for item in said.keys() - fold})
            questions += [self._question(item, answer=said[item], number=0) for item in fold]
        self._move_to(said)

        def chance(question: ItemQuestion) -> float:
            is_skipped = question.answer is None
            return 2.0 if is_skipped else question.values[question.options.index(question.answer)]

        return [
            replace(question, number=n + 1, budget=len(questions), _undoes="" if n else None)
            for n, question in enumerate(sorted(questions, key=chance))
        ]
