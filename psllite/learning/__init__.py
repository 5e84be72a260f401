"""Rule weights from truth."""

from psllite.learning.learners import METHODS, Learned, learn
from psllite.learning.losses import LOSSES

__all__ = ["LOSSES", "METHODS", "Learned", "learn"]
