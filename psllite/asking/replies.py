"""What every kind of question shares: the replies that are no answer, reviewing, and keys."""

import enum
import re
import string
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import singledispatch
from typing import Any, TypeVar

import click

from psllite.errors import OptionError

Q = TypeVar("Q")

OPTION_KEYS = string.digits[1:] + string.ascii_uppercase
ENTER = ("\r", "\n")

_KEY = re.compile(r"\x1b[\[O][\d;]*.|[\x00\xe0].|.", re.DOTALL)
# Arrows as Unix terminals send them in either of their modes, and as Windows does.
_ARROWS = {
    key: plain
    for plain, unix, windows in zip("[]+-", "ABCD", "HPMK", strict=True)
    for key in (f"\x1b[{unix}", f"\x1bO{unix}", f"\xe0{windows}", f"\x00{windows}")
}


class Reply(enum.Enum):
    """What an expert may return in place of an answer."""

    SKIP = "skip"
    UNDO = "undo"
    QUIT = "quit"


@singledispatch
def ask_at_terminal(question: object) -> Any:
    """The expert who is you: it shows a question on stderr. Ctrl-C and Ctrl-D quit."""
    raise OptionError(f"ask_at_terminal takes a question, not {question!r:.80}")


def go_over(
    questions: Sequence[Q],
    expert: Callable[[Q], Any],
    change: Callable[[Q, Any], bool],
    undo: Callable[[], object],
) -> None:
    """Put earlier questions again. An undo goes back to the one before.

    ``change`` takes a reply and says whether it changed the answer; ``undo`` takes that back.
    """
    changed: list[bool] = []  # for each question so far
    while len(changed) < len(questions):
        question = questions[len(changed)]
        reply = expert(question)
        if reply is Reply.QUIT:
            return
        if reply is not Reply.UNDO:
            changed.append(change(question, reply))
        elif changed and changed.pop():
            undo()


def undo_message(undoes: str | None) -> str:
    """``undoes`` names the answer that an undo takes back. In a review it is empty."""
    if undoes is None:
        return "There is nothing to undo."
    return f"Took back {undoes}" if undoes else "Back to the one before."


def pressed_keys() -> Iterator[str]:
    """Until the input ends. At a terminal, keys pressed before the question showed are dropped.

    The arrows up, down, right and left come as ``[``, ``]``, ``+`` and ``-``.
    """
    try:
        while typed := click.getchar() if sys.stdin.isatty() else sys.stdin.read(1):
            yield from (_ARROWS.get(key, key) for key in _KEY.findall(typed))
    except (KeyboardInterrupt, EOFError):
        return


def read_line() -> str | None:
    """None when the input ends."""
    try:
        line = sys.stdin.readline()
    except KeyboardInterrupt:
        return None
    except UnicodeDecodeError:
        return "?"
    return line.strip() if line else None
