"""Micro precision, recall and F1 on exact span and entity, with a bootstrap over documents."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from psllite._util.arrays import Floats
from psllite.evaluation import metrics
from psllite.experts.linking.corpus.documents import Document, Mention, links

_RESAMPLES = 1000


@dataclass(frozen=True)
class Score:
    """``interval`` holds the middle 95% of F1 over resampled documents."""

    precision: float
    recall: float
    f1: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class TrustScore:
    """How well "this expert is right" was foreseen. F1 cuts the chance at one half."""

    f1: float
    auc: float
    brier: float


def tally(documents: Sequence[Document], predictions: Sequence[Iterable[Mention]]) -> Floats:
    """For each document: links that are right, links predicted, and links in the gold."""
    rows = []
    for document, mentions in zip(documents, predictions, strict=True):
        gold, predicted = links(document, document.gold or ()), links(document, mentions)
        rows.append((len(gold & predicted), len(predicted), len(gold)))
    return np.array(rows, np.float64).reshape(-1, 3)


def score(counts: Floats, seed: int = 0) -> Score:
    right, predicted, gold = counts.sum(axis=0).tolist()
    return Score(
        right / max(predicted, 1),
        right / max(gold, 1),
        2 * right / max(predicted + gold, 1),
        _middle(_resampled_f1(counts, seed)),
    )


def gain_interval(counts: Floats, baseline: Floats, seed: int = 0) -> tuple[float, float]:
    """The middle 95% of the gain in F1, with both scored on the same resampled documents."""
    return _middle(_resampled_f1(counts, seed) - _resampled_f1(baseline, seed))


def _resampled_f1(counts: Floats, seed: int) -> Floats:
    generator, size = np.random.default_rng(seed), len(counts)
    draws = (
        np.bincount(generator.integers(size, size=size), None, size) for _ in range(_RESAMPLES)
    )
    right, predicted, gold = np.array([draw @ counts for draw in draws]).T
    return np.asarray(2 * right / np.maximum(predicted + gold, 1))


def _middle(values: Floats) -> tuple[float, float]:
    low, high = np.quantile(values, [0.025, 0.975]).tolist()
    return low, high


def trust_score(right: Floats, chances: Floats) -> TrustScore:
    positive = right > 0.5
    mixed = positive.any() and not positive.all()
    return TrustScore(
        metrics.f1(positive, chances >= 0.5),
        metrics.auroc(positive, chances) if mixed else math.nan,
        metrics.mse(right, chances),
    )
