"""What was said about a predicate, as facts and rules that are added to the user's.

Answers are hard rules, not observations, so an answered item stays in the result, and one that
breaks a user's hard rule shows up in a conflict. A heuristic's answers are a soft rule.
"""

import math
from collections.abc import Sequence
from statistics import median
from typing import TYPE_CHECKING, Any

import numpy as np

from psllite.asking.items import Items, Said
from psllite.asking.loop import ItemLog
from psllite.errors import OptionError
from psllite.language import Rule, parse_rule
from psllite.store import Store

if TYPE_CHECKING:
    from psllite.answers.result import Result

Facts = dict[str, list[tuple[Any, ...]]]

PERSON, HEURISTIC = ("Confirmed", "Denied"), ("Suggested", "Doubted")


_MOST_TASTES = 0.5  # of the questions
# For soft values, log-odds of this size weigh as much as a usual rule of the model.
_USUAL_ODDS = 3.0
_LEAST_WEIGHT = 1e-3


def fact_names(predicate: str) -> list[str]:
    return [prefix + predicate for prefix in (*PERSON, *HEURISTIC)]


def with_room(result: "Result", items: Items) -> Store:
    """A copy of the user's store, with relations for what will be said."""
    potentials = result.potentials
    store, relation = potentials.given_store.copy(), potentials.store.relation(items.name)
    # Targets that the rules define or add are listed, so that no answer changes their order.
    store.declare(relation.name, types=relation.types)
    store.clear(relation.name, "target")
    store.target(relation.name, items.atoms)
    for name in fact_names(relation.name):
        if name in store:
            raise OptionError(f"ask keeps answers in {name}, which the store has too; rename yours")
        store.declare(name, types=relation.types)
    return store


def rules_for(
    predicate: str, arity: int, speaker: tuple[str, str], weight: str = "", end: str = " ."
) -> list[Rule]:
    atom = f"{predicate}({', '.join(f'A{n}' for n in range(1, arity + 1))})"
    return [
        parse_rule(f"{weight}{prefix}{atom} -> {sign}{atom}{end}")
        for prefix, sign in zip(speaker, ("", "!"), strict=True)
    ]


def facts_of(items: Items, said: Said, speaker: tuple[str, str]) -> Facts:
    facts: Facts = {}
    for item, option in sorted(said.items()):
        if option is not None:
            name = speaker[option is False] + items.name
            facts.setdefault(name, []).append(items.atom(item, option))
    return facts


def answered_in(result: "Result", items: Items) -> list[int]:
    """The items that a person has answered, if this is a result of `Model.ask`."""
    store, length = result.potentials.store, len(items.items[0]) if len(items) else 0
    names = [prefix + items.name for prefix in PERSON if prefix + items.name in store]
    found = (items.find(row[:length]) for name in names for row in store.rows(name))
    return [item for item in found if item is not None]


class Tasting:
    """LeaQI for items: a cheap heuristic answers them all, and a person checks it.

    The rules stand in for LeaQI's difference classifier: where they pull against the heuristic, an
    item is in doubt, and so it is asked about. Apple tasting adds questions about items drawn at
    random. Those *tastes* are a fair sample, and say how much the heuristic's answers should weigh.

    ``opinions`` are the heuristic's answers. ``boolean`` says that weights are log-odds.
    """

    def __init__(self, items: Items, opinions: Said, rules: Sequence[Rule], boolean: bool) -> None:
        self._items, self.opinions, self._boolean = items, opinions, boolean
        weights = [rule.weight for rule in rules if rule.weight]
        self._scale = 1.0 if boolean else median(weights or [1.0]) / _USUAL_ODDS
        self._options = max(2, len(items.atoms) / len(items))

    def taste(self, log: ItemLog, seed: int) -> int | None:
        """The next item, with the chance √((m + 1) / t) after t questions and m failed tastes."""
        generator = np.random.default_rng([seed, log.questions])
        mistakes = self._outcomes(log).count(False)
        chance = min(_MOST_TASTES, math.sqrt((mistakes + 1) / (log.questions + 1)))
        if generator.random() >= chance:
            return None
        unasked = sorted(self.opinions.keys() - log.said().keys())
        return unasked[generator.integers(len(unasked))] if unasked else None

    def weight(self, log: ItemLog) -> float:
        """It follows the log-odds on the heuristic's answer against any one other."""
        outcomes = self._outcomes(log)
        odds = (outcomes.count(True) + 2) / (outcomes.count(False) + 1) * (self._options - 1)
        return float(f"{self._scale * max(math.log(odds), _LEAST_WEIGHT):.3g}")

    def rules(self, log: ItemLog) -> list[Rule]:
        weight, end = f"frozen {self.weight(log)}: ", "" if self._boolean else " ^2"
        return rules_for(self._items.name, len(self._items.atoms[0]), HEURISTIC, weight, end)

    def _outcomes(self, log: ItemLog) -> list[bool]:
        said = log.said()
        tasted = (entry.item for entry in log.entries if entry.source == "tasted")
        known = (item for item in tasted if item in self.opinions and said[item] is not None)
        return [self.opinions[item] == said[item] for item in known]
