"""A conditional weight table, read as probabilities."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from psllite._util.display import html_table, text_table
from psllite._util.extras import import_extra
from psllite.errors import OptionError
from psllite.language import Rule
from psllite.store import constant_text

if TYPE_CHECKING:
    import pandas

_SHOWN_ROWS = 40
_MOST_COLUMNS = 12


class ProbabilityTable(Mapping[Any, dict[Any, float]]):
    """Maps a condition to each outcome's probability, exp(-weight).

    A condition or an outcome is a tuple of constants, or the bare constant if there is one.
    """

    def __init__(self, rule: Rule) -> None:
        if rule.given is None:
            raise OptionError(
                "this rule has no conditional table, such as [A | W, T], to read as probabilities",
                rule.location,
            )
        self._given, self._outcome = rule.given, rule.per[: len(rule.per) - len(rule.given)]
        self._rows: dict[tuple[str, ...], dict[tuple[str, ...], float]] = {}
        cut = len(self._outcome)
        for key, weight in sorted(rule.weights, key=lambda entry: (entry[0][cut:], entry[0])):
            self._rows.setdefault(key[cut:], {})[key[:cut]] = math.exp(-weight)

    def __getitem__(self, condition: object) -> dict[Any, float]:
        constants = condition if isinstance(condition, tuple) else (condition,)
        row = self._rows[tuple(map(constant_text, constants))]
        return {_bare(outcome): probability for outcome, probability in row.items()}

    def __iter__(self) -> Iterator[Any]:
        return map(_bare, self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each entry: a column for each variable, and ``probability``."""
        frames = import_extra("pandas", "pandas", "to_pandas")
        return frames.DataFrame(self._entries(), columns=self._long_header())

    def _long_header(self) -> list[str]:
        return [*self._given, *self._outcome, "probability"]

    def _entries(self) -> Iterator[list[object]]:
        for condition, row in self._rows.items():
            yield from ([*condition, *outcome, chance] for outcome, chance in row.items())

    def layout(self, most: int = _SHOWN_ROWS) -> tuple[str, list[str], list[list[object]]]:
        """A title, a header and the first rows: a column for each outcome, if they are few."""
        outcomes = sorted({outcome for row in self._rows.values() for outcome in row})
        rows: Iterator[list[object]]
        if len(outcomes) <= _MOST_COLUMNS:
            header, total = [*self._given, *map(", ".join, outcomes)], len(self)
            rows = ([*given, *map(row.get, outcomes)] for given, row in self._rows.items())
        else:
            header, total = self._long_header(), sum(map(len, self._rows.values()))
            rows = self._entries()
        shown = [
            [round(cell, 4) if isinstance(cell, float) else cell for cell in row]
            for row in islice(rows, most)
        ]
        title = f"P({' | '.join(', '.join(part) for part in (self._outcome, self._given) if part)})"
        if not total:
            title += " has no entries yet"
        elif total > most:
            title += f", the first {most:,} of {total:,} rows"
        return title, header, shown

    def __repr__(self) -> str:
        title, header, rows = self.layout()
        return f"{title}\n{text_table(header, rows)}" if rows else title

    def _repr_html_(self) -> str:
        title, header, rows = self.layout()
        return html_table(header, rows, title)


def _bare(constants: tuple[str, ...]) -> Any:
    return constants[0] if len(constants) == 1 else constants
