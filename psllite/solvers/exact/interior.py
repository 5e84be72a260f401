"""A primal-dual interior-point method with sparse factors, run on each component by itself."""

from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, starts_of
from psllite.problem import Problem, Rows
from psllite.solvers.certificate import Monitor
from psllite.solvers.native import INTERIOR, barrier
from psllite.solvers.native.barrier import Batch
from psllite.solvers.native.elimination import Factor, Graph
from psllite.solvers.native.newton import WIDE, Path
from psllite.solvers.native.records import RowRecord
from psllite.solvers.solution import Check

_MOST_STEPS = 200
_MOST_FILL = 20_000_000  # each entry of a factor takes up to 64 bytes while it is laid out
_BYTES = 300  # for a row or an atom
_ALWAYS_SPARE = 16e6  # a batch of small components never takes more
_WORK_IN_A_CALL = 3e7  # between looks at the clock and at Ctrl-C


class Answer(NamedTuple):
    """Values and multipliers, with each component's outcome as `native.barrier` names it."""

    values: Floats
    y: Floats
    outcomes: Ids
    steps: int
    history: list[Check]


def solve(problem: Problem, labels: Ids, products: float, monitor: Monitor) -> Answer:
    """Solve each component whose factor takes at most so many products."""
    allowed = np.full(labels.max() + 1, products)
    spare = problem.spare - _BYTES * (problem.rows + problem.size + problem.entries / 4)
    if spare < -_ALWAYS_SPARE:
        refused = np.full(len(allowed), barrier.REFUSED, np.int32)
        return Answer(np.zeros(problem.size), np.zeros(problem.rows), refused, 0, [])
    rows, row_numbers, owners = _sorted_rows(Rows.of(problem), labels)
    row_counts = np.bincount(owners, minlength=len(allowed))
    atoms, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    row_starts, atom_starts = starts_of(row_counts), starts_of(sizes)
    within = np.empty(problem.size, np.int32)
    within[atoms] = np.arange(problem.size) - np.repeat(atom_starts[:-1], sizes)
    held = np.bincount(rows.columns, rows.coefficients != 0, problem.size) > 0
    record = RowRecord(
        *(len(rows), rows.starts, within[rows.columns], rows.coefficients, rows.constants),
        *(rows.weights, rows.exponents.astype(np.int32), -1.0 * rows.equality),
    )

    widths, is_wide = rows.widths, rows.widths > WIDE
    nodes = sizes + np.bincount(owners[is_wide], minlength=len(sizes))
    cells = np.bincount(owners, np.where(is_wide, widths, widths * (widths - 1) // 2), len(sizes))
    # Columns of d entries take d(d − 1)/2 products each, which bounds their total length.
    longest = nodes + np.sqrt(2 * nodes * allowed) + 4 * allowed ** (2 / 3)  # and a dense corner
    room = np.minimum(nodes * (nodes - 1) // 2, longest)
    room = np.minimum(room, min(_MOST_FILL, (spare + _ALWAYS_SPARE) / 64)).astype(np.int64)
    most_steps = min(_MOST_STEPS, monitor.max_iterations - monitor.iterations)
    outcomes, steps = np.zeros((2, len(sizes)), np.int32)
    x, y, state = np.zeros(problem.size), np.zeros(len(rows)), np.zeros(barrier.STATE)
    trace = np.full((most_steps + 1, 3), -1.0)
    batch = Batch(
        *(len(sizes), most_steps, row_starts, atom_starts, room, allowed),
        *(x, y, outcomes, steps, state, trace),
    )
    needs = nodes, row_counts, np.bincount(owners, widths, 1), cells, room
    memory = _memory(*(int(each.max()) + 1 for each in needs))
    python_steps = 1000 * (len(rows) + problem.size) + 15 * np.minimum(allowed, nodes**3 / 6).sum()
    while most_steps > 0 and state[barrier.COMPONENT] < len(sizes):
        settings = float(monitor.tolerance), _WORK_IN_A_CALL
        INTERIOR.run(barrier.advance, record, batch, *memory, *settings, steps=python_steps)
        monitor.progress("solving", monitor.iterations + int(steps.max()), None)
        if monitor.deadline.passed:
            break
    values, multipliers = np.empty(problem.size), np.zeros(problem.rows)
    values[atoms], multipliers[row_numbers] = x, y
    if (conflicting := outcomes == barrier.INFEASIBLE).any():
        multipliers[row_numbers] *= conflicting[owners]
    checks = enumerate(trace.tolist() if len(sizes) == 1 else (), monitor.iterations)
    history = [Check(step, *check) for step, check in checks if check[0] >= 0]
    return Answer(values * held, multipliers, outcomes, int(steps.max()), history)


def _sorted_rows(rows: Rows, labels: Ids) -> tuple[Rows, Indices, Ids]:
    """The rows that matter by component, their old numbers, and their components."""
    (numbers,) = ((rows.hard | (rows.weights > 0)) & (rows.widths > 0)).nonzero()
    owners = labels[rows.columns[rows.starts[numbers]]]
    if len(numbers) == len(rows) and not owners.any():
        return rows, numbers, owners
    order = np.argsort(owners, kind="stable")
    return rows.take(numbers[order]), numbers[order], owners[order]


def _memory(
    nodes: int, rows: int, entries: int, cells: int, room: int
) -> tuple[Graph, Factor, Path]:
    """Room for the largest component. Pages that are never written cost nothing."""

    def ids(*lengths: int) -> list[Ids]:
        return [np.empty(length, np.int32) for length in lengths]

    graph = Graph(np.empty(4 * room, np.int64), *ids(nodes, 2 * room, 2 * room, *[nodes] * 4))
    pattern = ids(nodes, nodes, room, nodes, room, nodes)
    factor = Factor._make([*pattern, np.empty(nodes + room), np.empty(nodes)])
    per_row, per_limit = np.empty((9, rows)), np.empty((6, 2 * (rows + nodes)))
    return graph, factor, Path._make([*ids(entries, cells), np.empty(nodes), *per_row, *per_limit])
