"""Batch learning with PSL (the paper's Batch-PSL): its options and its rule files."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from psllite._util.bundled import bundled
from psllite._util.checks import check_choice, check_count, check_range
from psllite.errors import OptionError, RuleError
from psllite.experts.history import evidence
from psllite.experts.history.vocabulary import AFTER_ASKING, OPEN_TO_RULES
from psllite.experts.learners.calibrated import CalibratedLearner
from psllite.experts.learners.rule_model import Grounder, PublishedRuleModel, RuleModel, texts
from psllite.experts.process import Process, Step
from psllite.language import Program, Rule, read_rules
from psllite.model import Model

Source = str | os.PathLike[str] | Model
Rules = Source | Sequence[Source] | Mapping[str, Source | Sequence[Source]] | None

_LATE = {"Posterior": 2}  # open to rules, unless the user has a relation of that name
_ASKING = {"Advice": 2, "Ask": 2}


class BatchPSL(CalibratedLearner):
    """Finds W(e, d) by PSL inference, and learns the rule weights again after each batch.

    The ``a_priori`` rules choose whom to ask, and the ``a_posteriori`` rules weigh the answers.
    Each is a file, a `Model`, a list of those, or a dict of such by step. A bare file name that
    does not exist is looked for in the bundled ``ep_rules``. If the a posteriori rules mention
    Q(D, A), it scores the actions in place of a vote by W. With a ``cost``, the ``asking`` rules
    have the last word on each call.

    ``published`` selects the paper's form: its five rule families alone, pairs drawn by eq. 1, and
    weights by approximate maximum likelihood.

    ``batch`` is the number of episodes between two learnings: by default a tenth of those given to
    `fit`, or of the history, and at least 20. Learning takes ``steps`` steps on the last ``sample``
    candidates, pulled towards the written weights by ``regularization``. Similar holds each
    candidate's nearest ``neighbours``. Other options are `CalibratedLearner`'s and `Learner`'s.
    """

    def __init__(
        self,
        process: Process,
        *,
        a_priori: Rules = None,
        a_posteriori: Rules = None,
        asking: Rules = None,
        published: bool = False,
        batch: int | None = None,
        sample: int = 2000,
        steps: int = 20,
        regularization: float = 1.0,
        neighbours: int = evidence.NEIGHBOURS,
        **options: Any,
    ) -> None:
        counts = {"batch": batch, "sample": sample, "steps": steps, "neighbours": neighbours}
        for name, count in counts.items():
            if name != "batch" or count is not None:
                check_count(name, count)
                counts[name] = int(count or 0)
        check_range("regularization", regularization, 0)
        self._options = {
            **counts,
            "regularization": float(regularization),
            "published": bool(published),
        }
        self._given = {"a_priori": a_priori, "a_posteriori": a_posteriori, "asking": asking}
        super().__init__(process, **options)

    def _trust_model(self, saved: Mapping[str, Any]) -> RuleModel:
        known, published = self.store.relations, bool(self._options["published"])
        own = {known[key].name: known[key].arity for key in self._live.foreign(known)}
        if not self._calibration.keys() & {"cost", "cap"} and self._given.pop("asking") is not None:
            raise OptionError("asking rules belong to a learner with a cost")
        if any(step.prices for step in self.process.steps):
            own["Price"] = 2
        files = _default_files(published, bool(self._calibration))
        written = {
            phase: _programs(self.process, phase, given, files[phase], own)
            for phase, given in self._given.items()
        }
        self._settings.update(self._options, **texts(written))
        programs = (program for each in written.values() for program in each.values())
        grounder = Grounder(self._live, programs, self._settings["neighbours"])
        self._rules = (PublishedRuleModel if published else RuleModel)(
            self._settings, written, grounder
        )
        same_experts = self._live.former == self._live.shape
        # An older file lacks the newer settings.
        if saved and same_experts and self._settings | saved["settings"] == self._settings:
            self._rules.restore(saved["state"])
        return self._rules

    @property
    def models(self) -> dict[tuple[str, str], Model]:
        """The rules with learned weights, by step and ``"a_priori"`` or ``"a_posteriori"``."""
        return {
            (step, phase): Model(program.rules)
            for phase, programs in self._rules.programs.items()
            for step, program in programs.items()
        }

    @classmethod
    def _revive(cls, settings: dict[str, Any]) -> dict[str, Any]:
        rules: dict[str, Any] = {
            phase: {step: Model(text) for step, text in settings[phase].items()}
            for phase in ("a_priori", "a_posteriori", "asking")
            if phase in settings
        }
        return {**settings, **rules}


def _default_files(published: bool, calibrated: bool) -> dict[str, list[str]]:
    """The bundled files of each phase."""
    before, after = ["a_priori.psl"], ["a_posteriori.psl"]
    if not published:
        before += ["forecasts.psl"]
        after += ["forecasts.psl", "answers.psl", "confidence.psl"]
    if calibrated:
        before, after = before if published else ["forecasts.psl"], ["posterior.psl"]
    return {"a_priori": before, "a_posteriori": after, "asking": ["asking.psl"]}


def _programs(
    process: Process, phase: str, given: Rules, files: Sequence[str], own: Mapping[str, int]
) -> dict[str, Program]:
    """The rules of one phase for each step. ``own`` has the arities of the caller's relations."""
    names = [step.name for step in process.steps]
    by_step = dict(given) if isinstance(given, Mapping) else dict.fromkeys(names, given)
    for name in by_step:
        check_choice("step", name, names)
    default = [bundled("ep_rules") / name for name in files]
    found = {}
    for step in process.steps:
        sources = by_step.get(step.name)
        found[step.name] = Program(_read(default if sources is None else sources))
        _check(found[step.name], step, phase, own)
        taken = "POSTERIOR" in map(str.upper, (*own, *step.facts, *step.action_facts))
        if taken and sources is None and "POSTERIOR" in found[step.name].arities:
            raise OptionError(
                "this learner needs the name Posterior, which a relation of yours has"
            )
    return found


def _read(source: object) -> list[Rule]:
    if isinstance(source, Model):
        return list(source.rules)
    if isinstance(source, list | tuple):
        return [rule for part in source for rule in _read(part)]
    if not isinstance(source, str | os.PathLike):
        raise OptionError(f"rules must be paths or Models, not {type(source).__name__}")
    path = Path(source)
    shipped = bundled("ep_rules") / path.name
    if os.fspath(source) == path.name and not path.exists() and shipped.exists():
        path = shipped
    return list(read_rules(path))


def _check(program: Program, step: Step, phase: str, own: Mapping[str, int]) -> None:
    # A fact's arity shows only in what its function returns.
    facts = {
        name: program.arities.get(name.upper(), 1) for name in (*step.facts, *step.action_facts)
    }
    taken = {name.upper() for name in (*facts, *own)}
    added = {name: arity for name, arity in _LATE.items() if name.upper() not in taken}
    if phase == "asking":
        added |= _ASKING
    program.check_predicates({**OPEN_TO_RULES, **facts, **own, **added})
    goals = ["Ask"] if phase == "asking" else ["W", "Q"]
    if not any(goal.upper() in program.arities for goal in goals):
        raise RuleError(
            f"step {step.name!r}: the {phase} rules say nothing about {' or '.join(goals)}"
        )
    late = {name.upper() for name in (*AFTER_ASKING, *step.action_facts, *added)}
    for atom in (atom for rule in program.rules for atom in rule.atoms()):
        if phase == "a_priori" and atom.key in late:
            raise RuleError(
                f"{atom.predicate} is known only after asking, so a priori rules cannot use it",
                atom.location,
            )
