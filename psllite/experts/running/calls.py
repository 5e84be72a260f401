"""Calling experts, which may raise or hang."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from psllite._util.diagnostics import warn
from psllite.experts.process import Step


@dataclass(frozen=True)
class Failure:
    """A call that gave no answer. It spends budget, and is scored neither right nor wrong."""

    step: str
    expert: str
    error: Exception


Reply = dict[Any, Any] | Failure


def call_all(step: Step, requests: Sequence[tuple[Any, str]], workers: int) -> list[Reply]:
    """Each (state, expert)'s ``{candidate: action}``; an unsplit state is the candidate None."""
    if workers > 1 and len(requests) > 1:
        pool = ThreadPoolExecutor(workers)
        try:
            replies = list(pool.map(lambda request: _call(step, *request), requests))
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        replies = [_call(step, *request) for request in requests]
    for reply in replies:
        if isinstance(reply, Failure):
            cause = f"{type(reply.error).__name__}: {reply.error}"
            warn(
                "expert-failed",
                f"step {step.name!r}: expert {reply.expert!r} was skipped after {cause}",
            )
    return replies


def _call(step: Step, state: Any, expert: str) -> Reply:
    if step.timeout is None:
        return _ask(step, state, expert)
    replies: list[Reply] = []
    # Python cannot stop a thread. A daemon at least does not hold up the program's exit.
    thread = threading.Thread(target=lambda: replies.append(_ask(step, state, expert)), daemon=True)
    thread.start()
    thread.join(step.timeout)
    if replies:
        return replies[0]
    return Failure(step.name, expert, TimeoutError(f"no answer in {step.timeout:g} s"))


def _ask(step: Step, state: Any, expert: str) -> Reply:
    try:
        answer = step.experts[expert](state)
    except Exception as error:
        return Failure(step.name, expert, error)
    if step.candidates is None:
        return {None: answer}
    if answer is None or isinstance(answer, Mapping):
        return {key: action for key, action in (answer or {}).items() if action is not None}
    wrong = f"expected a dict from candidates to actions, not {type(answer).__name__}"
    return Failure(step.name, expert, TypeError(wrong))
