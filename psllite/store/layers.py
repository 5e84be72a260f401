"""A few atoms added to a copy of a large table, without copying its arrays."""

from functools import cached_property

import numpy as np

from psllite._util.arrays import Floats, Ids
from psllite.store.atoms import LARGE, NEARLY_ALL, Atoms, AtomsEditor, Key


class LayeredAtoms(Atoms):
    """Two snapshots read as one. Asking for all ``ids`` or ``values`` joins them."""

    def __init__(self, head: Atoms, tail: Atoms) -> None:
        self.head, self.tail, self.base, self.scans = head, tail, None, 0

    def __len__(self) -> int:
        return len(self.head) + len(self.tail)

    @property
    def layers(self) -> tuple[Atoms, ...]:
        return self.head, self.tail

    @cached_property
    def ids(self) -> Ids:  # type: ignore[override]
        return _joined(self.head.ids, self.tail.ids)

    @cached_property
    def values(self) -> Floats:  # type: ignore[override]
        return _joined(self.head.values, self.tail.values)

    def constants_at(self, position: int, rows: Ids) -> Ids:
        own = self.tail.constants_at(position, rows - len(self.head))
        return np.where(rows < len(self.head), self.head.constants_at(position, rows), own)

    def values_at(self, rows: Ids) -> Floats:
        own = self.tail.values_at(rows - len(self.head))
        return np.where(rows < len(self.head), self.head.values_at(rows), own)


def _joined(head: np.ndarray, tail: np.ndarray) -> np.ndarray:
    both = np.concatenate([head, tail], axis=-1)
    both.flags.writeable = False
    return both


class LayeredEditor:
    """An `AtomsEditor` whose new atoms are kept apart, while they are few."""

    def __init__(self, head: AtomsEditor, tail: AtomsEditor, latest: LayeredAtoms | None) -> None:
        self._head, self._tail, self._latest = head, tail, latest

    def copy(self) -> "LayeredEditor":
        self.atoms()
        return LayeredEditor(self._head.copy(), self._tail.copy(), self._latest)

    def __len__(self) -> int:
        return len(self._head) + len(self._tail)

    def atoms(self) -> Atoms:
        head, tail = self._head.atoms(), self._tail.atoms()
        if not (len(head) and len(tail)):
            return tail if len(tail) else head
        if self._latest is None or self._latest.layers != (head, tail):
            self._latest = LayeredAtoms(head, tail)
        return self._latest

    def get(self, key: Key) -> float | None:
        value = self._tail.get(key)
        return self._head.get(key) if value is None else value

    def values_of(self, ids: Ids) -> Floats:
        return np.fmax(self._head.values_of(ids), self._tail.values_of(ids))

    def set(self, key: Key, value: float) -> None:
        if self._tail.get(key) is not None:
            self._tail.set(key, value)
        else:
            (self._receiver(1) if self._head.get(key) is None else self._head).set(key, value)

    def remove(self, key: Key) -> bool:
        return self._tail.remove(key) or self._head.remove(key)

    def extend(self, table: Atoms) -> None:
        self._receiver(len(table)).extend(table)

    def _receiver(self, count: int) -> AtomsEditor:
        """The head takes over once it has arrays of its own, or a reader has joined the layers."""
        joined = self._latest is not None and vars(self._latest).keys() & {"ids", "values"}
        if joined or NEARLY_ALL * (len(self._tail) + count) > len(self._head):
            self._head.extend(tail := self._tail.atoms())
            self._tail, self._latest = AtomsEditor(Atoms.empty(len(tail.ids))), None
            return self._head
        return self._head if self._head.has_room and not len(self._tail) else self._tail


Editor = AtomsEditor | LayeredEditor


def copy_of(editor: Editor, arity: int) -> Editor:
    if isinstance(editor, AtomsEditor) and len(editor) > LARGE:
        return LayeredEditor(editor.copy(), AtomsEditor(Atoms.empty(arity)), None)
    return editor.copy()
