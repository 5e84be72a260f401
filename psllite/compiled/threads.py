"""A small pool of threads for calls that release the GIL."""

import os
import threading
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

from psllite.compiled.library import address
from psllite.errors import OptionError


def thread_count() -> int:
    """PSLLITE_THREADS if it is set, or else the number of cores that this process may use."""
    if chosen := os.environ.get("PSLLITE_THREADS", "").strip():
        if not (chosen.isdecimal() and int(chosen) > 0):
            raise OptionError(f"PSLLITE_THREADS must be a positive whole number, not {chosen!r}")
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


_T = TypeVar("_T")
_Job = tuple[Callable[[int], None], Iterator[int], SimpleQueue[BaseException | None]]
_jobs: SimpleQueue[_Job] = SimpleQueue()
_workers: list[threading.Thread] = []


def _help(job: _Job) -> None:
    task, numbers, finished = job
    for number in numbers:
        try:
            task(number)
        except Exception as error:
            finished.put(error)
        else:
            finished.put(None)


def _work(jobs: SimpleQueue[_Job]) -> None:
    while True:
        _help(jobs.get())


def _forget_workers() -> None:
    global _jobs
    _jobs = SimpleQueue()
    _workers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)


def run_all(task: Callable[[int], None], count: int, threads: int) -> None:
    """Call ``task(0)`` to ``task(count - 1)``, on this thread and up to ``threads - 1`` others.

    Ctrl-C does not wait for the others, so ``task`` must hold on to all the memory that it uses.
    """
    helpers = min(threads, count) - 1
    while len(_workers) < helpers:
        worker = threading.Thread(target=_work, args=(_jobs,), name="psllite", daemon=True)
        worker.start()
        _workers.append(worker)
    job: _Job = (task, iter(range(count)), SimpleQueue())
    for _ in range(helpers):
        _jobs.put(job)
    _help(job)
    for _ in range(count):
        if error := job[2].get():
            raise error


def run_parts(loop: Callable[..., None], parts: int, threads: int, *arguments: Any) -> None:
    """Run a loop whose last two arguments say which part of the work to do, of how many.

    An array, or an object with an address ``at``, is passed as its address.
    """
    plain = [
        address(each) if isinstance(each, np.ndarray) else getattr(each, "at", each)
        for each in arguments
    ]
    if parts == 1:
        loop(*plain, 0, 1)
        return

    def task(part: int, kept_alive: object = arguments) -> None:
        loop(*plain, part, parts)

    run_all(task, parts, threads)


def interruptibly(call: Callable[..., _T], *arguments: Any, **options: Any) -> _T:
    """Make a long call that releases the GIL on another thread, so that Ctrl-C need not wait."""
    from concurrent.futures import Future

    outcome: Future[_T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call(*arguments, **options))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, name="psllite", daemon=True).start()
    return outcome.result()
