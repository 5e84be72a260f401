"""The server in a process of its own, and pygls's client."""

import asyncio
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams
from pygls.lsp.client import LanguageClient

from tests.language.mutations import any_texts

TEXT = """\
# symmetric: Friend
# name: spread
2: Friend(A, B) & Smokes(A) -> Smokes(B) ^2
1: Likes(A, '😀 Smokes(') -> !smokes(A)  # Smokes(A)
"""


class Editor:
    """One open file. Each call waits for its answer."""

    def __init__(self):
        self.loop, self.client = asyncio.new_event_loop(), LanguageClient("tests", "1")
        self.published = asyncio.Queue()
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self.published.put_nowait(params.diagnostics)
        )
        self.wait(self.client.start_io(sys.executable, "-m", "psllite", "lsp", "--stdio"))
        self.wait(self.client.initialize_async(types.InitializeParams(types.ClientCapabilities())))
        self.client.initialized(types.InitializedParams())

    def wait(self, work):
        return self.loop.run_until_complete(asyncio.wait_for(work, 200))

    def open(self, text, uri="untitled:m.psl"):
        self.file = types.TextDocumentIdentifier(uri)
        item = types.TextDocumentItem(uri, "psl", 1, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return self.wait(self.published.get())

    def type(self, text):
        change = types.TextDocumentContentChangeWholeDocument(text)
        file = types.VersionedTextDocumentIdentifier(2, self.file.uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(file, [change]))
        return self.wait(self.published.get())

    def ask(self, method, params, *position, **more):
        more |= {"position": types.Position(*position)} if position else {}
        send = getattr(self.client, f"text_document_{method}_async")
        return self.wait(send(params(text_document=self.file, **more)))

    def hover(self, *position):
        found = self.ask("hover", types.HoverParams, *position)
        return found and found.contents.value

    def complete(self, *position):
        return [item.label for item in self.ask("completion", types.CompletionParams, *position)]

    def references(self, *position):
        context = types.ReferenceContext(include_declaration=True)
        found = self.ask("references", types.ReferenceParams, *position, context=context)
        return [(one.range.start.line, one.range.start.character) for one in found]

    def rename(self, name, *position):
        edit = self.ask("rename", types.RenameParams, *position, new_name=name)
        return edit and edit.changes[self.file.uri]

    def outline(self):
        return [symbol.name for symbol in self.ask("document_symbol", types.DocumentSymbolParams)]

    def format(self):
        options = types.FormattingOptions(4, insert_spaces=True)
        return self.ask("formatting", types.DocumentFormattingParams, options=options)


def applied(text, edits):
    """Columns count UTF-16 units."""
    data, lines = text.encode("utf-16-le"), text.encode().splitlines(keepends=True)

    def offset(position):
        before = b"".join(lines[: position.line]).decode()
        return len(before.encode("utf-16-le")) + 2 * position.character

    for edit in reversed(edits):
        start, end = offset(edit.range.start), offset(edit.range.end)
        data = data[:start] + edit.new_text.encode("utf-16-le") + data[end:]
    return data.decode("utf-16-le")


@pytest.fixture(scope="module")
def editor():
    editor = Editor()
    yield editor
    editor.wait(editor.client.shutdown_async(None))
    editor.client.exit(None)
    editor.wait(editor.client.stop())
    editor.loop.close()


def test_diagnostics_follow_the_typing(editor):
    assert list(editor.open(TEXT)) == []
    typed = "1: A('😀') -> B(Who)\r\n# name: cut\r\n1: A(X) ->\r\n1: A(X) & C(Y) -> B(X)"
    unbound, cut, crossed = editor.type(typed)
    assert unbound.range == types.Range(types.Position(0, 16), types.Position(0, 19))
    assert (cut.range.start, cut.severity) == (types.Position(2, 10), 1)
    assert cut.message.startswith("in rule cut: the rule stops after ->")
    assert (crossed.code, crossed.severity) == ("cross-product", 2)
    assert list(editor.type(TEXT)) == []


def test_predicates_are_completed_in_a_half_typed_rule(editor):
    editor.open(TEXT + "1: Tall(A) & Fr")
    assert editor.complete(4, 15) == ["Friend", "Likes", "Smokes", "Tall"]


@pytest.mark.parametrize("text", [TEXT, TEXT.replace("\n", "\r\n")])
def test_references_and_renaming_pass_over_constants_and_remarks(editor, text):
    editor.open(text)
    assert editor.references(3, 31) == [(2, 18), (2, 31), (3, 30)]
    assert editor.references(2, 0) == []
    renamed = text.replace("& Smokes(A) -> Smokes", "& Puffs(A) -> Puffs").replace(
        "smokes", "Puffs"
    )
    assert applied(text, editor.rename("Puffs", 2, 20)) == renamed
    assert applied(text, editor.rename("Pal", 2, 3)) == text.replace("Friend", "Pal")
    for name, reason in {"likes": "already a predicate", "A(X) | B": "ASCII"}.items():
        with pytest.raises(JsonRpcInvalidParams, match=reason):
            editor.rename(name, 2, 3)


def test_outline_and_formatting(editor):
    editor.open(TEXT)
    assert editor.outline() == ["spread", "1.0: Likes(A, '😀 Smokes(') -> !smokes(A)"]
    assert applied(TEXT, editor.format()) == TEXT.replace("2:", "2.0:").replace("1:", "1.0:")
    editor.type("1: A(")
    assert editor.format() is None


@pytest.mark.parametrize("beside", ["data", "m.data", "m.json"])
def test_hover_counts_the_unsaved_rule_on_the_data_beside_the_file(editor, tmp_path, beside):
    folder = tmp_path / ("data" if beside == "data" else "tables")
    folder.mkdir()
    (folder / "pipe_obs.tsv").write_text("a\tb\nb\tc\na\tc\n")
    (folder / "wet_targets.tsv").write_text("a\nb\nc\n")
    pipe, wet = "tables/pipe_obs.tsv", "tables/wet_targets.tsv"
    texts = {
        "m.data": "predicates: {Pipe/2: closed, Wet/1: open}\n"
        f"observations: {{Pipe: {pipe}}}\ntargets: {{Wet: {wet}}}",
        "m.json": f'{{"rules": "m.psl", "predicates": {{"Pipe/2": {{"observations": ["{pipe}"]}},'
        f'"Wet/1": {{"targets": ["{wet}"]}}}}}}',
    }
    if beside in texts:
        (tmp_path / beside).write_text(texts[beside])
    rule = "2: Pipe('a', B) & Wet('a') -> Wet(B) ^2"
    editor.open(f"# why\n{rule}\n1: !Wet(A)", (tmp_path / "m.psl").as_uri())
    assert editor.hover(0, 2) is None
    assert [line.strip() for line in editor.hover(1, 5).splitlines()] == [
        "d = max(0, Pipe('a', B) + Wet('a') - Wet(B) - 1)",
        "cost = 2.0 * d^2",
        "",
        f"2 ground rules on {beside}",
    ]
    editor.type(f"{rule}\nWet(+A) <= 1 . {{A: Wet(A)}}")
    assert "a filter cannot use Wet" in editor.hover(1, 5)


@settings(max_examples=15)
@given(any_texts, st.tuples(st.integers(0, 2), st.integers(0, 40)))
def test_any_text_is_answered(editor, text, position):
    lines = len(text.encode().splitlines()) + 1
    assert all(one.range.end.line < lines for one in editor.open(text))
    assert all(name in text for name in editor.complete(*position))
    assert len(editor.rename("Renamed", *position) or ()) == len(editor.references(*position))
    assert not editor.hover(*position) or editor.outline()
    editor.type(applied(text, editor.format() or []))
    assert not editor.format()
