"""How a loss of the optimum changes with each ground rule's weight and constant."""

from psllite.learning.sensitivity.adjoint import Sensitivity
from psllite.learning.sensitivity.system import NotConvergedError

__all__ = ["NotConvergedError", "Sensitivity"]
