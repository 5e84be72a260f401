"""Running a LINQS config that is given as a dict."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from psllite.compat.pslpython._grounding import atom_entry
from psllite.compat.pslpython._run import Inference, Run
from psllite.evaluation import Evaluation

__all__ = ["ground", "run"]

_REPORTS = {
    "continuous": ("ContinuousEvaluator", {"mae": "MAE", "mse": "MSE", "rmse": "RMSE"}),
    "discrete": (
        "DiscreteEvaluator",
        {
            "accuracy": "Accuracy",
            "f1": "F1",
            "positive_precision": "Positive Class Precision",
            "positive_recall": "Positive Class Recall",
            "negative_precision": "Negative Class Precision",
            "negative_recall": "Negative Class Recall",
        },
    ),
    "auc": (
        "AUCEvaluator",
        {
            "auroc": "AUROC",
            "positive_auprc": "Positive Class AUPRC",
            "negative_auprc": "Negative Class AUPRC",
        },
    ),
    "categorical": ("CategoricalEvaluator", {"categorical_accuracy": "Categorical Accuracy"}),
}


def run(
    config: Mapping[str, Any],
    base_path: str | os.PathLike[str] = ".",
    jvm_options: Sequence[str] = (),
) -> dict[str, Any]:
    """Learn and infer as the config asks: the learned ``rules``, ``atoms`` and ``evaluations``."""
    phases = Run(config, base_path)
    learned = phases.learn() if phases.files.options("learn").learn else {}
    rules = [
        {"text": str(rule), "weight": rule.weight, "squared": rule.squared, "ruleIndex": index}
        for index, rule in learned.items()
    ]
    if not phases.files.options("infer").infer:
        return {"rules": rules, "atoms": [], "evaluations": []}
    inference = phases.infer(learned.values() or None)
    return {
        "rules": rules,
        "atoms": list(_atoms(inference)),
        "evaluations": [
            line
            for evaluation in inference.setup.evaluations
            for line in _report(inference, evaluation)
        ],
    }


def ground(
    config: Mapping[str, Any],
    base_path: str | os.PathLike[str] = ".",
    jvm_options: Sequence[str] = (),
) -> dict[str, Any]:
    """The ``atoms`` by id, and the ``groundRules`` over those ids."""
    return Run(config, base_path).ground()


def _atoms(inference: Inference) -> Iterator[dict[str, Any]]:
    for relation, columns, values in inference.predictions:
        cells = zip(*(column.tolist() for column in columns), strict=True)
        for arguments, value in zip(cells, values.tolist(), strict=True):
            yield atom_entry(relation.name, list(map(str, arguments)), value, False)


def _report(inference: Inference, evaluation: Evaluation) -> Iterator[str]:
    evaluator, labels = _REPORTS[evaluation.evaluator]
    for name, scores in inference.result.evaluate(evaluation).items():
        results = ", ".join(f"{label}: {scores[key]:f}" for key, label in labels.items())
        yield f"Evaluator: {evaluator}, Predicate: {name.upper()}, Results -- {results}"
