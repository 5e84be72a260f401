"""Symmetric predicates: Same(b, a) is kept as Same(a, b), the lesser constant first."""

import numpy as np

from psllite._util.arrays import Ids
from psllite.store.constants import Constants


def order_key(text: str) -> tuple[int, str]:
    """Whole numbers by size, then other constants by their text. No store's ids enter into it."""
    return (len(text), text) if text.isdecimal() else (2**31, text)


def ordered(ids: Ids, constants: Constants) -> Ids:
    """Pairs, as a (2, n) array, with the lesser constant of each first."""
    distinct, codes = np.unique(ids, return_inverse=True)
    keys = list(map(order_key, constants.texts(distinct).tolist()))
    ranks = np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[codes.reshape(ids.shape)]
    return np.where(ranks[0] > ranks[1], ids[::-1], ids)
