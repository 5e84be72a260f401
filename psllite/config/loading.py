"""From a model's files to its rules, data, evaluations and options."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from psllite._util.checks import check_choice
from psllite._util.diagnostics import warn
from psllite._util.paths import as_path
from psllite._util.progress import Progress, silent
from psllite._util.text import read_text
from psllite.config import document
from psllite.config.declarations import (
    PHASES,
    Declaration,
    config_declarations,
    legacy_declarations,
)
from psllite.config.document import CONFIG_BYTES, CONFIG_SUFFIXES, CONFIG_VALUES, where
from psllite.config.neural import Features, add_inputs
from psllite.config.options import (
    CALL_OPTIONS,
    Options,
    option_block,
    read_evaluation,
    read_options,
)
from psllite.config.relaxed_json import parse_json
from psllite.config.rules import config_rules, relax, without_skipped_rules
from psllite.config.tables import load_tables, open_data
from psllite.errors import LimitError, Location, OptionError, RuleError
from psllite.evaluation.evaluators import Evaluation
from psllite.language import Program, Rule, read_rules
from psllite.store import Store

_Path = str | PathLike[str]


@dataclass(frozen=True)
class Setup:
    """One phase of a model. ``written`` is ``program`` before its hard rules were relaxed.

    ``inputs`` has the features of each neural predicate's entities.
    """

    program: Program
    store: Store | None
    evaluations: tuple[Evaluation, ...]
    options: Options
    written: Program
    inputs: Mapping[str, Features]

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self.program.rules

    def unrelaxed(self, learned: Iterable[Rule]) -> tuple[Rule, ...]:
        """The rules learned from ``program``, with the hard rules as they were written."""
        pairs = zip(self.written.rules, learned, strict=True)
        return tuple(written if written.hard else rule for written, rule in pairs)


class ModelFiles:
    """A LINQS config (a path or a dict) or a rule file, read once for any of its phases.

    ``data`` replaces its data with a legacy ``.data`` file, a saved store or a folder of tables,
    and ``rules`` replaces its rules with a rule file. ``options`` are LINQS's, and override the
    config's. ``reading`` holds the store's reading options. A dict's paths start from ``base``.
    ``as_linqs`` skips a rule with a negative weight, as LINQS PSL did before 2.4.
    """

    def __init__(
        self,
        model: _Path | Mapping[str, Any],
        *,
        data: _Path | None = None,
        rules: _Path | None = None,
        options: Mapping[str, Any] | None = None,
        reading: Mapping[str, Any] | None = None,
        base: _Path = ".",
        as_linqs: bool = False,
    ) -> None:
        self._as_linqs = as_linqs
        self._reading = {key: value for key, value in (reading or {}).items() if value is not None}
        self._encoding = self._reading.get("encoding")
        self._overrides = option_block("options", options)
        self._data = None if data is None else as_path(data)
        self._rule_file = None if rules is None else as_path(rules)
        if isinstance(model, Mapping):
            self.name, self._folder, config = "the config", Path(base), model
        else:
            self.name, path = str(model), as_path(model)
            self._folder, config = path.parent, self._read(path)
        top = document.entries(self.name, config, ("rules", "options", "predicates", *PHASES))
        self._blocks = {"all": top} | {
            phase: document.entries(*document.field(top, phase), ("rules", "options"))
            for phase in PHASES
        }
        self._listed = config_declarations(top.get("predicates"), self._folder)
        if any(self._blocks["validation"].values()):
            warn(
                "unused-option",
                "the rules and options of validation are not used: its data is scored under those "
                "of learn",
                where(document.field(top, "validation")[0]),
            )
        self._options = {
            phase: option_block(*document.field(block, "options"))
            for phase, block in self._blocks.items()
        }
        self._declarations, self._data = self._sources(self._data)

    def _sources(self, data: Path | None) -> tuple[list[Declaration] | None, Path | None]:
        """The declarations, and the folder or saved store that replaces their data."""
        if data and data.suffix.lower() == ".data" and not data.is_dir():
            return legacy_declarations(_read_document(data, self._encoding), data), None
        return (self._listed if "predicates" in self._blocks["all"] else None), data

    def _read(self, path: Path) -> Any:
        """A config's values. A rule file is an empty config, with its rules and data replaced."""
        if path.suffix.lower() in CONFIG_SUFFIXES:
            return _read_document(path, self._encoding)
        if path.is_dir() or path.suffix.lower() == ".data":
            raise OptionError(
                f"{path} is not a model: give a .psl file or a JSON or YAML config, "
                "and the data with --data"
            )
        self._rule_file = self._rule_file or path
        if self._data is None and path.with_suffix(".data").is_file():
            self._data = path.with_suffix(".data")
        return {}

    def options(self, phase: str = "infer") -> Options:
        learn, infer = (
            any(self._blocks[name].values()) or _has_data(self._listed, name)
            for name in ("learn", "infer")
        )
        return read_options(self._option_block(phase), phase, learn=learn, infer=infer)

    def evaluation(self, predicate: str, entry: object, phase: str = "infer") -> Evaluation:
        """An evaluator, named as in a config, under the phase's options."""
        return read_evaluation(predicate, entry, self._option_block(phase))

    def load(
        self,
        phase: str = "infer",
        *,
        learned: Iterable[Rule] | None = None,
        progress: Progress = silent,
    ) -> Setup:
        """``learned`` rules, from the phase before, stand in for the rules that phases share."""
        check_choice("phase", phase, ("infer", "learn"))
        options = self.options(phase)
        shared = self._shared_rules() if learned is None else () if options.clear_rules else learned
        written = Program([*shared, *(() if self._rule_file else self._rules(phase))])
        if self._as_linqs:
            written = without_skipped_rules(written)
        if not written.rules:
            raise RuleError(f"{self._rule_file or self.name} has no rules")
        if self._declarations is not None and self._data is None:
            _check_declared(written, self._declarations)
        evaluations = self._evaluations(phase)
        store = self._store(self._declarations, self._data, written, phase, options, progress)
        inputs = {
            each.name: add_inputs(store, each)
            for each in self._declarations or ()
            if store is not None
            and each.neural is not None
            and each.name.upper() in written.arities
        }
        return Setup(relax(written, options), store, evaluations, options, written, inputs)

    def other_store(self, setup: Setup, data: _Path, progress: Progress = silent) -> Store:
        """What ``data`` would give in place of the model's own."""
        sources = self._sources(as_path(data))
        store = self._store(*sources, setup.written, "learn", setup.options, progress)
        assert store is not None
        return store

    def validation_store(self, setup: Setup, progress: Progress = silent) -> Store | None:
        """The config's data for validation, if it has any of its own."""
        if self._data or not _has_data(self._declarations or (), "validation"):
            return None
        declarations = self._declarations
        return self._store(declarations, None, setup.written, "validation", setup.options, progress)

    def deciding_options(self, phase: str) -> list[str]:
        """The names of the options that say how to ground, solve or learn."""
        return [name for name in self._option_block(phase) if name in CALL_OPTIONS[phase]]

    def _option_block(self, phase: str) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for block in (self._options["all"], self._options[phase], self._overrides):
            # The later key replaces the earlier one too, as it knows the value's place.
            merged = {key: value for key, value in merged.items() if key not in block} | block
        return merged

    def _shared_rules(self) -> Iterable[Rule]:
        if self._rule_file:
            return read_rules(self._rule_file, encoding=self._encoding)
        return self._rules("all")

    def _rules(self, phase: str) -> list[Rule]:
        name, value = document.field(self._blocks[phase], "rules")
        return config_rules(name, value, self._folder, self._encoding)

    def _evaluations(self, phase: str) -> tuple[Evaluation, ...]:
        evaluations: list[Evaluation] = []
        for declaration in self._listed:
            for entry in declaration.evaluations:
                evaluations.append(self.evaluation(declaration.name, entry, phase))
                if sum(evaluation.primary for evaluation in evaluations) > 1:
                    raise OptionError("only one evaluation may be primary", where(entry))
        return tuple(evaluations)

    def _store(
        self,
        declarations: list[Declaration] | None,
        data: Path | None,
        program: Program,
        phase: str,
        options: Options,
        progress: Progress,
    ) -> Store | None:
        if data is None:
            if declarations is None:
                return None
            return load_tables(
                declarations,
                program,
                phase,
                integer_ids=options.integer_ids,
                reading=self._reading,
                progress=progress,
            )
        progress(f"reading {data}", 0, None)
        store = open_data(data, program, self._reading)
        declared = {each.name.upper(): each.types for each in declarations or ()}
        for key, arity in program.arities.items():
            types = declared.get(key) or (["UniqueIntID"] * arity if options.integer_ids else None)
            if types and key in store:
                store.declare(key, types=types)
        return store


