"""The store: every relation of a model, over one set of constants."""

import copy
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any, Unpack

from psllite._util.checks import checked_keywords
from psllite._util.diagnostics import warn
from psllite._util.display import counted, html_table, text_table
from psllite._util.spelling import did_you_mean
from psllite.errors import DataError, OptionError
from psllite.store import loading, signature
from psllite.store.atoms import Atoms, AtomsEditor, Partition
from psllite.store.constants import ArgumentType, Constants
from psllite.store.messages import excerpt
from psllite.store.options import ReadingOptions
from psllite.store.relation import Relation, as_arguments, partition_named
from psllite.store.sheet import parse_value
from psllite.store.sources import source_of

_NAME = re.compile(r"\w+", re.ASCII)
_HEADER = ("predicate", "kind", "observed", "targets", "truth")


class Store:
    """The observations, targets and truth of a model. A call that fails changes nothing.

    Predicates need no declaration, and their names ignore case.

    >>> store = Store()
    >>> store.observe("Friend", [("ann", "bob", 0.9)])
    >>> store.target("Smokes", ["ann", "bob"])
    >>> store.get("Friend", ("ann", "bob"))
    0.9
    """

    def __init__(self) -> None:
        self.constants = Constants()
        self.metadata: dict[str, Any] = {}
        self._relations: dict[str, Relation] = {}

    @property
    def relations(self) -> Mapping[str, Relation]:
        """The relations, by their names in upper case."""
        return MappingProxyType(self._relations)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.upper() in self._relations

    @checked_keywords
    def declare(
        self,
        name: str,
        arity: int | None = None,
        *,
        types: Sequence[ArgumentType | str] | None = None,
        open: bool | None = None,  # noqa: A002
        numeric: bool | None = None,
        symmetric: bool | None = None,
    ) -> None:
        """Fix a predicate's arity or types, or force it open or closed.

        A ``numeric`` predicate holds any finite numbers, for use as coefficients and in weights.
        In a ``symmetric`` one, ``(a, b)`` and ``(b, a)`` are one atom.
        Data that was loaded before the arity was known is read again to fit.
        """
        relation = self._known_or_new(name)
        for option, flag in {"open": open, "numeric": numeric, "symmetric": symmetric}.items():
            if flag not in (None, True, False):
                raise OptionError(f"{option} must be True, False or None, not {flag!r}")
        wanted = signature.declared_types(relation, arity, types)
        opened = relation.open if open is None else open
        if opened and (relation.numeric if numeric is None else numeric):
            raise DataError(f"{relation.name} cannot be both numeric and inferred")
        with self._undone_on_failure():
            relation, doubts = signature.redeclared(relation, wanted, numeric, symmetric)
        closing = open is False and relation.forced_open is not False
        if open is not None:
            relation.forced_open = bool(open)
        if closing and len(relation.editors[Partition.TARGET]):
            doubts.append(_closed_targets(relation))
        self._keep(relation, doubts)

    def observe(self, name: str, data: object, **options: Unpack[ReadingOptions]) -> None:
        """Add observed atoms: rows of arguments, each with a value in [0, 1] or else true.

        ``data`` is rows, a mapping from arguments to values, a NumPy array, a pandas, Polars or
        Arrow table, a networkx graph, or the path of a text or Parquet file.
        """
        self._load(name, Partition.OBSERVED, data, options)

    def target(self, name: str, data: object, **options: Unpack[ReadingOptions]) -> None:
        """Add atoms to infer, from any data that `observe` takes."""
        self._load(name, Partition.TARGET, data, options)

    def truth(self, name: str, data: object, **options: Unpack[ReadingOptions]) -> None:
        """Add the right answers for targets, from any data that `observe` takes."""
        self._load(name, Partition.TRUTH, data, options)

    @checked_keywords
    def set(
        self,
        name: str,
        arguments: object,
        value: float = 1.0,
        partition: Partition | str = "observed",
    ) -> None:
        """Add one atom, or change its value, in amortised constant time."""
        part, arguments = partition_named(partition), as_arguments(arguments)
        number = value if type(value) is float else parse_value(value)
        relation = self._known_or_new(name)
        if not (math.isfinite(number) if relation.numeric else 0 <= number <= 1):
            allowed = "a finite number" if relation.numeric else "in [0, 1]"
            raise DataError(f"{name}{tuple(arguments)!r}: the value {value!r} is not {allowed}")
        if relation.loads is None:
            loading.set_atom(relation, part, arguments, number)
        else:
            with self._undone_on_failure():
                relation, doubts = signature.with_arity(relation, len(arguments))
                loading.set_atom(relation, part, arguments, number)
            relation.loads = None
            self._keep(relation, doubts)
        if part is Partition.TARGET and not relation.open:
            warn("closed-targets", _closed_targets(relation))

    @checked_keywords
    def get(
        self, name: str, arguments: object, partition: Partition | str = "observed"
    ) -> float | None:
        """One atom's value, or None if it is not listed."""
        part, arguments = partition_named(partition), as_arguments(arguments)
        relation = self._fitting(name, arguments)
        key = relation.encode(arguments)
        return None if key is None else relation.editors[part].get(key)

    @checked_keywords
    def remove(self, name: str, arguments: object, partition: Partition | str = "observed") -> None:
        """Remove one atom, in amortised constant time. It must be listed."""
        part, arguments = partition_named(partition), as_arguments(arguments)
        relation = self._fitting(name, arguments)
        key = relation.encode(arguments)
        if key is None or not relation.editors[part].remove(key):
            raise DataError(f"{relation.name}{tuple(arguments)!r} is not {loading.ROLES[part]}")
        relation.loads = None

    @checked_keywords
    def rows(self, name: str, partition: Partition | str = "observed") -> Iterator[tuple[Any, ...]]:
        """Each atom as ``(*arguments, value)``, in the order in which they were added."""
        relation = self._relation(name)
        table = relation.atoms(partition)
        columns = [*relation.decode(table.ids), table.values]
        return zip(*(column.tolist() for column in columns), strict=True)

    @checked_keywords
    def clear(self, name: str, partition: Partition | str | None = None) -> None:
        """Remove a predicate's atoms, from one partition or from all. Declarations stay."""
        parts = list(Partition) if partition is None else [partition_named(partition)]
        relation = self._relation(name)
        for part in parts:
            relation.editors[part] = AtomsEditor(Atoms.empty(relation.arity))
        relation.targeted &= Partition.TARGET not in parts
        if not any(map(len, relation.editors.values())):
            relation.whole = [False] * relation.arity
        if relation.loads is not None:
            relation.loads = [load for load in relation.loads if load[0] not in parts]
            relation.arities = ()
            for _, source in relation.loads:
                relation.arities = signature.narrowed(relation.arities, source.arities())

    def copy(self) -> "Store":
        """An independent store. It shares memory with this one until either is written to."""
        other = Store()
        other.constants = self.constants.copy()
        other.metadata = copy.deepcopy(self.metadata)
        other._relations = {
            key: relation.copy(other.constants) for key, relation in self._relations.items()
        }
        return other

    def __copy__(self) -> "Store":
        return self.copy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything to one file. If that fails, a file that was there stays whole."""
        from psllite.store import archive

        snapshot = self.copy()
        archive.write(path, snapshot.constants, snapshot._relations, snapshot.metadata)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Store":
        """Read a file that `save` wrote."""
        from psllite.store import archive

        store = cls()
        store.constants, store._relations, store.metadata = archive.read(path)
        return store

    def __repr__(self) -> str:
        if not self._relations:
            return "Store with no predicates"
        return f"{self._title()}\n{text_table(_HEADER, self._summary())}"

    def _repr_html_(self) -> str:
        return html_table(_HEADER, self._summary(), self._title())

    def _title(self) -> str:
        atoms = sum(len(rows) for one in self._relations.values() for rows in one.editors.values())
        return f"Store with {counted(atoms, 'row')}"

    def _summary(self) -> list[list[object]]:
        return [
            [
                f"{relation.name}/{relation.arity}",
                ("numeric" if relation.numeric else "open" if relation.open else "closed")
                + ", symmetric" * relation.symmetric,
                *map(len, relation.editors.values()),
            ]
            for relation in self._relations.values()
        ]

    def _relation(self, name: str) -> Relation:
        if name not in self:
            hint = did_you_mean(str(name), (one.name for one in self._relations.values()))
            raise DataError(f"the store has no predicate {name}{hint}")
        return self._relations[name.upper()]

    def _known_or_new(self, name: str) -> Relation:
        if name in self:
            return self._relations[name.upper()]
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise DataError(
                f"{excerpt(name)} cannot name a predicate: use ASCII letters, digits and _"
            )
        relation = Relation(name, signature.default_types(name, 1), self.constants)
        relation.loads = []
        return relation

    def _fitting(self, name: str, arguments: Sequence[Any]) -> Relation:
        """The relation, with a guess at its arity revised to fit an atom that is asked for."""
        relation = self._relation(name)
        arity = len(arguments)
        if arity == relation.arity:
            return relation
        if relation.loads is None or (relation.arities and arity not in relation.arities):
            raise relation.wrong_arity(arguments)
        try:
            with self._undone_on_failure():
                relation, doubts = signature.with_arity(relation, arity)
        except DataError:
            raise relation.wrong_arity(arguments) from None
        self._keep(relation, doubts)
        return relation

    def _load(self, name: str, partition: Partition, data: object, options: ReadingOptions) -> None:
        relation = self._known_or_new(name)
        known = relation.arity if relation.loads is None else None
        source = source_of(data, f"{relation.name} ({partition})", known, options)
        with self._undone_on_failure():
            if relation.loads is None:
                doubts = loading.add(relation, partition, source)
            else:
                relation, doubts = signature.add_guessing(relation, partition, source)
        if partition is Partition.TARGET and not relation.open and len(relation.editors[partition]):
            doubts.append(_closed_targets(relation))
        self._keep(relation, doubts)

    def _keep(self, relation: Relation, doubts: Sequence[str]) -> None:
        self._relations[relation.name.upper()] = relation
        for doubt in doubts:
            warn("suspicious-data", doubt)

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        size = len(self.constants)
        try:
            yield
        except DataError:
            self.constants.roll_back(size)
            raise


def _closed_targets(relation: Relation) -> str:
    return f"{relation.name} is declared closed, so its targets are not inferred"
