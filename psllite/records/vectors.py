"""Texts as TF-IDF vectors of their words' pieces, and each record's nearest others.

A text's *features* are its words, and the runs of three and four characters in each word with a
space on either side. So a typo, another order of words or another column loses few of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from psllite._util.arrays import Ids, Indices
from psllite._util.distinct import GOLDEN, factorize
from psllite._util.progress import Progress, silent
from psllite.compiled.library import Library
from psllite.records.native.searching import dot_products, search

Cosines = NDArray[np.float32]

_LOOPS = Library("nearest", (dot_products, search))
_RUNS = (3, 4)
# The search reads so many entries of the index for each record, so its time is linear.
_BUDGET = 3000
# It judges by rare features alone, so it finds more than are wanted, and those are measured whole.
_SPARE = 2
_BATCH = 20_000


def feature_counts(texts: Sequence[str]) -> csr_array:
    """A row for each text, and a column for each feature."""
    split = [text.split() for text in texts]
    numbers: dict[str, int] = {}
    words = [numbers.setdefault(word, len(numbers)) for word in chain.from_iterable(split)]
    starts = np.cumsum([0, *map(len, split)], dtype=np.int32)
    layout = np.ones(len(words), np.float32), np.array(words, np.int32), starts
    return csr_array(layout, (len(texts), len(numbers))) @ _word_features(list(numbers))


def _word_features(words: list[str]) -> csr_array:
    padded = "".join(f" {word} " for word in words).encode("utf-32-le", "replace")
    letters = np.frombuffer(padded, np.uint32).astype(np.uint64)
    owners = np.repeat(np.arange(len(words), dtype=np.int32), [len(word) + 2 for word in words])
    keys, rows, runs = [], [], letters
    for length in range(2, max(_RUNS) + 1):
        runs = runs[:-1] * GOLDEN + letters[length - 1 :]
        if length in _RUNS:
            inside = owners[: len(runs)] == owners[length - 1 :]
            keys.append(runs[inside])
            rows.append(owners[: len(runs)][inside])
    columns, firsts = factorize(np.concatenate(keys))
    whole = np.arange(len(words), dtype=np.int32)
    cells = np.concatenate([*rows, whole]), np.concatenate([columns, whole + len(firsts)])
    shape = len(words), len(firsts) + len(words)
    return csr_array((np.ones(len(cells[0]), np.float32), cells), shape)


class Vectors:
    """Rows of unit length, from `feature_counts`. A rare feature weighs more than a common one."""

    def __init__(self, counts: csr_array) -> None:
        """``counts`` is used up, since it may be most of the memory."""
        holders = np.bincount(counts.indices, minlength=counts.shape[1])
        rarity = (1 + np.log((1 + counts.shape[0]) / (1 + holders))).astype(np.float32)
        counts.data = (1 + np.log(counts.data)) * rarity[counts.indices]
        rank = np.argsort(np.argsort(holders, kind="stable")).astype(np.int32)
        self._matrix = csr_array((counts.data, rank[counts.indices], counts.indptr), counts.shape)
        rows = np.arange(counts.shape[0])
        self._matrix.data /= np.sqrt(self.cosines(rows, rows)).repeat(np.diff(counts.indptr))

    def cosines(self, left: Indices, right: Indices | Ids) -> Cosines:
        found, dense = np.zeros(len(left), np.float32), np.zeros(self._matrix.shape[1], np.float32)
        pairs = (np.ascontiguousarray(side, np.int64) for side in (left, right))
        _LOOPS.run(dot_products, len(left), *pairs, *_parts(self._matrix), dense, found)
        return found

    def nearest(
        self, rows: range, among: range, count: int, progress: Progress = silent
    ) -> tuple[NDArray[np.int32], Cosines]:
        """For each of ``rows``, its ``count`` nearest in order, and their cosines; or -1 and 0."""
        matrix, width = self._matrix, _SPARE * count
        matrix.sort_indices()
        whole = len(among) == matrix.shape[0]
        index = (matrix if whole else matrix[among.start : among.stop]).tocsc()
        index.indices += among.start
        lists = (*_parts(matrix), *_parts(index))
        scratch = np.zeros(matrix.shape[0], np.float32), np.zeros(_BUDGET + 1, np.int32)
        nearest = np.full((len(rows), count), -1, np.int32)
        cosines = np.zeros(nearest.shape, np.float32)
        for begin in rows[::_BATCH]:
            progress("finding candidates", begin, matrix.shape[0])
            end = min(begin + _BATCH, rows.stop)
            best = np.full((end - begin, width), -1, np.int32)
            scores = np.zeros(best.shape, np.float32)
            _LOOPS.run(search, begin, end, *lists, _BUDGET, *scratch, width, best, scores)
            found = best >= 0
            scores[found] = self.cosines(begin + np.nonzero(found)[0], best[found])
            order = np.argsort(-scores, axis=1, kind="stable")[:, :count]
            place = slice(begin - rows.start, end - rows.start)
            nearest[place] = np.take_along_axis(best, order, axis=1)
            cosines[place] = np.take_along_axis(scores, order, axis=1)
        return nearest, cosines


def _parts(matrix: csr_array) -> tuple[np.ndarray, ...]:
    return matrix.indptr.astype(np.int64), np.asarray(matrix.indices, np.int32), matrix.data
