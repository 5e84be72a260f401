"""LINQS PSL's configs and data files, as rules, a store and options."""

from psllite.config.evaluation import Evaluation
from psllite.config.loading import ModelFiles, Setup, load
from psllite.config.options import Options

__all__ = ["Evaluation", "ModelFiles", "Options", "Setup", "load"]
