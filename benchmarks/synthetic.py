"""Synthetic expert processes whose best policy is known."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from psllite.experts import Kernel, Learner, Process, Step
from psllite.experts.running.rewards import Reward

GOOD, POOR = 0.95, 0.3


class Item(NamedTuple):
    """``luck`` fixes each expert's errors, so that a run can be repeated."""

    x: float
    label: int
    luck: tuple[float, ...]
    shift: int = 0


def items(count: int, seed: int = 0, shift: int = 0) -> list[Item]:
    rng = np.random.default_rng(seed)
    return [
        Item(float(rng.uniform(0, 3)), int(rng.integers(10)), tuple(rng.random(6)), shift)
        for _ in range(count)
    ]


def answer(item: Item, expert: int, skill: float) -> int:
    return item.label if item.luck[expert] < skill else (item.label + 1 + expert) % 10


def regional(budget: int | None = 1, **options: Any) -> Process:
    """Each of three experts is good on a third of the inputs; ``shift`` moves them round."""

    def expert(number: int) -> Callable[[Item], int]:
        return lambda item: answer(
            item, number, GOOD if (int(item.x) + item.shift) % 3 == number else POOR
        )

    kernel = Kernel("x", lambda item: item.x, scale=0.2)
    experts = {name: expert(number) for number, name in enumerate("abc")}
    return Process([Step("guess", experts, budget=budget, kernels=[kernel])], **options)


def paired(budgets: Sequence[int | None] = (1, 1), carry: int = 1, **options: Any) -> Process:
    """``left`` and ``right`` each handle half of the inputs, and each suits only one reader.

    The second step has no kernel, so only a state's origin tells whom to ask. ``plain`` followed by
    ``steady`` is the best fixed pipeline, at 0.6.
    """

    def skill(first: str, second: str, item: Item) -> float:
        if (first, second) == ("plain", "steady"):
            return 0.6
        fits = ("left", "for left") if item.x < 1.5 else ("right", "for right")
        return GOOD if (first, second) == fits else 0.1

    def reader(number: int, name: str) -> Callable[[tuple[str, Item]], int]:
        return lambda state: answer(state[1], number, skill(state[0], name, state[1]))

    first = {name: lambda item, name=name: (name, item) for name in ("plain", "left", "right")}
    then = {name: reader(at, name) for at, name in enumerate(["steady", "for left", "for right"])}
    kernel = Kernel("x", lambda item: item.x, scale=0.2)
    steps = [
        Step("prepare", first, budget=budgets[0], carry=carry, kernels=[kernel]),
        Step("guess", then, budget=budgets[1]),
    ]
    return Process(steps, **options)


def reward_for(item: Item) -> Reward:
    """Only the last step is rewarded."""
    return lambda proposal: proposal.action == item.label if proposal.step == "guess" else None


def examples(some: Sequence[Item]) -> list[tuple[Item, Reward]]:
    return [(item, reward_for(item)) for item in some]


def accuracy(learner: Learner, some: Sequence[Item]) -> float:
    episodes = learner.run_many(some, explore=False)
    return np.mean([one.output == item.label for one, item in zip(episodes, some, strict=True)])
