"""From a tile's excesses to its forces. The loops have no branches, so that they vectorise.

``own`` is a lane's memory. ``below`` is −1 for equalities, whose forces have either sign, and 0 for
hinges. A hard row is a linear one of huge weight.
"""

import math

from psllite.compiled.source import F32, F64
from psllite.solvers.native import offsets as at
from psllite.solvers.native.offsets import EXCESS, FORCE, HUGE, STIFFNESS, TINY, WEIGHT


def exact(count: int, below: float, own: F64) -> None:
    """Squared rows as they are: y = 2w·d."""
    floor, cost = below * HUGE, 0.0
    for i in range(count):
        excess, curvature = own[EXCESS + i], 2 * own[WEIGHT + i]
        force = curvature * max(excess, floor)
        cost += 0.5 * force * excess
        own[FORCE + i], own[STIFFNESS + i] = force, curvature * (excess >= floor)
    own[at.OBJECTIVE] += cost
    own[at.LAGRANGIAN] += cost
    own[at.MERIT] += cost


def augment(count: int, below: float, y: F64, sigma: F32, own: F64) -> None:
    """Linear and hard rows, smoothed around their multipliers."""
    merit = 0.0
    for i in range(count):
        excess, upper, penalty, old = own[EXCESS + i], own[WEIGHT + i], sigma[i], y[i]
        wanted = old + penalty * excess
        force = min(max(wanted, below * upper), upper)
        merit += force * excess - 0.5 * (force - old) ** 2 / max(penalty, TINY)
        own[FORCE + i], own[STIFFNESS + i] = force, max(penalty * (force == wanted), abs(force))
    own[at.MERIT] += merit


def recall(count: int, squared: bool, y: F64, own: F64) -> None:
    """The stored multipliers."""
    for i in range(count):
        force, curvature = y[i], 2 * own[WEIGHT + i]
        own[FORCE + i] = force
        own[STIFFNESS + i] = curvature * (force != 0) if squared else abs(force)


def measure(count: int, exponent: int, below: float, lightest: float, own: F64) -> None:
    """The rows' share of the certificate."""
    cost = lagrangian = violation_cost = violation = residual = norm = 0.0
    for i in range(count):
        excess, weight, force = own[EXCESS + i], own[WEIGHT + i], own[FORCE + i]
        distance = max(excess, below * excess)
        give = 0.5 * force / max(weight, TINY) if exponent == 2 else 0.0
        upper = weight * (HUGE if exponent == 2 else 1.0)
        unit = (abs(force) if exponent == 0 else weight) + lightest
        wanted = min(max(force + unit * (excess - give), below * upper), upper)
        residual = max(residual, abs(wanted - force) / unit)
        cost += weight * distance * (distance if exponent == 2 else 1.0)
        lagrangian += force * (excess - 0.5 * give)
        violation_cost += abs(force) * distance
        norm += abs(force)
        violation = max(violation, distance)
    own[at.LAGRANGIAN] += lagrangian
    own[at.RESIDUAL] = max(own[at.RESIDUAL], residual)
    if exponent == 0:
        own[at.VIOLATION_COST] += violation_cost
        own[at.NORM] += norm
        own[at.VIOLATION] = max(own[at.VIOLATION], violation)
    else:
        own[at.OBJECTIVE] += cost


def step(
    count: int,
    squared: bool,
    below: float,
    y: F64,
    anchor: F64,
    sigma: F32,
    settings: F64,
    own: F64,
) -> None:
    """The proximal step y⁺ of each row; y becomes a blend of its anchor and 2y⁺ − y."""
    blend, commit = settings[at.BLEND], settings[at.COMMIT]
    move = travel = 0.0
    for i in range(count):
        weight, penalty, old, first = own[WEIGHT + i], sigma[i], y[i], anchor[i]
        wanted = old + penalty * own[EXCESS + i]
        if squared:
            wanted *= weight / (weight + 0.5 * penalty + TINY)
            weight = HUGE
        force = min(max(wanted, below * weight), weight)
        inverse = 1 / max(penalty, TINY)
        move += (force - old) ** 2 * inverse
        travel += (force - first) ** 2 * inverse
        own[FORCE + i], own[STIFFNESS + i] = force, commit * force * force
        y[i] = blend * (2 * force - old) + (1 - blend) * first
    own[at.MOVE] += move
    own[at.TRAVEL] += travel


def rescale(
    count: int,
    exponent: int,
    below: float,
    y: F64,
    anchor: F64,
    sigma: F32,
    settings: F64,
    own: F64,
) -> None:
    """Fit each row's penalty to the forces on its atoms, and lower it far from the row's hinge."""
    factor, reach, lightest = settings[at.PENALTY], settings[at.REACH], settings[at.LIGHTEST]
    epoch = settings[at.EPOCH]
    for i in range(count):
        excess, weight, old = own[EXCESS + i], own[WEIGHT + i], y[i]
        width, squares = own[STIFFNESS + i], own[at.SIZE + i]
        size = math.sqrt(squares / width) + (squares == 0)
        force = max(max(own[FORCE + i], lightest) / (width * size), abs(old))
        penalty = factor * min(force, weight * (size if exponent == 2 else 1.0)) / (size * width)
        idle = (below == 0) & (old == 0) & (excess < 0)
        saturated = (exponent == 1) & (abs(old) == weight) & (old * excess > 0)
        penalty *= max(reach / (reach + (idle | saturated) * abs(excess) / size), 1e-3)
        # A multiplier that climbed at one pace for a whole epoch has far to go.
        climb = epoch * sigma[i] * excess
        climbing = abs(old - anchor[i] - climb) < 0.3 * abs(climb)
        penalty = max(penalty, 4.0 * sigma[i] * climbing)
        penalty = min(penalty, 2 * weight if exponent == 2 else 1e36)
        # Priors and their like are never slack in the box, so their force is known.
        known = (exponent == 1) & (own[at.LEAST + i] >= 0)
        projected = (exponent == 0) & (sigma[i] == 0)
        sigma[i] = penalty * (1 - (known | projected))
        y[i] = own[FORCE + i] = weight if known else old
        own[STIFFNESS + i] = sigma[i] * width
