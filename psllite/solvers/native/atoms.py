"""Loops over the atoms.

The *domain* is the box [0, 1]ⁿ cut by *groups*: hard rows that share no atom, so that each can be
projected on alone. ``groups`` holds their number, then a line for each.
"""

from psllite.compiled.source import F32, F64, I32, I64, f64_at, i32_at, i64_at, shift
from psllite.solvers.native.offsets import (
    COEFFICIENTS,
    COEFFICIENTS_AT,
    COLUMNS,
    COLUMNS_AT,
    CONSTANT_AT,
    CONSTANT_STRIDE,
    CONSTANTS,
    EQUALITY,
    FIELDS,
    GROUP_FIELDS,
    HUGE,
    IS_EQUALITY,
    LENGTH,
    MEMBERS,
    OFFSET,
    ROW,
    STARTS,
    WIDTH,
)


def group_line(groups: I64, number: int) -> I64:
    return shift(groups, 1 + number * GROUP_FIELDS)


def _repeats(group: I64, other: I64) -> bool:
    """Whether a row of two atoms is a multiple of an equality, as x′ = x is of x = x′."""
    if group[MEMBERS] != 2 or other[MEMBERS] != 2 or other[IS_EQUALITY] == 0:
        return False
    mine, theirs = i32_at(group[COLUMNS_AT]), i32_at(other[COLUMNS_AT])
    a, c = f64_at(group[COEFFICIENTS_AT]), f64_at(other[COEFFICIENTS_AT])
    swap = 1 * (mine[0] != theirs[0])
    return (
        mine[1] == theirs[1 - swap]
        and a[0] * c[1 - swap] == a[1] * c[swap]
        and a[0] * f64_at(other[CONSTANT_AT])[0] == f64_at(group[CONSTANT_AT])[0] * c[swap]
    )


def choose_groups(lines: I64, blocks: int, owner: I32, sigma: F32, groups: I64) -> None:
    """Take hard rows in order while they share no atom. σ is 0 for those taken, and 1 for others.

    ``owner`` starts as zeros, and ends as the number of each atom's group, plus one.
    """
    found = 0
    for number in range(blocks):
        block = shift(lines, number * FIELDS)
        for i in range(block[LENGTH]):
            begin, width, skip = i * block[WIDTH], block[WIDTH], 0
            if block[STARTS] != 0:
                starts = shift(i64_at(block[STARTS]), i)
                begin, width, skip = starts[0], starts[1] - starts[0], starts[0]
            group = group_line(groups, found)
            group[ROW], group[MEMBERS] = block[OFFSET] + i, width
            group[IS_EQUALITY] = block[EQUALITY]
            group[COLUMNS_AT] = block[COLUMNS] + 4 * begin
            group[COEFFICIENTS_AT] = block[COEFFICIENTS] + 8 * skip
            group[CONSTANT_AT] = block[CONSTANTS] + 8 * i * block[CONSTANT_STRIDE]
            columns, a = i32_at(group[COLUMNS_AT]), f64_at(group[COEFFICIENTS_AT])
            least = most = f64_at(group[CONSTANT_AT])[0]
            taken = 0
            while taken < width and owner[columns[taken]] == 0 and a[taken] != 0:
                owner[columns[taken]] = found + 1
                least += min(a[taken], 0.0)
                most += max(a[taken], 0.0)
                taken += 1
            if taken == width and width > 0 and least <= 0 and most >= 0:
                found += 1
                sigma[group[ROW]] = 0.0
            else:
                for j in range(taken):
                    owner[columns[j]] = 0
                rival = owner[columns[0]] if width == 2 else 0
                implied = rival != 0 and _repeats(group, group_line(groups, rival - 1))
                sigma[group[ROW]] = 0.0 if implied else 1.0
    groups[0] = found


