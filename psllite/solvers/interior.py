"""A primal-dual interior-point method: in NumPy alone for tiny models, or with sparse factors.

Every limit is an inequality G·(x, s) ≤ h, where s ≥ d is the slack of a row. Slacks touch one row
each, so they are eliminated, and a step solves one system in the atoms. Hard rows are treated as
linear hinges of a great weight: the problem then always has an interior, and if they still do not
hold, their multipliers are a ray.
"""

from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite.solvers.certificate import Monitor
from psllite.solvers.factors import factorise
from psllite.solvers.flat import Flat
from psllite.solvers.problem import Problem, Solution

_MOST_STEPS = 60
_PATIENCE = 4
# Times the sum of all other weights. Redundant hard rows take multipliers of about this size, so
# a much larger one would drown the other forces in rounding.
_HARD_WEIGHT = 10.0


def solve(problem: Problem, monitor: Monitor, *, sparse: bool = False) -> Solution:
    flat = Flat(problem)
    path = _Path(flat, problem.matrix() if sparse else flat.dense(), monitor)
    best, improved = None, 0
    for _ in range(min(_MOST_STEPS, monitor.max_iterations - monitor.iterations)):
        monitor.iterations += 1
        moved = path.step()
        if moved and path.complementarity > path.close and not monitor.exhausted:
            continue
        x, y = flat.feasible(*path.point())
        measures = flat.measure(x, y, monitor.lightest)
        stop = monitor.stops(measures, x)
        if monitor.shortfall > 1 and (ray := flat.ray(y)) is not None:
            return monitor.infeasible("interior", x, ray, measures)
        if best is None or monitor.shortfall < best[0]:
            best = monitor.shortfall, x, y, measures
            improved = monitor.iterations
        stalled = best[0] <= 1 and monitor.iterations - improved >= _PATIENCE
        if stop or stalled or not moved:
            break
    if best is None:
        x, y = flat.feasible(*path.point())
        return monitor.solution("interior", x, y, flat.measure(x, y, monitor.lightest))
    return monitor.solution("interior", *best[1:])


class _Path:
    """Mehrotra's predictor and corrector.

    ``slack`` and ``dual`` run over the limits e ≤ s, then −e ≤ s (equalities) or 0 ≤ s (hinges),
    then 0 ≤ x, then x ≤ 1.
    """

    def __init__(self, flat: Flat, matrix: Any, monitor: Monitor) -> None:
        self.flat, live, size = flat, flat.live, flat.size
        self.a = matrix[np.flatnonzero(live)]
        self.b = flat.constants[live]
        self.unit = monitor.heaviest
        weights = flat.weights[live] / self.unit
        self.quadratic = 2 * weights * flat.squared[live]
        hard_weight = _HARD_WEIGHT * (1 + weights.sum())
        self.linear = weights * flat.linear[live] + hard_weight * flat.hard[live]
        self.mirror = -1.0 * flat.equality[live]
        count = len(self.b)
        self.parts = (
            slice(count),
            slice(count, 2 * count),
            slice(2 * count, 2 * count + size),
            slice(2 * count + size, None),
        )
        self.x = np.full(size, 0.5)
        excess = self.a @ self.x + self.b
        self.s = np.abs(excess) + 0.5
        self.slack = np.concatenate(
            [self.s - excess, self.s - self.mirror * excess, self.x, self.x]
        )
        share = 0.5 * (self.linear + self.quadratic * self.s)
        push = self.a.T @ (share * (1 + self.mirror))
        self.dual = np.concatenate(
            [share, share, np.maximum(push, 0) + 1, np.maximum(-push, 0) + 1]
        )
        self.complementarity = np.inf
        self.close = 1e-7

    def point(self) -> tuple[Floats, Floats]:
        above, below = self.parts[:2]
        y = np.zeros(self.flat.count)
        y[self.flat.live] = self.unit * (self.dual[above] + self.mirror * self.dual[below])
        return self.x, y

    def step(self) -> bool:
        a, mirror, slack, dual = self.a, self.mirror, self.slack, self.dual
        above, below, floor, ceiling = self.parts
        ratio = dual / slack
        up, down = ratio[above], ratio[below]
        pivot = self.quadratic + up + down
        coupling = (up + mirror * down) / pivot
        stiffness = (up * down * (1 - mirror) ** 2 + self.quadratic * (up - mirror * down)) / pivot
        cost = self.linear + self.quadratic * self.s

        def newton(target: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            """The step after which each dual is target − ratio·(the change in its slack)."""
            rest = target[above] + target[below] - cost
            pull = coupling * rest - target[above] - mirror * target[below]
            dx = solve_for(a.T @ pull + target[floor] - target[ceiling])
            de = a @ dx
            ds = rest / pivot + coupling * de
            change = np.concatenate([ds - de, ds - mirror * de, dx, -dx])
            return dx, ds, change, target - ratio * change - dual

        def room(change: Floats, dual_change: Floats) -> float:
            return 1 / max(1.0, -(change / slack).min(), -(dual_change / dual).min())

        try:
            solve_for = factorise(a, stiffness, ratio[floor] + ratio[ceiling])
            _, _, change, dual_change = newton(np.zeros(len(slack)))
            length, total = room(change, dual_change), slack @ dual
            centring = ((slack + length * change) @ (dual + length * dual_change) / total) ** 3
            target = (centring * total / len(slack) - length * change * dual_change) / slack
            dx, ds, change, dual_change = newton(target)
        except np.linalg.LinAlgError:
            return False
        length = 0.995 * room(change, dual_change)
        if not np.isfinite(dx).all():
            return False
        self.x, self.s = self.x + length * dx, self.s + length * ds
        self.slack, self.dual = slack + length * change, dual + length * dual_change
        self.complementarity = self.slack @ self.dual / (1 + cost @ self.s)
        return True
