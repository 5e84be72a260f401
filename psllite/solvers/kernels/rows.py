"""One pass over the rows.

Rows go by in tiles that stay in the nearest cache. For each tile, `_gather` finds the excess
e = a·x + b; a loop that the mode chooses turns it into a force y and a stiffness k; and `_scatter`
adds a·y and a²·k to the atoms. A *lane* is the same fraction of every block, with totals of its own.
"""

import math

from psllite.compiled.source import F32, F64, I64, f64_at, i32_at, i64_at, shift

TILE = 256
HUGE = 1e150
TINY = 1e-150

# A block's line in the table. Arrays are given by address; a stride is 0 or 1; CSR has STARTS.
LENGTH, OFFSET, EXPONENT, EQUALITY, WIDTH, STARTS, COLUMNS, COEFFICIENTS = range(8)
CONSTANTS, CONSTANT_STRIDE, WEIGHTS, WEIGHT_STRIDE, FIELDS = range(8, 13)

GRADIENT = 0  # forces of the augmented Lagrangian, in which squared rows are exact
MEASURE = 1  # forces as stored
STEP = 2  # ADMM's step for each row
RESCALE = 3  # choose each row's penalty σ
COUNT = 4  # stiffness 1 for each row that matters

# Settings of a pass.
COMMIT, LIGHTEST, BLEND, PENALTY, REACH, SETTINGS = range(6)
# Totals of a pass. The last two are maxima.
OBJECTIVE, LAGRANGIAN, MERIT, DEBT, MOVE, TRAVEL, VIOLATION, RESIDUAL, TOTALS = range(9)


def _gather(block: I64, first: int, count: int, x: F64, excess: F64) -> None:
    a, width = f64_at(block[COEFFICIENTS]), block[WIDTH]
    columns = shift(i32_at(block[COLUMNS]), first * width)
    if width == 1:
        a0 = a[0]
        for i in range(count):
            excess[i] += a0 * x[columns[i]]
    elif width == 2:
        a0, a1 = a[0], a[1]
        for i in range(count):
            excess[i] += a0 * x[columns[2 * i]] + a1 * x[columns[2 * i + 1]]
    elif width == 3:
        a0, a1, a2 = a[0], a[1], a[2]
        for i in range(count):
            at = 3 * i
            excess[i] += a0 * x[columns[at]] + a1 * x[columns[at + 1]] + a2 * x[columns[at + 2]]
    elif block[STARTS] == 0:
        for j in range(width):
            for i in range(count):
                excess[i] += a[j] * x[columns[width * i + j]]
    else:
        starts = shift(i64_at(block[STARTS]), first)
        for i in range(count):
            total = 0.0
            for at in range(starts[i], starts[i + 1]):
                total += a[at] * x[columns[at]]
            excess[i] += total


def _add(sums: F64, column: int, a: float, force: float, stiffness: float) -> None:
    pair = shift(sums, 2 * column)
    first, second = pair[0] + a * force, pair[1] + a * a * stiffness
    pair[0], pair[1] = first, second


def _scatter(block: I64, first: int, count: int, scratch: F64, busy: I64, sums: F64) -> None:
    force, stiffness = shift(scratch, 2 * TILE), shift(scratch, 3 * TILE)
    a, width = f64_at(block[COEFFICIENTS]), block[WIDTH]
    columns = shift(i32_at(block[COLUMNS]), first * width)
    if width == 1:
        a0 = a[0]
        for i in range(count):
            _add(sums, columns[i], a0, force[i], stiffness[i])
    elif block[STARTS] == 0:
        # Most rows are often idle. Listing the others first avoids a branch that cannot be guessed.
        found = 0
        for i in range(count):
            busy[found] = i
            found += abs(force[i]) + stiffness[i] > 0
        for j in range(width):
            aj = a[j]
            for k in range(found):
                i = busy[k]
                _add(sums, columns[width * i + j], aj, force[i], stiffness[i])
    else:
        starts = shift(i64_at(block[STARTS]), first)
        for i in range(count):
            for at in range(starts[i], starts[i + 1]):
                _add(sums, columns[at], a[at], force[i], stiffness[i])


