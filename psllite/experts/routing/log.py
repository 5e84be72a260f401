"""Logs of recorded answers: reading them, and what each answer was worth."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from numbers import Number
from os import PathLike
from typing import Any, Self

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite._util.checks import check_range
from psllite._util.formats import json_records
from psllite._util.paths import as_path
from psllite._util.text import read_text
from psllite.errors import DataError, Location, OptionError
from psllite.experts.history.candidates import UNASKED
from psllite.experts.records import check_fields
from psllite.experts.running.actions import place, same
from psllite.experts.running.calls import Response
from psllite.tables.cells import parse_number

_TRUTHS = {"true": "1", "false": "0"}


@dataclass(frozen=True, eq=False)
class Question:
    """An input, with its right answer and the experts' responses where they were recorded.

    ``scores`` has what a judge gave each answer, from 0 to 1. A score goes before the gold.
    """

    id: Any = None
    text: str | None = None
    group: str | None = None
    gold: Any = None
    experts: Mapping[str, Response] = field(default_factory=dict, repr=False)
    scores: Mapping[str, float] = field(default_factory=dict, repr=False)


def read_log(path: str | PathLike[str]) -> list[Question]:
    """The questions of a file, whose lines are as docs/guides/route.md describes."""
    questions: list[Question] = []
    first_seen: dict[str, Location] = {}
    for line, record in json_records(read_text(as_path(path)), path):
        try:
            question = _question(record, len(questions) + 1)
        except (DataError, OptionError) as error:
            raise DataError(f"{line}: {error}") from None
        if (first := first_seen.setdefault(repr(question.id), line)) is not line:
            raise DataError(f"{line}: the id {question.id!r} is in {first} too")
        questions.append(question)
    if not questions:
        raise DataError(f"{path}: there are no questions in it")
    return questions


def _question(record: Any, number: int) -> Question:
    if not isinstance(record, dict):
        raise DataError('a question must be one object, with "gold" and "experts"')
    check_fields(record, "the question", ["experts"], ["id", "text", "group", "gold"])
    text, group, experts = (record.get(key) for key in ("text", "group", "experts"))
    if not isinstance(text, str | None):
        raise DataError(f'"text" must be a string, not {text!r:.60}')
    if not isinstance(experts, dict):
        raise DataError('"experts" must map each name to its "answer" and "cost"')
    responses, scores = {}, {}
    for name, entry in experts.items():
        if entry is not None:
            responses[name] = _response(name, entry)
            if (score := _number(entry.get("score"))) is not None:
                check_range(f"expert {name!r}: its score", score, 0, 1)
                scores[name] = float(score)
    group, gold = None if _value(group) is None else str(group), _value(record.get("gold"))
    return Question(record.get("id", number), text, group, gold, responses, scores)


def _response(name: str, entry: Any) -> Response:
    if not isinstance(entry, dict):
        raise DataError(f'expert {name!r} must have an "answer" and a "cost", not {entry!r:.60}')
    check_fields(entry, f"expert {name!r}", ["answer", "cost"], ["confidence", "score"])
    try:
        if (cost := _number(entry["cost"])) is None or isinstance(cost, bool):
            raise OptionError(f"its cost must be a number, not {entry['cost']!r}")
        confidence = _number(entry.get("confidence"))
        return Response(_value(entry["answer"]), cost=cost, confidence=confidence)
    except OptionError as error:
        raise DataError(f"expert {name!r}: {error}") from None


def _number(given: Any) -> Any:
    """A number may have been saved as text."""
    if isinstance(given, str) and math.isfinite(number := parse_number(given)):
        return number
    return _value(given)


def _value(given: Any) -> Any:
    """A data frame writes a missing value as NaN."""
    return None if isinstance(given, float) and math.isnan(given) else given


def agree(first: Any, second: Any) -> bool:
    """Equality that overlooks letter case, outer spaces, and whether a number is saved as text."""
    if isinstance(first, str | Number) and isinstance(second, str | Number):
        return _plainly(str(first)) == _plainly(str(second))
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(agree, first, second))
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(agree(first[k], second[k]) for k in first)
    return same(first, second)


@lru_cache(maxsize=256)
def _plainly(text: str) -> str | Decimal:
    text = text.strip().casefold()
    try:
        number = Decimal(_TRUTHS.get(text, text))
    except InvalidOperation:
        return text
    return number if number.is_finite() and "_" not in text else text


def is_right(question: Question, answer: Any) -> bool:
    """A list of gold answers allows each of them, unless the experts answer with lists."""
    gold = question.gold
    if answer is None or agree(answer, gold):
        return answer is not None
    if not isinstance(gold, list):
        return False
    of_lists = any(isinstance(one.action, list) for one in question.experts.values())
    return any(agree(answer, one) for one in gold if isinstance(one, list) or not of_lists)


@dataclass(frozen=True)
class Table:
    """A log as arrays of (questions, experts), with NaN where it does not say."""

    experts: list[str]
    options: list[list[Any]]  # each question's distinct answers, after None
    actions: Indices  # UNASKED, or a place in `options`
    worth: Floats
    costs: Floats
    confidences: Floats

    @classmethod
    def of(cls, questions: Sequence[Question], experts: Sequence[str] = ()) -> Self:
        """By default it has all the experts of the log."""
        names = list(experts) or sorted({name for one in questions for name in one.experts})
        options: list[list[Any]] = [[None] for _ in questions]
        cells: list[tuple[Any, ...]] = []
        for question, known in zip(questions, options, strict=True):
            right: dict[int, bool] = {}  # by place, since many experts give the same answer
            for name in names:
                if (response := question.experts.get(name)) is None:
                    cells.append((UNASKED, None, None, None))
                    continue
                at = place(response.action, known, agree)
                if at not in right and (question.gold is not None or (question.scores and not at)):
                    right[at] = is_right(question, response.action)
                worth = question.scores.get(name, right.get(at))
                cells.append((at, worth, response.cost or 0.0, response.confidence))
        columns = np.array(cells, float).reshape(len(questions), len(names), 4).transpose(2, 0, 1)
        return cls(names, options, columns[0].astype(np.int64), *columns[1:])

    @property
    def judged(self) -> Any:
        """Which questions have an answer of known worth."""
        return ~np.isnan(self.worth).all(axis=1)

    @property
    def prices(self) -> Floats:
        return np.nanmean(self.costs, axis=0)

    @property
    def ranking(self) -> list[int]:
        """The experts, from the most accurate on the questions that it has."""
        accuracy = np.nansum(self.worth, axis=0) / (1 + (~np.isnan(self.worth)).sum(axis=0))
        return list(np.argsort(-accuracy, kind="stable").tolist())
