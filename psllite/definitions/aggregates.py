"""``@Count``, ``@Sum`` and the others: one value for each group of a body's bindings."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from psllite.definitions.bindings import Bindings
from psllite.definitions.functions import Calculator
from psllite.definitions.groups import Groups
from psllite.definitions.numbers import decimal_places, ranks, rounded
from psllite.definitions.steps import Match, Steps, lone_variables
from psllite.definitions.tables import View
from psllite.errors import RuleError
from psllite.language import Variable
from psllite.language.expressions import (
    Aggregate,
    Wildcard,
    atoms_in,
    children,
    variables_in,
    walk,
)
from psllite.relational import keys

if TYPE_CHECKING:
    from psllite.definitions.bodies import Reader

_ESCAPED = str.maketrans({sign: "\\" + sign for sign in "\\=,"})


def aggregated(reader: Reader, aggregate: Aggregate, outer: Bindings) -> View:
    """Its value for each group, at least for those that agree with the bindings so far."""
    reader = replace(reader, only_sign=True)
    seed = Bindings.distinct({n: outer.ids[n] for n in aggregate.group if n in outer.ids})
    steps, term = reader.steps(children(aggregate)), aggregate.term
    local = [name for name in variables_in(children(aggregate)) if name not in aggregate.group]
    if aggregate.name == "List":
        batches = reader.bindings(seed, steps, {*aggregate.group, *local})
        return _listed(reader, aggregate.group, local, batches)
    how = aggregate.name.lower() if aggregate.name in ("Max", "Min") else "sum"
    if how == "sum":
        _check_rows_count(reader, aggregate, local, steps)
        steps = _counting(reader, aggregate, steps)
    width, head = len(aggregate.group), reader.definition.head
    totals, counts = (Groups(width, how, head, reader.budget) for _ in range(2))
    wanted = {*aggregate.group, *variables_in([] if term is None else [term])}
    places = 0.0
    for found in reader.bindings(seed, steps, wanted):
        columns = [found.ids[name] for name in aggregate.group]
        factors = (found.numbers[match.atom] for match in steps.matches if match.counted)
        times = math.prod(factors, start=np.ones(found.size))
        if term is None:
            totals.add(columns, times)
            continue
        values = Calculator(reader, found).number(term, aggregate)
        if how == "sum":
            places = max(places, decimal_places(values))
        totals.add(columns, times * values)
        if aggregate.name == "Mean":
            counts.add(columns, times)
    columns, values = totals.result()
    values = rounded(values, places)
    return View(columns, values / counts.result()[1] if aggregate.name == "Mean" else values)


def _counting(reader: Reader, aggregate: Aggregate, steps: Steps) -> Steps:
    """A variable that only one crisp atom has is counted before the join, and not bound."""
    lone = lone_variables(children(aggregate)) - set(aggregate.group)
    matches = list(steps.matches)
    for place, match in enumerate(matches):
        counted = frozenset(lone.intersection(match.names))
        if counted and not match.number and reader.view(match).extent == (1, 1):
            matches[place] = Match(match.atom, number=True, counted=counted)
    return replace(steps, matches=tuple(matches))


def _listed(
    reader: Reader, group: tuple[str, ...], local: list[str], batches: Iterable[Bindings]
) -> View:
    """For each group, the id of a text that spells out its bindings, and so tells sets apart."""
    if not local:
        message = "@List needs a variable that occurs only inside it, whose values it lists"
        raise RuleError(message, reader.definition.location)
    rows = Groups(len(group) + len(local), "max", reader.definition.head, reader.budget)
    for found in batches:
        rows.add([found.ids[name] for name in (*group, *local)], np.ones(found.size))
    columns, ones = rows.result()
    if not len(ones):
        return View(columns[: len(group)], ones)
    constants = reader.numbers.constants
    items, item_of_row = keys.distinct(columns[len(group) :])
    texts = [
        "=".join(text.translate(_ESCAPED) for text in item)
        for item in zip(*map(constants.texts, items), strict=True)
    ]
    groups, owners = keys.distinct(columns[: len(group)]) if group else ([], 0 * item_of_row)
    order = np.lexsort((ranks(texts)[item_of_row], owners))
    ordered = np.array(texts, object)[item_of_row[order]].tolist()
    cuts = [0, *np.cumsum(np.bincount(owners)).tolist()]
    lists = [", ".join(ordered[start:end]) for start, end in pairwise(cuts)]
    return View(groups, constants.intern(lists))  # type: ignore[arg-type]


def _check_rows_count(reader: Reader, aggregate: Aggregate, local: list[str], steps: Steps) -> None:
    """Each binding counts once, so equal rows of a wide table would be lost from a total."""
    terms = [] if aggregate.term is None else [aggregate.term]
    arguments = variables_in(atoms_in(terms)).keys()
    added = {part.name for part in walk(terms) if type(part) is Variable} - arguments
    for match in steps.matches:
        bound_here = set(local).intersection(match.names)
        if Wildcard in map(type, match.atom.arguments):
            if not local and aggregate.term is None:
                message = "_ means 'some', so this count is always 1; name the variable to count"
                raise RuleError(message, match.atom.location)
            every_row_counts = bool(bound_here & added)
        else:
            every_row_counts = not local or bool(bound_here and terms)
        if every_row_counts and match.atom.columns and reader.view(match).merged:
            raise RuleError(
                f"several rows of {match.atom.predicate} agree in these columns, and would count "
                "as one; to count each, give a variable to a column that tells them apart, such as "
                "row: I",
                match.atom.location,
            )
