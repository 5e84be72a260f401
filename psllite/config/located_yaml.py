"""YAML in which every scalar stays the text that was written, so ``010`` and ``no`` are ids."""

from collections.abc import Iterator
from typing import Any

import yaml

from psllite.config.document import (
    CONFIG_BYTES,
    Entries,
    Items,
    check_depth,
    check_new_key,
    entries,
    is_list,
    placed,
    text_at,
)
from psllite.errors import LimitError, Location, OptionError
from psllite.language.parsing.tokens import locator

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def parse_yaml(text: str, source: str) -> Any:
    try:
        return _Reader(text, source).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        location = locator(text, source)(min(mark.index, len(text)) if mark else 0)
        message = ", ".join(filter(None, (error.context, error.problem)))
        if "\t" in location.text:
            message += "; YAML is indented with spaces, not tabs"
        elif ":\xa0" in text or "\n\xa0" in text:
            message += "; the file has no-break spaces, which YAML does not take for spaces"
        elif " tag" in message or "!" in location.text:
            message += "; put a rule in quotes"
        raise OptionError(f"not valid YAML: {message}", location) from None
    except (yaml.YAMLError, ValueError) as error:
        raise OptionError(f"not valid YAML: {error}", Location(source, 1, 1)) from None


class _Reader:
    """Builds values from the parser's events: no tag is obeyed, and aliases count in full."""

    def __init__(self, text: str, source: str) -> None:
        self.text, self.locate = text, locator(text, source)
        self.events: Iterator[Any] = yaml.parse(text, _LOADER)
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0

    def document(self) -> Any:
        documents: list[Any] = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                if documents:
                    raise self.error("a config is one YAML document", event)
                documents.append(self.value(event, 0))
        return documents[0] if documents else None

    def error(self, message: str, event: Any) -> OptionError:
        return OptionError(message, self.locate(event.start_mark.index))

    def value(self, event: Any, depth: int) -> Any:
        offset, end, before = event.start_mark.index, event.end_mark.index, self.size
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(f"no value before this is marked &{event.anchor}", event)
            value, size = self.anchors[event.anchor]
            self.size += size
            if self.size > CONFIG_BYTES:
                raise LimitError("aliases make this config too large", self.locate(offset))
            return value
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            raise self.error("YAML takes ! for a tag; put the rule in quotes", event)
        if isinstance(event, yaml.ScalarEvent):
            written = self.text[offset:end]
            self.size += len(written)
            empty = not event.style and event.value in ("", "~", "null")
            value = None if empty else text_at(event.value, written, offset, self.locate)
        else:
            check_depth(depth, offset, self.locate)
            self.size += len("[ ],")
            value = self.container(event, depth)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - before
        return value

    def container(self, opening: Any, depth: int) -> Any:
        offset = opening.start_mark.index
        values = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            values.append(self.value(event, depth + 1))
        if isinstance(opening, yaml.SequenceStartEvent):
            return placed(Items(values), offset, self.locate)
        mapping = placed(Entries(), offset, self.locate)
        merged: list[Any] = []
        for key, value in zip(values[::2], values[1::2], strict=True):
            if not isinstance(key, str):
                raise self.error("a key must be text", opening)
            if key == "<<":
                merged += value if is_list(value) else [value]
            else:
                check_new_key(key, value, mapping)
                mapping[key] = value
        for other in merged:
            for key, value in entries("<<", other).items():
                mapping.setdefault(key, value)
        return mapping
