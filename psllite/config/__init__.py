"""LINQS PSL's configs and data files, as rules, a store and options.

Only `load` is public.
"""

from psllite.config.loading import ModelFiles, Setup
from psllite.config.phases import load

__all__ = ["ModelFiles", "Setup", "load"]
