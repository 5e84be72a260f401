"""One pass over the rows.

Rows go by in tiles that stay in the nearest cache. For each tile, `_gather` finds the excess
e = a·x + b; a loop that the mode chooses turns it into a force y and a stiffness k; and `_scatter`
adds a·y and a²·k to the atoms. A *lane* is the same fraction of every block, with its own sums.
"""

from psllite.compiled.source import F32, F64, I64, f64_at, i32_at, i64_at, prefetch, shift
from psllite.solvers.native import offsets as at
from psllite.solvers.native.forces import augment, exact, measure, recall, rescale, step


def sweep(
    lines: I64,
    blocks: int,
    mode: int,
    x: F64,
    size: int,
    y_at: int,
    anchor_at: int,
    sigma: F32,
    scale: F64,
    settings: F64,
    memory_at: int,
    lane: int,
    lanes: int,
) -> None:
    """A lane's part of a pass. ADMM's uncommitted steps need no stiffness, and sum none."""
    own_at = memory_at + 8 * lane * (at.SUMS + 2 * size)
    own, integers = f64_at(own_at), i64_at(own_at)
    sums, commit = shift(own, at.SUMS), settings[at.COMMIT] != 0
    paired = commit or mode != at.STEP
    for i in range(at.TOTALS):
        own[i] = 0.0
    for i in range((1 + paired) * size):
        sums[i] = 0.0
    for number in range(blocks):
        block = shift(lines, number * at.FIELDS)
        exponent, width, below = block[at.EXPONENT], block[at.WIDTH], -1.0 * block[at.EQUALITY]
        begin, end = block[at.LENGTH] * lane // lanes, block[at.LENGTH] * (lane + 1) // lanes
        smooth = mode == at.GRADIENT and exponent == 2
        if smooth and not commit and block[at.WEIGHT_STRIDE] == 0 and 1 <= width <= 3:
            # With the width spelled out, the compiler makes a loop for each.
            if width == 1:
                _exact_narrow(block, 1, begin, end, x, own)
            elif width == 2:
                _exact_narrow(block, 2, begin, end, x, own)
            else:
                _exact_narrow(block, 3, begin, end, x, own)
            continue
        for first in range(begin, end, at.TILE):
            count, row = min(at.TILE, end - first), block[at.OFFSET] + first
            y, sigmas = f64_at(y_at + 8 * row), shift(sigma, row)
            anchor, ahead = f64_at(anchor_at + 8 * row), shift(integers, at.AHEAD)
            _look_ahead(block, first, y_at, anchor_at if mode == at.STEP else y_at, ahead)
            constants, weights = f64_at(block[at.CONSTANTS]), f64_at(block[at.WEIGHTS])
            _copy(constants, block[at.CONSTANT_STRIDE], first, count, shift(own, at.EXCESS))
            _copy(weights, block[at.WEIGHT_STRIDE], first, count, shift(own, at.WEIGHT))
            if mode == at.RESCALE:
                _describe(block, first, count, scale, own)
            _gather(block, first, count, x, shift(own, at.EXCESS), ahead)
            if smooth:
                exact(count, below, own)
            elif mode == at.STEP:
                step(count, exponent == 2, below, y, anchor, sigmas, settings, own)
            elif mode == at.RESCALE:
                rescale(count, exponent, below, y, anchor, sigmas, settings, own)
            elif mode == at.COUNT:
                _copy(shift(own, at.WEIGHT), 1, 0, count, shift(own, at.STIFFNESS))
            else:
                if mode == at.GRADIENT:
                    augment(count, below, y, sigmas, own)
                else:
                    recall(count, exponent == 2, y, own)
                measure(count, exponent, below, settings[at.LIGHTEST], own)
            if commit:
                _copy(shift(own, at.FORCE), 1, 0, count, y)
            if paired:
                _scatter(block, first, count, True, own, shift(integers, at.BUSY))
            else:
                _scatter(block, first, count, False, own, shift(integers, at.BUSY))


