"""Giving ground rules their weights: one for a rule, or one for each value of its variables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from psllite._util.arrays import Floats
from psllite.errors import DataError, LimitError
from psllite.grounding.forms import Form, canonical
from psllite.grounding.joins import keys
from psllite.grounding.queries import Matches
from psllite.grounding.rows.pieces import Piece
from psllite.language import Atom, Constant, Rule, Variable, all_weights

WeightKeys = list[tuple[str, ...]]
# The solvers keep their penalties, which follow the weights, in single precision.
_SCALES = (1e-30, 1e30)


def check_scale(rules: Sequence[Rule], pieces: Sequence[Piece] = ()) -> None:
    """Refuse a model whose heaviest weight is too large or too small to compute with.

    Where data scales a weight, it is that of the rows in ``pieces``.
    """
    tops = [0.0 if rule.factors else max(all_weights(rule)) for rule in rules]
    for piece in pieces:
        if piece.scale is not None:
            tops[piece.rule] = max(tops[piece.rule], piece.block.weights.max())
    heaviest, (low, high) = max(tops, default=0.0), _SCALES
    if heaviest and not low <= heaviest <= high:
        raise LimitError(
            f"the heaviest weight must be from {low:g} to {high:g}, not {heaviest:g}. Only "
            "the ratios of weights matter; for a rule that must always win, use a hard rule",
            rules[tops.index(heaviest)].location,
        )


def scale_of(matches: Matches) -> Floats | None:
    """The product of the weight's factors, but for those that are parameters."""
    form = matches.form
    if not form.rule.factors:
        return None
    scale, numbers = np.ones(matches.size), matches.numbers()
    for atom in form.rule.factors:
        if atom.key in form.catalog.listings and form.listing(atom).parameter:
            continue
        if len(negative := np.flatnonzero(numbers[atom] < 0)):
            raise DataError(
                f"{_first(atom, matches.take(negative))} is {numbers[atom][negative[0]]:g}, and "
                "a weight cannot be negative; give such rows a rule with the opposite head",
                atom.location or form.rule.location,
            )
        with np.errstate(over="ignore"):
            scale *= numbers[atom]
    return scale


def _first(atom: Atom, matches: Matches) -> Atom:
    text = matches.form.catalog.store.constants.text
    arguments = (
        Constant(text(matches.binding(term.name)[0])) if isinstance(term, Variable) else term
        for term in atom.arguments
    )
    return replace(atom, arguments=tuple(arguments))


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


def listed_weights(form: Form) -> dict[tuple[str, ...], float]:
    """The rule's weight table, with its constants spelt as in the store."""
    rule = form.rule
    kinds = [form.types[name] for name in rule.per]
    return {
        tuple(
            canonical(Constant(text, rule.location), kind)
            for text, kind in zip(key, kinds, strict=True)
        ): weight
        for key, weight in rule.weights
    }


def weigh(form: Form, pieces: list[Piece], weight_keys: WeightKeys) -> list[Piece]:
    """A piece whose weights are already right stays the same object."""
    shared, own = form.rule.weight or 0.0, listed_weights(form)
    table = np.array([own.get(key, shared) for key in weight_keys], float)
    weighed = []
    for piece in pieces:
        weights = table[piece.keys] if own else np.array([shared], float)
        if piece.scale is not None:
            with np.errstate(over="ignore"):
                weights = weights * piece.scale
        if weights.tobytes() != piece.block.weights.tobytes():
            piece = replace(piece, block=replace(piece.block, weights=weights))
        weighed.append(piece)
    return weighed
