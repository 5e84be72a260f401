"""How long work says where it is."""

from collections.abc import Callable

Progress = Callable[[str, float, float | None], None]
"""Called as ``progress(what, done, total)``; ``total`` is None where it is not known."""


def silent(what: str, done: float, total: float | None) -> None:
    """Report nothing."""
