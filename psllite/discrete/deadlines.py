"""Dividing a time limit among stages."""

import math

from psllite.solvers import Deadline


def share_of(deadline: Deadline, fraction: float, least: float = 1e-6) -> Deadline:
    """After that fraction of the time that is left, or after ``least`` seconds if that is more."""
    left = deadline.left
    return deadline if left == math.inf else Deadline(max(fraction * left, least))
