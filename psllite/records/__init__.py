"""Helpers for finding the records that describe one thing. They need the extra ``records``.

`candidates` picks the pairs worth comparing, `compare` says how far their fields agree, a model
gives each pair a probability, `cluster` groups the records, and `scores` judges the groups.
"""

from psllite.records.blocking import candidates, count_candidates, sample_others
from psllite.records.clustering import cluster
from psllite.records.comparing import compare
from psllite.records.comparisons import code, date, exact, number, text
from psllite.records.reading import read
from psllite.records.scoring import scores

__all__ = [
    "candidates",
    "cluster",
    "code",
    "compare",
    "count_candidates",
    "date",
    "exact",
    "number",
    "read",
    "sample_others",
    "scores",
    "text",
]
