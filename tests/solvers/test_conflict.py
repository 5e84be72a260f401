import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from psllite import Model, PSLWarning, Store
from psllite.errors import OptionError
from psllite.problem import Block, Problem, Rows, Status
from psllite.solvers import SOLVERS, find_conflict, solve
from psllite.solvers.conflicts import conflict
from psllite.solvers.conflicts.rotation import needed_rows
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
@settings(max_examples=24)
@given(seed=st.integers(0, 10**6))
def test_infeasibility_is_proved_by_a_ray(solver, seed):
    problem = random_problem(seed, exponents=(0, 0, 1, 2), feasible=False)
    solution = solve(problem, solver=solver)
    if oracle(problem) is None:
        check_ray(problem, solution)
    else:
        assert solution.status is Status.OPTIMAL


@settings(max_examples=24)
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


def chain(length, lanes=1, width=2):
    """Truth spreads from true atoms to false ones, along lanes that cross at every step."""
    atoms = np.arange(length * lanes).reshape(length, lanes)
    steps = [np.c_[atoms[:-1, a], atoms[1:, b]] for a in range(lanes) for b in range(lanes)]
    steps, ends = np.concatenate(steps), [uniform(atoms[-1], [1], 0, exponent=0)]
    sides = atoms.size + np.arange(len(steps) * (width - 2)).reshape(len(steps), width - 2)
    ends.append(uniform(np.r_[atoms[0], sides.ravel()], [-1], 1, exponent=0))
    rules = uniform(np.c_[sides, steps], [1] * (width - 1) + [-1], 2 - width, exponent=0)
    return Problem(atoms.size + sides.size, (*ends, rules))


@pytest.mark.parametrize(("lanes", "width"), [(1, 2), (2, 2), (1, 3), (2, 3)])
def test_a_long_conflict_is_minimal_after_a_few_solves(lanes, width, monkeypatch):
    monkeypatch.setattr(conflict, "_MOST_SOLVES", 6)
    problem = chain(400, lanes, width)
    assert len(find_conflict(problem, solve(problem))) == 2 + 399 * (width - 1)


def test_rotation_finds_the_needed_rows_and_no_other():
    line = chain(5)
    problem = Problem(5, (*line.blocks, uniform([1, 2], [1, -1], 0, exponent=0)))
    assert sorted(needed_rows(Rows.of(problem), np.ones(5), 0)) == [0, 4, 5]


def test_a_conflict_is_named_even_with_no_time():
    problem = chain(4, 2)
    assert not can_hold(problem, find_conflict(problem, solve(problem), time_limit=1e-9))


@pytest.mark.parametrize("hinge", ["", " ^2"])
@pytest.mark.parametrize("unit", ["0.01", "0.00000001"])
def test_a_hard_rule_means_the_same_in_small_units(unit, hinge):
    store = Store()
    store.observe("Likes", {"a": 0.9, "b": 0.7, "c": 0.2})
    store.target("On", ["a", "b", "c"])
    wish, limit = f"1: Likes(A) -> On(A){hinge}", f"{unit} * On(+A) <= {unit} ."
    plain, small = (Model([wish, rule]).infer(store) for rule in ("On(+A) <= 1 .", limit))
    assert small.objective == pytest.approx(plain.objective)
    assert small.update(observe={"Likes": {"c": 0.1}})["On"].to_numpy().sum() == pytest.approx(1)
    with pytest.warns(PSLWarning, match="infeasible"):
        broken = Model([wish, limit, "On(A) >= 0.6 ."]).infer(store)
    assert len(broken.conflict().ground_rules) == 3
