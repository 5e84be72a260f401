"""A rule whose three open atoms form a triangle, as in transitivity, read by compiled loops.

They try the same bindings as `scan` does, some twenty times faster, once the atoms are indexed.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, permutations

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices
from psllite.compiled.threads import run_all, thread_count
from psllite.grounding.forms import Form, ordinary
from psllite.grounding.rows.conditions import call, holds
from psllite.lazy import native, scan
from psllite.lazy.choice import Side
from psllite.lazy.native import LIBRARY, Edge, Loads, Ranking
from psllite.lazy.scan import Candidates
from psllite.relational import keys
from psllite.relational.index import Numbering
from psllite.relational.selection import Selection
from psllite.solvers.native.offsets import HUGE

Corners = tuple[int, int, int]
"""The first, the second and the closing slot."""
ENTRY_BYTES = 24
"""For each atom of each of the three."""
_PART_ROWS = 1 << 22
_LANE_DEGREE = 256  # Each lane reads the closing atoms again, which pays only among many partners.
_MOST_LANES = 16
_SPARSE = 0.1
_BISECTIONS = 6


def corners_of(form: Form) -> Corners | None:
    """Two joined atoms bind the third, and all else in the rule lies within one of the three."""
    with_targets = [i for i, slot in enumerate(form.slots) if form.listing(slot.atom).open]
    if len(with_targets) != 3 or form.equality:
        return None
    atoms = [slot.atom for slot in (*form.slots, *form.calls)] + [c.atom for c in form.conditions]
    for chosen in permutations(with_targets):
        first, second, closing = (set(ordinary(form.slots[i].atom)) for i in chosen)
        others = (set(ordinary(atom)) for atom in atoms)
        if (
            all(form.slots[i].driver for i in chosen[:2])
            and all([first & second, first & closing, closing - first, closing - second])
            and closing <= first | second
            and all(any(names <= own for own in (first, second, closing)) for names in others)
        ):
            return chosen[0], chosen[1], chosen[2]
    return None


@dataclass(frozen=True)
class Corner:
    """One open slot's atoms. ``constants`` has what all else on their variables adds."""

    names: tuple[str, ...]
    atoms: Selection
    rows: Ids  # among the targets, or -1
    constants: Floats
    offset: int
    coefficient: float

    def columns(self, names: list[str]) -> list[Ids]:
        return [self.atoms.columns[self.names.index(name)] for name in names]

    def ids(self, places: Ids | Indices) -> dict[str, Ids]:
        return {n: ids.take(places) for n, ids in zip(self.names, self.atoms.columns, strict=True)}

    def take(self, some: Indices) -> Corner:
        constants = self.constants[some] if self.constants.strides[0] else self.constants
        return replace(
            self, atoms=self.atoms[some], rows=self.rows[some], constants=constants[: len(some)]
        )

    def grouped(
        self, groups: np.ndarray, own: np.ndarray, count: int, by_key: bool
    ) -> tuple[Corner, Edge]:
        """By group, and perhaps by key in each; without those that have no group or key."""
        table = self
        order = groups.astype(np.int64) << 32 | own if by_key else groups
        if min(groups.min(initial=0), own.min(initial=0)) < 0 or (order[1:] < order[:-1]).any():
            some = np.flatnonzero((groups >= 0) & (own >= 0))
            some = some[keys.stable_sort(keys.pack([groups[some], own[some]][: 1 + by_key]))[0]]
            table, groups, own = self.take(some), groups[some], own[some]
        stride = int(bool(table.constants.strides[0]))
        return table, Edge(
            groups.searchsorted(np.arange(count + 1, dtype=groups.dtype)),
            np.ascontiguousarray(own, np.int32),
            np.ascontiguousarray(table.rows, np.int32),
            table.offset,
            np.array(table.constants if stride else table.constants[:1]),
            stride,
            np.array([table.coefficient]),
        )


def _corner_tables(form: Form, side: Side, chosen: Corners) -> Iterator[Corner]:
    """An atom that a condition or a missing driver rules out gets −HUGE."""
    slots = [index for index in range(len(form.slots)) if index not in chosen]
    calls, conditions, constant = list(form.calls), list(form.conditions), side.constant
    for index in chosen:
        atoms, coefficient = scan.SlotAtoms(form, index), side.coefficients[index]
        listing, table, names = atoms.listing, atoms.selection, set(atoms.names)
        rows, size = listing.unmirrored(table.rows), len(table)
        ids = dict(zip(atoms.names, table.columns, strict=True))
        total, kept = np.full(size, constant), np.ones(size, bool)
        if len(listing.observed_atoms):
            total += coefficient * listing.values(rows)
            rows = np.where(rows < listing.targets, rows, -1)
        for other in [i for i in slots if names >= {*ordinary(form.slots[i].atom)}]:
            slots.remove(other)
            closed = scan.SlotAtoms(form, other)
            found = closed.rows(Candidates(ids, total))
            total += side.coefficients[other] * closed.listing.values(
                closed.listing.unmirrored(found)
            )
            kept &= (found >= 0) | (other in side.optional)
        for condition in [one for one in conditions if names >= {*ordinary(one.atom)}]:
            conditions.remove(condition)
            kept &= holds(form, condition, ids.__getitem__, size)
        for slot in [one for one in calls if names >= {*ordinary(one.atom)}]:
            calls.remove(slot)
            called = call(form, slot.atom, ids.__getitem__, size)
            total += form.evaluate(slot.coefficient) * called
        total[~kept], constant = -HUGE, 0.0
        if size and total.min() == total.max():
            total = np.broadcast_to(total[0], size)
        yield Corner(atoms.names, table, rows, total, listing.offset, coefficient)


