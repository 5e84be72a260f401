"""Calling experts, which may be async, and may raise or hang."""

import functools
import inspect
import math
import os
import threading
from collections.abc import Awaitable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

from psllite._util.checks import check_range, checked_fields
from psllite._util.diagnostics import warn
from psllite.errors import OptionError
from psllite.experts.process import Step

if TYPE_CHECKING:
    import asyncio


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
        if self.cost is not None:
            check_range("a response's cost", self.cost, 0)
        given = self.confidence
        for one in given.values() if isinstance(given, Mapping) else [given]:
            if one is not None and not (isinstance(one, Real) and math.isfinite(one)):
                raise OptionError(f"a confidence must be a finite number, not {one!r:.60}")


@dataclass(frozen=True)
class Failure:
    """A call that gave no answer. It is paid for, and is scored neither right nor wrong."""

    step: str
    expert: str
    error: Exception


class Unavailable(Exception):
    """Raised in place of an expert that cannot be asked about this input, and costs nothing."""


Reply = Response | Failure


def call_all(step: Step, requests: Sequence[tuple[Any, str]], workers: int) -> list[Reply]:
    """Each (state, expert)'s reply, with ``{candidate: action}`` as its action.

    An unsplit state is the candidate None.
    """
    if all(_is_async(step.experts[expert]) for _, expert in requests):
        workers = max(workers, len(step.experts))
    if workers > 1 and len(requests) > 1:
        pool = ThreadPoolExecutor(workers)
        try:
            replies = list(pool.map(lambda request: _call(step, *request), requests))
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        replies = [_call(step, *request) for request in requests]
    for reply in replies:
        if isinstance(reply, Failure) and not isinstance(reply.error, Unavailable):
            cause = f"{type(reply.error).__name__}: {reply.error}"
            warn(
                "expert-failed",
                f"step {step.name!r}: expert {reply.expert!r} was skipped after {cause}",
            )
    return replies


def _is_async(expert: Any) -> bool:
    return any(map(inspect.iscoroutinefunction, (expert, type(expert).__call__)))


def _call(step: Step, state: Any, expert: str) -> Reply:
    if step.timeout is None or _is_async(step.experts[expert]):
        return _ask(step, state, expert)
    replies: list[Reply] = []
    # Python cannot stop a thread. A daemon at least does not hold up the program's exit.
    thread = threading.Thread(target=lambda: replies.append(_ask(step, state, expert)), daemon=True)
    thread.start()
    thread.join(step.timeout)
    return replies[0] if replies else Failure(step.name, expert, _late(step.timeout))


def _late(timeout: float | None) -> TimeoutError:
    return TimeoutError(f"no answer in {timeout:g} s")


def _ask(step: Step, state: Any, expert: str) -> Reply:
    try:
        answer = step.experts[expert](state)
        if inspect.isawaitable(answer):
            answer = _awaited(answer, step.timeout)
    except Exception as error:
        return Failure(step.name, expert, error)
    given = answer if isinstance(answer, Response) else Response(answer)
    if step.candidates is None:
        actions = {None: given.action}
    elif given.action is None or isinstance(given.action, Mapping):
        actions = {key: one for key, one in (given.action or {}).items() if one is not None}
    else:
        wrong = f"expected a dict from candidates to actions, not {type(given.action).__name__}"
        return Failure(step.name, expert, TypeError(wrong))
    return Response(actions, cost=given.cost, confidence=given.confidence)


def _awaited(answer: Awaitable[Any], timeout: float | None) -> Any:
    import asyncio

    async def wait() -> Any:
        return await answer

    with _STARTING:
        loop = _loop(os.getpid())
    future = asyncio.run_coroutine_threadsafe(wait(), loop)
    try:
        return future.result(timeout)
    except TimeoutError:
        if future.done():
            raise
        raise _late(timeout) from None
    finally:
        future.cancel()


_STARTING = threading.Lock()


@functools.cache
def _loop(process: int) -> "asyncio.AbstractEventLoop":
    """One loop for all calls, since a client stays bound to the loop that first used it."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
