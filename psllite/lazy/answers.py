"""What a result needs, whether or not its ground model is lazy."""

from typing import Any, TypeGuard

import numpy as np

from psllite._util.arrays import Floats, Ids
from psllite._util.progress import Progress, silent
from psllite.grounding import Potentials
from psllite.language import rule_label
from psllite.lazy.potentials import LazyPotentials
from psllite.solvers import Deadline, Solution, Start

_ZERO = 1e-6  # A lazy target that is no higher has not been pushed up.


def answer(
    potentials: Potentials,
    question: Any,
    start: Start | None = None,
    progress: Progress = silent,
    deadline: Deadline | None = None,
) -> tuple[Potentials, Solution]:
    """Put a question to any ground model. A lazy one comes back with the rows that it took."""
    if isinstance(potentials, LazyPotentials) and potentials.lazy.rules:
        from psllite.lazy.rounds import solve_lazily

        return solve_lazily(potentials, question, start, progress, deadline)
    return potentials, question.solve(potentials.problem, start, progress, deadline)


def returned(potentials: Potentials, key: str, values: Floats) -> tuple[Floats, Ids | None]:
    """The values and arguments of the targets that were listed or pushed up; None for all."""
    if not isinstance(potentials, LazyPotentials) or key not in potentials.lazy.targets:
        return values, None
    shown = (values > _ZERO) | (np.arange(len(values)) < potentials.lazy.targets[key])
    return values[shown], potentials.catalog.listings[key].target_atoms.ids.compress(shown, axis=1)


def is_streamed(potentials: Potentials) -> TypeGuard[LazyPotentials]:
    """Whether it lacks rows that exert a force. `lazy.recall` finds those."""
    return isinstance(potentials, LazyPotentials) and bool(potentials.lazy.streamed)


def omission(potentials: Potentials) -> str:
    """What to say wherever ground rules are listed or counted; nothing if all are held."""
    if not isinstance(potentials, LazyPotentials) or not potentials.lazy.rules:
        return ""
    rules = potentials.program.rules
    labels = ", ".join(rule_label(index, rules[index]) for index in sorted(potentials.lazy.rules))
    streamed = ", ".join(rule_label(i, rules[i]) for i in sorted(potentials.lazy.streamed))
    return (
        f"Grounded lazily: {labels}. Most ground rules that these values keep are left out. "
        "They exert no force, but could if a value changed."
    ) + bool(streamed) * (
        f" Streamed: {streamed}. Even the violated ground rules are too many to keep, so they are "
        "in costs and explanations, but in no list or count of ground rules."
    )
