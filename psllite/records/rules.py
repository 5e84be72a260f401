"""The rules of a linking model.

The *own* rules are those below. Two of them give each pair log-odds of its own, which are added up
here in arrays, so that millions of pairs need no ground rules. All other rules are grounded.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from psllite._util.arrays import Floats
from psllite.errors import OptionError
from psllite.language import Rule, file_text
from psllite.language.notation import format_entry
from psllite.model import Model
from psllite.records.evidence import Evidence
from psllite.records.frames import SIDES

_OWN = """\
# Each weight in a table is -log of a probability. Add your own rules at the end.

# name: levels
# How likely field F is to agree at level L in a pair of kind T: the same, different, or just alike.
1.0 [L | F, T]: Agree(A, B, F, L) -> !Pair(A, B, T)

# name: prior
# How likely two candidates are to be the same thing, before we look at them.
1.0 [T |]: !Pair(A, B, T)

# name: choice
Pair(A, B, +T) = 1 .

# name: left_once
Pair(A, +B, 'same') <= 1 .

# name: right_once
Pair(+A, B, 'same') <= 1 .

# name: left_rivals
# Left records seem to have one partner each. Behind is the log-odds by which another leads.
8.0 * Behind(A, B, 'left'): !Pair(A, B, 'same')

# name: right_rivals
# Right records seem to have one partner each.
8.0 * Behind(A, B, 'right'): !Pair(A, B, 'same')
"""

Entries = Mapping[tuple[str, ...], float]


@cache
def own_rules(target: str = "Pair") -> dict[str, Rule]:
    return {str(rule.name): rule for rule in Model(_OWN.replace("Pair", target)).rules}


class LinkRules:
    """A model's ``own`` rules by name, and the ``others``. ``target`` is its open predicate."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        rules = list(rules)
        priors = [rule for rule in rules if rule.name == "prior" and rule.given == ()]
        self.target = next(priors[0].atoms()).predicate if priors else "Pair"
        names = {_shape(rule): name for name, rule in own_rules(self.target).items()}
        self.own: dict[str, Rule] = {}
        self.others: list[Rule] = []
        for rule in rules:
            name = names.get(_shape(rule))
            if name is None and rule.name in ("levels", "prior"):
                usual = own_rules(self.target)[rule.name]
                raise OptionError(f"the rule named {rule.name} must read {usual}", rule.location)
            if name is None or (name in self.own and not rule.hard):
                self.others.append(rule)
            else:
                self.own[name] = rule

    def with_own(self, *names: str, **changed: Rule) -> LinkRules:
        """With these own rules too."""
        usual = own_rules(self.target)
        own = {name: usual[name] for name in names} | self.own | changed
        return LinkRules([*(own[name] for name in usual if name in own), *self.others])

    def without_rivals(self) -> LinkRules:
        kept = (rule for name, rule in self.own.items() if not name.endswith("rivals"))
        return LinkRules([*kept, *self.others])

    def with_tables(self, **tables: Entries) -> LinkRules:
        """``levels`` has the weights by level, field and kind, and ``prior`` by kind."""
        changed = {
            name: replace(
                self.own[name], weights=tuple((k, float(f"{w:.6g}")) for k, w in table.items())
            )
            for name, table in tables.items()
        }
        return self.with_own(**changed)

    def model(self) -> Model:
        """Its file has a line for each entry of the long table."""
        entries = [format_entry(*entry) for entry in self.own["levels"].weights]
        text = file_text(self.own.values())
        if entries:
            lines = "".join(f"\n    {entry}," for entry in entries)[:-1]
            text = text.replace(", ".join(entries), f"{lines}\n")
        return Model([text, *self.others])

    @property
    def fields(self) -> dict[str, set[str]]:
        """The levels that the table has for each field."""
        found: dict[str, set[str]] = {}
        for (level, field, _), _ in self.own["levels"].weights:
            found.setdefault(field, set()).add(level)
        return found

    def sides(self, kind: str) -> list[str]:
        """The sides that have the rule ``once`` or ``rivals``."""
        return [side for side in SIDES if f"{side}_{kind}" in self.own]

    @property
    def kinds(self) -> list[str]:
        """What a pair may be. The first kind is "same", and the rest are its *rivals*."""
        listed = (kind for (kind,), _ in self.own["prior"].weights)
        return list(dict.fromkeys(["same", "different", *listed]))

    @property
    def priors(self) -> Floats:
        """The log-odds of "same" against each rival, before any evidence."""
        return self._odds("prior", [()])[0]

    def worths(self, field: str, levels: Iterable[str]) -> Floats:
        """The log-odds that each level adds: a row for each level, and a column for each rival."""
        return self._odds("levels", [(level, field) for level in levels])

    def _odds(self, name: str, keys: list[tuple[str, ...]]) -> Floats:
        rule, kinds = self.own[name], self.kinds
        table, usual = dict(rule.weights), rule.weight or 0.0
        costs = np.reshape(
            [table.get((*key, kind), usual) for key in keys for kind in kinds], (-1, len(kinds))
        )
        return costs[:, 1:] - costs[:, :1]

    def log_odds(self, evidence: Evidence) -> Floats:
        """Each pair's log-odds of being the same, by the two tables alone."""
        odds = np.tile(self.priors, (len(evidence), 1))
        for field in self.fields:
            if levels := evidence.levels.get(field):
                missing = np.zeros_like(self.priors)
                odds += np.vstack([self.worths(field, levels.names), missing])[levels.codes]
        return -np.logaddexp.reduce(-odds, axis=1)


def _shape(rule: Rule) -> Rule:
    return rule if rule.hard else replace(rule, weight=1.0, weights=(), frozen=False)
