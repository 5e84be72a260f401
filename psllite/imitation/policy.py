"""Policies: from a word and the previous action to a tag."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from psllite.arrays import Floats, Indices
from psllite.errors import LimitError
from psllite.imitation import kernels
from psllite.imitation.features import BIAS, Inputs

Weights = NDArray[np.float32]

UNFORCED = np.empty(0, np.int64)


class States(NamedTuple):
    """What a policy met and chose on its way through some sentences.

    Actions are numbered from 0; the number after the last stands before a sentence's first word.
    """

    positions: Indices
    previous: Indices
    actions: Indices
    margins: Floats  # the best action's probability minus the second best's


class Policy(Protocol):
    def roll_out(self, inputs: Inputs, positions: Indices, forced: Indices = UNFORCED) -> States:
        """Tag whole sentences, going on with the best action, or with ``forced`` where >= 0."""

    def learn(self, inputs: Inputs, examples: Indices) -> None:
        """Train on rows of (position, previous action, label), in order."""

    def frozen(self, penalties: Floats | None = None) -> "Policy":
        """The policy to tag with, less a penalty on each action's log-probability."""


class LinearPolicy:
    """A softmax over hashed features, trained by AdaGrad, with averaged weights for tagging."""

    def __init__(self, weights: Weights, rate: float = 0.0) -> None:
        self.weights = weights
        self._rate = float(rate)
        self._size = 1 << (len(weights).bit_length() - 1)
        self._squares = np.zeros(weights.shape, np.float32)
        self._lag = np.zeros(weights.shape, np.float32)
        self._updates = 0

    @classmethod
    def untrained(cls, actions: int, dimensions: int, rate: float = 0.0) -> "LinearPolicy":
        # With many actions the table shrinks, to keep it within 32 MB.
        size = 1 << min(20, (2**23 // actions).bit_length() - 1)
        if dimensions >= size:
            raise LimitError(f"with {actions} labels, vectors may have {size - 1:,} dimensions")
        return cls(np.zeros((size + dimensions, actions), np.float32), rate)

    def roll_out(self, inputs: Inputs, positions: Indices, forced: Indices = UNFORCED) -> States:
        steps = len(positions)
        previous, actions = np.empty((2, steps), np.int64)
        margins = np.empty(steps)
        walk = (inputs.index, _packed(positions), steps, _packed(forced), len(forced))
        self._call("roll_out", inputs, *walk, previous, actions, margins)
        return States(positions, previous, actions, margins)

    def probabilities(self, inputs: Inputs, positions: Indices, previous: Indices) -> Floats:
        chances = np.empty((len(positions), self.weights.shape[1]))
        states = (_packed(positions), _packed(previous), len(positions))
        self._call("probabilities", inputs, *states, chances)
        return chances

    def learn(self, inputs: Inputs, examples: Indices) -> None:
        memory = (self._squares, self._lag, self._rate, self._updates)
        self._call("learn", inputs, _packed(examples), len(examples), *memory)
        self._updates += len(examples)

    def frozen(self, penalties: Floats | None = None) -> "LinearPolicy":
        mean = self._lag * np.float32(-1 / kernels.mass(max(1, self._updates)))
        mean += self.weights
        if penalties is not None:
            mean[BIAS & (self._size - 1)] -= penalties
        return LinearPolicy(mean)

    def _call(self, kernel: str, inputs: Inputs, *rest: Any) -> None:
        """Call a kernel with the arguments that they all begin with. Arrays must be contiguous."""
        actions, width = self.weights.shape[1], inputs.hashes.shape[1]
        room = (np.empty(width + inputs.paired, np.int64), np.empty(actions))
        words = (inputs.hashes, width, inputs.paired, inputs.vectors, inputs.vectors.shape[1])
        arguments = (self.weights, self._size, actions, *room, *words, *rest)
        getattr(kernels.LIBRARY.load(), kernel)(
            *[each.ctypes.data if type(each) is np.ndarray else each for each in arguments]
        )


def _packed(numbers: Indices) -> Indices:
    return np.ascontiguousarray(numbers, np.int64)