def _exact(count: int, equality: int, scratch: F64, totals: F64) -> None:
    """Squared rows as they are: y = 2w·d."""
    floor = -HUGE if equality else 0.0
    cost = 0.0
    for i in range(count):
        excess, curvature = scratch[i], 2 * scratch[TILE + i]
        distance = max(excess, floor)
        cost += 0.5 * curvature * distance * distance
        scratch[2 * TILE + i] = curvature * distance
        scratch[3 * TILE + i] = curvature * (excess >= floor)
    totals[OBJECTIVE] += cost
    totals[LAGRANGIAN] += cost
    totals[MERIT] += cost


def _augment(count: int, below: float, y: F64, sigma: F32, scratch: F64, totals: F64) -> None:
    """Linear and hard rows, smoothed around their multipliers."""
    merit = 0.0
    for i in range(count):
        excess, upper, penalty = scratch[i], scratch[TILE + i], sigma[i]
        wanted = y[i] + penalty * excess
        force = min(max(wanted, below * upper), upper)
        merit += force * excess - 0.5 * (force - y[i]) ** 2 / max(penalty, TINY)
        scratch[2 * TILE + i] = force
        scratch[3 * TILE + i] = max(penalty * (force == wanted), abs(force))
    totals[MERIT] += merit


def _recall(count: int, squared: bool, y: F64, scratch: F64) -> None:
    for i in range(count):
        force = y[i]
        scratch[2 * TILE + i] = force
        scratch[3 * TILE + i] = 2 * scratch[TILE + i] * (force != 0) if squared else abs(force)


def _measure(
    count: int, exponent: int, below: float, lightest: float, scratch: F64, totals: F64
) -> None:
    """The rows' share of the certificate."""
    cost = lagrangian = debt = violation = residual = 0.0
    for i in range(count):
        excess, weight, force = scratch[i], scratch[TILE + i], scratch[2 * TILE + i]
        distance = max(excess, below * excess)
        give = 0.5 * force / max(weight, TINY) * (exponent == 2)
        upper = weight * (HUGE if exponent == 2 else 1.0)
        step = (abs(force) if exponent == 0 else weight) + lightest
        wanted = min(max(force + step * (excess - give), below * upper), upper)
        residual = max(residual, abs(wanted - force) / step)
        cost += weight * distance * (distance if exponent == 2 else 1.0)
        lagrangian += force * (excess - 0.5 * give)
        debt += abs(force) * distance
        violation = max(violation, distance)
    totals[LAGRANGIAN] += lagrangian
    totals[RESIDUAL] = max(totals[RESIDUAL], residual)
    if exponent == 0:
        totals[DEBT] += debt
        totals[VIOLATION] = max(totals[VIOLATION], violation)
    else:
        totals[OBJECTIVE] += cost


def _step(
    count: int,
    squared: bool,
    below: float,
    y: F64,
    anchor: F64,
    sigma: F32,
    settings: F64,
    scratch: F64,
    totals: F64,
) -> None:
    """The proximal step y⁺ of each row; y becomes a blend of its anchor and 2y⁺ − y."""
    blend, commit = settings[BLEND], settings[COMMIT]
    move = travel = 0.0
    for i in range(count):
        weight, penalty, old = scratch[TILE + i], sigma[i], y[i]
        wanted = old + penalty * scratch[i]
        if squared:
            wanted *= weight / (weight + 0.5 * penalty + TINY)
            weight = HUGE
        force = min(max(wanted, below * weight), weight)
        inverse = 1 / max(penalty, TINY)
        move += (force - old) ** 2 * inverse
        travel += (force - anchor[i]) ** 2 * inverse
        scratch[2 * TILE + i] = force
        scratch[3 * TILE + i] = commit * force * force
        y[i] = blend * (2 * force - old) + (1 - blend) * anchor[i]
    totals[MOVE] += move
    totals[TRAVEL] += travel


