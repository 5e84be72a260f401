import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from psllite.cli import main
from psllite.cli.group import COMMANDS
from tests.stores import store_of


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.psl").write_text("3: Cue(X) -> On(X) ^2\n1: !On(X) ^2\n")
    Path("data").mkdir()
    Path("data/cue_obs.txt").write_text("a\t0.8\nb\t0.4\n")
    Path("data/on_targets.txt").write_text("a\nb\n")
    Path("data/on_truth.txt").write_text("a\t1\nb\t0\n")


def psllite(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_infer_prints_one_object_and_writes_linqs_files():
    run = psllite("infer m.psl --data data --json --output out")
    answer = json.loads(run.stdout)
    assert (run.exit_code, answer["status"], answer["ground_rules"]) == (0, "optimal", 4)
    assert answer["objective"] == pytest.approx(0.75 * (0.64 + 0.16), rel=1e-4)
    assert answer["evaluations"]["On"]["mse"] == pytest.approx((0.16 + 0.09) / 2, abs=1e-3)
    assert {"load", "ground", "solve"} <= answer["seconds"].keys()
    rows = [line.split("\t") for line in Path("out/ON.txt").read_text().splitlines()]
    assert {name: round(float(value), 2) for name, value in rows} == {"a": 0.6, "b": 0.3}


def test_a_saved_store_and_other_rules():
    store_of({"Cue": ["z"]}, {"On": ["z"]}).save("z.store")
    Path("other.psl").write_text("1: On(X) = 0.25 ^2")
    run = psllite("infer m.psl --data z.store --rules other.psl")
    assert run.exit_code == 0
    assert ["z", "0.25"] in [line.split() for line in run.stdout.splitlines()]


def test_infeasible_is_a_failure_that_writes_nothing():
    Path("m.psl").write_text("On(X) >= Cue(X) .\nOn(X) <= 0.5 .")
    run = psllite("infer m.psl --data data --json --output out")
    assert (run.exit_code, json.loads(run.stdout)["status"]) == (1, "infeasible")
    assert "Cue('a')" in run.stderr
    assert not Path("out").exists()


def test_an_iteration_limit_is_a_failure_with_a_warning():
    Path("m.psl").write_text("1: Cue(X) -> On(X)\n2: On(X) <= 0.3 ^2\nOn(+X) = 0.9 .")
    run = psllite("infer m.psl --data data --json --solver admm --max-iterations 1")
    assert (run.exit_code, json.loads(run.stdout)["status"]) == (1, "iteration_limit")
    assert "warning: the solver stopped" in run.stderr


def test_ground_counts_and_writes():
    run = psllite("ground m.psl --data data --json --output rules.tsv")
    assert [rule["ground_rules"] for rule in json.loads(run.stdout)["rules"]] == [2, 2]
    assert "3.0\ttrue\tCue('a') -> On('a')" in Path("rules.tsv").read_text().splitlines()


def test_check_with_and_without_data():
    assert psllite("check m.psl").stdout == "ok: rules 2, predicates 2\n"
    assert "ground rules 4" in psllite("check m.psl --data data").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("infer m.psl", "no data"),
        ("infer missing.psl", "missing.psl"),
        ("infer m.psl --data data --solver adm", "did you mean admm"),
        ("infer m.psl --data data --tolerence 1", "--tolerance"),
        ("infer m.psl --data data --output m.psl", "m.psl"),
        ("infre m.psl", "did you mean infer"),
        ("check bad.psl", "bad.psl:2:"),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(line, message):
    Path("bad.psl").write_text("1: !On(X)\n1: Cue(X -> On(X)")
    run = psllite(line)
    assert run.exit_code != 0
    assert message in run.stderr
    assert run.stdout == ""


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    assert f"{name} [OPTIONS]" in psllite(f"{name} --help").stdout
