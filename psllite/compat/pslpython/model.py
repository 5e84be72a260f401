"""Predicates, rules and options, and the three things to do with them."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from psllite.compat.pslpython._legacy import LegacyCall, takes_cli_options
from psllite.compat.pslpython._tables import pandas
from psllite.compat.pslpython.partition import Partition
from psllite.compat.pslpython.predicate import Predicate, PredicateError
from psllite.compat.pslpython.rule import Rule
from psllite.compat.pslpython.runtime import ModelError, Run
from psllite.store import Store

__all__ = ["Model", "ModelError"]

_Options = Mapping[str, Any] | None
_Transform = Callable[[dict[str, Any]], dict[str, Any]] | None


class Model:
    """``psl_options`` are LINQS PSL's, and ``jvm_options`` have no effect.

    ``transform_config`` is given the run's JSON config as a dict, and returns the one to use.
    """

    TRUTH_COLUMN_NAME = "truth"

    def __init__(self, name: str | None = None) -> None:
        self._name = str(uuid.uuid4()) if name is None else name
        self._rules: list[Rule] = []
        self._predicates: dict[str, Predicate] = {}
        self._options: dict[str, Any] = {}

    def add_predicate(self, predicate: Predicate) -> Self:
        if not isinstance(predicate, Predicate):
            raise ModelError(f"expected a Predicate, not {type(predicate).__name__}")
        if self._predicates.setdefault(predicate.name(), predicate) is not predicate:
            raise PredicateError(f"the model already has a predicate named {predicate.name()}")
        return self

    def add_rule(self, rule: Rule) -> Self:
        if not isinstance(rule, Rule):
            raise ModelError(f"expected a Rule, not {type(rule).__name__}")
        self._rules.append(rule)
        return self

    def get_name(self) -> str:
        return self._name

    def get_rules(self) -> list[Rule]:
        return self._rules

    def get_predicates(self) -> dict[str, Predicate]:
        return self._predicates

    def get_predicate(self, name: str) -> Predicate:
        return self._predicates[Predicate.normalize_name(name)]

    def add_options(self, options: Mapping[str, Any]) -> None:
        self._options.update(options)

    def get_options(self) -> dict[str, Any]:
        return self._options

    def clear_options(self) -> None:
        self._options.clear()

    @takes_cli_options
    def infer(
        self,
        method: str = "",
        psl_options: _Options = None,
        jvm_options: Sequence[str] = (),
        transform_config: _Transform = None,
        *,
        _call: LegacyCall | None = None,
    ) -> dict[Predicate, Any]:
        """A frame for each predicate with targets: columns 0, 1, ... and ``truth``."""
        options = {"runtime.learn": False, "runtime.inference": True}
        named = {"runtime.inference.method": method} if method else {}
        run = self._run({**(psl_options or {}), **options, **named}, transform_config, _call)
        inference, frames = run.infer(), {}
        for relation, arguments, values in inference.predictions:
            if predicate := self._predicates.get(relation.name.upper()):
                frames[predicate] = predicate._as_given(arguments)
                frames[predicate][self.TRUTH_COLUMN_NAME] = values
        for predicate in self._predicates.values():
            if predicate._closed is False and predicate not in frames:
                columns = [*range(len(predicate)), self.TRUTH_COLUMN_NAME]
                frames[predicate] = pandas.DataFrame(columns=columns)
        for line in inference.evaluation_lines(legacy=bool(_call and _call.evaluators)):
            (_call.log if _call else print)(line)
        return frames

    @takes_cli_options
    def learn(
        self,
        method: str = "",
        psl_options: _Options = None,
        jvm_options: Sequence[str] = (),
        transform_config: _Transform = None,
        *,
        _call: LegacyCall | None = None,
    ) -> Self:
        """Set the weights of the rules from the truth."""
        options = {"runtime.learn": True, "runtime.inference": False}
        named = {"runtime.learn.method": method} if method else {}
        run = self._run({**(psl_options or {}), **options, **named}, transform_config, _call)
        for index, learned in run.learn().items():
            if learned.weight is not None and index < len(self._rules):
                self._rules[index].set_weight(learned.weight)
        return self

    def ground(
        self,
        psl_options: _Options = None,
        jvm_options: Sequence[str] = (),
        transform_config: _Transform = None,
    ) -> dict[str, Any]:
        """The ``atoms`` by id, and the ``groundRules`` over those ids."""
        return self._run(psl_options or {}, transform_config).ground()

    def _run(
        self, options: Mapping[str, Any], transform: _Transform, call: LegacyCall | None = None
    ) -> Run:
        if not self._rules:
            raise ModelError("the model has no rules")
        # Only a transform needs the rows inside the config; otherwise they go to the store in bulk.
        entry = Predicate._declaration if transform is None else Predicate.to_dict
        config = {
            "options": {**self._options, **options},
            "rules": [rule.to_string() for rule in self._rules],
            "predicates": {name: entry(one) for name, one in self._predicates.items()},
        }
        evaluators = call.evaluators if call else ()
        if transform is None:
            return Run(config, fill=self._fill, evaluators=evaluators)
        return Run(transform(config), evaluators=evaluators)

    def _fill(self, store: Store) -> None:
        adders = dict(zip(Partition, (store.observe, store.target, store.truth), strict=True))
        for name, predicate in self._predicates.items():
            if predicate._closed:
                store.declare(name, open=False)
            for partition, frame in predicate.data().items():
                if len(frame):
                    adders[partition](name, frame.to_numpy(object))
