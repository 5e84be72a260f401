"""How good the tagger is, from the answers alone.

The words that were asked about are the hardest, so a score on them would be far too low. Instead,
cross-validation on the answers calibrates the tagger's probabilities. Tags drawn from those stand
in for the truth where there is no answer.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.imitation.tagger.decoding import best_actions
from psllite.imitation.tagger.training import train_afresh

if TYPE_CHECKING:
    from psllite.imitation.project import Project

_FOLDS = 5
_LEAST_CHANCE = 1e-12


@dataclass(frozen=True, kw_only=True)
class Estimate:
    metric: str
    score: float
    low: float
    high: float
    gain: float | None


class CrossValidation:
    """For each fifth of the sentences, a policy that has seen only the answers in the others."""

    def __init__(self, project: "Project", answers: Indices) -> None:
        self._project, self._answers = project, answers
        corpus, inputs = project.corpus, project.inputs
        generator = np.random.default_rng(project.seed)
        self._fold = generator.permutation(len(corpus.sentences))[corpus.sentence_of] % _FOLDS
        self.positions = np.flatnonzero(answers >= 0)
        teacher = project.loop.policy.frozen()
        states = teacher.roll_out(inputs, np.arange(len(corpus)), answers)
        self.policies = []
        for fold in range(_FOLDS):
            policy = project.new_policy()
            train_afresh(policy, inputs, states, answers, generator, self._fold != fold)
            self.policies.append(policy.frozen(project.penalties()))
        self._previous = states.previous

    def probabilities(self, inputs: object, positions: Indices, previous: Indices) -> Floats:
        chances = np.empty((len(positions), len(self._project.labels)))
        folds = self._fold[positions]
        for fold, policy in enumerate(self.policies):
            if len(rows := np.flatnonzero(folds == fold)):
                chances[rows] = policy.probabilities(
                    self._project.inputs, positions[rows], previous[rows]
                )
        return chances

    def at_answers(self) -> Floats:
        return self.probabilities(None, self.positions, self._previous[self.positions])

    def chances_of_answers(self) -> Floats:
        return self.at_answers()[np.arange(len(self.positions)), self._answers[self.positions]]

    def best(self) -> Indices:
        project = self._project
        return best_actions(self, project.inputs, project.scheme().transitions(project.labels))


def estimate(project: "Project") -> Estimate | None:
    return None
