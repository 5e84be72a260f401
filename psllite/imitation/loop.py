"""The one loop: roll out, select, label, train."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from psllite._util.arrays import Indices
from psllite.imitation.answers.questions import NO_LABEL, Interview, NoMoreQuestions
from psllite.imitation.difference import AppleTasting, DifferenceClassifier
from psllite.imitation.methods import Method
from psllite.imitation.selection import selection_for
from psllite.imitation.tagger.features import Inputs
from psllite.imitation.tagger.policy import Policy, States
from psllite.imitation.tagger.training import Examples, Trainer
from psllite.imitation.text.sentences import Corpus


@dataclass
class History:
    """What happened. A *step* numbers a state among all that were visited, from 0."""

    batches: list[States] = field(default_factory=list)
    steps: int = 0
    asked: list[int] = field(default_factory=list)
    tastes: list[int] = field(default_factory=list)
    trusted: list[int] = field(default_factory=list)
    disagreement: dict[int, float] = field(default_factory=dict)


class Loop:
    """One run of a method. The same seed and answers give the same run, which is how one resumes.

    ``heuristic`` holds an action for each word, or NO_LABEL.
    """

    def __init__(
        self,
        corpus: Corpus,
        inputs: Inputs,
        heuristic: Indices,
        actions: int,
        policy: Policy,
        method: Method,
        interview: Interview,
        seed: int,
    ) -> None:
        self._corpus, self._inputs, self._policy = corpus, inputs, policy
        self._method, self._interview = method, interview
        # The order has its own generator, so that all methods meet the sentences in one order.
        self._shuffler, self._generator = np.random.default_rng(seed).spawn(2)
        self._selection = selection_for(method, corpus.words, self._generator)
        self._trainer = Trainer(policy, inputs, method.training, self._generator)
        if method.random_heuristic:
            heuristic = self._generator.integers(actions, size=len(corpus))
        self.heuristic: list[int] = heuristic.tolist()
        self._difference = None
        if method.difference_classifier:
            self._difference = DifferenceClassifier(inputs, heuristic, method, self._generator)
        self._tasting = AppleTasting(actions)
        # One memory, seen as bytes for speed word by word, and as an array for whole batches.
        self._asked = bytearray(len(corpus))
        self._asked_mask = np.frombuffer(self._asked, np.bool_)
        self._beta = method.beta
        self._examples: Examples = []
        self._differences: Examples = []
        self.history = History()

    def run(self) -> Iterator[None]:
        """Train to the end, pausing after each batch."""
        try:
            for positions in self._batches():
                self._label(positions)
                self._train()
                yield
        except NoMoreQuestions:
            self._train()
        self._use_remaining_answers()

    def _batches(self) -> Iterator[Indices]:
        passes = self._method.passes
        for _ in count() if passes is None else range(passes):
            if passes is None and self._asked_mask.all():
                return
            order = self._shuffler.permutation(len(self._corpus.sentences))
            positions = self._corpus.positions(order)
            ends = np.arange(len(positions)) + self._corpus.following[positions] + 1
            start = 0
            while start < len(positions):
                stop = ends.item(min(start + self._selection.batch_words(), len(ends)) - 1)
                yield positions[start:stop]
                start = stop

    def _label(self, positions: Indices) -> None:
        first = self.history.steps
        states = self._policy.roll_out(self._inputs, positions)
        self.history.batches.append(states)
        self.history.steps += len(positions)
        mixed = self._mix(states, first) if self._beta else []
        states = self.history.batches[-1]
        chosen = self._selection.select(states, self._asked_mask)
        if mixed:
            # The expert's moves are paid for, so they are examples too.
            chosen = np.union1d(chosen, mixed)
        if not len(chosen):
            return
        words, previous = positions[chosen], states.previous[chosen]
        selected = zip(
            (chosen + first).tolist(),
            words.tolist(),
            previous.tolist(),
            states.actions[chosen].tolist(),
            strict=True,
        )
        if self._difference is None:
            for step, position, before, action in selected:
                self._add(position, before, self._ask(step, position, action))
        else:
            chances = self._difference.disagreement(words, previous).tolist()
            for state, disagreement in zip(selected, chances, strict=True):
                self._ask_or_trust(*state, disagreement)

    def _mix(self, states: States, first: int) -> list[int]:
        """DAgger's roll-out: at each word, the expert moves with probability β."""
        positions = states.positions
        mixed = np.flatnonzero(self._generator.random(len(positions)) < self._beta).tolist()
        self._beta *= self._method.beta_decay ** int((self._inputs.index[positions] == 0).sum())
        forced = np.full(len(positions), NO_LABEL, np.int64)
        for index in mixed:
            position, action = int(positions[index]), int(states.actions[index])
            forced[index] = self._ask(first + index, position, action)
        self.history.batches[-1] = self._policy.roll_out(self._inputs, positions, forced)
        return list(mixed)

    def _ask(self, step: int, position: int, suggestion: int) -> int:
        label = self._interview.label(position, suggestion)
        if not self._asked[position]:
            self._asked[position] = True
            self.history.asked.append(step)
        return label

    def _ask_or_trust(
        self, step: int, position: int, previous: int, action: int, disagreement: float
    ) -> None:
        """LeaQI: take the heuristic's tag where the expert is expected to agree with it."""
        self.history.disagreement[step] = disagreement
        tag = self.heuristic[position]
        agree = tag != NO_LABEL and disagreement < 0.5 and not self._asked[position]
        taste = agree and self._method.tasting
        taste = taste and self._generator.random() < self._tasting.chance(tag)
        if agree and not taste:
            self.history.trusted.append(step)
            label = tag
        else:
            label = self._ask(step, position, action)
            if taste:
                self.history.tastes.append(step)
            if label == NO_LABEL:
                return
            self._differences += position, previous, int(label != tag)
            if taste and label != tag:
                self._tasting.count_mistake(tag)
        self._tasting.count_example(label)
        self._add(position, previous, label)

    def _add(self, position: int, previous: int, label: int) -> None:
        if label != NO_LABEL:
            self._examples += position, previous, label

    def _train(self) -> None:
        self._trainer.train(self._examples)
        if self._difference is not None:
            self._difference.train(self._differences)
        self._examples, self._differences = [], []

    def _use_remaining_answers(self) -> None:
        """Train on answers that this run did not get to: those given under other settings."""
        remaining = [word for word in self._interview.answers if not self._asked[word]]
        for start in range(0, len(remaining), 20):
            words = remaining[start : start + 20]
            positions = self._corpus.positions(np.unique(self._corpus.sentence_of[words]))
            states = self._policy.roll_out(self._inputs, positions)
            for word, index in zip(words, np.searchsorted(positions, words).tolist(), strict=True):
                label = self._ask(self.history.steps + index, word, int(states.actions[index]))
                self._add(word, int(states.previous[index]), label)
            self.history.batches.append(states)
            self.history.steps += len(positions)
            self._train()
