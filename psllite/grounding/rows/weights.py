"""Giving ground rules their weights: one for a rule, or one for each value of its variables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from psllite.errors import LimitError
from psllite.grounding.forms import Form, canonical
from psllite.grounding.joins import keys
from psllite.grounding.rows.pieces import Piece
from psllite.language.rules import Constant, Rule, all_weights

WeightKeys = list[tuple[str, ...]]
# The solvers keep their penalties, which follow the weights, in single precision.
_SCALES = (1e-30, 1e30)


def check_scale(rules: Sequence[Rule]) -> None:
    """Refuse a model whose heaviest weight is too large or too small to compute with."""
    tops = [max(all_weights(rule)) for rule in rules]
    heaviest, (low, high) = max(tops, default=0.0), _SCALES
    if heaviest and not low <= heaviest <= high:
        raise LimitError(
            f"the heaviest weight must be from {low:g} to {high:g}, not {heaviest:g}. Only "
            "the ratios of weights matter; for a rule that must always win, use a hard rule",
            rules[tops.index(heaviest)].location,
        )


def number_keys(form: Form, pieces: list[Piece]) -> tuple[list[Piece], WeightKeys]:
    """The constants that the rule's ``per`` variables take, and each row's place among them."""
    if not pieces:
        return [], []
    columns, inverse = keys.distinct(
        [
            np.concatenate([piece.binding(name, form.catalog) for piece in pieces])
            for name in form.rule.per
        ]
    )
    cuts = np.cumsum([len(piece.block) for piece in pieces[:-1]], dtype=int)
    parts = np.split(inverse.astype(np.int32), cuts)
    numbered = [replace(piece, keys=part) for piece, part in zip(pieces, parts, strict=True)]
    return numbered, list(zip(*map(form.catalog.store.constants.texts, columns), strict=True))


def weigh(form: Form, pieces: list[Piece], weight_keys: WeightKeys) -> list[Piece]:
    """A piece whose weights are already right stays the same object."""
    rule = form.rule
    shared = rule.weight or 0.0
    kinds = [form.types[name] for name in rule.per]
    own = {
        tuple(
            canonical(Constant(text, rule.location), kind)
            for text, kind in zip(key, kinds, strict=True)
        ): weight
        for key, weight in rule.weights
    }
    table = np.array([own.get(key, shared) for key in weight_keys], float)
    weighed = []
    for piece in pieces:
        weights = table[piece.keys] if own else np.array([shared], float)
        if weights.tobytes() != piece.block.weights.tobytes():
            piece = replace(piece, block=replace(piece.block, weights=weights))
        weighed.append(piece)
    return weighed