class Triangle:
    """Its rows are those whose three atoms are listed. Lanes have no say in any sum's order."""

    def __init__(self, tables: list[Corner]) -> None:
        first, second, closing = tables
        a = [name for name in first.names if name in closing.names]
        b = [name for name in first.names if name in second.names]
        c = [name for name in closing.names if name not in first.names]
        by_a, by_b, by_c = (
            Numbering(table.columns(names), len(table.rows))
            for table, names in ((first, a), (second, b), (second, c))
        )

        def edge(table: Corner, *numberings: tuple[Numbering, list[str]]) -> tuple[Corner, Edge]:
            groups, own = (by.find(table.columns(on), len(table.rows)) for by, on in numberings)
            return table.grouped(groups, own, numberings[0][0].count, table is first)

        sides = (
            edge(first, (by_a, a), (by_b, b)),
            edge(second, (by_b, b), (by_c, c)),
            edge(closing, (by_a, a), (by_c, c)),
        )
        self._tables, self._edges = [side[0] for side in sides], [side[1] for side in sides]
        self._a, self._b, self._c = by_a.count, by_b.count, by_c.count
        starts, size = self._edges[1].starts, len(self._edges[1].keys)
        self._lanes = int(np.clip(size / max(self._b, 1) / _LANE_DEGREE, 2, _MOST_LANES))
        self._scratch = np.zeros((self._lanes, self._c + 8, 2))
        self._b_blocks = _even_cuts(starts, self._lanes)
        ends, ranked, places = np.zeros((3, size), np.int32)
        groups = np.zeros(native.GROUP_FIELDS * self._b)
        self._ranking = Ranking(groups, ends, ranked, np.zeros(size), places)
        self._fixed: dict[tuple[float, bool], float] = {}
        met = np.append(0, np.diff(starts)[self._edges[0].keys]).cumsum()
        self.rows = int(met[-1])
        """How many bindings the first two atoms have."""
        self._a_blocks = _even_cuts(met[self._edges[0].starts], self._lanes)
        cuts = np.unique(_even_cuts(met, 1 + self.rows // _PART_ROWS)).tolist()
        self._parts = [(low, high, int(met[high] - met[low])) for low, high in pairwise(cuts)]

    @classmethod
    def of(cls, form: Form, side: Side, chosen: Corners) -> Triangle:
        return cls(list(_corner_tables(form, side, chosen)))

    @cached_property
    def _observed(self) -> Triangle | None:
        """The bindings without a target, which are no rows."""
        tables = [table.take(np.flatnonzero(table.rows < 0)) for table in self._tables]
        return Triangle(tables) if all(len(table.rows) for table in tables) else None

    def gaps(self) -> Candidates | None:
        """The closing atoms that are not listed, if they are few; else None."""
        (first, second, _), (ones, twos, closing) = self._tables, self._edges
        if self._a * self._c > 2 * len(closing.keys):
            return None
        missing = np.ones((self._a, self._c), bool)
        missing[np.repeat(np.arange(self._a), np.diff(closing.starts)), closing.keys] = False
        missing[np.diff(ones.starts) == 0] = False
        a, c = np.nonzero(missing)
        with_c = np.zeros(self._c, np.int64)
        with_c[twos.keys] = np.arange(len(twos.keys))
        ids = second.ids(with_c[c]) | first.ids(ones.starts[a])
        return Candidates({name: ids[name] for name in self._tables[2].names}, np.zeros(len(a)))

    def is_sparse(self, violated: float) -> bool:
        """Whether so many are few of its rows. If not, the rule gains little by being lazy."""
        return violated <= _SPARSE * self.rows

    def threshold(self, x: Floats, least: float, count: int) -> float:
        """An excess that about so many rows pass, where more pass ``least``."""
        low, high = least, sum(self._highest(edge, x) for edge in self._edges)
        for _ in range(_BISECTIONS):
            found = self.count(x, least=(middle := (low + high) / 2))
            low, high = (middle, high) if found >= count else (low, middle)
            if count <= found < 1.5 * count:
                break
        return low

    def mark(self, atoms: np.ndarray) -> None:
        """Set a 1 for each target that may be in a row."""
        for table in self._tables:
            atoms[table.rows[table.rows >= 0] + table.offset] = 1

    def _highest(self, edge: Edge, x: Floats) -> float:
        LIBRARY.run(native.highest, edge, len(edge.keys), x, most := np.zeros(1))
        return float(most[0])

    def _rank(self, x: Floats, needed: float) -> None:
        floor, blocks = needed - self._highest(self._edges[0], x), self._b_blocks.tolist()
        rank = partial(LIBRARY.run, native.rank, self._edges[1], self._ranking, x, floor)
        run_all(lambda lane: rank(*blocks[lane : lane + 2]), self._lanes, thread_count())

    @cached_property
    def _tiles(self) -> Indices:
        """For each block of b and each a, where its first entries begin."""
        first = self._edges[0]
        groups = np.arange(self._a, dtype=np.int64) << 32
        order = np.repeat(groups, np.diff(first.starts)) | first.keys
        return order.searchsorted(groups | self._b_blocks[:, None])

    @cached_property
    def _loads(self) -> Loads:
        return Loads(*(np.zeros(len(edge.keys)) for edge in self._edges))

    def cost(self, x: Floats, weight: float, forces: Floats) -> float:
        """As squared rows of this weight. Adds their forces to the atoms'."""
        return weight * self._sweep(x, 0.0, False, 2.0 * weight, forces)

    def count(self, x: Floats, stiffness: Floats | None = None, least: float = 0.0) -> int:
        """How many rows pass ``least``. Adds their Σ a² to each atom's ``stiffness``."""
        out = np.zeros(len(x)) if stiffness is None else stiffness
        return round(self._sweep(x, least, True, 1.0, out))

    def _sweep(self, x: Floats, least: float, counting: bool, factor: float, out: Floats) -> float:
        if (key := (least, counting)) not in self._fixed:
            self._fixed[key] = self._observed._add(x, *key, 0.0, out) if self._observed else 0.0
        return max(self._add(x, least, counting, factor, out) - self._fixed[key], 0.0)

    def _add(self, x: Floats, least: float, counting: bool, factor: float, out: Floats) -> float:
        ceiling, lanes = self._highest(self._edges[2], x), self._lanes
        self._rank(x, least - ceiling)
        self._scratch[:, :, 0], totals = -HUGE, np.zeros((lanes, 8))
        shared, blocks = (*self._edges, self._ranking, self._loads), self._a_blocks.tolist()
        tiles = self._tiles

        def tile(turn: int, lane: int) -> None:
            # In one turn no two lanes share an a or a b, so none writes where another does.
            block = (lane + turn) % lanes
            own = *tiles[block : block + 2], *blocks[lane : lane + 2], self._scratch[lane]
            LIBRARY.run(native.sweep, *shared, x, least, ceiling, counting, *own, totals[lane])

        for turn in range(lanes):
            run_all(partial(tile, turn), lanes, thread_count())
        LIBRARY.run(native.unload, *shared, self._a, self._b, factor, counting, out)
        return float(totals.sum())

    def violated(
        self, x: Floats, least: float, near: float, unlisted: bool = False
    ) -> Iterator[Candidates]:
        """As `scan.violated`. With ``unlisted``, the others: those that lack the closing atom."""
        ceiling = 0.0 if unlisted else max(self._highest(self._edges[2], x), 0.0)
        self._rank(x, least - ceiling)
        self._scratch[:, :, 0] = absent = 0.0 if unlisted else -HUGE
        wanted = max(min(near, least), -HUGE / 2)  # What is ruled out has −HUGE, and is never near.
        limits = least - ceiling, wanted, absent
        most = max((rows for _, _, rows in self._parts), default=0)
        room = [(np.empty((most, 2), np.int32), np.empty(most)) for _ in range(self._lanes)]

        def pick(parts: list[tuple[int, int, int]], counts: Indices, lane: int) -> None:
            low, high, _ = parts[lane]
            a = int(self._edges[0].starts.searchsorted(low, "right")) - 1
            own = a, low, high, self._scratch[lane], *room[lane], counts[lane:]
            LIBRARY.run(native.pick, *self._edges, self._ranking, x, *limits, *own)

        for begin in range(0, len(self._parts), self._lanes):
            parts = self._parts[begin : begin + self._lanes]
            counts = np.zeros(self._lanes, np.int64)
            run_all(partial(pick, parts, counts), len(parts), thread_count())
            if counts.any():
                found = ([one[:n] for one in own] for own, n in zip(room, counts, strict=True))
                pairs, excess = map(np.concatenate, zip(*found, strict=True))
                ids = self._tables[1].ids(pairs[:, 1]) | self._tables[0].ids(pairs[:, 0])
                yield Candidates(ids, excess)


def _even_cuts(ends: Indices, count: int) -> Indices:
    """Places in a running total from 0 that cut it into parts of about one size."""
    cuts = ends.searchsorted(np.linspace(0, ends[-1], count + 1))
    cuts[-1] = len(ends) - 1
    return cuts
