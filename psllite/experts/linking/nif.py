"""The NLP Interchange Format (NIF 2.0 and 2.1) in Turtle, as corpora and web services use it."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from psllite._util.diagnostics import warn
from psllite._util.extras import import_extra
from psllite.errors import DataError, Location
from psllite.experts.linking.documents import Document, Mention, Span, fits_words
from psllite.tables.cells import parse_number

_NIF = "http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#"
_ITS = "http://www.w3.org/2005/11/its/rdf#"
_REQUEST = "http://example.org/document"
_SAME_AS = "http://www.w3.org/2002/07/owl#sameAs"
_UNITS = (f"{_NIF}annotationUnit", f"{_NIF}annotation")
_CONFIDENCES = (f"{_ITS}taConfidence", f"{_NIF}taIdentConf", f"{_NIF}confidence")
# Classes of strings: those that are mentions, those that say nothing, and those that are parts of
# a text, on which a link is a topic.
_MENTIONS = {"Phrase", "EntityOccurrence"}
_PLAIN = {"String", "RFC5147String", "OffsetBasedString", "CString", "CStringInst", "Annotation"}
_PARTS = {"Context", "Chapter", "Section", "Page", "Paragraph", "Sentence"}
# The ways in which corpora and GERBIL say that there is no entity.
_NO_ENTITY = re.compile(
    r"/(notInWiki|unknown_entity)/|(^|[/#:])(NIL_?\d*|\*null\*|--NME--)$|rdf-syntax-ns#nil$|^\s*$"
)
_OFFSETS = re.compile(r"(?:char=|offset_)(\d+)[,_](\d+)")


def _rdflib() -> Any:
    return import_extra("rdflib", "linking", "NIF")


def parse_nif(turtle: str, source: str) -> list[Document]:
    """A document for each context, with its phrases as gold, in the natural order of the ids."""
    graph = _Graph(_graph(turtle, source))
    texts = _texts(graph, source)
    mentions: dict[Any, list[Mention]] = {context: [] for context in texts}
    aliases: dict[Any, dict[str, str]] = {context: {} for context in texts}
    misplaced, phrases = [], _phrases(graph, texts)
    for phrase in phrases:
        context = graph.value(phrase, f"{_NIF}referenceContext", phrase)
        if context not in texts:
            raise DataError(
                f"{source}: the phrase <{phrase}> has no nif:referenceContext with a text"
                + ("" if context == phrase else f"; it names the document {str(context)!r}")
            )
        place, text = f"document {str(context)!r}, phrase <{phrase}>", texts[context]
        start, end = _offsets(graph, phrase, f"{source}: {place}")
        anchor = graph.value(phrase, f"{_NIF}anchorOf")
        span = (start, end) if anchor is None else _anchored(text, start, end, str(anchor))
        if span is None:
            misplaced.append(
                f"{place}: its nif:anchorOf is {str(anchor)!r:.60}, "
                f"but the text at {start} to {end} is {text[start:end]!r:.60}"
            )
            if (span := _mended(text, start, end, str(anchor))) is None:
                raise DataError(f"{source}: {misplaced[-1]}")
        names = _addresses(graph, phrase)
        mentions[context].append(Mention(*span, names[0] if names else None))
        _merge(aliases[context], names)
    _report(misplaced, sum(bool(graph.values(one, f"{_NIF}anchorOf")) for one in phrases), source)
    try:
        return [
            Document(str(one), texts[one], tuple(mentions[one]), aliases=aliases[one])
            for one in sorted(texts, key=_natural)
        ]
    except DataError as error:
        raise DataError(f"{source}: {error}") from None


class _Graph:
    """Triples by the text of their property."""

    def __init__(self, triples: Iterable[tuple[Any, Any, Any]]) -> None:
        self.objects: dict[str, dict[Any, list[Any]]] = defaultdict(dict)
        self.same: dict[str, list[str]] = defaultdict(list)
        for subject, name, value in triples:
            self.objects[str(name)].setdefault(subject, []).append(value)
            if str(name) == _SAME_AS:
                self.same[str(subject)].append(str(value))
                self.same[str(value)].append(str(subject))

    def values(self, node: Any, *names: str) -> list[Any]:
        return [value for name in names for value in self.objects[name].get(node, ())]

    def value(self, node: Any, name: str, default: Any = None) -> Any:
        return min(self.values(node, name), key=str, default=default)

    def targets(self, *names: str) -> set[Any]:
        return {one for name in names for values in self.objects[name].values() for one in values}

    def classes(self, node: Any) -> set[str]:
        kinds = map(str, self.values(node, str(_rdflib().RDF.type)))
        return {kind.removeprefix(_NIF) for kind in kinds if kind.startswith(_NIF)}


def _texts(graph: _Graph, source: str) -> dict[Any, str]:
    """Each context's text. A string inside another may have nif:isString too, and is none."""
    contexts, texts = graph.targets(f"{_NIF}referenceContext"), {}
    for node in {*graph.objects[f"{_NIF}isString"], *graph.objects[f"{_NIF}anchorOf"]}:
        given = graph.values(node, f"{_NIF}isString")
        if node in contexts or "Context" in graph.classes(node):
            given = given or graph.values(node, f"{_NIF}anchorOf")
        elif graph.values(node, f"{_NIF}referenceContext"):
            continue
        if len(set(map(str, given))) > 1:
            raise DataError(f"{source}: document {str(node)!r} has two different texts")
        if given:
            texts[node] = str(given[0])
    return texts


