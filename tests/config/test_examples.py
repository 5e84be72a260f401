import json

import pytest
from click.testing import CliRunner

from psllite._util.bundled import bundled
from psllite.cli import main


def call(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert "warning" not in result.stderr
    return result.stdout


@pytest.mark.parametrize("name", ["smokers", "karate", "entity_resolution", "rota"])
def test_an_example_recovers_its_truth(name):
    folder = bundled("models") / name
    report = json.loads(call("infer", folder / f"{name}.psl", "--data", folder / "data", "--json"))
    (scores,) = report["evaluations"].values()
    assert scores["f1"] > 0.9


def test_learning_improves_entity_resolution():
    config = bundled("models") / "entity_resolution" / "config.json"
    given, learned = (json.loads(call(command, config, "--json")) for command in ("infer", "run"))
    assert learned["evaluations"]["Same"]["mse"] < given["evaluations"]["Same"]["mse"] / 2


def test_examples_are_copied_and_edits_are_kept(tmp_path):
    call("examples", tmp_path)
    rules, readme = (tmp_path / "models/smokers" / name for name in ("smokers.psl", "README.md"))
    assert list((tmp_path / "ep_rules").glob("*.psl"))
    rules.write_text("mine")
    readme.unlink()
    assert "copied 1 " in call("examples", tmp_path)
    assert rules.read_text() == "mine"
    assert readme.read_bytes() == (bundled("models") / "smokers/README.md").read_bytes()
