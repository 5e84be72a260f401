"""Finding the blocks, an order of each one's atoms in which its rows are short, and its diagram."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask, spans, starts_of, sums
from psllite.discrete.diagrams import Built, add_up_exactly, all_states, restricted
from psllite.discrete.native.diagrams import DEAD
from psllite.problem import Deadline, Rows

_SMALLEST, _LARGEST_BLOCK = 4, 5000  # atoms in the average block, and in any
_NARROW = 16  # choices in a row that says which choices are near each other
_ALL_NODES, _MOST_NODES = 3e6, 100_000  # of the whole plan, and of a block
_BYTES_PER_NODE = 60
_TRIES = 32  # orders of a block's choices
_FAINT = 1e-6  # a bond that each choice has with the start, so that a new piece begins at an end


class Plan(NamedTuple):
    """``atoms`` are in the diagrams' order, and ``starts`` says where each block's begin.

    ``priced`` marks the rows that no diagram has, and ``homes`` gives each row's block, or −1.
    """

    atoms: Indices
    starts: Indices
    diagrams: list[Built]
    priced: Mask
    homes: Indices


def find_plan(rows: Rows, memory: float, deadline: Deadline) -> Plan | None:
    """None if the rows, which are in whole numbers, have no blocks that fit in diagrams."""
    labels = find_blocks(rows)
    if labels is None or np.bincount(labels).max() > _LARGEST_BLOCK:
        return None
    homes = rows.reduce(np.minimum, labels[rows.columns])
    homes[(homes != rows.reduce(np.maximum, labels[rows.columns])) | (rows.widths == 0)] = -1
    atoms, starts = np.argsort(labels, kind="stable"), starts_of(np.bincount(labels))
    numbers = np.argsort(homes, kind="stable")
    ends = np.searchsorted(homes[numbers], np.arange(len(starts)))
    diagrams, priced = [], homes < 0
    spare = min(_ALL_NODES, memory / _BYTES_PER_NODE)
    for block, (begin, end) in enumerate(pairwise(starts)):
        own = numbers[ends[block] : ends[block + 1]]
        part = rows.take(own).over(atoms[begin:end])
        places = _choice_places(part)
        order = np.argsort(places, kind="stable")
        most = min(spare * (end - begin) / (rows.size - begin), _MOST_NODES)
        part = part.renumbered(np.argsort(order), part.size)
        built, priced[own] = _build(part, places[order], most)
        if built is None or built.root == DEAD or deadline.passed:
            return None
        atoms[begin:end], spare = atoms[begin:end][order], spare - len(built.nodes.low)
        diagrams.append(built)
    return Plan(atoms, starts, diagrams, priced, homes)


def _build(rows: Rows, places: Indices, most: float) -> tuple[Built | None, Mask]:
    """First all the short rows at once, and then long ones while they fit. Marks those left out."""
    lengths = places[rows.columns[rows.starts[1:] - 1]] - places[rows.columns[rows.starts[:-1]]]
    usable = add_up_exactly(rows)
    short = usable & (lengths < min(_NARROW, places[-1] / 2 + 1))
    built = restricted(all_states(rows.size), rows.take(short), most)
    left = ~short
    # Rows over the same atoms go together. Hard ones go first: those over most of the block, which
    # prices would keep worst, and then the narrowest.
    marks = rows.total(np.sin(rows.columns + 1.0))
    long = np.flatnonzero(usable & ~short)
    sizes = np.where(rows.widths > rows.size / 2, -rows.widths, rows.widths)
    long = long[np.lexsort((sizes[long], ~rows.hard[long]))]
    for mark in dict.fromkeys(marks[long].tolist()):
        if built is None or len(built.nodes.low) > most / 2:
            break
        group = left & usable & (marks == mark)
        if larger := restricted(built, rows.take(group), most):
            built, left = larger, left & ~group
    return built, left


def find_blocks(rows: Rows) -> Indices | None:
    """Each atom's block. Rows join atoms from the narrowest up, until a block would have half.

    Those are the hard rows or, if they join too little, the soft ones too.
    """
    for joining in (rows.hard, np.ones(len(rows), bool)):
        widths, labels = np.unique(rows.widths[joining]), np.arange(rows.size)
        while len(widths):  # a bisection
            middle = len(widths) // 2
            trial = rows.take(joining & (rows.widths <= widths[middle])).labels()
            if np.bincount(trial).max() <= rows.size / 2:
                labels, widths = trial, widths[middle + 1 :]
            else:
                widths = widths[:middle]
        sizes = np.bincount(labels)
        if sizes[labels].mean() >= _SMALLEST:
            # Lone atoms cost nothing in a diagram, and are quicker together.
            lone = np.flatnonzero(sizes[labels] == 1)
            labels[lone] = len(sizes) + np.arange(len(lone)) // 4
            return np.unique(labels, return_inverse=True)[1]
    return None


def _choice_places(rows: Rows) -> Indices:
    """For each atom of a block, the place of its *choice*: the day, in a roster.

    A choice is a lone atom, or atoms that exclude each other with any atom that is their sum.
    """
    choices = _choices(rows)
    count = int(choices.max()) + 1
    owners, members = np.divmod(np.unique(rows.owners * count + choices[rows.columns]), count)
    widths = np.bincount(owners, minlength=len(rows))
    # Rows over the same choices share most of what a diagram must remember.
    marks = np.bincount(owners, np.random.default_rng(0).random(count)[members], len(rows))
    narrow = np.flatnonzero((widths > 1) & (widths <= _NARROW))
    _, firsts, repeats = np.unique(marks[narrow], return_index=True, return_counts=True)
    if not len(firsts):
        return choices
    weights = np.zeros(len(rows))
    weights[narrow[firsts]] = np.log2(1 + repeats)
    kept = weights[owners] > 0
    members, widths, weights = members[kept], widths[weights > 0], weights[weights > 0]
    return _chained_places(members, widths, weights, count)[choices]


def _choices(rows: Rows) -> Indices:
    choices = np.arange(rows.size)
    units = rows.hard & rows.reduce(np.logical_and, np.abs(rows.coefficients) == 1)
    ups = rows.total((rows.coefficients > 0).astype(float))
    exclusive = (ups >= rows.widths - 1) & (rows.lowest == -1)
    exclusive |= rows.equality & (ups <= 1) & (rows.highest == 1)
    numbers = np.flatnonzero(units & exclusive & ((rows.widths > 2) | rows.equality))
    taken = np.zeros(rows.size, bool)
    for row in numbers[np.lexsort((rows.widths[numbers], ~rows.equality[numbers]))].tolist():
        atoms = rows.columns[rows.starts[row] : rows.starts[row + 1]]
        if not taken[atoms].any():
            choices[atoms], taken[atoms] = atoms[0], True
    return np.unique(choices, return_inverse=True)[1]


def _chained_places(members: Indices, widths: Indices, weights: Floats, count: int) -> Indices:
    """An order of the rows' ``members`` in which the rows are short.

    Next is always the choice with the largest share of its bonds to those before it. So a chain is
    followed to its end, even where days off cut it into pieces. Several first choices are tried.
    """
    starts, owners = starts_of(widths)[:-1], np.repeat(np.arange(len(widths)), widths)
    pairs = members.repeat(widths[owners]) * count + members[spans(starts[owners], widths[owners])]
    bonds = sums(pairs, (weights / widths**2).repeat(widths**2), count**2).reshape(count, count)
    np.fill_diagonal(bonds, 0)
    degrees = bonds.sum(axis=1) + _FAINT
    taken = np.argsort(degrees, kind="stable")[:_TRIES]  # the ends of a chain have few bonds
    tries = np.arange(len(taken))
    places, held = np.zeros((len(taken), count), np.int64), np.full((len(taken), count), _FAINT)
    for place in range(count):
        places[tries, taken], held[tries, taken] = place, -np.inf
        held += bonds[taken]
        taken = (held / degrees).argmax(axis=1)
    first, last = (how.reduceat(places[:, members], starts, 1) for how in (np.minimum, np.maximum))
    best: Indices = places[((last - first) @ weights).argmin()]
    return best
