"""Constants: their text, their types, and the integer ids that stand for them."""

import math
import numbers
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from enum import StrEnum
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Ids

Constant = str | int | float

_INTEGER = re.compile(r"[+-]?[0-9]{1,400}")


def constant_text(value: object) -> str:
    """The text of a Python value as a constant: 1.0 is ``'1'``, and outer spaces are trimmed."""
    if isinstance(value, str):
        text = str.strip(value)
        return text if text.isascii() else unicodedata.normalize("NFC", text)
    if isinstance(value, bool | np.bool_):
        return str(value)
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, float | np.floating | Decimal):
        return str(int(value)) if math.isfinite(value) and value == int(value) else str(value)
    if isinstance(value, bytes):
        return constant_text(value.decode(errors="backslashreplace"))
    return constant_text(str(value))


def is_whole(value: object) -> bool:
    """Whether a Python value is a whole number, and not a Boolean or text."""
    if isinstance(value, float | np.floating):
        return float(value).is_integer()
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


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


def parse_number(text: str) -> float:
    """A decimal number, or NaN if the text is not one."""
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        return math.nan


class Constants:
    """Numbers texts from 0 in the order of their arrival. An id never changes."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._ids: dict[str, int] = {}
        # A copy shares both with the original, and sees only this many of their entries.
        self._visible: int | None = None
        self._array: NDArray[np.object_] = np.empty(0, object)

    def __len__(self) -> int:
        return len(self._texts) if self._visible is None else self._visible

    def id(self, text: str) -> int | None:
        found = self._ids.get(text)
        return found if found is not None and found < len(self) else None

    def text(self, number: int) -> str:
        return self._texts[number]

    def texts(self, ids: NDArray[np.integer[Any]]) -> NDArray[np.object_]:
        """The text of each id, in an array of the same shape."""
        ids = np.asarray(ids, np.intp)
        known = len(self._array)
        if known < len(self):
            if ids.size * 8 < len(self):
                found = [self._texts[number] for number in ids.ravel().tolist()]
                return np.array(found, object).reshape(ids.shape)
            fresh = np.array(self._texts[known : len(self)], object)
            self._array = np.concatenate([self._array, fresh])
        return self._array[ids]

    def add(self, text: str) -> int:
        """The id of a text, which is added if it is new."""
        found = self.id(text)
        if found is None:
            self._unshare()
            found = self._ids[text] = len(self._texts)
            self._texts.append(text)
        return found

    def intern(self, texts: Sequence[str]) -> Ids:
        """`add`, for many texts."""
        ids = np.fromiter(map(self._ids.get, texts, repeat(-1)), np.int32, len(texts))
        new = np.flatnonzero((ids < 0) | (ids >= len(self)))
        if len(new):
            self._unshare()
            wanted = [texts[position] for position in new.tolist()]
            distinct = dict.fromkeys(wanted)
            numbering = range(len(self), len(self) + len(distinct))
            self._texts.extend(distinct)
            self._ids.update(zip(distinct, numbering, strict=True))
            repeats = len(distinct) < len(wanted)
            ids[new] = [self._ids[text] for text in wanted] if repeats else numbering
        return ids

    def roll_back(self, size: int) -> None:
        """Forget what a failed load added."""
        if size < len(self):
            for text in self._texts[size:]:
                self._ids.pop(text, None)
            del self._texts[size:]
            self._array = self._array[:size]

    def copy(self) -> "Constants":
        other = Constants()
        other._texts, other._ids, other._array = self._texts, self._ids, self._array
        other._visible = len(self)
        return other

    def _unshare(self) -> None:
        if self._visible is not None:
            self._texts, self._ids = self._texts[: self._visible], self._ids.copy()
            while len(self._ids) > self._visible:
                self._ids.popitem()
            self._visible = None
