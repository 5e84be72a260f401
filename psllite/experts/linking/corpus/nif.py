"""The NLP Interchange Format (NIF 2.0) in Turtle, as corpora and web services use it."""

import logging
import re
from collections.abc import Iterable
from typing import Any

from psllite._util.extras import import_extra
from psllite.errors import DataError
from psllite.experts.linking.corpus.documents import Document, Mention, Span

_NIF = "http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#"
_ITS = "http://www.w3.org/2005/11/its/rdf#"
_REQUEST = "http://example.org/document"
_STRUCTURE = ("Context", "Sentence", "Paragraph", "Title", "Word")
# The addresses with which the N3 corpora and GERBIL say that there is no entity.
_NO_ENTITY = re.compile(r"https?://(aksw\.org/(notInWiki|unknown_entity)|[^/]+/notInWiki)/")


def _rdflib() -> Any:
    return import_extra("rdflib", "linking", "NIF")


def parse_nif(turtle: str, source: str) -> list[Document]:
    """A document for each context, with its phrases as gold, in the natural order of the ids."""
    rdflib = _rdflib()
    nif = rdflib.Namespace(_NIF)
    graph = _graph(turtle, source)
    texts: dict[Any, str] = {}
    for context, text in graph.subject_objects(nif.isString):
        if texts.setdefault(context, str(text)) != str(text):
            raise DataError(f"{source}: document {str(context)!r} has two different texts")
    mentions: dict[Any, list[Mention]] = {context: [] for context in texts}
    linked = set(graph.subjects(rdflib.URIRef(_ITS + "taIdentRef")))
    for phrase in sorted(linked | set(graph.subjects(nif.referenceContext))):
        structure = any((phrase, rdflib.RDF.type, nif[kind]) in graph for kind in _STRUCTURE)
        spelt_out = (phrase, rdflib.RDF.type, nif.Phrase) in graph
        if phrase not in linked and not spelt_out and (structure or phrase in texts):
            continue
        context = graph.value(phrase, nif.referenceContext, default=phrase)
        if context not in texts:
            raise DataError(
                f"{source}: the phrase <{phrase}> has no nif:referenceContext with a text"
                + ("" if context == phrase else f"; it names the document {str(context)!r}")
            )
        place = f"{source}: document {str(context)!r}, phrase <{phrase}>"
        mentions[context].append(_mention(graph, phrase, texts[context], place))
    try:
        return [
            Document(str(context), texts[context], tuple(mentions[context]))
            for context in sorted(texts, key=_natural)
        ]
    except DataError as error:
        raise DataError(f"{source}: {error}") from None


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


def _mention(graph: Any, phrase: Any, text: str, place: str) -> Mention:
    term = _rdflib().URIRef
    offsets = [graph.value(phrase, term(_NIF + name)) for name in ("beginIndex", "endIndex")]
    try:
        start, end = (int(str(offset)) for offset in offsets)
    except ValueError:
        raise DataError(
            f"{place}: nif:beginIndex and nif:endIndex must be whole numbers, "
            f"not {offsets[0]} and {offsets[1]}"
        ) from None
    anchor = graph.value(phrase, term(_NIF + "anchorOf"))
    if anchor is not None and text[start:end] != str(anchor):
        # NIF counts characters, but tools written in Java often count UTF-16 units.
        units = utf16_positions(text)
        if start not in units or end not in units or text[units[start] : units[end]] != str(anchor):
            raise DataError(
                f"{place}: its nif:anchorOf is {str(anchor)!r:.60}, "
                f"but the text at {start} to {end} is {text[start:end]!r:.60}"
            )
        start, end = units[start], units[end]
    entities = map(str, graph.objects(phrase, term(_ITS + "taIdentRef")))
    # Several addresses on one phrase name the same entity.
    entity = min((name for name in entities if not _NO_ENTITY.match(name)), default=None)
    return Mention(start, end, entity)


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
