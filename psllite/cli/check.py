"""``psllite check``."""

from typing import Any

import click

from psllite.cli.inputs import model_options
from psllite.cli.job import Job
from psllite.cli.output import echo_json, json_option


@click.command("check")
@model_options
@json_option
def command(as_json: bool, **flags: Any) -> None:
    """Look for mistakes without solving.

    MODEL is a .psl file or a LINQS PSL config. With no data, the rules alone are checked.
    """
    job = Job(flags)
    with job.working():
        setup = job.load()
        found = {"rules": len(setup.rules), "predicates": len(setup.program.arities)}
        if setup.store is not None:
            from psllite.result import warn_undetermined

            potentials = job.ground(setup)
            warn_undetermined(potentials)
            found |= {"targets": potentials.problem.size, "ground_rules": len(potentials)}
    if as_json:
        echo_json({"status": "ok", **found})
    else:
        counts = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in found.items())
        click.echo(f"ok: {counts}")
