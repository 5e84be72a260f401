"""Why a derived atom holds: one best derivation, followed down to the facts.

Nothing is kept for this while deriving. The one atom is derived again, with what it reads.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from psllite._util.arrays import Ids, Indices
from psllite.definitions.bindings import NEGLIGIBLE, Bindings
from psllite.definitions.bodies import Reader
from psllite.definitions.demand import Demand
from psllite.definitions.functions import Calculator, Functions
from psllite.definitions.stage import Derivation
from psllite.definitions.tables import Table
from psllite.language import Argument, Atom, Constant, Definition, Literal, Program, Variable
from psllite.language.bindings import required
from psllite.language.expressions import Aggregate, Part, Wildcard, children, variables_in
from psllite.relational import keys
from psllite.store import Store

_MOST_FACTS = 25
_DEEPEST = 25
_MOST_MEMBERS = 3  # bindings that are shown of an aggregate


@dataclass(frozen=True)
class Fact:
    """An atom or an aggregate, and the facts that its value rests on.

    ``definition`` is None for what the data lists. ``more`` says what is not shown.
    """

    text: str
    value: float | None
    definition: Definition | None = field(default=None, repr=False)
    because: tuple[Fact, ...] = ()
    more: str = ""

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self, depth: int = 0) -> Iterator[str]:
        """This fact, and those behind it, each indented under its effect."""
        value = "" if self.value is None else f" = {self.value:.6g}"
        place = self.definition.location if self.definition else None
        notes = [f"defined at line {place.line}"] if place else []
        notes += [self.more] if self.more else []
        yield "  " * depth + self.text + value + (f"  ({'; '.join(notes)})" if notes else "")
        for fact in self.because:
            yield from fact.lines(depth + 1)


def why(
    program: Program,
    store: Store,
    functions: Functions,
    atoms: Sequence[tuple[str, Sequence[str]]],
    memory_limit: float = math.inf,
) -> list[Fact | None]:
    """For each predicate and its arguments, the derivation; None if there is no such atom."""
    derivation = Derivation(program, store, functions, memory_limit)
    derivation.derive_targets()
    demand, asked = Demand(), []
    for name, arguments in atoms:
        ids = derivation.store.constants.intern(list(arguments))
        demand.ask(name.upper(), {place: ids[place : place + 1] for place in range(len(ids))})
        asked.append((name.upper(), ids.tolist()))
    derivation.derive(demand)
    return [_Tracer(derivation).fact(key, ids, 0) for key, ids in asked]


class _Tracer:
    def __init__(self, derivation: Derivation) -> None:
        self._derivation, self._constants = derivation, derivation.store.constants
        self._shown: set[tuple[str, tuple[int, ...]]] = set()

    def fact(self, key: str, ids: Sequence[int], depth: int) -> Fact | None:
        derivation = self._derivation
        if key not in derivation.store:
            return self._helper(key, ids)
        name = derivation.store.relation(key).name
        atom = Atom(name, tuple(Constant(self._constants.text(constant)) for constant in ids))
        table = derivation.table(atom)
        if (row := _row(table, ids)) < 0:
            return None
        fact, given = Fact(str(atom), float(table.values[row])), derivation.given(key)
        if (at := _row(given, ids)) >= 0 and given.values[at] >= table.values[row]:
            return fact
        if (key, (*ids,)) in self._shown:
            return replace(fact, more="as above")
        if depth >= _DEEPEST or len(self._shown) >= _MOST_FACTS:
            return replace(fact, more="derived")
        self._shown.add((key, (*ids,)))
        for definition in derivation.program.definitions:
            if definition.head.key != key or definition.target:
                continue
            if definition.entries is not None:
                return replace(fact, definition=definition)
            reader = self._earlier(definition, row)
            for turned in (ids, ids[::-1]) if derivation.store.relation(key).symmetric else (ids,):
                if found := self._binding(reader, turned, float(table.values[row])):
                    because = self._behind(reader, definition.parts, found, depth + 1)
                    return replace(fact, definition=definition, because=(*because,))
        return fact

    def _helper(self, key: str, ids: Sequence[int]) -> Fact | None:
        """What a test or a number in a rule has read. It has no name of its own to show."""
        definition = next(d for d in self._derivation.program.definitions if d.head.key == key)
        reader = self._derivation.reader(definition)
        found = self._binding(reader, ids, 2 * NEGLIGIBLE)
        because = self._behind(reader, definition.parts[-1:], found, 1) if found else ()
        return Fact("", None, because=(*because,))

    def _earlier(self, definition: Definition, row: int) -> Reader:
        """Reads only atoms of earlier rounds, so that no atom is explained by itself."""
        derivation, key = self._derivation, definition.head.key
        cycle = next(stratum.keys for stratum in derivation.program.strata if key in stratum.keys)

        def table(atom: Atom) -> Table:
            whole = derivation.table(atom)
            if atom.key not in cycle:
                return whole
            return whole.where(derivation.rounds[atom.key] < derivation.rounds[key][row])

        return derivation.reader(definition, table)

    def _binding(self, reader: Reader, ids: Sequence[int], value: float) -> Bindings | None:
        """One binding that gives the head these constants and this value."""
        definition = reader.definition
        pairs = list(zip(definition.head.arguments, ids, strict=True))
        seed = {str(one): np.array([at], np.int32) for one, at in pairs if type(one) is Variable}
        steps = reader.steps(definition.parts)
        for found in reader.bindings(Bindings(1, seed), steps, variables_in(definition.parts)):
            calculator = Calculator(reader, found)
            fits = np.ones(found.size, bool)
            if not definition.numeric:
                fits = found.values >= value - 10 * NEGLIGIBLE
            for argument, wanted in pairs:
                fits &= calculator.constants(argument) == wanted
            if fits.any():
                return found.take(np.flatnonzero(fits)[:1])
        return None

    def _behind(
        self, reader: Reader, parts: Sequence[Part], found: Bindings, depth: int
    ) -> Iterator[Fact]:
        """The atoms and aggregates of some parts, at one binding."""
        for source in dict.fromkeys(required(parts)):
            if isinstance(source, Aggregate):
                yield self._aggregate(reader, source, found, depth)
            else:
                yield self._atom(reader, source, found, depth)
        for part in parts:
            if isinstance(part, Literal) and part.negated and type(part.atom) is Atom:
                fact = self._atom(reader, part.atom, found, depth)
                yield fact if fact.value is not None else replace(fact, value=0.0, more="unlisted")

    def _atom(self, reader: Reader, atom: Atom, found: Bindings, depth: int) -> Fact:
        calculator, is_function = Calculator(reader, found), atom.key in reader.functions

        def argument(place: int, written: Argument) -> Ids:
            if str(written) in found.ids:
                return found.ids[str(written)]
            like = None if is_function else reader.table(atom).constants(place)
            return calculator.constants(written, like)

        known = {
            place: int(argument(place, one)[0])
            for place, one in enumerate(atom.arguments)
            if not isinstance(one, Wildcard)
        }
        texts = {at: Constant(self._constants.text(constant)) for at, constant in known.items()}
        arguments = tuple(texts.get(at, written) for at, written in enumerate(atom.arguments))
        text = str(replace(atom, arguments=arguments))
        if is_function:
            return Fact(text, float(calculator.value(atom)[0]), more="computed")
        table = reader.table(atom)
        rows: Indices = np.arange(len(table))
        for place, wanted in known.items():
            rows = rows[table.columns[place][rows] == wanted]
        if not len(rows) or atom.wide:
            return Fact(text, 1.0 if len(rows) else None)
        best = rows[table.values[rows].argmax()]
        ids = [int(column[best]) for column in table.columns]
        return self.fact(atom.key, ids, depth) or Fact(text, None)

    def _aggregate(self, reader: Reader, aggregate: Aggregate, found: Bindings, depth: int) -> Fact:
        reader, parts = replace(reader, only_sign=True), children(aggregate)
        seed = Bindings(1, {name: found.ids[name] for name in aggregate.group})
        steps, value = reader.steps(parts), found.numbers[aggregate][0]
        members: list[Bindings] = []
        count = 0
        for batch in reader.bindings(seed, steps, variables_in(parts)):
            count, rows = count + batch.size, np.arange(batch.size)
            if aggregate.term is not None and aggregate.name in ("Max", "Min"):
                rows = rows[Calculator(reader, batch).number(aggregate.term, aggregate) == value]
            members += [batch.take(row[None]) for row in rows[: _MOST_MEMBERS - len(members)]]
        depths = [depth + 1, *[_DEEPEST] * _MOST_MEMBERS]  # Only the first is followed further.
        pairs = zip(members, depths, strict=False)
        because = [fact for one, deep in pairs for fact in self._behind(reader, parts, one, deep)]
        more = f"{len(members)} of {count:,} bindings shown" if count > len(members) else ""
        number = None if aggregate.name == "List" else float(value)
        return Fact(str(aggregate), number, because=(*because,), more=more)


def _row(table: Table, ids: Sequence[int]) -> int:
    return int(keys.find([np.array([constant], np.int32) for constant in ids], table.columns)[0])
