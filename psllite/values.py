"""The inferred values of one predicate."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from psllite._util.arrays import Floats
from psllite._util.display import html_table, text_table
from psllite._util.extras import import_extra
from psllite.errors import DataError
from psllite.grounding import GroundAtom
from psllite.store import Partition, Relation, Store

if TYPE_CHECKING:
    import pandas

_SHOWN_ROWS = 20


class Values(Mapping[Any, float]):
    """Maps a target's arguments to its value: a tuple, or the bare constant for arity 1."""

    def __init__(self, store: Store, relation: Relation, values: Floats) -> None:
        self._store = store
        self._relation = relation
        self._ids = relation.atoms(Partition.TARGET).ids
        self._values = values

    @cached_property
    def _rows(self) -> dict[tuple[int, ...], int]:
        return {key: row for row, key in enumerate(zip(*self._ids.tolist(), strict=True))}

    def __getitem__(self, key: object) -> float:
        arguments = key if isinstance(key, tuple) else (key,)
        try:
            ids = self._relation.encode(arguments)
        except DataError as error:
            raise KeyError(str(error)) from None
        if ids in self._rows:
            return float(self._values[self._rows[ids]])
        atom = GroundAtom(self._relation.name, tuple(map(str, arguments)))
        observed = ids and self._store.get(self._relation.name, arguments) is not None
        raise KeyError(f"{atom} is {'observed, ' if observed else ''}not a target")

    def __iter__(self) -> Iterator[Any]:
        columns = [column.tolist() for column in self._relation.decode(self._ids)]
        return iter(columns[0]) if len(columns) == 1 else zip(*columns, strict=True)

    def __len__(self) -> int:
        return len(self._values)

    def to_numpy(self) -> Floats:
        """The values, in the order of iteration: that in which the targets were added."""
        return self._values.copy()

    def to_pandas(self) -> pandas.DataFrame:
        """Columns 0, 1, ... for the arguments, and ``value``."""
        frames = import_extra("pandas", "pandas", "to_pandas")
        columns: dict[int | str, Any] = dict(enumerate(self._relation.decode(self._ids)))
        return frames.DataFrame({**columns, "value": self._values})

    def _text(self) -> str:
        """Tab-separated rows, as LINQS PSL writes them."""
        columns = [self._store.constants.texts(ids).tolist() for ids in self._ids]
        template = "%s\t" * len(columns) + "%.9g\n"
        text = "".join(template % row for row in zip(*columns, self._values.tolist(), strict=True))
        expected = len(self) * len(columns), len(self), 0
        if tuple(map(text.count, "\t\n\r")) != expected:
            wrong = next(c for column in columns for c in column if set(c) & set("\t\n\r"))
            raise DataError(
                f"{self._relation.name} cannot be written as tab-separated rows: the constant "
                f"{wrong!r} holds a tab or a line break; use to_pandas() instead"
            )
        return text

    def _table(self) -> tuple[list[str], list[list[object]]]:
        columns = [self._store.constants.texts(ids[:_SHOWN_ROWS]) for ids in self._ids]
        rows = islice(zip(*columns, self._values.round(4).tolist(), strict=False), _SHOWN_ROWS)
        return [self._relation.name, *[""] * (len(columns) - 1), "value"], list(map(list, rows))

    def _rest(self) -> str:
        return f"... and {len(self) - _SHOWN_ROWS:,} more" if len(self) > _SHOWN_ROWS else ""

    def __repr__(self) -> str:
        return f"{text_table(*self._table())}\n{self._rest()}".rstrip()

    def _repr_html_(self) -> str:
        return html_table(*self._table()) + self._rest()
