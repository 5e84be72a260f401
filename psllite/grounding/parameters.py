"""Grounding once for all the values that some observed atoms, the parameters θ, may take."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from psllite._util.arrays import Floats
from psllite._util.records import record
from psllite._util.spelling import did_you_mean
from psllite.errors import DataError, OptionError
from psllite.grounding.catalog import open_catalog
from psllite.grounding.forms import compile_rule
from psllite.grounding.grounder import ground
from psllite.grounding.options import GroundingOptions
from psllite.grounding.potentials import Potentials
from psllite.grounding.rows.assembly import with_calls
from psllite.grounding.rows.terms import terms
from psllite.language import Program
from psllite.store import Atoms, Partition, Store
from psllite.store.atoms import AtomsEditor


@record
class Parameters:
    """The rows of ``potentials`` have the constants b = ``constants`` + ``matrix`` @ θ.

    Row i's weight is multiplied by θⱼ, ``factors[i, j]`` times. ``columns`` has each predicate's
    place in θ, by its name in upper case; its atoms are in the order of `Store.rows`. Rows that
    have a parameter but no target are kept, in blocks without columns.
    """

    potentials: Potentials
    columns: dict[str, slice]
    matrix: csr_array
    factors: csr_array

    @property
    def constants(self) -> Floats:
        return self.potentials.constants

    def scales(self, theta: Floats) -> Floats:
        """What θ multiplies each row's weight by."""
        entries, scales = self.factors.tocoo(), np.ones(len(self.potentials))
        np.multiply.at(scales, entries.row, theta[entries.col] ** entries.data)
        return scales

    def at(self, theta: Floats) -> Potentials:
        """The blocks that have targets, in their order, over a store that observes θ."""
        old = self.potentials
        catalog = open_catalog(old.program, self._observing(old.store, theta), old.options)
        forms = [compile_rule(form.index, form.rule, catalog) for form in old.forms]
        constants = old.problem.split(self.constants + self.matrix @ theta)
        pieces = [
            replace(
                piece,
                block=replace(piece.block, constants=own),
                scale=None if piece.scale is None else piece.scale * scale,
            )
            for piece, own, scale in zip(
                old.origins, constants, old.problem.split(self.scales(theta)), strict=True
            )
            if piece.block.columns.size
        ]
        given = self._observing(old.given_store, theta)
        return replace(old, given_store=given, catalog=catalog, forms=(*forms,)).with_rows(pieces)

    def _observing(self, store: Store, theta: Floats) -> Store:
        store = store.copy()
        for key, columns in self.columns.items():
            relation = store.relations[key]
            atoms = Atoms(relation.atoms(Partition.OBSERVED).ids, np.array(theta[columns], float))
            relation.editors[Partition.OBSERVED] = AtomsEditor(atoms)
        return store


def ground_with_parameters(
    program: Program, store: Store, predicates: Iterable[str], options: GroundingOptions
) -> Parameters:
    """`ground`, keeping the rows that any values of these predicates' observed atoms may need."""
    names = {str(name).upper(): name for name in predicates}
    used = {atom.key: atom.predicate for rule in program.rules for atom in rule.atoms()}
    for key, name in names.items():
        if key not in used:
            hint = did_you_mean(key, used.values())
            raise OptionError(f"{name} cannot be an input, since no rule uses it{hint}")
        if key not in store or not len(store.relations[key].atoms(Partition.OBSERVED)):
            raise DataError(
                f"{name} cannot be an input, since it has no observed atoms; list them with "
                "store.observe, with any values"
            )
    potentials = ground(program, store, options, parameters=names)
    columns, size = {}, 0
    for key in names:
        count = len(potentials.catalog.listings[key].observed_atoms)
        columns[key], size = slice(size, size + count), size + count
    return Parameters(potentials, columns, *_matrices(potentials, columns, size))


def _matrices(
    potentials: Potentials, columns: dict[str, slice], size: int
) -> tuple[csr_array, csr_array]:
    """Where the parameters enter the constants, and where the weights."""
    nothing = np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.int64)
    in_constants: list[tuple[np.ndarray, ...]] = [nothing]
    in_weights: list[tuple[np.ndarray, ...]] = [nothing]
    for piece, start in zip(potentials.origins, potentials.starts, strict=False):
        form = potentials.forms[piece.rule]
        if not form.has_parameters:
            continue
        matches = with_calls(piece.matches(form, np.arange(len(piece.block))))
        for slot, (owners, rows, coefficients) in terms(matches).of_slots:
            if slot.atom.key not in columns:
                continue
            places = rows - form.listing(slot.atom).targets  # among the observed atoms
            observed = places >= 0
            cells = owners[observed] + start, places[observed] + columns[slot.atom.key].start
            if slot.number:
                power = float(form.rule.factors.count(slot.atom))
                in_weights.append((np.full(len(cells[0]), power), *cells))
            else:
                in_constants.append((coefficients[observed], *cells))
    shape = len(potentials), size
    return _sparse(in_constants, shape), _sparse(in_weights, shape)


def _sparse(parts: list[tuple[np.ndarray, ...]], shape: tuple[int, int]) -> csr_array:
    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return csr_array((values, (rows, columns)), shape=shape)
