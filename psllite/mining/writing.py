"""Mined rules as the text of a rule file: each a definition, and a weighted rule that uses it."""

from collections.abc import Collection, Iterator, Sequence
from itertools import count

import numpy as np

from psllite._util.display import counted, one_line
from psllite.language import format_number, quote
from psllite.mining.constants import Confidences
from psllite.mining.heads import CATEGORIES, LABELS
from psllite.mining.learner import Mined
from psllite.ranking.features import Body, Feature, X
from psllite.ranking.graph import Graph, Label
from psllite.ranking.reading import truth_text
from psllite.ranking.scoring import facts_along
from psllite.relational import keys
from psllite.relational.walks import edges_from, walks_between

_INTRODUCTION = """\
# Mined rules, for rank and marginals. An atom's log-odds are the sum of weight × value over its
# rules; with ! a rule counts against it. Support is the number of known facts for which a rule's
# condition holds, and confidence their share of all atoms for which it does. Both are estimates.
"""
_MAY_BE_IDLE = "  # ignore: no-ground-rules"
_BETWEEN = "ABCDE"
_ENTRIES_IN_A_LINE = 4


class Writer:
    """``taken`` has the names, in upper case, that the store and the user's rules already use."""

    def __init__(self, graph: Graph, taken: Collection[str]) -> None:
        self._graph, self._taken = graph, taken
        self._numbers: dict[str, Iterator[int]] = {}
        self._negations: dict[Label, str] = {}
        self._last: list[str] = []  # the definitions that go at the end

    def text(self, results: Sequence[Mined], chosen: Collection[Label]) -> str:
        """``chosen`` are the heads for which the user's rules already choose one category."""
        sections = [line for mined in results for line in self._section(mined, chosen)]
        graph = self._graph
        bodies = [one.body for mined in results for one in mined.formula.weights]
        used = {graph.labels[step >> 1] for body in bodies for step in body.chain.steps}
        used.update(mined.head.label for mined in results)
        symmetric = {graph.name(label.predicate) for label in used if graph.symmetric(label)}
        declared = [f"# symmetric: {name}" for name in sorted(symmetric)]
        return "\n".join([_INTRODUCTION.rstrip(), *declared, *sections, *self._last, ""])

    def _name(self, stem: str) -> str:
        names = (f"{stem}{number}" for number in self._numbers.setdefault(stem, count(1)))
        return next(name for name in names if name.upper() not in self._taken)

    def _section(self, mined: Mined, chosen: Collection[Label]) -> Iterator[str]:
        graph, head, (weights, bias) = self._graph, mined.head, mined.formula
        atom = graph.atom(head.label, "XY")
        true = counted(int((head.values >= 0.5).sum()), "true atom")
        known = (
            f"{true} of {len(head.xs):,}" if head.kind == LABELS else counted(len(head.xs), "fact")
        )
        yield f"\n\n# ---- {one_line(atom)}, from {known}"
        share = 0.5 if graph.symmetric(head.label) else 1.0  # Each order of a pair is grounded.
        if head.kind != CATEGORIES:
            # A rule that repeats one of the user's would be skipped.
            x, y = (self._name(one) if one in self._taken else one for one in "XY")
            prior = _weighted(share * bias, "", graph.atom(head.label, (x, y)))
            yield prior + (_MAY_BE_IDLE if len(head.label.pattern) == 3 else "")
        elif head.label not in chosen:
            yield f"{graph.atom(head.label, ('X', '+Y'))} = 1 ."
        tables = {body: self._table(table) for body, table in mined.tables.items()}
        merits = {one: found.support * found.confidence for one, found in mined.evidence.items()}
        for feature in sorted(weights, key=lambda one: (weights[one] < 0, -merits[one])):
            yield f"\n# {one_line(self._evidence(mined, feature))}"
            if feature.body.chain.steps:
                defined, definition = self._definition(feature, head.label, tables)
                yield definition
                yield _weighted(share * weights[feature], f" * {defined}", atom)
            else:
                x = self._name("X") if "X" in self._taken else "A"
                yield _weighted(weights[feature], "", graph.atom(head.label, (x, x))) + _MAY_BE_IDLE

    def _definition(
        self, feature: Feature, head: Label, tables: dict[Body, str]
    ) -> tuple[str, str]:
        """The atom that has a feature's value, and the statement that defines it."""
        body, steps = feature.body, feature.body.chain.steps
        ends = ["X", "" if head.unary else "Y"]  # The top has no variable.
        places = [ends[body.side or X], *_BETWEEN[: len(steps) - (body.side is None)]]
        places += [ends[1 - (body.side or X)]] if body.joins else []
        for place, step in enumerate(steps):
            if self._graph.labels[step >> 1].unary:
                places[place + 1 - (step & 1)] = ""
        atoms = [self._atom(step, places[place : place + 2]) for place, step in enumerate(steps)]
        if body.table:
            atoms.append(f"{tables[body]}({', '.join(filter(None, places[1:]))})")
        variables = [name for name in places if name]
        different = [f"@Distinct[{', '.join(variables)}]"] if body.joins and variables[1:] else []
        condition = " & ".join(atoms + different)
        name = self._name("Like" if body.table else "Path" if body.joins else "Has")
        defined = f"{name}({', '.join(end for end in ends if end in variables)})"
        if feature.aggregate == "exists":
            return defined, f"{defined} :- {condition} ."
        value = f"@Sum[{truth_text(atoms)} : " if body.chain.soft else "@Count["
        value += f"{condition}]"
        if feature.aggregate == "log":
            value = f"@Log[1 + {value if feature.scale == 1 else f'{feature.scale:g} * {value}'}]"
        return defined, f"{defined} := {value} ."

    def _atom(self, step: int, ends: list[str]) -> str:
        graph, label = self._graph, self._graph.labels[step >> 1]
        variables = [end for end in ends[:: -1 if step & 1 else 1] if end]
        if not label.negated:
            return f"observed {graph.atom(label, variables)}"
        if label not in self._negations:
            name = self._negations[label] = self._name("Not" + graph.name(label.predicate))
            defined = f"{name}({'A' if label.unary else 'A, B'})"
            self._last.insert(0, f"\n{defined} := 1 - observed {graph.atom(label, 'AB')} .")
        return f"{self._negations[label]}({', '.join(variables)})"

    def _table(self, table: Confidences) -> str:
        name, order = self._name("Table"), np.lexsort((table.answers, -table.values))
        columns = [ids[order] for ids in table[:2] if ids[0] != self._graph.top]
        used, places = np.unique(columns, return_inverse=True)
        texts = np.array(list(map(quote, self._graph.store.constants.texts(used))), object)
        cells = texts[places.reshape(len(columns), -1)]
        pairs = cells[0] if len(cells) == 1 else "(" + cells[0] + ", " + cells[1] + ")"
        entries = list(map("{}: {:g}".format, pairs, table.values[order].tolist()))
        lines = (
            entries[i : i + _ENTRIES_IN_A_LINE] for i in range(0, len(entries), _ENTRIES_IN_A_LINE)
        )
        listed = ",\n    ".join(map(", ".join, lines))
        self._last.append(
            f"\n{name}({'A' if len(cells) == 1 else 'A, B'}) := {{\n    {listed}\n}} ."
        )
        return name

    def _evidence(self, mined: Mined, feature: Feature) -> str:
        graph, body = self._graph, feature.body
        support, confidence, right, wrong = mined.evidence[feature]
        text = f"Support {support:,}, confidence {confidence:.2g}."
        against = wrong is not None and (mined.formula.weights[feature] < 0 or right is None)
        if (pair := wrong if against else right) is None:
            return text
        source, end = pair if body.side is None else (pair[body.side], None)
        if body.table:  # the constant with the highest entry
            table, edges = mined.tables[body], graph.edges
            has = edges.ends[slice(*edges_from(edges, source, body.chain.steps[0]))]
            rows = np.flatnonzero(table.answers == pair[1 - (body.side or X)])
            scores = table.values[rows] * keys.among(table.constants[rows], has)
            end = int(table.constants[rows[scores.argmax()]])
        nodes = next(walks_between(graph.edges, body.chain, source, end), [])
        facts = " & ".join(facts_along(graph, body.chain.steps, nodes))
        (conclusion,) = facts_along(graph, [2 * mined.head.number], pair)
        conclusion = f"not {conclusion}" if against else conclusion
        return f"{text} Example: {facts}, and {conclusion}" if facts else f"{text} {conclusion}"


def _weighted(weight: float, factor: str, atom: str) -> str:
    size = format_number(float(f"{abs(weight):.4g}"))
    return f"{size}{factor}: {f'!{atom}' if weight < 0 else f'{atom} = 1'}"
