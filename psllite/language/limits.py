"""Limits on rules and configs, far above real use. Past one, reading stops at once."""

from pathlib import Path

from psllite.errors import LimitError

RULE_TOKENS = 10_000
NESTING = 50
# Lower, so that the printed form of any rule, brackets and all, can be read again.
COEFFICIENT_NESTING = 40
RULE_FILE_BYTES = 10_000_000


def read_limited(path: Path, limit: int, what: str, encoding: str | None = None) -> str:
    """The text of a file, unless it has more than ``limit`` bytes."""
    from psllite.files.text import read_text

    if path.is_file() and path.stat().st_size > limit:
        raise LimitError(f"{path}: {what} may have at most {limit // 1_000_000} MB")
    return read_text(path, encoding=encoding)
