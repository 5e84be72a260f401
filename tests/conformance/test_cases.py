import json
from pathlib import Path

import pytest

from psllite.config import load
from psllite.errors import PSLError
from psllite.grounding import ground
from psllite.solvers import SOLVERS, solve

pytestmark = pytest.mark.filterwarnings("ignore::psllite.errors.PSLWarning")

CASES = {
    folder.name: folder
    for folder in sorted(Path(__file__).with_name("cases").iterdir())
    if folder.is_dir()
}
EXPECTED = {
    name: json.loads((folder / "expected.json").read_bytes()) for name, folder in CASES.items()
}


def potentials_of(name):
    config = CASES[name] / "model.json"
    setup = load(config if config.exists() else config.with_suffix(".psl"))
    return ground(setup.program, setup.store, unlisted=setup.options.unlisted)


def test_all_cases_are_there():
    assert len(CASES) == 64


@pytest.mark.parametrize("name", [name for name in CASES if "values" in EXPECTED[name]])
def test_values(name):
    expected = {
        (predicate, *row[:-1]): row[-1]
        for predicate, rows in EXPECTED[name]["values"].items()
        for row in rows
    }
    potentials = potentials_of(name)
    atoms = list(map(potentials.atom, range(potentials.problem.size)))
    for solver in SOLVERS:
        solution = solve(potentials.problem, solver=solver)
        values = {
            (atom.predicate.upper(), *atom.arguments): value
            for atom, value in zip(atoms, solution.values, strict=True)
        }
        assert solution.status == "optimal", solver
        assert values == pytest.approx(expected, abs=0.002), solver


@pytest.mark.parametrize("name", [name for name in CASES if "error" in EXPECTED[name]])
def test_refusal_names_the_file(name):
    with pytest.raises(PSLError, match=name):
        potentials_of(name)
