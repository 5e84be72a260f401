"""What each rule contributes to an answer."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from psllite._util.display import Html, clip, html_table, text_table
from psllite.grounding import Potentials
from psllite.language import Rule, Rules
from psllite.lazy import is_streamed, omission
from psllite.solvers import Solution, Status
from psllite.solvers.certificate import MAX_VIOLATION

# An optimal value may be off by this much, so a smaller distance proves no violation.
VIOLATED = 1e-3
_MOST_COLOURED = (
    60  # a longer list is a generated one, and colouring it would take most of the time
)


@dataclass(frozen=True)
class RuleStatistics:
    """``cost`` is the rule's part of the objective, and ``seconds`` its time to ground."""

    rule: Rule
    ground_rules: int
    violated: int
    cost: float
    share: float
    seconds: float


@dataclass(frozen=True, repr=False)
class RuleSummary:
    """A `RuleStatistics` for each rule, in the model's order."""

    _rows: tuple[RuleStatistics, ...]
    _omission: str = ""

    @classmethod
    def total(cls, parts: Sequence[RuleSummary]) -> RuleSummary:
        """Over shards of one ground model, which were grounded side by side."""
        rows = [
            RuleStatistics(
                own[0].rule,
                sum(row.ground_rules for row in own),
                sum(row.violated for row in own),
                sum(row.cost for row in own),
                0.0,
                max(row.seconds for row in own),
            )
            for own in zip(*parts, strict=True)
        ]
        whole = sum(row.cost for row in rows) or 1.0
        return cls(tuple(replace(row, share=row.cost / whole) for row in rows))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int | str) -> RuleStatistics:
        """By a rule's number or name."""
        if isinstance(index, str):
            rules = Rules(row.rule for row in self)
            index = rules.index(rules[index])
        return self._rows[index]

    def __iter__(self) -> Iterator[RuleStatistics]:
        return iter(self._rows)

    def _table(self, show: Callable[[str], str] = str) -> tuple[list[str], list[list[object]]]:
        rows: list[list[object]] = []
        for index, row in enumerate(self):
            priced = not row.rule.hard and math.isfinite(row.cost)
            cost = [round(row.cost, 6), round(100 * row.share, 1)] if priced else [None, None]
            counts = row.rule.name or index, row.ground_rules, row.violated
            rows.append([*counts, *cost, round(row.seconds, 3), show(clip(row.rule))])
        return ["#", "ground rules", "violated", "cost", "share %", "seconds", "rule"], rows

    def __repr__(self) -> str:
        return f"{text_table(*self._table())}\n{self._omission}".rstrip()

    def _repr_html_(self) -> str:
        from psllite.language.highlighting import rule_html

        if len(self) > _MOST_COLOURED:
            return html_table(*self._table(), self._omission)
        return html_table(
            *self._table(lambda text: Html(f"<code>{rule_html(text)}</code>")), self._omission
        )


def summarize(potentials: Potentials, solution: Solution) -> RuleSummary:
    """Costs and shares are NaN for an infeasible model, which has no objective."""
    rules = potentials.program.rules
    violated, costs = [0] * len(rules), [0.0] * len(rules)
    for piece in potentials.origins:
        block = piece.block
        distances = block.distances(solution.values)
        slack = MAX_VIOLATION if block.hard else VIOLATED
        violated[piece.rule] += int(np.count_nonzero(distances > slack))
        if not block.hard:
            costs[piece.rule] += float((block.weights * distances**block.exponent).sum())
    if is_streamed(potentials):
        from psllite.lazy.recall import tallies

        for index, count, cost in tallies(potentials, solution.values, VIOLATED):
            violated[index], costs[index] = count, cost
    if solution.status is Status.INFEASIBLE:
        costs = [math.nan] * len(rules)
    shares = [cost / (sum(costs) or 1.0) for cost in costs]
    columns = rules, potentials.counts, violated, costs, shares, potentials.seconds
    return RuleSummary(
        tuple(RuleStatistics(*row) for row in zip(*columns, strict=True)), omission(potentials)
    )
