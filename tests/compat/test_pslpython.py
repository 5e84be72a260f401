import gzip
import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from psllite.compat.pslpython import runtime
from psllite.compat.pslpython.model import Model, ModelError
from psllite.compat.pslpython.partition import Partition
from psllite.compat.pslpython.predicate import Predicate, PredicateError
from psllite.compat.pslpython.rule import Rule, RuleError
from psllite.errors import DataError, PSLWarning

LONG, DOUBLE = Predicate.ArgType.LONG, Predicate.ArgType.DOUBLE


@pytest.fixture
def model():
    """3·(0.8 - x)² + x² is least at x = 0.6."""
    model = Model("tea")
    seen = pd.DataFrame({"who": [7], "value": [0.8]})
    model.add_predicate(Predicate("Seen", size=1).add_observed_data(seen))
    hot = Predicate("Hot", size=1, evaluations=["ContinuousEvaluator"])
    model.add_predicate(hot.add_target_data([[7]]).add_data_row(Partition.TRUTH, [7], 0.7))
    model.add_rule(Rule("Seen(A) -> Hot(A)", weight=3, squared=True))
    return model.add_rule(Rule("1: !Hot(A) ^2"))


@pytest.mark.parametrize("transform", [None, lambda config: config])
def test_infer_gives_a_frame_for_each_open_predicate(model, transform):
    frames = model.infer("ADMMInference", {"runtime.log.level": "OFF"}, ["-Xmx1G"], transform)
    assert list(frames) == [model.get_predicate("hot")]
    expected = pd.DataFrame({0: ["7"], "truth": [0.6]})
    pd.testing.assert_frame_equal(frames[model.get_predicate("hot")], expected, atol=1e-3)


def test_a_transform_and_changes_between_runs_take_effect(model):
    def inferred(**options):
        return model.infer(**options)[model.get_predicate("Hot")]["truth"][0]

    def capped(config):
        return config | {"rules": [*config["rules"], "Hot(A) <= 0.5 ."]}

    assert inferred(transform_config=capped) == pytest.approx(0.5, abs=1e-3)
    model.get_rules()[0].set_weight(1)
    model.get_predicate("Seen").data()[Partition.OBSERVATIONS].loc[0, 1] = 0.4
    assert inferred() == pytest.approx(0.2, abs=1e-3)


def test_typed_arguments_and_a_predicate_in_no_rule(model):
    area = Predicate("Area", arg_types=[LONG, DOUBLE]).add_target_data([["007", 2.5]])
    with pytest.warns(PSLWarning, match="value 0"):
        frame = model.add_predicate(area).infer()[area]
    pd.testing.assert_frame_equal(frame, pd.DataFrame({0: [7], 1: [2.5], "truth": [0.0]}))


def test_learning_sets_the_weights_of_the_right_rules(model):
    model.get_rules().insert(1, Rule("5: Seen(A) -> Hot(A) ^2"))
    with pytest.warns(PSLWarning, match="repeat"):
        assert model.learn() is model
    evidence, repeat, prior = (rule.weight() for rule in model.get_rules())
    assert (evidence > 3, repeat, prior < 1) == (True, 5, True)


def test_ground_rules_keep_the_form_in_which_they_were_written(model):
    for text in ("2 * Hot(A) >= 0.3 .", "0.5: Hot(A) = Seen(A) + 0.1"):
        model.add_rule(Rule(text))
    ground = model.ground()
    assert ground["atoms"] == {
        "0": {"predicate": "SEEN", "arguments": ["7"], "value": 0.8, "observed": True},
        "1": {"predicate": "HOT", "arguments": ["7"], "value": 1.0, "observed": False},
    }
    keys = ("ruleIndex", "operator", "weight", "constant", "coefficients", "atoms")
    assert [[rule[key] for key in keys] for rule in ground["groundRules"]] == [
        [0, "|", 3, 0, [-1, 1], [0, 1]],
        [1, "|", 1, 0, [-1], [1]],
        [2, ">=", -1, 0.3, [2], [1]],
        [3, ">=", 0.5, 0.1, [1, -1], [1, 0]],
        [3, "<=", 0.5, 0.1, [1, -1], [1, 0]],
    ]


def test_models_without_an_answer_are_errors(model):
    with pytest.raises(ModelError, match="no rules"):
        Model().infer()
    model.add_rule(Rule("Hot(A) >= 0.9 .")).add_rule(Rule("Hot(A) <= 0.1 ."))
    with pytest.warns(PSLWarning), pytest.raises(ModelError, match="cannot all hold"):
        model.infer()
    assert model.infer(psl_options={"inference.relax": True})
    model.get_predicate("Seen").add_observed_data([[8, 1.5]])
    with pytest.raises(DataError, match=r"row 2: the value 1\.5"):
        model.infer()


