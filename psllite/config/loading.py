"""From a model's files to its rules, data, evaluations and options."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from psllite._util.checks import check_choice
from psllite._util.paths import as_path
from psllite._util.progress import Progress, silent
from psllite.config.declarations import Declaration
from psllite.config.document import where
from psllite.config.embedded import config_rules
from psllite.config.neural import Features, add_inputs
from psllite.config.options import (
    CALL_OPTIONS,
    Options,
    option_block,
    read_evaluation,
    read_options,
)
from psllite.config.reading import CONFIG_SUFFIXES, Config, config_of, read_config, read_legacy
from psllite.config.relaxation import relax, without_skipped_rules
from psllite.config.tables import load_tables, open_data
from psllite.errors import OptionError, RuleError
from psllite.evaluation.evaluators import Evaluation
from psllite.language import Program, Rule, read_rules
from psllite.language.checks import warn_of_singletons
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
            self.name = "the config"
            self._config = config_of(model, self.name, Path(base))
        else:
            self.name = str(model)
            self._config = self._read(as_path(model))
        self._declarations, self._data = self._sources(self._data)

    def _sources(self, data: Path | None) -> tuple[list[Declaration] | None, Path | None]:
        """The declarations, and the folder or saved store that replaces their data."""
        if data and data.suffix.lower() == ".data" and not data.is_dir():
            return read_legacy(data, self._encoding), None
        return self._config.declarations, data

    def _read(self, path: Path) -> Config:
        if path.suffix.lower() in CONFIG_SUFFIXES:
            return read_config(path, self._encoding)
        if path.is_dir() or path.suffix.lower() == ".data":
            raise OptionError(
                f"{path} is not a model: give a .psl file or a JSON or YAML config, "
                "and the data with --data"
            )
        self._rule_file = self._rule_file or path
        if self._data is None and path.with_suffix(".data").is_file():
            self._data = path.with_suffix(".data")
        return Config(path.parent)

    def options(self, phase: str = "infer") -> Options:
        phases = self._config.phases
        block = self._option_block(phase)
        return read_options(block, phase, learn="learn" in phases, infer="infer" in phases)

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
        entries = (entry for each in self._declarations or () for entry in each.data)
        if self._data or not any(entry.phase == "validation" for entry in entries):
            return None
        declarations = self._declarations
        return self._store(declarations, None, setup.written, "validation", setup.options, progress)

    def deciding_options(self, phase: str) -> list[str]:
        """The names of the options that say how to ground, solve or learn."""
        return [name for name in self._option_block(phase) if name in CALL_OPTIONS[phase]]

    def _option_block(self, phase: str) -> dict[str, Any]:
        blocks = self._config.options
        merged: dict[str, Any] = {}
        for block in (blocks.get("all", {}), blocks.get(phase, {}), self._overrides):
            # The later key replaces the earlier one too, as it knows the value's place.
            merged = {key: value for key, value in merged.items() if key not in block} | block
        return merged

    def _shared_rules(self) -> Iterable[Rule]:
        if self._rule_file:
            return read_rules(self._rule_file, encoding=self._encoding)
        return self._rules("all")

    def _rules(self, phase: str) -> list[Rule]:
        name, value = self._config.rules[phase]
        rules = config_rules(name, value, self._config.folder, self._encoding)
        if isinstance(value, list | tuple):
            warn_of_singletons(rules)
        return rules

    def _evaluations(self, phase: str) -> tuple[Evaluation, ...]:
        evaluations: list[Evaluation] = []
        for declaration in self._config.declarations or ():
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
