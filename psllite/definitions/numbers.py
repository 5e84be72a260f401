"""Constants as numbers, and numbers as constants."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices
from psllite._util.distinct import factorize
from psllite.errors import GroundingError, Location
from psllite.language import Atom, Constant
from psllite.language.notation import number_text
from psllite.relational import keys
from psllite.store import Store
from psllite.store.constants import Constants
from psllite.tables.cells import parse_number

EXACT = 2**53  # Past this, floats no longer tell one whole number from the next.
_MOST_PLACES = 9
_WHOLE = re.compile(r"[-+]?[0-9]{1,300}")


class Numbers:
    """Each constant is read as a number once, when it is first needed as one."""

    def __init__(self, constants: Constants) -> None:
        self.constants = constants
        self._numbers = np.empty(0)  # by id: NaN for text, and infinity until it has been read

    def of(self, ids: Ids) -> Floats:
        """NaN for a constant that is no number."""
        if len(self._numbers) < len(self.constants):
            unread = np.full(len(self.constants) + len(self._numbers) // 2, np.inf)
            unread[: len(self._numbers)] = self._numbers
            self._numbers = unread
        numbers = self._numbers.take(ids)
        if len(new := ids[np.isinf(numbers)]):
            new = new[factorize(new)[1]]
            read = np.fromiter(map(parse_number, self.constants.texts(new)), float, len(new))
            self._numbers[new] = np.where(np.isinf(read), np.nan, read)
            numbers = self._numbers.take(ids)
        return numbers

    def lost(self, ids: Ids) -> Floats:
        """How much greater each whole number is than the nearest float."""
        codes, first = factorize(ids)
        texts = self.constants.texts(ids[first])
        lost = [int(text) - int(float(text)) if _WHOLE.fullmatch(text) else 0 for text in texts]
        return np.array(lost, float).take(codes)

    def ids(self, numbers: Floats, like: Ids | None, place: Location | None) -> Ids:
        """Constants for finite numbers. Where a column ``like`` has 07 or 7.0, 7 is that one."""
        codes, first = factorize((numbers + 0.0).view(np.int64))
        # Rounding to 15 digits makes 0.1 + 0.2 the constant 0.3.
        distinct = [x if x.is_integer() else float(f"{x:.15g}") for x in numbers[first].tolist()]
        if max(map(abs, distinct), default=0) >= EXACT:
            raise GroundingError(f"an argument is computed to be {EXACT:,} or more", place)
        texts = list(map(number_text, distinct))
        if like is not None and len(like):
            texts = self._respelt(texts, np.array(distinct), like, place)
        return self.constants.intern(texts).take(codes)

    def _respelt(
        self, texts: list[str], wanted: Floats, like: Ids, place: Location | None
    ) -> list[str]:
        numbers = self.of(like)
        written: dict[str, str] = {}
        fitting = np.isin(numbers, wanted)
        for text, number in zip(self.constants.texts(like[fitting]), numbers[fitting], strict=True):
            if (other := written.setdefault(number_text(float(number)), text)) != text:
                message = (
                    f"the data has both {other!r} and {text!r} here; write each number one way"
                )
                raise GroundingError(message, place)
        return [written.get(text, text) for text in texts]


@np.errstate(over="ignore")
def decimal_places(numbers: Floats) -> float:
    """How many digits after the point write them all; infinity if they are not short decimals."""

    def fits(some: Floats, places: int) -> bool:
        return bool(((some.round(places) == some) | np.isnan(some)).all())

    for places in range(_MOST_PLACES + 1):
        # Trying a few first saves a pass over all for each place that is too few.
        if fits(numbers[:20], places) and fits(numbers, places):
            return places
    return math.inf


def rounded(numbers: Floats, places: float) -> Floats:
    """Sums or products that have so many places on paper, without the error of floats."""
    if not 0 < places <= _MOST_PLACES or (abs(numbers) >= EXACT / 10**places).any():
        return numbers
    return numbers.round(int(places)) + 0.0


def number_order(text: str) -> tuple[bool, float, int, str]:
    """The order of ``%``: numbers by size, and then other texts by their characters."""
    number = parse_number(text)
    if not math.isfinite(number):
        return True, 0.0, 0, text
    return False, number, len(text), text  # Long ids may be equal as floats.


def declared_strings(atoms: Iterable[Atom], store: Store) -> set[str]:
    """The variables whose declared type is a string. For those, '10' comes before '9'."""
    return {
        argument.name
        for atom in atoms
        if atom.key in store and not atom.wide and store.relation(atom.key).typed
        for argument, kind in zip(atom.arguments, store.relation(atom.key).types, strict=True)
        if not kind.numeric and not isinstance(argument, Constant)
    }


def in_order(columns: Sequence[Ids], constants: Constants) -> Indices:
    """The order in which a reader would look for these rows."""
    ranked = []
    for column in columns:
        codes, first = factorize(column)
        ranked.append(ranks(constants.texts(column[first]).tolist())[codes])
    return keys.stable_sort(keys.pack(ranked))[0]


def ranks(texts: list[str], as_strings: bool = False) -> Ids:
    ordered = sorted(set(texts), key=None if as_strings else number_order)
    place = {text: rank for rank, text in enumerate(ordered)}
    return np.array([place[text] for text in texts], np.int32)
