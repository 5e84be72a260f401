import os
import signal
import threading
from dataclasses import replace
from itertools import combinations, count

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.optimize import linear_sum_assignment

from psllite.discrete import DecideOptions, find_boolean_conflict, highs, nearest, search
from psllite.discrete.annealing import Annealer
from psllite.discrete.graph import Graph
from psllite.discrete.native import GIBBS, ORDERING
from psllite.discrete.proof import Best, Effort, prove
from psllite.discrete.rows import boolean_rows
from psllite.errors import LimitError, PSLError
from psllite.problem import Deadline, Problem
from psllite.solvers import solve
from tests.discrete.problems import block, energies, every_state, fields, grid, problems

EXACTLY = DecideOptions(tolerance=1e-8)


@pytest.fixture
def only_highs(monkeypatch):
    monkeypatch.setattr(search, "_CELLS", 0)


def check_against_enumeration(problem):
    least, solution = energies(problem, every_state(problem.size)).min(), EXACTLY.solve(problem)
    if least == np.inf:
        assert solution.status == "infeasible"
        return
    assert solution.status == "optimal"
    assert set(solution.values) <= {0, 1}
    found = energies(problem, solution.values[None])[0], solution.objective, solution.bound
    assert found == pytest.approx((least,) * 3, rel=1e-6, abs=1e-5)


def cut(nodes, edges, seed=0):
    pairs = np.random.default_rng(seed).integers(nodes, size=(edges, 2))
    return Problem(nodes, (block(pairs[pairs[:, 0] != pairs[:, 1]], [1, 1], -1, 1, 1, True),))


@settings(max_examples=100)
@given(problems)
def test_elimination_finds_the_least_cost(problem):
    check_against_enumeration(problem)


@pytest.mark.usefixtures("only_highs")
@settings(max_examples=30)
@given(problems)
def test_highs_finds_the_least_cost(problem):
    check_against_enumeration(problem)


@pytest.mark.usefixtures("only_highs")
@pytest.mark.parametrize("whole", [True, False])
def test_a_wide_square_is_exact_between_its_first_lines(whole):
    random = np.random.default_rng(1)
    sizes = random.integers(20, 90, 10) if whole else 50 * random.random(10)
    square = block(range(10), sizes, -60, 0.002, 2)
    check_against_enumeration(Problem(10, (square, *fields(-20 * random.random(10)))))


@pytest.mark.usefixtures("only_highs")
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_units_of_weights_and_sizes_do_not_matter(unit):
    worth, sizes = np.array([6, 5, 5, 1.0]), np.array([6, 5, 5, 3.0])
    problem = Problem(4, (block(range(4), sizes * unit, -10 * unit), *fields(-worth * unit)))
    assert EXACTLY.solve(problem).values.tolist() == [0, 1, 1, 0]


@pytest.mark.usefixtures("only_highs")
def test_a_budget_is_kept_to_the_unit_however_large():
    sizes = [500_000_001, 500_000_000, 499_999_000, 700_000_000]
    problem = Problem(4, (block(range(4), sizes, -1e9), *fields([-10, -9, -1, -2])))
    assert EXACTLY.solve(problem).values.tolist() == [1, 0, 1, 0]


def test_an_assignment_has_the_hungarian_optimum():
    costs, cells = np.random.default_rng(0).random((15, 15)), np.arange(225).reshape(15, 15)
    sums = block(np.r_[cells, cells.T], np.ones(15), -1, equality=True)
    solution = DecideOptions().solve(Problem(225, (sums, *fields(costs.ravel()))))
    assert solution.solver == "highs"
    assert solution.objective == pytest.approx(costs[linear_sum_assignment(costs)].sum())


def test_many_components_give_the_same_by_either_method(monkeypatch):
    edges = np.concatenate([np.array(list(combinations(range(5), 2))) + 5 * n for n in range(6)])
    strengths = np.random.default_rng(0).normal(size=31)
    problem = Problem(31, (block(edges, [1, 1], -1, 1, 1, True), *fields(strengths)))
    expected = EXACTLY.solve(problem)
    monkeypatch.setattr(search, "_CELLS", 0)
    monkeypatch.setattr(search, "_BATCH", 12)
    solution = EXACTLY.solve(problem)
    assert (expected.solver, solution.solver) == ("elimination", "highs")
    assert solution.values.tolist() == expected.values.tolist()
    assert solution.bound == pytest.approx(expected.objective)


def test_at_the_time_limit_the_answer_is_feasible_and_beats_chance():
    problem = cut(400, 2000)
    ORDERING.load(), GIBBS.load()
    solution = DecideOptions(time_limit=0.3).solve(problem)
    assert solution.status == "feasible"
    assert solution.objective == energies(problem, solution.values[None])[0] < 0.4 * problem.rows
    assert solution.gap == pytest.approx(1 - solution.bound / solution.objective)


