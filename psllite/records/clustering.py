"""Correlation clustering: the groups of records whose pairs have a large total of log-odds.

The best grouping is NP-hard to find. Clusters are merged greedily, as in Keuper and others' greedy
additive edge contraction (ICCV 2015), and then single records move while that gains.
"""

import heapq
import math

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite._util.checks import checked_keywords
from psllite._util.distinct import factorize, first_listings
from psllite.errors import DataError
from psllite.records.frames import Coded, Frame, Records, table_of
from psllite.store.values import ROUNDING
from psllite.tables.cells import excerpt

Links = list[dict[int, float]]

# No pair is surer than this, so that a value of 0 or 1 can be outvoted.
_SUREST = 1e-12
_LEAST_GAIN = 1e-9
_MOST_PASSES = 10


@checked_keywords
def cluster(
    records: object,
    probabilities: object,
    *,
    other: object = None,
    id: str = "id",  # noqa: A002
    must_link: object = (),
    cannot_link: object = (),
) -> Frame:
    """Each record's id and ``cluster``, a number from 0; with ``other``, its ``table`` too.

    ``probabilities`` has two ids and, last, the probability that they are one thing. A pair that is
    not listed counts neither for nor against. ``must_link`` and ``cannot_link`` are pairs that
    always and never share a cluster.
    """
    known = Records(records, other, id)
    left, right, odds = _log_odds(known, probabilities)
    groups = _joined(len(known), *known.rows_of(table_of(must_link, "must_link")))
    barred = table_of(cannot_link, "cannot_link")
    a, b = known.rows_of(barred)
    if (groups[a] == groups[b]).any():
        row = int((groups[a] == groups[b]).argmax())
        raise barred.error(row, f"{excerpt(barred.cells(row)[:2])} must be linked, and cannot be")
    left, right = groups[np.append(left, a)], groups[np.append(right, b)]
    links = _links(len(known), left, right, np.append(odds, np.full(len(a), -math.inf)))
    labels = factorize(np.array(_moved(links, _merged(links)), np.int64)[groups])[0].astype(
        np.int64
    )
    rows = np.arange(len(known))
    if not known.linked:
        return known.frame({id: Coded(known.ids(0), rows), "cluster": labels})
    side = Coded(("left", "right"), (rows >= known.starts[1]).astype(np.int64))
    ids = Coded(np.concatenate([known.ids(0), known.ids(1)]), rows)
    return known.frame({"table": side, id: ids, "cluster": labels})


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


def _joined(size: int, left: Indices, right: Indices) -> Indices:
    """For each record, a number that it shares with those it must be linked to."""
    if not len(left):
        return np.arange(size)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(left), bool), (left, right)), (size, size))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def _links(size: int, left: Indices, right: Indices, odds: Floats) -> Links:
    """Each group's total with each of its neighbours. One that attracts none stays alone."""
    attracting = np.zeros(size, bool)
    attracting[left[odds > 0]] = attracting[right[odds > 0]] = True
    kept = attracting[left] & attracting[right] & (left != right)
    links: Links = [{} for _ in range(size)]
    for a, b, weight in zip(
        left[kept].tolist(), right[kept].tolist(), odds[kept].tolist(), strict=True
    ):
        links[a][b] = links[b][a] = links[a].get(b, 0.0) + weight
    return links


def _merged(links: Links) -> list[int]:
    """Merge the two clusters with the largest total between them, while that is positive."""
    totals = [own.copy() for own in links]
    heap = [(-w, a, b) for a, own in enumerate(totals) for b, w in own.items() if a < b and w > 0]
    heapq.heapify(heap)
    merges = []
    while heap:
        loss, a, b = heapq.heappop(heap)
        if totals[a].get(b) != -loss:
            continue
        if len(totals[a]) < len(totals[b]):
            a, b = b, a
        kept, gone, totals[b] = totals[a], totals[b], {}
        del kept[b], gone[a]
        for c, weight in gone.items():
            del totals[c][b]
            total = kept[c] = totals[c][a] = kept.get(c, 0.0) + weight
            if total > 0:
                heapq.heappush(heap, (-total, a, c))
        merges.append((a, b))
    labels = list(range(len(links)))
    for a, b in reversed(merges):
        labels[b] = labels[a]
    return labels


def _moved(links: Links, labels: list[int]) -> list[int]:
    """Move each record to the cluster that attracts it most, or to one of its own."""
    unsettled, fresh = set(range(len(links))), len(links)
    for _ in range(_MOST_PASSES):
        waiting, unsettled = sorted(unsettled), set()
        for a in waiting:
            pulls = {labels[a]: 0.0, fresh: 0.0}
            for b, weight in links[a].items():
                pulls[labels[b]] = pulls.get(labels[b], 0.0) + weight
            best = max(pulls, key=pulls.__getitem__)
            if pulls[best] > pulls[labels[a]] + _LEAST_GAIN:
                labels[a], fresh = best, fresh + 1
                unsettled.update(links[a])
    return labels
