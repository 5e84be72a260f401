"""The one loop: roll out, select, label, train."""

import copy
from collections.abc import Callable

import numpy as np

from psllite._util.arrays import Indices, Mask
from psllite.imitation.answers.log import Answer
from psllite.imitation.history import Trace
from psllite.imitation.selection import (
    AppleTasting,
    Coin,
    DifferenceClassifier,
    LeastSure,
    is_trusted,
)
from psllite.imitation.setting import Setting
from psllite.imitation.tagger.policy import States
from psllite.imitation.tagger.tagger import Tagger
from psllite.imitation.tagger.training import Examples, Trainer, likeliest, train_on_tags
from psllite.imitation.text.schemes import NO_LABEL

Ask = Callable[[int, int], None]
"""Adds an answer to the log, given a word's position and the action to suggest; or raises."""

# A vote goes over the whole corpus, so it waits until the answers have grown by this factor.
_HEDGE_GROWTH = 1.02


class Loop:
    """One run of a method. It takes the log's answers in order, and asks only when they run out.

    So its state is a function of the seed and the answers, whichever words those are about.
    """

    def __init__(self, setting: Setting) -> None:
        self.setting, self._method, self.trace = setting, setting.method, Trace()
        self._corpus, self._inputs = setting.corpus, setting.inputs
        self._log, self._advice = setting.log, setting.advice
        self.policy = setting.new_policy()
        # The order has its own generator, so that all methods meet the sentences in one order.
        self._shuffler, self._generator = np.random.default_rng(setting.seed).spawn(2)
        self._selection: Coin | LeastSure
        if self._method.selection == "least-sure":
            self._selection = LeastSure(self._corpus.words, self._advice, self._generator)
        else:
            b = self._method.b if self._method.selection == "coin" else None
            self._selection = Coin(b, self._generator)
        self._trainer = Trainer(self.policy, self._inputs, self._method.training, self._generator)
        actions, self._difference = len(setting.labels), None
        if self._method.difference_classifier:
            self._difference = DifferenceClassifier(
                self._inputs, self._advice.actions, actions, self._method, self._generator
            )
        self._tasting, self._beta = AppleTasting(actions), self._method.beta
        self.taken = 0  # of the log's entries
        self._answered = bytearray(len(self._corpus))  # by those entries
        self._passes = self._start = 0
        self._hedged = np.full(len(self._corpus), NO_LABEL)  # the answers that hedge has learned
        self._hedged_entries = 0
        self._order = self._ends = np.empty(0, np.int64)
        self._examples: Examples = []
        self._differences: Examples = []
        self._others: list[int] = []  # answered words whose states were not selected
        self._unvisited: list[int] = []  # those of them that a question was about
        self._others_from: int | None = None  # the first entry that has added to these

    def copy(self) -> "Loop":
        """A checkpoint between batches."""
        shared = (self.setting, self._corpus, self._log, self._advice, self._inputs)
        memo = {id(each): each for each in (*shared, self._inputs.vectors)}
        return copy.deepcopy(self, memo)

    def step(self, ask: Ask) -> bool:
        """Label one batch and train on it, unless the last pass is over."""
        entries = self._log.entries
        while self.taken < len(entries) and entries[self.taken].source != "asked":
            self._take(entries[self.taken])
        if self._others_from is not None:
            self._train()
        if self._start == len(self._order) and not self._next_pass():
            return False
        end = min(self._start + self._selection.batch_words(), len(self._order))
        start, self._start = self._start, self._ends.item(end - 1)
        self._label(self._order[start : self._start], ask)
        self._train()
        if self.taken > _HEDGE_GROWTH * self._hedged_entries:
            self._hedge()
        return True

    def finish(self) -> None:
        """Train on a batch that was cut short, and on answers that the passes did not get to."""
        self._train()
        while remaining := self._log.entries[self.taken : self.taken + 20]:
            for answer in remaining:
                self._take(answer)
            self._train()
        self._hedge()

    def follow_heuristic(self) -> None:
        """LeaQI, when it may ask no more: the rest of the pass learns from the free heuristic."""
        if self._difference is None:
            return
        self.finish()
        answered, rest = self._mask() & (self._log.actions >= 0), self._order[self._start :]
        guesses = self._advice.actions
        actions = np.where(answered, self._log.actions, guesses)
        states = self.policy.roll_out(self._inputs, rest, actions[rest])
        chances = self._difference.disagreement(rest, states.previous)
        trusted = np.flatnonzero(is_trusted(guesses, rest, chances) & ~answered[rest])
        steps = (trusted + self.trace.steps).tolist()
        self.trace.trusted += steps
        self.trace.disagreement += zip(steps, chances[trusted].tolist(), strict=True)
        self.trace.add(states)
        taught = np.isin(np.arange(len(actions)), rest[trusted])
        train_on_tags(self.policy, self._inputs, actions, taught, answered, self._generator)

    def show_advice(self) -> None:
        """Have the classifiers see the heuristic's tags as they are now, or the vote."""
        self._advice.learn(self._hedged)
        self.setting.show_advice()
        if self._difference is not None:
            self._difference.see(self._inputs, self._advice.actions)

    def tagger(self) -> Tagger:
        """From the answers that have been taken."""
        setting = self.setting
        if self._method.refit:
            return setting.tagger(setting.refitted(*self.teach()))
        return setting.tagger(self.policy.frozen(setting.penalties))

    def teach(self) -> tuple[States, Indices]:
        """For a fresh policy: a roll-out over all words, and the labels that the answers imply."""
        policy, labels = self.policy.frozen(), np.where(self._mask(), self._log.actions, NO_LABEL)
        states = policy.roll_out(self._inputs, np.arange(len(labels)), labels)
        words, _, actions = likeliest(policy, self._inputs, states, self._edges(0)).T
        labels[words] = actions
        if len(words):
            states = policy.roll_out(self._inputs, states.positions, labels)
        return states, labels

    def roll_out_with_answers(self, positions: Indices) -> States:
        """Tag whole sentences, going on from the expert's tags where the loop has taken them."""
        forced = np.where(self._mask()[positions], self._log.actions[positions], NO_LABEL)
        return self.policy.roll_out(self._inputs, positions, forced)

    def _hedge(self) -> None:
        if self._advice.several:
            self._hedged = np.where(self._mask(), self._log.actions, NO_LABEL)
            self._hedged_entries = self.taken
            self.show_advice()

    def _mask(self) -> Mask:
        return np.frombuffer(self._answered, np.bool_)

    def _edges(self, first: int) -> dict[int, Mask]:
        edges = self._log.edges(range(first, self.taken))
        return {word: mask for word, mask in edges.items() if not self._answered[word]}

    def _next_pass(self) -> bool:
        passes = self._method.passes
        if self._passes == passes or (passes is None and self._mask().all()):
            return False
        self._order = self._corpus.positions(
            self._shuffler.permutation(len(self._corpus.sentences))
        )
        self._ends = np.arange(len(self._order)) + self._corpus.following[self._order] + 1
        self._passes, self._start = self._passes + 1, 0
        return True

    def _label(self, positions: Indices, ask: Ask) -> None:
        first, mixed = self.trace.steps, list[int]()
        states = self.policy.roll_out(self._inputs, positions)
        try:
            if self._beta:
                states, mixed = self._mix(states, first, ask)
        finally:
            self.trace.add(states)
        chosen = self._selection.select(states, self._mask())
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
                if (label := self._expert_action(step, position, action, ask)) != NO_LABEL:
                    self._examples += position, before, label
                    self._note_taste(step, position, label != action)
        else:
            chances = self._difference.disagreement(words, previous).tolist()
            for state, disagreement in zip(selected, chances, strict=True):
                self._ask_or_trust(*state, disagreement, ask)

    def _note_taste(self, step: int, position: int, was_wrong: bool) -> None:
        if isinstance(self._selection, LeastSure) and position in self._selection.tastes:
            self.trace.tastes.append(step)
            if was_wrong:
                self._selection.count_mistake(position)

    def _mix(self, states: States, first: int, ask: Ask) -> tuple[States, list[int]]:
        """DAgger's roll-out: at each word, the expert moves with probability β."""
        positions = states.positions
        mixed = np.flatnonzero(self._generator.random(len(positions)) < self._beta).tolist()
        self._beta *= self._method.beta_decay ** int((self._inputs.index[positions] == 0).sum())
        forced = np.full(len(positions), NO_LABEL, np.int64)
        for index in mixed:
            position, action = int(positions[index]), int(states.actions[index])
            forced[index] = self._expert_action(first + index, position, action, ask)
        return self.policy.roll_out(self._inputs, positions, forced), list(mixed)

    def _expert_action(self, step: int, position: int, suggestion: int, ask: Ask) -> int:
        """From the log, which is asked to grow if it has run out. NO_LABEL for a skip."""
        while not self._answered[position]:
            if self.taken == len(self._log.entries):
                ask(position, suggestion)
            answer = self._log.entries[self.taken]
            self._take(answer, position)
            if answer.source == "asked":
                if answer.position == position:
                    self.trace.queried.append(step)
                elif self._method.passes is None:
                    # An answer about another word takes this turn; a later pass may return.
                    break
        return self._log.action_of[position] if self._answered[position] else NO_LABEL

    def _take(self, answer: Answer, selected: int = -1) -> None:
        self.taken += 1
        if answer.position == selected and type(answer.reply) is str:
            self._answered[selected] = True
            return
        if self._others_from is None:
            self._others_from = self.taken - 1
        for word in self._log.tags_of(answer):
            if word != selected and not self._answered[word]:
                self._others.append(word)
            self._answered[word] = True
        if answer.source == "asked" and answer.position != selected:
            self._unvisited.append(answer.position)

    def _ask_or_trust(
        self, step: int, position: int, previous: int, action: int, disagreement: float, ask: Ask
    ) -> None:
        """LeaQI: take the heuristic's tag where the expert is expected to agree with it."""
        self.trace.disagreement.append((step, disagreement))
        tag = self._advice.actions.item(position)
        agree = tag != NO_LABEL and disagreement < 0.5 and not self._answered[position]
        taste = agree and self._method.tasting
        taste = taste and self._generator.random() < self._tasting.chance(tag)
        if agree and not taste:
            self.trace.trusted.append(step)
            label = tag
        else:
            label = self._expert_action(step, position, action, ask)
            if taste:
                self.trace.tastes.append(step)
            if label == NO_LABEL:
                return
            self._differences += position, previous, int(label != tag)
            if taste and label != tag:
                self._tasting.count_mistake(tag)
        self._tasting.count_example(label)
        self._examples += position, previous, label

    def _train(self) -> None:
        if self._others_from is not None:
            self._visit_others(self._edges(self._others_from))
        self._trainer.train(self._examples)
        if self._difference is not None:
            self._difference.train(self._differences)
        self._examples, self._differences = [], []

    def _visit_others(self, edges: dict[int, Mask]) -> None:
        """Make examples of the rest of a span, of imported words, and of answers out of turn."""
        sentences = self._corpus.sentence_of[
            np.array([*self._others, *self._unvisited, *edges], int)
        ]
        states = self.roll_out_with_answers(self._corpus.positions(np.unique(sentences)))
        words = np.array(self._others, np.int64)
        previous = states.previous[np.searchsorted(states.positions, words)]
        examples = np.stack([words, previous, self._log.actions[words]], axis=1)
        self._examples += examples[examples[:, 2] >= 0].ravel().tolist()
        self._examples += likeliest(self.policy, self._inputs, states, edges).ravel().tolist()
        if self._unvisited:
            steps = self.trace.steps + np.searchsorted(states.positions, self._unvisited)
            self.trace.queried += steps.tolist()
            self.trace.add(states)
        self._others, self._unvisited, self._others_from = [], [], None
