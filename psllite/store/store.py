"""The store: every relation of a model, over one set of constants."""

import copy
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from types import MappingProxyType
from typing import Any, TypeVar, Unpack, cast

import numpy as np

from psllite._util.arrays import Floats, Ids
from psllite._util.checks import checked_keywords
from psllite._util.diagnostics import report
from psllite._util.display import counted, html_table, text_table
from psllite._util.spelling import did_you_mean
from psllite.errors import DataError, Diagnostic, OptionError, Severity
from psllite.store import loading, signature, wide
from psllite.store.atoms import Atoms, AtomsEditor, Partition
from psllite.store.constants import ArgumentType, Constants
from psllite.store.relation import Relation, partition_named
from psllite.store.roles import UserData
from psllite.store.values import allowed
from psllite.tables import ReadingOptions, read_table
from psllite.tables.cells import as_row, excerpt, parse_value
from psllite.tables.options import checked

_NAME = re.compile(r"\w+", re.ASCII)
_HEADER = ("predicate", "kind", "observed", "targets", "truth")
_REVISIONS = itertools.count(1)

Method = TypeVar("Method", bound=Callable[..., Any])


def _locked(method: Method) -> Method:
    @wraps(method)
    def locked(store: "Store", /, *arguments: Any, **keywords: Any) -> Any:
        with store.constants.lock:
            return method(store, *arguments, **keywords)

    return cast(Method, locked)