def test_if_nothing_is_found_in_time_the_status_says_so():
    random = np.random.default_rng(0)
    sizes = random.integers(1, 1000, (8, 60))
    sums = (block(range(60), row, -(row.sum() // 2), equality=True) for row in sizes)
    assert DecideOptions(time_limit=0.1).solve(Problem(60, (*sums,))).status == "time_limit"


def test_annealing_keeps_hard_rows():
    problem = Problem(36, (block(grid(6, 6), [1, 1], -1), *fields(-np.ones(36))))
    graph = Graph(boolean_rows(problem), np.full(36, np.nan))
    GIBBS.load()
    annealer = Annealer(graph, np.ones(1, bool), 0, Deadline())
    values = annealer.run(0.1)
    [energy] = graph.energies(annealer._chain.states)
    assert energies(problem, values[None])[0] == energy + graph.offset <= 27


@pytest.mark.usefixtures("only_highs")
@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_ends_the_search_and_its_process(request, monkeypatch):
    # A job that was started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    send, busy = highs._Process.send, []

    def send_and_interrupt(worker, job):
        send(worker, job)
        busy.append(worker)
        if len(busy) == 1:
            threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()

    monkeypatch.setattr(highs._Process, "send", send_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        DecideOptions(time_limit=20).solve(cut(400, 2000))
    assert not busy[0].alive


def test_the_death_of_the_solver_is_an_error(monkeypatch):
    monkeypatch.setattr(highs._Process, "send", lambda worker, _: worker._process.kill())
    with pytest.raises(PSLError, match="HiGHS failed"):
        DecideOptions(time_limit=20).solve(cut(400, 2000))


@settings(max_examples=30)
@given(problems)
def test_rounding_gives_the_nearest_feasible_state(problem):
    soft, states = solve(problem), every_state(problem.size)
    allowed = states[np.isfinite(energies(problem, states))]
    solution, proved = nearest(problem, soft.values, soft.bound, 1e-4, Deadline())
    assert proved
    assert (solution.status == "infeasible") == (not len(allowed))
    if len(allowed):
        assert solution.objective == pytest.approx(energies(problem, solution.values[None])[0])
        least = np.abs(allowed - soft.values).sum(axis=1).min()
        assert np.abs(solution.values - soft.values).sum() == pytest.approx(least)
        assert solution.bound <= energies(problem, allowed).min() + 1e-6


def test_a_conflict_has_only_the_rows_that_it_needs():
    path, triangle = [(n, n + 1) for n in range(2, 30)], [(0, 1), (1, 2), (0, 2)]
    edges = [*path[:9], triangle[0], *path[9:], (40, 41), *triangle[1:]]
    problem = Problem(42, (block(edges, [1, 1], -1, equality=True),))
    assert solve(problem).status == "optimal"
    assert [edges[row] for row in find_boolean_conflict(problem)] == triangle


def test_the_best_few_of_many_need_no_branching():
    worths = np.random.default_rng(0).random(5000)
    problem = Problem(5000, (block(range(5000), np.ones(5000), -10), *fields(-worths)))
    solution = DecideOptions().solve(problem)
    assert set(np.flatnonzero(solution.values)) == set(np.argsort(worths)[-10:])
    assert solution.iterations == 0


def test_a_better_answer_does_not_restart_a_linear_program():
    costs, cells = np.random.default_rng(0).random((60, 60)), np.arange(3600).reshape(60, 60)
    sums = block(np.r_[cells, cells.T], np.ones(60), -1, equality=True)
    best = Best(boolean_rows(Problem(3600, (sums, *fields(costs.ravel())))))
    prove(best, Effort(1e-4, Deadline(20), Deadline(20), restart=lambda: True))
    assert best.cost == pytest.approx(costs[linear_sum_assignment(costs)].sum())


def test_a_part_is_given_up_once_the_whole_is_proved(monkeypatch):
    calls = []

    def stopped(*_):
        calls.append(1)
        assert len(calls) == 1
        return highs.Answer()

    monkeypatch.setattr(highs, "solve", stopped)
    best = Best(boolean_rows(cut(8, 20)))
    prove(best, Effort(1e-4, Deadline(), Deadline(), waiting=lambda: bool(calls)))
    assert calls == [1]


def test_a_long_knapsack_has_the_optimum_of_dynamic_programming():
    sizes, worths = np.random.default_rng(0).integers(20, 200, (2, 2000))
    most = np.zeros(3001)
    for size, worth in zip(sizes, worths, strict=True):
        most[size:] = np.maximum(most[size:], most[:-size] + worth)
    problem = Problem(2000, (block(range(2000), sizes, -3000), *fields(-worths)))
    assert EXACTLY.solve(problem).values @ worths == most[-1]


@pytest.mark.usefixtures("only_highs")
@pytest.mark.parametrize("setting", ["prints", "exits", None, "", "/missing/python", "/bin/uwsgi"])
def test_highs_runs_whatever_python_does_as_it_starts(setting, monkeypatch, tmp_path):
    scripts = {
        "prints": "print('Hello', flush=True); print('more')",
        "exits": "__import__('os')._exit(1)",
    }
    if setting in scripts:
        (tmp_path / "sitecustomize.py").write_text(scripts[setting])
        monkeypatch.syspath_prepend(tmp_path)
    else:
        monkeypatch.setattr("sys.executable", setting)
    monkeypatch.setattr(highs, "_idle", [])
    check_against_enumeration(cut(8, 20))
    assert isinstance(highs._idle[-1], highs._Process) == (setting == "prints")
    highs._end_idle()


def test_what_does_not_fit_in_memory_is_refused(monkeypatch):
    problem = cut(400, 2000)
    with pytest.raises(LimitError, match="needs about"):
        DecideOptions().solve(replace(cut(400, 50_000), spare=1e5))
    held = count(0, 10**7)
    monkeypatch.setattr(highs, "_bytes_held", lambda _: next(held))
    with pytest.raises(LimitError, match="HiGHS needs more"):
        DecideOptions().solve(replace(problem, spare=2e7))
