"""The Boolean reading: plain arrays in; the best 0/1 values, or probabilities, out.

A state that keeps the hard rows has a probability proportional to exp(−Σ weight·d^exponent).

Internal.
"""

from psllite.discrete.decision import DecideOptions, find_boolean_conflict, nearest
from psllite.discrete.expectation import Expectation
from psllite.discrete.probabilities import MarginalOptions, MarginalSolution, draw_samples
from psllite.discrete.search import BooleanSolution

__all__ = [
    "BooleanSolution",
    "DecideOptions",
    "Expectation",
    "MarginalOptions",
    "MarginalSolution",
    "draw_samples",
    "find_boolean_conflict",
    "nearest",
]
