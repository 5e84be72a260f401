"""The compiled loops of a linear softmax over hashed features.

``weights`` has a column for each action. Its rows are a hash table of ``size`` rows, a power of
two, and then blocks of one row for each dimension of the word vectors. ``room`` is the address of
space for one state's probabilities and active rows.
"""

import math

from psllite.compiled.library import Library
from psllite.compiled.source import F32, F64, I32, I64, f64_at, i64_at, prefetch, shift

# Keeps AdaGrad from taking a full step on a first gradient that is tiny.
_FLOOR = 1e-2
_NEGLIGIBLE = 1e-3


def mass(updates: int) -> float:
    """What the first updates count for in the mean. It favours late ones: a plain mean lags."""
    share = 1e-4 * updates
    return share * share * share * share * share


def _active(hashes: I32, width: int, paired: int, previous: int, size: int, rows: I64) -> int:
    """Put the table rows of one state in ``rows``, and return how many there are."""
    count = 0
    for slot in range(width):
        if hashes[slot] != 0:
            rows[count] = hashes[slot] & (size - 1)
            count += 1
    for slot in range(paired):
        rows[count] = (hashes[slot] + (previous + 1) * 2654435761) & (size - 1)
        count += 1
    return count


def _fetch(weights: F32, size: int, actions: int, hashes: I32, width: int) -> None:
    """Ask early for a word's rows: the table is larger than the cache."""
    for slot in range(width):
        row = shift(weights, (hashes[slot] & (size - 1)) * actions)
        prefetch(row)
        prefetch(shift(row, actions - 1))


def _softmax(
    weights: F32, actions: int, rows: I64, count: int,
    vector: F32, dimensions: int, dense: int, chances: F64,
) -> None:  # fmt: skip
    for action in range(actions):
        chances[action] = 0.0
    for slot in range(count):
        row = shift(weights, rows[slot] * actions)
        for action in range(actions):
            chances[action] += row[action]
    for action in range(actions if dimensions else 0):
        # Four sums at once, so that no addition waits for the one before it.
        cell, a, b, c, d = shift(weights, dense * actions + action), 0.0, 0.0, 0.0, 0.0
        for slot in range(0, dimensions - 3, 4):
            a += cell[slot * actions] * vector[slot]
            b += cell[(slot + 1) * actions] * vector[slot + 1]
            c += cell[(slot + 2) * actions] * vector[slot + 2]
            d += cell[(slot + 3) * actions] * vector[slot + 3]
        for slot in range(dimensions - dimensions % 4, dimensions):
            a += cell[slot * actions] * vector[slot]
        chances[action] += a + b + c + d
    top, total = chances[0], 0.0
    for action in range(actions):
        top = max(top, chances[action])
    for action in range(actions):
        chances[action] = math.exp(chances[action] - top)
        total += chances[action]
    for action in range(actions):
        chances[action] /= total


def roll_out(
    weights: F32, size: int, actions: int,
    hashes: I32, width: int, paired: int, vectors: F32, dimensions: int, blocks: I64,
    room: int, index: I64, forced: I64, positions: I64, previous: I64, best: I64, margins: F64,
    steps: int, is_forced: int,
) -> None:  # fmt: skip
    """Tag greedily, and fill in each state's previous action, best action and margin."""
    chances, rows = f64_at(room), shift(i64_at(room), actions)
    last = actions
    for step in range(steps):
        word = positions[step]
        coming = shift(hashes, positions[min(step + 1, steps - 1)] * width)
        _fetch(weights, size, actions, coming, width)
        previous[step] = last if index[word] else actions
        count = _active(shift(hashes, word * width), width, paired, previous[step], size, rows)
        vector, dense = shift(vectors, word * dimensions), size + blocks[word] * dimensions
        _softmax(weights, actions, rows, count, vector, dimensions, dense, chances)
        top, runner_up = 0, 0.0
        for action in range(1, actions):
            if chances[action] > chances[top]:
                top, runner_up = action, chances[top]
            else:
                runner_up = max(runner_up, chances[action])
        best[step], margins[step] = top, chances[top] - runner_up
        last = forced[step] if is_forced and forced[step] >= 0 else top


def probabilities(
    weights: F32, size: int, actions: int,
    hashes: I32, width: int, paired: int, vectors: F32, dimensions: int, blocks: I64,
    room: int, positions: I64, previous: I64, out: F64, steps: int,
) -> None:  # fmt: skip
    chances, rows = f64_at(room), shift(i64_at(room), actions)
    for step in range(steps):
        word = positions[step]
        count = _active(shift(hashes, word * width), width, paired, previous[step], size, rows)
        vector, dense = shift(vectors, word * dimensions), size + blocks[word] * dimensions
        _softmax(weights, actions, rows, count, vector, dimensions, dense, chances)
        for action in range(actions):
            out[step * actions + action] = chances[action]


def learn(
    weights: F32, size: int, actions: int,
    hashes: I32, width: int, paired: int, vectors: F32, dimensions: int, blocks: I64,
    room: int, examples: I64, squares: F32, lag: F32, steps: int, rate: float, updates: int,
) -> None:  # fmt: skip
    """One AdaGrad step on the cross-entropy of each example: (position, previous, label).

    ``lag`` sums each change times the `mass` of the updates before it, so that
    ``weights - lag / mass(updates)`` is a weighted mean of the weights after every update.
    """
    errors, rows = f64_at(room), shift(i64_at(room), actions)
    for step in range(steps):
        word, previous, label = examples[3 * step], examples[3 * step + 1], examples[3 * step + 2]
        coming = shift(hashes, examples[3 * min(step + 1, steps - 1)] * width)
        _fetch(weights, size, actions, coming, width)
        count = _active(shift(hashes, word * width), width, paired, previous, size, rows)
        vector, dense = shift(vectors, word * dimensions), size + blocks[word] * dimensions
        _softmax(weights, actions, rows, count, vector, dimensions, dense, errors)
        errors[label] -= 1.0
        past = mass(updates + step)
        for action in range(actions):
            if abs(errors[action]) < _NEGLIGIBLE:
                continue
            for slot in range(count + dimensions):
                cell = (rows[slot] if slot < count else dense + slot - count) * actions + action
                slope = errors[action] * (1.0 if slot < count else vector[slot - count])
                squares[cell] += slope * slope
                change = -rate * slope / math.sqrt(squares[cell] + _FLOOR)
                weights[cell] += change
                lag[cell] += change * past


LIBRARY = Library("taggers", [roll_out, probabilities, learn])
