import re
from dataclasses import replace

import pytest
from hypothesis import given, settings

from psllite.language import file_text, parse_rules
from psllite.language.formatting import WIDTH, format_text
from tests.language.mutations import files

pytestmark = pytest.mark.filterwarnings("ignore::psllite.errors.PSLWarning")


def remarks(text):
    return re.findall(r"/\* a \*/|/\* b\n \*/|# c|// d", text)


@settings(max_examples=25)
@given(files)
def test_formatting_keeps_the_rules_and_comments_and_is_idempotent(text):
    formatted = format_text(text)
    assert parse_rules(formatted) == parse_rules(text)
    assert remarks(formatted) == remarks(text)
    assert format_text(formatted) == formatted


@settings(max_examples=25)
@given(files)
def test_saving_changes_only_the_weights_of_any_layout(text):
    rules = parse_rules(text)
    learned = tuple(rule if rule.hard else replace(rule, weight=0.625) for rule in rules)
    saved = file_text(learned)
    assert parse_rules(saved) == learned
    before, after = (
        re.split(r"[\d.e-]+", text.replace("\r", "")),
        re.split(r"[\d.e-]+", saved.replace("\r", "")),
    )
    assert "".join(after).rstrip() == "".join(before).rstrip()


@pytest.mark.parametrize(
    ("text", "formatted"),
    [
        ("", ""),
        ("\n\n#a  \n\n\n\n// b", "#a\n\n// b\n"),
        ('2:A(X,"b")&&~B( X )>>C(X)^2', "2.0: A(X, 'b') & !B(X) -> C(X) ^2\n"),
        ("1e-9:B(X)<<A(X,Y)\n& X-Y& (X^Y)", "1e-9: B(X) <- A(X, Y) & X != Y & (X % Y)\n"),
        (
            "A(+X)/@max[| X |,1]-1/3<=-1.{X:B(X)}",
            "A(+X) / @Max[|X|, 1] - 1 / 3 <= -1 . {X: B(X)}\n",
        ),
        ("frozen -1:!A(X) 1*W(X)[X|]:!A(X)", "frozen -1.0: !A(X)\n1.0 * W(X) [X |]: !A(X)\n"),
        ("1[X]{'a':1,\n'b':2}:!A(X)", "1.0 [X] {'a': 1.0, 'b': 2.0}: !A(X)\n"),
        ("1: !A(X)# a\n  # name: b\n B(X)=1.", "1.0: !A(X)  # a\n# name: b\nB(X) = 1 .\n"),
        ("1: A(X) # a\n# b\n->/*c*/B(X)", "1.0: A(X)  # a\n    # b\n    -> /*c*/ B(X)\n"),
        # LINQS PSL reads this in its own way, which brackets would change.
        ("1-0.5*A(X)<=B(X).", "1 - 0.5 * A(X) <= B(X) .\n"),
    ],
)
def test_the_style(text, formatted):
    assert format_text(text) == formatted


def test_long_rules_and_tables_are_wrapped():
    table = ", ".join(f"'{number}': 2" for number in range(30))
    text = f"1 [X] {{{table}}}: " + "A(X, 'a  b') & " * 30 + "A(X, X) -> B(X)"
    formatted = format_text(text)
    assert WIDTH - 20 < max(map(len, formatted.splitlines())) <= WIDTH
    assert "\n    '7': 2.0,\n" in formatted
    assert format_text(formatted) == formatted
