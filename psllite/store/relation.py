"""The atoms of one predicate."""

import copy
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Ids
from psllite._util.checks import check_choice
from psllite._util.distinct import factorize
from psllite.errors import DataError
from psllite.store.atoms import Atoms, AtomsEditor, Key, Partition
from psllite.store.constants import ArgumentType, Constants
from psllite.store.layers import Editor, copy_of
from psllite.store.symmetry import order_key
from psllite.tables.cells import as_row, constant_text, is_constant

if TYPE_CHECKING:
    from psllite.store.signature import Load

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,400}")
_PARTITIONS = {partition.value: partition for partition in Partition}


def partition_named(name: str) -> Partition:
    if not isinstance(name, str) or name not in _PARTITIONS:
        check_choice("partition", name, _PARTITIONS)
    return _PARTITIONS[name]


class Relation:
    """The observed, target and truth atoms of a predicate. Write to it through its store."""

    def __init__(self, name: str, types: Sequence[ArgumentType], constants: Constants) -> None:
        self.name = name
        self.types = tuple(types)
        self.constants = constants
        self.editors: dict[Partition, Editor] = {
            part: AtomsEditor(Atoms.empty(self.arity)) for part in Partition
        }
        self.forced_open: bool | None = None
        self.targeted = False
        self.numeric = False  # Its values are any finite numbers, and it has only observations.
        self.symmetric = False  # A pair is listed once, as `symmetry.ordered` has it.
        # The arguments in which integers were given, and so are given back.
        self.whole = [False] * self.arity
        # While the arity is only a guess: what was loaded, and the arities that all of it allows.
        self.loads: list[Load] | None = None
        self.arities: Sequence[int] = ()
        self.typed = False  # Its types were declared. If not, numbers are ordered as numbers.
        self.numeric_guessed = False  # It is numeric only because it was given such numbers.
        self.heading: list[str] = []  # The names over its arguments, in the first table with any.
        self.places: dict[str, int] = {}  # For each column's name so far, the position it took.
        self.number_arguments: frozenset[int] = frozenset()  # Those that rules use as numbers.
        self.other_readings: dict[int, Relation] = {}  # By arity, for look-ups.

    @property
    def arity(self) -> int:
        return len(self.types)

    @property
    def open(self) -> bool:
        """Whether it has atoms to infer: it was given targets, even none, or is declared open."""
        return self.targeted if self.forced_open is None else self.forced_open

    @property
    def empty(self) -> bool:
        return not any(map(len, self.editors.values()))

    def takes_numbers(self, position: int) -> bool:
        """Whether numbers are expected in an argument, and so are no values out of place."""
        return position in self.number_arguments or self.types[position].numeric

    def atoms(self, partition: Partition | str) -> Atoms:
        """A snapshot, which is the same object until that partition is written to."""
        with self.constants.lock:
            return self.editors[partition_named(partition)].atoms()

    def decode(self, ids: Ids) -> list[NDArray[Any]]:
        """The constants of an (arity, n) array, as one typed array an argument."""
        columns = []
        for column, kind, whole in zip(ids, self.types, self.whole, strict=True):
            if not (kind.numeric or whole):
                columns.append(self.constants.texts(column))
                continue
            codes, first = factorize(column)
            columns.append(_typed(self.constants.texts(column[first]).tolist(), kind)[codes])
        return columns

    def encode(self, arguments: object) -> Key | None:
        """The ids of one atom's arguments, or None if no atom can have them."""
        try:
            texts = self.texts(as_row(arguments))
        except DataError:
            return None
        key = tuple(map(self.constants.id, texts))
        return None if None in key else key  # type: ignore[return-value]

    def texts(self, arguments: Sequence[Any]) -> list[str]:
        """The canonical text of one atom's arguments."""
        if len(arguments) != self.arity:
            raise self.wrong_arity(arguments)
        try:
            if not all(map(is_constant, arguments)):
                raise ValueError("an argument is missing, or is not a single constant")
            pairs = zip(self.types, arguments, strict=True)
            texts = [kind.canonical(constant_text(argument)) for kind, argument in pairs]
            return sorted(texts, key=order_key) if self.symmetric else texts
        except ValueError as error:
            raise DataError(f"{self.name}{tuple(arguments)!r}: {error}") from None

    def wrong_arity(self, arguments: Sequence[Any]) -> DataError:
        return DataError(
            f"{self.name} has arity {self.arity}, so {tuple(arguments)!r} cannot be its arguments"
        )

    def atom(self, key: Sequence[int]) -> str:
        """An atom as a message shows it."""
        return f"{self.name}({', '.join(repr(self.constants.text(number)) for number in key)})"

    def emptied(self, types: Sequence[ArgumentType]) -> "Relation":
        """A relation with no atoms and these types, but with all else that is declared."""
        other = copy.copy(self)
        other.types, other.whole = tuple(types), [False] * len(types)
        other.editors = {part: AtomsEditor(Atoms.empty(len(types))) for part in Partition}
        other.loads, other.arities, other.other_readings = None, (), {}
        if other.arity != self.arity:
            other.heading, other.places = [], {}
        return other

    def copy(self, constants: Constants) -> "Relation":
        other = copy.copy(self)
        other.constants, other.whole = constants, self.whole.copy()
        other.editors = {part: copy_of(rows, self.arity) for part, rows in self.editors.items()}
        other.loads = None if self.loads is None else self.loads.copy()
        other.other_readings = {}
        return other


def _typed(texts: list[str], kind: ArgumentType) -> NDArray[Any]:
    if kind.numeric:
        dtype = np.float64 if kind is ArgumentType.DOUBLE else np.int64
        return np.array([kind.convert(text) for text in texts], dtype)
    cells = [int(text) if _PLAIN_INTEGER.fullmatch(text) else text for text in texts]
    fits = all(isinstance(cell, int) and abs(cell) < 2**63 for cell in cells)
    return np.array(cells, np.int64 if fits else object)
