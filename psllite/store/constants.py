"""Constants: their text, their types, and the integer ids that stand for them."""

import math
import re
import threading
from array import array
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Ids, Indices
from psllite._util.distinct import factorize
from psllite.store.index import Index
from psllite.tables.cells import constant_text, parse_number

Constant = str | int | float

_INTEGER = re.compile(r"[+-]?[0-9]{1,400}")
_SMALL_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_MOST_ANCESTORS = 8
_LOCKS = ("lock", "_guard")


class ArgumentType(StrEnum):
    """The type of an argument, under the name that LINQS PSL gives it."""

    UNIQUE_STRING_ID = "UniqueStringID"
    UNIQUE_INT_ID = "UniqueIntID"
    STRING = "String"
    INTEGER = "Integer"
    LONG = "Long"
    DOUBLE = "Double"

    @property
    def numeric(self) -> bool:
        return self not in (ArgumentType.UNIQUE_STRING_ID, ArgumentType.STRING)

    def convert(self, text: str) -> Constant:
        """The Python value of a constant; `ValueError` if it is not of this type."""
        if not self.numeric:
            return text
        if self is ArgumentType.DOUBLE:
            number = parse_number(text)
            if not math.isfinite(number):
                raise ValueError(f"{text!r} is not a number, which {self} needs")
            return number
        if not _INTEGER.fullmatch(text):
            raise ValueError(f"{text!r} is not an integer, which {self} needs")
        bits = 64 if self is ArgumentType.LONG else 32
        if not -(2 ** (bits - 1)) <= int(text) < 2 ** (bits - 1):
            raise ValueError(f"{text} does not fit the {bits} bits of {self}")
        return int(text)

    def canonical(self, text: str) -> str:
        """The one spelling of a constant of this type: the integer ``007`` is ``7``."""
        return constant_text(self.convert(text)) if self.numeric else text


