"""What a run's heuristics say about its sentences: the tags of one, or the vote of several."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.asking.costly import CostlyCalls
from psllite.imitation.answers.log import AnswerLog
from psllite.imitation.heuristics.hedge import Panel
from psllite.imitation.heuristics.lists import (
    Column,
    Dictionary,
    Gazetteer,
    Heuristic,
    checked_several,
    heuristic_tags,
    in_scheme,
    sentence_tags,
)
from psllite.imitation.rules import ModelHeuristic
from psllite.imitation.tagger.features import actions_of
from psllite.imitation.text.schemes import NO_LABEL, Tags
from psllite.store import Store


class Advice:
    """``tags`` and ``actions`` have an entry for each word. Without a heuristic, ``tags`` is None.

    Only with several heuristics are there ``opinions`` by name, a ``panel``, a hedge and a vote.
    """

    def __init__(self, log: AnswerLog, heuristic: Any) -> None:
        self._log, self._corpus = log, log.corpus
        self.heuristic = heuristic
        self.several = checked_several(heuristic) if isinstance(heuristic, Mapping) else {}
        self.opinions: dict[str, Tags] = {}
        self.panel: Panel | None = None
        self.take(None)

    def hear(self, calls: CostlyCalls | None = None) -> None:
        """Have the heuristics tag every word. Without ``calls``, only rules are heard again."""
        labels, scheme = self._log.labels, self._log.scheme
        if not self.several:
            tags = heuristic_tags(self._corpus, self.heuristic, training=True)
            self.take(tags and in_scheme(self._corpus, tags, labels, scheme))
            return
        for name, each in self.several.items():
            if isinstance(each, ModelHeuristic | Column | Dictionary | Gazetteer):
                self.opinions[name] = heuristic_tags(self._corpus, each, training=True) or []
            elif calls is not None:
                self.opinions[name] = self._costly_tags(name, each, calls)
        self.panel = Panel(self._corpus, self.opinions.values(), labels, scheme)
        self.learn(np.full(len(self._corpus), NO_LABEL))

    def take(self, tags: Tags | None) -> None:
        self.tags = tags
        self.actions = actions_of(tags or [None] * len(self._corpus), self._log.labels)

    def learn(self, answers: Indices) -> None:
        """Let hedge learn from the expert's action for each word, and take the new vote."""
        if self.panel is not None:
            self.hedge = self.panel.learn(answers)
            self.vote = self.panel.vote(self.hedge, answers)
            self.actions, self.tags = self.vote.actions, self._log.tags(self.vote.actions)

    def backing(self, positions: Indices, actions: Indices) -> Floats:
        """For each of these words, the share of the vote's weight that is behind the action."""
        assert self.panel is not None
        agrees = self.panel.opinions[positions] == actions[:, None]
        return np.asarray((agrees * self.vote.trust[positions]).sum(axis=1))

    def facts_read(self, store: Store) -> list[object]:
        """What rules among the heuristics see of this store, as snapshots."""
        heuristics = self.several.values() or [self.heuristic]
        models = [each for each in heuristics if isinstance(each, ModelHeuristic)]
        return [read for model in models for read in model._reads(store)]

    def _costly_tags(self, name: str, heuristic: Heuristic, calls: CostlyCalls) -> Tags:
        sentences = [each.words for each in self._corpus.sentences]
        replies = calls.replies(
            f"the heuristic {name}",
            heuristic,
            sentences,
            lambda number: sentence_tags(heuristic, sentences[number]),
        )
        tagged = zip(sentences, replies, strict=True)
        return [tag for words, tags in tagged for tag in tags or [None] * len(words)]
