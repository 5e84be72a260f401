import html
import re

from hypothesis import given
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


@given(files)
def test_a_rule_file_has_no_error_token(text):
    assert token.Error not in dict(PSLLexer().get_tokens(text))


@given(any_texts.map("'<script>' <b>{}".format))
def test_text_stays_text(text):
    plain = re.sub(r'<span style="color:#\w+">|</span>', "", rule_html(text))
    assert plain == html.escape(text)
