"""Consensus ADMM, with a penalty for each row, Halpern's acceleration and restarts.

Each row keeps a copy of its atoms, takes a closed-form proximal step, and the atoms average their
copies. A row's scaled duals are always a multiple y of its coefficients, so only y is stored, and
the iteration reads

    x⁺ = project(x − τ·Aᵀy),    y⁺ = prox(y + σ·(A(2x⁺ − x) + b)),

where a row of k atoms with penalty ρ has σ = ρ/k, and 1/τ = Σ ρ·a² over an atom's rows.
"""

import math

import numpy as np

from psllite.solvers.certificate import Referee
from psllite.solvers.engine import Engine, Vector
from psllite.solvers.kernels import rows
from psllite.solvers.problem import Problem, Solution, Start

_SHORTEST_EPOCH = 8
_PENALTY_RANGE = (1e-2, 1e5)
R = 3


def solve(problem: Problem, start: Start | None, referee: Referee) -> Solution:
    engine = Engine(problem, start, referee)
    engine.recall(start, squared=True)
    return _Admm(engine).run()


class _Admm:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.referee = engine, engine.referee
        self.g, self.x0, self.g0, self.reflected = (Vector(engine.size) for _ in range(4))
        self.mu = Vector(len(engine.mu.data))
        self.penalty = 1.0
        self.reach = 1.0
        """About how far an atom may still move."""
        self.steps = 0

    def run(self) -> Solution:
        engine, referee = self.engine, self.referee
        engine.scale.data[:] = math.sqrt(referee.lightest * referee.heaviest)
        engine.tau.data[:] = 1.0
        engine.project(engine.x, self.g, 0.0, engine.tau, self.mu, engine.projected)
        engine.x.data[:] = engine.projected.data
        violation = math.inf
        while True:
            measures = engine.measure(engine.tau)
            stop = referee.stops(measures)
            stuck = measures.violation > max(0.5 * violation, 1e-9)
            if referee.shortfall > 1 and stuck and engine.refuted():
                return engine.solution("admm", measures, infeasible=True)
            if stop:
                return engine.solution("admm", measures)
            violation = measures.violation
            self._rescale()
            self._epoch()

    def _rescale(self) -> None:
        engine = self.engine
        engine.settings.data[[rows.PENALTY, rows.REACH]] = self.penalty, self.reach
        engine.sweep(rows.RESCALE, engine.x)
        np.reciprocal(engine.stiffness.data + 1e-3 * self.referee.lightest, out=engine.tau.data)
        self.g.data[:] = self.g0.data[:] = engine.forces.data
        self.x0.data[:] = engine.x.data
        engine.anchor.data[:] = engine.y.data

    def _epoch(self) -> None:
        """Iterate from one anchor until the step has shrunk enough, or for long enough."""
        engine, referee = self.engine, self.referee
        x, averaged = engine.x, engine.projected
        longest = max(_SHORTEST_EPOCH, int(0.25 * self.steps))
        enough = (
            min(0.5, max(0.2, 0.7 * referee.aim / referee.shortfall)) if referee.shortfall else 0.2
        )
        first = previous = math.inf
        last = False
        for count in range(1, longest + 1):
            self.steps += 1
            referee.iterations += 1
            last = last or count == longest or referee.exhausted
            engine.project(x, self.g, 1.0, engine.tau, self.mu, averaged)
            np.subtract(averaged.data, x.data, out=self.reflected.data)
            self.reflected.data += averaged.data
            engine.settings.data[rows.BLEND] = blend = count / (count + 1)
            engine.sweep(rows.STEP, self.reflected, commit=last)
            if last:
                break
            engine.kernels.anchor(
                *(engine.size, blend, engine.tau.at, x.at, self.g.at, self.reflected.at),
                *(engine.forces.at, self.x0.at, self.g0.at, engine.results.at),
            )
            length = math.sqrt(max(engine.results.data[0] + engine.totals[rows.MOVE], 0.0))
            first = length if count == 1 else first
            if count >= _SHORTEST_EPOCH - 1:
                last = length <= enough * first or previous < length <= 0.8 * first
            previous = length
        x.data[:] = averaged.data
        self._adapt()

    def _adapt(self) -> None:
        """Balance how far the values and the multipliers went, each in its own metric."""
        engine = self.engine
        moves = np.square(engine.x.data - self.x0.data)
        primal, dual = float((moves / engine.tau.data).sum()), float(engine.totals[rows.TRAVEL])
        ratio = ((dual + rows.TINY) / (primal + rows.TINY)) ** 0.25
        low, high = _PENALTY_RANGE
        self.penalty = min(max(self.penalty * min(max(ratio, 0.25), 4.0), low), high)
        typical = math.sqrt(float(np.square(moves).sum() / (moves.sum() + rows.TINY)))
        self.reach = max(R * typical, 0.25 * self.reach, 1e-6)
        np.sqrt(engine.stiffness.data, out=engine.scale.data)
        engine.scale.data += self.referee.lightest
