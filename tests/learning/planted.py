"""A small synthetic network whose truth is the optimum under known weights."""

import numpy as np

from psllite.grounding import ground
from psllite.language import Program, parse_rules
from psllite.solvers import solve
from psllite.store import Store

RULES = """
{}: Score(X, C) -> Label(X, C) ^2
{}: Link(X, Y) & Label(X, C) -> Label(Y, C) ^2
{}: Label(X, C) = Guess(X, C) ^2
{}: !Label(X, C) ^2
"""
PLANTED = (4.0, 0.5, 1.5, 0.4)
EVEN = (1.0, 1.0, 1.0, 1.0)


def network(size=25, seed=0):
    random = np.random.default_rng(seed)
    atoms = [(f"n{node}", label) for node in range(size) for label in "abc"]
    store = Store()
    for name in ("Score", "Guess"):
        store.observe(name, [(*atom, random.random()) for atom in atoms])
    pairs = random.integers(0, size, (2 * size, 2))
    store.observe("Link", sorted({(f"n{a}", f"n{b}") for a, b in pairs if a != b}))
    store.target("Label", atoms)
    return store


def grounded(text, store):
    return ground(Program(parse_rules(text)), store)


def optimum(potentials):
    return solve(potentials.problem, tolerance=1e-8).values


def with_truth(store, values, every=1):
    store = store.copy()
    rows = zip(store.rows("Label", "target"), np.clip(values, 0, 1), strict=True)
    store.truth("Label", [(*row[:-1], value) for row, value in rows][::every])
    return store


def planted(text, size=25, every=1):
    store = network(size)
    return with_truth(store, optimum(grounded(text, store)), every)


def weights_of(program):
    return np.array([rule.weight for rule in program.rules if not rule.hard])
