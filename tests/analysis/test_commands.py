"""``psllite explain`` and ``psllite report``."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from psllite.cli import main
from tests.stores import store_of

CLASH = ["--add-rule", "Smokes('bob') >= 0.8 .", "--add-rule", "Smokes('bob') <= 0.2 ."]


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.psl").write_text("2: Friend(A, B) & Smokes(A) -> Smokes(B) ^2\n1: !Smokes(A) ^2\n")
    observed = {"Friend": [("ann", "bob")], "Smokes": ["ann"]}
    store_of(observed, {"Smokes": ["bob"]}).save("m.store")


def run(command, *arguments):
    outcome = CliRunner().invoke(main, [command, "m.psl", "--data", "m.store", *arguments])
    assert outcome.exception is None or isinstance(outcome.exception, SystemExit)
    return outcome


def test_an_atom_or_else_the_rules():
    assert run("explain", "Smokes(bob)").stdout.startswith("Smokes('bob') = 0.6667\n")
    assert "share %" in run("explain").stdout


@pytest.mark.parametrize(
    ("flags", "value"),
    [
        (["--observe", "Friend(ann, bob)=0.3"], 0.2),
        (["--observe", "Friend(a=b, bob)", "--observe", "Smokes(a=b) = 1"], 0.8),
        (["--remove", "Friend(ann, bob)"], 0),
        (["--target", "Smokes(ann)"], 0),
        (["--weight", "1=2"], 0.5),
        (["--weight", "1: !Smokes(A) ^2=6"], 0.25),
        (["--drop-rule", "1"], 1),
        (["--add-rule", "Smokes('bob') <= 0.1 ."], 0.1),
    ],
)
def test_what_if(flags, value):
    answer = json.loads(run("explain", "Smokes(bob)", "--json", *flags).stdout)
    [explanation] = answer["explanations"]
    assert explanation["value"] == pytest.approx(value, abs=2e-3)
    assert sum(force["force"] for force in explanation["forces"]) == pytest.approx(0, abs=1e-3)
    moves = {move["atom"]: move for move in answer["changes"]["largest"]}
    assert moves["Smokes('bob')"]["before"] == pytest.approx(2 / 3, abs=1e-3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["Smokes"], "expected an atom"),
        (["Smoks(bob)"], "did you mean Smokes?"),
        (["--observe", "Smokes(ann)=high"], "should end in = and a number"),
        (["--observe", "Smokes(ann)=1.5"], "in [0, 1]"),
        (["--observe", "Freind(ann, bob)"], "did you mean Friend?"),
        (["--observe", "Friend(ann)=0.5"], "arity is 2"),
        (["--observe", "Smokes(ann, 0.5)"], "arity is 1"),
        (["--target", "Smokes(cai, 1)"], "arity is 1"),
        (["--weight", "2"], "should end in = and a number"),
        (["--weight", "7=1"], "no rule 7"),
        (["--add-rule", "Smokes(A) ->"], "<added>:1"),
    ],
)
def test_mistakes(flags, message):
    outcome = run("explain", *flags)
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert message in outcome.stderr


def test_a_conflict_is_shown_once_and_fails():
    outcome = run("explain", *CLASH)
    assert outcome.exit_code == 1
    assert outcome.output.count("cannot hold together") == 1
    assert len(json.loads(run("explain", "--json", *CLASH).stdout)["conflict"]["ground_rules"]) == 2


def test_an_edit_can_mend_an_infeasible_model():
    Path("m.psl").write_text("\n".join(CLASH[1::2]))
    outcome = run("explain", "--drop-rule", "0")
    assert outcome.exit_code == 0
    assert "before the edits, the model is infeasible" in outcome.stderr
    assert "infeasible -> objective 0" in outcome.stdout


def test_report():
    assert "wrote report.html" in run("report", "--weight", "1=2").stdout
    assert "Smokes('bob') = 0.5" in Path("report.html").read_text(encoding="utf-8")
    outcome = run("report", "--output", "new/r.html", "--json", *CLASH)
    assert (outcome.exit_code, json.loads(outcome.stdout)["status"]) == (1, "infeasible")
    assert "cannot hold together" in Path("new/r.html").read_text(encoding="utf-8")
