import pytest
from hypothesis import given
from hypothesis import strategies as st

from psllite.errors import PSLError
from psllite.language import Program, format_rules, parse_rules
from tests.language.mutations import mutated
from tests.properties.strategies import rule_texts

pytestmark = pytest.mark.filterwarnings("ignore::psllite.errors.PSLWarning")

SPARE = [*"()[]{},:.!&|+-*/^%='\"\\\n #@0é\0", "^2", "->", "<=", "|S0|", "@Max", "1e308", "1:"]
SPARE += ["frozen ", "Hot(A)", "+S0", " and ", "/*", "'9'", "A", "(A != B)", "(1)", " . "]


def check(text):
    """It is refused with a place, or it prints back."""
    try:
        rules = Program(parse_rules(text)).rules
    except PSLError as error:
        assert error.location is not None
    else:
        assert parse_rules(format_rules(rules)) == rules


@given(st.lists(rule_texts(), min_size=1, max_size=2), st.randoms(use_true_random=True))
def test_damaged_rules(texts, chance):
    for _ in range(20):
        check(mutated("\n".join(texts), SPARE, chance))


@given(st.text() | st.lists(st.sampled_from(SPARE)).map("".join))
def test_any_text(text):
    check(text)
