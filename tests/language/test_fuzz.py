import pytest
from hypothesis import given
from hypothesis import strategies as st

from psllite.errors import PSLError
from psllite.language import Program, format_rules, parse_rules
from psllite.language.formatting import format_text
from psllite.language.recovery import diagnose
from tests.language.mutations import SPARE, any_texts, mutated
from tests.properties.strategies import rule_texts

pytestmark = pytest.mark.filterwarnings("ignore::psllite.errors.PSLWarning")


def check(text):
    """It is refused with a place, or it prints back. `diagnose` gives the same verdict."""
    _, found = diagnose(lambda: Program(parse_rules(text)))
    errors = [one for one in found if one.severity == "error"]
    try:
        rules = Program(parse_rules(text)).rules
    except PSLError as error:
        assert error.location is not None
        assert errors
        assert all(one.place.column for one in errors)
    else:
        assert not errors
        assert parse_rules(format_rules(rules)) == rules
        assert parse_rules(format_text(text)) == parse_rules(text)


@given(st.lists(rule_texts(), min_size=1, max_size=2), st.randoms(use_true_random=True))
def test_damaged_rules(texts, chance):
    for _ in range(10):
        check(mutated("\n".join(texts), SPARE, chance))


@given(any_texts)
def test_any_text(text):
    check(text)
