"""Finds the subcommand, and turns errors and warnings into plain lines on stderr."""

import importlib
import warnings
from typing import Any

import click

from psllite.errors import PSLError, PSLWarning, did_you_mean

# Each is the ``command`` of the module with its name, imported only when it is called.
COMMANDS = (
    "infer",
    "learn",
    "check",
    "ground",
    "explain",
    "report",
    "run",
    "experts",
    "imitate",
    "tag",
    "examples",
)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    click.echo(f"warning: {message}", err=True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            ctx.fail(f"unknown command {cmd_name!r}{did_you_mean(cmd_name, COMMANDS)}")
        command: click.Command = importlib.import_module(f"psllite.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("always", PSLWarning)
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise
            except (PSLError, OSError) as error:
                click.echo(f"error: {error}", err=True)
            except MemoryError:
                click.echo("error: out of memory", err=True)
            except KeyboardInterrupt:
                click.echo("interrupted", err=True)
                ctx.exit(130)
        raise click.exceptions.Exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="psllite")
def main() -> None:
    """Probabilistic Soft Logic: infer, learn and explain."""
