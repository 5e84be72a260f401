"""Damage for texts that were fine."""

import re

from hypothesis import strategies as st

from tests.properties.strategies import rule_texts

SPARE = [*"()[]{},:.!&|+-*/^%='\"\\\n #@0é\0", "^2", "->", "<=", "|S0|", "@Max", "1e308", "1:"]
SPARE += ["frozen ", "Hot(A)", "+S0", " and ", "/*", "'9'", "A", "(A != B)", "(1)", " . "]
SPARE += ["# name: a\n", "# symmetric: Pair\n", " * Seen(A)", "[A |]", "😀", "\r", "\u2028", "\f"]


def mutated(text, spare, chance):
    """Drop, repeat, swap or replace a few tokens."""
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(chance.randint(1, 3)):
        place = chance.randrange(len(tokens) or 1)
        piece = chance.choice([spare, spare, tokens or spare])
        tokens[place : place + chance.choice([0, 1, 1, 3])] = chance.choices(
            piece, k=chance.choice([0, 1, 1, 2])
        )
    return "".join(tokens)


def relaid(text, chance):
    """The same tokens, with other space and with comments between them."""
    gaps = [" "] * 6 + ["  ", "\n", "\r\n\n\t", " /* a */ ", " /* b\n */", " # c\n", "\n// d\n"]
    return re.sub(" ", lambda _: chance.choice(gaps), text)


_chances = st.randoms(use_true_random=True)
_rules = st.lists(rule_texts(), min_size=1, max_size=3).map("\n".join)
files = st.builds(relaid, _rules, _chances)
any_texts = (
    st.builds(mutated, _rules | files, st.just(SPARE), _chances)
    | st.lists(st.sampled_from(SPARE)).map("".join)
    | st.text()
    | files
)
