"""LINQS PSL's command line, turned into ours and into config options."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from psllite._util.diagnostics import warn
from psllite._util.text import read_text
from psllite.cli.inputs import together
from psllite.cli.paths import INPUT, OUTPUT_FOLDER
from psllite.errors import Location, OptionError

_SHORT = {
    "-c": "--config",
    "-m": "--model",
    "-d": "--data",
    "-i": "--infer",
    "-l": "--learn",
    "-e": "--eval",
    "-o": "--output",
    "-p": "--properties",
}
_FILES = ("--config", "--model")
_OPTIONAL_VALUE = ("--infer", "--learn", "--groundrules", "--satisfaction", "--postgres")
_MODEL = re.compile(r".*\.(json|ya?ml|psl)", re.IGNORECASE)

linqs_options = together(
    click.option("-i", "--infer", metavar="[METHOD]", help="Run inference."),
    click.option("-l", "--learn", metavar="[LEARNER]", help="Learn the weights first."),
    click.option(
        "-o",
        "--output",
        type=OUTPUT_FOLDER,
        metavar="DIR",
        help="A folder for PREDICATE.txt files.",
    ),
    click.option("-D", "definitions", multiple=True, metavar="NAME=VALUE", help="A config option."),
    click.option("-p", "--properties", type=INPUT, help="A file of config options."),
    click.option("-int", "--int-ids", is_flag=True, help="Arguments are integers."),
    click.option(
        "-e", "--eval", "evaluators", multiple=True, metavar="NAME...", help="Evaluators to run."
    ),
    click.option("--groundrules", metavar="[PATH]", help="Write the ground rules."),
    click.option("--satisfaction", metavar="[PATH]", help="Write them with their satisfaction."),
    click.option(
        "--h2path", "--postgres", "--log", "-4j", "--log4j", hidden=True, expose_value=False
    ),
    click.option("--skipAtomCommit", is_flag=True, hidden=True, expose_value=False),
    click.version_option(None, "-v", "--version", package_name="psllite"),
)


class LinqsCommand(click.Command):
    """Takes the spellings that click has no form for, and exits with 1 on any failure."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # LINQS PSL names its model by a flag, and passes over any word that is not a flag's.
        ctx.allow_extra_args = any(_flag(word, set()) in _FILES for word in args)
        known = {name for parameter in self.params for name in parameter.opts}
        try:
            stray = super().parse_args(ctx, _respelled(args, known))
        except click.UsageError as error:
            error.exit_code = 1  # type: ignore[misc]
            raise
        for word in stray:
            hint = "; put -D before it" if "=" in word else ""
            warn("unused-option", f"{word!r} belongs to no flag, and has no effect{hint}")
        return stray


def parse_flags(words: Iterable[object]) -> dict[str, Any]:
    """The flags of a command line that names no model."""
    command = linqs_options(LinqsCommand("psl", add_help_option=False))
    assert isinstance(command, click.Command)
    try:
        return command.make_context("psl", list(map(str, words))).params
    except click.UsageError as error:
        raise OptionError(error.format_message()) from None


def _flag(word: str, known: set[str]) -> str:
    flag = word.partition("=")[0]
    one_dash = flag.startswith("-") and f"-{flag}" in {*known, *_SHORT.values()}
    return _SHORT.get(flag, f"-{flag}" if one_dash else flag)


def _respelled(args: list[str], known: set[str]) -> list[str]:
    words: list[str] = []
    files: dict[str, str] = {}
    rest = list(args)

    def has_value() -> bool:
        return bool(rest) and not rest[0].startswith("-") and not _MODEL.fullmatch(rest[0])

    while rest:
        word = rest.pop(0)
        flag, (_, equals, value) = _flag(word, known), word.partition("=")
        if flag in _FILES:
            if not (equals or rest):
                raise click.UsageError(f"{word} needs a file")
            files[flag] = value if equals else rest.pop(0)
        elif flag in _OPTIONAL_VALUE and not equals:
            if has_value():
                words.append(f"{flag}={rest.pop(0)}")
            else:  # first, so that the same flag with a value wins
                words.insert(0, f"{flag}=")
        elif flag == "--eval" and not equals and has_value():
            while has_value():
                words.append(f"--eval={rest.pop(0)}")
        else:
            words.append(flag + equals + value)
    if len(files) == 2:
        return [files["--config"], "--rules", files["--model"], *words]
    return [*files.values(), *words]


def config_options(flags: dict[str, Any]) -> dict[str, Any]:
    """The options that the flags stand for: a properties file, then -D, then the others."""
    options: dict[str, Any] = _properties(flags["properties"]) if flags["properties"] else {}
    for definition in flags["definitions"]:
        name, equals, value = definition.partition("=")
        if not equals:
            raise OptionError(f"-D takes name=value, not {definition!r}")
        options[name.strip()] = value.strip()
    for flag, switch, detail in (
        ("infer", "runtime.inference", "method"),
        ("learn", "runtime.learn", "method"),
        ("groundrules", "runtime.inference.output.groundrules", "path"),
        ("output", "runtime.inference.output.results", "dir"),
    ):
        if flags[flag] is not None:
            options[switch] = True
        if flags[flag]:
            options[f"{switch}.{detail}"] = flags[flag]
    if flags["int_ids"]:
        options["runtime.db.intids"] = True
    return options


def _properties(path: Path) -> dict[str, str]:
    options = {}
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if line.strip() and line.lstrip()[0] not in "#!":
            match = re.fullmatch(r"([^\s=:]+)(?:\s*[=:]|\s)\s*(.*)", line.strip())
            if not match:
                raise OptionError("expected name=value", Location(str(path), number, 1, line))
            options[match[1]] = match[2]
    return options
