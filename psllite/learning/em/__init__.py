"""Expectation-maximisation for conditional weight tables, under the Boolean reading."""

from psllite.learning.em.loop import fit, prepare

__all__ = ["fit", "prepare"]
