"""What each rule contributes to an answer."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from psllite._util.display import Html, clip, html_table, text_table
from psllite.language import Definition, Rule, Rules
from psllite.questions import Solved

# A longer list is a generated one, and colouring it would take most of the time.
_MOST_COLOURED = 60


def without_noise(cost: float, rules: Iterable[Rule]) -> float:
    """0 for a cost that is only the solver's rounding. The rules' weights set its unit."""
    unit = min([1.0, *(abs(rule.weight) for rule in rules if rule.weight)])
    return 0.0 if abs(cost) < 1e-7 * unit else cost


@dataclass(frozen=True)
class RuleStatistics:
    """``cost`` is the rule's part of the objective, and ``seconds`` its time to ground.

    For marginals, ``violated`` and ``cost`` are means over the 0/1 answers.
    """

    rule: Rule
    ground_rules: int
    violated: float
    cost: float
    share: float
    seconds: float


@dataclass(frozen=True, repr=False)
class RuleSummary:
    """A `RuleStatistics` for each rule, in the model's order."""

    _rows: tuple[RuleStatistics, ...]
    _omission: str = ""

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
            if isinstance(row.rule, Definition):
                continue
            priced = not row.rule.hard and math.isfinite(row.cost)
            cost = without_noise(row.cost, [row.rule]) if priced else None
            share = round(100 * row.share, 1) if priced else None
            counts = row.rule.name or index, row.ground_rules, row.violated
            rows.append([*counts, cost, share, round(row.seconds, 3), show(clip(row.rule))])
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


def summarize(solved: Solved) -> RuleSummary:
    """Costs and shares are NaN where there is no answer."""
    potentials = solved.potentials
    violated, costs = potentials.access.tallies(solved).T
    if solved.refusal:
        costs = np.full(len(costs), np.nan)
    shares = np.abs(costs) / (np.abs(costs).sum() or 1.0)
    counts = [int(count) if count.is_integer() else count for count in violated.round(4).tolist()]
    numbers = counts, costs.tolist(), shares.tolist()
    rows = zip(
        potentials.program.rules, potentials.counts, *numbers, potentials.seconds, strict=True
    )
    return RuleSummary(tuple(RuleStatistics(*row) for row in rows), potentials.omission)
