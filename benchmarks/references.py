"""OSQP, Clarabel and HiGHS on psllite's ground problem, each at its own default settings.

All get the slack form: a weighted row e = a·x + b has a variable s that costs w·s² or w·s.
"""

import signal
import time

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.processes import Record
from benchmarks.scoring import grounded, score
from psllite._util.arrays import Floats
from psllite.grounding import Potentials

Form = tuple[sparse.csc_matrix, Floats, sparse.csc_matrix, Floats, int]
"""P, q, G, h, k: minimise z·Pz/2 + q·z where Gz = h in the first k rows, and Gz ≤ h in the rest."""


def slack_form(potentials: Potentials) -> Form:
    matrix, constants, exponents = potentials.matrix, potentials.constants, potentials.exponents
    soft, linear = np.flatnonzero(exponents > 0), exponents == 1
    slacks = sparse.eye_array(len(constants), format="csc")[:, soft]
    rows = sparse.hstack([matrix, -slacks], format="csr")
    mirrors = sparse.hstack([-matrix, -slacks], format="csr")
    equal, mirrored = potentials.equalities & ~linear, potentials.equalities & linear
    size = matrix.shape[1]
    identity = sparse.eye_array(size + len(soft), format="csr")
    positive = identity[np.r_[np.ones(size, bool), linear[soft]]]
    sides = sparse.vstack(
        [rows[equal], rows[~equal], mirrors[mirrored], identity[:size], -positive]
    )
    limits = np.r_[-constants[equal], -constants[~equal], constants[mirrored], np.ones(size)]
    weights = potentials.weights[soft]
    return (
        sparse.csc_matrix(sparse.diags_array(np.r_[np.zeros(size), 2 * weights * ~linear[soft]])),
        np.r_[np.zeros(size), weights * linear[soft]],
        sparse.csc_matrix(sides),
        np.r_[limits, np.zeros(positive.shape[0])],
        int(equal.sum()),
    )


def osqp_on(form: Form) -> tuple[Floats, str]:
    import osqp

    quadratic, linear, sides, limits, equalities = form
    lower = np.r_[limits[:equalities], np.full(len(limits) - equalities, -np.inf)]
    solver = osqp.OSQP()
    solver.setup(quadratic, linear, sides, lower, limits, verbose=False)
    result = solver.solve(raise_error=False)
    return result.x, result.info.status


def clarabel_on(form: Form) -> tuple[Floats, str]:
    import clarabel

    quadratic, linear, sides, limits, equalities = form
    cones = [clarabel.ZeroConeT(equalities), clarabel.NonnegativeConeT(len(limits) - equalities)]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    result = clarabel.DefaultSolver(quadratic, linear, sides, limits, cones, settings).solve()
    return np.array(result.x), str(result.status).lower()


def highs_on(form: Form) -> tuple[Floats, str]:
    """For a form without squares. A row with one entry is left to HiGHS's presolve."""
    _, linear, sides, limits, equalities = form
    rows = sides.tocsr()
    equal = (rows[:equalities], limits[:equalities]) if equalities else (None, None)
    result = linprog(linear, rows[equalities:], limits[equalities:], *equal)
    return result.x, result.message


def solve_with(name: str, config: str, limit: float) -> Record:
    """Time set-up and solving alone. At the limit, an alarm ends the whole process."""
    _, potentials = grounded(config)
    form = slack_form(potentials)
    signal.setitimer(signal.ITIMER_REAL, limit)
    began = time.perf_counter()
    values, status = {"osqp": osqp_on, "clarabel": clarabel_on}[name](form)
    seconds = time.perf_counter() - began
    signal.setitimer(signal.ITIMER_REAL, 0)
    problem = potentials.problem
    scores = score(problem, np.clip(values[: problem.size], 0, 1))
    return {"seconds": seconds, "status": status} | scores
