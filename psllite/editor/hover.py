"""What hovering over a rule shows: its cost as a formula, and how many ground rules it has."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from psllite._util.diagnostics import collect
from psllite._util.display import counted
from psllite.errors import PSLError
from psllite.language import (
    ArithmeticRule,
    Atom,
    Definition,
    Literal,
    LogicalRule,
    Program,
    Rule,
    Term,
    format_number,
)
from psllite.language.coefficients import format_sum, negate

_MEMORY_LIMIT = "1GB"
_CONFIGS = (".json", ".yaml", ".yml")
_busy = threading.Lock()


def formulas(rule: Rule) -> list[str]:
    """Lines such as ``d = max(0, A(X) - B(X))`` and ``cost = 2.0 * d^2``."""
    if isinstance(rule, Definition):
        return [_meaning(rule)]
    terms = _excess(rule)
    atoms = [term for term in terms if isinstance(term.atom, Atom)]
    constants = [term for term in terms if term.atom is None and term.coefficient != 0]
    # With what is added first, the sum need not open with a minus sign.
    ordered = sorted(atoms + constants, key=lambda term: format_sum((term,)).startswith("-"))
    excess = format_sum(tuple(ordered))
    equality = isinstance(rule, ArithmeticRule) and rule.relation == "="
    lines = [f"d = |{excess}|" if equality else f"d = max(0, {excess})"]
    if conditions := _conditions(rule):
        lines.append(f"where {' and '.join(conditions)}")
    if rule.weight is None:
        return [*lines, "hard: d must be 0"]
    weight = f"weight[{', '.join(rule.per)}]" if rule.per else format_number(rule.weight)
    factors = [weight, *map(str, rule.factors), "d^2" if rule.squared else "d"]
    return [*lines, f"cost = {' * '.join(factors)}"]


def _meaning(definition: Definition) -> str:
    head = definition.head
    if definition.target:
        return f"{head} is a target wherever the body is above 0, unless it is observed"
    if definition.numeric:
        return f"{head} is a number, wherever all that it reads is listed"
    if not definition.body:
        return f"{head} is a fact"
    total = format_sum((*_conjunction(definition.body),))
    return f"{head} = the greatest max(0, {total}) over the body's bindings"


def _excess(rule: Rule) -> list[Term]:
    if isinstance(rule, ArithmeticRule):
        over, under = (rule.right, rule.left) if rule.relation == ">=" else (rule.left, rule.right)
        return [*over, *(replace(term, coefficient=negate(term.coefficient)) for term in under)]
    assert isinstance(rule, LogicalRule)
    return _conjunction(rule.violation)


def _conjunction(literals: Sequence[Literal]) -> list[Term]:
    """The sum that Łukasiewicz's "and" cuts off at 0."""
    literals = [literal for literal in literals if isinstance(literal.atom, Atom)]
    terms = [Term(-1.0 if literal.negated else 1.0, literal.atom) for literal in literals]
    offset = 1.0 - sum(not literal.negated for literal in literals)
    return [*terms, Term(offset)] if offset else terms


def _conditions(rule: Rule) -> list[str]:
    if isinstance(rule, LogicalRule):
        return [str(literal) for literal in rule.violation if not isinstance(literal.atom, Atom)]
    assert isinstance(rule, ArithmeticRule)
    terms = rule.left + rule.right
    compared = [term.atom for term in terms if term.atom and not isinstance(term.atom, Atom)]
    return [str(condition) for condition in (*rule.guard, *compared, *rule.filters)]


def data_beside(path: Path) -> Path | None:
    """For ``m.psl``: ``m.data``, ``m.store``, a config ``m.json``, ``data/`` or ``config.json``."""
    named = (path.with_name(path.stem + suffix) for suffix in (".data", ".store", *_CONFIGS))
    shared = (path.with_name(name) for name in ("data", *(f"config{end}" for end in _CONFIGS)))
    return next((found for found in (*named, *shared) if found.exists()), None)


def describe_count(rule: Rule, program: Program, path: Path, data: Path) -> str:
    """A sentence. The rules are those being edited, and the data is read afresh."""
    from psllite.config import ModelFiles
    from psllite.model import Model

    if not _busy.acquire(blocking=False):  # Hovering must not pile up groundings.
        return "Still counting the ground rules of another rule."
    try:
        with collect(hold=True):
            is_config = data.suffix.lower() in _CONFIGS
            files = ModelFiles(data, rules=path) if is_config else ModelFiles(path, data=data)
            setup = files.load(learned=program.rules)
            if setup.store is None:
                return f"{data.name} names no data."
            definitions = [rule for rule in program.rules if isinstance(rule, Definition)]
            if isinstance(rule, Definition):
                derived = Model(definitions).derive(setup.store, memory_limit=_MEMORY_LIMIT)
                atoms = derived.relation(rule.head.key).atoms(
                    "target" if rule.target else "observed"
                )
                return (
                    f"{rule.head.predicate} has {counted(len(atoms), 'such atom')} on {data.name}"
                )
            potentials = Model([*definitions, rule]).ground(
                setup.store, unlisted=setup.options.unlisted, memory_limit=_MEMORY_LIMIT
            )
        return f"{counted(len(potentials), 'ground rule')} on {data.name}"
    except PSLError as error:
        return f"Not grounded on {data.name}: {error.diagnostic.message}"
    finally:
        _busy.release()
