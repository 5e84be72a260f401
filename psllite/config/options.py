"""LINQS PSL's options, in our words."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from psllite._util.diagnostics import warn
from psllite._util.spelling import did_you_mean
from psllite.config import document
from psllite.config.document import choice, count, flag, number, where
from psllite.errors import OptionError
from psllite.evaluation.evaluators import METRICS, Evaluation


class Options(NamedTuple):
    """What a config asks for. ``learn`` and ``infer`` say which phases it runs."""

    learn: bool = False
    infer: bool = True
    unlisted: str = "error"
    solver: str = "auto"
    max_iterations: int | None = None
    learner: str = "gradient"
    loss: str | None = None
    steps: int | None = None
    seed: int = 0
    learner_evaluator: str | None = None
    learner_predicate: str | None = None
    integer_ids: bool = False
    relax: bool = False
    relax_multiplier: float = 100.0
    relax_squared: bool = True
    clear_rules: bool = False
    print_results: bool = True
    results_folder: Path | None = None
    print_learned: bool = True
    learned_path: Path | None = None
    print_ground_rules: bool = False
    ground_rules_path: Path | None = None


_METHODS = """ADMMInference MPEInference LazyMPEInference SGDInference SGDStreamingInference
    SGDOnlineInference DCDInference DCDStreamingInference DualBCDInference
    DistributedDualBCDInference GradientDescentInference GurobiInference"""
_PERCEPTRONS = """StructuredPerceptron MaxLikelihoodMPE LazyMaxLikelihoodMPE Energy
    MaxPseudoLikelihood MaxPiecewisePseudoLikelihood HardEM PairedDualLearner"""
_SEARCHES = """GridSearch RandomGridSearch GuidedRandomGridSearch ContinuousRandomGridSearch
    RankSearch Hyperband GaussianProcessPrior InitialWeightGridSearch
    InitialWeightRandomGridSearch InitialWeightRankSearch InitialWeightHyperband"""
# LINQS's methods seek one optimum, so none of them is a reason to pass over a faster solver.
SOLVERS = {
    **dict.fromkeys(_METHODS.split(), "auto"),
    **{name: name for name in ("auto", "admm", "osqp", "lbfgs")},
}
LEARNERS: dict[str, tuple[str, str | None]] = {
    **dict.fromkeys(_PERCEPTRONS.split(), ("perceptron", None)),
    "SquaredError": ("gradient", "squared"),
    "BinaryCrossEntropy": ("gradient", "cross-entropy"),
    **dict.fromkeys(_SEARCHES.split(), ("search", None)),
    **{
        name: (name, None)
        for name in ("gradient", "perceptron", "search", "pseudolikelihood", "em")
    },
}
EVALUATORS = {
    "ContinuousEvaluator": "continuous",
    "DiscreteEvaluator": "discrete",
    "AUCEvaluator": "auc",
    "RankingEvaluator": "auc",
    "CategoricalEvaluator": "categorical",
}


def _path(name: str, value: object) -> Path:
    return Path(document.text(name, value))


def _seed(name: str, value: object) -> int:
    try:
        return int(document.scalar(name, value)) % 2**32
    except ValueError:
        raise document.wrong(name, "a whole number", value) from None


# For the name of an option: the field that it sets, and what reads its value.
_Readers = dict[str, tuple[str, Callable[[str, Any], Any]]]
_FIELDS: _Readers = {
    "runtime.learn": ("learn", flag),
    "runtime.inference": ("infer", flag),
    "pam.throw": ("unlisted", lambda name, value: "error" if flag(name, value) else "drop"),
    "runtime.inference.method": ("solver", lambda name, v: choice(name, v, SOLVERS)),
    "admmreasoner.maxiterations": ("max_iterations", count),
    "runtime.learn.method": ("learner", lambda name, v: choice(name, v, LEARNERS)),
    "gradientdescent.numsteps": ("steps", count),
    "votedperceptron.numsteps": ("steps", count),
    "weightlearning.evaluator": ("learner_evaluator", lambda name, v: choice(name, v, EVALUATORS)),
    "categoricalevaluator.defaultpredicate": ("learner_predicate", document.text),
    "random.seed": ("seed", _seed),
    "runtime.db.intids": ("integer_ids", flag),
    "inference.relax": ("relax", flag),
    "inference.relax.multiplier": ("relax_multiplier", number),
    "inference.relax.squared": ("relax_squared", flag),
    "runtime.inference.clearrules": ("clear_rules", flag),
    "runtime.inference.output.results": ("print_results", flag),
    "runtime.inference.output.results.dir": ("results_folder", _path),
    "runtime.learn.output.model": ("print_learned", flag),
    "runtime.learn.output.model.path": ("learned_path", _path),
    "runtime.inference.output.groundrules": ("print_ground_rules", flag),
    "runtime.inference.output.groundrules.path": ("ground_rules_path", _path),
}
_SOLVING = ("unlisted", "solver", "max_iterations")
# By phase, the options that become keywords of `Model.infer` or `Model.learn`.
CALL_OPTIONS = {
    phase: {name for name, (field, _) in _FIELDS.items() if field in fields}
    for phase, fields in (("infer", _SOLVING), ("learn", (*_SOLVING, "learner", "steps", "seed")))
}
_EVALUATION = (
    "eval.closetruth",
    "eval.includeobs",
    "discreteevaluator.threshold",
    "aucevaluator.threshold",
    "categoricalevaluator.categoryindexes",
    *(f"{kind}evaluator.representative" for kind in METRICS),
)
_OLD_NAMES = {
    "persistedatommanager.throwaccessexception": "pam.throw",
    "rankingevaluator.threshold": "aucevaluator.threshold",
    "rankingevaluator.representative": "aucevaluator.representative",
    "wla.gradientdescent.numsteps": "gradientdescent.numsteps",
}
# Storage, logging and the solvers' tuning: none changes the optimum, so none needs a warning.
# Whole families are those in which psllite reads no option, so a misspelling there loses nothing.
_HARMLESS = (
    "admmreasoner.computeperiod",
    "admmreasoner.epsilonabs",
    "admmreasoner.epsilonrel",
    "admmreasoner.initialconsensusvalue",
    "admmreasoner.initiallocalvalue",
    "admmreasoner.objectivebreak",
    "admmreasoner.stepsize",
    "inference.initialvalue",
    "inference.normalize",
    "runtime.db.h2.inmemory",
    "runtime.db.h2.path",
    "runtime.db.type",
    "runtime.inference.commit",
    "runtime.log.level",
)
_HARMLESS_FAMILIES = (
    "dcd.",
    "duallcqp.",
    "grounding.",
    "log4j.",
    "memorytermstore.",
    "parallel.",
    "postgres.",
    "rdbmsdatabase.",
    "reasoner.",
    "runtime.db.pg.",
    "runtime.db.sqlite.",
    "runtimestats.",
    "sgd.",
    "streamingtermstore.",
)
_MOST_HINTS = 20  # each takes a millisecond


def option_block(name: str, value: object) -> dict[str, Any]:
    """A block of options under today's names, after a warning for each that has no effect here."""
    known = (*_FIELDS, *_EVALUATION, *_OLD_NAMES, *_HARMLESS)
    block = document.entries(name, value)
    unused = (key for key in block if key not in known and not key.startswith(_HARMLESS_FAMILIES))
    for index, key in enumerate(unused):
        hint = did_you_mean(key[:60], known) if index < _MOST_HINTS else ""
        if "Boolean" in str(block[key]):
            hint = (
                "; the values are soft. For 0/1 values use `psllite decide` or `psllite marginals`"
            )
        warn("unused-option", f"option {key[:60]!r} has no effect in psllite{hint}", where(key))
    return {_OLD_NAMES.get(key, key): entry for key, entry in block.items() if entry is not None}


