"""Predicates and their data, as a JSON config or a legacy ``.data`` file declares them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from psllite._util.spelling import did_you_mean
from psllite.config import document
from psllite.config.document import entries, is_list, items, where
from psllite.errors import Location, OptionError
from psllite.language.parsing.tokens import NAME
from psllite.store import ArgumentType
from psllite.store.signature import MAX_ARITY

PHASES = ("learn", "infer", "validation")
PARTITIONS = ("observations", "targets", "truth")
_TYPES = tuple(map(str, ArgumentType))
_FIELDS = (*PARTITIONS, "arity", "types", "force-open", "evaluations")
_FIELDS_UNUSED = ("function", "name", "type", "options")


@dataclass
class Declaration:
    """``open`` is None where the targets decide. ``java`` names the class that computes it.

    ``neural`` holds the options of a ``DeepPredicate``. ``data`` has the paths and inline rows,
    as written, of each partition and phase (or ``all``).
    """

    name: str
    arity: int
    types: tuple[str, ...] | None
    folder: Path
    location: Location | None
    open: bool | None = None
    java: str | None = None
    neural: Mapping[str, Any] | None = None
    data: dict[tuple[str, str], list[Any]] = field(default_factory=dict)
    evaluations: list[Any] = field(default_factory=list)

    def entries(self, partition: str, phase: str) -> list[Any]:
        keys = (key for key in self.data if key in ((partition, "all"), (partition, phase)))
        return [entry for key in keys for entry in self.data[key]]

    def open_in(self, phase: str) -> bool:
        if self.neural is not None:
            return False
        return bool(self.entries("targets", phase)) if self.open is None else self.open


def config_declarations(predicates: object, folder: Path) -> list[Declaration]:
    declarations = []
    for key, value in entries("predicates", predicates).items():
        block = entries(key, value, _FIELDS + _FIELDS_UNUSED)
        classes = (
            document.text(*document.field(block, n)) for n in ("function", "type") if block.get(n)
        )
        java = next((name for name in classes if not name.endswith("StandardPredicate")), None)
        neural = java is not None and java.endswith("DeepPredicate")
        declaration = _declare(key, block, folder, None if neural else java)
        if neural:
            declaration.neural = entries(*document.field(block, "options"))
        if block.get("force-open") is not None:
            declaration.open = document.flag(*document.field(block, "force-open")) or None
        declaration.evaluations = items(*document.field(block, "evaluations"))
        for partition in PARTITIONS:
            declaration.data |= _data_entries(*document.field(block, partition))
        declarations.append(declaration)
    return list(_by_name(declarations).values())


def legacy_declarations(value: object, path: Path) -> list[Declaration]:
    sections = entries(str(path), value, ("predicates", *PARTITIONS))
    declared = _by_name(
        _legacy_declaration(key, words, path.parent)
        for key, words in entries(*document.field(sections, "predicates")).items()
    )
    for partition in PARTITIONS:
        for name, paths in entries(*document.field(sections, partition)).items():
            if name.upper() not in declared:
                hint = did_you_mean(name[:60], (each.name for each in declared.values()))
                raise OptionError(f"{name[:60]} is not under predicates{hint}", where(name))
            declared[name.upper()].data.setdefault((partition, "all"), []).extend(
                document.text(name, entry) for entry in (paths if is_list(paths) else [paths])
            )
    return list(declared.values())


def _legacy_declaration(key: str, value: Any, folder: Path) -> Declaration:
    words: set[str] = set()
    block: dict[str, Any] = {}
    for entry in value if is_list(value) else [value]:
        if isinstance(entry, Mapping):
            block |= entries(key, entry, ("types", "implementation"))
        elif entry is not None:
            word = document.text(key, entry)
            words.add(document.choice("predicate property", word, ("open", "closed", "block")))
    java = block.get("implementation") and document.text(*document.field(block, "implementation"))
    if ("open" in words) == ("closed" in words) and not java:
        raise OptionError(f"{key} must be either open or closed", where(key))
    declaration = _declare(key, block, folder, java or None)
    declaration.open = "open" in words
    return declaration


def _declare(key: str, block: Mapping[str, Any], folder: Path, java: str | None) -> Declaration:
    match = re.fullmatch(rf"\s*+({NAME})\s*+(?:/\s*+([0-9]+)\s*+)?", key)
    if not match:
        raise OptionError(f"expected a predicate such as Friend/2, not {key[:60]!r}", where(key))
    types = [document.choice("type", t, _TYPES) for t in items(*document.field(block, "types"))]
    given = [match[2], block.get("arity"), len(types) or None]
    try:
        arities = {
            document.count(f"the arity of {match[1]}", arity, MAX_ARITY)
            for arity in given
            if arity is not None
        }
    except OptionError as error:
        raise error if error.location else OptionError(str(error), where(key)) from None
    if not arities and not java:  # a Java class knows its own
        raise OptionError(f"{key} needs its number of arguments, as in {key}/2", where(key))
    if len(arities) > 1:
        counts = " and ".join(map(str, sorted(arities)))
        message = f"the name, arity and types of {key} disagree: {counts} arguments"
        raise OptionError(message, where(key))
    arity = min(arities, default=0)
    return Declaration(match[1], arity, tuple(types) or None, folder, where(key), java=java)


def _data_entries(partition: str, value: object) -> dict[tuple[str, str], list[Any]]:
    if isinstance(value, Mapping):
        by_phase = entries(partition, value, ("all", *PHASES))
        lists = {phase: items(phase, listed) for phase, listed in by_phase.items()}
    else:
        lists = {"all": items(partition, value)}
    return {
        (partition, phase): [one if is_list(one) else _path(partition, one) for one in listed]
        for phase, listed in lists.items()
        if listed
    }


def _path(partition: str, entry: object) -> str:
    try:
        return document.text(partition, entry)
    except OptionError:
        message = f"each entry of {partition} is a path, or a row in brackets"
        raise OptionError(message, where(entry, partition)) from None


def _by_name(declarations: Iterable[Declaration]) -> dict[str, Declaration]:
    by_name: dict[str, Declaration] = {}
    for declaration in declarations:
        if by_name.setdefault(declaration.name.upper(), declaration) is not declaration:
            message = f"{declaration.name} is declared twice (names ignore case)"
            raise OptionError(message, declaration.location)
    return by_name
