"""A memory limit as the user writes it, and the default that this machine allows."""

import os
import re
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath

from psllite.errors import OptionError

_SHARE = 0.8
_UNKNOWN_MEMORY = 16 * 10**9
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def limit_in_bytes(limit: float | str | None) -> float:
    """Read a number of bytes or a size such as ``"4GB"``. None is 80% of this machine's memory."""
    if limit is None:
        return _SHARE * _machine_memory(int(time.monotonic()))
    size = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d+)?|inf)\s*([kmgt]?)(i?)b?\s*", str(limit).lower())
    if size is None or not float(size[1]) > 0:
        raise OptionError(f"the memory limit must be a size such as 500MB or 4GB, not {limit!r}")
    return float(size[1]) * (1024 if size[3] else 1000) ** _POWERS[size[2]]


@lru_cache(maxsize=1)
def _machine_memory(second: int) -> int:
    """Read at most once a ``second``: a container's limit may change, and small calls are many."""
    sizes = []
    with suppress(AttributeError, ValueError, OSError):  # Windows has no sysconf
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    groups = ""
    with suppress(OSError):
        groups = _read("/proc/self/cgroup")
    for path in _control_group_limits(groups):
        with suppress(ValueError, OSError):  # a group with no limit has no file, or "max" in it
            sizes.append(int(_read(path)))
    return min(sizes, default=_UNKNOWN_MEMORY)


def _read(path: str) -> str:
    return os.fsdecode(Path(path).read_bytes())


def _control_group_limits(groups: str) -> list[str]:
    """The files that may limit a process: its own group's, and those of every group above it.

    A container often sees its own group as the root, whatever name the process has for it.
    """
    root, files = PurePosixPath("/sys/fs/cgroup"), []
    for line in groups.splitlines() or ["0::/"]:
        _, controllers, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:  # version 2
                files.append(root / folder / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(root / "memory" / folder / "memory.limit_in_bytes")
    return list(map(str, files))
