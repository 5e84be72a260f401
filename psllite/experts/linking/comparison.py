"""The outcome of an evaluation: a row of scores for each method and for each linker alone.

Precision, recall and F1 are micro averages on exact span and entity.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.display import html_table, text_table
from psllite.evaluation import metrics
from psllite.experts.linking.documents import Document, Mention, links
from psllite.experts.linking.kernels import kernel_note, left_out
from psllite.experts.linking.process import LINK, SPOT

_RESAMPLES = 1000
_Table = tuple[list[str], list[list[object]], str]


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


@dataclass(frozen=True)
class Row:
    """``gain`` is the 95% interval of F1 less the best linker's, on the same resampled documents.

    Calls are means for a document. ``trust`` is keyed by the step, ``"spot"`` or ``"link"``, and
    by ``"before"`` or ``"after"`` asking. ``predictions`` follows the comparison's documents.
    """

    score: Score
    gain: tuple[float, float] | None
    calls: float
    training_calls: float
    trust: Mapping[tuple[str, str], TrustScore]
    predictions: Sequence[list[Mention]] = field(repr=False)


@dataclass(frozen=True, repr=False)
class Comparison:
    """``documents`` are the held-out ones. ``folds`` is None if they were a test corpus."""

    documents: Sequence[Document]
    methods: Mapping[str, Row]
    linkers: Mapping[str, Row]
    best_linker: str | None
    folds: int | None
    budget: tuple[int, int] | None
    kernels: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the texts and predictions, as ``--json`` prints it."""
        return {
            "documents": len(self.documents),
            "folds": self.folds,
            "budget": self.budget,
            "kernels": self.kernels,
            "kernels_left_out": left_out(self.kernels),
            "best_linker": self.best_linker,
            "methods": {name: _plain(row) for name, row in self.methods.items()},
            "linkers": {name: _plain(row) for name, row in self.linkers.items()},
        }

    def __repr__(self) -> str:
        tables = [f"{title}\n{text_table(head, rows)}" for head, rows, title in self._tables()]
        return "\n\n".join([*tables, kernel_note(self.kernels)])

    def _repr_html_(self) -> str:
        return "".join(html_table(*table) for table in self._tables()) + kernel_note(self.kernels)

    def _tables(self) -> list[_Table]:
        ranked = sorted(self.linkers.items(), key=lambda item: -item[1].score.f1)
        rows = [*self.methods.items(), *((f"{name} alone", row) for name, row in ranked)]
        header = ["method", "precision", "recall", "F1", "F1, 95%", "gain, 95%"]
        outcome: _Table = (
            [*header, "calls", "in training"],
            [[name, *_outcome(row)] for name, row in rows],
            self._title(),
        )
        trust: _Table = (
            ["method", "step", "F1 before", "AUC", "Brier", "F1 after", "AUC", "Brier"],
            [
                [name, step, *_trust(row, step)]
                for name, row in self.methods.items()
                for step in (SPOT, LINK)
                if (step, "before") in row.trust
            ],
            '"This expert is right", before and after asking',
        )
        return [outcome, trust] if trust[1] else [outcome]

    def _title(self) -> str:
        split = f"documents in {self.folds} folds" if self.folds else "test documents"
        budget = "budget {},{}".format(*self.budget) if self.budget else "no budget"
        gain = f"Gain is over {self.best_linker} alone; calls" if self.best_linker else "Calls"
        return f"{len(self.documents):,} {split}, {budget}. {gain} are for each document."


def _outcome(row: Row) -> list[object]:
    score = row.score
    return [
        *(f"{value:.3f}" for value in (score.precision, score.recall, score.f1)),
        "{:.3f} to {:.3f}".format(*score.interval),
        "{:+.3f} to {:+.3f}".format(*row.gain) if row.gain else "",
        round(row.calls, 1),
        round(row.training_calls, 1),
    ]


def _trust(row: Row, step: str) -> list[object]:
    scores = (row.trust[step, when] for when in ("before", "after"))
    return [f"{value:.3f}" for score in scores for value in asdict(score).values()]


def _plain(row: Row) -> dict[str, Any]:
    trust: dict[str, dict[str, Any]] = {}
    for (step, when), score in row.trust.items():
        trust.setdefault(step, {})[when] = asdict(score)
    spent = {"calls": row.calls, "training_calls": row.training_calls}
    return {**asdict(row.score), "gain": row.gain, **spent, "trust": trust}
