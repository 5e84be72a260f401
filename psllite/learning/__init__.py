"""Rule weights from truth."""

from psllite.learning.learners import Learned, learn
from psllite.learning.options import METHODS, Options

__all__ = ["METHODS", "Learned", "Options", "learn"]