def _phrases(graph: _Graph, texts: dict[Any, str]) -> list[Any]:
    """The strings that are mentions: not the text's structure, its topics or annotation units."""
    attached = graph.targets(*_UNITS, f"{_NIF}topic")
    marks = (f"{_NIF}referenceContext", f"{_ITS}taIdentRef", *_UNITS)
    phrases = []
    for node in sorted({node for name in marks for node in graph.objects[name]}, key=str):
        classes = graph.classes(node)
        if node in attached and not graph.values(node, f"{_NIF}beginIndex"):
            continue
        if classes & _MENTIONS:
            phrases.append(node)
        elif _links(graph, node):
            # A name that is the whole text has its context's address.
            whole = all(graph.values(node, _NIF + name) for name in ("isString", "anchorOf"))
            if whole or not (classes & _PARTS or node in texts):
                phrases.append(node)
        elif node not in texts and classes <= _PLAIN and node not in attached:
            phrases.append(node)
    return phrases


def _links(graph: _Graph, phrase: Any) -> list[Any]:
    """A phrase's own links, or else those of its most confident annotation units."""
    link = f"{_ITS}taIdentRef"
    if own := graph.values(phrase, link):
        return own

    def confidence(unit: Any) -> float:
        numbers = [parse_number(str(value)) for value in graph.values(unit, *_CONFIDENCES)]
        return max((number for number in numbers if number >= 0), default=0.0)

    units = [unit for unit in graph.values(phrase, *_UNITS) if graph.values(unit, link)]
    best = max(map(confidence, units), default=0.0)
    return [one for unit in units if confidence(unit) == best for one in graph.values(unit, link)]


def _addresses(graph: _Graph, phrase: Any) -> list[str]:
    """The names of a phrase's entity: those given first, then what owl:sameAs leads to."""
    links = _links(graph, phrase)
    names = sorted(set(map(str, links)))
    for name in names:  # the list grows, until nothing new is reached
        names.extend(sorted(set(graph.same.get(name, ())).difference(names)))
    blank = {str(one) for one in links if isinstance(one, _rdflib().BNode)}
    return [name for name in names if name not in blank and not _NO_ENTITY.search(name)]


def _merge(aliases: dict[str, str], names: list[str]) -> None:
    """Make these names, and all that any of them is known by, stand for one entity."""
    known = [aliases.get(name, name) for name in names]
    if len(set(known)) > 1:
        joined = [name for name, entity in aliases.items() if entity in known]
        aliases.update(dict.fromkeys([*names, *known, *joined], known[0]))


