import json

import pytest
from click.testing import CliRunner

from psllite import Model
from psllite.cli.group import main

CONFIG = {
    "rules": ["1: Hint(X) -> Label(X) ^2", "frozen 1: !Label(X) ^2"],
    "predicates": {
        "Hint/1": {"observations": {"learn": [["a", 1.0], ["b", 0.5]], "infer": [["c", 1.0]]}},
        "Label/1": {
            "targets": {"learn": [["a"], ["b"]], "infer": [["c"]]},
            "truth": {"learn": [["a", 0.75], ["b", 0.375]], "infer": [["c", 0.0]]},
        },
    },
}


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "model.json"
    path.write_text(json.dumps(CONFIG))
    return path


def run(*arguments):
    return CliRunner().invoke(main, ["learn", *map(str, arguments)])


def test_the_learn_split_is_used_and_the_file_holds_the_weights(config, tmp_path):
    result = run(config, "--output", tmp_path / "learned.psl", "--json")
    assert result.exit_code == 0
    report = json.loads(result.stdout)
    assert report["weights"] == pytest.approx([3, 1], rel=0.05)
    assert [rule.weight for rule in Model.from_file(tmp_path / "learned.psl").rules] == (
        report["weights"]
    )
    assert report["history"][-1] < report["history"][0]


def test_printed_rules_are_a_model(config):
    rules = Model(run(config, "--method", "perceptron").stdout).rules
    assert rules[0].weight == pytest.approx(3, rel=0.05)


def test_a_flag_replaces_the_configs_learner_and_its_loss(config):
    config.write_text(json.dumps(CONFIG | {"options": {"runtime.learn.method": "SquaredError"}}))
    result = run(config, "--method", "perceptron", "--steps", 2, "--json")
    assert len(json.loads(result.stdout)["history"]) == 3


def test_mistakes_write_nothing(config, tmp_path):
    result = run(config, "--method", "serch", "--output", tmp_path / "learned.psl")
    assert result.exit_code == 1
    assert "did you mean search" in result.stderr
    assert run(config, "--output", config).exit_code == 2
    assert list(tmp_path.iterdir()) == [config]
    assert json.loads(config.read_text()) == CONFIG


def test_validation_is_a_share_or_other_data(config, tmp_path):
    """The other data is fitted by the given weights, so every step loses on it."""
    other = tmp_path / "other"
    other.mkdir()
    for name, row in {"hint_obs": "d\t1", "label_targets": "d", "label_truth": "d\t0.5"}.items():
        (other / f"{name}.txt").write_text(row)
    report = json.loads(run(config, "--validation", other, "--json").stdout)
    assert (report["weights"], len(report["history"])) == ([1, 1], 7)
    report = json.loads(run(config, "--validation", 0.5, "--json").stdout)
    assert report["weights"] == pytest.approx([3, 1], rel=0.1)
    assert "neither a share" in run(config, "--validation", tmp_path / "missing").stderr
