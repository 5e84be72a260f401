"""Synthetic processes whose best policy is known."""

from typing import NamedTuple

import numpy as np

from psllite.experts import Kernel, Process, Step

GOOD, POOR = 0.95, 0.3


class Item(NamedTuple):
    """``luck`` fixes each expert's errors, so that a run can be repeated."""

    x: float
    label: int
    luck: tuple[float, ...]
    shift: int = 0


def items(count, seed=0, shift=0):
    rng = np.random.default_rng(seed)
    return [
        Item(float(rng.uniform(0, 3)), int(rng.integers(10)), tuple(rng.random(6)), shift)
        for _ in range(count)
    ]


def answer(item, expert, skill):
    return item.label if item.luck[expert] < skill else (item.label + 1 + expert) % 10


def regional(budget=1, **options):
    """Each of three experts is good on a third of the inputs; ``shift`` moves them round."""

    def expert(number):
        return lambda item: answer(
            item, number, GOOD if (int(item.x) + item.shift) % 3 == number else POOR
        )

    kernel = Kernel("x", lambda item: item.x, scale=0.2)
    experts = {name: expert(number) for number, name in enumerate("abc")}
    return Process([Step("guess", experts, budget=budget, kernels=[kernel])], **options)


def paired(budgets=(1, 1), carry=1, **options):
    """``left`` and ``right`` each handle half of the inputs, and each suits only one reader.

    The second step has no kernel, so only a state's origin tells whom to ask. ``plain`` followed by
    ``steady`` is the best fixed pipeline, at 0.6.
    """

    def skill(first, second, item):
        if (first, second) == ("plain", "steady"):
            return 0.6
        fits = ("left", "for left") if item.x < 1.5 else ("right", "for right")
        return GOOD if (first, second) == fits else 0.1

    def reader(number, name):
        return lambda state: answer(state[1], number, skill(state[0], name, state[1]))

    first = {name: lambda item, name=name: (name, item) for name in ("plain", "left", "right")}
    then = {name: reader(at, name) for at, name in enumerate(["steady", "for left", "for right"])}
    kernel = Kernel("x", lambda item: item.x, scale=0.2)
    steps = [
        Step("prepare", first, budget=budgets[0], carry=carry, kernels=[kernel]),
        Step("guess", then, budget=budgets[1]),
    ]
    return Process(steps, **options)


def reward_for(item):
    """Only the last step is rewarded."""
    return lambda proposal: proposal.action == item.label if proposal.step == "guess" else None


def examples(some):
    return [(item, reward_for(item)) for item in some]


def accuracy(learner, some):
    episodes = learner.run_many(some, explore=False)
    return np.mean([one.output == item.label for one, item in zip(episodes, some, strict=True)])
