"""The protocols of linking services: NIF as in the GERBIL benchmark, and DBpedia Spotlight's."""

import json
import re
from collections.abc import Iterable
from functools import partial
from os import PathLike
from urllib.parse import parse_qsl, urlencode, urlsplit
from xml.etree import ElementTree

from psllite._util.checks import check_range, checked_keywords
from psllite.errors import DataError
from psllite.experts.linking.documents import Mention, Span
from psllite.experts.linking.nif import format_nif, parse_nif, utf16_positions
from psllite.experts.linking.transport import Reader, Service

_TURTLE = {"Content-Type": "application/x-turtle; charset=utf-8", "Accept": "application/x-turtle"}
_FORM = {"Content-Type": "application/x-www-form-urlencoded; charset=utf-8"}
_PARAMETERS = ("confidence", "support", "types", "sparql", "policy", "spotter", "disambiguator")
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class NifService(Service):
    """A service that takes a NIF document and returns it with phrases.

    A call that brings no whole reply in ``timeout`` seconds, or a server's error, is tried up to
    ``retries`` more times. Replies are kept in the folder ``cache``, and with ``replay`` nothing
    else is used.
    """

    def _find(self, text: str) -> Iterable[Mention]:
        return self._disambiguate(text, [])

    def _disambiguate(self, text: str, spans: list[Span]) -> Iterable[Mention]:
        def read(reply: str) -> list[Mention]:
            for document in parse_nif(reply, "the reply"):
                if document.text == text:
                    return list(document.gold or ())
            raise DataError("the reply does not hold the text that was sent")

        return self._post("", format_nif(text, sorted(spans)), _TURTLE, read)


class Spotlight(Service):
    """DBpedia Spotlight's spotter and disambiguator, with the options of `NifService`.

    ``url`` is what comes before ``/spot``, such as ``http://localhost:2222/rest``. An address with
    no path gets ``/rest``. ``confidence`` is the score from 0 to 1 below which Spotlight keeps a
    link back; by default the server chooses.
    """

    @checked_keywords
    def __init__(
        self,
        url: str,
        *,
        timeout: float = 30.0,
        retries: int = 2,
        cache: str | PathLike[str] | None = None,
        replay: bool = False,
        confidence: float | None = None,
    ) -> None:
        super().__init__(url, timeout=timeout, retries=retries, cache=cache, replay=replay)
        # Spotlight reads a POST's parameters from the form, and ignores those of the address.
        query = parse_qsl(urlsplit(url).query)
        self._parameters = {name: value for name, value in query if name in _PARAMETERS}
        if confidence is not None:
            check_range("confidence", confidence, 0, 1)
            self._parameters["confidence"] = str(float(confidence))

    def _ask(self, endpoint: str, sent: str, accept: str, read: Reader) -> list[Mention]:
        path = endpoint if self._parts.path.strip("/") else f"/rest{endpoint}"
        body = urlencode({"text": sent, **self._parameters})
        return self._post(path, body, {**_FORM, "Accept": accept}, read)

    def _find(self, text: str) -> Iterable[Mention]:
        text = _xml_safe(text)
        return self._ask("/spot", text, "text/xml", partial(_read_spots, text))

    def _disambiguate(self, text: str, spans: list[Span]) -> Iterable[Mention]:
        text = _xml_safe(text)
        units = {index: unit for unit, index in utf16_positions(text).items()}
        root = ElementTree.Element("annotation", text=text)
        for start, end in sorted(spans):
            ElementTree.SubElement(
                root, "surfaceForm", name=text[start:end], offset=str(units[start])
            )
        sent = ElementTree.tostring(root, encoding="unicode")
        return self._ask("/disambiguate", sent, "application/json", partial(_read_links, text))


def _xml_safe(text: str) -> str:
    """Spaces for what an XML attribute cannot hold or would change, so that no offset moves."""
    return _NOT_XML.sub(" ", text)


def _read_spots(text: str, reply: str) -> list[Mention]:
    try:
        root = ElementTree.fromstring(reply)
    except ElementTree.ParseError as error:
        raise DataError(f"the reply is not XML: {error}") from None
    if root.tag != "annotation":
        raise DataError(f"the reply is <{root.tag}>, not an <annotation>")
    forms = root.iter("surfaceForm")
    return _located([(form.get("name"), form.get("offset"), None) for form in forms], text)


def _read_links(text: str, reply: str) -> list[Mention]:
    try:
        record = json.loads(reply)
        if "error" in record:
            raise DataError(f"the reply is an error: {record['error']!r:.100}")
        resources = record.get("Resources") or []
        resources = [resources] if isinstance(resources, dict) else resources
        found = [(one["@surfaceForm"], one["@offset"], one["@URI"]) for one in resources]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise DataError(f"the reply is not Spotlight's JSON: {reply!r:.100}") from None
    return _located(found, text)


def _located(found: Iterable[tuple[object, object, object]], text: str) -> list[Mention]:
    """From (name, offset, entity). Spotlight counts UTF-16 units, and we count characters."""
    positions = utf16_positions(text)
    mentions = []
    for name, offset, entity in found:
        start = positions.get(int(str(offset))) if str(offset).isdecimal() else None
        found_at = None if start is None or not name else _as_written(str(name)).match(text, start)
        if not found_at or not found_at[1]:
            raise DataError(f"the reply puts {name!r:.60} at {offset!r:.20}, where it is not")
        mentions.append(Mention(*found_at.span(1), str(entity) if entity else None))
    return mentions


def _as_written(name: str) -> re.Pattern[str]:
    """Spotlight straightens apostrophes, and tidies spaces and underscores into single spaces."""
    words = (re.sub("['’]", "['’]", re.escape(word)) for word in re.findall(r"[^\s_]+", name))
    spaced = r"[\s_]+".join(words)
    return re.compile(rf"[\s_]*?({re.escape(name)}|{spaced})")