def _rescale(
    block: I64, first: int, count: int, y: F64, sigma: F32, scale: F64, settings: F64, scratch: F64
) -> None:
    """Fit each row's penalty to the forces on its atoms; lower it far from the row's hinge."""
    a, columns = f64_at(block[COEFFICIENTS]), i32_at(block[COLUMNS])
    exponent, reach = block[EXPONENT], settings[REACH]
    for i in range(count):
        begin, width, skip = (first + i) * block[WIDTH], block[WIDTH], 0
        if block[STARTS] != 0:
            starts = shift(i64_at(block[STARTS]), first + i)
            begin, width, skip = starts[0], starts[1] - starts[0], starts[0]
        squares = nearby = 0.0
        for j in range(width):
            squares += a[skip + j] ** 2
            nearby += scale[columns[begin + j]]
        if squares == 0:
            width, squares, nearby = 1, 1.0, settings[LIGHTEST]
        size = math.sqrt(squares / width)
        excess, weight = scratch[i], scratch[TILE + i]
        force = max(nearby / (width * size), abs(y[i]))
        idle = block[EQUALITY] == 0 and y[i] == 0 and excess < 0
        saturated = exponent == 1 and abs(y[i]) == weight and y[i] * excess > 0
        penalty = settings[PENALTY] * min(force, weight * (size if exponent == 2 else 1.0))
        penalty /= size * width
        if idle or saturated:
            penalty *= max(reach / (reach + abs(excess) / size), 1e-3)
        if exponent == 2:
            penalty = min(penalty, 2 * weight)
        # A penalty of 0 on a hard row says that a projection takes care of it.
        sigma[i] = 0.0 if exponent == 0 and sigma[i] == 0 else min(penalty, 1e36)
        scratch[2 * TILE + i] = y[i]
        scratch[3 * TILE + i] = sigma[i] * width


def sweep(
    table: I64,
    blocks: int,
    mode: int,
    x: F64,
    lane: int,
    lanes: int,
    size: int,
    y: F64,
    anchor: F64,
    sigma: F32,
    scale: F64,
    settings: F64,
    address: int,
) -> None:
    """A lane's part of a pass. Its memory holds totals, a pair of sums an atom, and five tiles."""
    length = TOTALS + 2 * size + 5 * TILE
    totals = shift(f64_at(address), lane * length)
    busy = shift(i64_at(address), (lane + 1) * length - TILE)
    sums = shift(totals, TOTALS)
    scratch = shift(sums, 2 * size)
    for i in range(TOTALS + 2 * size):
        totals[i] = 0.0
    for number in range(blocks):
        block = shift(table, number * FIELDS)
        exponent, below = block[EXPONENT], -1.0 * block[EQUALITY]
        constants, weights = f64_at(block[CONSTANTS]), f64_at(block[WEIGHTS])
        end = block[LENGTH] * (lane + 1) // lanes
        for first in range(block[LENGTH] * lane // lanes, end, TILE):
            count, row = min(TILE, end - first), block[OFFSET] + first
            _load(constants, block[CONSTANT_STRIDE], first, count, scratch)
            _load(weights, block[WEIGHT_STRIDE], first, count, shift(scratch, TILE))
            _gather(block, first, count, x, scratch)
            ys, sigmas = shift(y, row), shift(sigma, row)
            if mode == GRADIENT and exponent == 2:
                _exact(count, block[EQUALITY], scratch, totals)
            elif mode == STEP:
                anchors = shift(anchor, row)
                _step(count, exponent == 2, below, ys, anchors, sigmas, settings, scratch, totals)
            elif mode == RESCALE:
                _rescale(block, first, count, ys, sigmas, scale, settings, scratch)
            elif mode == COUNT:
                _load(shift(scratch, TILE), 1, 0, count, shift(scratch, 3 * TILE))
            else:
                if mode == GRADIENT:
                    _augment(count, below, ys, sigmas, scratch, totals)
                else:
                    _recall(count, exponent == 2, ys, scratch)
                _measure(count, exponent, below, settings[LIGHTEST], scratch, totals)
            if settings[COMMIT] != 0:
                _load(shift(scratch, 2 * TILE), 1, 0, count, ys)
            _scatter(block, first, count, scratch, busy, sums)


def _load(source: F64, stride: int, first: int, count: int, tile: F64) -> None:
    if stride == 0:
        value = source[0]
        for i in range(count):
            tile[i] = value
    else:
        for i in range(count):
            tile[i] = source[first + i]


def merge(memory: F64, lanes: int, size: int, forces: F64, stiffness: F64) -> None:
    """Add the lanes up, always in the same order; the totals end in the first lane."""
    for lane in range(1, lanes):
        other = shift(memory, lane * (TOTALS + 2 * size + 5 * TILE))
        for i in range(VIOLATION):
            memory[i] += other[i]
        for i in range(VIOLATION, TOTALS):
            memory[i] = max(memory[i], other[i])
        for i in range(TOTALS, TOTALS + 2 * size):
            memory[i] += other[i]
    for j in range(size):
        forces[j] = memory[TOTALS + 2 * j]
        stiffness[j] = memory[TOTALS + 2 * j + 1]