def test_runtime_learns_then_infers(tmp_path):
    (tmp_path / "seen.txt").write_text("a\t0.8\n")
    hot = {"targets": [["a"]], "truth": [["a", 0.7]], "evaluations": ["ContinuousEvaluator"]}
    config = {
        "rules": ["3: Seen(A) -> Hot(A) ^2", "1: !Hot(A) ^2"],
        "predicates": {"Seen/1": {"observations": ["seen.txt"]}, "Hot/1": hot},
    }
    plain = runtime.run(config, tmp_path)
    value = pytest.approx(0.6, abs=1e-3)
    assert plain["rules"] == []
    assert plain["atoms"] == [
        {"predicate": "HOT", "arguments": ["a"], "value": value, "observed": False}
    ]
    assert plain["evaluations"][0].startswith(
        "Evaluator: ContinuousEvaluator, Predicate: HOT, Results -- MAE: 0."
    )
    both = {"options": {"runtime.learn": True, "runtime.inference": True}}
    learned = runtime.run(config | both, tmp_path)
    evidence, prior = (rule["weight"] for rule in learned["rules"])
    assert evidence / prior > 3
    expected = 0.8 * evidence / (evidence + prior)
    assert learned["atoms"][0]["value"] == pytest.approx(expected, abs=1e-3)
    assert len(runtime.ground(config, tmp_path)["groundRules"]) == 2


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["2:A(X)->B(X) ^2"], "2.000000: A(X)->B(X) ^2"),
        (["2: A(X) -> B(X)^1 # why", True, 2.0], "2.000000: A(X) -> B(X)"),
        (["A(X) -> B('.')", False], "A(X) -> B('.') ."),
        (["1e-9: !A(X)"], "1e-09: !A(X)"),
        (["A(+X) = 1. {X: B(X)}"], "A(+X) = 1 . {X: B(X)}"),
        (["A(+X) = 1 {X: B(X)}", None, 0.5, True], "0.500000: A(+X) = 1 ^2 {X: B(X)}"),
    ],
)
def test_rule_text(arguments, text):
    assert str(Rule(*arguments)) == text


@pytest.mark.parametrize(
    "arguments",
    [
        ["!A(X)"],
        [""],
        [None],
        ["!A(X)", None, "2"],
        ["-1: !A(X)"],
        ["1: !A(X) ."],
        ["1: !A(X)", None, 2],
        ["1: !A(X) ^2", None, None, False],
        ["!A(X) .", None, None, True],
        ["1: !A('x)"],
    ],
)
def test_contradictory_rules(arguments):
    with pytest.raises(RuleError):
        Rule(*arguments)


def test_rules_from_a_file(tmp_path):
    (tmp_path / "m.psl").write_text("# Priors\n1: ~A(X) ^2  // low\n\nA(X) &\n B(X) >> C(X) .\n")
    rules = Rule.load_from_file(tmp_path / "m.psl")
    assert [rule.to_string(1) for rule in rules] == ["1.0: ~A(X) ^2", "A(X) &\n B(X) >> C(X) ."]
    (tmp_path / "m.psl").write_text("1: A(X) <-> B(X)")
    assert [rule.weight() for rule in Rule.load_from_file(tmp_path / "m.psl")] == [1]


def test_predicate_data(tmp_path):
    (tmp_path / "p.csv").write_text("a,b\n007,NA\n")
    predicate = Predicate("Pair", size=2).add_observed_data([[1, 2], [1, 3, 0.5]])
    predicate.add_data_file(Partition.OBSERVATIONS, tmp_path / "p.csv", True, ",")
    assert predicate.to_dict() == {
        "name": "PAIR",
        "arity": 2,
        "types": ["UniqueStringID"] * 2,
        "observations": [[1, 2, 1.0], [1, 3, 0.5], ["007", "NA", 1.0]],
        "targets": [],
        "truth": [],
        "evaluations": [],
    }
    assert predicate.clear_data().data()[Partition.OBSERVATIONS].shape == (0, 3)
    for mistake in (
        lambda: predicate.add_truth_data([[1]]),
        lambda: Predicate("P", 1).add_truth_data("truth.txt"),
        lambda: predicate.add_data("truth", [[1, 2]]),
        lambda: predicate.add_data_file(Partition.TRUTH, tmp_path / "missing.gz"),
        lambda: Predicate("P"),
        lambda: Predicate("P", 2, [LONG]),
        lambda: Model().add_predicate(predicate).add_predicate(Predicate("pair", 1)),
    ):
        with pytest.raises(PredicateError):
            mistake()


