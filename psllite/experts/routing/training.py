"""Routing as an expert process of one step, whose history is a log."""

import math
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from psllite._util.arrays import Floats
from psllite.errors import DataError, OptionError
from psllite.experts.history.candidates import Candidates, objects
from psllite.experts.kernels import Kernel, extract
from psllite.experts.learners.hedge import Hedge
from psllite.experts.process import Process, Step, all_kernels
from psllite.experts.routing.log import Question, Table, agree
from psllite.experts.running.actions import labels
from psllite.experts.running.calls import Response, Unavailable, is_async

STEP = "answer"
_BUCKETS = 128
_TOKEN = re.compile(r"[^\W\d]+|\S")
_FEWEST = 20  # questions with a gold answer or scores


def _group(question: Question) -> str | None:
    return str(question.group or "").strip().casefold() or None


def _words(question: Question) -> Floats | None:
    """The distinct words of a text, hashed with random signs."""
    if not question.text:
        return None
    words = set(_TOKEN.findall(question.text.lower()))
    hashes = np.array([zlib.crc32(word.encode(errors="replace")) for word in words], np.int64)
    signs = 2.0 * (hashes >> 20 & 1) - 1
    return np.bincount(hashes % _BUCKETS, signs, _BUCKETS).astype(np.float64)


_KERNELS = (
    Kernel("group", _group, "same"),
    Kernel("length", lambda one: math.log(len(one.text)) if one.text else None, scale=0.3),
    Kernel("words", _words, "cosine", threshold=0.35),
)


def kernels_for(questions: Sequence[Question]) -> list[str]:
    """A question's words stand in for its group, where the log has none."""
    grouped = len(set(map(_group, questions))) > 1
    if not any(question.text for question in questions):
        return ["group"] * grouped
    return ["group", "length"] if grouped else ["length", "words"]


def _recorded(name: str, question: Question) -> Response:
    if name not in question.experts:
        raise Unavailable
    return question.experts[name]


def routing_process(
    names: Sequence[str],
    kernels: Collection[str],
    functions: Mapping[str, Callable[[Any], Any]],
    prices: Mapping[str, float],
    timeout: float | None = None,
) -> Process:
    """An expert that has no function answers as the question records."""

    def live(function: Callable[[Any], Any]) -> Callable[[Question], Any]:
        async def ask(question: Question) -> Any:
            return await function(question.text)

        return ask if is_async(function) else lambda question: function(question.text)

    experts = {
        name: live(functions[name]) if name in functions else partial(_recorded, name)
        for name in names
    }
    chosen = [kernel for kernel in _KERNELS if kernel.name in kernels]
    step = Step(
        STEP,
        experts,
        kernels=chosen,
        agree=agree,
        identify=lambda question: question.id,
        prices=prices,
        timeout=timeout,
    )
    return Process([step])


def checked(questions: Iterable[Question]) -> tuple[list[Question], Table]:
    """The questions in a random order, and their table.

    A log may be sorted by subject, and a learner that looks back a little would fit the last.
    """
    given: list[Any] = [questions] if isinstance(questions, str | PathLike) else list(questions)
    if not all(isinstance(one, Question) for one in given):
        raise OptionError("expected Questions, as from read_log")
    given = [given[at] for at in np.random.default_rng(0).permutation(len(given))]
    table = Table.of(given)
    if (count := table.judged.sum()) < _FEWEST:
        raise DataError(
            f'training needs {_FEWEST} questions with experts, and with a "gold" answer or a '
            f'"score" for their answers; it has {count}'
        )
    if not np.nansum(table.worth):
        first = int(table.judged.argmax())
        question = given[first]
        judge = "a score of 0" if question.scores else f"the gold {question.gold!r:.60}"
        raise DataError(
            "no answer in the log is right, so there is nothing to learn; question "
            f"{question.id!r} has the answer {table.options[first][-1]!r:.60}, and {judge}"
        )
    return given, table


def trained(questions: Sequence[Question], table: Table, **options: Any) -> Hedge:
    """An expert that a line leaves out was not asked there, and could have been."""
    dearest = dict(zip(table.experts, np.nanmax(table.costs, axis=0).tolist(), strict=True))
    prices = dearest if options.get("cap") else {}
    process = routing_process(table.experts, kernels_for(questions), {}, prices)
    kernels = all_kernels(process.steps[0])
    rows = Candidates.blank(len(questions), len(kernels), (0, len(table.experts), 0))
    rows.episode = np.arange(len(questions))
    rows.row[:] = rows.slot[:] = 0
    for number, kernel in enumerate(kernels):
        rows.features[:, number] = objects(extract(kernel, question) for question in questions)
    rows.actions, rows.labels = table.actions, objects(map(labels, table.options))
    rows.rewards = rows.worth = table.worth
    rows.costs, rows.confidences = table.costs, table.confidences
    learner = Hedge(process, cut=0.0, forget=True, **options)
    with threadpool_limits(1, user_api="blas"):  # the matrices are too thin to gain from threads
        learner.learn_log(rows)
    return learner
