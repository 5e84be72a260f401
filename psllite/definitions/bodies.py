"""The bindings of a body, a batch at a time, so that only what is derived stays in memory."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from psllite._util.arrays import Floats, Ids
from psllite.definitions.aggregates import aggregated
from psllite.definitions.bindings import Bindings
from psllite.definitions.functions import Calculator, Functions
from psllite.definitions.groups import Budget, reduced
from psllite.definitions.narrowing import narrowed
from psllite.definitions.numbers import EXACT, Numbers
from psllite.definitions.steps import Check, Match, Steps
from psllite.definitions.tables import Table, View, names_in
from psllite.errors import RuleError
from psllite.language import Atom, Constant, Definition
from psllite.language.expressions import Aggregate, Call, Computed, Number, Part, atoms_in
from psllite.relational.engines import join
from psllite.relational.plans import Plan, Scan, plan
from psllite.relational.selection import Selection
from psllite.store import constant_text

_BATCH_SHARE = 0.0005  # Rows of a batch, for each byte of the limit.
_LEAST_BATCH = 4096
_MOST_PLANNED_ROWS = 1e8
_GROWTH = 4  # A join so many times as large as its tables is narrowed first.


@dataclass(frozen=True)
class Reader:
    """Evaluates one definition. ``table`` gives the atoms that an atom of its body may take."""

    definition: Definition
    table: Callable[[Atom], Table]
    numbers: Numbers
    functions: Functions
    budget: Budget
    strings: set[str]  # the variables that are declared to be strings
    only_sign: bool  # whether a body need only be above 0, as for a target or in an aggregate

    def steps(self, parts: Sequence[Part]) -> Steps:
        return Steps.of(parts, self.functions)

    def bindings(
        self, found: Bindings, steps: Steps, wanted: Collection[str]
    ) -> Iterator[Bindings]:
        """Extend ``found`` by the steps. Only the ``wanted`` variables are sure to be kept."""
        while found.size and (step := steps.following(found.ids.keys())) is not None:
            if isinstance(step, Check):
                found, steps = self._checked(found, step, steps), steps.without(step)
                continue
            if isinstance(step, Aggregate):
                views, steps = [aggregated(self, step, found)], steps.without(step)
                sources: list[Match | Aggregate] = [step]
            else:
                views, steps = list(map(self.view, step)), steps.without(*step)
                sources = [*step]
            kept = None  # A later join needs distinct bindings, and so all their variables.
            if not steps.matches and not steps.aggregates:
                kept = {*wanted, *(name for check in steps.checks for name in check.names)}
            for batch in self._joined(found, sources, views, steps.checks, kept):
                yield from self.bindings(batch, steps, wanted)
            return
        if found.size:
            self._check_all_bound(found, steps, wanted)
            yield found

    def constant(self, constant: Constant, like: Ids | None = None) -> int:
        """Its id. A number is spelt as it is among the constants ``like``."""
        if like is not None and isinstance(constant, Number) and abs(float(constant.text)) < EXACT:
            number = np.array([float(constant.text)])
            return int(self.numbers.ids(number, like, constant.location)[0])
        return self.numbers.constants.add(constant_text(constant.text))

    def view(self, match: Match) -> View:
        atom = match.atom
        if match.counted:
            crisp, names = self.view(Match(atom, number=False)), names_in(atom)
            columns = [crisp.columns[names.index(name)] for name in match.names]
            return View(*reduced(columns, crisp.values, "sum"))
        table = self.table(atom)

        def id_of(place: int, written: Constant) -> int:
            is_number = isinstance(written, Number)
            return self.constant(written, table.constants(place) if is_number else None)

        is_literal = not match.number and atom.reading != "listed"
        view = table.view(atom, id_of, without_zeros=is_literal)
        if is_literal:
            _check_truth_values(atom, view.extent[:1] if self.only_sign else view.extent)
        return view

    def look_up(self, source: Atom | Aggregate, found: Bindings) -> Floats:
        """The value at each binding, which has all of its variables; NaN where there is none."""
        bound = dict(found.ids)
        if isinstance(source, Aggregate):
            names, view = source.group, aggregated(self, source, found)
        else:
            match = Match(source, number=True)
            names, view = match.names, self.view(match)
            for place, argument in enumerate(source.arguments):
                if isinstance(argument, Computed):
                    like = self.table(source).constants(place)
                    bound[argument.name] = Calculator(self, found).constants(argument, like)
        is_list = isinstance(source, Aggregate) and source.name == "List"
        missing = self.numbers.constants.add("") if is_list else np.nan
        if not len(view.values):
            return np.full(found.size, missing)
        rows = Scan(names, view.selection).find(bound, found.size)
        return np.where(rows < 0, missing, view.values.take(rows))

    def _joined(
        self,
        found: Bindings,
        sources: Sequence[Match | Aggregate],
        views: list[View],
        checks: Sequence[Check],
        kept: Collection[str] | None,
    ) -> Iterator[Bindings]:
        if not all(len(view.values) for view in views):
            return
        scans = [
            Scan(source.names if isinstance(source, Match) else source.group, view.selection)
            for source, view in zip(sources, views, strict=True)
        ]
        if found.ids:
            rows = np.arange(found.size, dtype=np.int32)
            scans.append(Scan((*found.ids,), Selection(rows, (*found.ids.values(),))))
        earlier = replace(found, ids={})
        chosen = plan(scans)
        if checks and chosen.size > _GROWTH * sum(len(scan.selection) for scan in scans):
            chosen = plan(narrowed(self, scans, checks))
        for chunk in _chunks(chosen, max(_LEAST_BATCH, _BATCH_SHARE * self.budget.limit)):
            joined = join(chunk)
            batch = earlier.take(joined[-1] if found.ids else np.zeros(len(joined[0]), np.int32))
            for scan, rows in zip(scans, joined, strict=True):
                for name in set(scan.variables) - batch.ids.keys():
                    if kept is None or name in kept:
                        batch.ids[name] = scan.column(name).take(rows)
            truth = None
            for source, view, rows in zip(sources, views, joined, strict=False):
                if isinstance(source, Aggregate):
                    batch.numbers[source] = view.values.take(rows)
                elif source.number:
                    batch.numbers[source.atom] = view.values.take(rows)
                elif source.atom.reading != "listed" and view.extent[0] < 1:
                    values = np.minimum(view.values.take(rows), 1)
                    truth = values if truth is None else truth - (1 - values)
            yield batch if truth is None else batch.conjoined(truth)

    def _checked(self, found: Bindings, check: Check, steps: Steps) -> Bindings:
        calculator = Calculator(self, found)
        for variable, value in check.equations:
            if variable.name not in found.ids:
                ids = calculator.constants(value, self._spelling(variable.name, steps))
                return replace(found, ids={**found.ids, variable.name: ids})
        values = np.nan_to_num(calculator.value(check.test).astype(float, copy=False))
        if isinstance(check.test, Atom):
            _check_truth_values(check.test, (values.min(), values.max()))
        elif isinstance(check.test, Call) and check.test.name != "Similarity":
            return found.where((values > 0) != check.negated)
        return found.conjoined(1 - values if check.negated else values)

    def _spelling(self, name: str, steps: Steps) -> Ids | None:
        """The constants among which a variable's computed values will be looked up."""
        later = [*(m.atom for m in steps.matches), *atoms_in(c.test for c in steps.checks)]
        for atom in (*later, *self.definition.spelling):
            written = list(map(str, atom.arguments))
            if name in written and atom.key not in self.functions:
                whole = atom if atom.wide or atom in later else replace(atom, reading="listed")
                return self.table(whole).constants(written.index(name))
        return None

    def _check_all_bound(self, found: Bindings, steps: Steps, wanted: Collection[str]) -> None:
        """The parser takes a function predicate for a table, which would bind variables."""
        needed = {*wanted, *(name for check in steps.checks for name in check.names)}
        if unbound := needed - found.ids.keys():
            raise RuleError(
                f"{min(unbound)} gets no values: a function binds nothing; add an atom that lists "
                f"the values of {min(unbound)}",
                self.definition.location,
            )


def _chunks(whole: Plan, most_rows: float) -> Iterator[Plan]:
    """A huge join is cut as it goes, since the plans of all its parts could fill the memory."""
    rows = len(whole.scans[whole.order[0]].selection)
    step = max(1, int(rows * _MOST_PLANNED_ROWS / max(whole.size, 1)))
    for start in range(0, rows, step):
        share = min(step, rows - start) / rows
        part = whole if share == 1 else whole.over(slice(start, start + step), share)
        yield from part.chunks(most_rows)


def _check_truth_values(atom: Atom, extent: tuple[float, ...]) -> None:
    for value in extent:
        if not 0 <= value <= 1:
            raise RuleError(
                f"{atom.predicate} holds numbers such as {value:g}, and a body needs values in "
                f"[0, 1]; compare it, as in {atom} > 0, or total it with no body, as in "
                f"@Sum[{atom}]",
                atom.location,
            )