def merge(
    memory: F64, lanes: int, size: int, paired: int, g: F64, h: F64, part: int, parts: int
) -> None:
    """Add the lanes up, always in the same order. The totals end in the first lane."""
    length, begin, end = at.SUMS + 2 * size, size * part // parts, size * (part + 1) // parts
    if part == 0:
        for lane in range(1, lanes):
            for i in range(at.TOTALS):
                other = memory[lane * length + i]
                memory[i] = memory[i] + other if i < at.VIOLATION else max(memory[i], other)
    for first in range(begin, end, at.TILE):
        last = min(first + at.TILE, end)
        for lane in range(lanes):
            sums = shift(memory, lane * length + at.SUMS)
            if paired:
                for j in range(first, last):
                    g[j] = sums[2 * j] + (g[j] if lane else 0.0)
                    h[j] = sums[2 * j + 1] + (h[j] if lane else 0.0)
            else:
                for j in range(first, last):
                    g[j] = sums[j] + (g[j] if lane else 0.0)


def _copy(source: F64, stride: int, first: int, count: int, tile: F64) -> None:
    if stride == 0:
        value = source[0]
        for i in range(count):
            tile[i] = value
    else:
        for i in range(count):
            tile[i] = source[first + i]


def _look_ahead(block: I64, first: int, y_at: int, anchor_at: int, ahead: I64) -> None:
    """Note where a later tile's arrays are. Reading in bursts defeats the CPU's own prefetching."""
    later = first + 2 * at.TILE
    ahead[0] = block[at.CONSTANTS] + 8 * later * block[at.CONSTANT_STRIDE]
    ahead[1] = block[at.COLUMNS] + 4 * later * block[at.WIDTH]
    ahead[2] = y_at + 8 * (block[at.OFFSET] + later)
    ahead[3] = anchor_at + 8 * (block[at.OFFSET] + later)


def _fetch(ahead: I64, i: int) -> None:
    prefetch(f64_at(ahead[i & 3] + 8 * i))


def _gather(block: I64, first: int, count: int, x: F64, excess: F64, ahead: I64) -> None:
    a, width = f64_at(block[at.COEFFICIENTS]), block[at.WIDTH]
    columns = shift(i32_at(block[at.COLUMNS]), first * width)
    if width == 1:
        a0 = a[0]
        for i in range(count):
            _fetch(ahead, i)
            excess[i] += a0 * x[columns[i]]
    elif width == 2:
        a0, a1 = a[0], a[1]
        for i in range(count):
            _fetch(ahead, i)
            excess[i] += a0 * x[columns[2 * i]] + a1 * x[columns[2 * i + 1]]
    elif width == 3:
        a0, a1, a2 = a[0], a[1], a[2]
        for i in range(count):
            _fetch(ahead, i)
            row = shift(columns, 3 * i)
            excess[i] += a0 * x[row[0]] + a1 * x[row[1]] + a2 * x[row[2]]
    else:
        for i in range(count):
            begin, skip, members = extent(block, first + i)
            row, total = shift(i32_at(block[at.COLUMNS]), begin), 0.0
            for j in range(members):
                _fetch(ahead, i)
                total += a[skip + j] * x[row[j]]
            excess[i] += total


def extent(block: I64, row: int) -> tuple[int, int, int]:
    """Where a row's columns and its coefficients begin, and how many there are."""
    if block[at.STARTS] == 0:
        return row * block[at.WIDTH], 0, block[at.WIDTH]
    starts = shift(i64_at(block[at.STARTS]), row)
    return starts[0], starts[0], starts[1] - starts[0]


