"""Which atoms of a smooth problem cannot move without cost, seen from near an optimum."""

from psllite.compiled.source import F64, I64, f64_at, i32_at, shift
from psllite.solvers.native import offsets as at
from psllite.solvers.native.rows import extent


def find_anchors(
    lines: I64, blocks: int, widest: int, near: float, x: F64, held: F64, up: F64, down: F64
) -> None:
    """Add up the curvature with which rows resist a move ``up`` or ``down`` of a loose atom.

    An atom is loose if the curvature that has ``held`` it so far is 0. A row counts if it has just
    one such atom. Within ``near`` of its kink, it resists one way only.
    """
    for number in range(blocks):
        block = shift(lines, number * at.FIELDS)
        a, columns = f64_at(block[at.COEFFICIENTS]), i32_at(block[at.COLUMNS])
        for row in range(block[at.LENGTH] if block[at.WIDTH] <= widest else 0):
            begin, skip, members = extent(block, row)
            count = loose = 0
            for k in range(members):
                if held[columns[begin + k]] == 0:
                    count, loose = count + 1, k
            weight = f64_at(block[at.WEIGHTS])[row * block[at.WEIGHT_STRIDE]]
            if count != 1 or weight == 0:
                continue
            excess = f64_at(block[at.CONSTANTS])[row * block[at.CONSTANT_STRIDE]]
            give = 0.5 / weight
            for k in range(members):
                excess += a[skip + k] * x[columns[begin + k]]
                if k != loose:
                    give += a[skip + k] * a[skip + k] / held[columns[begin + k]]
            j, mine = columns[begin + loose], a[skip + loose]
            if block[at.EQUALITY] or excess >= -near * abs(mine):
                both = block[at.EQUALITY] != 0 or excess > near * abs(mine)
                up[j] += mine * mine / give * (both or mine > 0)
                down[j] += mine * mine / give * (both or mine < 0)
