import pytest

from psllite.errors import RuleError
from psllite.language import Program, linear, parse_rule, parse_rules

pytestmark = pytest.mark.filterwarnings("ignore::psllite.errors.PSLWarning")


@pytest.mark.parametrize(
    ("text", "settled"),
    [
        ("Size(I) * Pick(+I)", "Size(I) * Pick(+I)"),
        ("Pick(+I) * Size(I)", "Size(I) * Pick(+I)"),
        ("Size(+I) * Pick(I)", "Size(I) * Pick(+I)"),
        ("Size(+I) * Pick(+I)", "Size(I) * Pick(+I)"),
        ("Pick(I) * Size(I)", "Size(I) * Pick(I)"),
        ("2 Pick(I) * Size(I) / Room(K)", "2 * Size(I) * Pick(I) / Room(K)"),
        ("Pick(+I) / Size(I) * |I|", "1 / Size(I) * |I| * Pick(+I)"),
        ("Old(I) - Pick(I) * Size(I)", "Old(I) - Size(I) * Pick(I)"),
        ("Pick(I) * (1 - Size(I))", "(1 - Size(I)) * Pick(I)"),
    ],
)
def test_the_open_atom_of_a_product_is_its_unknown(text, settled):
    written = parse_rule(f"{text} <= 9 .")
    rule = linear(written, {"PICK"})
    assert str(rule) == f"{settled} <= 9 ."
    assert rule.left[-1].atom.key == "PICK"
    assert parse_rule(str(written)) == written


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Pick(I) * Take(I) <= 1 .", "product of two targets"),
        ("Pick(I) * Take(I) * Size(I) <= 1 .", "product of two targets"),
        ("Size(I) / Pick(I) <= 1 .", "divisor"),
        ("Size(I) * (1 - Pick(I)) <= 1 .", "its own coefficient"),
        ("Pick(I) * Cost(I, +J) <= 1 .", "no J to sum over"),
        ("1 * Take(I): !Pick(I)", "only observed atoms"),
    ],
)
def test_what_is_not_linear_in_the_targets_is_refused(text, reason):
    with pytest.raises(RuleError, match=reason):
        linear(parse_rule(text), {"PICK", "TAKE"})


@pytest.mark.parametrize(
    ("text", "numeric"),
    [
        ("Size(I) * Pick(+I) <= 9 .  1 * Worth(I): Pick(I)", {"SIZE", "WORTH"}),
        ("Pick(I) * Size(I) <= 9 .", {"SIZE"}),
        ("Size(I) * Pick(+I) <= Room(K) .", {"SIZE", "ROOM"}),
        ("Size(I) * Old(+I) + Pick(+J) <= 9 .", {"SIZE"}),
        ("Size(I) * Pick(+I) <= 9 .  1: Size(I) -> Pick(I)", set()),
        ("Pick(+I) <= Room(K) .", set()),
        ("# numeric: room\nPick(+I) <= Room(K) .", {"ROOM"}),
    ],
)
def test_which_predicates_are_numbers(text, numeric):
    assert Program(parse_rules(text)).numeric({"PICK"}) == numeric


@pytest.mark.parametrize(
    "text",
    [
        "frozen 2.0 * W(I) * V('a', I) [I] {'x': 0.5}: !P(I) ^2",
        "1.0 [A | W, T] {('y', 'w', 'n'): 2.3}: Says(W, I, A) -> !Label(I, T)",
        "1.0 [T |] {'y': 0.7}: !Label(I, T)",
    ],
)
def test_a_weight_is_read_wherever_its_rule_stands(text):
    rules = parse_rules(f"1: A(X) >= 0.5 {text} 1: A(X) <= 2 * B(X) {text} A(X) <= 1 . {text}")
    assert [str(rule) for rule in rules[1::2]] == [text] * 3


def test_a_table_may_come_before_a_factor():
    assert parse_rule("1 [I] {'a': 2} * W(I): !P(I)") == parse_rule("1 * W(I) [I] {'a': 2}: !P(I)")


def test_the_bar_and_the_factors_tell_rules_apart():
    text = "1 [X]: !A(X)  1 [X |]: !A(X)  1 * W(X): !A(X)  1 * V(X): !A(X)  1: !A(X)"
    assert [rule.given for rule in Program(parse_rules(text)).rules] == [None, (), None, None, None]
