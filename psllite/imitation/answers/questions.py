"""Questions, and the experts who answer them within a budget."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from psllite._util.arrays import Indices
from psllite._util.spelling import did_you_mean
from psllite.errors import DataError
from psllite.imitation.answers.journal import Answer, Journal
from psllite.imitation.text.sentences import Corpus, gold_tags

NO_LABEL = -1


@dataclass(frozen=True, kw_only=True)
class Question:
    """Which of ``labels`` is the tag of ``words[index]``? Sentences count from 0."""

    words: tuple[str, ...]
    index: int
    sentence: int
    labels: tuple[str, ...]
    suggestion: str
    heuristic: str | None
    number: int  # of this question, from 1
    budget: int | None

    @property
    def word(self) -> str:
        return self.words[self.index]


class Reply(enum.Enum):
    """What an expert may return in place of a tag."""

    SKIP = "skip"
    UNDO = "undo"
    QUIT = "quit"


Expert = Callable[[Question], str | Reply | None]


class NoMoreQuestions(Exception):
    """The budget is spent, or the expert has quit."""


class AnswerChanged(Exception):
    """An answer was taken back, so whatever was trained on it must be trained again."""


class Interview:
    """Puts questions to the expert: no word twice, and none beyond the budget."""

    def __init__(
        self,
        corpus: Corpus,
        labels: tuple[str, ...],
        heuristic: Sequence[str | None] | None,
        expert: Expert | None,
        budget: int | None,
        journal: Journal,
    ) -> None:
        self._corpus, self._labels, self._heuristic = corpus, labels, heuristic
        self._expert, self._journal = expert, journal
        self._actions: dict[str | None, int] = {tag: action for action, tag in enumerate(labels)}
        self._actions[None] = NO_LABEL
        self._budget = budget
        self._limit = len(corpus) if budget is None else budget
        self.answers = journal.answers
        self.quit = False
        self._gold = self._gold_answers() if expert is None else []
        for position, answer in self.answers.items():
            self._check(answer.tag, position, f"{journal.path}: the saved")

    def label(self, position: int, suggestion: int) -> int:
        """The expert's action for a word, or NO_LABEL if they skip it."""
        answers = self.answers
        if position not in answers:
            if len(answers) >= self._limit or self.quit:
                raise NoMoreQuestions
            if self._expert is None:
                self._journal.record(position, self._gold[position])
            else:
                self._converse(self._expert, position, self._labels[suggestion])
        return self._actions[answers[position].tag]

    def actions(self) -> Indices:
        """The expert's action for every word, NO_LABEL where there is none."""
        actions = np.full(len(self._corpus), NO_LABEL, np.int64)
        actions[list(self.answers)] = [self._actions[each.tag] for each in self.answers.values()]
        return actions

    def _converse(self, expert: Expert, position: int, suggestion: str) -> None:
        """Ask about a word, or about an earlier one again after an undo."""
        undone = False
        while (reply := expert(self._question(position, suggestion))) is Reply.UNDO:
            if self.answers:
                position, answer = self._journal.undo()
                suggestion, undone = answer.suggestion, True
        if reply is Reply.QUIT:
            self.quit = True
        else:
            tag = None if isinstance(reply, Reply) else reply
            self._check(tag, position)
            self._journal.record(position, Answer(tag, suggestion))
        if undone:
            raise AnswerChanged
        if self.quit:
            raise NoMoreQuestions

    def _question(self, position: int, suggestion: str) -> Question:
        sentence = int(self._corpus.sentence_of[position])
        return Question(
            words=self._corpus.sentences[sentence].words,
            index=int(self._corpus.index[position]),
            sentence=sentence,
            labels=self._labels,
            suggestion=suggestion,
            heuristic=self._heuristic[position] if self._heuristic else None,
            number=len(self.answers) + 1,
            budget=self._budget,
        )

    def _gold_answers(self) -> list[Answer]:
        columns = gold_tags(self._corpus.sentences, "tag it, or name an expert to ask")
        tags = [tag for column in columns for tag in column]
        answers = {tag: Answer(tag, tag) for tag in dict.fromkeys(tags)}
        for tag in answers:
            if tag not in self._labels:
                self._check(tag, tags.index(tag), "the gold")
        return [answers[tag] for tag in tags]

    def _check(self, tag: object, position: int, whose: str = "the expert's") -> None:
        if not isinstance(tag, str | None) or tag not in self._actions:
            raise DataError(
                f"{whose} tag {tag!r} for {self._corpus.words[position]!r} in sentence "
                f"{self._corpus.sentence_of[position] + 1} is not among the labels "
                f"({', '.join(self._labels)}){did_you_mean(str(tag), self._labels)}"
            )
