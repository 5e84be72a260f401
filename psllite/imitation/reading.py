"""Reading sentences: token-per-line files, CoNLL-U and plain text."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from psllite.errors import DataError, OptionError, check_choice, warn
from psllite.files.text import read_text
from psllite.imitation.cells import Row, read_rows
from psllite.imitation.sentences import Sentence, composed

FORMATS = ("columns", "conllu", "text")

_DOCUMENT = "-DOCSTART-"
_CONLLU_ID = re.compile(r"\d+(?:[-.]\d+)?")
_CONLLU_WIDTH, _CONLLU_FORM, _CONLLU_UPOS = 10, 2, 4
_NO_TAG = ("", "_")
_TAG = re.compile(r"[BIES][-_]\S+|[A-Z][A-Z0-9$_+-]*")
_SPAN_TAG = re.compile(r"O|[BIES]-\S+")
_HEADINGS = {
    "word": {"word", "words", "token", "tokens", "form", "text"},
    "tag": {"tag", "tags", "gold", "label", "labels", "ner", "ner_tag", "ner_tags", "gold_tag"},
    "heuristic": {"heuristic", "weak", "guess", "heuristic_tag"},
    "other": {"pos", "upos", "xpos", "chunk", "lemma", "id"},
}
_TITLE_ROWS = 10
_LETTER = r"[\w\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff\u0e31-\u0e4e]"
_TOKEN = re.compile(
    rf"https?://\S*[\w/]|\d+(?:[.,:]\d+)+|(?:[^\W\d]\.){{2,}}|{_LETTER}+(?:[-'’]{_LETTER}+)*|\S"
)

Columns = dict[str, int]
"""Where the word, the tag and the heuristic's tag are, counting from 0."""


def tokenise(line: str) -> list[str]:
    """Words, numbers, addresses and single marks."""
    return _TOKEN.findall(line)


def split_text(text: str) -> list[Sentence]:
    lines = map(tokenise, composed(text).split("\n"))
    return [Sentence(words) for words in lines if words]


