"""Linkers inside an experiment: calls are counted, and each question is really put only once."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from psllite.experts.linking.corpus.documents import Document, Mention, Span
from psllite.experts.linking.linkers import Linker, Recorded


class Metered(Linker):
    """Every fold and method gets the same answer to a question, a failure included."""

    def __init__(self, linker: Linker) -> None:
        self._linker, self.remote = linker, linker.remote
        self.recorded = isinstance(linker, Recorded)
        self._answers: dict[object, Any] = {}
        self._lock = threading.Lock()
        self.calls = 0

    @property
    def steps(self) -> tuple[bool, bool]:
        return self._linker.steps

    @property
    def failures(self) -> list[Exception]:
        return [answer for answer in self._answers.values() if isinstance(answer, Exception)]

    @property
    def questions(self) -> int:
        return len(self._answers)

    def spot(self, document: Document) -> list[Span]:
        return self._ask(document, lambda: self._linker.spot(document))

    def link(self, document: Document, spans: Sequence[Span]) -> list[Mention]:
        return self._ask((document, *spans), lambda: self._linker.link(document, spans))

    def _ask(self, question: object, call: Callable[[], list[Any]]) -> list[Any]:
        with self._lock:
            self.calls += 1
        if self.recorded:
            return call()
        if question not in self._answers:
            try:
                self._answers[question] = call()
            except Exception as error:
                self._answers[question] = error
        answer = self._answers[question]
        if isinstance(answer, Exception):
            raise answer.with_traceback(None)
        return list(answer)
