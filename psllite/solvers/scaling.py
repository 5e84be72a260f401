"""Hard rows in very small units, brought to units in which the tolerance means something."""

from dataclasses import replace

import numpy as np

from psllite._util.arrays import Floats
from psllite.problem import Block, Problem, Start
from psllite.solvers.solution import Multipliers, Solution

_SMALL = 0.1  # A hard row whose coefficients are all smaller is scaled up.


def scales_of(problem: Problem) -> dict[int, Floats]:
    """For each block that needs it, a factor for every row, or one for them all."""
    found = {}
    for number, block in enumerate(problem.blocks):
        if not (block.hard and block.columns.size):
            continue
        largest = block.largest()
        if (small := (largest > 0) & (largest < _SMALL)).any():
            found[number] = 1 / np.where(small, largest, 1.0)
    return found


class Scaled:
    """The scaled ``problem``, and the way to it and back."""

    def __init__(self, original: Problem, scales: dict[int, Floats]) -> None:
        self._original, self._scales = original, scales
        blocks = list(original.blocks)
        for number, scale in scales.items():
            blocks[number] = _times(blocks[number], scale)
        self.problem = replace(original, blocks=tuple(blocks))

    def start(self, given: Start | None) -> Start | None:
        if given is None or given.multipliers is None:
            return given
        return Start(given.values, self._multiplied(given.multipliers, -1))

    def solution(self, scaled: Solution) -> Solution:
        stored, values = self._multiplied(scaled.multipliers.stored, 1), scaled.values
        hard = (block for block in self._original.blocks if block.hard)
        return replace(
            scaled,
            multipliers=Multipliers.of(self._original, stored, values),
            max_violation=max(float(block.distances(values).max(initial=0)) for block in hard),
        )

    def _multiplied(
        self, multipliers: tuple[Floats | None, ...], power: int
    ) -> tuple[Floats | None, ...]:
        return tuple(
            y * self._scales[number] ** power if y is not None and number in self._scales else y
            for number, y in enumerate(multipliers)
        )


def _times(block: Block, scale: Floats) -> Block:
    per_entry = scale if block.starts is None else np.repeat(scale, np.diff(block.starts))
    return replace(
        block, coefficients=block.coefficients * per_entry, constants=block.constants * scale
    )
