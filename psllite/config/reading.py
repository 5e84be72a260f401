"""A config file, a dict or a rule file, as one shape. No table is read yet."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from psllite._util.diagnostics import warn
from psllite._util.text import read_text
from psllite.config import document
from psllite.config.declarations import (
    PHASES,
    Declaration,
    config_declarations,
    legacy_declarations,
)
from psllite.config.document import CONFIG_BYTES, CONFIG_VALUES, where
from psllite.config.options import option_block
from psllite.config.relaxed_json import parse_json
from psllite.errors import LimitError, Location, OptionError

CONFIG_SUFFIXES = (".json", ".yaml", ".yml")


@dataclass(frozen=True)
class Config:
    """``rules`` and ``options`` are as written, by phase or ``all``.

    ``phases`` are those with a block or data of their own.
    """

    folder: Path
    rules: dict[str, tuple[str, Any]] = field(default_factory=dict)
    options: dict[str, dict[str, Any]] = field(default_factory=dict)
    declarations: list[Declaration] | None = None
    phases: frozenset[str] = frozenset()


def read_config(path: Path, encoding: str | None) -> Config:
    text = _read(path, encoding)
    parse = parse_json if path.suffix.lower() == ".json" else _parse_yaml
    return config_of(parse(text, str(path)), str(path), path.parent)


def read_legacy(path: Path, encoding: str | None) -> list[Declaration]:
    return legacy_declarations(_parse_yaml(_read(path, encoding), str(path)), path)


def _read(path: Path, encoding: str | None) -> str:
    text = read_text(path, encoding=encoding, limit=CONFIG_BYTES)
    if text.lstrip().startswith("```"):
        raise OptionError(
            "this is a Markdown code fence; delete its two lines", Location(str(path), 1)
        )
    # One of these comes before each value, and counting them takes no parsing.
    if sum(map(text.count, (",", ":", "[", "{", "?", "- ", "-\n"))) > CONFIG_VALUES:
        raise LimitError(
            f"{path}: a config may hold about {CONFIG_VALUES:,} values; move its rows to a table"
        )
    return text


def config_of(value: Mapping[str, Any], name: str, folder: Path) -> Config:
    top = document.entries(name, value, ("rules", "options", "predicates", *PHASES))
    blocks = {"all": top} | {
        phase: document.entries(*document.field(top, phase), ("rules", "options"))
        for phase in PHASES
    }
    declarations = config_declarations(top.get("predicates"), folder)
    phases = {phase for phase in PHASES if any(blocks[phase].values())}
    phases |= {entry.phase for declared in declarations for entry in declared.data}
    if any(blocks["validation"].values()):
        warn(
            "unused-option",
            "the rules and options of validation are not used: its data is scored under those "
            "of learn",
            where(document.field(top, "validation")[0]),
        )
    return Config(
        folder,
        {phase: document.field(block, "rules") for phase, block in blocks.items()},
        {phase: option_block(*document.field(b, "options")) for phase, b in blocks.items()},
        declarations if "predicates" in top else None,
        frozenset(phases),
    )


def _parse_yaml(text: str, source: str) -> Any:
    from psllite.config.located_yaml import parse_yaml

    value = parse_yaml(text, source)
    if value is None:
        raise OptionError(f"{source} is empty")
    return value