def _report(misplaced: list[str], anchored: int, source: str) -> None:
    """A few wrong anchors are typing errors. Most being wrong means that the offsets are."""
    if 2 * len(misplaced) > anchored:
        raise DataError(f"{source}: {misplaced[0]}")
    if misplaced:
        count = f"{len(misplaced):,} of {anchored:,} phrases mended"
        warn("wrong-anchor", f"{count}: {'; '.join(misplaced[:3])}", Location(source))


def _graph(turtle: str, source: str) -> Any:
    graph = _rdflib().Graph()
    # rdflib logs a traceback for each ill-typed literal; offsets are checked here instead.
    logger = logging.getLogger("rdflib.term")
    quiet = logging.Filter("nothing")
    logger.addFilter(quiet)
    try:
        return graph.parse(data=turtle, format="turtle", publicID=_REQUEST)
    except Exception as error:  # rdflib's parser also fails with IndexError and AssertionError
        cause = " ".join(str(error).split())[:200]
        raise DataError(f"{source}: not valid Turtle: {cause}") from None
    finally:
        logger.removeFilter(quiet)


def _offsets(graph: _Graph, phrase: Any, place: str) -> Span:
    offsets = [graph.value(phrase, _NIF + name) for name in ("beginIndex", "endIndex")]
    if offsets == [None, None] and (in_address := _OFFSETS.search(str(phrase))):
        offsets = list(in_address.groups())
    try:
        return int(str(offsets[0])), int(str(offsets[1]))
    except ValueError:
        raise DataError(
            f"{place}: nif:beginIndex and nif:endIndex must be whole numbers, "
            f"not {offsets[0]} and {offsets[1]}"
        ) from None


def _anchored(text: str, start: int, end: int, anchor: str) -> Span | None:
    """NIF counts characters, but tools written in Java often count UTF-16 units."""
    if text[start:end] == anchor:
        return start, end
    units = utf16_positions(text)
    if start in units and end in units and text[units[start] : units[end]] == anchor:
        return units[start], units[end]
    return None


def _mended(text: str, start: int, end: int, anchor: str) -> Span | None:
    """Where the anchor overlaps the offsets, they have slipped. If they are whole words, it has."""
    near = text.find(anchor, max(start - len(anchor) + 1, 0), end + len(anchor) - 1)
    if anchor and near >= 0:
        return near, near + len(anchor)
    in_text = 0 <= start < end <= len(text)
    return (start, end) if in_text and fits_words(Mention(start, end), text) else None


def _natural(name: str) -> list[tuple[int, str]]:
    parts = re.split(r"([0-9]+)", str(name))
    return [(len(part) if index % 2 else 0, part) for index, part in enumerate(parts)]


def utf16_positions(text: str) -> dict[int, int]:
    """From each offset in UTF-16 units that lies between characters, to the character offset."""
    positions, units = {0: 0}, 0
    for index, character in enumerate(text, 1):
        units += 2 if character > "\uffff" else 1
        positions[units] = index
    return positions


def format_nif(text: str, spans: Iterable[Span] = ()) -> str:
    """One context with a phrase for each span, as a NIF service is asked."""
    rdflib = _rdflib()
    nif = rdflib.Namespace(_NIF)
    graph = rdflib.Graph()
    graph.bind("nif", nif)

    def add(node: Any, kind: str, start: int, end: int) -> None:
        for name in ("String", "RFC5147String", kind):
            graph.add((node, rdflib.RDF.type, nif[name]))
        for name, offset in (("beginIndex", start), ("endIndex", end)):
            literal = rdflib.Literal(offset, datatype=rdflib.XSD.nonNegativeInteger)
            graph.add((node, nif[name], literal))

    context = rdflib.URIRef(f"{_REQUEST}#char=0,{len(text)}")
    add(context, "Context", 0, len(text))
    graph.add((context, nif.isString, rdflib.Literal(text)))
    for start, end in spans:
        phrase = rdflib.URIRef(f"{_REQUEST}#char={start},{end}")
        add(phrase, "Phrase", start, end)
        graph.add((phrase, nif.anchorOf, rdflib.Literal(text[start:end])))
        graph.add((phrase, nif.referenceContext, context))
    return str(graph.serialize(format="turtle"))
