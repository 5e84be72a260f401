"""``psllite ground``."""

from __future__ import annotations

from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from psllite.cli.inputs import Job, model_options
from psllite.cli.output import echo_json, json_option, progress_bar
from psllite.files.atomic import write_atomically
from psllite.progress import Progress, silent

if TYPE_CHECKING:
    from psllite.grounding import Potentials

_BATCH_ROWS = 20_000


@click.command("ground")
@model_options
@click.option("--output", type=click.Path(path_type=Path), help="A file for the ground rules.")
@json_option
def command(output: Path | None, as_json: bool, **flags: Any) -> None:
    """Ground the rules, and count or write the ground rules."""
    with progress_bar() as progress:
        job = Job(flags, progress)
        potentials = job.ground(job.load())
        if output is not None:
            with write_atomically(output) as file:
                write_ground_rules(potentials, file, progress)
    if not as_json:
        click.echo(repr(potentials))
        return
    rules = zip(potentials.program.rules, potentials.counts, potentials.seconds, strict=True)
    echo_json(
        {
            "ground_rules": len(potentials),
            "targets": potentials.problem.size,
            "rules": [{"rule": str(r), "ground_rules": n, "seconds": s} for r, n, s in rules],
            "seconds": job.seconds,
        }
    )


def write_ground_rules(potentials: Potentials, file: IO[str], progress: Progress = silent) -> None:
    """LINQS PSL's three tab-separated columns."""
    file.write("Weight\tSquared?\tRule\n")
    for begin in range(0, len(potentials), _BATCH_ROWS):
        progress("writing ground rules", begin, len(potentials))
        for rule in potentials.ground_rules(
            range(begin, min(begin + _BATCH_ROWS, len(potentials)))
        ):
            weight = "." if rule.weight is None else repr(rule.weight)
            file.write(f"{weight}\t{str(rule.squared).lower()}\t{rule.text}\n")
