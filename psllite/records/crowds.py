"""Clusters with more records than a record has candidates, such as one customer's orders.

Most of their pairs are no candidates, which elsewhere counts against them. Here that is not
assumed: a few random pairs between two clusters are compared.
"""

import numpy as np

from psllite._util.arrays import Floats, Indices, starts_of
from psllite._util.distinct import factorize
from psllite.records.clustering import joined
from psllite.records.evidence import WITHIN, Evidence
from psllite.records.rules import LinkRules

_CROWD = 3 * WITHIN  # In a smaller cluster, a large share of the pairs are candidates.
_TRIALS, _LEAST_AGREEING = 8, 7
_ROUNDS = 10


def with_crowds_joined(
    labels: Indices, evidence: Evidence, rules: LinkRules, odds: Floats
) -> Indices:
    """The records' clusters, once each has joined a larger one that it nearly all matches."""
    forbidden = odds == -np.inf
    for _ in range(_ROUNDS):
        small, large = _neighbours(labels, evidence, odds)
        if not len(small):
            break
        trials = _trial_odds(labels, small, large, evidence, rules)
        passed = np.flatnonzero((trials > 0).sum(axis=1) >= _LEAST_AGREEING)
        # One partner for each, so that a record between two clusters does not chain them.
        passed = passed[np.argsort(-trials[passed].mean(axis=1), kind="stable")]
        passed = passed[np.unique(small[passed], return_index=True)[1]]
        merged = joined(labels.max() + 1, small[passed], large[passed])
        # Two clusters that must differ, and would end in one, both stay as they are.
        apart = labels[np.stack([evidence.left[forbidden], evidence.right[forbidden]])]
        passed = passed[~np.isin(small[passed], apart[:, merged[apart[0]] == merged[apart[1]]])]
        if not len(passed):
            break
        merged = joined(labels.max() + 1, small[passed], large[passed])
        labels = factorize(merged[labels])[0].astype(np.int64)
    return labels


def _neighbours(labels: Indices, evidence: Evidence, odds: Floats) -> tuple[Indices, Indices]:
    """The pairs of clusters that a link joins and that would be a crowd, the smaller first."""
    sizes = np.bincount(labels)
    one, other = np.sort(
        [labels[evidence.left[odds > 0]], labels[evidence.right[odds > 0]]], axis=0
    )
    crowded = (one != other) & (sizes[one] + sizes[other] > _CROWD)
    one, other = np.divmod(np.unique(one[crowded] * len(sizes) + other[crowded]), len(sizes))
    is_smaller = sizes[one] < sizes[other]
    return np.where(is_smaller, one, other), np.where(is_smaller, other, one)


def _trial_odds(
    labels: Indices, small: Indices, large: Indices, evidence: Evidence, rules: LinkRules
) -> Floats:
    """A row for each two clusters, with the log-odds of random pairs between them."""
    members, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    starts, random = starts_of(sizes), np.random.default_rng(0)
    left, right = (
        members[starts[clusters] + random.integers(sizes[clusters])]
        for clusters in (small.repeat(_TRIALS), large.repeat(_TRIALS))
    )
    keys = evidence.known.keys(left, right)
    compared = evidence.with_pairs(keys, slice(0))
    return rules.log_odds(compared)[compared.find(keys)].reshape(-1, _TRIALS)
