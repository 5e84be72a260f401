"""Prices on the rows that join blocks: a search for a good plan, and a bound on the best.

A row with the price y costs what it truly does, but with its slope kept within y ± a *spread*. With
a wide spread, blocks just take turns to improve the plan, and soon stick. With a narrow one they
heed only the prices, which rise where rows are violated. The search goes back and forth between the
two. With no spread, the blocks' least costs add up to a bound (Lagrangian relaxation).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from psllite._util.arrays import Floats, starts_of
from psllite.discrete.formulation import hinges
from psllite.discrete.native.diagrams import Diagram
from psllite.discrete.plans.blocks import Plan, find_plan
from psllite.discrete.plans.native import PLANS, Blocks, Prices, respond
from psllite.discrete.proof import Best, Effort
from psllite.discrete.whole import SLACK
from psllite.problem import Rows

# As shares of a light cost: the noise in an atom's price, and the narrowest and the widest spread.
_NOISE, _NARROWEST, _WIDEST = 0.3, 0.2, 300.0
_STEP = 0.6  # of a price, as a share of the spread, for each atom too many
_FALLING_SWEEPS, _LAST_SWEEPS = 20, 2
_OWN_STEP = 0.3  # the same, for a block's own rows
_ROUNDING = 1e-13  # of the size of a bound's terms
_HARD = 1e6  # the weight of a hard row that joins blocks, in heavy costs
_FIRST_SWEEPS, _MOST_SWEEPS = 30, 1000
_FIRST_BOUND, _BOUND_EVERY, _BOUND_ROUNDS = 3, 9, 500  # cycles; and sweeps, at most
# Which costs are "light" is a guess. Cycles try these multiples of the one that has done best.
_SCALES = 1.0, 1.0, 0.5, 1.0, 2.0, 1.0, 0.125, 1.0, 8.0


def improve_plan(best: Best, effort: Effort, random: np.random.Generator) -> Iterator[None]:
    """Offers answers and bounds, and yields after each sweep. Ends at once if there is no plan."""
    plan = find_plan(best.rows, effort.memory, effort.deadline) if PLANS.compiled else None
    if plan is None:
        return
    market, step = Market(best.rows, plan, random), _cost_step(best.rows)
    light, record, sweeps = market.light, math.inf, _FIRST_SWEEPS
    for number in count():
        tried, least = light * _SCALES[number % len(_SCALES)], math.inf
        began = effort.deadline.left
        for cost in market.cycle(tried, sweeps):
            least = min(least, cost)
            if cost < best.cost:
                best.offer(market.values, "prices")
            yield
        if least < record:
            light, record = tried, least
        # Longer cycles end better, while there is time for several.
        seconds, left = began - effort.deadline.left, effort.deadline.left
        sweeps = min(2 * sweeps, _MOST_SWEEPS) if 12 * seconds < left else sweeps
        if number % _BOUND_EVERY == _FIRST_BOUND and best.values is not None:
            for bound in market.bounds(best.cost, _BOUND_ROUNDS):
                best.raise_bound(math.ceil(bound / step - 1e-9) * step if step else bound)
                yield


class Market:
    """A plan's blocks, each with its present path, and the prices of the other rows."""

    def __init__(self, rows: Rows, plan: Plan, random: np.random.Generator) -> None:
        self._plan, self._random = plan, random
        priced = _priced_rows(rows, plan)
        homes = np.searchsorted(plan.starts, priced.columns, "right") - 1
        first, last = priced.reduce(np.minimum, homes), priced.reduce(np.maximum, homes)
        own = priced.hard & (first == last)
        order = np.argsort(np.where(own, first, -1), kind="stable")
        self._rows = priced = priced.take(order)
        self._joining = joining = int((~own).sum())
        self._sizes = priced.total(np.abs(priced.coefficients)) / np.maximum(priced.widths, 1)
        self._sizes = np.maximum(self._sizes, 1.0)

        steps = rows.weights[rows.owners] * np.abs(rows.coefficients) ** rows.exponents[rows.owners]
        steps = steps[steps > 0] if steps.any() else np.ones(1)
        self.light, self._heavy = float(np.quantile(steps, 0.1)), float(steps.max())
        self._weights = np.where(priced.hard, _HARD * self._heavy, priced.weights)
        self._squared = priced.exponents == 2
        self._highest = np.where(self._squared, np.inf, self._weights)
        self._y = np.zeros(len(priced))

        sizes = [len(built.nodes.low) for built in plan.diagrams]
        arrays = zip(*(built.nodes for built in plan.diagrams), strict=True)
        self._nodes = Diagram(*map(np.concatenate, arrays))
        self._fixed_cost = sum(built.cost for built in plan.diagrams)
        self._largest_path = self._fixed_cost + np.abs(self._nodes.costs).max() * rows.size
        self._blocks = Blocks(
            atoms=plan.starts,
            nodes=starts_of(np.array(sizes)),
            rows=joining + starts_of(np.bincount(first[own], minlength=len(sizes))),
            roots=np.array([built.root for built in plan.diagrams]),
            costs=np.full(len(sizes), np.inf),
            least=np.zeros(max(sizes)),
        )
        by_atom = np.argsort(priced.columns, kind="stable")
        self._prices = Prices(
            starts_of(np.bincount(priced.columns, minlength=rows.size)),
            priced.owners[by_atom],
            priced.coefficients[by_atom],
            excess=priced.constants.copy(),
            lower=np.zeros(len(priced)),
            upper=np.zeros(len(priced)),
            curvature=2 * priced.weights * self._squared,
            sizes=self._sizes,
            caps=1 * (own[order] & (priced.lowest == priced.constants)),
            values=np.zeros(rows.size),
            earlier=np.zeros(rows.size),
            of_atoms=np.zeros(rows.size),
            seed=random.integers(1, 2**62, 1),
        )

    @property
    def values(self) -> Floats:
        """The present plan."""
        values = np.zeros(len(self._plan.atoms))
        values[self._plan.atoms] = self._prices.values
        return values

    def cycle(self, light: float, sweeps: int) -> Iterator[float]:
        """Narrow the spread, and widen it in so many sweeps. Yields the cost after each."""
        narrow = _NARROWEST * light
        wide = _WIDEST * light if self._rows.hard[: self._joining].any() else self._heavy
        wide = min(max(wide, 10 * light), _WIDEST * light)
        falling = np.geomspace(wide / 10, narrow, _FALLING_SWEEPS)
        for spread in np.r_[falling, np.geomspace(narrow, wide, sweeps)].tolist():
            yield self._sweep(spread, light)
            self._raise_prices(_STEP * spread)
        for _ in range(_LAST_SWEEPS):
            yield self._sweep(math.inf, 1e-6 * light)

    def _sweep(self, spread: float, light: float) -> float:
        prices, blocks, joining = self._prices, self._blocks, slice(self._joining)
        y, spreads = self._y[joining], spread / self._sizes[joining]
        prices.lower[joining] = np.maximum(y - spreads, 0.0)
        prices.upper[joining] = np.minimum(y + spreads, self._highest[joining])
        step = _OWN_STEP * (spread if spread < math.inf else light)
        order = self._random.permutation(len(blocks.costs))
        PLANS.run(respond, self._nodes, blocks, prices, order, len(order), _NOISE * light, step)
        if (prices.excess[self._rows.hard] > 0).any():
            return math.inf
        paid = self._rows.weights @ self._rows.losses(prices.excess)
        return float(self._fixed_cost + blocks.costs.sum() + paid)

    def _raise_prices(self, step: float) -> None:
        """A squared row's price is drawn towards its true slope."""
        steps = step / self._sizes**2
        y = self._y + steps * self._prices.excess
        y /= 1 + self._squared * steps / (2 * self._weights)
        self._y = y.clip(0.0, self._highest)

    def bounds(self, cost: float, rounds: int) -> Iterator[float]:
        """Bounds on the least cost, given that of some plan. They tend to rise.

        This is the volume algorithm (Barahona and Anbil, 2000), from the present prices.
        """
        joining, own = self._y[: self._joining], self._prices.upper[self._joining :]
        centre = np.r_[joining, own.clip(0.0, self.light)]  # a stuck block's own prices run high
        best, direction = self._relaxed(centre)
        reach = 0.3
        for _ in range(rounds):
            yield best
            slopes = direction * ((centre > 0) | (direction > 0)) / self._sizes
            slopes *= (centre < self._highest) | (direction < 0)
            if not slopes.any() or best >= cost:
                return
            step = reach * (cost - best) / (slopes @ slopes)
            y = (centre + step * slopes / self._sizes).clip(0.0, self._highest)
            bound, gradient = self._relaxed(y)
            direction += 0.1 * (gradient - direction)
            reach = min(reach * 1.1, 2.0) if bound > best else reach * 0.95
            if bound > best:
                best, centre = bound, y

    def _relaxed(self, y: Floats) -> tuple[float, Floats]:
        """The least cost if each priced row cost only its price, and the gradient of that."""
        rows, count = self._rows, len(self._blocks.costs)
        prices = self._prices._replace(
            excess=rows.constants.copy(), lower=y, upper=y, values=np.zeros(rows.size)
        )
        blocks = self._blocks._replace(costs=np.zeros(count))
        PLANS.run(respond, self._nodes, blocks, prices, np.arange(count), count, 0.0, 0.0)
        wanted = self._squared * y / (2 * self._weights)  # where the true slope is y
        bound = self._fixed_cost + blocks.costs.sum() + y @ (prices.excess - wanted / 2)
        terms = y @ (np.abs(rows.lowest) + np.abs(rows.highest)) + self._largest_path
        return float(bound - _ROUNDING * terms), prices.excess - wanted


def _priced_rows(rows: Rows, plan: Plan) -> Rows:
    """As inequalities over the plan's order of atoms. A hard one holds while its excess is ≤ 0."""
    priced = hinges(rows.take(plan.priced).renumbered(np.argsort(plan.atoms), rows.size))
    bands = np.where(priced.hard, priced.slack - SLACK, 0.0)
    return replace(priced, constants=priced.constants - bands)


def _cost_step(rows: Rows) -> float:
    """A cost of which that of every state is a whole multiple, or 0."""
    soft = ~rows.hard
    weights = rows.weights[soft]
    if not len(weights) or (rows.constants[soft] % 1).any():
        return 0.0
    for step in (weights.min(), 1.0):
        counts = weights / step
        if (np.abs(counts - counts.round()) <= 1e-15 * counts).all():
            return float(step)
    return 0.0