def read_options(block: Mapping[str, Any], phase: str, *, learn: bool, infer: bool) -> Options:
    """``learn`` and ``infer`` say whether the config has a block or data for that phase."""
    fields = _read_fields(block, _FIELDS)
    if fields.get("learner" if phase == "learn" else "solver", "").startswith("Lazy"):
        fields["unlisted"] = "add"
    if "solver" in fields:
        fields["solver"] = SOLVERS[fields["solver"]]
    if "learner" in fields:
        fields["learner"], fields["loss"] = LEARNERS[fields["learner"]]
    phases: dict[str, Any] = {"learn": learn, "infer": infer or not (learn or "learn" in fields)}
    return Options(**phases | fields)


def read_evaluation(predicate: str, entry: object, options: Mapping[str, Any]) -> Evaluation:
    """An entry of ``evaluations``, whose own options come before the run's."""
    fields = ("evaluator", "options", "primary")
    block = {"evaluator": entry} if isinstance(entry, str) else entry
    block = document.entries("an evaluation", block, fields)
    kind = EVALUATORS[choice(*document.field(block, "evaluator"), EVALUATORS)]
    options = {**options, **option_block(*document.field(block, "options"))}
    readers: _Readers = {
        "eval.closetruth": ("close_truth", flag),
        "eval.includeobs": ("include_observed", flag),
        f"{kind}evaluator.threshold": ("threshold", number),
        f"{kind}evaluator.categoryindexes": ("category_indexes", _indexes),
        f"{kind}evaluator.representative": ("metric", lambda n, v: document.text(n, v).lower()),
    }
    settings = _read_fields(options, readers)
    if block.get("primary") is not None:
        settings["primary"] = flag(*document.field(block, "primary"))
    try:
        return Evaluation(predicate, kind, **settings)
    except OptionError as error:
        raise OptionError(str(error), where(entry)) from None


def _read_fields(block: Mapping[str, Any], readers: _Readers) -> dict[str, Any]:
    given = ((name, *readers[name]) for name in block if name in readers)
    return {field: read(name, block[name]) for name, field, read in given}


def _indexes(name: str, value: object) -> tuple[int, ...]:
    try:
        return tuple(int(index) for index in document.scalar(name, value).split(":"))
    except ValueError:
        raise document.wrong(name, "argument positions such as 1 or 1:2", value) from None
