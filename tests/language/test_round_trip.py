import warnings
from dataclasses import replace

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from psllite.language import format_rules, parse_rule, parse_rules, quote
from tests.properties.strategies import rule_texts

pytestmark = pytest.mark.filterwarnings("ignore::psllite.errors.PSLWarning")
weights = st.floats(0, allow_infinity=False)


@given(st.lists(st.tuples(rule_texts(), weights), min_size=1, max_size=4))
def test_printed_rules_parse_back_with_their_exact_weights(pairs):
    rules = [(parse_rule(text), weight) for text, weight in pairs]
    rules = tuple(rule if rule.hard else replace(rule, weight=weight) for rule, weight in rules)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*LINQS")
        assert parse_rules(format_rules(rules)) == rules


@given(st.text(), st.dictionaries(st.text(), weights))
def test_any_text_can_be_a_constant(text, table):
    rule = parse_rule(f"1 [X]: !A(X, {quote(text)})")
    assert rule.head[0].atom.arguments[1].text == text
    rule = replace(rule, weights=tuple(((key,), weight) for key, weight in table.items()))
    assert parse_rule(str(rule)) == rule


def _operations(inner):
    shapes = st.sampled_from(["{} + {}", "{} - {}", "{} * {}", "{} / {}", "@Max[{}, {}]"])
    return st.builds(str.format, shapes, inner, inner) | inner.map("({})".format)


coefficients = st.recursive(st.sampled_from(["2", "-1", "1", "0.3", "|V|", "-|V|"]), _operations)
terms = st.builds(
    str.format,
    st.sampled_from(["{}", "A(X)", "{} * A(X)", "A(X) / ({1})", "({}) A(X) / ({})", "(A(X) - {})"]),
    coefficients,
    coefficients,
)


def _value(coefficient):
    if isinstance(coefficient, float):
        return coefficient
    if not hasattr(coefficient, "operator"):
        return 3
    left, right = _value(coefficient.left), _value(coefficient.right)
    return (
        max(left, right)
        if coefficient.operator == "max"
        else _python(f"{left!r} {coefficient.operator} {right!r}")
    )


def _python(text):
    text = text.replace("|V|", "3").replace(") A(X)", ") * A(X)").replace("A(X)", "x")
    return eval(text.replace("@Max[", "max(").replace("]", ")"), {"x": 0.7})


@settings(max_examples=100)
@given(st.lists(st.tuples(st.sampled_from("+-"), terms), min_size=1, max_size=4))
def test_sums_mean_what_they_do_in_python_and_print_back(signed):
    text = "0 " + " ".join(f"{sign} {term}" for sign, term in signed)
    try:
        expected = _python(text)
    except ZeroDivisionError:
        assume(False)
    rule = parse_rule(f"{text} <= B(X, +V) .")
    value = sum(_value(term.coefficient) * (0.7 if term.atom else 1) for term in rule.left)
    assert value == pytest.approx(expected, abs=1e-9)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*LINQS")
        assert parse_rule(str(rule)) == rule
