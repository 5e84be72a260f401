"""The Language Server Protocol's requests, answered from a `Document`."""

import asyncio
import re
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from psllite._util.display import clip
from psllite.editor.document import Document, Span, Use
from psllite.editor.hover import data_beside, describe_count, formulas
from psllite.errors import PSLError, Severity
from psllite.language.formatting import format_text
from psllite.language.notation import NAME

_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
}
_read = lru_cache(maxsize=8)(Document)
_Cursor = (
    types.HoverParams
    | types.CompletionParams
    | types.ReferenceParams
    | types.PrepareRenameParams
    | types.RenameParams
)


class _Server(LanguageServer):
    data: Path | None = None


class _File:
    """An open file, between the client's positions and the document's offsets."""

    def __init__(self, server: _Server, uri: str) -> None:
        held = server.workspace.get_text_document(uri)
        self.uri, self.version = uri, held.version
        self.document = _read(held.source, held.filename or "<rules>")
        self._units = held.position_codec.client_num_units

    def offset(self, position: types.Position) -> int:
        offset, end = self.document.line(position.line)
        units = 0
        while offset < end and units < position.character:
            units += self._units(self.document.text[offset])
            offset += 1
        return offset

    def range(self, span: Span) -> types.Range:
        return types.Range(*map(self._position, span))

    def _position(self, offset: int) -> types.Position:
        line = self.document.line_of(offset)
        before = self.document.text[self.document.line_starts[line] : offset]
        return types.Position(line, len(before) if before.isascii() else self._units(before))


def _use_at(server: _Server, params: _Cursor) -> tuple[_File, Use | None]:
    file = _File(server, params.text_document.uri)
    return file, file.document.use_at(file.offset(params.position))


def publish(
    ls: _Server, params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams
) -> None:
    file = _File(ls, params.text_document.uri)
    found = [
        types.Diagnostic(
            file.range(file.document.word_at(diagnostic.place)),
            f"in rule {diagnostic.place.rule}: {diagnostic.message}"
            if diagnostic.place and diagnostic.place.rule
            else diagnostic.message,
            severity=_SEVERITIES[diagnostic.severity],
            code=diagnostic.code,
            source="psllite",
        )
        for diagnostic in file.document.diagnostics
    ]
    ls.text_document_publish_diagnostics(
        types.PublishDiagnosticsParams(file.uri, found, version=file.version)
    )


def close(ls: _Server, params: types.DidCloseTextDocumentParams) -> None:
    ls.text_document_publish_diagnostics(
        types.PublishDiagnosticsParams(params.text_document.uri, [])
    )


def complete(ls: _Server, params: types.CompletionParams) -> list[types.CompletionItem]:
    document = _File(ls, params.text_document.uri).document
    return [
        types.CompletionItem(name, kind=types.CompletionItemKind.Function, detail=atom)
        for name, atom in document.predicates().items()
    ]


def references(ls: _Server, params: types.ReferenceParams) -> list[types.Location]:
    file, use = _use_at(ls, params)
    uses = file.document.uses_of(use.name) if use else []
    return [types.Location(file.uri, file.range(mention.span)) for mention in uses]


def prepare_rename(ls: _Server, params: types.PrepareRenameParams) -> types.Range | None:
    file, use = _use_at(ls, params)
    return file.range(use.span) if use else None


def rename(ls: _Server, params: types.RenameParams) -> types.WorkspaceEdit | None:
    (file, use), name = _use_at(ls, params), params.new_name
    if use is None:
        return None
    if not re.fullmatch(NAME, name):
        raise JsonRpcInvalidParams("a name is an ASCII letter, then letters, digits and _")
    if name.upper() != use.name.upper() and file.document.uses_of(name):
        raise JsonRpcInvalidParams(f"{name} is already a predicate, and the two would become one")
    edits = [
        types.TextEdit(file.range(mention.span), name)
        for mention in file.document.uses_of(use.name)
    ]
    return types.WorkspaceEdit(changes={file.uri: edits})


def outline(ls: _Server, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    file = _File(ls, params.text_document.uri)
    return [
        types.DocumentSymbol(
            name=rule.name or clip(rule, 100),
            detail=clip(rule, 100) if rule.name else None,
            kind=types.SymbolKind.Function,
            range=file.range(span),
            selection_range=file.range(span),
        )
        for rule, span in file.document.spans()
    ]


def reformat(ls: _Server, params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
    file = _File(ls, params.text_document.uri)
    text = file.document.text
    try:
        formatted = format_text(text)
    except PSLError:
        return None
    return [] if formatted == text else [types.TextEdit(file.range((0, len(text))), formatted)]


async def hover(ls: _Server, params: types.HoverParams) -> types.Hover | None:
    file = _File(ls, params.text_document.uri)
    found, program = file.document.rule_at(file.offset(params.position)), file.document.program
    if found is None:
        return None
    rule, span = found
    lines = [f"rule {rule.name}", *formulas(rule)] if rule.name else formulas(rule)
    path = to_fs_path(file.uri)
    if path and program and (data := ls.data or data_beside(Path(path))):
        if any(rule._origin is used._origin for used in program.rules):
            lines += "", await asyncio.to_thread(describe_count, rule, program, Path(path), data)
        else:
            lines += "", "This rule is skipped."
    # An indented block stays text, whatever a constant holds.
    block = "\n".join(f"    {line}" for line in "\n".join(lines).splitlines())
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, block), file.range(span))


def language_server(data: Path | None = None) -> LanguageServer:
    """``data`` is used for every file, in place of what lies beside it."""
    # Whole texts, as pygls would apply a partial change wrongly after a form feed or U+2028.
    whole = types.TextDocumentSyncKind.Full
    server = _Server("psllite", version("psllite"), text_document_sync_kind=whole)
    server.data = data
    answers: dict[str, Any] = {
        types.TEXT_DOCUMENT_DID_OPEN: publish,
        types.TEXT_DOCUMENT_DID_CHANGE: publish,
        types.TEXT_DOCUMENT_DID_CLOSE: close,
        types.TEXT_DOCUMENT_COMPLETION: complete,
        types.TEXT_DOCUMENT_REFERENCES: references,
        types.TEXT_DOCUMENT_PREPARE_RENAME: prepare_rename,
        types.TEXT_DOCUMENT_RENAME: rename,
        types.TEXT_DOCUMENT_DOCUMENT_SYMBOL: outline,
        types.TEXT_DOCUMENT_FORMATTING: reformat,
        types.TEXT_DOCUMENT_HOVER: hover,
    }
    for method, answer in answers.items():
        server.feature(method)(answer)
    return server
