"""Linkers behind web services: the NIF protocol of GERBIL, and DBpedia Spotlight."""

import json
import re
from collections.abc import Iterable
from os import PathLike
from urllib.parse import urlencode
from xml.etree import ElementTree

from psllite._util.checks import checked_keywords
from psllite.errors import DataError
from psllite.experts.linking.corpus.documents import Mention, Span
from psllite.experts.linking.corpus.nif import format_nif, parse_nif, utf16_positions
from psllite.experts.linking.linkers import Linker
from psllite.experts.linking.services.transport import Transport

_TURTLE = {"Content-Type": "application/x-turtle; charset=utf-8", "Accept": "application/x-turtle"}
_FORM = {"Content-Type": "application/x-www-form-urlencoded; charset=utf-8"}
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class _Service(Linker):
    remote = True

    @checked_keywords
    def __init__(
        self,
        url: str,
        *,
        timeout: float = 30.0,
        retries: int = 2,
        cache: str | PathLike[str] | None = None,
        replay: bool = False,
    ) -> None:
        self._transport = Transport(
            url, timeout=timeout, retries=retries, cache=cache, replay=replay
        )
        super().__init__(
            spot=lambda text: self._find(text) if text.strip() else [],
            link=lambda text, spans: self._disambiguate(text, spans) if spans else [],
        )

    def _find(self, text: str) -> Iterable[Mention]:
        raise NotImplementedError

    def _disambiguate(self, text: str, spans: list[Span]) -> Iterable[Mention]:
        raise NotImplementedError


class NifService(_Service):
    """A service that takes a NIF document and returns it with phrases.

    A call that brings no whole reply in ``timeout`` seconds, or a server's error, is tried up to
    ``retries`` more times. Replies are kept in the folder ``cache``, and with ``replay`` nothing
    else is used.
    """

    def _find(self, text: str) -> Iterable[Mention]:
        return self._disambiguate(text, [])

    def _disambiguate(self, text: str, spans: list[Span]) -> Iterable[Mention]:
        def read(reply: str) -> Iterable[Mention]:
            for document in parse_nif(reply, "the reply"):
                if document.text == text:
                    return document.gold or ()
            raise DataError("the reply does not hold the text that was sent")

        return self._transport.post("", format_nif(text, sorted(spans)), _TURTLE, read)


class Spotlight(_Service):
    """DBpedia Spotlight's spotter and disambiguator, with the options of `NifService`.

    ``url`` is what comes before ``/spot``, such as ``http://localhost:2222/rest``. An address with
    no path gets ``/rest``.
    """

    def _post(self, endpoint: str, text: str, sent: str, accept: str) -> list[Mention]:
        read = _read_spots if endpoint == "/spot" else _read_resources
        return self._transport.post(
            endpoint if self._transport.has_path else f"/rest{endpoint}",
            urlencode({"text": sent}),
            {**_FORM, "Accept": accept},
            lambda reply: _located(read(reply), text),
        )

    def _find(self, text: str) -> Iterable[Mention]:
        text = _xml_safe(text)
        return self._post("/spot", text, text, "text/xml")

    def _disambiguate(self, text: str, spans: list[Span]) -> Iterable[Mention]:
        text = _xml_safe(text)
        units = {index: unit for unit, index in utf16_positions(text).items()}
        root = ElementTree.Element("annotation", text=text)
        for start, end in sorted(spans):
            ElementTree.SubElement(
                root, "surfaceForm", name=text[start:end], offset=str(units[start])
            )
        sent = ElementTree.tostring(root, encoding="unicode")
        return self._post("/disambiguate", text, sent, "application/json")


_Found = tuple[object, object, object]


def _xml_safe(text: str) -> str:
    """Spaces for what an XML attribute cannot hold or would change, so that no offset moves."""
    return _NOT_XML.sub(" ", text)


def _read_spots(reply: str) -> list[_Found]:
    try:
        root = ElementTree.fromstring(reply)
    except ElementTree.ParseError as error:
        raise DataError(f"the reply is not XML: {error}") from None
    if root.tag != "annotation":
        raise DataError(f"the reply is <{root.tag}>, not an <annotation>")
    return [(form.get("name"), form.get("offset"), None) for form in root.iter("surfaceForm")]


def _read_resources(reply: str) -> list[_Found]:
    try:
        record = json.loads(reply)
        if "error" in record:
            raise DataError(f"the reply is an error: {record['error']!r:.100}")
        resources = record.get("Resources") or []
        resources = [resources] if isinstance(resources, dict) else resources
        return [(one["@surfaceForm"], one["@offset"], one["@URI"]) for one in resources]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise DataError(f"the reply is not Spotlight's JSON: {reply!r:.100}") from None


def _located(found: list[_Found], text: str) -> list[Mention]:
    """Spotlight's offsets count UTF-16 units; ours count characters."""
    positions = utf16_positions(text)
    mentions = []
    for name, offset, entity in found:
        start = positions.get(int(str(offset))) if str(offset).isdecimal() else None
        if start is None or name in (None, "") or not text.startswith(str(name), start):
            raise DataError(f"the reply puts {name!r:.60} at {offset!r:.20}, where it is not")
        mentions.append(Mention(start, start + len(str(name)), str(entity) if entity else None))
    return mentions
