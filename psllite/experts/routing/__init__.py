"""Route questions between paid experts, from a log of what they answered and cost."""

from psllite.experts.routing.log import Question, read_log
from psllite.experts.routing.router import Prediction, Router, train

__all__ = ["Prediction", "Question", "Router", "read_log", "train"]
