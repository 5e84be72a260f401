"""The ground model, with the way back from rows to rules and from columns to atoms."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask
from psllite._util.display import html_table, text_table
from psllite._util.spelling import did_you_mean
from psllite.errors import DataError, OptionError
from psllite.grounding import memory
from psllite.grounding.access import Laziness, RowAccess
from psllite.grounding.catalog import Catalog
from psllite.grounding.forms import Form, Slot
from psllite.grounding.options import GroundingOptions
from psllite.grounding.rows.pieces import Piece
from psllite.grounding.rows.weights import WeightKeys, check_scale, listed_weights, weighed
from psllite.grounding.trace import GroundAtom, GroundRule, describe
from psllite.language import Definition, Program, Rule
from psllite.problem import Problem
from psllite.relational import keys
from psllite.store import Partition, Store, constant_text

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def unweighted(rule: Rule) -> Rule:
    """What is left of a rule when all that grounding does not depend on is taken away."""
    return rule if rule.hard else replace(rule, weight=1.0, weights=(), frozen=False)


@dataclass(frozen=True, eq=False, repr=False)
class Potentials:
    """Row i costs weights[i]·dᵢ^exponents[i], where d = max(0, matrix @ x + constants).

    d is the absolute value instead where ``equalities`` is set. A row whose exponent is 0 is hard:
    its d must be 0. Rows are ordered by rule; ``counts`` and ``seconds`` have an entry for each.
    """

    program: Program
    given_store: Store  # before it was prepared, and unlisted atoms were added as targets
    catalog: Catalog
    forms: tuple[Form, ...]
    seconds: tuple[float, ...] = ()
    origins: tuple[Piece, ...] = ()
    weight_keys: Mapping[int, WeightKeys] = field(default_factory=dict)
    lazy: Laziness = field(default_factory=Laziness)
    access: RowAccess = field(default_factory=RowAccess)
    broken: Mapping[int, float] = field(default_factory=dict)
    """By how much observations alone break each hard rule, where that makes no row."""

    def with_rows(self, pieces: Iterable[Piece], ready: Container[Piece] = ()) -> Potentials:
        """With just these pieces, ordered by rule. All but the ``ready`` ones get their weights."""
        by_rule, weight_keys, ordered = defaultdict(list), {}, []
        for piece in pieces:
            by_rule[piece.rule].append(piece)
        for form in self.forms:
            waiting = [piece for piece in by_rule[form.index] if piece not in ready]
            done, known = weighed(form, waiting, self.weight_keys.get(form.index))
            if known is not None:
                weight_keys[form.index] = known
            new = dict(zip(waiting, done, strict=True))
            ordered += [new.get(piece, piece) for piece in by_rule[form.index]]
        check_scale(self.program.rules, ordered)
        return replace(self, origins=(*ordered,), weight_keys=weight_keys)

    def reweighted(self, program: Program) -> Potentials:
        """The same ground rules under a program that differs only in its weights."""
        if list(map(unweighted, program.rules)) != list(map(unweighted, self.program.rules)):
            raise OptionError("the rules differ in more than their weights, so ground them anew")
        forms = tuple(
            replace(form, rule=replace(form.rule, weight=rule.weight, weights=rule.weights))
            if rule.weight is not None
            else form
            for form, rule in zip(self.forms, program.rules, strict=True)
        )
        return replace(self, program=program, forms=forms).with_rows(self.origins)

    def listed_weights(self, rule: int) -> dict[tuple[str, ...], float]:
        """A rule's weight table, with its constants spelt as in ``weight_keys``."""
        return listed_weights(self.forms[rule])

    @property
    def store(self) -> Store:
        """The snapshot that was grounded. Copy it before changing it."""
        return self.catalog.store

    @property
    def options(self) -> GroundingOptions:
        return self.catalog.options

    @cached_property
    def problem(self) -> Problem:
        spare = memory.spare(self.options.max_bytes, self.catalog, self.forms, self.origins)
        return Problem(self.catalog.size, tuple(piece.block for piece in self.origins), spare)

    @cached_property
    def starts(self) -> Indices:
        """Each block's first row, and then the number of rows."""
        return np.cumsum([0, *map(len, self.problem.blocks)])

    def __len__(self) -> int:
        return sum(self.counts)

    @cached_property
    def counts(self) -> tuple[int, ...]:
        return self.access.counts(self)

    @property
    def omission(self) -> str:
        """What to say wherever ground rules are listed or counted; nothing if none is left out."""
        return self.access.omission(self)

    @cached_property
    def places(self) -> dict[str, list[tuple[Form, Slot]]]:
        """Where the rules mention each predicate."""
        found: dict[str, list[tuple[Form, Slot]]] = {}
        for form in self.forms:
            for slot in form.slots:
                found.setdefault(slot.atom.key, []).append((form, slot))
        return found

    def blocks_of(self, rule: int) -> range:
        """The places of a rule's pieces in ``origins``, which are those of its blocks."""
        by_rule = attrgetter("rule")
        first = bisect_left(self.origins, rule, key=by_rule)
        return range(first, bisect_right(self.origins, rule, first, key=by_rule))

    @cached_property
    def matrix(self) -> csr_array:
        self.access.require_all("listing the ground rules")
        return self.problem.matrix()

    @cached_property
    def constants(self) -> Floats:
        return self.problem.per_row(lambda block: block.constants, float)

    @cached_property
    def weights(self) -> Floats:
        """Infinite for a hard row."""
        return self.problem.per_row(lambda block: np.inf if block.hard else block.weights, float)

    @cached_property
    def exponents(self) -> Indices:
        return self.problem.per_row(lambda block: block.exponent, np.int64)

    @cached_property
    def equalities(self) -> Mask:
        return self.problem.per_row(lambda block: block.equality, bool)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """The columns of each predicate that has targets, by its name in upper case."""
        return {
            key: slice(listing.offset, listing.offset + listing.targets)
            for key, listing in self.catalog.listings.items()
            if listing.targets
        }

    def truth(self, store: Store | None = None) -> Floats:
        """Each column's true value, in its store or in a copy of that; NaN where there is none."""
        store = self.store if store is None else store
        truth = np.full(self.catalog.size, np.nan)
        for key, columns in self.columns.items():
            known = store.relations[key].atoms(Partition.TRUTH)
            found = keys.find(list(self.catalog.listings[key].target_atoms.ids), list(known.ids))
            truth[columns] = np.append(known.values, np.nan)[found]
        return truth

    @cached_property
    def undetermined(self) -> Indices:
        """The columns that are in no hard row and no row that has a weight."""
        return self.access.undetermined(self)

    @cached_property
    def components(self) -> Ids:
        """A label for each column, which the targets of a row share."""
        return self.problem.labels

    def atom(self, column: int) -> GroundAtom:
        """The target in a column."""
        for key, columns in self.columns.items():
            if columns.start <= column < columns.stop:
                listing = self.catalog.listings[key]
                ids = listing.target_atoms.ids[:, column - columns.start]
                return GroundAtom(
                    listing.name, (*self.store.constants.texts(ids),), None, int(column)
                )
        raise IndexError(f"there is no column {column}")

    def column(self, predicate: str, arguments: Sequence[object]) -> int:
        """The column of a target."""
        key = self.open_predicate(predicate)
        listing, relation = self.catalog.listings[key], self.store.relations[key]
        atom = GroundAtom(listing.name, tuple(map(constant_text, arguments)))
        if len(arguments) != relation.arity:
            raise DataError(f"{atom} does not fit {listing.name}, whose arity is {relation.arity}")
        ids = relation.encode(tuple(arguments))
        if ids is not None:
            found = np.flatnonzero((listing.target_atoms.ids == np.c_[list(ids)]).all(axis=0))
            if len(found):
                return listing.offset + int(found[0])
        observed = self.store.get(key, tuple(arguments))
        reason = "" if observed is None else f": it is observed, with the value {observed:g}"
        raise DataError(f"{atom} is not a target{reason}")

    def open_predicate(self, predicate: str) -> str:
        """The key in ``columns`` for a name in any case. An empty list of targets has none."""
        key = str(predicate).upper()
        if not (key in self.catalog.open_keys and self.store.relations[key].targeted):
            names = [self.catalog.listings[key].name for key in self.columns]
            hint = did_you_mean(str(predicate), names)
            raise DataError(
                f"{predicate} has no targets; those with targets are {', '.join(names)}{hint}"
            )
        return key

    def rows_with(self, column: int) -> Indices:
        """The rows in which a target occurs."""
        self.access.require_all("listing the ground rules")
        wanted = np.arange(self.catalog.size) == column
        blocks = zip(self.problem.blocks, self.starts, strict=False)
        rows = (start + block.entries_of(wanted)[0] for block, start in blocks)
        return np.concatenate([np.zeros(0, np.int64), *rows])

    def ground_rule(self, row: int) -> GroundRule:
        """A row's rule, bindings and atoms."""
        return self.ground_rules([row])[0]

    def ground_rules(self, rows: Iterable[int] | Indices) -> list[GroundRule]:
        """Like `ground_rule` for each row, and far quicker than a loop."""
        self.access.require_all("listing the ground rules")
        wanted = np.fromiter(rows, np.int64)
        if len(wanted) and not (wanted.min() >= 0 and wanted.max() < len(self)):
            raise IndexError(f"rows are numbered from 0 to {len(self) - 1}")
        blocks = np.searchsorted(self.starts, wanted, side="right") - 1
        described: dict[int, GroundRule] = {}
        for index in np.unique(blocks):
            piece, chosen = self.origins[index], np.unique(wanted[blocks == index])
            form, local = self.forms[piece.rule], chosen - self.starts[index]
            weights = np.broadcast_to(piece.block.weights, len(piece.block))[local].tolist()
            rules = describe(piece.matches(form, local))
            for row, rule, weight in zip(chosen.tolist(), rules, weights, strict=True):
                described[row] = rule if form.rule.hard else replace(rule, weight=weight)
        return [described[row] for row in wanted.tolist()]

    def _table(self) -> tuple[list[str], list[list[object]]]:
        rules = zip(self.counts, self.program.rules, strict=True)
        return ["ground rules", "rule"], [
            [count, str(rule)] for count, rule in rules if not isinstance(rule, Definition)
        ]

    def _title(self) -> str:
        return f"{len(self):,} ground rules over {self.catalog.size:,} targets"

    def __repr__(self) -> str:
        return f"{self._title()}\n{text_table(*self._table())}"

    def _repr_html_(self) -> str:
        return html_table(*self._table(), self._title())
