"""The three kinds of data of a predicate."""

import enum

__all__ = ["Partition"]


class Partition(enum.Enum):
    OBSERVATIONS = "observations"
    TARGETS = "targets"
    TRUTH = "truth"
