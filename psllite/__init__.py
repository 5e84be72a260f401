"""Probabilistic Soft Logic for Python."""
