"""The cost of one pass, for benchmarks."""

import time

from psllite.progress import silent
from psllite.solvers.certificate import Referee
from psllite.solvers.engine import Engine
from psllite.solvers.interface import solve
from psllite.solvers.kernels import layout
from psllite.solvers.problem import Problem, Start


def time_passes(problem: Problem, passes: int, threads: int) -> list[float]:
    """The seconds that each of some gradient passes takes, a few iterations into a solve."""
    start = Start(solve(problem, solver="lbfgs", max_iterations=5).values)
    engine = Engine(problem, start, Referee(problem, 1e-4, passes, silent))
    engine.threads = threads
    seconds = []
    for _ in range(passes + 1):
        began = time.perf_counter()
        engine.sweep(layout.GRADIENT, engine.x)
        seconds.append(time.perf_counter() - began)
    return seconds[1:]  # the first pass also maps memory and starts threads
