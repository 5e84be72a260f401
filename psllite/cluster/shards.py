"""The driver's side: a model's shards on the workers, as one row source."""

from __future__ import annotations

import asyncio
import itertools
import threading
import time
import uuid
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.diagnostics import warn
from psllite._util.progress import Progress
from psllite.cluster import connection
from psllite.cluster.connection import POLL, ClusterError, ask, connect, version_probe, workers_of
from psllite.cluster.worker import Job, Message, ShardActor, ShardSummary
from psllite.errors import LimitError, PSLError
from psllite.problem import Deadline, Problem, Start
from psllite.solvers import Solution, SolverOptions
from psllite.solvers.solution import Multipliers
from psllite.solvers.sources import Outline, Pass, Sums

_T = TypeVar("_T")
_MANY_ROWS = 10**6
_MOST_LOSSES = 2  # of one shard
_REPLACEMENT_SECONDS = 5.0
_POLLS_A_PING = 20


class LostError(ClusterError):
    """A worker went away with its shard."""


class _Place(NamedTuple):
    worker: str
    future: Any
    actor: Any


class Shards:
    """One for each worker that there is at first. They are freed by `close`, or with this."""

    def __init__(self, cluster: object, job: Job, progress: Progress) -> None:
        closing = ExitStack()
        self.close = weakref.finalize(self, _close, closing)
        self._progress, self._losses = progress, Counter[int]()
        self._places: dict[int, _Place] = {}
        self._futures: list[Any] = []
        self._grounded: dict[int, ShardSummary] = {}
        try:
            self._client = connect(cluster, closing)
            closing.callback(_release, self._client, self._futures)
            self.count = len(workers_of(self._client))
        except BaseException:
            self.close()
            raise
        self._job, self.outline = job, Outline()
        self.solved = False
        """Whether every shard has the multipliers of the last solve."""

    @property
    def summaries(self) -> list[ShardSummary]:
        return [self._grounded[number] for number in range(self.count)]

    def surviving(self, work: Callable[[], _T]) -> _T:
        """Ground, and do the work. If a worker is lost, ground its shard anew and start over.

        The shards stay the same, and so does every bit of the answer.
        """
        while True:
            try:
                self._ground()
                return work()
            except LostError:
                self.solved = False
                self._forget_lost()

    def _forget_lost(self) -> None:
        lost = {n: place for n, place in self._places.items() if place.future.status != "finished"}
        for number, place in lost.items():
            self._losses[number] += 1
            if self._losses[number] > _MOST_LOSSES:
                raise ClusterError(
                    f"{self._losses[number]} workers were lost with the same shard, last "
                    f"{place.worker}. They most likely ran out of memory: add workers, or give "
                    "each more; Dask's log has the cause"
                )
            _release(self._client, [place.future])
            del self._places[number]
            self._grounded.pop(number, None)
        for worker in sorted({place.worker for place in lost.values()}):
            warn("worker-lost", f"the worker {worker} was lost, so its shard is grounded again")

    def _ground(self) -> None:
        if homeless := [number for number in range(self.count) if number not in self._places]:
            workers = workers_of(self._client, self.count, _REPLACEMENT_SECONDS)
            for number in homeless:
                load = Counter(place.worker for place in self._places.values())
                self._place(number, min(workers, key=load.__getitem__))
        load = Counter(place.worker for place in self._places.values())
        calls = {
            number: self._send(number, "ground", self._job, number, self.count, load[place.worker])
            for number, place in self._places.items()
            if number not in self._grounded
        }
        for number, call in calls.items():
            self._grounded[number] = self._receive(number, call, self._show_grounding)

    def _show_grounding(self) -> None:
        self._progress(f"grounding on {self.count} workers", len(self._grounded), self.count)

    def _place(self, number: int, worker: str) -> None:
        from distributed import Actor

        probe = version_probe()
        future = self._run_on(number, worker, probe)
        with connection.scheduler_of(self._client):
            theirs = future.result(connection.SILENCE)
        if theirs != (ours := probe()):
            raise ClusterError(
                f"the worker {worker} has {theirs}, and this process has {ours}; install the same "
                "on both"
            )
        future = self._run_on(number, worker, ShardActor, actor=True)
        with self._client.as_current():
            self._places[number] = _Place(worker, future, Actor(ShardActor, worker, future.key))

    def _run_on(self, number: int, worker: str, function: Callable[[], Any], **options: Any) -> Any:
        """A finished future."""
        key = f"psllite-{uuid.uuid4().hex}"
        future = self._client.submit(function, key=key, workers=[worker], **options)
        self._futures.append(future)
        while not future.done():
            self._show_grounding()
            time.sleep(POLL / 5)
            if worker not in workers_of(self._client):
                break
        if future.status == "error":
            future.result()
        if future.status != "finished":
            self._places[number] = _Place(worker, future, None)
            raise LostError(f"the worker {worker} was lost")
        return future

    def _send(self, number: int, name: str, *arguments: Any) -> Any:
        self._check()
        return self._places[number].actor.call(Message((name, arguments)))

    def _check(self) -> None:
        """The scheduler tells the client at once when a worker goes."""
        for place in self._places.values():
            if place.future.status != "finished" or self._client.status != "running":
                ask(self._client, "ncores")
                raise LostError(f"the worker {place.worker} was lost, with its ground rules")

    def _receive(self, number: int, call: Any, waiting: Callable[[], None] = lambda: None) -> Any:
        worker = self._places[number].worker
        for polls in itertools.count(1):
            try:
                answer = call.result(POLL).content
                break
            except Exception as error:
                self._check()
                if not isinstance(error, TimeoutError):
                    self._await_news(error, worker)
            if polls % _POLLS_A_PING == 0:  # A frozen scheduler closes no connection.
                ask(self._client, "ncores")
            waiting()
        if isinstance(answer, PSLError):
            if answer._code == "limit-error":
                message = f"on the worker {worker}, with 1 of {self.count} shards, "
                raise type(answer)(message + answer.diagnostic.message, answer.location)
            raise answer
        return answer

    def _await_news(self, error: Exception, worker: str) -> None:
        """A call can fail before the scheduler knows why."""
        may_be_a_loss = isinstance(error, OSError | RuntimeError | KeyError)
        if not may_be_a_loss and self._client.status == "running":
            raise error
        end = time.monotonic() + _REPLACEMENT_SECONDS
        while time.monotonic() < end:
            time.sleep(POLL)
            self._check()
        raise ClusterError(f"a call to the worker {worker} failed: {error!r}") from error

    def each(self, name: str, *arguments: Any) -> list[Any]:
        """Every shard's answer to one call, in their order."""
        return self._gather(name, [arguments] * self.count)

    def _gather(self, name: str, arguments: Iterable[Sequence[Any]]) -> list[Any]:
        calls = [self._send(number, name, *own) for number, own in enumerate(arguments)]
        return [self._receive(number, call) for number, call in enumerate(calls)]

    def sweep(self, request: Pass) -> Sums:
        """Each shard gets, and answers for, only the atoms that its rows have."""
        masks, scale = [summary.atoms for summary in self.summaries], request.scale
        request = request._replace(settings=request.settings.copy())
        requests = (
            [request._replace(x=request.x[own], scale=None if scale is None else scale[own])]
            for own in masks
        )
        total = Sums.zeros(request)
        for own, sums in zip(masks, self._gather("sweep", requests), strict=True):
            total.add(sums, own)
        return total

    def solve(
        self,
        options: SolverOptions,
        problem: Problem,
        deadline: Deadline,
        progress: Progress,
        start: Start | None = None,
        weights: Floats | None = None,
        smoothed_at: Floats | None = None,
    ) -> Solution:
        """Over ``problem`` and the shards, which keep their own multipliers."""
        if any(summary.lean for summary in self.summaries):
            if options.solver == "admm":
                raise LimitError("the workers have no room for the multipliers of admm; use auto")
            options = replace(options, solver="lbfgs")
        self.outline = Outline.total(
            self.each("begin", weights, smoothed_at, start and start.values)
        )
        if weights is not None:  # or a small model is solved far past the tolerance, each time
            self.outline = self.outline._replace(rows=max(self.outline.rows, _MANY_ROWS))
        solution = options.solve(problem, start, progress, deadline, source=self)
        none = Multipliers(Problem(0, ()), np.zeros(0))
        self.each("end", replace(solution, multipliers=none, history=()))
        self.solved = True
        return solution


def _close(closing: ExitStack) -> None:
    """The garbage collector may run on Dask's own loop, which cannot wait for itself."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        closing.close()
    else:
        threading.Thread(target=closing.close, name="psllite").start()


def _release(client: Any, futures: list[Any]) -> None:
    """A worker drops an actor whose future is cancelled, and its grounding then stops."""
    with suppress(Exception):  # a lost scheduler has nothing of ours
        if client.status == "running" and futures:
            client.cancel(list(futures), force=True)
