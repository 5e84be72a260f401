"""Linking services on loopback, written from the protocols and not with the product's code."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import rdflib

NIF = rdflib.Namespace("http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#")
ITS = rdflib.Namespace("http://www.w3.org/2005/11/its/rdf#")
KNOWN = ("Paris", "Zürich", "NASA")


def address(name):
    return f"http://example.org/{name}"


def units(text):
    return len(text.encode("utf-16-le")) // 2


@contextmanager
def serve(answer):
    """`answer(path, body)` returns text, a status, (status, headers, text), or an iterator."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            requests.append((self.path, self.headers, body))
            reply = answer(self.path, body)
            if isinstance(reply, int):
                reply = reply, {}, ""
            status, headers, text = reply if isinstance(reply, tuple) else (200, {}, reply)
            with suppress(OSError):
                self.send_response_only(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                for chunk in [text] if isinstance(text, str) else text:
                    self.wfile.write(chunk.encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}", requests
    finally:
        server.shutdown()
        server.server_close()


def nif(path, body, count=len):
    graph = rdflib.Graph().parse(data=body, format="turtle")
    ((context, text),) = graph.subject_objects(NIF.isString)
    asked = list(graph.subject_objects(NIF.anchorOf))
    for phrase, name in asked:
        if str(name) in KNOWN:
            graph.add((phrase, ITS.taIdentRef, rdflib.URIRef(address(name))))
    for name in () if asked else KNOWN:
        if name in text:
            phrase, start = rdflib.BNode(), count(text[: text.index(name)])
            graph.add((phrase, NIF.beginIndex, rdflib.Literal(start)))
            graph.add((phrase, NIF.endIndex, rdflib.Literal(start + len(name))))
            graph.add((phrase, NIF.anchorOf, rdflib.Literal(name)))
            graph.add((phrase, NIF.referenceContext, context))
            graph.add((phrase, ITS.taIdentRef, rdflib.URIRef(address(name))))
    return graph.serialize(format="turtle")


def spotlight(path, body):
    (text,) = parse_qs(body)["text"]
    if path == "/rest/spot":
        forms = "".join(
            f'<surfaceForm name="{name}" offset="{units(text[: text.index(name)])}"/>'
            for name in KNOWN
            if name in text
        )
        return f'<?xml version="1.0"?><annotation text={quoteattr(text)}>{forms}</annotation>'
    if path != "/rest/disambiguate":
        return 404
    root = ElementTree.fromstring(text)
    java = root.get("text").encode("utf-16-le")
    resources = [
        {"@URI": address(name), "@surfaceForm": name, "@offset": offset}
        for name, offset in ((form.get("name"), form.get("offset")) for form in root)
        if name in KNOWN and java.startswith(name.encode("utf-16-le"), 2 * int(offset))
    ]
    return json.dumps(
        {"@text": root.get("text"), **({"Resources": resources} if resources else {})}
    )