class Store:
    """The observations, targets and truth of a model. A call that fails changes nothing.

    Predicates need no declaration, and their names ignore case. Threads may share a store.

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
        self._revisions: dict[str, int] = {}
        self._deferred: dict[Callable[[], None], frozenset[str]] = {}

    @property
    def lock(self) -> AbstractContextManager[Any]:
        """Each call holds it. Hold it yourself to make several calls as one."""
        return self.constants.lock

    def revision(self, name: str) -> int:
        """A number that changes whenever a predicate is written to; 0 if it never was."""
        return self._revisions.get(name.upper(), 0)

    @_locked
    def defer(self, names: Iterable[str], write: Callable[[], None]) -> None:
        """Put off a costly write until one of these predicates, or the whole store, is used."""
        self._deferred[write] = frozenset(map(str.upper, names)).union(
            self._deferred.get(write, ())
        )

    def _catch_up(self, name: object = None) -> None:
        for write, names in list(self._deferred.items()):
            if (name is None or str(name).upper() in names) and write in self._deferred:
                del self._deferred[write]
                try:
                    write()
                except BaseException:
                    self._deferred[write] = names
                    raise

    @property
    @_locked
    def relations(self) -> Mapping[str, Relation]:
        """The relations, by their names in upper case."""
        self._catch_up()
        return MappingProxyType(self._relations)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.upper() in self._relations

    @_locked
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
            relation, warnings = signature.redeclared(relation, wanted, numeric, symmetric)
        relation.typed |= types is not None
        closing = open is False and relation.forced_open is not False
        if open is not None:
            relation.forced_open = bool(open)
        if closing and len(relation.editors[Partition.TARGET]):
            warnings.append(_closed_targets(relation))
        self._keep(relation, warnings)

    @_locked
    def expect_numbers(self, name: str, positions: Iterable[int]) -> None:
        """Say which arguments the rules use as numbers, so that they are not taken for values."""
        relation = self._known_or_new(name)
        relation.number_arguments = relation.number_arguments.union(positions)
        self._relations[name.upper()] = relation

    def observe(self, name: str, data: object, **options: Unpack[ReadingOptions]) -> None:
        """Add observed atoms: rows of arguments, each with a value in [0, 1] or else true.

        ``data`` is rows, a mapping from arguments to values, a NumPy array, a pandas, Polars or
        Arrow table, a networkx graph, a DuckDB relation, a database cursor, or a path or an open
        file: text, JSON Lines, Parquet or a workbook.
        """
        self._load(name, Partition.OBSERVED, data, options)

    def target(self, name: str, data: object, **options: Unpack[ReadingOptions]) -> None:
        """Add atoms to infer, from any data that `observe` takes."""
        self._load(name, Partition.TARGET, data, options)

    def truth(self, name: str, data: object, **options: Unpack[ReadingOptions]) -> None:
        """Add the right answers for targets, from any data that `observe` takes."""
        self._load(name, Partition.TRUTH, data, options)

    @_locked
    def table(self, name: str, data: object, **options: Unpack[ReadingOptions]) -> None:
        """Add a wide table, whose columns the rules pick by name: ``Staff(nurse: N, max_run: R)``.

        ``data`` is a frame, or a file with a header. Cells may be empty, and rows may repeat.
        """
        label = self._known_or_new(name).name
        table = read_table(data, label, checked(options))
        with self._undone_on_failure():
            wide.add_table(self, name, table)

    @_locked
    def add_ids(
        self,
        name: str,
        ids: Ids,
        values: Floats | None = None,
        partition: Partition | str = "observed",
    ) -> None:
        """Add atoms to a declared predicate, unchecked, as an (arity, n) array of `constants`' ids.

        They must be distinct and not yet listed, with symmetric pairs in their stored order.
        """
        relation, part = self.relation(name), partition_named(partition)
        values = np.ones(ids.shape[1]) if values is None else values
        relation.editors[part].extend(Atoms(np.ascontiguousarray(ids, np.int32), values))
        relation.targeted |= part is Partition.TARGET
        self._keep(relation)

    @_locked
    @checked_keywords
    def set(
        self,
        name: str,
        arguments: object,
        value: float = 1.0,
        partition: Partition | str = "observed",
    ) -> None:
        """Add one atom, or change its value, in amortised constant time."""
        part, arguments = partition_named(partition), as_row(arguments)
        number = value if type(value) is float else parse_value(value)
        relation = self._known_or_new(name)
        if not allowed(number, relation):
            wanted = "a finite number" if relation.numeric else "in [0, 1]"
            raise DataError(f"{name}{tuple(arguments)!r}: the value {value!r} is not {wanted}")
        number = number if relation.numeric else min(max(number, 0.0), 1.0)
        if relation.loads is None:
            loading.set_atom(relation, part, arguments, number)
            self._keep(relation)
        else:
            with self._undone_on_failure():
                relation, warnings = signature.with_arity(relation, len(arguments))
                loading.set_atom(relation, part, arguments, number)
            relation.loads = None
            self._keep(relation, warnings)
        if part is Partition.TARGET and not relation.open:
            report(_closed_targets(relation))

    @_locked
    @checked_keywords
    def get(
        self, name: str, arguments: object, partition: Partition | str = "observed"
    ) -> float | None:
        """One atom's value, or None if it is not listed."""
        part, arguments = partition_named(partition), as_row(arguments)
        relation = self._fitting(name, arguments)
        key = relation.encode(arguments)
        return None if key is None else relation.editors[part].get(key)

    @_locked
    @checked_keywords
    def remove(self, name: str, arguments: object, partition: Partition | str = "observed") -> None:
        """Remove one atom, in amortised constant time. It must be listed."""
        part, arguments = partition_named(partition), as_row(arguments)
        relation = self._fitting(name, arguments)
        key = relation.encode(arguments)
        if key is None or relation.editors[part].get(key) is None:
            raise DataError(f"{relation.name}{tuple(arguments)!r} is not {loading.ROLES[part]}")
        relation, warnings = signature.with_types(self.relation(name), relation.types)
        relation.editors[part].remove(relation.encode(arguments) or key)
        relation.loads = None
        self._keep(relation, warnings)

    @_locked
    @checked_keywords
    def rows(self, name: str, partition: Partition | str = "observed") -> Iterator[tuple[Any, ...]]:
        """Each atom as ``(*arguments, value)``, in the order in which they were added."""
        relation = self.relation(name)
        table = relation.atoms(partition)
        columns = [*relation.decode(table.ids), table.values]
        return zip(*(column.tolist() for column in columns), strict=True)

    @_locked
    @checked_keywords
    def clear(self, name: str, partition: Partition | str | None = None) -> None:
        """Remove a predicate's atoms, from one partition or from all. Declarations stay."""
        parts = list(Partition) if partition is None else [partition_named(partition)]
        relation = self.relation(name)
        for part in parts:
            relation.editors[part] = AtomsEditor(Atoms.empty(relation.arity))
        relation.targeted &= Partition.TARGET not in parts
        if relation.empty:
            relation.whole = [False] * relation.arity
            relation.heading, relation.places = [], {}
        if relation.loads is not None:
            relation.loads = [load for load in relation.loads if load[0] not in parts]
            relation.arities = ()
            for _, data in relation.loads:
                relation.arities = signature.narrowed(relation.arities, data.arities())
        self._keep(relation)

    @_locked
    def copy(self) -> "Store":
        """An independent store. It shares memory with this one until either is written to."""
        self._catch_up()
        other = Store()
        other._revisions = self._revisions.copy()
        other.constants = self.constants.copy()
        other.metadata = copy.deepcopy(self.metadata)
        other._relations = {
            key: relation.copy(other.constants) for key, relation in self._relations.items()
        }
        return other

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.copy())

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
        store.constants, relations, store.metadata = archive.read(path)
        for relation in relations.values():
            store._keep(relation)
        return store

    @_locked
    def __repr__(self) -> str:
        if not self.relations:
            return "Store with no predicates"
        return f"{self._title()}\n{text_table(_HEADER, self._summary())}"

    @_locked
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
                + (", symmetric" if relation.symmetric else ""),
                *map(len, relation.editors.values()),
            ]
            for relation in self.relations.values()
        ]

    @_locked
    def relation(self, name: str) -> Relation:
        """One relation, up to date."""
        self._catch_up(name)
        if name not in self:
            hint = did_you_mean(str(name), (one.name for one in self._relations.values()))
            raise DataError(f"the store has no predicate {name}{hint}")
        return self._relations[name.upper()]

    def _known_or_new(self, name: str) -> Relation:
        self._catch_up(name)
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
        """The relation, or else its reading under the arity of an atom that is asked for."""
        relation = self.relation(name)
        arity = len(arguments)
        if arity == relation.arity:
            return relation
        if relation.loads is None or (relation.arities and arity not in relation.arities):
            raise relation.wrong_arity(arguments)
        if arity not in relation.other_readings:
            try:
                other, _ = signature.with_arity(relation.copy(self.constants.copy()), arity)
            except DataError:
                raise relation.wrong_arity(arguments) from None
            relation.other_readings[arity] = other
        return relation.other_readings[arity]

    def _load(self, name: str, partition: Partition, data: object, options: ReadingOptions) -> None:
        with self.lock:
            label = f"{self._known_or_new(name).name} ({partition})"
        rows = UserData(data, label, options)  # Other threads need not wait for a file or a query.
        with self.lock:
            relation = self._known_or_new(name)
            with self._undone_on_failure():
                if relation.loads is None:
                    warnings = loading.add(relation, partition, rows.table(relation))
                else:
                    relation, warnings = signature.add_guessing(relation, partition, rows)
            if partition is Partition.TARGET and not relation.open and relation.editors[partition]:
                warnings.append(_closed_targets(relation))
            self._keep(relation, warnings)

    def _keep(self, relation: Relation, warnings: Sequence[Diagnostic] = ()) -> None:
        self._relations[relation.name.upper()] = relation
        self._revisions[relation.name.upper()] = next(_REVISIONS)
        relation.other_readings = {}
        for warning in warnings:
            report(warning)

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        size = len(self.constants)
        try:
            yield
        except DataError:
            self.constants.roll_back(size)
            raise


def _closed_targets(relation: Relation) -> Diagnostic:
    message = f"{relation.name} is declared closed, so its targets are not inferred"
    return Diagnostic(Severity.WARNING, "closed-targets", message)
