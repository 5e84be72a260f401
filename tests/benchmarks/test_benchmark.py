import json
import sys

import pytest
from click.testing import CliRunner

from benchmarks import processes, references, tables
from benchmarks.__main__ import main
from benchmarks.generators import GENERATORS, generate
from benchmarks.passes import time_passes
from benchmarks.scoring import grounded, score
from psllite.solvers import solve
from tests.solvers.problems import voters

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the benchmark needs os.wait4")


@pytest.mark.parametrize("name", [name for name in GENERATORS if name != "ten-atoms"])
def test_generated_models_have_their_size_and_one_optimum_for_all_solvers(name, tmp_path):
    config = generate(name, 2000, tmp_path)
    _, potentials = grounded(config)
    assert len(potentials) == pytest.approx(2000, rel=0.3)
    solution = solve(potentials.problem)
    assert score(potentials.problem, solution.values)["objective"] == pytest.approx(
        solution.objective
    )
    found = references.solve_with("clarabel", config, 0)
    assert found["objective"] == pytest.approx(solution.objective, rel=2e-4)
    assert found["violation"] < 1e-6


def test_a_process_is_stopped_at_its_limit_and_a_failure_is_raised():
    assert processes.run([sys.executable, "-c", "import time; time.sleep(60)"], limit=0.1).stopped
    with pytest.raises(processes.ProcessError, match="broken"):
        processes.run([sys.executable, "-c", "raise SystemExit('broken')"])


def test_a_stopped_run_is_reported_as_a_bound():
    ours = {"seconds": 2.0, "megabytes": 100, "ground_rules": 10**6}
    theirs = {"seconds": 60.0, "megabytes": 900, "stopped": True}
    text = tables.markdown({"inference": {"big": {"psllite": ours, "linqs": theirs}}})
    assert "| big | 1,000,000 | 2 | at least 60 | at least 30× | 100 | at least 900 |" in text
    assert "or more: at least 30.0×" in text


def test_the_command_adds_to_earlier_results(tmp_path):
    file = tmp_path / "results.json"
    file.write_text(json.dumps({"kept": 1}))
    options = ["--only", "ten-atoms", "--no-linqs", "--repeats", "1", "--results", str(file)]
    result = CliRunner().invoke(main, ["inference", *options])
    assert result.exit_code == 0
    assert "| ten-atoms | 30 |" in result.stdout
    results = json.loads(file.read_text())
    _, potentials = grounded(generate("ten-atoms", 1, tmp_path))
    assert results["kept"] == 1
    assert results["inference"]["ten-atoms"]["psllite"]["objective"] == pytest.approx(
        solve(potentials.problem).objective, rel=1e-3
    )


def test_each_pass_is_timed():
    assert len(time_passes(voters(50, 2), 3, threads=2)) == 3
