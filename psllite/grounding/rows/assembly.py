"""From a rule's bindings to rows a·x + b, leaving out those that can never be violated."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask
from psllite.grounding.forms import Form
from psllite.grounding.joins import keys
from psllite.grounding.queries import Matches
from psllite.grounding.rows import sums
from psllite.grounding.rows.conditions import call, holds
from psllite.grounding.rows.pieces import Piece, TargetArgument
from psllite.language.coefficients import cardinalities
from psllite.language.rules import Variable
from psllite.solvers.problem import Block

# Sums of observed values carry rounding error.
_ROUNDING = 1e-12
_BROKEN = 1e-6
# k atoms that may be targets make up to 2^k uniform blocks.
_MOST_OPEN_SLOTS = 6


@dataclass
class Assembly:
    """The rows, and the bindings that reach an unlisted atom (by slot) or break a hard rule."""

    pieces: list[Piece] = field(default_factory=list)
    unlisted: list[tuple[int, Matches]] = field(default_factory=list)
    broken: list[Matches] = field(default_factory=list)


def assemble(matches: Matches, join: sums.Join) -> Assembly:
    form, assembly = matches.form, Assembly()
    for condition in form.conditions:
        matches = matches.take(holds(form, condition, matches.binding, matches.size))
    for index, slot in enumerate(form.slots):
        if not slot.driver:  # the joins have left out the drivers that settle a rule
            fixed = form.listing(slot.atom).fixed
            matches = matches.take(fixed.take(matches.rows[index]) != slot.settling)
    called = [call(form, slot.atom, matches.binding, matches.size) for slot in form.calls]
    keep = np.ones(matches.size, bool)
    for slot, values in zip(form.calls, called, strict=True):
        keep &= values != slot.settling
    complete = keep.copy()
    for index, slot in enumerate(form.slots):
        if not slot.driver and form.listing(slot.atom).open:
            missing = keep & (matches.rows[index] < 0)
            if missing.any():
                assembly.unlisted.append((index, matches.take(missing)))
                complete &= ~missing
    matches, called = matches.take(complete), [values[complete] for values in called]
    if not matches.size:
        return assembly
    open_slots = [i for i, slot in enumerate(form.slots) if form.listing(slot.atom).targets]
    if form.has_sums or len(open_slots) > _MOST_OPEN_SLOTS:
        _add_ragged(assembly, matches, called, join)
        return assembly
    repeats = _repeats(matches, open_slots)
    if repeats.any():
        _add_ragged(assembly, matches.take(repeats), [values[repeats] for values in called], join)
    _add_uniform(assembly, matches, called, open_slots, ~repeats)
    return assembly


def _repeats(matches: Matches, open_slots: list[int]) -> Mask:
    """Where one target fills two slots, so that its coefficients must be added."""
    slots, repeats = matches.form.slots, np.zeros(matches.size, bool)
    for first, second in combinations(open_slots, 2):
        if slots[first].atom.key == slots[second].atom.key:
            rows, targets = matches.rows[first], matches.form.listing(slots[first].atom).targets
            repeats |= (rows == matches.rows[second]) & (rows < targets)
    return repeats


def _violable(form: Form, constants: Floats, low: Floats | float, high: Floats | float) -> Mask:
    """Whether d can be positive when the targets add between ``low`` and ``high``."""
    rounding = _ROUNDING * np.where(high > low, np.minimum(high - low, 1.0), 1.0)
    above = constants > rounding - high
    return above | (constants < -rounding - low) if form.equality else above


def _note_broken(assembly: Assembly, matches: Matches, constants: Floats, fixed: Mask) -> None:
    if matches.form.rule.hard:
        broken = fixed & ((np.abs(constants) if matches.form.equality else constants) > _BROKEN)
        if broken.any():
            assembly.broken.append(matches.take(broken))


def _block(
    form: Form, columns: Ids, coefficients: Floats, constants: Floats, starts: Indices | None = None
) -> Block:
    weights = np.array([form.rule.weight or 0.0])
    return Block(columns, coefficients, constants, weights, form.exponent, form.equality, starts)


def _add_uniform(
    assembly: Assembly, matches: Matches, called: list[Floats], open_slots: list[int], use: Mask
) -> None:
    """One block for each choice of which atoms are targets; its rows share their coefficients."""
    form = matches.form
    listings = [form.listing(slot.atom) for slot in form.slots]
    factors = np.array([form.evaluate(slot.coefficient) for slot in form.slots], float)
    constants = np.full(matches.size, form.evaluate(form.constant), float)
    for slot, values in zip(form.calls, called, strict=True):
        constants += form.evaluate(slot.coefficient) * values
    for listing, rows, factor in zip(listings, matches.rows, factors, strict=True):
        if len(listing.observed_atoms):
            values = listing.fixed.take(rows)
            constants += values if factor == 1 else np.multiply(values, factor, out=values)
    choices = np.zeros(matches.size, np.uint8)
    for bit, index in enumerate(open_slots):
        choices += (matches.rows[index] < listings[index].targets) * np.uint8(1 << bit)
    _note_broken(assembly, matches, constants, choices == 0)
    choices *= use
    for choice in range(1, 1 << len(open_slots)):
        chosen = choices == choice
        if not chosen.any():
            continue
        targets = [index for bit, index in enumerate(open_slots) if choice >> bit & 1]
        coefficients = factors[targets]
        low, high = np.minimum(coefficients, 0).sum(), np.maximum(coefficients, 0).sum()
        chosen &= _violable(form, constants, low, high)
        part = matches.take(chosen)
        if not part.size:
            continue
        columns = np.empty((part.size, len(targets)), np.int32)
        bindings: dict[str, Ids | TargetArgument] = {}
        for place, index in enumerate(targets):
            np.add(part.rows[index], listings[index].offset, out=columns[:, place])
            atom = form.slots[index].atom
            for position, term in enumerate(atom.arguments):
                if isinstance(term, Variable):
                    bindings.setdefault(term.name, TargetArgument(place, atom.key, position))
        bindings |= {name: part.binding(name) for name in form.variables if name not in bindings}
        offsets = constants if part is matches else constants.compress(chosen)
        if offsets.min() == offsets.max():
            offsets = np.broadcast_to(offsets[0], part.size)
        block = _block(form, columns, coefficients, offsets)
        assembly.pieces.append(Piece(form.index, block, bindings))


def terms(matches: Matches, join: sums.Join) -> tuple[list[tuple[Ids, Ids]], dict[str, Floats]]:
    """Each slot's atoms, as ground rule and listing row, and the cardinalities that are used."""
    form = matches.form
    coefficients = [form.constant, *(slot.coefficient for slot in form.slots + form.calls)]
    counted = {count.variable for one in coefficients for count in cardinalities(one)}
    found = []
    counts: dict[str, Floats] = {}
    for slot, rows in zip(form.slots, matches.rows, strict=True):
        if not slot.summed:
            found.append((np.arange(matches.size, dtype=np.int32), rows))
            continue
        found.append(sums.summed(matches, slot, join))
        if counted & set(slot.summed):
            count = sums.cardinality(matches, slot, found[-1][0], join)
            counts |= dict.fromkeys(slot.summed, count)
    return found, counts


