"""The most probable tags that are valid in the scheme."""

import numpy as np

from psllite._util.arrays import Indices, Mask
from psllite.imitation.tagger.features import Inputs
from psllite.imitation.tagger.policy import Classifier

# Finite, so that there is a best path even where the labels or the answers allow no valid one.
_INVALID = -1e4
_LEAST_CHANCE = 1e-30
_BEAM = 8.0  # in log-probability


def best_actions(
    policy: Classifier,
    inputs: Inputs,
    transitions: Mask,
    allowed: Mask | None = None,
    firsts: Indices | None = None,
) -> Indices:
    """Viterbi's algorithm with a beam, on all sentences at once, or those with these ``firsts``.

    ``transitions[a, b]`` says that b may follow a; its last row and column are a sentence's ends.
    ``allowed[position, action]`` narrows the choice at each word.
    """
    words, actions = len(inputs.index), len(transitions) - 1
    steps = np.where(transitions, 0, _INVALID)
    goes_on = np.append(inputs.index[1:] > 0, False)
    came_from, best = np.zeros((words, actions), np.int16), np.zeros(words, np.int64)
    positions = np.flatnonzero(inputs.index == 0) if firsts is None else firsts
    paths, previous = np.arange(len(positions)), np.full(len(positions), actions)
    scores, visited = np.zeros(len(positions)), []
    while len(positions):
        chances = policy.probabilities(inputs, positions[paths], previous)
        longer = scores[:, None] + np.log(chances + _LEAST_CHANCE) + steps[previous, :-1]
        firsts = np.flatnonzero(np.diff(paths, prepend=-1))
        totals = np.maximum.reduceat(longer, firsts)
        sources = np.where(longer == totals[paths], previous[:, None], actions)
        came_from[positions] = np.minimum.reduceat(sources, firsts)
        going = goes_on[positions]
        totals[~going] += steps[:-1, -1]
        if allowed is not None:
            totals += _INVALID * ~allowed[positions]
            # One word ahead, or the beam could drop the only way to an answered word.
            totals[going] += _INVALID * ~(allowed[positions[going] + 1] @ transitions[:-1, :-1].T)
        best[positions] = totals.argmax(axis=1)
        positions, totals = positions[going] + 1, totals[going]
        paths, previous = np.nonzero(totals >= totals.max(axis=1, keepdims=True) - _BEAM)
        scores, previous = totals[paths, previous], np.ascontiguousarray(previous)
        visited.append(positions)
    for positions in reversed(visited):
        best[positions - 1] = came_from[positions, best[positions]]
    return best
