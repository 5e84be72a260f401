"""Answers, skips, undos, edits and restarts in any order, against a plain list of what was said."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from psllite.imitation import Reply, Span, imitate, project, selection
from psllite.imitation.tagger.policy import LinearPolicy
from tests.imitation.samples import LABELS, train

SENTENCES = train()[:6]
TYPES = st.sampled_from(["O", "LOC", "ORG"])
REPLIES = st.one_of(
    st.sampled_from([*LABELS[:3], Reply.SKIP, Reply.UNDO, Reply.UNDO]),
    st.tuples(st.integers(-2, 1), st.integers(1, 4), TYPES),
)


def reply_to(question, reply):
    if not isinstance(reply, tuple):
        return reply
    start = min(max(0, question.index + reply[0]), len(question.words) - 1)
    return Span(start, min(start + reply[1], len(question.words)), reply[2])


def state_of(run, question):
    weights = run.tagger._policy.weights
    rows = [sorted(run.store.rows(name)) for name in ("Answer", "Queried", "State")]
    return question, run.queries, rows, weights.tobytes()


class Sessions(RuleBasedStateMachine):
    @initialize(
        method=st.sampled_from(["margin", "margin", "leaqi", "dagger"]),
        ask=st.sampled_from(["words", "spans"]),
    )
    def start(self, method, ask):
        self.folder = Path(tempfile.mkdtemp())
        self.options = {"method": method, "ask": ask, "labels": LABELS, "budget": 99}
        self.said = []  # (sentence, index, reply) of each answer and edit that stands
        self.states = {}  # by what has been said
        self.sit([])

    def teardown(self):
        with suppress(AttributeError):
            shutil.rmtree(self.folder)

    @rule(replies=st.lists(REPLIES, max_size=9))
    def sit(self, replies):
        """One session. Whenever the same has been said, the same question must come."""
        left, self.question = list(replies), None

        def expert(question):
            assert self.states.setdefault(("asks", *self.said), question) == question
            if not left:
                self.question = question
                return Reply.QUIT
            reply = reply_to(question, left.pop(0))
            if reply is Reply.UNDO:
                del self.said[-1:]
            else:
                self.said.append((question.sentence, question.index, reply))
            return reply

        self.run = imitate(SENTENCES, expert=expert, answers=self.folder / "a", **self.options)
        state = state_of(self.run, self.question)
        assert self.states.setdefault(tuple(self.said), state) == state

    @rule(number=st.integers(1, 6), reply=REPLIES.filter(lambda one: not isinstance(one, Reply)))
    def edit(self, number, reply):
        def expert(question):
            if question.number != number:
                return Reply.SKIP if question.number < number else Reply.QUIT
            if (new := reply_to(question, reply)) != question.answer:
                self.said.append((question.sentence, question.index, new))
            return new

        self.run.review(expert)
        self.sit([])

    @invariant()
    def a_resumed_run_is_the_same_and_has_what_was_said(self):
        self.sit([])
        starts = [sum(len(one.words) for one in SENTENCES[:n]) for n in range(len(SENTENCES))]
        standing = []  # (the word asked about, tags by word, whether they are one span)
        for sentence, index, reply in self.said:
            word, tags = starts[sentence] + index, {}
            is_span = isinstance(reply, Span) and reply.type != "O"
            tags[word] = "O" if isinstance(reply, Span) else reply
            for at in range(reply.start, reply.stop) if isinstance(reply, Span) else ():
                letter = "B" if at == reply.start else "I"
                tags[starts[sentence] + at] = f"{letter}-{reply.type}" if is_span else "O"
            standing = [
                (asked, {at: tag for at, tag in old.items() if at not in tags}, whole)
                for asked, old, whole in standing
                if not (old.keys() & tags.keys() and (whole or asked == word))
            ]
            standing.append((word, tags, is_span))
        expected = {at: tag for _, tags, _ in standing for at, tag in tags.items()}
        found = {at: tag for at, tag, _ in self.run.store.rows("Answer")}
        assert found == {at: tag for at, tag in expected.items() if tag is not Reply.SKIP}


@pytest.mark.filterwarnings("ignore")
def test_undo_and_resume_are_exact():
    def small(actions, dimensions, rate):
        return LinearPolicy(np.zeros((512, actions), np.float32), rate)

    # Small batches and frequent checkpoints, so that a few replies cross many of both.
    with (
        mock.patch.object(project, "_CHECKPOINT_STEPS", 15),
        mock.patch.multiple(selection.LeastSure, WORDS_PER_QUESTION=5, FIRST_QUESTIONS=2),
        mock.patch.object(LinearPolicy, "untrained", small),
    ):
        run_state_machine_as_test(
            Sessions, settings=settings(max_examples=9, stateful_step_count=6)
        )
