"""Expert processes: learn which tools to call for each input, and whose answer to believe.

After Philipp and Rettinger, "Reinforcement Learning for Multi-Step Expert Advice", AAMAS 2017.
"""

from typing import TYPE_CHECKING, Any

from psllite.experts.kernels import Kernel
from psllite.experts.learners.base import Learner
from psllite.experts.learners.baselines import (
    FixedPipeline,
    GlobalAverage,
    LocalAverage,
    MajorityVote,
)
from psllite.experts.learners.hedge import Hedge
from psllite.experts.process import Process, Step
from psllite.experts.running.calls import Response
from psllite.experts.running.episode import Episode, Proposal

if TYPE_CHECKING:
    from psllite.experts.learners.batch import BatchPSL

__all__ = [
    "BatchPSL",
    "Episode",
    "FixedPipeline",
    "GlobalAverage",
    "Hedge",
    "Kernel",
    "Learner",
    "LocalAverage",
    "MajorityVote",
    "Process",
    "Proposal",
    "Response",
    "Step",
]


def __getattr__(name: str) -> Any:
    # Only the batch learner needs the grounder and the solvers.
    if name == "BatchPSL":
        from psllite.experts.learners.batch import BatchPSL

        return BatchPSL
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
