"""Damage for texts that were fine."""

import re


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
