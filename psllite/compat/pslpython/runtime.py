"""Running a LINQS config that is given as a dict, with results in pslpython's terms."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats
from psllite._util.diagnostics import collect, warn
from psllite._util.inputs import protecting_inputs
from psllite.answers.result import Result
from psllite.compat.pslpython._grounding import atom_entry, ground_program
from psllite.config import ModelFiles, Setup
from psllite.config.phases import Phases, evaluation_lines, write_outputs
from psllite.errors import PSLError
from psllite.language import Rule, parse_rule
from psllite.model import Model
from psllite.store import Relation, Store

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


class ModelError(PSLError):
    """A model cannot be run, or has no answer."""


class Inference(NamedTuple):
    """``predictions`` has each open relation, its targets' arguments, and their values."""

    setup: Setup
    result: Result
    predictions: list[tuple[Relation, list[NDArray[Any]], Floats]]

    def evaluation_lines(self, *, legacy: bool = False) -> Iterator[str]:
        evaluations = self.setup.evaluations
        return evaluation_lines(self.result.evaluate(evaluations), evaluations, legacy=legacy)


class Run:
    """A config as a dict. ``fill`` adds data that the config does not hold."""

    def __init__(
        self,
        config: Mapping[str, Any],
        base: str | os.PathLike[str] = ".",
        fill: Callable[[Store], None] | None = None,
        evaluators: Sequence[str] = (),
    ) -> None:
        if not isinstance(config, Mapping):
            raise ModelError(f"a config is a dict, not {type(config).__name__}")
        self.files = ModelFiles(config, base=base, as_linqs=True)
        if "predicates" not in config:
            raise ModelError("the model has no predicates")
        self._phases = Phases(self.files, evaluators, fill)
        self._listed = config.get("rules")

    @protecting_inputs()
    def learn(self) -> dict[int, Rule]:
        """The learned rules, by their places in the config."""
        setup = self._phases.load("learn")
        rules = setup.unrelaxed(self._phases.learn(setup).rules)
        if setup.options.learned_path is not None:
            Model(rules).save(setup.options.learned_path)
        return dict(zip(self._places(setup), rules, strict=True))

    @protecting_inputs()
    def infer(self, learned: Iterable[Rule] | None = None) -> Inference:
        setup = self._phases.load("infer", learned)
        result = self._phases.infer(setup)
        if result.status == "infeasible":
            # Frames have no status, so values that mean nothing would pass for an answer.
            raise ModelError(
                f"the hard rules cannot all hold; the option inference.relax softens them. "
                f"{result.conflict()}"
            )
        write_outputs(setup, result, sys.stdout)
        store = result.potentials.store
        predictions = []
        for relation in store.relations.values():
            ids = relation.atoms("target").ids
            if relation.name in result:
                values = result[relation.name].to_numpy()
            elif len(values := np.zeros(ids.shape[1])):
                warn(
                    "undetermined",
                    f"{relation.name} is in no rule, so its targets are given the value 0",
                )
            else:
                continue
            typed = zip(relation.types, relation.decode(ids), ids, strict=True)
            columns = [
                cells if kind.numeric else store.constants.texts(column)
                for kind, cells, column in typed
            ]
            predictions.append((relation, columns, values))
        return Inference(setup, result, predictions)

    def ground(self) -> dict[str, Any]:
        setup = self._phases.load("infer")
        return ground_program(self._phases.ground(setup), self._places(setup))

    def _places(self, setup: Setup) -> list[int]:
        """Where the config lists each rule that is used; repeats of a rule are not."""
        rules = setup.written.rules
        if not isinstance(self._listed, list | tuple) or len(self._listed) == len(rules):
            return list(range(len(rules)))
        with collect(hold=True):
            listed = [parse_rule(text) for text in self._listed]
        listed += [rule for rule in rules if rule not in listed]
        return [listed.index(rule) for rule in rules]


def _atoms(inference: Inference) -> Iterator[dict[str, Any]]:
    for relation, columns, values in inference.predictions:
        cells = zip(*(column.tolist() for column in columns), strict=True)
        for arguments, value in zip(cells, values.tolist(), strict=True):
            yield atom_entry(relation.name, list(map(str, arguments)), value, False)
