"""Variable elimination. Bucket b sums, or minimises, over the first variable of its clique.

Its message has a cell for each joint state of the clique's other variables. The clique's states
are walked depth first, so that a step costs only the entries of the one state that changes.
"""

import math

from psllite.compiled.source import F64, I64, f64_at, i32_at, i64_at, shift
from psllite.discrete.native.factors import breaks, draw, loss, traits_of, uniform
from psllite.discrete.native.offsets import (
    BROKEN,
    BUCKET_ROWS,
    BUCKET_STARTS,
    CELL,
    CHILD_HEADS,
    CHILD_STARTS,
    CHILDREN,
    CHOSEN,
    CLIQUE_STARTS,
    CLIQUES,
    CONSTANTS,
    COSTS,
    DOWNWARD,
    ENERGIES,
    ENERGY,
    ENTRY_ROWS,
    FIRST,
    HUGE,
    IMPOSSIBLE,
    LEVEL,
    LEVELS,
    LOSSES,
    MASS,
    MESSAGES,
    NEXT_CHILDREN,
    NEXT_ENTRIES,
    PICK_BEST,
    PICK_RANDOM,
    PROBABILITIES,
    RANDOM,
    ROW_COEFFICIENTS,
    ROW_EXCESS,
    ROW_STARTS,
    ROW_STATES,
    SAVED,
    SPREAD,
    STATE_HEADS,
    SUM,
    UPWARD,
    WEIGHTS,
)


def _link(graph: I64, plan: I64, bucket: int, root: F64, on: bool) -> None:
    """List the bucket's entries by state and its children by last variable, or empty the lists."""
    starts, heads = i64_at(graph[ROW_STARTS]), i64_at(plan[STATE_HEADS])
    bucket_starts, child_starts = i64_at(plan[BUCKET_STARTS]), i64_at(plan[CHILD_STARTS])
    root[ENERGY] = root[BROKEN] = root[CELL] = root[MASS] = 0.0
    for place in range(bucket_starts[bucket], bucket_starts[bucket + 1]):
        row = i64_at(plan[BUCKET_ROWS])[place]
        excess = f64_at(plan[ROW_EXCESS])[row] = f64_at(graph[CONSTANTS])[row]
        root[ENERGY] += f64_at(graph[WEIGHTS])[row] * loss(traits_of(graph, row), excess)
        root[BROKEN] += 1.0 * breaks(traits_of(graph, row), excess)
        for entry in range(starts[row], starts[row + 1]):
            state = i32_at(graph[ROW_STATES])[entry]
            i64_at(plan[NEXT_ENTRIES])[entry], heads[state] = heads[state], entry if on else -1
    heads = i64_at(plan[CHILD_HEADS])
    for place in range(child_starts[bucket], child_starts[bucket + 1]):
        child = i64_at(plan[CHILDREN])[place]
        last = i64_at(plan[CLIQUES])[i64_at(plan[CLIQUE_STARTS])[child + 1] - 1]
        i64_at(plan[NEXT_CHILDREN])[child], heads[last] = heads[last], child if on else -1


def _cell(graph: I64, plan: I64, bucket: int) -> int:
    """Where the bucket's message has the chosen states."""
    first, starts, cell = i64_at(graph[FIRST]), i64_at(plan[CLIQUE_STARTS]), 0
    for place in range(starts[bucket] + 1, starts[bucket + 1]):
        v = i64_at(plan[CLIQUES])[place]
        cell = cell * (first[v + 1] - first[v]) + i32_at(plan[CHOSEN])[v] - first[v]
    return i64_at(plan[MESSAGES])[bucket] + cell


def _enter(graph: I64, plan: I64, batch: I64, variable: int, state: int, level: F64) -> None:
    """Put a variable in a state, and add what that costs to the level."""
    excess, entry = f64_at(plan[ROW_EXCESS]), i64_at(plan[STATE_HEADS])[state]
    i32_at(plan[CHOSEN])[variable] = state
    while entry >= 0:
        row = i64_at(plan[ENTRY_ROWS])[entry]
        traits, old = traits_of(graph, row), excess[row]
        new = excess[row] = old + f64_at(graph[ROW_COEFFICIENTS])[entry]
        f64_at(plan[SAVED])[entry] = old
        level[ENERGY] += f64_at(graph[WEIGHTS])[row] * (loss(traits, new) - loss(traits, old))
        level[BROKEN] += 1.0 * breaks(traits, new) - 1.0 * breaks(traits, old)
        entry = i64_at(plan[NEXT_ENTRIES])[entry]
    child = i64_at(plan[CHILD_HEADS])[variable]
    while child >= 0:
        level[ENERGY] += f64_at(batch[UPWARD])[_cell(graph, plan, child)]
        child = i64_at(plan[NEXT_CHILDREN])[child]


