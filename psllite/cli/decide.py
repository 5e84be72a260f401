"""``psllite decide``."""

from pathlib import Path
from typing import Any

import click

from psllite._util.diagnostics import warn
from psllite.cli.answers import answer, output_option
from psllite.cli.inputs import model_options, seed_option, solver_options
from psllite.cli.output import json_option
from psllite.cli.queries import query_options


@click.command("decide")
@model_options
@solver_options
@seed_option
@output_option
@query_options
@json_option
def command(output: Path | None, as_json: bool, **flags: Any) -> None:
    """Find the best 0/1 values of the targets that keep every hard rule.

    MODEL is a .psl file, or a LINQS PSL config in JSON or YAML.
    """
    for name in ("solver", "max_iterations"):
        if flags[name] is not None:
            warn("unused-option", f"--{name.replace('_', '-')} has no effect on a decision")
    keywords = {name: flags[name] for name in ("tolerance", "time_limit", "seed")}
    answer(lambda job, setup: job.ask("decide", setup, **keywords), flags, output, as_json)
