"""Giving ground rules their weights: one for a rule, or one for each value of its variables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Ids
from psllite._util.records import record
from psllite.errors import DataError, LimitError
from psllite.grounding.forms import Form, canonical, ordinary, shown
from psllite.grounding.queries import Matches
from psllite.grounding.rows.pieces import Piece
from psllite.language import Constant, Rule, all_weights
from psllite.relational import keys
from psllite.store.constants import Constants

# The solvers keep their penalties, which follow the weights, in single precision.
_SCALES = (1e-30, 1e30)


@record
class WeightKeys(Sequence[tuple[str, ...]]):
    """The constants that a rule's ``per`` variables take. They stay ids until they are read."""

    columns: list[Ids]
    constants: Constants

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(replace(self, columns=[column[index] for column in self.columns]))
        return tuple(self.constants.text(column[index]) for column in self.columns)

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        return zip(*map(self.constants.texts, self.columns), strict=True)

    def table(self, listed: dict[tuple[str, ...], float], default: float) -> Floats:
        """The weight of each key."""
        found = (map(self.constants.id, texts) for texts in zip(*listed, strict=True))
        ids = [np.array([-1 if one is None else one for one in side], np.int32) for side in found]
        return np.array([*listed.values(), default], float)[keys.find(self.columns, ids)]


def check_scale(rules: Sequence[Rule], pieces: Sequence[Piece] = ()) -> None:
    """Refuse a model whose heaviest weight is too large or too small to compute with.

    Where data scales a weight, it is that of the rows in ``pieces``.
    """
    tops = [0.0 if rule.factors else max(map(abs, all_weights(rule))) for rule in rules]
    for piece in pieces:
        if piece.scale is not None:
            tops[piece.rule] = max(tops[piece.rule], np.abs(piece.block.weights).max())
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
        if (negative := numbers[atom] < 0).any():
            row = int(negative.argmax())
            example = shown(atom, form.texts(ordinary(atom), matches.binding, row))
            raise DataError(
                f"{example} is {numbers[atom][row]:g}, and a weight cannot be negative; give such "
                "rows a rule with the opposite head",
                atom.location or form.rule.location,
            )
        with np.errstate(over="ignore"):
            scale *= numbers[atom]
    return scale


def weighed(
    form: Form, pieces: list[Piece], known: WeightKeys | None
) -> tuple[list[Piece], WeightKeys | None]:
    """The pieces with the rule's weights, and its keys, which begin with the ``known`` ones."""
    shared, table, result = np.array([form.rule.weight or 0.0], float), None, []
    if form.rule.per and (pieces or known is None):
        pieces, known = _with_keys(form, pieces, known)
        if form.rule.weights:
            table = known.table(listed_weights(form), shared[0])
    for piece in pieces:
        weights = shared if table is None else table[piece.keys]
        if piece.scale is not None:
            with np.errstate(over="ignore"):
                weights = weights * piece.scale
        same = weights.tobytes() == piece.block.weights.tobytes()
        result.append(
            piece if same else replace(piece, block=replace(piece.block, weights=weights))
        )
    return result, known


def _with_keys(
    form: Form, pieces: list[Piece], known: WeightKeys | None
) -> tuple[list[Piece], WeightKeys]:
    """Give each row its place among the constants that the rule's ``per`` variables take.

    Pieces that have their places among the ``known`` ones keep them.
    """
    nothing = np.zeros(0, np.int32)
    fresh = [piece for piece in pieces if known is None or piece.keys is None]
    bound = [[piece.binding(name, form.catalog) for piece in fresh] for name in form.rule.per]
    columns, row_keys = keys.distinct([np.concatenate([nothing, *parts]) for parts in bound])
    if known:
        places = keys.find(columns, known.columns)
        new = np.flatnonzero(places < 0)
        places[new] = len(known) + np.arange(len(new))
        row_keys = places[row_keys]
        columns = [
            np.append(old, ids[new]) for old, ids in zip(known.columns, columns, strict=True)
        ]
    ends = np.cumsum([len(piece.block) for piece in fresh], dtype=int)
    parts = np.split(row_keys.astype(np.int32), ends)
    numbered = {piece: replace(piece, keys=part) for piece, part in zip(fresh, parts, strict=False)}
    pieces = [numbered.get(piece, piece) for piece in pieces]
    return pieces, WeightKeys(columns, form.catalog.store.constants)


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