def _add_ragged(
    assembly: Assembly, matches: Matches, called: list[Floats], join: sums.Join
) -> None:
    """One CSR block, for rows that differ in length or coefficients."""
    form, size = matches.form, matches.size
    found, counts = terms(matches, join)
    constants = np.zeros(size) + form.evaluate(form.constant, counts)
    for slot, values in zip(form.calls, called, strict=True):
        constants += form.evaluate(slot.coefficient, counts) * values
    cells, entries = [], []
    for slot, (owners, rows) in zip(form.slots, found, strict=True):
        listing = form.listing(slot.atom)
        factors = np.broadcast_to(form.evaluate(slot.coefficient, counts), size)[owners]
        constants += np.bincount(owners, factors * listing.fixed[rows], size)
        target = (rows >= 0) & (rows < listing.targets)
        cells.append((owners[target], rows[target] + listing.offset))
        entries.append(factors[target])
    (owner, columns), inverse = keys.distinct(
        [np.concatenate(side) for side in zip(*cells, strict=True)]
    )
    coefficients = np.bincount(inverse, np.concatenate(entries), len(columns)).astype(float)
    lengths = np.bincount(owner, minlength=size)
    _note_broken(assembly, matches, constants, lengths == 0)
    low = np.bincount(owner, np.minimum(coefficients, 0), size).astype(float)
    high = np.bincount(owner, np.maximum(coefficients, 0), size).astype(float)
    keep = np.flatnonzero((lengths > 0) & _violable(form, constants, low, high))
    if len(keep):
        starts = np.concatenate([[0], np.cumsum(lengths)])
        block = _block(form, columns, coefficients, constants, starts)
        bindings = {name: matches.binding(name) for name in form.variables}
        piece = Piece(form.index, block, bindings)
        assembly.pieces.append(piece if len(keep) == size else piece.take(keep))
