"""Finding the records that describe one thing. It needs the extra ``records``.

`link` does the whole job. For a model of your own, `candidates` picks the pairs worth comparing,
`compare` says how far their fields agree, `cluster` groups the records, and `scores` judges them.
"""

from psllite.records.blocking import candidates, count_candidates, sample_others
from psllite.records.clustering import cluster
from psllite.records.comparisons import code, compare, date, exact, number, text
from psllite.records.frames import read
from psllite.records.linking import Linkage, link
from psllite.records.reasons import Reasons
from psllite.records.scoring import scores

__all__ = [
    "Linkage",
    "Reasons",
    "candidates",
    "cluster",
    "code",
    "compare",
    "count_candidates",
    "date",
    "exact",
    "link",
    "number",
    "read",
    "sample_others",
    "scores",
    "text",
]
