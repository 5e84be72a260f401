"""Scoring inferred values against truth."""

from psllite.evaluation.evaluators import Evaluation

__all__ = ["Evaluation"]
