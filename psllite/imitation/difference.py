"""LeaQI's difference classifier, and the apple tasting that keeps it honest."""

import dataclasses
import math

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.imitation.methods import Method
from psllite.imitation.tagger.features import Inputs, joined
from psllite.imitation.tagger.policy import LinearPolicy
from psllite.imitation.tagger.training import Trainer

_RATE = 0.1
_MOST_WEIGHTS = 2**18  # for vectors; past it, heuristic tags share them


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
