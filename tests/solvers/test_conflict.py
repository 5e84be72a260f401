import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from psllite.errors import OptionError
from psllite.solvers import SOLVERS, Block, Problem, Status, find_conflict, solve
from tests.solvers.problems import matching, oracle, random_problem, row_kinds, sums, uniform


def check_ray(problem, solution):
    assert solution.status is Status.INFEASIBLE
    constants, _, exponents, equality = row_kinds(problem)
    y = np.concatenate(solution.multipliers)
    assert not y[exponents > 0].any()
    assert (y[~equality] >= 0).all()
    assert y @ constants + np.minimum(problem.matrix().T @ y, 0).sum() > 0


def can_hold(problem, rows):
    constants, _, _, equality = row_kinds(problem)
    matrix, columns = problem.matrix().toarray(), np.arange(problem.size, dtype=np.int32)[None]
    blocks = [Block(columns, matrix[r], constants[[r]], np.ones(1), 0, equality[r]) for r in rows]
    return not blocks or oracle(Problem(problem.size, tuple(blocks))) is not None


@pytest.mark.parametrize("solver", SOLVERS)
@given(seed=st.integers(0, 10**6))
def test_infeasibility_is_proved_by_a_ray(solver, seed):
    problem = random_problem(seed, exponents=(0, 0, 1, 2), feasible=False)
    solution = solve(problem, solver=solver)
    if oracle(problem) is None:
        check_ray(problem, solution)
    else:
        assert solution.status is Status.OPTIMAL


@given(seed=st.integers(0, 10**6))
def test_a_conflict_is_irreducible(seed):
    problem = random_problem(seed, exponents=(0,), feasible=False)
    solution = solve(problem, solver="admm")
    assume(solution.status is Status.INFEASIBLE)
    rows = find_conflict(problem, solution).tolist()
    assert not can_hold(problem, rows)
    assert all(can_hold(problem, set(rows) - {row}) for row in rows)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_small_conflict_is_found_in_a_large_model(solver):
    base = matching(40, 2)
    forced = uniform([0, 40], [-1], 0.505, exponent=0)  # two atoms of one column
    problem = Problem(base.size, (*base.blocks, forced))
    solution = solve(problem, solver=solver)
    check_ray(problem, solution)
    column_sum = base.rows - 40
    assert find_conflict(problem, solution).tolist() == [column_sum, base.rows, base.rows + 1]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("size", [0, 1])
def test_a_row_without_atoms_can_be_the_conflict(solver, size):
    problem = Problem(size, (sums([[]], constant=0.5),))
    solution = solve(problem, solver=solver)
    check_ray(problem, solution)
    assert find_conflict(problem, solution).tolist() == [0]


def test_a_feasible_model_has_no_conflict():
    problem = Problem(2, (sums([[0, 1]]),))
    with pytest.raises(OptionError, match="only an infeasible model"):
        find_conflict(problem, solve(problem))
