"""The components that an edit reaches. Only those need to be solved again."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Ids, Indices
from psllite._util.records import record
from psllite.grounding.access import untouched
from psllite.grounding.incremental.changes import carry
from psllite.grounding.incremental.update import Carried
from psllite.problem import Block, Part, Problem, Start
from psllite.relational import keys


@record
class LocalEdit:
    """The ``part`` of the new problem that an edit reaches, and the old answer carried over."""

    part: Part
    start: Carried

    @property
    def problem(self) -> Problem:
        return self.start.new.problem

    @property
    def is_old(self) -> list[bool]:
        """For each block of the part, whether its rows were there before the edit."""
        return [self.problem.blocks[number] not in self.start.added for number in self.part.blocks]

    def carried(self, per_old_column: NDArray[Any]) -> NDArray[Any]:
        """The same numbers in the new columns, with 0 for a new target."""
        zeros = np.zeros(self.problem.size, per_old_column.dtype)
        return carry(per_old_column, self.start.column_map, zeros)

    def placed(self, whole: NDArray[Any], local: NDArray[Any]) -> NDArray[Any]:
        """A copy of an array over all columns, with these numbers for the part's."""
        whole = whole.copy()
        whole[self.part.atoms] = local
        return whole


def placed_start(problem: Problem, whole: Start, part: Part, local: Start) -> Start:
    """Soft values and multipliers, with those of a part replaced. A squared row's follow from x."""
    values, old = whole.values.copy(), whole.multipliers or (None,) * len(problem.blocks)
    values[part.atoms] = local.values
    stored = [None if b.exponent == 2 else y for b, y in zip(problem.blocks, old, strict=True)]
    for number, rows, new in zip(part.blocks, part.rows, local.multipliers or (), strict=True):
        if (block := problem.blocks[number]).exponent != 2:
            y = np.zeros(len(block)) if old[number] is None else np.array(old[number])
            y[rows] = new
            stored[number] = y
    return Start(values, tuple(stored))


def local_edit(start: Start, largest_share: float) -> LocalEdit | None:
    """None if the model was grounded afresh, or the edit reaches a larger share of it."""
    if not isinstance(start, Carried):
        return None
    problem = start.new.problem
    changed = sum(len(block) for block, _ in start.removed) + sum(map(len, start.added))
    if changed >= largest_share * problem.rows:
        return None
    atoms = _reached(start)
    if len(atoms) > largest_share * problem.size:
        return None
    part = _cut(problem, atoms, start)
    _carry_undetermined(start, part)
    return LocalEdit(part, start)


def _reached(start: Carried) -> Indices:
    """The targets of the components that lost or gained a row. Hands the labels on."""
    labels, moved, size = start.old.components, start.column_map, start.new.catalog.size
    hit = [labels[block.columns.ravel()] for block, _ in start.removed]
    if moved is not None or size != len(labels):
        fresh = labels.max(initial=-1) + 1
        labels = carry(labels, moved, np.arange(fresh, fresh + size, dtype=np.int32))
        hit.append(labels[labels >= fresh])
    hit += [labels[block.columns.ravel()] for block in start.added]
    atoms = keys.narrowed([labels], [np.concatenate([np.zeros(0, np.int32), *hit])])
    if any(_joins_components(block, labels) for block in start.added):
        labels = labels.copy()
        labels[atoms] = labels[atoms[0]]
    vars(start.new)["components"] = labels
    return atoms


def _joins_components(block: Block, labels: Ids) -> bool:
    _, columns, starts = block.csr()
    own = labels[columns]
    return bool((own != np.repeat(own[starts[:-1]], np.diff(starts))).any())


def _cut(problem: Problem, atoms: Indices, start: Carried) -> Part:
    wanted, found = atoms.astype(np.int32), {}
    for number, block in enumerate(problem.blocks):
        rows = (
            np.arange(len(block)) if block in start.added else start.finder.rows_with(block, wanted)
        )
        if len(rows):
            found[number] = rows
    taken = (problem.blocks[number].take(rows) for number, rows in found.items())
    blocks = (replace(b, columns=atoms.searchsorted(b.columns).astype(np.int32)) for b in taken)
    return Part(
        Problem(len(atoms), (*blocks,), problem.spare), atoms, (*found,), (*found.values(),)
    )


def _carry_undetermined(start: Carried, part: Part) -> None:
    before = start.old.undetermined
    if start.column_map is not None:
        before = start.column_map[before].astype(np.int64)
    own = part.atoms[untouched(part.problem)]
    others = before[(before >= 0) & ~np.isin(before, part.atoms)] if len(before) else before
    vars(start.new)["undetermined"] = np.sort(np.append(others, own), kind="stable")
