"""Working out from a text file's first lines where its table starts and how it is written.

A clean LINQS table is never read in another way: a doubt about it is a warning or, where it can
hardly be one, a refusal.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from psllite.errors import LimitError
from psllite.store import separators
from psllite.store.headers import Row
from psllite.store.messages import excerpt
from psllite.store.options import ReadingOptions, chosen_columns
from psllite.store.sample import Line, Sample, first_lines
from psllite.store.separators import TAB, is_number
from psllite.store.sheet import Header
from psllite.store.start import find_start

MAX_COLUMNS = 10_000

_EXCEL_HINT = re.compile(r'"?sep=([^\t]|\t$)"?', re.IGNORECASE)
# A file for which one of these is given is not a LINQS table.
_NOT_LINQS = ("header", "skip_rows", "decimal", "quoted")


@dataclass(frozen=True)
class Layout:
    """How to cut a file. Its data starts on ``first_line``, at the character ``offset``.

    ``chosen`` lists the columns to keep, if not all. ``header`` is how likely the first row of
    data is a header after all. ``named_values`` says that a header stands over a column of values.
    """

    separator: str
    quoted: bool
    first_line: int
    offset: int
    width: int
    chosen: tuple[int, ...] | None = field(default=None, compare=False)
    header: Header = field(default=Header.NO, compare=False)
    named_values: bool = field(default=False, compare=False)
    doubts: tuple[str, ...] = field(default=(), compare=False)


def layout_of(
    name: str, text: str, arity: int | None, numeric: Sequence[bool], options: ReadingOptions
) -> Layout | None:
    """The layout of a file for a predicate of this arity; None if it has no rows."""
    lines = first_lines(text, options.get("skip_rows") or 0)
    separator, doubt = options.get("separator"), None
    csv_file = name.lower().endswith(".csv")
    known = arity if options.get("columns") is None else None
    # Any line without a tab is a constant to LINQS PSL, if the one argument is text.
    may_be_linqs = (
        known == 1
        and not (csv_file or any(numeric) or any(map(options.get, _NOT_LINQS)))
        and not any(TAB in line.text.strip() for line in lines)
    )
    hint = _EXCEL_HINT.fullmatch(lines[0].text.strip(" ")) if lines else None
    if hint and (separator == hint[1] or not (may_be_linqs or separator == TAB)):
        separator, lines, hint = separator or hint[1], lines[1:], None
    if not lines:
        return None
    texts = [line.text for line in lines]
    if separator is None:
        _check_columns(name, lines, "\t,;|")
        if known == 1 and not csv_file:
            separator, doubt = separators.choose_for_one_argument(name, texts, may_be_linqs)
        else:
            separator = separators.choose(name, texts, known, csv_file)
        if hint:
            doubt = separators.one_constant(name, texts[0], hint[1])
    _check_columns(name, lines, separator)
    sample = Sample(name, lines, separator, arity, numeric, options)
    sample.doubts += filter(None, [doubt])
    return _layout(sample) if sample.rows else None


def _check_columns(name: str, lines: Sequence[Line], separators: str) -> None:
    for line in lines:
        if len(line.text) > MAX_COLUMNS <= max(map(line.text.count, separators)):
            raise LimitError(f"{name}:{line.number}: a line may have {MAX_COLUMNS:,} columns")


def _layout(sample: Sample) -> Layout | None:
    start, names, verdict = find_start(sample)
    if start >= len(sample.rows):
        return None
    chosen = _chosen(sample, names, start)
    if sample.margin or chosen:
        chosen = tuple(sample.margin + column for column in chosen or range(sample.width))
    line, width = sample.lines[start], sample.margin + sample.width
    quoted, doubts = _quoted(sample, start), tuple(sample.doubts)
    named_values = bool(names) and sample.valued(start - 1)
    return Layout(
        sample.separator,
        quoted,
        line.number,
        line.offset,
        width,
        chosen,
        verdict,
        named_values,
        doubts,
    )


def _chosen(sample: Sample, names: Row, start: int) -> tuple[int, ...] | None:
    labelled = bool(names) and (len(names) == sample.width - 1 or not names[0])
    if sample.picking:
        names = [""] * (sample.width - len(names)) + [*names] if names else names
        return tuple(chosen_columns(sample.name, names, sample.width, sample.options))
    if not labelled or not sample.numbered(start):
        return None
    # pandas and R write row labels, with no name. They are an argument only if one is lacking.
    if sample.arity is None or sample.width == sample.arity:
        needed = sample.arity is not None or (sample.width == 2 and sample.valued(start))
    else:
        needed = sample.width == sample.arity + 1 and _has_fractions(sample, start)
    return None if needed else tuple(range(1, sample.width))


def _has_fractions(sample: Sample, start: int) -> bool:
    return any(is_number(row[-1]) and not row[-1].isdigit() for row in sample.rows[start:])


def _quoted(sample: Sample, start: int) -> bool:
    """Whether quotes wrap cells. In a clean LINQS file they are part of the constants."""
    if sample.separator != TAB or sample.options.get("quoted") is not None:
        return sample.quoted_if(True)
    rows = [row for row in sample.rows[start:] if len(row) == sample.width]
    if not any('"' in line.text for line in sample.lines[start:]) or not rows:
        return False
    columns = list(zip(*rows, strict=True))
    always = [all(map(_is_wrapped, cells)) for cells in columns]
    if any(always) and (start or (always[-1] and sample.valued(start))):
        return True
    escaped = [c for row in rows for c in row if _is_wrapped(c) and re.search(',|""', c)]
    if any(always) or escaped:
        example = escaped[0] if escaped else rows[0][always.index(True)]
        sample.doubts.append(
            f"{sample.name}: the quotes of {excerpt(example)} are read as part of the constant, "
            "as in LINQS PSL; the option quoted says whether they are"
        )
    return False


def _is_wrapped(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == cell[-1] == '"'
