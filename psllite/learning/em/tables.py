"""A conditional weight table as arrays, and its M-step: count, smooth and normalise."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from itertools import product

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite.grounding import Potentials
from psllite.language import Constant, Rule

Key = tuple[str, ...]
# A table lists every outcome for every condition, unless that is far more than the data holds.
_FEW_ENTRIES = 100_000
_MOST_UNSEEN = 4
_LEAST_STRENGTH = 1e-9


def learnable(rule: Rule) -> bool:
    return rule.given is not None and not rule.frozen


class ConditionalTable:
    """``keys`` has those of the rule's ground rules, and then the outcomes that they lack.

    The *classes* are the variables of the condition that stand in an open atom, as T does in
    ``[A | W, T]: Says(W, I, A) -> !Label(I, T)``.
    """

    def __init__(self, potentials: Potentials, index: int) -> None:
        self.index, self.rule = index, potentials.program.rules[index]
        cut = len(self.rule.per) - len(self.rule.given or ())
        self.keys = _completed(potentials.weight_keys[index], potentials.listed_weights(index), cut)
        opened = {
            argument.name
            for atom in self.rule.atoms()
            for argument in atom.arguments
            if atom.key in potentials.columns and not isinstance(argument, Constant)
        }
        classes = [at for at, name in enumerate(self.rule.per) if at >= cut and name in opened]
        self._outcomes = [key[:cut] for key in self.keys]
        self._classes = [tuple(key[at] for at in classes) for key in self.keys]
        self._conditions = _numbered(key[cut:] for key in self.keys)
        self._pools = None
        if cut + len(classes) < len(self.rule.per):
            self._pools = _numbered(zip(self._outcomes, self._classes, strict=True))

    def agreement(self) -> Mask:
        """The entries whose outcome names their class: the diagonal of a confusion matrix."""
        return np.array([a == b for a, b in zip(self._outcomes, self._classes, strict=True)])

    def unchosen(self) -> dict[Key, Mask]:
        """If every outcome names a class: the classes that none names, with their entries."""
        outcomes, classes = set(self._outcomes), set(self._classes)
        missing = sorted(classes - outcomes) if outcomes <= classes else []
        return {name: np.array([each == name for each in self._classes]) for name in missing}

    def prior(self, counts: Floats) -> Floats:
        """What an entry is shrunk towards: its class's outcomes, over all other conditions.

        So a worker with few answers is taken for an average one. With nothing to pool, it is even.
        """
        if self._pools is None:
            return self._normalised(np.ones(len(counts)))
        pooled = np.bincount(self._pools, counts).astype(np.float64)
        return self._normalised(pooled[self._pools] + 1)

    def estimate(self, counts: Floats, prior: Floats, strength: float) -> tuple[Floats, float]:
        """The weights -log p, and the penalty strength·KL(prior ‖ p) that smoothing stands for."""
        smoothed = np.maximum(counts, 0) + max(strength, _LEAST_STRENGTH) * prior
        weights = np.abs(np.log(self._normalised(smoothed)))
        return weights, strength * float(prior @ (np.log(prior) + weights))

    def _normalised(self, amounts: Floats) -> Floats:
        return amounts / np.bincount(self._conditions, amounts)[self._conditions]


def _completed(seen: Sequence[Key], listed: Iterable[Key], cut: int) -> list[Key]:
    conditions = dict.fromkeys(key[cut:] for key in seen)
    keys = dict.fromkeys([*seen, *(key for key in listed if key[cut:] in conditions)])
    outcomes = dict.fromkeys(key[:cut] for key in keys)
    if len(outcomes) * len(conditions) <= max(_FEW_ENTRIES, _MOST_UNSEEN * len(keys)):
        keys |= dict.fromkeys(outcome + given for outcome, given in product(outcomes, conditions))
    return list(keys)


def _numbered(items: Iterable[Hashable]) -> Indices:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], np.int64)
