"""HiGHS, by `scipy.optimize.milp`, in a process of its own.

A call of ``milp`` is deaf to Ctrl-C, and can run far past its time limit. A process can be ended.
One that has answered is kept for the next call.
"""

from __future__ import annotations

import atexit
import math
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from psllite._util.arrays import Floats
from psllite.errors import PSLError
from psllite.solvers import Deadline

_POLL_SECONDS = 0.1
_OPTIMAL, _LIMIT, _INFEASIBLE = range(3)


class Answer(NamedTuple):
    """The best ``values`` of the atoms, if any. The ``bound`` is infinite if there can be none."""

    values: Floats | None
    bound: float
    proved: bool = False
    nodes: int = 0


class _Worker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("highs_worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
        )
        self._replies: SimpleQueue[Any] = SimpleQueue()
        self.ready = False
        threading.Thread(target=self._listen, name="psllite", daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def _listen(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as replies, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._replies.put(pickle.load(replies))
        self._replies.put("its process ended, perhaps for lack of memory")

    def send(self, request: dict[str, Any]) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):  # the listener says so
            pickle.dump(request, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()

    def receive(self, deadline: Deadline, waiting: Callable[[], None]) -> Any:
        while True:
            with suppress(Empty):
                reply = self._replies.get(timeout=min(deadline.left, _POLL_SECONDS))
                if isinstance(reply, str):
                    raise PSLError(f"HiGHS failed: {reply}")
                return reply
            if deadline.passed:
                raise TimeoutError
            waiting()

    def end(self) -> None:
        self._process.kill()
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.close()
        self._process.wait()


_idle: list[_Worker] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def _end_idle() -> None:
    while _idle:
        _idle.pop().end()


def prepare() -> None:
    """Let a process start while other work goes on."""
    if not _idle:
        _idle.append(_Worker())


def _worker() -> _Worker:
    with suppress(IndexError):
        while not (worker := _idle.pop()).alive:
            worker.end()
        return worker
    return _Worker()


def solve(
    program: dict[str, Any],
    options: dict[str, Any],
    share: Deadline,
    deadline: Deadline,
    waiting: Callable[[], None],
) -> Answer:
    """HiGHS is asked to stop within its ``share`` of the time, and made to at the ``deadline``."""
    sizes = np.abs(program["costs"][:-1])
    typical = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    # HiGHS's tolerances are absolute. A power of 2 changes no digits.
    unit = 1.0 if 0.1 <= typical <= 1e6 else 2.0 ** math.floor(math.log2(typical))
    worker, free = _worker(), False
    try:
        if not worker.ready:
            free = True
            worker.receive(deadline, waiting)
            worker.ready = True
        # Its answer is lost if it is late, and it looks at the clock seldom.
        seconds = min(share.left, 0.9 * deadline.left - 0.05)
        free = seconds <= 0
        if free:
            raise TimeoutError
        options = options | {"time_limit": seconds}
        worker.send(program | {"costs": program["costs"] / unit, "options": options})
        reply = worker.receive(deadline, waiting)
        free = True
    except TimeoutError:
        return Answer(None, -math.inf)
    except PSLError:
        free = False
        raise
    finally:
        if free:
            _idle.append(worker)
        else:
            worker.end()
    return _answer(reply, unit, limited="node_limit" in options)


def _answer(reply: dict[str, Any], unit: float, limited: bool) -> Answer:
    status, bound = reply["status"], reply["mip_dual_bound"]
    if status == _INFEASIBLE and "infeasible" in reply["message"].lower():
        return Answer(None, math.inf, True)
    if status not in (_OPTIMAL, _LIMIT) and not limited:  # SciPy has no status for that limit
        raise PSLError(f"HiGHS failed: {reply['message']}")
    if bound is None:
        bound = reply["fun"] if status == _OPTIMAL else -math.inf
    return Answer(reply["x"], bound * unit, status == _OPTIMAL, reply["mip_node_count"] or 0)
