"""Errors and warnings, in the user's terms."""

import difflib
import functools
import importlib
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from types import FrameType, ModuleType
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")

_PACKAGE = str(Path(__file__).parent)
_EXCERPT_WIDTH = 100


@dataclass(frozen=True)
class Location:
    """A place in a text. Lines and columns count from 1; ``text`` is the whole line."""

    source: str
    line: int
    column: int = 1
    text: str = ""

    def __str__(self) -> str:
        return f"{self.source}:{self.line}:{self.column}"

    def annotate(self, message: str) -> str:
        """Put the place before the message, and the line with a caret after it."""
        if not self.text:
            return f"{self}: {message}"
        start = max(0, self.column - _EXCERPT_WIDTH)
        excerpt = self.text[start : self.column + _EXCERPT_WIDTH].replace("\t", " ").rstrip()
        return f"{self}: {message}\n    {excerpt}\n    {' ' * (self.column - 1 - start)}^"


class PSLError(Exception):
    """The parent of every error that psllite raises for a mistake in its input."""

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(location.annotate(message) if location else message)
        self.location = location


class RuleError(PSLError):
    """A rule cannot be read, or does not fit the predicates."""


class DataError(PSLError):
    """A table, a corpus or a stored file is wrong, or cannot be read or written."""


class OptionError(PSLError):
    """A config, an option or an argument is wrong."""


class GroundingError(PSLError):
    """The rules and the data are each fine, but cannot be grounded together."""


class LimitError(PSLError):
    """The input is past a stated limit of size or nesting."""


class MissingExtraError(PSLError, ImportError):
    """A feature needs an optional package that is not installed."""


class PSLWarning(UserWarning):
    """Something is legal, but probably not what was meant."""


def warn(message: str, location: Location | None = None) -> None:
    """Issue a `PSLWarning`, attributed to the first caller outside psllite."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(location.annotate(message) if location else message, PSLWarning, level)


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that is most like ``name``, ignoring case, if any is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[close[0]] if close else None


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """The end of a message: ``"; did you mean Friend?"``, or nothing."""
    match = nearest(name, known, cutoff)
    return f"; did you mean {match}?" if match else ""


def check_choice(what: str, name: object, choices: Iterable[str]) -> None:
    """Raise `OptionError` unless ``name`` is one of the choices."""
    known = list(choices)
    if name not in known:
        hint = did_you_mean(str(name), known)
        raise OptionError(f"unknown {what} {name!r} (choose from {', '.join(known)}){hint}")


def checked_keywords(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Make a misspelt keyword argument an `OptionError` with the nearest name."""
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    known = [name for name in names if name not in ("self", "cls")]

    @functools.wraps(function)
    def checked(*arguments: _P.args, **keywords: _P.kwargs) -> _T:
        for name in keywords:
            check_choice("option", name, known)
        return function(*arguments, **keywords)

    return checked


def checked_fields(kind: type[_T]) -> type[_T]:
    """`checked_keywords` for the constructor of a dataclass."""
    kind.__init__ = checked_keywords(kind.__init__)  # type: ignore[method-assign]
    return kind


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module.partition('.')[0]}; "
            f'in a clone of psllite, run: pip install ".[{extra}]"'
        ) from error
