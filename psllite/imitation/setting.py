"""What the policies of a run see of each word, and how they become taggers."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.imitation.answers.log import AnswerLog
from psllite.imitation.heuristics.advice import Advice
from psllite.imitation.heuristics.lists import StandIn
from psllite.imitation.methods import Method
from psllite.imitation.tagger.archive import View
from psllite.imitation.tagger.decoding import OUTSIDE_PENALTY, best_actions
from psllite.imitation.tagger.features import (
    Inputs,
    featurise,
    heuristic_feature,
    vote_feature,
    with_vote,
)
from psllite.imitation.tagger.policy import LinearPolicy, Policy, States
from psllite.imitation.tagger.tagger import Tagger
from psllite.imitation.tagger.training import train_afresh, train_on_tags
from psllite.imitation.text.schemes import OUTSIDE, Scheme

_RATE = 0.06
# The *head start* is the first weight of a heuristic's tag. A clear vote has 1 more, and a
# unanimous one 2. The other constants are factors on it.
_HEAD_START = 3.0
_FOR_OUTSIDE = 0.4  # a heuristic's O often means only that it does not know the name
_LASTING = 0.5  # for names, however many answers there are: answers about words break spans up
_FEW = 20  # answers


@dataclass(eq=False)
class Setting:
    log: AnswerLog
    advice: Advice
    inputs: Inputs
    view: View
    method: Method
    classifier: Any
    seed: int

    def __post_init__(self) -> None:
        self.corpus, self.labels = self.log.corpus, self.log.labels
        self._sees_advice = self.method.heuristic_feature and self.advice.tags is not None
        self._is_outside = np.array(self.labels) == OUTSIDE
        self.penalties = OUTSIDE_PENALTY * self._is_outside
        self._without_vote = replace(self.inputs)

    def show_advice(self) -> None:
        """Put the heuristic's new tags, or the new vote, in the ``inputs`` that policies share."""
        advice = self.advice
        if not self._sees_advice:
            return
        if advice.panel is None:
            seen = featurise(self.corpus, advice.tags, self.view.features)
        else:
            seen = with_vote(self._without_vote, advice.panel.opinions, *advice.vote[:2])
            self.view = replace(self.view, hedge=advice.hedge)
        self.inputs.hashes, self.inputs.paired = seen.hashes, seen.paired

    def new_policy(self) -> Policy:
        policy = self._untrained()
        self._favour_advice(policy, np.where(self._is_outside, _FOR_OUTSIDE, 1))
        return policy

    def refitted(self, taught: States, answers: Indices) -> Policy:
        """A fresh policy to tag with, trained on the answers and on an earlier policy's tags."""
        fresh = self.new_policy()
        train_afresh(fresh, self.inputs, taught, answers, np.random.default_rng(self.seed))
        policy = fresh.frozen(self.penalties)
        # A few answers move a policy too far, so the heuristic gets more say while they are few.
        fading = 2 * _FEW / (self.log.labelled + _FEW)
        is_name = ~self._is_outside & self._is_outside.any()
        self._favour_advice(policy, fading + _LASTING * is_name)
        return policy

    def tagger(self, policy: Policy) -> Tagger:
        view, tags = replace(self.view, scheme=self.scheme()), self.advice.tags
        if self._sees_advice and tags and self.advice.heuristic is None:
            view = replace(view, stand_in=StandIn.of_column(self.corpus.words, tags))
        return Tagger(self.labels, policy, view, is_trained=self.log.labelled > 0)

    def distilled(self, teacher: Policy) -> Tagger:
        """A tagger that sees no heuristic, trained on the teacher's tags for all the words."""
        view = replace(self.view, scheme=self.scheme(), heuristic=None, hedge=None)
        inputs = replace(featurise(self.corpus, None, view.features), vectors=self.inputs.vectors)
        student, actions = self._untrained(), self.best_actions(teacher)
        is_taught = np.ones(len(actions), np.bool_)
        generator = np.random.default_rng(self.seed)
        train_on_tags(student, inputs, actions, is_taught, self.log.actions >= 0, generator)
        return Tagger(self.labels, student.frozen(self.penalties), view, self.log.labelled > 0)

    def best_actions(self, policy: Policy) -> Indices:
        """For every word: the expert's action, or else the policy's."""
        steps = self.scheme().transitions(self.labels)
        best = best_actions(policy, self.inputs, steps, self.log.allowed())
        return np.where(self.log.actions >= 0, self.log.actions, best)

    def scheme(self) -> Scheme:
        """Without gold tags, only the answers can tell IOB1 from IOB2."""
        scheme = self.log.scheme
        has_gold = any(each.tags for each in self.corpus.sentences)
        if has_gold or not scheme.name.startswith(("IOB", "IOE")):
            return scheme
        return Scheme.of(self.labels, self.corpus.by_sentence(self.log.tags(self.log.actions)))

    def _untrained(self) -> Policy:
        if self.classifier is None:
            # The more labels there are, the fewer updates each gets.
            rate = self.method.rate or _RATE * math.sqrt(len(self.labels))
            return LinearPolicy.untrained(len(self.labels), self.view.dimensions, rate)
        from psllite.imitation.tagger.estimator import EstimatorPolicy

        return EstimatorPolicy(self.classifier, len(self.labels))

    def _favour_advice(self, policy: Policy, factors: Floats) -> None:
        """Add the head start, times a factor for each label."""
        if not (self.method.head_start and self._sees_advice and isinstance(policy, LinearPolicy)):
            return
        actions = np.arange(len(self.labels))
        if self.advice.several:
            for agreement in range(3):
                features = vote_feature(actions, np.full_like(actions, agreement))
                policy.favour(features, (_HEAD_START + agreement) * factors)
        else:
            features = heuristic_feature(self.labels, self.view.features is None)
            policy.favour(features, _HEAD_START * factors)