class Constants:
    """Numbers texts from 0 in the order of their arrival. An id never changes.

    A copy looks up the first ``_start`` ids in its parent and keeps only what it adds, so copying
    costs nothing. Integers that come in bulk are kept as numbers and found by an `Index`.
    """

    def __init__(self, parent: "Constants | None" = None, start: int = 0) -> None:
        self.lock = threading.RLock()  # The store's: its relations reach it through here.
        self._guard = threading.RLock()  # Copies take this one, so they cannot deadlock a store.
        self._parent, self._start = parent, start
        self._own: list[Any] = []  # Texts, or None where `_numbers` has an integer.
        self._numbers = array("q")
        self._ids: dict[str, int] = {}
        self._integers = Index()
        self._indexed = 0  # How many of `_own` have been offered to `_integers`.
        self._array: NDArray[np.object_] = np.empty(0, object)

    def __len__(self) -> int:
        return self._start + len(self._own)

    def id(self, text: str) -> int | None:
        found = self._ids.get(text)
        if found is None and len(self._integers) and _SMALL_INTEGER.fullmatch(text):
            found = int(self._integers.find(np.array([int(text)]))[0])
        if found is not None and found >= 0:
            return found
        found = None if self._parent is None else self._parent.id(text)
        return found if found is not None and found < self._start else None

    def text(self, number: int) -> str:
        if self._parent is not None and number < self._start:
            return self._parent.text(number)
        text = self._own[number - self._start]
        return str(self._numbers[number - self._start]) if text is None else text

    def texts(self, ids: NDArray[np.integer[Any]]) -> NDArray[np.object_]:
        """The text of each id, in an array of the same shape."""
        ids = np.asarray(ids, np.intp)
        if self._parent is not None and (inherited := ids < self._start).any():
            found = np.empty(ids.shape, object)
            found[inherited] = self._parent.texts(ids[inherited])
            found[~inherited] = self.texts(ids[~inherited])
            return found
        with self._guard:
            if len(self._array) < len(self._own):
                if ids.size * 8 < len(self._own):
                    few = list(map(self.text, ids.ravel().tolist()))
                    return np.array(few, object).reshape(ids.shape)
                fresh = np.array(self._own[len(self._array) :], object)
                numbers = np.array(self._numbers[len(self._array) :], np.int64)
                unspelt = np.flatnonzero(np.equal(fresh[: len(numbers)], np.array(None)))
                fresh[unspelt] = list(map(str, numbers[unspelt].tolist()))
                self._array = np.concatenate([self._array, fresh])
            return self._array[ids - self._start]

    def add(self, text: str) -> int:
        """The id of a text, which is added if it is new."""
        with self._guard:
            found = self.id(text)
            if found is None:
                self._own.append(text)
                found = self._ids[text] = len(self) - 1
            return found

    def intern(self, texts: Sequence[str]) -> Ids:
        """`add`, for many texts."""
        with self._guard:
            ids = self._find(texts)
            new = np.flatnonzero(ids < 0)
            if len(new):
                wanted = texts if len(new) == len(texts) else [texts[at] for at in new.tolist()]
                distinct = dict.fromkeys(wanted)
                numbering = range(len(self), len(self) + len(distinct))
                self._own.extend(distinct)
                self._ids.update(zip(distinct, numbering, strict=True))
                repeats = len(distinct) < len(wanted)
                ids[new] = [self._ids[text] for text in wanted] if repeats else numbering
            return ids

    def intern_integers(self, integers: Indices) -> Ids:
        """`intern`, for integers of up to 18 digits, with no text made of them.

        The array must not be changed afterwards.
        """
        with self._guard:
            if not len(self):
                return self._add_integers(integers)
            ids = self._find_integers(integers).astype(np.int32)
            if (new := ids < 0).any():
                ids[new] = self._add_integers(integers[new])
            return ids

    def _add_integers(self, unknown: Indices) -> Ids:
        ids, first = factorize(unknown)
        ids += len(self)
        fresh = unknown if len(first) == len(unknown) else unknown.take(first)
        self._integers.add(fresh, len(self))
        self._numbers.frombytes(bytes(8 * (len(self._own) - len(self._numbers))))
        self._numbers.frombytes(fresh.data.cast("B"))
        self._own.extend(repeat(None, len(fresh)))
        self._indexed = len(self._own)
        return ids

    def _find(self, texts: Sequence[str]) -> Ids:
        ids = np.fromiter(map(self._ids.get, texts, repeat(-1)), np.int32, len(texts))
        if len(self._integers):
            positions, integers = _integers_among(texts, np.flatnonzero(ids < 0).tolist())
            ids[positions] = self._integers.find(integers)
        return self._with_inherited(ids, lambda parent: parent._find(texts))

    def _find_integers(self, integers: Indices) -> Indices:
        with self._guard:
            if unseen := range(self._indexed, len(self._own)):
                positions, more = _integers_among(self._own, unseen)
                self._integers.add(more, positions + self._start)
                self._indexed = len(self._own)
        ids = self._integers.find(integers)
        return self._with_inherited(ids, lambda parent: parent._find_integers(integers))

    def _with_inherited(self, ids: Any, find: Callable[["Constants"], Any]) -> Any:
        if self._parent is None:
            return ids
        inherited = find(self._parent)
        return np.where((inherited >= 0) & (inherited < self._start), inherited, ids)

    def roll_back(self, size: int) -> None:
        """Forget what a failed load added."""
        with self._guard:
            kept = size - self._start
            for text in self._own[kept:]:
                self._ids.pop(text, None)
            del self._own[kept:], self._numbers[kept:]
            self._array = self._array[:kept]
            if self._indexed > kept:
                self._integers, self._indexed = self._integers.below(size), kept

    def copy(self) -> "Constants":
        with self._guard:
            line = [self] if self._own else []
            older = self._parent
            while older is not None:
                line.append(older)
                older = older._parent
            if len(line) <= _MOST_ANCESTORS:
                return Constants(line[0] if line else None, len(self))
            # Copies of copies would make each look-up longer, so their additions are joined.
            other = Constants(line[-1], line[-2]._start)
            other.intern(self.texts(np.arange(len(other), len(self))).tolist())
            return other

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _LOCKS}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, **{name: threading.RLock() for name in _LOCKS})


def _integers_among(texts: Sequence[Any], positions: Iterable[int]) -> tuple[Indices, Indices]:
    """Which of these positions hold the one spelling of an integer, and those integers."""
    found = [position for position in positions if _SMALL_INTEGER.fullmatch(texts[position])]
    return np.array(found, np.int64), np.array([int(texts[at]) for at in found], np.int64)
