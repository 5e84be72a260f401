"""Blocks and prices, against enumeration and against HiGHS alone."""

from itertools import islice

import numpy as np
import pytest

from psllite.discrete import DecideOptions, assistant, search
from psllite.discrete.native.diagrams import DEAD, END
from psllite.discrete.plans import blocks
from psllite.discrete.plans.prices import improve_plan
from psllite.discrete.proof import Best, Effort, prove
from psllite.discrete.regions import improve_regions
from psllite.discrete.rows import boolean_rows
from psllite.discrete.whole import in_whole_numbers
from psllite.problem import Deadline, Problem
from tests.discrete.problems import block, energies, every_state, fields, grid, random_problem

EFFORT = Effort(1e-6, Deadline(), Deadline())


def whole(problem):
    rows = boolean_rows(problem)
    rows = in_whole_numbers(rows, ~rows.hard)
    return rows.take(~rows.idle() & (rows.widths > 0))


def rota(people=6, days=10, unit=1.0, exponent=1, hard=False):
    """Two shifts, runs of work and caps for each person, and a need for each shift. Shuffled."""
    random = np.random.default_rng(0)
    atoms = random.permutation(people * days * 3).reshape(people, days, 3)
    on, works = atoms[..., 0], atoms[..., 1:]
    runs = np.lib.stride_tricks.sliding_window_view(on, 4, axis=1)
    needs = random.integers(1, 3, 2 * days)
    cover = works.reshape(people, -1).T, -np.ones(people), needs
    wishes = np.zeros(atoms.size)
    wishes[works] = unit * random.integers(-3, 4, works.shape)
    rows = (
        block(atoms, [-1, 1, 1], 0, equality=True),
        block(np.stack([works[:, :-1, 1], works[:, 1:, 0]], -1), [1, 1], -1),
        block(runs, np.ones(4), -3),
        block(runs[..., :3], [-1, 1, -1], 0, 2 * unit),
        block(works.reshape(people, -1), np.tile([7.5, 10], days), -6 * days),
        block(works[..., 1], np.ones(days), -3),
        block(*cover, None if hard else 20 * unit, exponent),
    )
    return Problem(atoms.size, (*rows, *fields(wishes))), atoms


def paths(nodes, node):
    """The true atoms of each path, and its cost."""
    if node == END:
        yield 0, 0.0
    elif node != DEAD:
        yield from paths(nodes, nodes.low[node])
        for state, cost in paths(nodes, nodes.high[node]):
            yield state + 2 ** int(nodes.atoms[node]), cost + nodes.costs[node]


def test_a_diagram_has_every_allowed_state_at_its_cost():
    for seed in range(60):
        rows = whole(random_problem(seed))
        built, left = blocks._build(rows, np.arange(rows.size), 10_000)
        assert not left.any()
        states = enumerate(every_state(rows.size))
        expected = {n: rows.cost(state) for n, state in states if not rows.broken(state).any()}
        found = {state: cost + built.cost for state, cost in paths(built.nodes, built.root)}
        assert found == pytest.approx(expected)


def test_the_people_and_the_order_of_days_are_found_from_the_rows():
    problem, atoms = rota(days=30)
    plan = blocks.find_plan(whole(problem), 1e9, Deadline())
    people, days, _ = np.unravel_index(np.argsort(atoms.ravel())[plan.atoms], atoms.shape)
    assert (np.ptp(people.reshape(6, -1), axis=1) == 0).all()
    assert (np.abs(np.diff(days.reshape(6, -1))).sum(axis=1) == 29).all()


def test_pieces_of_a_chain_that_only_a_cap_joins_are_not_mixed():
    """As where days off part a nurse's weeks, and a cap on weekends remains."""
    weeks = np.random.default_rng(0).permutation(40).reshape(4, 10)
    runs = np.lib.stride_tricks.sliding_window_view(weeks, 3, axis=1)
    rows = block(runs, np.ones(3), -2), block(weeks[:, -1], np.ones(4), -2)
    places = blocks._choice_places(whole(Problem(40, rows)))
    assert (np.ptp(places[weeks[:, :-1]], axis=1) == 8).all()


def test_a_grid_has_no_blocks():
    assert blocks.find_blocks(whole(Problem(36, (block(grid(6, 6), [1, 1], -1),)))) is None


@pytest.mark.parametrize(
    "options", [{}, {"unit": 1e-9}, {"unit": 1e9, "exponent": 2}, {"hard": True}, {"nodes": 200}]
)
def test_prices_find_the_optimum_and_bound_it(options, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_NODES", nodes := options.pop("nodes", 10_000))
    problem, _ = rota(**options)
    rows = whole(problem)
    plan = blocks.find_plan(rows, 1e9, Deadline())
    assert (plan.priced & (plan.homes >= 0)).any() == (nodes == 200)
    best, exact = Best(rows), Best(rows)
    prove(exact, EFFORT)
    list(islice(improve_plan(best, EFFORT, np.random.default_rng(0)), 2500))
    cost, within = energies(problem, best.values[None])[0], 0.1 if nodes == 200 else 1e-9
    assert cost == pytest.approx(exact.cost, rel=within, abs=0)
    assert 0.9 * exact.cost < best.bound <= exact.cost * (1 + 1e-9)


def spin_glass(side):
    random, pairs = np.random.default_rng(0), grid(side, side)
    alike, weights = random.random(len(pairs)) < 0.5, random.random(len(pairs))
    same = block(pairs[alike], [1, -1], 0, weights[alike], equality=True)
    return Problem(
        side**2, (same, block(pairs[~alike], [1, 1], -1, weights[~alike], equality=True))
    )


def test_regions_lead_to_the_optimum():
    problem = spin_glass(11)
    best = Best(whole(problem))
    best.offer(np.zeros(problem.size))
    list(islice(improve_regions(best, EFFORT, np.random.default_rng(0)), 15))
    assert best.cost <= 1.05 * DecideOptions().solve(problem).objective


def test_what_is_too_wide_at_first_is_eliminated_later(monkeypatch):
    problem = spin_glass(12)
    least = DecideOptions().solve(problem).objective
    monkeypatch.setattr(search, "_CELLS", 0)
    monkeypatch.setattr(assistant, "prove", lambda *_: None)
    solution = DecideOptions(time_limit=60).solve(problem)
    assert (solution.status, solution.objective) == ("optimal", pytest.approx(least))
