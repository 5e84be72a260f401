"""The time of one solver iteration, which is one pass over the ground rules."""

import time

from benchmarks.processes import Record
from benchmarks.scoring import grounded
from psllite.solvers import solve

_FEW = 5


def time_passes(config: str, passes: int, repeats: int) -> Record:
    """The difference between a long solve and a short one, so that set-up is left out."""
    began = time.perf_counter()
    _, potentials = grounded(config)
    ground_seconds = time.perf_counter() - began

    def timed(limit: int) -> tuple[float, int, str]:
        began = time.perf_counter()
        solution = solve(potentials.problem, tolerance=1e-12, max_iterations=limit)
        return time.perf_counter() - began, solution.iterations, solution.solver

    timed(1)  # loads the kernels
    short, few, _ = min(timed(_FEW) for _ in range(repeats))
    long, many, solver = min(timed(_FEW + passes) for _ in range(repeats))
    return {
        "ground_rules": len(potentials),
        "ground_seconds": ground_seconds,
        "solver": solver,
        "pass_seconds": (long - short) / (many - few) if many > few else long / max(many, 1),
    }
