"""Models whose likely states lie far apart: the marginals are right, or are called rough."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings

from psllite.discrete import Expectation, MarginalOptions, sampling, stages
from psllite.discrete.chain import Chain, Moves
from psllite.discrete.graph import Graph
from psllite.discrete.rows import boolean_rows
from psllite.discrete.sampling import Estimate
from psllite.errors import GroundingError, LimitError
from psllite.problem import Problem
from tests.discrete.problems import block, distribution, energies, fields, problems, transitivity


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(sampling, "_LEAST_WORK", 0)
    monkeypatch.setattr(sampling, "_PATIENCE", 0)
    monkeypatch.setattr(sampling.Tempering, "cheap_work", 0)


def marginals(problem, method="auto", **options):
    return MarginalOptions(method=method, **options).solve(problem)


def knapsack(small, worth, unit=1.0):
    """One item fills it, or all the small ones do. Also the probability of the large one."""
    sizes = unit * np.r_[small, np.ones(small)]
    rows = block(range(small + 1), sizes, -unit * small), *fields([-worth] + [-0.5] * small)
    return Problem(small + 1, rows), 1 / (1 + (1 + math.exp(0.5)) ** small / math.exp(worth))


@pytest.mark.parametrize("unit", [1e-9, 0.1, 1e12])
def test_a_long_sum_is_exact(unit):
    problem, large = knapsack(60, 58.5, unit)
    solution = marginals(problem)
    assert solution.exact.all()
    assert solution.values[0] == pytest.approx(large)
    samples = MarginalOptions().draw(problem, 2000, 0)
    assert samples[:, 0].mean() == pytest.approx(large, abs=0.04)
    assert not samples[samples[:, 0], 1:].any()


@settings(max_examples=60)
@given(problems)
def test_partial_sums_agree_with_enumeration(problem):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stages, "_LONG", 0)
        patch.setattr(stages, "_MOST_LONG_ROWS", 99)
        (states, chances), solution = distribution(problem), marginals(problem)
    if chances is None:
        assert solution.status == "infeasible"
    else:
        assert solution.values == pytest.approx(chances @ states, abs=1e-9)


def test_tempering_finds_the_large_item():
    problem, large = knapsack(24, 30)
    solution = marginals(problem, "gibbs")
    assert solution.status == "optimal"
    assert solution.values[0] == pytest.approx(large, abs=0.03)


@pytest.mark.parametrize("weight", [None, 10.0])
def test_alike_records_are_one_thing(weight):
    triples = block(transitivity(9).columns, [1, 1, -1], -1, weight)
    solution = marginals(Problem(36, (triples, *fields([-1.5] * 36))), "gibbs")
    assert solution.status == "optimal"
    assert solution.values == pytest.approx(1, abs=0.03)


def test_unlike_records_do_not_stay_one_thing_for_having_started_so(monkeypatch):
    monkeypatch.setattr(stages, "TEMPERED_WORK", 0)
    problem = Problem(91, (transitivity(14), *fields([2.0] * 91)))
    # Partitions of n records, by the size of the first one's part.
    weights = [1.0]
    for n in range(1, 15):
        parts = (math.comb(n - 1, k) * math.exp(-k * (k + 1)) * weights[-1 - k] for k in range(n))
        weights.append(sum(parts))
    paired = (math.comb(12, k - 1) * math.exp(-k * (k + 1)) * weights[13 - k] for k in range(1, 14))
    solution = marginals(problem)
    assert solution.status == "optimal"
    assert solution.values == pytest.approx(sum(paired) / weights[14], abs=0.03)


def test_a_narrow_mode_that_only_its_low_cost_shows_is_not_missed(monkeypatch):
    """A flag forces one pattern on 60 atoms, and saves 60 through two rules with another atom."""
    monkeypatch.setattr(sampling, "_MOST_WORK", 2e7)
    pattern, flag = np.random.default_rng(0).random(60) < 0.5, 60
    on, off = ([(flag, n) for n in np.flatnonzero(side)] for side in (pattern, ~pattern))
    forced = block(on, [1, -1], 0), block(off, [1, 1], -1)
    saved = block([61, flag], [1, -1], 0, 60), block([61, flag], [-1, -1], 1, 60)
    solution = marginals(Problem(62, (*forced, *saved)), "gibbs")
    assert solution.status == "rough" or solution.values[flag] > 0.97


def test_modes_that_tempering_cannot_weigh_are_rough(monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_WORK", 2e7)
    solution = marginals(knapsack(60, 58.5)[0], "gibbs")
    assert solution.status == "rough"
    assert solution.rough.all()


def test_sampling_that_time_cut_short_is_rough():
    pairs = block(list(combinations(range(60), 2)), [1, -1], 0, 0.01, 1, True)
    assert marginals(Problem(60, (pairs,)), time_limit=1e-6).status == "rough"


def test_one_atom_with_a_large_error_spoils_a_small_mean():
    problem = Problem(100, (block(range(100), np.ones(100), -50, 0.1),))
    graph, means = Graph(boolean_rows(problem), np.full(100, np.nan)), np.full((8, 200), 0.5)
    assert Estimate.of(graph, means, long_enough=True).trusted(0.007).all()
    assert not Estimate.of(graph, means, long_enough=False).trusted(0.007).any()
    means[0, 1] = 0.8
    estimate = Estimate.of(graph, means, long_enough=True)
    assert estimate.mean_errors[0] < 0.007
    assert not estimate.trusted(0.007).any()


@pytest.mark.parametrize("two_atoms", [False, True])
@pytest.mark.parametrize(("rows", "columns"), [(3, 5), (5, 3), (4, 4)])
def test_matchings_with_heavy_weights(rows, columns, two_atoms):
    size = rows * columns
    cells, gains = (
        np.arange(size).reshape(rows, columns),
        np.random.default_rng(0).normal(20, 1, size),
    )
    limits = (
        block(cells, np.ones(columns), -1),
        block(cells.T, np.ones(rows), -1, equality=rows == 4),
    )
    problem = Problem(size, (*limits, *fields(-gains)))
    states, chances = distribution(problem)
    expected = chances @ states
    if two_atoms:
        opposite = block(np.c_[np.arange(size), size + np.arange(size)], [1, 1], -1, equality=True)
        problem = Problem(2 * size, (opposite, *limits, *fields(np.r_[np.zeros(size), gains])))
        expected = np.r_[expected, 1 - expected]
    solution = marginals(problem, "gibbs")
    assert solution.status == "optimal"
    assert solution.iterations < 100_000  # plain chains suffice, also those that had to be mended
    assert solution.values == pytest.approx(expected, abs=0.03)
    assert np.isfinite(energies(problem, MarginalOptions().draw(problem, 10, 0))).all()


def test_a_path_that_is_cut_short_leaves_no_slot_twice_filled():
    random, pairs = np.random.default_rng(0), [(a, a + k) for a in range(40) for k in range(2)]
    ends = np.array(pairs).T
    held = [np.flatnonzero(side == n) for side in ends for n in range(1, 40)]
    problem = Problem(80, (block(held, [1, 1], -1), *fields(-random.normal(10, 0.2, 80))))
    graph = Graph(boolean_rows(problem))
    chain, variables = Chain(Moves(graph, sampling=True), random), graph.members(graph.joined)
    chain.place(graph.first[:-1])
    for _ in range(2000):
        chain.temper(variables, 1)
        assert np.isfinite(graph.energies(chain.states)).all()


@pytest.mark.parametrize("weight", [None, 30.0])
def test_a_long_sum_of_real_sizes_is_sampled_through_rounded_ones(weight):
    def problem(noise):
        sizes = np.r_[1500, whole] + noise * random.random(41)
        rows = block(range(41), sizes, -1600.5, weight), *fields(np.r_[-90, -whole / 20])
        return Problem(41, rows)

    random = np.random.default_rng(0)
    whole = random.integers(20, 90, 40)
    exact, sampled = marginals(problem(0)), marginals(problem(1e-4))
    assert exact.exact.all() and 0.1 < exact.values[0] < 0.9
    assert (sampled.status, sampled.solver) == ("optimal", "rejection")
    assert (np.abs(sampled.values - exact.values) <= 5 * sampled.errors).all()


def test_samples_are_refused_where_marginals_would_be_rough(monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_WORK", 2e7)
    monkeypatch.setattr(stages, "_MOST_LONG_ROWS", 0)
    with pytest.raises(GroundingError, match="cannot be trusted"):
        MarginalOptions().draw(knapsack(60, 58.5)[0], 5, 0)


def test_chains_keep_light_costs_beside_a_very_heavy_row():
    at_least_four = block(range(8), -np.ones(8), 4, 1e20)
    problem = Problem(8, (at_least_four, *fields(np.arange(1, 9))))
    (states, chances), solution = distribution(problem), marginals(problem, "gibbs")
    assert solution.values == pytest.approx(chances @ states, abs=0.03)
    must_be_paid = block(range(8), np.ones(8), -3, 1e20)
    both = replace(problem, blocks=(*problem.blocks, must_be_paid))
    assert marginals(both, "gibbs").status == "rough"


def test_a_heavy_rule_does_not_charge_for_the_rounding_of_its_sum():
    problem = Problem(2, (block([0, 1], [0.1, 0.2], -0.3, 1e18),))
    assert marginals(problem).values == pytest.approx(0.5)


def test_a_model_that_would_pass_the_memory_limit_is_refused():
    pairs = block(list(combinations(range(500), 2)), [1, -1], 0, 0.01, 1, True)
    with pytest.raises(LimitError, match="memory limit"):
        marginals(replace(Problem(500, (pairs,)), spare=1e6))
    with pytest.raises(LimitError, match="memory limit"):
        Expectation(replace(Problem(500, (pairs,)), spare=1e6))
