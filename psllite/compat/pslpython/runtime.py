"""Running a LINQS config that is given as a dict."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from psllite.compat.pslpython._grounding import atom_entry
from psllite.compat.pslpython._run import Inference, Run

__all__ = ["ground", "run"]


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
            line.removeprefix("Evaluation results: ") for line in inference.evaluation_lines()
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
