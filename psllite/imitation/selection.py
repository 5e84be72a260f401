"""Which words deserve a label, and which of those a question.

A batch is as many whole sentences as hold ``batch_words``. ``select`` gives indices into its
states, in the order in which to ask; ``asked`` is by position. LeaQI then asks only where its
difference classifier expects the heuristic to be wrong, and apple tasting keeps that honest.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite.imitation.heuristics.advice import Advice
from psllite.imitation.methods import Method
from psllite.imitation.tagger.features import Inputs, joined, numbered
from psllite.imitation.tagger.policy import LinearPolicy, States
from psllite.imitation.tagger.training import Trainer
from psllite.imitation.text.schemes import NO_LABEL

_RATE = 0.1  # of the difference classifier
_MOST_WEIGHTS = 2**18  # for vectors; past it, heuristic tags share them
# Once LeaQI cannot ask, it takes the heuristic's tag where a disagreement is less likely than this.
_DOUBT_OF_COMMONEST, _DOUBT_OF_OTHERS = 0.2, 0.8
_LEAST_TRUSTED = 0.9  # the share of the commonest tag that is taken, unless it is doubted as others


class Coin:
    """A sentence at a time, each word with probability b / (b + margin); without b, every word."""

    def __init__(self, b: float | None, generator: np.random.Generator) -> None:
        self._b, self._generator = b, generator

    def batch_words(self) -> int:
        return 1

    def select(self, states: States, asked: Mask) -> Indices:
        if self._b is None:
            return np.arange(len(states.positions))
        draws = self._generator.random(len(states.margins))
        return (draws * (self._b + states.margins) < self._b).nonzero()[0]


class LeastSure:
    """The words with the smallest margins in a batch, no two of them alike, and a few tastes.

    Two words are alike if they and the words after them are the same.
    Unlike a fixed threshold this cannot stall, so it needs no warm-up. It does not look at the
    budget: a run with a larger budget starts with the same questions.

    A policy that is sure and wrong about a common word would never ask about it again, nor about
    the words that follow it. So each batch also has tastes for both, most of all where
    the tag changes.

    With several heuristics the questions follow hedge. A margin is smaller where the trusted ones
    do not back the policy, and one taste is for the words on which they differ in the same way.
    """

    WORDS_PER_QUESTION = 30
    FIRST_QUESTIONS = 10
    GROWTH = 0.03
    UNBACKED = 0.2  # what is left of a margin if no heuristic agrees with the policy
    AT_AN_EDGE = 3  # a factor on what a word is owed, since a mistake there costs a whole span

    def __init__(
        self, words: Sequence[str], advice: Advice, generator: np.random.Generator
    ) -> None:
        spellings = numbered(words)[1]
        self._bigrams = spellings * len(words) + np.roll(spellings, -1)
        self._tasters = [_GroupTasting(spellings), _GroupTasting(np.roll(spellings, 1))]
        if (panel := advice.panel) is not None:
            patterns = np.unique(panel.opinions, axis=0, return_inverse=True)[1].ravel()
            self._tasters.insert(0, _GroupTasting(patterns, among=panel.disputed))
        self._advice, self._generator = advice, generator
        self._selected = 0
        self.tastes: set[int] = set()  # positions, in the last batch

    def batch_words(self) -> int:
        questions = self.FIRST_QUESTIONS + int(self.GROWTH * self._selected)
        return questions * self.WORDS_PER_QUESTION

    def select(self, states: States, asked: Mask) -> Indices:
        count = -(-len(states.positions) // self.WORDS_PER_QUESTION)
        # Shuffled, because an untrained policy gives every word the same margin.
        fresh = self._generator.permutation(np.flatnonzero(~asked[states.positions]))
        margins = states.margins
        if self._advice.several:
            backing = self._advice.backing(states.positions, states.actions)
            margins = margins * (self.UNBACKED + (1 - self.UNBACKED) * backing)
        ranked = fresh[np.argsort(margins[fresh], kind="stable")]
        _, firsts = np.unique(self._bigrams[states.positions[ranked]], return_index=True)
        unsure = ranked[np.sort(firsts)[:count]]
        sure, tastes = fresh[~np.isin(fresh, unsure)], list[int]()
        changes = states.actions != np.roll(states.actions, 1)
        stakes = np.where(changes | np.roll(changes, -1), self.AT_AN_EDGE, 1)
        for taster in self._tasters[: min(count // 2, max(2, count // 5), len(sure))]:
            owed = taster.owed(states.positions[sure], asked)
            tastes.append(sure[(owed * stakes[sure]).argmax()])
            sure = sure[sure != tastes[-1]]
        self.tastes = set(states.positions[tastes].tolist())
        chosen = np.array([*unsure[: count - len(tastes)], *tastes], np.int64)
        self._selected += len(chosen)
        return chosen

    def count_mistake(self, position: int) -> None:
        for taster in self._tasters:
            taster.mistakes[taster.groups[position]] += 1


class _GroupTasting:
    """Apple tasting over groups of words, without the coin.

    A group of t words, whose tastes contradicted the policy m times, is owed answers in proportion
    to √((9 m + 1) t). So one surprise triples a group's share.
    """

    def __init__(self, groups: Indices, among: Indices | slice = slice(None)) -> None:
        self.groups, self._sizes = groups, np.bincount(groups[among], minlength=groups.max() + 1)
        self.mistakes = np.zeros(len(self._sizes))

    def owed(self, positions: Indices, asked: Mask) -> Floats:
        answers = np.bincount(self.groups[asked], minlength=len(self._sizes))
        owed = np.sqrt((9 * self.mistakes + 1) * self._sizes) / (answers + 1)
        return np.asarray(owed[self.groups[positions]])


class DifferenceClassifier:
    """Logistic regression on the policy's features and vectors, apart for each heuristic tag.

    Its labels are 1 where the expert disagreed with the heuristic, and 0 where they agreed.
    """

    def __init__(
        self,
        inputs: Inputs,
        heuristic: Indices,
        actions: int,
        method: Method,
        generator: np.random.Generator,
    ) -> None:
        self._inputs = dataclasses.replace(inputs)
        self._blocks = min(actions + 1, _MOST_WEIGHTS // max(1, inputs.vectors.shape[1])) or 1
        self.see(inputs, heuristic)
        self._classifier = LinearPolicy.untrained(2, self._blocks * inputs.vectors.shape[1], _RATE)
        self.train = Trainer(self._classifier, self._inputs, method.training, generator).train

    def see(self, inputs: Inputs, heuristic: Indices) -> None:
        tags = (heuristic + 1).astype(np.uint32)[:, None]
        self._inputs.hashes = joined(inputs.hashes, tags) * (inputs.hashes != 0)
        self._inputs.blocks = (heuristic + 1) % self._blocks

    def disagreement(self, positions: Indices, previous: Indices) -> Floats:
        """The probability that the expert would differ from the heuristic."""
        return self._classifier.probabilities(self._inputs, positions, previous)[:, 1]


def is_trusted(heuristic: Indices, positions: Indices, chances: Floats) -> Mask:
    """Where to take the heuristic's tag without asking, given the chances of a disagreement."""
    tags = heuristic[positions]
    # A heuristic's commonest tag is also what it says when it does not know.
    is_commonest = tags + 1 == np.bincount(heuristic + 1).argmax()
    # After only a few answers, the classifier doubts every word.
    usual = np.quantile(chances[is_commonest], _LEAST_TRUSTED) if is_commonest.any() else 0
    strict = np.clip(usual, _DOUBT_OF_COMMONEST, _DOUBT_OF_OTHERS)
    limits = np.where(is_commonest, strict, _DOUBT_OF_OTHERS)
    return np.asarray((chances <= limits) & (tags != NO_LABEL))


class AppleTasting:
    """How often to ask although the heuristic is expected to be right.

    For heuristic tag a the chance is min(1, √((m[a] + 1) / t[a])) ^ (1 − t[a] / Σt), where t[a]
    is 1 plus the examples labelled a, and m[a] counts the tastes at which the expert differed.
    """

    def __init__(self, actions: int) -> None:
        self._labelled, self._total = [1] * actions, actions
        self._mistakes = [0] * actions

    def chance(self, tag: int) -> float:
        plain = min(1.0, math.sqrt((self._mistakes[tag] + 1) / self._labelled[tag]))
        return math.pow(plain, 1 - self._labelled[tag] / self._total)

    def count_example(self, label: int) -> None:
        self._labelled[label] += 1
        self._total += 1

    def count_mistake(self, tag: int) -> None:
        self._mistakes[tag] += 1
