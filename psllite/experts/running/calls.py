"""Calling experts, which may be async, and may raise or hang."""

from __future__ import annotations

import functools
import inspect
import math
import os
import threading
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar

from psllite._util.addresses import without_secrets
from psllite._util.checks import check_range, checked_fields
from psllite._util.diagnostics import warn
from psllite.errors import OptionError
from psllite.experts.process import Step

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


@checked_fields
@dataclass(frozen=True)
class Response:
    """What an expert may return in place of a bare action.

    ``cost`` is what this call cost. ``confidence`` is any number that grows with how sure the
    expert is, or ``{candidate: number}``.
    """

    action: Any
    _: KW_ONLY
    cost: float | None = None
    confidence: float | Mapping[Any, float] | None = None

    def __post_init__(self) -> None:
        # A log has very many, so the usual cost skips the general check.
        if not (self.cost is None or (type(self.cost) is float and 0 <= self.cost < math.inf)):
            check_range("a response's cost", self.cost, 0)
        if (given := self.confidence) is None:
            return
        for number in given.values() if isinstance(given, Mapping) else [given]:
            if number is not None and not (isinstance(number, Real) and math.isfinite(number)):
                raise OptionError(f"a confidence must be a finite number, not {number!r:.60}")


@dataclass(frozen=True)
class Failure:
    """A call that gave no answer. It is paid for, and is scored neither right nor wrong."""

    step: str
    expert: str
    error: Exception

    @property
    def cause(self) -> str:
        """The error in words. An HTTP client's message may quote an address with its key."""
        return without_secrets(f"{type(self.error).__name__}: {self.error}")


class Unavailable(Exception):
    """Raised in place of an expert that cannot be asked about this input, and costs nothing."""


Request = tuple[Any, str]
"""A state, and the name of the expert to ask about it."""
Reply = Response | Failure


def call_all(step: Step, requests: Sequence[Request], workers: int) -> list[Reply]:
    """The reply to each request. Whatever has to be awaited runs on psllite's own event loop."""
    in_turn = workers == 1 or len(requests) == 1
    names = {name for _, name in requests}
    if step.timeout or not in_turn or any(is_async(step.experts[name]) for name in names):
        return _reported(_on_own_loop(_gather(step, requests, workers)))
    replies = []
    for state, name in requests:
        answer = _call(step, state, name)
        if inspect.isawaitable(answer):
            replies.append(_on_own_loop(_awaited(step, name, answer)))
        else:
            replies.append(_reply(step, name, answer))
    return _reported(replies)


async def acall_all(step: Step, requests: Sequence[Request], workers: int) -> list[Reply]:
    """`call_all` on the caller's event loop. Plain functions run in threads."""
    return _reported(await _gather(step, requests, workers))


def is_async(expert: Any) -> bool:
    return any(map(inspect.iscoroutinefunction, (expert, type(expert).__call__)))


def _reported(replies: list[Reply]) -> list[Reply]:
    for reply in replies:
        if isinstance(reply, Failure) and not isinstance(reply.error, Unavailable):
            place = f"step {reply.step!r}: expert {reply.expert!r}"
            warn("expert-failed", f"{place} was skipped after {reply.cause}")
    return replies


async def _gather(step: Step, requests: Sequence[Request], workers: int) -> list[Reply]:
    import asyncio

    if all(is_async(step.experts[name]) for _, name in requests):
        workers = max(workers, len(step.experts))
    turns = asyncio.Semaphore(workers)

    async def ask(state: Any, name: str) -> Reply:
        call = functools.partial(_call, step, state, name)
        async with turns:
            started = call() if is_async(step.experts[name]) else _in_thread(call)
            return await _awaited(step, name, started)

    return await asyncio.gather(*(ask(*request) for request in requests))


def _call(step: Step, state: Any, name: str) -> Any:
    try:
        return step.experts[name](state)
    except Exception as error:
        return Failure(step.name, name, error)


async def _awaited(step: Step, name: str, answer: Any) -> Reply:
    import asyncio

    try:
        async with asyncio.timeout(step.timeout) as limit:
            while inspect.isawaitable(answer):
                answer = await answer
    except Exception as error:
        late = limit.expired()
        return Failure(
            step.name, name, TimeoutError(f"no answer in {step.timeout:g} s") if late else error
        )
    return _reply(step, name, answer)


def _reply(step: Step, name: str, answer: Any) -> Reply:
    reply = answer if isinstance(answer, Response | Failure) else Response(answer)
    if (
        step.candidates
        and isinstance(reply, Response)
        and not isinstance(reply.action, Mapping | None)
    ):
        wrong = f"expected a dict from candidates to actions, not {type(reply.action).__name__}"
        return Failure(step.name, name, TypeError(wrong))
    return reply


def _in_thread(call: Callable[[], T]) -> asyncio.Future[T]:
    """Python cannot stop a thread. In a pool, calls that hang would hold up the others."""
    import asyncio

    future: Future[T] = Future()

    def work() -> None:
        try:
            with suppress(InvalidStateError):  # the caller has stopped waiting
                future.set_result(call())
        finally:
            future.cancel()

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(future)


def _on_own_loop(work: Coroutine[Any, Any, T]) -> T:
    import asyncio

    with _STARTING:
        loop = _loop(os.getpid())
    future = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        return future.result()
    finally:
        future.cancel()


_STARTING = threading.Lock()


@functools.cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One loop for all calls, since a client stays bound to the loop that first used it."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
