"""Which rows each shard has. Every worker works this out alike, so nobody has to be told."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from psllite._util.arrays import Indices
from psllite.relational.plans import Plan, plan, sample

_SAMPLE_ROWS = 50_000
_MOST_SAMPLE_ROWS = 2_000_000
_EVEN_ENOUGH = 1.1


def share_of(whole: Plan, number: int, count: int) -> list[Plan]:
    """One of ``count`` parts of a join, which a sample of its result makes equally large.

    The rows of any one table divide the result. The first table is best for the join, but if one of
    its rows is a hub that outweighs a part, another table is cut instead.
    """
    first = whole.order[0]
    rows = len(whole.scans[first].selection)
    joined, scale = sample(whole, min(_SAMPLE_ROWS + rows, _MOST_SAMPLE_ROWS))
    size, tried = len(joined[0]), []
    for index in whole.order:
        if whole.scans[index].optional:
            continue
        cuts, shares = _cuts(whole.scans[index].selection.rows, joined[index], count)
        tried.append((shares.max(), index, cuts, shares))
        if shares.max() * count <= _EVEN_ENOUGH:
            break
    _, index, cuts, shares = min(tried, key=lambda one: one[0])
    own = slice(*cuts[number : number + 2].tolist())
    if own.start == own.stop:
        return []
    if index == first:
        estimate = scale * size if size else whole.size
        return [replace(whole, size=estimate).over(own, shares[number])]
    scans = list(whole.scans)
    scans[index] = replace(scans[index], selection=scans[index].selection[own])
    return [plan(scans)]


def _cuts(table: np.ndarray, sampled: np.ndarray, count: int) -> tuple[Indices, np.ndarray]:
    """Places in a table, and the share of the sample between each two."""
    if len(sampled) < 4 * count:
        return np.linspace(0, len(table), count + 1).astype(np.int64), np.full(count, 1 / count)
    sorter = np.argsort(table, kind="stable")
    marks = np.sort(sorter[table.searchsorted(sampled, sorter=sorter)])
    cuts = np.r_[0, marks[np.arange(1, count) * len(marks) // count], len(table)]
    return cuts, np.diff(marks.searchsorted(cuts)) / len(marks)
