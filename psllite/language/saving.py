"""Rules back to the text that they came from, with only the weights changed."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, takewhile

from psllite.language.notation import format_entry, format_number
from psllite.language.parsing.directives import read_directives
from psllite.language.parsing.tokens import COMMENT, locator, scan
from psllite.language.parsing.weight_table import weight_spans
from psllite.language.program import format_declarations, format_named
from psllite.language.rules import Rule, Source, format_table

Edit = tuple[int, int, str]
_REST_OF_LINE = re.compile(rf"(?:[^\S\n]|{COMMENT})*+(?:\n|\Z)|")


def file_text(rules: Iterable[Rule]) -> str:
    """A rule file that reads back as these rules. Those that were read keep comments and layout."""
    rules = list(rules)
    runs: list[Rule | tuple[Source, dict[int, Rule]]] = []
    for rule in rules:
        origin, last = rule._origin, runs[-1] if runs else None
        if origin is None or origin.source.rules[origin.index].name != rule.name:
            runs.append(rule)
        elif (
            isinstance(last, tuple)
            and last[0] is origin.source
            and origin.index > next(reversed(last[1]))
        ):
            last[1][origin.index] = rule
        else:
            runs.append((origin.source, {origin.index: rule}))
    parts = (format_named(run) if isinstance(run, Rule) else "".join(_kept(*run)) for run in runs)
    text = "".join(part if part.endswith("\n") else f"{part}\n" for part in parts)
    known = {(said.kind, word.upper()) for said in read_directives(text) for word, _ in said.words}
    text = format_declarations(rules, known) + text
    crlf = any(rule._origin and rule._origin.source.crlf for rule in rules)
    return text.replace("\n", "\r\n") if crlf else text


def edited(text: str, edits: Iterable[Edit]) -> str:
    """With each span replaced. The spans are in order."""
    parts: list[str] = []
    position = 0
    for start, end, new in edits:
        parts += text[position:start], new
        position = end
    return "".join(parts) + text[position:]


def _kept(source: Source, rules: dict[int, Rule]) -> Iterator[str]:
    """Each rule with the comments above and beside it."""
    position = 0
    for (start, end), group in groupby(range(len(source.rules)), source.spans.__getitem__):
        indexes = list(group)  # several for a <->
        read = [source.rules[index] for index in indexes]
        rest = _REST_OF_LINE.match(source.text, end)
        stop = rest.end() if rest and indexes[-1] + 1 < len(source.rules) else len(source.text)
        kept = [rules[index] for index in indexes if index in rules]
        if kept:
            yield source.text[position:start]
            yield _rewritten(source.text[start:end], read, kept)
            yield source.text[end:stop]
        elif source.text[stop - 1] == "\n" and position and source.text[position - 1] != "\n":
            yield "\n"
        position = stop


def _rewritten(text: str, read: list[Rule], rules: list[Rule]) -> str:
    """The implications of a <-> stay one line for as long as they share their weights."""
    texts = {_reweighted(text, old, new) for old, new in zip(read, rules, strict=False)}
    if len(rules) == len(read) and len(texts) == 1:
        return texts.pop()
    first, *others = rules
    return f"{first}\n{''.join(map(format_named, others))}".rstrip()


def _reweighted(text: str, read: Rule, rule: Rule) -> str:
    if rule == read:
        return text
    only_weights = replace(read, weight=rule.weight, weights=rule.weights) == rule
    if read.hard or rule.weight is None or not only_weights:
        return str(rule)
    head = list(takewhile(lambda token: token.kind != "COLON", scan(text, locator(text, ""))))
    first = {token.kind: token for token in reversed(head)}
    edits: list[Edit] = []
    if rule.weight != read.weight:
        number = first["NUMBER"]
        edits.append((first.get("MINUS", number).start, number.end, format_number(rule.weight)))
    if rule.weights == read.weights:
        return edited(text, edits)
    table, old = first.get("TABLE"), len(read.weights)
    if table is None:
        edits.append((first["RSQB"].end, first["RSQB"].end, f" {format_table(rule.weights)}"))
    elif not old or [key for key, _ in rule.weights[:old]] != [key for key, _ in read.weights]:
        edits.append((table.start, table.end, format_table(rule.weights)))
    else:
        spans = weight_spans(table)
        for span, (_, was), (_, now) in zip(spans, read.weights, rule.weights, strict=False):
            if now != was:
                edits.append((*span, format_number(now)))
        added = "".join(f", {format_entry(*entry)}" for entry in rule.weights[old:])
        edits.append((spans[-1][1], spans[-1][1], added))
    return edited(text, edits)
