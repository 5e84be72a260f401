"""Grounding and solving on a Dask cluster. Workers keep the rows, and the driver keeps the values.

Internal.
"""

from psllite.cluster.learning import learn
from psllite.cluster.result import infer

__all__ = ["infer", "learn"]
