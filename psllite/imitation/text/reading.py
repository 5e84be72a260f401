"""Reading sentences and word lists: token-per-line files, CoNLL-U and plain text."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import IO, Any

from psllite import tables
from psllite._util.checks import check_choice, checked_keywords
from psllite._util.diagnostics import warn
from psllite._util.paths import as_path
from psllite.errors import DataError, Location, OptionError
from psllite.imitation.text.columns import (
    DOCUMENT,
    LIKE_A_TAG,
    NO_TAG,
    SPAN_TAG,
    Columns,
    below_header,
    token_rows,
    without_comments,
)
from psllite.imitation.text.sentences import Sentence, split_text, tokenise
from psllite.tables import TAB, Grid, Row, Source, Table, Text
from psllite.tables.cells import constant_text, is_blank, is_collection

FORMATS = ("columns", "conllu", "text")

_CONLLU_ID = re.compile(r"\d+(?:[-.]\d+)?")
_CONLLU_WIDTH, _CONLLU_FORM, _CONLLU_UPOS = 10, 2, 4
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\n]+"\s*:')
_LONGEST_SENTENCE = 2000
_MANY_TAGS = 20


File = str | os.PathLike[str] | IO[Any]

_NOT_JSON = "is JSON; write a word and its tag on each line instead"

# Prose has commas too, but a space and words follow them, and a full stop.
_LAST_CELL = re.compile(r"\S*[^\s.!?]|\S?| +[A-Z][A-Z_$-]*")


@checked_keywords
def read_sentences(
    path: File,
    *,
    file_format: str | None = None,
    word_column: int | None = None,
    tag_column: int | None = None,
    heuristic_column: int | None = None,
    encoding: str | None = None,
) -> list[Sentence]:
    """Read a file of ``columns``, ``conllu`` or ``text``; by default, whichever it looks like.

    Columns count from 1, and 0 says that the file has no such column.
    """
    chosen = {"word": word_column, "tag": tag_column, "heuristic": heuristic_column}
    given = {name: number for name, number in chosen.items() if number is not None}
    for name, number in given.items():
        if not isinstance(number, int) or number < (name == "word"):
            raise OptionError(f"columns count from 1, so {name}_column cannot be {number!r}")
        if number and list(given.values()).count(number) > 1:
            raise OptionError(f"column {number} is named twice")
    if file_format is not None:
        check_choice("file format", file_format, FORMATS)
    source = _open_file(path, encoding)
    sentences = _parse(source, file_format, given)
    if not sentences:
        raise DataError(f"{source.name} holds no sentences")
    return sentences


def read_word_tags(file: File, encoding: str | None = None) -> dict[str, str]:
    """Rows of a word and its tag. Of several tags for a word, the first counts."""
    source, tags = _open_file(file, encoding), dict[str, str]()
    rows, columns = below_header(_rows_of(source)[0])
    for line, cells in filter(lambda row: row.cells, rows):
        if len(cells) != 2 or not all(map(str.strip, cells)):
            raise DataError(
                f"expected a word and its tag, not {cells}", Location(source.name, line)
            )
        tags.setdefault(*(cells[::-1] if columns.get("word") == 2 else cells))
    if not tags:
        raise DataError(f"{source.name} holds no words")
    return tags


def _parse(file: Source, file_format: str | None, given: Columns) -> list[Sentence]:
    source, text = file.name, file.written if isinstance(file, Text) else None
    if text is not None and file_format == "text":
        return split_text(text)
    if text and file_format is None and _JSON.match(text):
        raise DataError(f"{source} {_NOT_JSON}")
    rows, separator = _rows_of(file)
    file_format = file_format or _format_of(rows, separator, source, bool(given))
    if file_format == "text":
        return split_text(text or "\n".join(" ".join(row.cells) for row in rows))
    if file_format == "conllu":
        rows = list(_conllu_words(rows, source))
        return _sentences(rows, {"word": _CONLLU_FORM, "tag": _CONLLU_UPOS} | given, source)
    rows, columns = token_rows(rows, separator, given, source)
    sentences = _sentences(rows, columns, source)
    _warn_of_stray_tags(rows, columns.get("tag", 0), source)
    if len(sentences) == 1 and len(sentences[0].words) > _LONGEST_SENTENCE:
        message = "this is read as one long sentence; put an empty row between sentences"
        warn("one-sentence", message, Location(source))
    return sentences


def _format_of(rows: list[Row], separator: str, source: str, has_columns: bool) -> str:
    filled = [cells for _, cells in without_comments(rows[:2000], separator) if cells]
    numbered = sum(len(c) == _CONLLU_WIDTH and bool(_CONLLU_ID.fullmatch(c[0])) for c in filled)
    if source.lower().endswith((".conllu", ".conllu.gz")) or 2 * numbered > len(filled):
        return "conllu"
    if separator != " " or has_columns or not filled or filled[0][0] == DOCUMENT:
        return "columns"
    width, rows_that_wide = Counter(map(len, filled)).most_common(1)[0]
    if width == 1:
        is_regular = rows_that_wide >= 0.95 * len(filled)
        return "columns" if is_regular and _mostly_single_tokens(filled) else "text"
    tagged = sum(len(cells) > 1 and bool(LIKE_A_TAG.fullmatch(cells[-1])) for cells in filled)
    if len(filled) < 5 and any(cell.islower() for cells in filled for cell in cells[1:]):
        return "text"
    # Lines of prose differ in length, and seldom end in capitals.
    is_regular = rows_that_wide >= max(30, 0.98 * len(filled)) and width <= 4
    return "columns" if 2 * tagged > len(filled) or is_regular else "text"


def _mostly_single_tokens(filled: list[list[str]]) -> bool:
    return 2 * sum(len(tokenise(cells[0])) == 1 for cells in filled) > len(filled)


def _conllu_words(rows: list[Row], source: str) -> Iterator[Row]:
    """Without comments, multiword tokens (1-2) and empty nodes (1.1)."""
    for line, cells in rows:
        if not cells or (len(cells) == _CONLLU_WIDTH and cells[0].isdecimal()):
            yield Row(line, cells)
        elif cells[0].startswith("#"):
            continue
        elif len(cells) != _CONLLU_WIDTH or not _CONLLU_ID.fullmatch(cells[0]):
            raise DataError(
                f"{source}:{line}: a CoNLL-U line has a number and nine more columns, "
                f"but this one starts with {cells[0][:40]!r} and has {len(cells)} in all"
            )


def _warn_of_stray_tags(rows: list[Row], column: int, source: str) -> None:
    """A typo or an unknown header would otherwise become a label."""
    tagged = [(line, cells[column - 1]) for line, cells in rows if column and cells]
    counts = Counter(tag for _, tag in tagged if tag not in NO_TAG)
    once = {tag for tag, times in counts.items() if times == 1 and tag[:1].isalnum()}
    usual = counts.keys() - once
    if not once or counts.total() < _MANY_TAGS or not usual:
        return
    folded = {tag.casefold() for tag in usual}
    stray = {tag for tag in once if tag.casefold() in folded}
    for form in (SPAN_TAG, LIKE_A_TAG):
        if all(map(form.fullmatch, usual)) and usual != {"O"}:
            stray |= {tag for tag in once if not form.fullmatch(tag)}
    if stray:
        line, tag = next(row for row in tagged if row[1] in stray)
        warn(
            "rare-tag",
            f"the tag {tag!r} occurs only here, and is spelt unlike the others; "
            "mend or delete the line if it is a typo or a header",
            Location(source, line),
        )


def _sentences(rows: list[Row], columns: Columns, source: str) -> list[Sentence]:
    widest = max((len(cells) for _, cells in rows), default=0)
    if widest and widest < max(columns.values()):
        raise DataError(
            f"{source} has {widest} columns, so there is no column {max(columns.values())}"
        )
    sentences = []
    for filled, group in groupby(rows, lambda row: bool(row[1])):
        if not filled:
            continue
        lines, table = zip(*group, strict=True)
        words, tags, guesses = (
            [cells[n - 1] if n <= len(cells) else "" for cells in table] if n else []
            for n in (columns["word"], columns.get("tag", 0), columns.get("heuristic", 0))
        )
        if "" in words:
            raise DataError(f"{source}:{lines[words.index('')]}: the word is missing")
        missing = [line for line, tag in zip(lines, tags, strict=False) if tag in NO_TAG]
        if 0 < len(missing) < len(words):
            raise DataError(f"{source}:{missing[0]}: the tag is missing")
        heuristic = [None if tag in NO_TAG else tag for tag in guesses]
        sentences.append(Sentence(words, None if missing else tags or None, heuristic or None))
    return sentences


def _open_file(file: File, encoding: str | None) -> Source:
    if not hasattr(file, "read"):
        as_path(file)
    return tables.read(file, "the open file", {"encoding": encoding})


def _rows_of(source: Source) -> tuple[list[Row], str]:
    """The rows, with an empty one for each gap, and their separator. A blank token is " "."""
    if isinstance(source, Table):
        return _named_rows(source), TAB
    grid, separator, lines = source, TAB, None
    if not isinstance(grid, Grid):
        separator = _separator(grid)
        lines = grid.content.split("\n") if separator == " " else None
        grid = grid.cut(separator, bool(grid.quoted_cell) if separator == TAB else separator != " ")
    rows: list[Row] = []
    for line, cells in grid.rows():
        if rows and line > rows[-1].line + 1:
            rows.append(Row(line - 1, []))
        if lines and len(cells) == grid.width - 1 and lines[line - 1][0] == " ":
            cells = [" ", *cells]
        # Not any white space: a no-break space is part of a token.
        rows.append(Row(line, [cell.strip(" ") or cell[:1] for cell in cells]))
    return rows, separator


def read_names(file: File, encoding: str | None = None) -> list[str]:
    """A name a line, as typed or as a spreadsheet saves one column."""
    source = _open_file(file, encoding)
    if isinstance(source, Text):
        source = source.cut(TAB, bool(source.quoted_cell))
    names = []
    for line, cells in _rows_of(source)[0]:
        if len(cells := [cell for cell in cells if cell.strip()]) > 1:
            problem = f"expected one name, not the columns {cells!r:.80}"
            raise DataError(problem, Location(source.name, line))
        if name := "".join(cells).strip().strip(",;"):
            names.append(re.sub(r'^"(.+)"$', lambda match: match[1].replace('""', '"'), name))
    if not names:
        raise DataError(f"{source.name} holds no names")
    return names


def _separator(text: Text) -> str:
    """Tokens include commas and the like, so a separator must be on most lines, and end in tags."""
    separator = text.separators[0]
    sample = [line for line in text.sample if not line.startswith("-DOCSTART-")]
    found = [line for line in sample if separator in line.strip(" ")]
    tails = [line.rstrip(f" {separator}").rpartition(separator)[2] for line in found]
    tagged = sum(map(bool, map(_LAST_CELL.fullmatch, tails))) >= 0.8 * len(found)
    usual = 2 * len(found) > len(sample) and (tagged or separator == TAB)
    return separator if usual or text.declared else " "


def _named_rows(table: Table) -> list[Row]:
    rows = [Row(0, list(map(str, table.names)))] if table.width > 1 and table.names else []
    for at in range(len(table)):
        if any(map(is_collection, cells := table.cells(at))):
            raise DataError(f"{table.name} holds lists, or {_NOT_JSON}")
        texts = ["" if is_blank(cell) else constant_text(cell) for cell in cells]
        rows.append(Row(table.lines[at] if table.lines else at + 1, texts if any(texts) else []))
    return rows