def _leave(graph: I64, plan: I64, batch: I64, variable: int, mass: float) -> None:
    """Undo `_enter`, and hand the probability of the states so far to rows and children."""
    excess = f64_at(plan[ROW_EXCESS])
    entry = i64_at(plan[STATE_HEADS])[i32_at(plan[CHOSEN])[variable]]
    while entry >= 0:
        row, old = i64_at(plan[ENTRY_ROWS])[entry], f64_at(plan[SAVED])[entry]
        if mass > 0:
            traits = traits_of(graph, row)
            f64_at(plan[LOSSES])[row] += mass * (loss(traits, excess[row]) - loss(traits, old))
        excess[row], entry = old, i64_at(plan[NEXT_ENTRIES])[entry]
    child = i64_at(plan[CHILD_HEADS])[variable]
    while child >= 0 and mass > 0:
        f64_at(batch[DOWNWARD])[_cell(graph, plan, child)] += mass
        child = i64_at(plan[NEXT_CHILDREN])[child]


def _count(batch: I64, cell: int, energy: float, mode: int) -> float:
    """Add a joint state to a message or, on the way down, return its probability."""
    up, down = f64_at(batch[UPWARD]), f64_at(batch[DOWNWARD])
    if mode == SPREAD:
        return down[cell] * math.exp(min(up[cell] - energy, 0.0))
    if mode == SUM:  # meanwhile, down holds the sum of exp(least − energy)
        share = math.exp(-abs(energy - up[cell]))
        down[cell] = down[cell] * share + 1.0 if energy < up[cell] else down[cell] + share
    up[cell] = min(up[cell], energy)
    return 0.0


def _walk(graph: I64, plan: I64, batch: I64, bucket: int, mode: int) -> None:
    """Visit every joint state of the clique. To pick, only its first variable varies."""
    first, chosen = i64_at(graph[FIRST]), i32_at(plan[CHOSEN])
    starts = shift(i64_at(plan[CLIQUE_STARTS]), bucket)
    clique, last = shift(i64_at(plan[CLIQUES]), starts[0]), starts[1] - starts[0] - 1
    picking, depth, state = mode >= PICK_BEST, 0, first[clique[0]]
    while depth >= 0:
        variable, above = clique[depth], shift(f64_at(batch[LEVELS]), depth * LEVEL)
        level, size = shift(above, LEVEL), first[variable + 1] - first[variable]
        level[ENERGY] = above[ENERGY] + (f64_at(graph[COSTS])[state] if depth == 0 else 0.0)
        level[CELL] = above[CELL] * size + (state - first[variable] if depth > 0 else 0)
        level[BROKEN], level[MASS] = above[BROKEN], 0.0
        _enter(graph, plan, batch, variable, state, level)
        if level[ENERGY] < IMPOSSIBLE:
            if depth < last:
                depth += 1
                state = chosen[clique[depth]] if picking else first[clique[depth]]
                continue
            if level[BROKEN] < 0.5 and picking:
                f64_at(plan[ENERGIES])[chosen[clique[0]]] = level[ENERGY]
            elif level[BROKEN] < 0.5:
                cell = i64_at(plan[MESSAGES])[bucket] + int(level[CELL])
                level[MASS] = _count(batch, cell, level[ENERGY], mode)
        while depth >= 0:
            variable, above = clique[depth], shift(f64_at(batch[LEVELS]), depth * LEVEL)
            _leave(graph, plan, batch, variable, above[LEVEL + MASS])
            above[MASS] += above[LEVEL + MASS]
            state = chosen[variable] + 1
            if depth == 0 and mode == SPREAD:
                f64_at(plan[PROBABILITIES])[state - 1] = above[LEVEL + MASS]
            if state < first[variable + 1] and not (picking and depth > 0):
                break
            depth -= 1


def _pick(energies: F64, begin: int, end: int, seed: I64, mode: int) -> int:
    best = begin
    for state in range(begin, end):
        if energies[state] < energies[best]:
            best = state
    if mode != PICK_RANDOM:
        return best
    least, total = energies[best], 0.0
    for state in range(begin, end):
        energies[state] = math.exp(least - energies[state])
        total += energies[state]
    return draw(energies, begin, end, total * uniform(seed))


def eliminate(graph: I64, plan: I64, batch: I64, begin: int, end: int, mode: int) -> None:
    """One pass over some buckets: up in their order, or down in the reverse."""
    up, down, root = f64_at(batch[UPWARD]), f64_at(batch[DOWNWARD]), f64_at(batch[LEVELS])
    messages, energies = i64_at(plan[MESSAGES]), f64_at(plan[ENERGIES])
    starts, rising = i64_at(plan[CLIQUE_STARTS]), mode <= SUM
    for step in range(end - begin):
        bucket = begin + step if rising else end - 1 - step
        variable = i64_at(plan[CLIQUES])[starts[bucket]]
        first = shift(i64_at(graph[FIRST]), variable)
        for state in range(first[0], first[1]):
            energies[state] = HUGE
        if rising:
            for cell in range(messages[bucket], messages[bucket + 1]):
                up[cell], down[cell] = HUGE, 0.0
        _link(graph, plan, bucket, root, True)
        _walk(graph, plan, batch, bucket, mode)
        _link(graph, plan, bucket, root, False)
        if mode == SUM:
            for cell in range(messages[bucket], messages[bucket + 1]):
                up[cell] -= math.log(max(down[cell], 1.0))
                down[cell] = 1.0 * (starts[bucket + 1] - starts[bucket] == 1)
        if mode >= PICK_BEST:
            seed = i64_at(batch[RANDOM])
            i32_at(plan[CHOSEN])[variable] = _pick(energies, first[0], first[1], seed, mode)
