"""Deriving a program's predicates and targets, stratum by stratum."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, count

import numpy as np

from psllite._util.arrays import Floats, Ids
from psllite.definitions.bindings import Bindings
from psllite.definitions.bodies import Reader
from psllite.definitions.declaring import declare, open_keys_of, warn_of_missing_data
from psllite.definitions.demand import Demand, Wanted, by_variable
from psllite.definitions.functions import Calculator, Functions
from psllite.definitions.groups import Budget, Groups
from psllite.definitions.numbers import Numbers, declared_strings, in_order
from psllite.definitions.recursion import Growing
from psllite.definitions.steps import Steps, lone_variables
from psllite.definitions.tables import Table, View, both_ways, table_of, wide_table
from psllite.definitions.writing import forget_derived, write
from psllite.errors import DataError, GroundingError, LimitError, RuleError
from psllite.language import Atom, Definition, Program, quote
from psllite.language.expressions import atoms_in, is_plain, variables_in
from psllite.language.strata import Stratum
from psllite.relational import keys
from psllite.store import Partition, Store, constant_text

Rows = tuple[list[Ids], Floats]

MOST_COUNTING_ROUNDS = 20_000
"""A recursion may make new constants in this many rounds: one that counts on would never end."""
_CONSTANT_BYTES = 200
_ENDLESS = "it computes ever new constants, so bound them, as in (N < 100)"


class Derivation:
    """``derived`` and ``targets`` hold what has been worked out, by key. ``store`` is a copy."""

    def __init__(
        self, program: Program, store: Store, functions: Functions | None, memory_limit: float
    ) -> None:
        self.program = program = program.settled(open_keys_of(store))
        self.store = store.copy()
        self.functions = {name.upper(): call for name, call in (functions or {}).items()}
        forget_derived(program, self.store)
        declare(program, self.store, self.functions)
        self._relations = self.store.relations
        self.open_keys = open_keys_of(self.store) | program.targets.keys()
        self._symmetric = {key for key, relation in self._relations.items() if relation.symmetric}
        self.derived: dict[str, Table] = {}
        self.targets: dict[str, Table] = {}
        self.rounds: dict[str, Ids] = {}
        self._read: dict[object, Table] = {}
        self._numbers, self._budget = Numbers(self.store.constants), Budget(memory_limit)
        for definition in program.definitions:
            self._check(definition)

    def view(self, atom: Atom) -> View:
        """The bindings of a plain atom's variables, in the order written."""
        table, constants = self.table(atom), self.store.constants
        return table.view(atom, lambda _, written: constants.add(constant_text(written.text)))

    def table(self, atom: Atom) -> Table:
        """The observations of an atom's predicate, or what else its ``reading`` asks for."""
        key = atom.key
        if not atom.wide and (atom.reading in ("", "observed") or key not in self.open_keys):
            return self.derived[key] if key in self.derived else self.given(key)
        name = key, atom.reading, atom.columns
        if name not in self._read:
            if atom.wide:
                self._read[name] = wide_table(self._relations[key], atom)
            else:
                parts = [self.given(key, Partition.TARGET), self.targets.get(key)]
                parts += [self.table(replace(atom, reading=""))] if atom.reading == "listed" else []
                self._read[name] = _stacked([part for part in parts if part is not None])
        return self._read[name]

    def given(self, key: str, partition: Partition = Partition.OBSERVED) -> Table:
        """The atoms that the store came with."""
        return table_of(self._relations[key].atoms(partition), key in self._symmetric)

    def reader(
        self, definition: Definition, table: Callable[[Atom], Table] | None = None
    ) -> Reader:
        shared = self._numbers, self.functions, self._budget
        strings = declared_strings([*definition.atoms(), *definition.spelling], self.store)
        return Reader(definition, table or self.table, *shared, strings, definition.target)

    def result(self, only_reached: bool) -> Store:
        """The store with the targets, and all derived atoms or those that the rules reach."""
        program, demand = self.program, Demand()
        warn_of_missing_data(program, self.store, self.functions)
        self.derive_targets()
        if only_reached:
            for rule in program.plain_rules:
                demand.ask_for_rule(rule, self.open_keys, self.view)
        else:
            for key in program.defined:
                demand.ask(key, {})
        self.derive(demand)
        return write(program, self.store, self.derived, self.targets)

    def derive_targets(self) -> None:
        """List the targets, after all that they or an open predicate's observations need."""
        demand = Demand()
        for key in self.open_keys:
            demand.ask(key, {})
        for definition in chain(*self.program.targets.values()):
            for atom in atoms_in(definition.parts):
                demand.ask(atom.key, {})
        self.derive(demand)
        for key, definitions in self.program.targets.items():
            head = definitions[0].head
            batches = (rows for definition in definitions for rows in self._rows(definition, {}))
            columns, _ = self._greatest(head, batches)
            for listed in (self.table(head), self.given(key, Partition.TARGET)):
                new = keys.find(columns, listed.columns) < 0
                columns = [column[new] for column in columns]
            order = in_order(columns, self.store.constants)
            self.targets[key] = Table([column[order] for column in columns], np.ones(len(order)))
            self._budget.used += self._budget.need(head, len(order))

    def derive(self, demand: Demand) -> None:
        """Derive what is asked for, and what that reads."""
        plans = [
            (stratum, demand.settle(stratum, self._symmetric))
            for stratum in reversed(self.program.strata)
            if stratum.keys.isdisjoint(self.derived)
        ]
        plans.reverse()
        # A helper comes last, as it may spell its numbers like any predicate of its rule.
        for stratum, wanted in sorted(plans, key=lambda plan: plan[0].helper):
            if wanted is None:
                continue
            heads = {definition.head.key: definition.head for definition in stratum.definitions}
            if stratum.recursive:
                self._recur(stratum, heads, wanted)
            else:
                (key,) = heads
                self.derived[key] = Table(*self._once(stratum.definitions, wanted))
            for key, head in heads.items():
                self._budget.used += self._budget.need(head, len(self.derived[key]))

    def _once(self, definitions: tuple[Definition, ...], wanted: Wanted) -> Rows:
        head = definitions[0].head
        batches = (rows for definition in definitions for rows in self._rows(definition, wanted))
        if not definitions[0].numeric:
            return self._greatest(head, batches, with_given=True)
        if len(definitions) == 1 and is_plain(head) and head.key not in self._symmetric:
            return self._greatest(head, batches)
        kept = list(batches)
        columns, greatest = self._greatest(head, kept)
        least = -self._greatest(head, ((ids, -values) for ids, values in kept))[1]
        if len(differing := np.flatnonzero(least != greatest)):
            row = differing[0]
            shown = ", ".join(quote(self.store.constants.text(ids[row])) for ids in columns)
            message = f"{head.predicate}({shown}) is both {least[row]:g} and {greatest[row]:g}"
            raise GroundingError(f"{message}; an atom has one value", definitions[-1].location)
        return columns, greatest

    def _recur(self, stratum: Stratum, heads: Mapping[str, Atom], wanted: Wanted) -> None:
        """After the first round, each derivation has an atom that the last round brought."""
        growing = {key: Growing(len(head.arguments)) for key, head in heads.items()}
        first: dict[str, list[Iterator[Rows]]] = {key: [] for key in heads}
        uses: dict[str, list[tuple[Definition, Steps, Atom]]] = {key: [] for key in heads}
        for definition in stratum.definitions:
            steps = self._steps(definition)
            recurring = [match.atom for match in steps.matches if match.atom.key in heads]
            for atom in recurring:
                uses[atom.key].append((definition, steps, atom))
            if not recurring:
                first[definition.head.key].append(self._rows(definition, wanted))

        def table(chosen: Atom, newest: Table, atom: Atom) -> Table:
            if atom is chosen:
                return newest
            return growing[atom.key].table if atom.key in heads else self.table(atom)

        constants, counting, batches = self.store.constants, 0, first
        before = len(constants)
        for turn in count():
            known = len(constants)
            offers = {
                key: self._greatest(heads[key], chain(*rows), with_given=not turn)
                for key, rows in batches.items()
            }
            newest = {key: growing[key].offer(*rows, turn) for key, rows in offers.items()}
            if not any(newest.values()):
                break
            batches = defaultdict(list)
            for key, atoms in newest.items():
                for definition, steps, chosen in uses[key] if len(atoms) else ():
                    # The newest atoms are wanted ones already.
                    rows = self._rows(definition, {}, partial(table, chosen, atoms), steps)
                    batches[definition.head.key].append(rows)
            counting += len(constants) > known
            head = heads[max(newest, key=lambda key: len(newest[key]))]
            texts = _CONSTANT_BYTES * (len(constants) - before)
            advice = _ENDLESS if counting > 1 else ""
            self._budget.need(head, sum(map(len, growing.values())), texts, advice)
            if counting > MOST_COUNTING_ROUNDS:
                message = f"{head.predicate} is still growing after {MOST_COUNTING_ROUNDS:,} rounds"
                raise LimitError(f"{message}: {_ENDLESS}", head.location)
        for key, grown in growing.items():
            self.derived[key], self.rounds[key] = grown.table, grown.rounds

    def _greatest(self, head: Atom, batches: Iterable[Rows], with_given: bool = False) -> Rows:
        """Each atom once, with the greatest of its values."""
        groups = Groups(len(head.arguments), "max", head, self._budget)
        if with_given and head.key in self._relations and len(given := self.given(head.key)):
            groups.add(given.columns, given.values)
        for rows in batches:
            groups.add(*both_ways(*rows) if head.key in self._symmetric else rows)
        return groups.result()

    def _steps(self, definition: Definition) -> Steps:
        lone = lone_variables([definition.head, *definition.parts])
        return Steps.of(definition.parts, self.functions).projected(lone)

    def _rows(
        self,
        definition: Definition,
        wanted: Wanted,
        table: Callable[[Atom], Table] | None = None,
        steps: Steps | None = None,
    ) -> Iterator[Rows]:
        """The head and its value in each derivation, a batch at a time."""
        if definition.entries is not None:
            texts = ([constant_text(text) for text in key] for key, _ in definition.entries)
            columns = [self.store.constants.intern(one) for one in zip(*texts, strict=True)]
            if columns:
                yield columns, np.array([value for _, value in definition.entries])
            return
        reader, head, value = self.reader(definition, table), definition.head, definition.value
        seed = Bindings.distinct(by_variable(definition, wanted))
        names = variables_in([head] if value is None else [head, value])
        for found in reader.bindings(seed, steps or self._steps(definition), names):
            calculator = Calculator(reader, found)
            columns = [calculator.constants(argument) for argument in head.arguments]
            yield columns, found.values if value is None else calculator.number(value, head)

    def _check(self, definition: Definition) -> None:
        head = definition.head
        for atom in atoms_in(definition.parts):
            if atom.key in self.open_keys and not atom.reading:
                reader = "a test, _ or a sum's condition" if definition.spelling else "a definition"
                raise RuleError(
                    f"{atom.predicate} has targets, whose values {reader} cannot know; "
                    f"for its observations alone, write observed {atom}",
                    atom.location,
                )
        if head.key in self.functions:
            raise RuleError(f"{head.predicate} is both defined and a function", head.location)
        is_number = definition.numeric and head.key in self._relations
        if is_number and (head.key in self.open_keys or len(self.given(head.key))):
            message = f"{head.predicate} is defined by :=, so the data cannot list its atoms too"
            raise DataError(message, head.location)


def _stacked(tables: list[Table]) -> Table:
    filled = [table for table in tables if len(table)] or tables[:1]
    if len(filled) == 1:
        return filled[0]
    columns = [
        np.concatenate(parts) for parts in zip(*(table.columns for table in filled), strict=True)
    ]
    return Table(columns, np.ones(len(columns[0])))