def _project_group(group: I64, x: F64, g: F64, t: float, tau: F64, mu: float, out: F64) -> float:
    """Find the multiplier at which the group's row holds, by Newton's method within a bracket."""
    columns, a = i32_at(group[COLUMNS_AT]), f64_at(group[COEFFICIENTS_AT])
    least = -HUGE if group[IS_EQUALITY] else 0.0
    low, high = -HUGE, HUGE
    mu = max(mu, least)
    for _ in range(200):
        excess = f64_at(group[CONSTANT_AT])[0]
        slope, magnitude = 0.0, abs(excess)
        for k in range(group[MEMBERS]):
            j = columns[k]
            wanted = x[j] - tau[j] * (t * g[j] + mu * a[k])
            out[j] = min(max(wanted, 0.0), 1.0)
            excess += a[k] * out[j]
            magnitude += abs(a[k]) * out[j]
            slope += a[k] * a[k] * tau[j] * (out[j] == wanted)
        if abs(excess) <= 1e-14 * magnitude or (mu == least and excess < 0):
            break
        if excess > 0:
            low = mu
        else:
            high = mu
        if slope > 0:
            change = excess / slope
        else:
            change = HUGE  # all members are at bounds: go to where the first of them would do
            for k in range(group[MEMBERS]):
                j = columns[k]
                if (out[j] == 1) == (excess * a[k] > 0):
                    wanted = x[j] - tau[j] * (t * g[j] + mu * a[k])
                    needed = abs(wanted - out[j]) + abs(excess / a[k])
                    change = min(change, needed / abs(a[k] * tau[j]))
            if change == HUGE:
                break
            change = change if excess > 0 else -change
        better = max(mu + change, least)
        if better != mu and not low < better < high:
            better = 0.5 * (low + high)
        if not low < better < high:
            break
        mu = better
    return mu


def project(
    groups: I64,
    owner: I32,
    size: int,
    x: F64,
    g: F64,
    t: float,
    tau: F64,
    mu: F64,
    out: F64,
    part: int,
    parts: int,
) -> None:
    """The point of the domain nearest to x − t·τ·g, in the metric 1/τ. ``mu`` is updated."""
    for j in range(size * part // parts, size * (part + 1) // parts):
        if owner[j] == 0:
            out[j] = min(max(x[j] - t * tau[j] * g[j], 0.0), 1.0)
    for number in range(groups[0] * part // parts, groups[0] * (part + 1) // parts):
        mu[number] = _project_group(group_line(groups, number), x, g, t, tau, mu[number], out)


def balance(groups: I64, size: int, x: F64, g: F64, mu: F64, rate: F64, net: F64, out: F64) -> None:
    """The atoms' share of the gap, and the longest step that their net forces ask for."""
    gap = residual = 0.0
    for j in range(size):
        net[j] = g[j]
    for number in range(groups[0]):
        group = group_line(groups, number)
        columns, a = i32_at(group[COLUMNS_AT]), f64_at(group[COEFFICIENTS_AT])
        excess = f64_at(group[CONSTANT_AT])[0]
        for k in range(group[MEMBERS]):
            net[columns[k]] += mu[number] * a[k]
            excess += a[k] * x[columns[k]]
        gap -= mu[number] * excess
    for j in range(size):
        gap += net[j] * (x[j] - (net[j] < 0))
        residual = max(residual, abs(min(max(net[j] * rate[j], x[j] - 1), x[j])))
    out[0], out[1] = gap, residual


def reflect(size: int, x: F64, p: F64, out: F64, part: int, parts: int) -> None:
    for j in range(size * part // parts, size * (part + 1) // parts):
        out[j] = 2 * p[j] - x[j]


def anchor(
    size: int,
    blend: float,
    tau: F64,
    x: F64,
    g: F64,
    reflected: F64,
    new_g: F64,
    x0: F64,
    g0: F64,
    out: F64,
    part: int,
    parts: int,
) -> None:
    """Halpern's step for x and Aᵀy, and the atoms' share of the squared length of ADMM's step."""
    length = 0.0
    for j in range(size * part // parts, size * (part + 1) // parts):
        step = 0.5 * (reflected[j] - x[j])
        length += step * (step / tau[j] - 2 * (new_g[j] - g[j]))
        x[j] = blend * reflected[j] + (1 - blend) * x0[j]
        g[j] = blend * (2 * new_g[j] - g[j]) + (1 - blend) * g0[j]
    out[part] = length
