"""Loops: compiled once by numba, cached as machine code, and run on a pool of threads."""

from psllite.compiled.threads import thread_count

__all__ = ["thread_count"]