def read_sentences(
    path: str | os.PathLike[str],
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
    if file_format is not None:
        check_choice("file format", file_format, FORMATS)
    text = read_text(path, encoding=encoding)
    sentences = _parse(text, str(path), file_format, given)
    if not sentences:
        raise DataError(f"{path} holds no sentences")
    return sentences


def _parse(text: str, source: str, file_format: str | None, given: Columns) -> list[Sentence]:
    if file_format == "text":
        return split_text(text)
    rows, separator = read_rows(text, source)
    file_format = file_format or _format_of(rows, separator, source, bool(given))
    if file_format == "text":
        return split_text(text)
    if file_format == "conllu":
        rows = list(_conllu_words(rows, source))
        return _sentences(rows, {"word": _CONLLU_FORM, "tag": _CONLLU_UPOS} | given, source)
    rows, headed = _below_header(rows)
    documents = any(cells[:1] == [_DOCUMENT] for _, cells in rows)
    rows = [(line, [] if cells[:1] == [_DOCUMENT] else cells) for line, cells in rows]
    rows = [row for row in rows if not _is_comment(row[1], separator)]
    if headed or "tag" in given:
        columns = (headed or {"word": 1}) | given
    else:
        columns = _usual_columns(rows, separator, documents, given, source)
    _check_widths(rows, columns, separator, source)
    return _sentences(rows, columns, source)


def _format_of(rows: list[Row], separator: str, source: str, has_columns: bool) -> str:
    filled = [cells for _, cells in rows[:2000] if cells and not _is_comment(cells, separator)]
    numbered = sum(len(c) == _CONLLU_WIDTH and bool(_CONLLU_ID.fullmatch(c[0])) for c in filled)
    if Path(source).suffix.lower() == ".conllu" or 2 * numbered > len(filled):
        return "conllu"
    if separator != " " or has_columns or not filled or filled[0][0] == _DOCUMENT:
        return "columns"
    width, rows_that_wide = Counter(map(len, filled)).most_common(1)[0]
    if width == 1:
        is_regular = rows_that_wide >= 0.95 * len(filled)
        return "columns" if is_regular and _mostly_single_tokens(filled) else "text"
    tagged = sum(len(cells) > 1 and bool(_TAG.fullmatch(cells[-1])) for cells in filled)
    if len(filled) < 5 and any(cell.islower() for cells in filled for cell in cells[1:]):
        return "text"
    # Lines of prose differ in length, and seldom end in capitals.
    is_regular = rows_that_wide >= max(30, 0.98 * len(filled)) and width <= 4
    return "columns" if 2 * tagged > len(filled) or is_regular else "text"


def _mostly_single_tokens(filled: list[list[str]]) -> bool:
    return 2 * sum(len(tokenise(cells[0])) == 1 for cells in filled) > len(filled)


def _is_comment(cells: list[str], separator: str) -> bool:
    if separator == " ":
        return cells[:1] == ["#"] and (cells[2:3] == ["="] or len(cells) > _CONLLU_WIDTH)
    return len(cells) == 1 and cells[0].startswith("# ")


def _conllu_words(rows: list[Row], source: str) -> Iterator[Row]:
    """Without comments, multiword tokens (1-2) and empty nodes (1.1)."""
    for line, cells in rows:
        if not cells or (len(cells) == _CONLLU_WIDTH and cells[0].isdecimal()):
            yield line, cells
        elif cells[0].startswith("#"):
            continue
        elif len(cells) != _CONLLU_WIDTH or not _CONLLU_ID.fullmatch(cells[0]):
            raise DataError(
                f"{source}:{line}: a CoNLL-U line has a number and nine more columns, "
                f"but this one starts with {cells[0][:40]!r} and has {len(cells)} in all"
            )


def _below_header(rows: list[Row]) -> tuple[list[Row], Columns]:
    """The rows under a header, if there is one, and the columns that it names."""
    for index, (_, cells) in enumerate(rows[:_TITLE_ROWS]):
        names = [cell.lower().replace(" ", "_") for cell in cells]
        columns = {
            role: number
            for role, headings in _HEADINGS.items()
            for number, name in reversed(list(enumerate(names, 1)))
            if name in headings
        }
        # "text POS" may be a word and its tag: a heading comes once, a tag again and again.
        if "word" in columns and len(columns) > 1:
            below = [row for row in rows[index + 1 :] if row[1] != cells]
            tags = {cell for _, row in below[:2000] for cell in row[1:]}
            if all(cells[n - 1] not in tags for role, n in columns.items() if role != "word"):
                other = columns.pop("other", None)
                if other and len(cells) == 2:
                    columns["tag"] = other
                return below, columns
    return rows, {}


def _usual_columns(
    rows: list[Row], separator: str, documents: bool, given: Columns, source: str
) -> Columns:
    """Word, tag and heuristic; or else, as in CoNLL-2003, the word first and the tag last."""
    width = _usual_width(rows)
    free = [n for n in range(2, width + 1) if n not in given.values()]
    if width != 3 or documents or len(free) < 2:
        return {"word": 1, "tag": free[-1] if free else 0} | given
    second, third = ({cells[n] for _, cells in rows if len(cells) == 3} for n in (1, 2))
    spans = [all(map(_SPAN_TAG.fullmatch, tags)) for tags in (second, third)]
    if second.isdisjoint(third) and second.isdisjoint(_NO_TAG) and not all(spans):
        advice = (
            "columns 2 and 3 share no tag, so they may not be the gold tag and a heuristic's; "
            "name the gold column with --tag-column (tag_column=)"
        )
        if separator == " " or spans[1]:
            raise DataError(f"{source}: {advice}")
        warn(f"{source}: {advice}")
    return {"word": 1, "tag": 2, "heuristic": 3} | given


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(cells) for _, cells in rows if cells)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _check_widths(rows: list[Row], columns: Columns, separator: str, source: str) -> None:
    usual = _usual_width(rows)
    # Between tabs or commas, the heuristic's cell and those after it may be left empty.
    least = usual if separator == " " else max(columns["word"], columns.get("tag", 0))
    most = usual if separator == " " else max(usual, *columns.values())
    if usual and least > usual:
        raise DataError(f"{source} has {usual} columns, so there is no column {least}")
    for line, cells in rows:
        if cells and not least <= len(cells) <= most:
            raise DataError(
                f"{source}:{line}: expected {usual} columns like the other lines, but found "
                f"{len(cells)}: {' '.join(cells)[:60]!r}; mend or delete the line, or read plain "
                "text with --format text (file_format=)"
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
        missing = [line for line, tag in zip(lines, tags, strict=False) if tag in _NO_TAG]
        if 0 < len(missing) < len(words):
            raise DataError(f"{source}:{missing[0]}: the tag is missing")
        heuristic = [None if tag in _NO_TAG else tag for tag in guesses]
        sentences.append(Sentence(words, None if missing else tags or None, heuristic or None))
    return sentences
