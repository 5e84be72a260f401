"""Questions, and the experts who answer them within a budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING

from psllite.asking import Reply
from psllite.imitation.answers.log import Answer, AnswerLog
from psllite.imitation.text.schemes import OUTSIDE, Span
from psllite.imitation.text.sentences import gold_tags

if TYPE_CHECKING:
    from psllite.imitation.project import Project


class _Asked:
    """The run behind a question, for the terminal. In a slot, so that no copy or dump has it."""

    __slots__ = ("_origin",)

    @property
    def _project(self) -> "Project | None":
        return getattr(self, "_origin", (None, False))[0]

    @property
    def _is_review(self) -> bool:
        return getattr(self, "_origin", (None, False))[1]

    def __getstate__(self) -> dict[str, object]:
        return vars(self)


@dataclass(frozen=True, kw_only=True)
class Question(_Asked):
    """Which of ``labels`` is the tag of ``words[index]``? Sentences count from 0."""

    words: tuple[str, ...]
    index: int
    sentence: int
    labels: tuple[str, ...]
    suggestion: str
    heuristic: str | None
    number: int  # of this question, from 1
    budget: int | None
    span: Span | None = None  # the suggested span around the word, if spans are asked for
    answer: str | Span | None = None  # in a review, the earlier answer

    @property
    def word(self) -> str:
        return self.words[self.index]


Expert = Callable[[Question], str | Span | Reply | None]


def as_answer(reply: object) -> str | Span | None:
    """A reply as the log keeps it, which then checks it."""
    if isinstance(reply, Span) and all(isinstance(end, Integral) for end in reply[:2]):
        return Span(int(reply.start), int(reply.stop), reply.type)
    return None if reply is Reply.SKIP else reply  # type: ignore[return-value]


def span_around(spans: Sequence[Span], index: int, shown: Span | None = None) -> Span:
    """The span that holds a word, or else one that touches ``shown``, or else one of type O."""
    start, stop = (index, index + 1) if shown is None else shown[:2]
    holding = [span for span in spans if span.start <= index < span.stop]
    touching = [span for span in spans if span.start < stop and start < span.stop]
    return [*holding, *touching, Span(start, stop, OUTSIDE)][0]


class GoldExpert:
    """Answers from the sentences' own tags."""

    def __init__(self, log: AnswerLog) -> None:
        self._log = log
        self._columns = gold_tags(log.corpus.sentences, "tag it, or name an expert to ask")
        self.tags = [tag for column in self._columns for tag in column]
        for tag in dict.fromkeys(self.tags):
            if tag not in log.labels:
                log.check(Answer(self.tags.index(tag), tag), "the gold")

    def __call__(self, question: Question) -> str | Span:
        column = self._columns[question.sentence]
        if question.span is None:
            return column[question.index]
        return span_around(self._log.scheme.read(column), question.index, question.span)
