"""LINQS PSL's configs and data files, as rules, a store and options.

Only `load` and `Evaluation` are public.
"""

from psllite.config.evaluation import Evaluation
from psllite.config.loading import ModelFiles, Setup, load

__all__ = ["Evaluation", "ModelFiles", "Setup", "load"]
