"""Grounding all but the lazy rules, and the row access of the model that this gives."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from psllite._util.arrays import Floats, Indices
from psllite._util.diagnostics import collect, report
from psllite._util.progress import Progress, silent
from psllite._util.spelling import did_you_mean
from psllite.definitions import with_constants
from psllite.errors import Diagnostic, LimitError, OptionError
from psllite.grounding import GroundAtom, GroundingOptions, Potentials
from psllite.grounding.access import Laziness, RowAccess
from psllite.grounding.forms import Form
from psllite.grounding.grounder import ground_prepared, joins_of
from psllite.grounding.preparing import prepare
from psllite.language import Argument, Program, Variable, rule_label
from psllite.lazy import choice
from psllite.problem import OutOfTimeError, Start
from psllite.questions import Question, Run, SoftQuestion, Solved
from psllite.relational.plans import Plan
from psllite.store import ArgumentType, Partition, Store

_Learned = TypeVar("_Learned")


def ground_lazily(
    program: Program, store: Store, options: GroundingOptions, progress: Progress = silent
) -> Potentials:
    """Like `ground`, but the rules that ``options.lazy`` picks get their rows when solved.

    If ``progress`` says that time ran out, every rule is left for later.
    """
    given = store
    store, listed = _opened(program, prepare(program, store, options), options.lazy_targets)
    forms: dict[int, Form] = {}
    chosen: set[int] = set()

    def eager_joins(form: Form) -> list[Plan] | None:
        forms[form.index] = form
        wanted = options.lazy == "always" or choice.is_large(form)
        if (listed and choice.needs_scan(form, listed)) or (wanted and choice.may_be_lazy(form)):
            chosen.add(form.index)
        return None if form.index in chosen else joins_of(form)

    while True:
        try:
            with collect(hold=True) as warnings:
                potentials = ground_prepared(program, store, options, progress, joins=eager_joins)
            break
        except OutOfTimeError:
            chosen.update(range(len(program.rules)))
        except LimitError:
            eager = (form for index, form in forms.items() if index not in chosen)
            saved = {f.index: choice.rows_saved(f) for f in eager if choice.may_be_lazy(f)}
            if not any(saved.values()):
                raise
            chosen.update(i for i, rows in saved.items() if rows > max(saved.values()) / 4)
    for warning in warnings:
        if not _is_premature(warning, potentials, listed):
            report(warning)
    given = potentials.given_store if store is given else with_constants(given, store)
    lazy = Laziness(frozenset(chosen), listed)
    return replace(potentials, given_store=given, lazy=lazy, access=LazyRows())


def _is_premature(warning: Diagnostic, potentials: Potentials, lazy_keys: Collection[str]) -> bool:
    """Whether it says only that the lazy targets have not been found yet."""
    if not lazy_keys or warning.code not in ("no-ground-rules", "no-data"):
        return bool(lazy_keys) and warning.code == "no-targets"
    return any(
        warning.place in (rule.location, atom.location)
        for rule in potentials.program.rules
        for atom in rule.atoms()
        if atom.key in lazy_keys
    )


def _opened(program: Program, store: Store, names: Collection[str]) -> tuple[Store, dict[str, int]]:
    """With these predicates open, and how many targets each had.

    Atoms that have truth are listed, so that one that stays 0 is scored as a miss.
    """
    if not names:
        return store, {}
    store, listed = store.copy(), {}
    atoms = {atom.key: atom for rule in program.rules for atom in rule.atoms()}
    for name in names:
        if (atom := atoms.get(str(name).upper())) is None:
            hint = did_you_mean(str(name), (one.predicate for one in atoms.values()))
            raise OptionError(f"no rule uses {name}, so it cannot have lazy targets{hint}")
        if atom.key in listed:
            continue
        symmetric = atom.key in program.symmetric or None
        store.declare(atom.predicate, len(atom.arguments), open=True, symmetric=symmetric)
        _declare_types(program, store, atom.key)
        store.target(name, [])
        listed[atom.key] = len(store.relation(name).atoms(Partition.TARGET))
        if truth := {row[:-1] for row in store.rows(name, "truth")}:
            for partition in ("observed", "target"):
                for *arguments, _ in store.rows(name, partition):
                    truth.discard((*arguments,))
            store.target(name, sorted(truth))
    return store, listed


def _declare_types(program: Program, store: Store, key: str) -> None:
    """A predicate with no rows takes its types from the arguments that it is joined to."""

    def has_rows(name: str) -> bool:
        return name in store and any(map(len, map(store.relation(name).atoms, Partition)))

    if has_rows(key):
        return
    types = list(store.relation(key).types)
    for rule in program.rules:
        known: dict[Argument, ArgumentType] = {
            term: kind
            for atom in rule.atoms()
            if has_rows(atom.key)
            for term, kind in zip(atom.arguments, store.relation(atom.key).types, strict=False)
            if isinstance(term, Variable)
        }
        for atom in (atom for atom in rule.atoms() if atom.key == key):
            types = [
                known.get(term, kind) for term, kind in zip(atom.arguments, types, strict=True)
            ]
    store.declare(key, types=types)


class LazyRows(RowAccess):
    """The model may have no lazy rule yet: an edit can make one too large to ground."""

    def answer(
        self, potentials: Potentials, question: Question[Any], start: Start | None, run: Run
    ) -> tuple[Potentials, Any]:
        if not potentials.lazy.rules:
            return super().answer(potentials, question, start, run)
        from psllite.lazy.rounds import solve_lazily

        with suppress(OutOfTimeError):
            run.checkpoint("solving", 0, None)
            return solve_lazily(potentials, question, start, run)
        return potentials, question.unanswered(potentials.catalog.size)

    def fit(
        self,
        potentials: Potentials,
        question: SoftQuestion,
        learn: Callable[[Potentials], _Learned],
        run: Run,
    ) -> _Learned:
        if not potentials.lazy.rules:
            return learn(potentials)
        from psllite.lazy.rounds import learn_lazily

        return learn_lazily(potentials, question, learn, run)

    def ground_again(
        self, old: Potentials, program: Program, store: Store, progress: Progress
    ) -> Potentials:
        used = tuple(key for key in old.lazy.targets if key in program.arities)
        new = ground_lazily(program, store, replace(old.options, lazy_targets=used), progress)
        if not used or store is not old.given_store:
            return new
        from psllite.lazy.working_set import WorkingSet

        # No data was edited, as in a rounding, which needs the targets that have been found.
        held = WorkingSet(new, None)
        held.reground(old.store)
        return held.potentials

    def holds_all_forces(self, solved: Solved) -> bool:
        return not _rules_to_recall(solved)

    def rows_with(self, solved: Solved, atoms: Sequence[GroundAtom]) -> Solved:
        from psllite.lazy.recall import with_rows_of

        return with_rows_of(solved, _rules_to_recall(solved), atoms)

    def tallies(self, solved: Solved) -> Floats:
        totals = super().tallies(solved)
        for index in solved.potentials.lazy.streamed:
            from psllite.lazy.recall import tally

            totals[index] = tally(solved.potentials.forms[index], solved.solution.values)
        return totals

    def undetermined(self, potentials: Potentials) -> Indices:
        """None of a lazy rule's predicates: a row that is not held may have it."""
        untouched, lazy = super().undetermined(potentials), potentials.lazy
        used = {slot.atom.key for index in lazy.rules for slot in potentials.forms[index].slots}
        for key in (used | lazy.targets.keys()) & potentials.columns.keys():
            columns = potentials.columns[key]
            untouched = untouched[(untouched < columns.start) | (untouched >= columns.stop)]
        return untouched

    def omission(self, potentials: Potentials) -> str:
        def labels(indexes: frozenset[int]) -> str:
            return ", ".join(rule_label(i, potentials.program.rules[i]) for i in sorted(indexes))

        if not potentials.lazy.rules:
            return ""
        text = (
            f"Grounded lazily: {labels(potentials.lazy.rules)}. Most ground rules that these "
            "values keep are left out. They exert no force, but could if a value changed."
        )
        if potentials.lazy.streamed:
            text += (
                f" Streamed: {labels(potentials.lazy.streamed)}. Even the violated ground rules "
                "are too many to keep, so they are in costs and explanations, but in no list or "
                "count of ground rules."
            )
        return text


def _rules_to_recall(solved: Solved) -> frozenset[int]:
    """A row that holds exerts no force on a soft value, but a flip may break it."""
    lazy = solved.potentials.lazy
    return lazy.rules if solved.question.boolean else lazy.streamed