def test_rows_may_be_dicts():
    predicate = Predicate("Hot", size=1).add_truth_data([{"who": "ann", "value": 0.3}])
    assert predicate.to_dict()["truth"] == [["ann", 0.3]]


def test_tables_that_pandas_reads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt.gz").write_bytes(gzip.compress(b"007\t0.5\n"))
    Path("b.txt").write_text("who value\nNA   0.25\n")
    Path("c.txt").write_text("ann,0.5\n")
    predicate = Predicate("Hot", size=1).add_data_file(Partition.TRUTH, "a.txt.gz")
    predicate.add_data_file(Partition.TRUTH, "b.txt", True, r"\s+")
    for source in (io.StringIO("bob\n"), io.StringIO(""), "c.txt"):
        predicate.add_data_file(Partition.TRUTH, source)
    assert predicate.to_dict()["truth"] == [["007", 0.5], ["NA", 0.25], ["bob", 1], ["ann,0.5", 1]]


def test_ground_rules_are_written_where_an_option_asks(model, tmp_path):
    model.infer(psl_options={"runtime.inference.output.groundrules.path": f"{tmp_path}/g.txt"})
    assert "3.0\ttrue\tSeen('7') -> Hot('7')" in (tmp_path / "g.txt").read_text()


def test_the_package_stands_for_its_modules():
    code = "from psllite.compat import pslpython; print(pslpython.rule.Rule('!A(X) .'))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "!A(X) .\n"


def test_ids_come_back_as_they_were_given():
    names = ["tank ", " pond", "cafe\u0301"]
    damp = Predicate("Damp", size=1).add_target_data([[name] for name in names])
    model = Model().add_predicate(damp).add_rule(Rule("1: Damp(X) = 0.5 ^2"))
    assert list(model.infer()[damp][0]) == names


@pytest.mark.parametrize(
    "call",
    [
        lambda model, flags: model.infer(additional_cli_optons=flags, temp_dir="unused"),
        lambda model, flags: model.infer(
            additional_cli_options=flags, psl_config={"random.seed": 1}
        ),
        lambda model, flags: model.infer("MPEInference", flags, {"log4j.threshold": "WARN"}, []),
    ],
)
def test_scripts_from_before_2_4(call, tmp_path, capsys):
    (tmp_path / "hot.txt").write_text("7\n")
    seen = Predicate("Seen", True, 1).add_data(Partition.OBSERVATIONS, [[7, 0.8]])
    hot = Predicate("Hot", False, size=1).add_data_file(Partition.TARGETS, tmp_path / "hot.txt")
    idle = Predicate("Idle", closed=False, size=1)
    model = Model("tea").add_predicate(seen).add_predicate(hot).add_predicate(idle)
    model.add_rule(Rule("3: Seen(A) -> Hot(A) ^2")).add_rule(Rule("1: !Hot(A) ^2"))
    hot.add_data_row(Partition.TRUTH, [7], 0.7)
    frames = call(model, ["--h2path", "unused", "--eval", "ContinuousEvaluator"])
    assert [one.closed() for one in (seen, hot, idle)] == [True, False, False]
    pd.testing.assert_frame_equal(frames[hot], pd.DataFrame({0: [7], "truth": [0.6]}), atol=1e-3)
    assert frames[idle].empty
    assert "Evaluation results for HOT -- MAE: 0.10" in capsys.readouterr().out
    assert model.learn(additional_cli_options=[], logger=False).get_rules()[0].weight() > 3


def test_a_file_with_a_stated_delimiter_means_what_it_does_to_pslpython(tmp_path):
    (tmp_path / "p.csv").write_text("ann,maths\nbob,art\n")
    predicate = Predicate("P", size=2).add_data_file(
        Partition.OBSERVATIONS, tmp_path / "p.csv", delim=","
    )
    assert len(predicate.data()[Partition.OBSERVATIONS]) == 2


def test_a_tsv_file_means_what_it_does_to_pslpython(tmp_path):
    (tmp_path / "p.tsv").write_text("source\ttarget\n1\t2\n")
    with pytest.warns(PSLWarning, match="may be a header"):
        predicate = Predicate("P", size=2).add_data_file(Partition.TRUTH, tmp_path / "p.tsv")
    assert len(predicate.data()[Partition.TRUTH]) == 2