def _describe(block: I64, first: int, count: int, scale: F64, own: F64) -> None:
    """What `rescale` must know of each row: its atoms' scale, width, Σa² and least excess."""
    a, columns = f64_at(block[at.COEFFICIENTS]), i32_at(block[at.COLUMNS])
    for i in range(count):
        begin, skip, members = extent(block, first + i)
        squares, nearby, least = 0.0, 0.0, own[at.EXCESS + i]
        for j in range(members):
            prefetch(shift(columns, begin + 1024))
            squares += a[skip + j] ** 2
            nearby += scale[columns[begin + j]]
            least += min(a[skip + j], 0.0)
        own[at.FORCE + i], own[at.STIFFNESS + i] = nearby, max(members, 1)
        own[at.SIZE + i], own[at.LEAST + i] = squares, least


def _add(sums: F64, paired: bool, column: int, a: float, force: float, stiffness: float) -> None:
    if paired:
        pair = shift(sums, 2 * column)
        first, second = pair[0] + a * force, pair[1] + a * a * stiffness
        pair[0], pair[1] = first, second
    else:
        sums[column] += a * force


def _scatter(block: I64, first: int, count: int, paired: bool, own: F64, busy: I64) -> None:
    force, stiffness, sums = shift(own, at.FORCE), shift(own, at.STIFFNESS), shift(own, at.SUMS)
    a, width = f64_at(block[at.COEFFICIENTS]), block[at.WIDTH]
    columns = shift(i32_at(block[at.COLUMNS]), first * width)
    if width == 1:
        a0 = a[0]
        for i in range(count):
            _add(sums, paired, columns[i], a0, force[i], stiffness[i])
        return
    if width == 2:
        a0, a1 = a[0], a[1]
        for i in range(count):
            c0, c1, f, k = columns[2 * i], columns[2 * i + 1], force[i], stiffness[i]
            _add(sums, paired, c0, a0, f, k)
            _add(sums, paired, c1, a1, f, k)
        return
    # Wide rows are mostly idle. Listing the others first avoids a branch that cannot be guessed.
    found = 0
    for i in range(count):
        busy[found] = i
        found += abs(force[i]) + stiffness[i] > 0
    if block[at.STARTS] == 0:
        for j in range(width):
            aj = a[j]
            for k in range(found):
                i = busy[k]
                _add(sums, paired, columns[width * i + j], aj, force[i], stiffness[i])
    else:
        starts = shift(i64_at(block[at.STARTS]), first)
        for k in range(found):
            i = busy[k]
            for j in range(starts[i], starts[i + 1]):
                _add(sums, paired, columns[j], a[j], force[i], stiffness[i])


def _exact_narrow(block: I64, width: int, begin: int, end: int, x: F64, own: F64) -> None:
    """`_gather`, `exact` and `_scatter` in one loop, for the rows that most models are made of."""
    a, columns = f64_at(block[at.COEFFICIENTS]), i32_at(block[at.COLUMNS])
    constants, stride = f64_at(block[at.CONSTANTS]), block[at.CONSTANT_STRIDE]
    a0, a1, a2 = a[0], a[min(1, width - 1)], a[width - 1]
    curvature, floor = 2 * f64_at(block[at.WEIGHTS])[0], -at.HUGE * block[at.EQUALITY]
    sums, cost = shift(own, at.SUMS), 0.0
    for i in range(begin, end):
        row = shift(columns, i * width)
        prefetch(shift(row, 1024))
        prefetch(shift(constants, (i + 512) * stride))
        c0, c1, c2 = row[0], row[min(1, width - 1)], row[width - 1]
        excess = constants[i * stride] + a0 * x[c0]
        if width > 1:
            excess += a1 * x[c1]
        if width > 2:
            excess += a2 * x[c2]
            if excess < floor:
                continue
        force, stiffness = curvature * max(excess, floor), curvature * (excess >= floor)
        cost += 0.5 * force * excess
        _add(sums, True, c0, a0, force, stiffness)
        if width > 1:
            _add(sums, True, c1, a1, force, stiffness)
        if width > 2:
            _add(sums, True, c2, a2, force, stiffness)
    own[at.OBJECTIVE] += cost
    own[at.LAGRANGIAN] += cost
    own[at.MERIT] += cost
