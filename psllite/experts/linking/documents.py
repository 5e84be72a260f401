"""Documents and their mentions, checked on arrival."""

import operator
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, NamedTuple
from urllib.parse import unquote

from psllite._util.checks import checked_fields
from psllite.errors import DataError
from psllite.tables.cells import is_whole

Span = tuple[int, int]


class Mention(NamedTuple):
    """``text[start:end]`` refers to ``entity``; None is a mention without a link (NIL)."""

    start: int
    end: int
    entity: str | None = None

    @property
    def span(self) -> Span:
        return self.start, self.end


@checked_fields
@dataclass(frozen=True, eq=False)
class Document:
    """A text, its gold mentions if they are known, and what linkers were recorded to say.

    Offsets count characters (code points). A mention may also be given as a tuple or as a
    mapping with ``start``, ``end`` and ``entity``. ``aliases`` maps other names of a gold entity
    to the one in ``gold``; a linker is right with any of them.
    """

    id: str
    text: str
    gold: tuple[Mention, ...] | None = None
    experts: Mapping[str, tuple[Mention, ...]] = field(default_factory=dict, repr=False)
    aliases: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id.strip():
            raise DataError(f"a document's id must be text that is not empty, not {self.id!r}")
        place = f"document {self.id!r}"
        if not isinstance(self.text, str):
            raise DataError(f"{place}: its text must be a string, not {self.text!r:.60}")
        if not isinstance(self.experts, Mapping):
            raise DataError(f"{place}: experts must map each linker's name to its mentions")
        if self.gold is not None:
            gold = checked_mentions(self.gold, self.text, f"{place}, gold")
            object.__setattr__(self, "gold", gold)
        experts = {
            name: checked_mentions(mentions, self.text, f"{place}, linker {name!r}")
            for name, mentions in self.experts.items()
        }
        object.__setattr__(self, "experts", experts)


def checked_mentions(mentions: object, text: str, place: str) -> tuple[Mention, ...]:
    """The distinct mentions in order of position, or a `DataError` that begins with ``place``."""
    if isinstance(mentions, str | bytes | Mapping) or not isinstance(mentions, Iterable):
        raise DataError(f"{place}: expected a list of mentions, not {mentions!r:.60}")
    distinct = dict.fromkeys(_checked(mention, text, place) for mention in mentions)
    return tuple(sorted(distinct, key=lambda mention: mention.span))


def _checked(given: Any, text: str, place: str) -> Mention:
    if isinstance(given, Mapping) and {"start", "end"} <= given.keys():
        if "entity" not in given and len(given) > 2:
            # A link under another key would otherwise be read as no link.
            raise DataError(f'{place}: the mention {given!r:.100} has no "entity"')
        start, end, entity = given["start"], given["end"], given.get("entity")
    elif isinstance(given, tuple | list) and len(given) in (2, 3):
        start, end, entity = Mention(*given)
    else:
        raise DataError(f"{place}: a mention needs start, end and entity, not {given!r:.100}")
    # A data frame with a missing offset somewhere writes all of them as floats.
    start, end = (int(at) if is_whole(at) else at for at in (start, end))
    if any(isinstance(at, bool) or not hasattr(at, "__index__") for at in (start, end)):
        raise DataError(f"{place}: offsets must be whole numbers, not {start!r} and {end!r}")
    start, end = operator.index(start), operator.index(end)
    if start >= end:
        raise DataError(f"{place}: the mention at {start} to {end} does not end after its start")
    if start < 0 or end > len(text):
        raise DataError(
            f"{place}: the mention at {start} to {end} lies outside the text, "
            f"which has {len(text)} characters"
        )
    if entity is not None and not (isinstance(entity, str) and entity.strip()):
        raise DataError(
            f"{place}: the entity at {start} to {end} must be an id in text, "
            f"or null for no link, not {entity!r:.60}"
        )
    return Mention(start, end, entity and unicodedata.normalize("NFC", entity))


def fits_words(mention: Mention, text: str) -> bool:
    """Whether a mention cuts no word, and has no space at either end."""

    def in_word(at: int) -> bool:
        return 0 <= at < len(text) and unicodedata.category(text[at])[0] in "LMN"

    start, end = mention.span
    cuts = any(in_word(at - 1) and in_word(at) for at in (start, end))
    return not (cuts or text[start].isspace() or text[end - 1].isspace())


def entity_key(entity: str) -> str:
    """One spelling for an address written as a URI or as an IRI (RFC 3987, section 3)."""
    if "%" not in entity or "://" not in entity:
        return entity
    return unicodedata.normalize("NFC", unquote(entity, errors="surrogateescape"))


def links(document: Document, mentions: Iterable[Mention]) -> set[Mention]:
    """The mentions that have an entity, which alone are scored, with one name for each entity."""
    aliases = {entity_key(other): entity_key(name) for other, name in document.aliases.items()}

    def name(entity: str) -> str:
        return aliases.get(key := entity_key(entity), key)

    return {Mention(*one.span, name(one.entity)) for one in mentions if one.entity is not None}


def check_labelled(documents: Iterable[Document]) -> list[Document]:
    """The documents as a list, if there are some and all have gold."""
    given: list[Any] = [documents] if isinstance(documents, str | PathLike) else list(documents)
    if not given:
        raise DataError("there are no documents")
    for document in given:
        if not isinstance(document, Document):
            raise DataError(f"expected Documents, as from read_corpus, not {document!r:.60}")
        if document.gold is None:
            raise DataError(
                f"document {document.id!r} has no gold, which training and scoring need; "
                "one with nothing to find has an empty list"
            )
    return given
