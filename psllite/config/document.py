"""The values of a config, which remember where they were written, and checks of their shape.

A config given as a dict has ordinary values, and its messages name no place.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from psllite._util.paths import missing_file
from psllite._util.spelling import did_you_mean
from psllite.errors import LimitError, Location, OptionError
from psllite.language.limits import NESTING
from psllite.language.parsing.tokens import Locate

CONFIG_SUFFIXES = (".json", ".yaml", ".yml")
CONFIG_BYTES = 10_000_000
CONFIG_VALUES = 1_000_000
_MOST_KEYS = 10_000
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Located:
    __slots__ = ()
    offset: int
    locate: Locate


class Text(str, Located):
    """``written`` is the string as it stands in the file, quotes and escapes included."""

    __slots__ = ("locate", "offset", "written")
    written: str


class Items(list[Any], Located):
    __slots__ = ("locate", "offset")


class Entries(dict[str, Any], Located):
    __slots__ = ("locate", "offset")


def check_new_key(key: str, value: object, earlier: Entries) -> None:
    """LINQS PSL would keep the last of two values, and lose the first without a word."""
    if key in earlier and earlier[key] != value:
        raise OptionError(f"{key[:60]} is given twice; keep one, or join the two", where(key))


def placed(value: Any, offset: int, locate: Locate) -> Any:
    value.offset, value.locate = offset, locate
    return value


def text_at(value: str, written: str, offset: int, locate: Locate) -> Text:
    text: Text = placed(Text(value), offset, locate)
    text.written = written
    return text


def check_depth(depth: int, offset: int, locate: Locate) -> None:
    if depth >= NESTING:
        raise LimitError(f"a config may nest at most {NESTING} deep", locate(offset))


def where(*values: object) -> Location | None:
    """The place of the first of these values that has one."""
    return next((v.locate(v.offset) for v in values if isinstance(v, Located)), None)


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


def wrong(name: str, wanted: str, value: object) -> OptionError:
    if isinstance(value, Mapping) or is_list(value):
        found = "a list" if is_list(value) else "an object"
    else:
        found = "empty" if value is None else f"{value!r:.60}"
    return OptionError(f"{name} must be {wanted}, but is {found}", where(value, name))


def entries(name: str, value: object, fields: Collection[str] | None = None) -> Mapping[str, Any]:
    """An object, which may be left empty, with only these fields."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise wrong(name, "an object of names and values", value)
    if len(value) > _MOST_KEYS:
        raise LimitError(f"{name} may have at most {_MOST_KEYS:,} entries", where(value))
    for key in value:
        if not isinstance(key, str):
            raise wrong(f"a key of {name}", "text", key)
        if fields is not None and key not in fields:
            hint = did_you_mean(key[:60], fields) or f"; the fields are {', '.join(fields)}"
            raise OptionError(f"unknown field {key[:60]!r} in {name}{hint}", where(key))
    return value


def field(block: Mapping[str, Any], name: str) -> tuple[str, Any]:
    """The key, which knows its place even if the value is a number, and the value."""
    return next((key for key in block if key == name), name), block.get(name)


def items(name: str, value: Any) -> list[Any]:
    if value is not None and not is_list(value):
        raise wrong(name, "a list", value)
    return list(value or ())


def text(name: str, value: object) -> str:
    if isinstance(value, PathLike):
        return str(value)
    if not isinstance(value, str) or not value or "\0" in value:
        raise wrong(name, "text", value)
    return value


def file(name: str, value: object, folder: Path) -> Path:
    """An input file. A config written on Windows may separate folders with backslashes."""
    written = text(name, value)
    for path in (folder / written, folder / written.replace("\\", "/")):
        with suppress(OSError, ValueError):
            if path.exists() and not path.is_dir():
                return path
    raise missing_file(path, where(value))


def scalar(name: str, value: object) -> str:
    if value is None or isinstance(value, Mapping) or is_list(value):
        raise wrong(name, "a number, text, true or false", value)
    return str(value).strip()


def flag(name: str, value: object) -> bool:
    word = scalar(name, value).lower()
    if word not in _SWITCHES:
        raise wrong(name, "true or false", value)
    return _SWITCHES[word]


def number(name: str, value: object) -> float:
    with suppress(ValueError):
        if 0 <= (result := float(scalar(name, value))) < float("inf"):
            return result
    raise wrong(name, "a number that is not negative", value)


def count(name: str, value: object, most: int = 2**31 - 1) -> int:
    with suppress(ValueError):
        if 1 <= (result := float(scalar(name, value))) <= most and result.is_integer():
            return int(result)
    raise wrong(name, f"a whole number from 1 to {most:,}", value)


def choice(name: str, value: object, choices: Collection[str]) -> str:
    """One of the choices, in any case, and with or without a Java package before it."""
    word = text(name, value).rpartition(".")[2].strip()
    for known in choices:
        if known.lower() == word.lower():
            return known
    hint = did_you_mean(word[:60], choices) or f"; choose from {', '.join(choices)}"
    raise OptionError(f"unknown {name} {word[:60]!r}{hint}", where(value, name))
