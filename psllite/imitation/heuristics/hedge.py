"""Hedge over several heuristics: which of them to trust where.

A *kernel* says which words are alike, such as those of one shape. At a word, each heuristic's
weight falls exponentially with its mistakes on the answered words that are alike, by whichever
kernel has the clearest record. The heuristics then vote with those weights.

``opinions`` has a row for each word and a column for each heuristic, and holds actions, or NO_LABEL
where a heuristic has no opinion.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.imitation.heuristics.lists import in_scheme
from psllite.imitation.tagger.features import (
    Hashes,
    actions_of,
    hashed,
    joined,
    numbered,
    shapes_of,
    shifted,
)
from psllite.imitation.text.schemes import NO_LABEL, OUTSIDE, Scheme, Tags
from psllite.imitation.text.sentences import Corpus

_RATE = 1.5
# A group's *record* is its mean loss, from -1 to 1, with this many answers of loss 0 added. So the
# first answer about a common word does not settle it.
_DAMPING = 4
_FOR_OUTSIDE = 0.6  # the first weight of an O, times the number of heuristics
# What the answer O counts for, beside a name: F1 gains from a name that is right one time in three.
_OUTSIDE_ANSWER = 0.5
_SURE = 0.8  # of the weight


class Vote(NamedTuple):
    """For each word."""

    actions: Indices  # NO_LABEL where no heuristic has an opinion
    agreement: Indices  # 0 if the vote is close, 1 if it is clear, 2 if it is unanimous
    trust: Floats  # each heuristic's share of the weight


class Panel:
    """The opinions on a corpus, and the groups of alike words that each kernel makes."""

    def __init__(
        self, corpus: Corpus, tags: Iterable[Tags], labels: tuple[str, ...], scheme: Scheme
    ) -> None:
        # A type that we lack is no opinion.
        columns = [actions_of(in_scheme(corpus, each, labels, scheme), labels) for each in tags]
        opinions = np.stack(columns, axis=1)
        outside = labels.index(OUTSIDE) if OUTSIDE in labels else NO_LABEL
        self.opinions, self._outside = opinions, outside
        self._awake = opinions != NO_LABEL
        # To say O is mostly to say "not on my list", so one name outweighs all the others' Os.
        for_outside = _FOR_OUTSIDE / opinions.shape[1]
        self._first_weights = np.where(opinions == outside, for_outside, 1) * self._awake
        highest = opinions.max(axis=1, keepdims=True)
        self.disputed = np.flatnonzero((self._awake & (opinions != highest)).any(axis=1))
        self._keys = _kernel_keys(corpus, opinions)[:, self.disputed]

    def learn(self, answers: Indices) -> "Hedge":
        """From the expert's action for each word, or NO_LABEL. Only disputed words tell."""
        counts, losses = self._losses(answers)
        keys = self._keys[:, counts[:, 0] > 0]
        distinct, groups = np.unique(keys.ravel(), return_inverse=True)

        def totals(by_word: Floats) -> Floats:
            each = np.broadcast_to(by_word[counts[:, 0] > 0], keys.shape)
            return np.bincount(groups, each.ravel(), len(distinct)).astype(float)

        return Hedge(distinct, totals(counts), totals(losses))

    def vote(self, hedge: "Hedge", answers: Indices | None = None) -> Vote:
        """A word's own answer, if ``answers`` are given, is left out of its vote.

        So a tagger that trains on these votes learns how good they are on new words.
        """
        counts, losses = hedge.find(self._keys)
        if answers is not None:
            own_counts, own_losses = self._losses(answers)
            counts, losses = counts - own_counts, losses - own_losses
        records = losses / (counts + _DAMPING)
        # Kernels overlap, so a sum would count the same answers several times.
        clearest = np.take_along_axis(records, np.abs(records).argmax(axis=0)[None], axis=0)[0]
        trust = self._first_weights.copy()
        trust[self.disputed] *= np.exp(-_RATE * clearest)
        trust /= np.maximum(trust.sum(axis=1, keepdims=True), 1e-300)
        actions, agreement = self.opinions.max(axis=1), np.full(len(trust), 2)
        opinions = self.opinions[self.disputed]
        alike = opinions[:, :, None] == opinions[:, None, :]
        support = (alike * trust[self.disputed, None, :]).sum(axis=2)
        actions[self.disputed] = opinions[np.arange(len(opinions)), support.argmax(axis=1)]
        agreement[self.disputed] = support.max(axis=1) >= _SURE
        return Vote(actions, agreement, trust)

    def _losses(self, answers: Indices) -> tuple[Floats, Floats]:
        """What each disputed word's answer counts for; and that as a loss, or minus it if right."""
        given = answers[self.disputed, None]
        counts = np.where(given == self._outside, _OUTSIDE_ANSWER, 1) * (given >= 0)
        signs = np.where(self.opinions[self.disputed] == given, -1, 1)
        return counts, signs * counts * self._awake[self.disputed]


@dataclass(frozen=True)
class Hedge:
    """For each heuristic and group of alike words, by a sorted hash: its answers and its loss."""

    keys: Hashes
    counts: Floats
    losses: Floats

    def find(self, keys: Hashes) -> tuple[Floats, Floats]:
        if not len(self.keys):
            return np.zeros(keys.shape), np.zeros(keys.shape)
        rows = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        is_known = self.keys[rows] == keys
        return self.counts[rows] * is_known, self.losses[rows] * is_known


def _kernel_keys(corpus: Corpus, opinions: Indices) -> Hashes:
    """By kernel, word and heuristic. Each kernel keeps a heuristic's different tags apart."""
    words, ids = numbered(corpus.words)
    lower = hashed(word.lower() for word in words)[ids]
    tags = (opinions + 1).astype(np.uint32)
    kernels = [
        np.zeros(len(corpus), np.uint32),  # all words are alike
        reduce(joined, tags.T),  # those on which each heuristic says the same
        lower,
        shifted(corpus, lower, -1),
        hashed(shapes_of(words))[ids],
    ]
    whose = joined(tags, np.arange(tags.shape[1], dtype=np.uint32))
    return np.stack([joined(whose, joined(one, n)[:, None]) for n, one in enumerate(kernels)])
