"""Correlation clustering: the groups of records whose pairs have a large total of log-odds.

The best grouping is NP-hard to find. Clusters are merged by average linkage while that gains, and
then single records move while that gains.
"""

import math

import numpy as np

from psllite._util.arrays import Floats, Indices, starts_of
from psllite._util.checks import check_range, checked_keywords
from psllite._util.distinct import factorize, first_listings
from psllite.errors import DataError, OptionError
from psllite.records.frames import Frame, Records, table_of
from psllite.records.native import merging
from psllite.store.values import ROUNDING
from psllite.tables.cells import excerpt

# No pair is surer than this, so that a value of 0 or 1 can be outvoted.
_SUREST = 1e-12


@checked_keywords
def cluster(
    records: object,
    probabilities: object,
    *,
    other: object = None,
    id: str = "id",  # noqa: A002
    must_link: object = (),
    cannot_link: object = (),
    unlisted: float = 0.5,
) -> Frame:
    """Each record's id and ``cluster``, a number from 0; with ``other``, its ``table`` too.

    ``probabilities`` has two ids and, last, the probability that they are one thing. A pair that is
    not listed has the probability ``unlisted``: at 0.5 it counts neither for nor against.
    ``must_link`` and ``cannot_link`` are pairs that always and never share a cluster.
    """
    check_range("unlisted", unlisted, 0)
    if not 0 < unlisted <= 0.5:
        raise OptionError(f"unlisted must be above 0 and at most 0.5, not {unlisted}")
    known = Records(records, other, id)
    left, right, odds = _log_odds(known, probabilities)
    groups = joined(len(known), *known.rows_of(table_of(must_link, "must_link")))
    barred = table_of(cannot_link, "cannot_link")
    a, b = known.rows_of(barred)
    if (groups[a] == groups[b]).any():
        row = int((groups[a] == groups[b]).argmax())
        raise barred.error(row, f"{excerpt(barred.cells(row)[:2])} must be linked, and cannot be")
    odds = np.append(odds, np.full(len(a), -math.inf))
    labels = grouped(groups, np.append(left, a), np.append(right, b), odds, unlisted)
    return known.clusters(labels)


def _log_odds(known: Records, probabilities: object) -> tuple[Indices, Indices, Floats]:
    table = table_of(probabilities, "the probabilities")
    left, right = known.rows_of(table)
    if not len(table):
        return left, right, np.empty(0)
    if table.width < 3:
        raise DataError("the probabilities need two ids and, last, a probability in each row")
    values = table.columns[-1].numbers
    if not (fine := abs(values - 0.5) <= 0.5 + ROUNDING).all():
        row = int(fine.argmin())
        raise table.error(row, f"{excerpt(table.columns[-1].cell(row))} is not a probability")
    # A pair may be listed both ways round, as a symmetric model's answer has it.
    first = first_listings(np.sort([left, right], axis=0).astype(np.int32))
    if (clash := abs(values - values[first]) > 0.01).any():
        row = int(clash.argmax())
        raise table.error(row, f"this pair has another probability at {table.place(first[row])}")
    once = first == np.arange(len(first))
    values = values[once].clip(_SUREST, 1 - _SUREST)
    return left[once], right[once], np.log(values / (1 - values))


def joined(size: int, left: Indices, right: Indices) -> Indices:
    """For each record, a number that it shares with those it must be linked to."""
    if not len(left):
        return np.arange(size)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(left), bool), (left, right)), (size, size))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def grouped(
    groups: Indices, left: Indices, right: Indices, odds: Floats, unlisted: float
) -> Indices:
    """Each record's cluster. ``groups`` are never split, and log-odds of −inf never joined."""
    size, left, right = len(groups), groups[left], groups[right]
    attracting = np.zeros(size, bool)
    attracting[left[odds > 0]] = attracting[right[odds > 0]] = True
    kept = attracting[left] & attracting[right] & (left != right)
    owners = np.concatenate([left[kept], right[kept]])
    order = np.argsort(owners, kind="stable")
    others = np.concatenate([right[kept], left[kept]]).astype(np.int32)[order]
    weights = np.tile(np.maximum(odds[kept], -merging.NEVER), 2)[order]
    starts = starts_of(np.bincount(owners, minlength=size))
    del owners, order
    labels = merging.cluster(
        starts, others, weights, np.bincount(groups, minlength=size), math.log(1 / unlisted - 1)
    )
    return factorize(labels[groups])[0].astype(np.int64)
