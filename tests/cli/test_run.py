import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from psllite.cli import main
from psllite.language import read_rules

# (0.9 - x)² + 2x² is least at x = 0.3.
RULES = "1: Ad(P) -> Sale(P) ^2\n2: !Sale(P) ^2\n"
DATA = """
predicates: {Ad/1: closed, Sale/1: open}
observations: {Ad: ad.txt}
targets: {Sale: sale.txt}
truth: {Sale: truth.txt}
"""
CONFIG = {
    "rules": "m.psl",
    "predicates": {
        "Ad/1": {"observations": ["ad.txt"]},
        "Sale/1": {"targets": ["sale.txt"], "truth": ["truth.txt"]},
    },
}


@pytest.fixture(autouse=True)
def _model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"m.psl": RULES, "legacy.data": DATA, "c.json": json.dumps(CONFIG)}
    files |= {"ad.txt": "it's\t0.9\n", "sale.txt": "it's\n", "truth.txt": "it's\t0.8\n"}
    for name, text in files.items():
        Path(name).write_text(text)


def run(line, exit_code=0):
    result = CliRunner().invoke(main, ["run", *line.split()], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def saved_value(folder):
    return float(Path(folder, "SALE.txt").read_text().split("\t")[1])


@pytest.mark.parametrize(
    "line",
    [
        "c.json",
        "--infer c.json",
        "-c c.json -i SGDInference --log DEBUG --postgres --skipAtomCommit",
        "--config=c.json -Dadmmreasoner.stepsize=2 --h2path /nowhere",
        "-infer -model m.psl -data legacy.data -4j log.properties",
        "-i -m m.psl -d legacy.data --postgres psl",
    ],
)
def test_values_are_printed_as_linqs_prints_them(line):
    result = run(line)
    assert result.stdout.startswith("SALE('it's') = 0.300000\n")
    assert not result.stderr


def test_outputs():
    run("c.json -o out --groundrules ground.txt --satisfaction met.txt")
    assert saved_value("out") == pytest.approx(0.3, abs=1e-4)
    assert Path("ground.txt").read_text().startswith("Weight\tSquared?\tRule\n1.0\ttrue\t")
    header, *rows = (line.split("\t") for line in Path("met.txt").read_text().splitlines())
    assert header[-1] == "Satisfaction"
    assert [float(row[-1]) for row in rows] == pytest.approx([0.4, 0.7], abs=1e-4)


def test_a_flag_wins_over_a_definition_and_that_over_a_properties_file():
    Path("p.properties").write_text("# output\nruntime.inference.output.results.dir = one\n")
    run("c.json -p p.properties")
    run("c.json -p p.properties -D runtime.inference.output.results.dir=two")
    run("c.json -o three -D runtime.inference.output.results.dir=four")
    assert {path.parent.name for path in Path().glob("*/SALE.txt")} == {"one", "two", "three"}


def test_learning_then_inference_uses_the_learned_weights():
    line = "--learn SquaredError --infer -m m.psl -d legacy.data -o out --json"
    report = json.loads(run(f"{line} -e ContinuousEvaluator DiscreteEvaluator").stdout)
    up, down = read_rules("m-learned.psl")
    assert report["learning"]["rules"] == [str(up), str(down)]
    assert saved_value("out") == pytest.approx(0.9 * up.weight / (up.weight + down.weight), 1e-3)
    assert saved_value("out") > 0.31
    assert report["evaluations"]["Sale"].keys() >= {"mse", "f1"}


@pytest.mark.parametrize(
    ("learner", "method"), [("MaxLikelihoodMPE", "perceptron"), ("GridSearch", "search")]
)
def test_learning_alone(learner, method):
    line = f"c.json -l {learner} -D runtime.learn.output.model.path=w.psl --json"
    report = json.loads(run(f"{line} -D gradientdescent.numsteps=5").stdout)
    assert (list(report), report["learning"]["method"]) == (["learning", "warnings"], method)
    assert len(read_rules("w.psl")) == 2


def test_running_nothing_warns():
    assert "runs nothing" in run("c.json -D runtime.learn=false").stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("c.json --int-ids", "not an integer"),
        ("c.json -int", "not an integer"),
        ("c.json -D nonsense", "name=value"),
        ("c.json --infer Magic", "unknown runtime.inference.method"),
        ("c.json --ouptut x", "--output"),
        ("-m m.psl", "no data"),
        ("-c", "needs a file"),
    ],
)
def test_any_failure_exits_with_1(line, message):
    assert message in run(line, exit_code=1).stderr


def test_an_infeasible_model_writes_no_values():
    Path("hard.psl").write_text("Sale(P) >= 0.8 .  Sale(P) <= 0.2 .")
    assert "infeasible" in run("-c c.json -m hard.psl -o out", exit_code=1).stdout
    assert not Path("out").exists()


LEGACY = "-m m.psl -d legacy.data"


@pytest.mark.parametrize(
    "flags",
    [
        "-i org.linqs.psl.application.inference.mpe.DCDStreamingInference -D dcd.C=5",
        "-i SGDInference -i -D sgd.learningrate=1 -D runtimestats.collect=true",
        "-l MaxPiecewisePseudoLikelihood -i -D votedperceptron.numsteps=1",
        "-l InitialWeightHyperband -i -D weightlearning.evaluator=RankingEvaluator",
    ],
)
def test_names_of_older_releases_are_taken(flags):
    result = run(f"{LEGACY} {flags}")
    assert "SALE('it's') = " in result.stdout
    assert "no effect" not in result.stderr


@pytest.mark.parametrize(
    ("flags", "count"),
    [("-i LazyMPEInference", 2), ("-i -D persistedatommanager.throwaccessexception=no", 1)],
)
def test_unlisted_atoms_under_older_names(flags, count):
    Path("ad.txt").write_text("it's\t0.9\nother\t0.9\n")
    assert run(f"{LEGACY} {flags}").stdout.count(") = 0.3") == count


def test_a_stray_word_is_passed_over_with_a_warning():
    assert "put -D before it" in run(f"{LEGACY} -i -D log4j.threshold=INFO a=2").stderr
    run("c.json other.json", exit_code=1)


def test_evaluations_are_printed_as_linqs_logs_them():
    scores = "MAE: 0.500000, MSE: 0.250000, RMSE: 0.500000"
    assert (
        f"Evaluation results for SALE -- {scores}"
        in run(f"{LEGACY} -i -e ContinuousEvaluator").stdout
    )
    sale = CONFIG["predicates"]["Sale/1"] | {"evaluations": ["ContinuousEvaluator"]}
    config = CONFIG | {"predicates": CONFIG["predicates"] | {"Sale/1": sale}}
    Path("c.json").write_text(json.dumps(config))
    start = "Evaluation results: Evaluator: ContinuousEvaluator, Predicate: SALE, Results"
    assert f"{start} -- {scores}" in run("c.json").stdout


def test_the_ranking_evaluator_takes_its_threshold():
    line = f"{LEGACY} -i -e RankingEvaluator -D rankingevaluator.threshold="
    assert "AUROC: 1.0" in run(f"{line}0.7").stdout
    assert "AUROC: 0.0" in run(f"{line}0.9").stdout


def test_a_java_function_needs_no_arity_to_be_named_as_the_cause():
    Path("legacy.data").write_text(DATA.replace("Ad/1: closed", "Ad: [{implementation: my.Ad}]"))
    assert "Java class my.Ad" in run(f"{LEGACY} -i", exit_code=1).stderr
