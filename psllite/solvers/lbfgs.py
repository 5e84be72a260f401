"""Projected L-BFGS, scaled by the Hessian's diagonal.

Squared rows are smooth as they are, and the box and the groups are kept by projection. Linear rows
and the other hard rows go into an augmented Lagrangian, whose multipliers are updated whenever
the smooth problem has been solved about as well as they deserve.
"""

import math

import numpy as np

from psllite.solvers.certificate import Measures, Referee
from psllite.solvers.engine import Engine, Table, Vector
from psllite.solvers.kernels import rows
from psllite.solvers.problem import Problem, Solution, Start

_MEMORY = 8
_SLOTS = _MEMORY + 1  # a trial step must not overwrite a pair that is still in use
_MOST_PENALTY = 1e6
_LONGEST_ROUND = 200


def solve(problem: Problem, start: Start | None, referee: Referee) -> Solution:
    engine = Engine(problem, start, referee)
    engine.recall(start, squared=False)
    return _Lbfgs(engine).run()


class _Lbfgs:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.referee = engine, engine.referee
        size, lines = engine.size, engine.table.lines
        self.rough = Table(lines[lines[:, rows.EXPONENT] != 2])
        self.smooth = not engine.loose_rows and self.rough.count == engine.hard.count
        self.trial, self.g, self.step, self.diagonal = (Vector(size) for _ in range(4))
        self.pairs, self.products = Vector(2 * _SLOTS * size, np.float32), Vector(2 * _SLOTS)
        self.mu = Vector(len(engine.mu.data))
        self.newest = self.kept = 0
        self.merit = 0.0

    def run(self) -> Solution:
        engine = self.engine
        if len(self.mu.data):
            engine.tau.data[:] = 1.0
            engine.project(engine.x, self.g, 0.0, engine.tau, self.mu, self.trial)
            engine.x, self.trial = self.trial, engine.x
        return self._run_smooth() if self.smooth else self._run_augmented()

    def _run_smooth(self) -> Solution:
        engine = self.engine
        self._evaluate(engine.x)
        while not self.referee.stops(measures := self._arrive()):
            if not self._advance():
                break
        engine.sweep(rows.GRADIENT, engine.x, commit=True)
        return engine.solution("lbfgs", measures)

    def _run_augmented(self) -> Solution:
        engine, referee = self.engine, self.referee
        engine.sweep(rows.GRADIENT, engine.x)
        engine.scale.data[:] = engine.stiffness.data + math.sqrt(
            referee.lightest * referee.heaviest
        )
        penalty, error, violation = 2.0, math.inf, math.inf
        while True:
            engine.settings.data[[rows.PENALTY, rows.REACH]] = penalty, rows.HUGE
            engine.sweep(rows.RESCALE, engine.x, table=self.rough)
            solved = self._minimise()
            engine.sweep(rows.GRADIENT, engine.x, commit=True)
            previous, error = error, float(engine.totals[rows.RESIDUAL])
            measures = engine.measure(self.step)
            np.add(engine.stiffness.data, referee.lightest, out=engine.scale.data)
            stop = referee.stops(measures)
            stuck = measures.violation > max(0.5 * violation, 1e-9)
            if referee.shortfall > 1 and stuck and engine.refuted():
                return engine.solution("lbfgs", measures, infeasible=True)
            if stop:
                return engine.solution("lbfgs", measures)
            violation = measures.violation
            if not solved:
                penalty = max(0.5 * penalty, 0.5)
            elif error > 0.3 * previous:
                penalty = min(2 * penalty, _MOST_PENALTY)

    def _minimise(self) -> bool:
        """One round at fixed multipliers. False if it had to be cut short."""
        engine, referee = self.engine, self.referee
        self._evaluate(engine.x)
        began = referee.iterations
        while True:
            measures = self._arrive()
            totals = engine.totals.tolist()
            atoms_gap = totals[rows.LAGRANGIAN] - measures.bound
            rows_gap = abs(measures.objective - totals[rows.LAGRANGIAN]) + measures.debt
            inner = Measures(
                measures.objective, measures.objective - atoms_gap, 0, 0, engine.results.data[1]
            )
            if referee.shortfall_of(inner) <= 0.3 * referee.aim:
                return True
            outer = Measures(
                measures.objective,
                measures.objective - rows_gap,
                0,
                measures.violation,
                totals[rows.RESIDUAL],
            )
            if referee.iterations > began and referee.shortfall_of(
                inner
            ) <= 0.5 * referee.shortfall_of(outer):
                return True
            if (
                referee.exhausted
                or referee.iterations - began > _LONGEST_ROUND
                or not self._advance()
            ):
                return False

    def _evaluate(self, x: Vector) -> float:
        self.referee.iterations += 1
        self.engine.sweep(rows.GRADIENT, x)
        return float(self.engine.totals[rows.MERIT])

    def _arrive(self) -> Measures:
        """Take up the pass that was just made at x."""
        engine, diagonal = self.engine, self.diagonal.data
        self.merit = float(engine.totals[rows.MERIT])
        # A hinge that has just gone idle is near, so its curvature is forgotten slowly.
        diagonal *= 0.7
        np.maximum(diagonal, engine.stiffness.data, out=diagonal)
        np.maximum(diagonal, self.referee.lightest, out=diagonal)
        np.reciprocal(diagonal, out=engine.tau.data)
        measures = engine.certify(engine.tau)
        self.g, engine.forces = engine.forces, self.g
        return measures

    def _advance(self) -> bool:
        """Move x downhill, and make a pass there. False if rounding leaves no way down."""
        while not self._search():
            if not self.kept or self.referee.exhausted:
                return False
            self.kept = 0
        return True

    def _search(self) -> bool:
        engine, size = self.engine, self.engine.size
        engine.kernels.direction(
            *(engine.groups.at, size, engine.x.at, engine.projected.at, engine.mu.at),
            *(engine.tau.at, self.pairs.at, self.products.at, _SLOTS, self.newest, self.kept),
            *(engine.work.at, self.step.at),
        )
        slot = (self.newest + 1) % _SLOTS
        length = 1.0
        for _ in range(40):
            if self.referee.exhausted:
                break
            self.mu.data[:] = 0.0
            engine.project(engine.x, self.step, length, engine.tau, self.mu, self.trial)
            rise = self._evaluate(self.trial) - self.merit
            engine.kernels.remember(
                *(size, engine.x.at, self.g.at, self.trial.at, engine.forces.at),
                *(self.pairs.at + 8 * slot * size, engine.results.at),
            )
            before, after = engine.results.data.tolist()
            if abs(rise) <= 1e-12 * abs(self.merit):
                rise = 0.5 * (before + after)  # slopes stay accurate after differences are lost
            if before < 0 and rise <= 1e-4 * before:
                engine.x, self.trial = self.trial, engine.x
                if after - before > -1e-8 * before:
                    self.products.data[slot] = after - before
                    self.newest, self.kept = slot, min(self.kept + 1, _MEMORY)
                return True
            if before < 0:
                length *= min(max(0.5 * before / (before - rise), 0.02), 0.5)
            elif before == 0 or length < 1e-2:
                break
            else:
                length *= 0.2
        return False
