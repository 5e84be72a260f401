"""LINQS PSL's configs and data files, as rules, a store and options.

Only `load` and `Evaluation` are public.
"""

from psllite.config.loaded import load
from psllite.config.loading import ModelFiles, Setup
from psllite.evaluation import Evaluation

__all__ = ["Evaluation", "ModelFiles", "Setup", "load"]
