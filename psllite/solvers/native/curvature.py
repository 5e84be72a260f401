"""L-BFGS's loops over the atoms."""

from psllite.compiled.source import F32, F64, I64, f64_at, i32_at, shift
from psllite.solvers.native.atoms import group_line
from psllite.solvers.native.offsets import COEFFICIENTS_AT, COLUMNS_AT, IS_EQUALITY, MEMBERS, TINY


def _precondition(groups: I64, size: int, mu: F64, p: F64, tau: F64, v: F64, power: int) -> None:
    """Project τᵖ·v onto the face of the domain on which p lies, in the metric 1/τ."""
    for j in range(size):
        v[j] *= (tau[j] if power else 1.0) * ((p[j] > 0) & (p[j] < 1))
    for number in range(groups[0]):
        group = group_line(groups, number)
        if group[IS_EQUALITY] or mu[number] > 0:
            columns, a = i32_at(group[COLUMNS_AT]), f64_at(group[COEFFICIENTS_AT])
            along, norm = 0.0, TINY
            for k in range(group[MEMBERS]):
                j = columns[k]
                along += a[k] * v[j]
                norm += a[k] * a[k] * tau[j] * ((p[j] > 0) & (p[j] < 1))
            along /= norm
            for k in range(group[MEMBERS]):
                j = columns[k]
                v[j] -= along * a[k] * tau[j] * ((p[j] > 0) & (p[j] < 1))


def _dot(size: int, first: F32, second: F64) -> float:
    total = 0.0
    for j in range(size):
        total += first[j] * second[j]
    return total


def _add(size: int, factor: float, source: F32, target: F64) -> None:
    for j in range(size):
        target[j] += factor * source[j]


def direction(
    groups: I64,
    size: int,
    x: F64,
    p: F64,
    mu: F64,
    tau: F64,
    pairs: F32,
    products: F64,
    capacity: int,
    newest: int,
    kept: int,
    work: F64,
    out: F64,
) -> None:
    """L-BFGS's two loops on the face of p; atoms off that face go straight to p.

    The step is −τ·out, as `project` takes it. ``products`` holds s·y for each pair, then room for
    as many numbers again.
    """
    for j in range(size):
        work[j] = x[j] - p[j]
    _precondition(groups, size, mu, p, tau, work, 0)
    for j in range(size):
        out[j] = x[j] - p[j] - work[j]
        work[j] /= tau[j]
    for age in range(kept):
        slot = (newest - age + capacity) % capacity
        s = shift(pairs, 2 * slot * size)
        products[capacity + slot] = _dot(size, s, work) / products[slot]
        _add(size, -products[capacity + slot], shift(s, size), work)
    _precondition(groups, size, mu, p, tau, work, 1)
    if kept:
        y = shift(pairs, (2 * newest + 1) * size)
        norm = TINY
        for j in range(size):
            norm += y[j] * tau[j] * y[j] * ((p[j] > 0) & (p[j] < 1))
        factor = min(products[newest] / norm, 10.0)
        for j in range(size):
            work[j] *= factor
    for age in range(kept - 1, -1, -1):
        slot = (newest - age + capacity) % capacity
        s = shift(pairs, 2 * slot * size)
        excess = products[capacity + slot] - _dot(size, shift(s, size), work) / products[slot]
        _add(size, excess, s, work)
    _precondition(groups, size, mu, p, tau, work, 0)
    for j in range(size):
        out[j] = (out[j] + work[j]) / tau[j]


def remember(size: int, x: F64, g: F64, new_x: F64, new_g: F64, pair: F32, out: F64) -> None:
    """Store a step s and the gradient's change along it; give the slopes at both ends of s."""
    before = after = 0.0
    for j in range(size):
        step = new_x[j] - x[j]
        pair[j], pair[size + j] = step, new_g[j] - g[j]
        before += g[j] * step
        after += new_g[j] * step
    out[0], out[1] = before, after
