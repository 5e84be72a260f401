"""The weights of a grounded program as one vector, and the way back to its rules."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.diagnostics import warn
from psllite.language import Program
from psllite.solvers import Problem

if TYPE_CHECKING:
    from psllite.grounding import Potentials

_DIGITS = 6
# A weight of 0 has no logarithm, so it starts at this share of a typical weight.
_NEARLY_ZERO = 0.03


class Weights:
    """Entry i is the shared weight of rule i. The weights of single constants follow.

    Learners move *offsets*: the logarithm of a shared weight over its given value, and of a
    constant's weight over its rule's shared one. So weights stay positive, and pulling the offsets
    to 0 shrinks a rule towards the model as written, and a constant towards its rule.
    """

    def __init__(self, potentials: Potentials) -> None:
        self._rules = rules = potentials.program.rules
        self._problem = potentials.problem
        self._keys = {index: keys for index, keys in potentials.weight_keys.items() if keys}
        self._first: dict[int, int] = {}
        given = [rule.weight or 0.0 for rule in rules]
        owners = list(range(len(rules)))
        for index, keys in self._keys.items():
            listed = dict(rules[index].weights)
            self._first[index] = len(given)
            given += [listed.get(key, given[index]) for key in keys]
            owners += [index] * len(keys)
        self.given = np.array(given, dtype=np.float64)
        self.rules = np.array(owners, dtype=np.int64)
        self.shared = np.arange(len(given)) < len(rules)
        self._entries = [
            np.array([origin.rule])
            if origin.keys is None
            else origin.keys + self._first.get(origin.rule, 0)
            for origin in potentials.origins
        ]
        self.rows = self.collect(np.ones(self._problem.rows))
        grounded = np.bincount(self.rules, self.rows, len(rules)) > 0
        asked = np.array([not (rule.hard or rule.frozen) for rule in rules], dtype=bool)
        for index in np.flatnonzero(asked & ~grounded).tolist():
            warn(
                "no-ground-rules",
                "this rule has no ground rules, so its weight is kept",
                rules[index].location,
            )
        self.learnable = (asked & grounded)[self.rules]

        used = self.given[(self.given > 0) & grounded[self.rules]]
        floor = _NEARLY_ZERO * np.median(used) if len(used) else 1.0
        positive = np.where(self.given > 0, self.given, floor)
        self._base = positive[self.rules]
        self.start = np.log(positive / self._base) * self.learnable

    def at(self, offsets: Floats) -> Floats:
        """The weights for these offsets."""
        total = offsets + np.where(self.shared, 0.0, offsets[self.rules])
        return np.where(self.learnable, self._base * np.exp(total), self.given)

    def to_offsets(self, gradient: Floats) -> Floats:
        """Turn a gradient in the weights' logarithms into one in the offsets."""
        of_rule = np.bincount(self.rules, gradient, len(gradient))
        return np.where(self.shared, of_rule, gradient) * self.learnable

    def collect(self, per_row: Floats) -> Floats:
        """Sum a number for each ground rule into one for each weight."""
        totals = np.zeros(len(self.given))
        start = 0
        for block, entries in zip(self._problem.blocks, self._entries, strict=True):
            part = per_row[start : start + len(block)]
            start += len(block)
            if not block.hard:
                totals += np.bincount(
                    entries, part if len(entries) == len(part) else [part.sum()], len(totals)
                )
        return totals

    def problem(self, weights: Floats) -> Problem:
        blocks = zip(self._problem.blocks, self._entries, strict=True)
        return Problem(
            self._problem.size,
            tuple(b if b.hard else replace(b, weights=weights[entries]) for b, entries in blocks),
        )

    def program(self, weights: Floats) -> Program:
        """The rules with these weights. A listed constant that the data lacks keeps its weight."""
        rounded = [
            float(new if new == old else f"{new:.{_DIGITS}g}")
            for new, old in zip(weights, self.given, strict=True)
        ]
        rules = list(self._rules)
        for index in np.flatnonzero(self.learnable & self.shared).tolist():
            listed = dict(rules[index].weights)
            for entry, key in enumerate(self._keys.get(index, ()), self._first.get(index, 0)):
                if key in listed or rounded[entry] != rounded[index]:
                    listed[key] = rounded[entry]
            rules[index] = replace(
                rules[index], weight=rounded[index], weights=tuple(sorted(listed.items()))
            )
        return Program(tuple(rules))
