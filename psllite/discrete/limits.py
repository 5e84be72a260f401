"""Dividing the limits of time and of memory among stages, and among threads."""

import math
import sys
import threading
from collections.abc import Callable
from typing import Self

from psllite.errors import LimitError
from psllite.problem import Deadline, Problem

_GRACE_SECONDS = 0.5  # to wait for a thread's last answer
# Bytes for each row, each entry and each target, by the peaks that were measured. HiGHS and
# elimination take more, if there is room.
SEARCH, GRAPH, SAMPLER = (300, 150, 0), (200, 200, 200), (400, 400, 1000)
_ALWAYS_SPARE = 2.0**24  # a small model always has room


def share_of(deadline: Deadline, fraction: float, least: float = 1e-6) -> Deadline:
    """After that fraction of the time that is left, or after ``least`` seconds if that is more."""
    left = deadline.left
    return deadline if left == math.inf else Deadline(max(fraction * left, least))


class Background(Deadline):
    """Work on a thread of its own, and its deadline, which passes when its ``with`` block ends."""

    def __init__(self, work: Callable[[Deadline], None], seconds: float, delay: float = 0) -> None:
        super().__init__(None if seconds == math.inf else max(seconds, 1e-6))
        self._stopped = threading.Event()
        self._error: Exception | None = None
        self._thread = threading.Thread(
            target=self._run, args=(work, delay), name="psllite", daemon=True
        )
        self._thread.start()

    def _run(self, work: Callable[[Deadline], None], delay: float) -> None:
        try:
            if not self._stopped.wait(delay):
                work(self)
        except Exception as error:
            self._error = error

    def is_done(self, patience: float = 0) -> bool:
        """Waits so many seconds for it. Raises what the work raised."""
        self._thread.join(patience)
        if self._error:
            raise self._error
        return not self._thread.is_alive()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._end = 0.0
        self._stopped.set()
        self._thread.join(_GRACE_SECONDS)
        # Numba swallows the warnings of all threads while it compiles, and unfinished work would
        # be begun again by every run.
        if error is None and "psllite.compiled.compiler" in sys.modules:
            self._thread.join()


def room_beside(rates: tuple[int, int, int], problem: Problem) -> float:
    """The bytes that a method leaves. Refuses a problem for which it would not fit."""
    needed = rates[0] * problem.rows + rates[1] * problem.entries + rates[2] * problem.size
    if needed > max(problem.spare, _ALWAYS_SPARE):
        need = f"about {needed / 1e6:,.0f} MB for {problem.rows:,} ground rules"
        raise too_large(f"this needs {need} and {problem.size:,} targets", problem.spare)
    return max(problem.spare - needed, _ALWAYS_SPARE)


def too_large(need: str, memory: float) -> LimitError:
    return LimitError(
        f"{need}, and the memory limit leaves {max(memory, 0) / 1e6:,.0f} MB: ground fewer rules, "
        "or raise the limit (--memory-limit, memory_limit=)"
    )
