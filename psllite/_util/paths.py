"""Paths as users give them."""

import os
from pathlib import Path

from psllite._util.spelling import did_you_mean
from psllite.errors import OptionError


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"expected the path of a file, not {type(path).__name__}")
    return Path(path)


def similar_file(path: Path) -> str:
    """The end of a message about a missing file: the one beside it that may be meant."""
    try:
        return did_you_mean(path.name[:200], (other.name for other in path.parent.iterdir()))
    except (OSError, ValueError):
        return ""
