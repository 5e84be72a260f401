import html
import json
import re
from pathlib import Path

from hypothesis import given, settings
from pygments import token

from psllite.language.highlighting import PSLLexer, rule_html
from tests.language.mutations import any_texts, files


def test_each_part_has_its_kind():
    text = "frozen 2.5: Same(A, 'b # c') -> !Odd(A) ^2  # name: x"
    kinds = {part: kind for kind, part in PSLLexer().get_tokens(text)}
    assert kinds["frozen"] == kinds["^2"] == token.Keyword
    assert (kinds["2.5"], kinds["'b # c'"]) == (token.Number, token.String)
    assert (kinds["Same"], kinds["A"]) == (token.Name.Function, token.Name.Variable)
    assert (kinds["->"], kinds["# name: x"]) == (token.Operator, token.Comment.Special)


@settings(max_examples=10)
@given(files)
def test_a_rule_file_has_no_error_token(text):
    assert token.Error not in dict(PSLLexer().get_tokens(text))


@settings(max_examples=10)
@given(any_texts.map("'<script>' <b>{}".format))
def test_text_stays_text(text):
    plain = re.sub(r'<span style="color:#\w+">|</span>', "", rule_html(text))
    assert plain == html.escape(text)


@settings(max_examples=10)
@given(files)
def test_the_textmate_grammar_finds_the_lexers_predicates_and_constants(text):
    grammar = Path(__file__).parents[2] / "editors/vscode/psl.tmLanguage.json"
    patterns = json.loads(grammar.read_text(encoding="utf-8"))["patterns"]
    sources = (one.get("match") or f"{one['begin']}(?s:.*?){one['end']}" for one in patterns)
    either = "|".join(f"(?P<p{index}>{source})" for index, source in enumerate(sources))
    scopes = [(patterns[int(m.lastgroup[1:])]["name"], m[0]) for m in re.finditer(either, text)]
    lexed = list(PSLLexer().get_tokens(text))
    for scope, kind in {"entity": token.Name.Function, "string": token.String}.items():
        found = [part for name, part in scopes if name.startswith(scope)]
        assert found == [part for its_kind, part in lexed if its_kind == kind]
