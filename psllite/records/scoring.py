"""How near a grouping of records is to the true one."""

from typing import Any

import numpy as np

from psllite._util.arrays import Indices
from psllite._util.display import counted
from psllite._util.distinct import factorize
from psllite.errors import DataError
from psllite.records.frames import table_of
from psllite.tables.cells import constant_text, is_blank


def scores(clusters: object, truth: object) -> dict[str, float]:
    """Pairwise and B-cubed precision, recall and F1, from 0 to 1.

    Both tables have a row a record: its id, in one column or several, and last its cluster.
    """
    found, true = _by_record(clusters, "the clusters"), _by_record(truth, "the truth")
    for these, those, name in ((found, true, "the truth"), (true, found, "the clusters")):
        if lacking := [key for key in these if key not in those]:
            raise DataError(
                f"{counted(len(lacking), 'record')}, such as {', '.join(lacking[0])}, not in {name}"
            )
    if not found:
        raise DataError("there are no records to score")
    ours, theirs = np.array(list(found.values())), np.array([true[key] for key in found])
    shared = _sizes(ours * len(ours) + theirs)
    pairwise, b_cubed = [], []
    for sizes in (_sizes(ours), _sizes(theirs)):
        pairs = (sizes - 1).sum()
        pairwise.append(float((shared - 1).sum() / pairs) if pairs else 1.0)
        b_cubed.append(float(np.mean(shared / sizes)))
    return _with_f1("pairwise", *pairwise) | _with_f1("b_cubed", *b_cubed)


def _by_record(data: object, name: str) -> dict[Any, int]:
    table, found, numbers = table_of(data, name), dict[Any, int](), dict[str, int]()
    if len(table) and table.width < 2:
        raise DataError(f"{name} needs an id and a cluster in each row")
    for row in range(len(table)):
        if any(map(is_blank, cells := table.cells(row))) or len(cells) < table.width:
            raise table.error(row, "the id or the cluster is missing")
        *key, label = map(constant_text, cells)
        if tuple(key) in found:
            raise table.error(row, f"{', '.join(key)} is listed twice")
        found[tuple(key)] = numbers.setdefault(label, len(numbers))
    return found


def _sizes(labels: Indices) -> Indices:
    """The size of each record's group."""
    codes = factorize(labels)[0]
    return np.bincount(codes)[codes]


def _with_f1(kind: str, precision: float, recall: float) -> dict[str, float]:
    f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return {f"{kind}_precision": precision, f"{kind}_recall": recall, f"{kind}_f1": f1}
