"""A labelling project: it asks the expert, reviews answers, and retrains when one changes."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from psllite.asking import Reply
from psllite.asking.replies import go_over
from psllite.imitation.answers.log import Answer
from psllite.imitation.answers.quality import CrossValidation
from psllite.imitation.answers.questions import Expert, GoldExpert, Question, as_answer, span_around
from psllite.imitation.history import History
from psllite.imitation.loop import Loop
from psllite.imitation.setting import Setting
from psllite.imitation.text.schemes import OUTSIDE, Span

# An undo trains again from the last checkpoint, which is about this many words back.
_CHECKPOINT_STEPS = 5000


class _NoMoreQuestions(Exception):
    """The budget is spent, or the expert has quit."""


class _AnswerChanged(Exception):
    """What was trained on the answers, from this entry on, must be trained again."""

    def __init__(self, entry: int) -> None:
        self.entry = entry


@dataclass(kw_only=True, eq=False)
class Project:
    setting: Setting
    history: History
    expert: Expert
    budget: int | None
    spans: bool  # whether questions show spans
    quit: bool = False
    loop: Loop = field(init=False)

    def __post_init__(self) -> None:
        self.log, self.corpus = self.setting.log, self.setting.corpus
        self._checkpoints: deque[Loop] = deque(maxlen=2)
        self._limit = math.inf if self.budget is None else self.budget

    def train(self, after_batch: Callable[[], object] = lambda: None) -> None:
        """Run the loop from its start: over the answers so far, and then with new questions."""
        self.log.take_stale()
        self._restart(-1)
        while True:
            try:
                self._run(after_batch)
                break
            except _AnswerChanged as changed:
                self._restart(changed.entry)
        self.loop.finish()
        if self.history.is_live:
            self.history.write(self.loop.trace)

    def earlier_answers(self, find: str | None = None) -> list[Question]:
        """Ranked by the chance that a tagger gives them which has not seen their sentence.

        Skips come last. ``find`` keeps the answers whose words hold that text, in any case.
        """
        log, corpus = self.log, self.corpus
        folds = CrossValidation(self.loop)
        chance = folds.chances_of_answers()
        best = folds.best(np.unique(corpus.sentence_of[[one.position for one in log.entries]]))
        expected = corpus.by_sentence([log.labels[action] for action in best.tolist()])
        ranked = []
        for answer in log.in_force():
            words = sorted(log.tags_of(answer))
            text = " ".join(corpus.words[word] for word in words)
            if find is None or find.casefold() in text.casefold():
                ranked.append((min(chance.get(word, 2.0) for word in words), answer))
        ranked.sort(key=lambda pair: pair[0])
        questions = []
        for number, (_, (position, reply, *_)) in enumerate(ranked, 1):
            tags, index = expected[corpus.sentence_of[position]], int(corpus.index[position])
            span = None
            if isinstance(reply, Span) or (reply is None and self.spans):
                span = span_around(log.scheme.read(tags), index, reply)
            more: dict[str, Any] = {"number": number, "budget": len(ranked), "review": True}
            questions.append(self._question(position, tags[index], span=span, answer=reply, **more))
        return questions

    def review(self, expert: Expert, find: str | None) -> None:
        """A skip keeps an answer, and an undo goes back to the one before."""

        def change(question: Question, reply: object) -> bool:
            position = int(self.corpus.starts[question.sentence]) + question.index
            answer = Answer(position, as_answer(reply), question.suggestion, "changed")
            self.log.check(answer, "the expert's")
            is_changed = answer.reply not in (None, question.answer)
            if is_changed:
                self.log.add(answer)
            return is_changed

        go_over(self.earlier_answers(find), expert, change, self.log.undo)
        self._limit = 0
        self.train()

    def _question(
        self, position: int, suggestion: str, review: bool = False, **more: Any
    ) -> Question:
        sentence, tags = int(self.corpus.sentence_of[position]), self.setting.advice.tags
        fields: dict[str, Any] = {"number": self.log.questions + 1, "budget": self.budget} | more
        question = Question(
            words=self.corpus.sentences[sentence].words,
            index=int(self.corpus.index[position]),
            sentence=sentence,
            labels=self.log.labels,
            suggestion=suggestion,
            heuristic=tags[position] if tags else None,
            **fields,
        )
        object.__setattr__(question, "_origin", (self, review))
        return question

    def _run(self, after_batch: Callable[[], object]) -> None:
        history, trace = self.history, self.loop.trace
        next_checkpoint = trace.steps + _CHECKPOINT_STEPS
        try:
            while self.loop.step(self._ask):
                self._follow_store()
                after_batch()
                self._follow_store()
                if history.is_live and history.read_heuristic():
                    self.loop.show_advice()
                    self._checkpoints.clear()
                    history.write(trace)
                if trace.steps >= next_checkpoint and not isinstance(self.expert, GoldExpert):
                    self._checkpoints.append(self.loop.copy())
                    next_checkpoint = trace.steps + max(_CHECKPOINT_STEPS, trace.steps // 50)
        except _NoMoreQuestions:
            self.loop.follow_heuristic()

    def _restart(self, entry: int) -> None:
        """Go back to a loop that has not yet taken this entry of the log."""
        while self._checkpoints and self._checkpoints[-1].taken > entry:
            self._checkpoints.pop()
        self.loop = self._checkpoints[-1].copy() if self._checkpoints else Loop(self.setting)
        if self.setting.advice.several:
            self.loop.show_advice()

    def _ask(self, position: int, suggestion: int) -> None:
        """Have the log grow: by the expert's answer about a word, or by one from the live store."""
        log, length = self.log, len(self.log.entries)
        self._follow_store()
        if len(log.entries) > length:
            return
        if log.questions >= self._limit or self.quit:
            raise _NoMoreQuestions
        if type(self.expert) is GoldExpert and not self.spans:  # without the time of a Question
            log.add(Answer(position, self.expert.tags[position], log.labels[suggestion]))
            return
        question = self._question_about(position, suggestion)
        while (reply := self.expert(question)) is Reply.UNDO and log.last() is None:
            pass
        if reply is Reply.QUIT:
            self.quit = True
            raise _NoMoreQuestions
        if reply is Reply.UNDO:
            log.undo()
        else:
            answer = Answer(position, as_answer(reply), question.suggestion)
            log.check(answer, "the expert's")
            log.add(answer)
        self._check_training()

    def _question_about(self, position: int, suggestion: int) -> Question:
        if not self.spans:
            return self._question(position, self.log.labels[suggestion])
        positions = self.corpus.positions(self.corpus.sentence_of[[position]])
        actions = self.loop.roll_out_with_answers(positions).actions
        tags = [self.log.labels[each] for each in actions]
        # Answered words stay out of the suggestion, so that rejecting it undoes no earlier work.
        known = self.log.actions[positions] >= 0
        tags = [OUTSIDE if is_known else tag for tag, is_known in zip(tags, known, strict=True)]
        index = int(self.corpus.index[position])
        span = span_around(self.log.scheme.read(tags), index)
        return self._question(position, tags[index], span=span)

    def _follow_store(self) -> None:
        """Take the answers that were put in a live store, and bring that up to date."""
        if self.history.is_live:
            self.history.read_answers()
            self._check_training()
            self.history.write(self.loop.trace)

    def _check_training(self) -> None:
        if (entry := self.log.take_stale()) is not None:
            raise _AnswerChanged(entry)
