"""Plumbing that knows nothing of PSL."""
