"""Finding, reading and checking the rule files of the batch learner."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from psllite._util.bundled import bundled
from psllite._util.checks import check_choice
from psllite.errors import OptionError, RuleError
from psllite.experts.history.vocabulary import AFTER_ASKING, OPEN_TO_RULES
from psllite.experts.process import Process, Step
from psllite.language import Program, Rule, read_rules
from psllite.model import Model

Source = str | os.PathLike[str] | Model
Rules = Source | Sequence[Source] | Mapping[str, Source | Sequence[Source]] | None

PHASES = ("a_priori", "a_posteriori")
_ADDITIONS = {"a_priori": ["forecasts.psl"], "a_posteriori": ["forecasts.psl", "answers.psl"]}


def programs(
    process: Process, phase: str, given: Rules, published: bool, own: Mapping[str, int]
) -> dict[str, Program]:
    """The rules of one phase for each step. ``own`` has the arities of the caller's relations."""
    names = [step.name for step in process.steps]
    by_step = dict(given) if isinstance(given, Mapping) else dict.fromkeys(names, given)
    for name in by_step:
        check_choice("step", name, names)
    files = [f"{phase}.psl", *([] if published else _ADDITIONS[phase])]
    default = [bundled("ep_rules") / name for name in files]
    found = {}
    for step in process.steps:
        sources = by_step.get(step.name)
        found[step.name] = Program(_read(default if sources is None else sources))
        _check(found[step.name], step, phase, own)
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
    program.check_predicates({**OPEN_TO_RULES, **facts, **own})
    if not {"W", "Q"} & program.arities.keys():
        raise RuleError(f"step {step.name!r}: the {phase} rules say nothing about W or Q")
    late = {name.upper() for name in (*AFTER_ASKING, *step.action_facts)}
    for atom in (atom for rule in program.rules for atom in rule.atoms()):
        if phase == "a_priori" and atom.key in late:
            raise RuleError(
                f"{atom.predicate} is known only after asking, so a priori rules cannot use it",
                atom.location,
            )