def _read_document(path: Path, encoding: str | None) -> Any:
    """The values of a JSON file, or else of a YAML one."""
    text = read_text(path, encoding=encoding, limit=CONFIG_BYTES)
    if text.lstrip().startswith("```"):
        message = "this is a Markdown code fence; delete its two lines"
        raise OptionError(message, Location(str(path), 1))
    # One of these comes before each value, and counting them takes no parsing.
    if sum(map(text.count, (",", ":", "[", "{", "?", "- ", "-\n"))) > CONFIG_VALUES:
        raise LimitError(
            f"{path}: a config may hold about {CONFIG_VALUES:,} values; move its rows to a table"
        )
    if path.suffix.lower() == ".json":
        return parse_json(text, str(path))
    from psllite.config.located_yaml import parse_yaml

    if (value := parse_yaml(text, str(path))) is None:
        raise OptionError(f"{path} is empty")
    return value


def _has_data(declarations: Iterable[Declaration], phase: str) -> bool:
    """Whether the phase has data of its own."""
    return any(listed == phase for each in declarations for _, listed in each.data)


def _check_declared(program: Program, declarations: list[Declaration]) -> None:
    for declaration in declarations:
        if declaration.java and declaration.name.upper() in program.arities:
            raise OptionError(
                f"{declaration.name} is computed by the Java class {declaration.java}, which "
                "psllite cannot run; list its values as observations, or in Python pass a "
                "function in Model(..., functions=...)",
                declaration.location,
            )
    program.check_predicates({each.name: each.arity for each in declarations})
