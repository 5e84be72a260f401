"""``psllite report``."""

from pathlib import Path
from typing import Any

import click

from psllite.cli.infer import as_object, evaluations, exit_by_status
from psllite.cli.inputs import Job, model_options, solver_options
from psllite.cli.output import echo_json, json_option, progress_bar
from psllite.cli.whatif import edit_options, infer_edited, read_edits


@click.command("report")
@model_options
@click.option(
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    default="report.html",
    help="The file to write [report.html].",
)
@edit_options
@solver_options
@json_option
def command(output: Path, as_json: bool, **flags: Any) -> None:
    """Infer, and write one self-contained HTML file about the answer.

    The what-if flags may be repeated, and change neither MODEL nor its data.
    """
    from psllite.analysis.report import write_report

    edits = read_edits(flags)
    with progress_bar() as progress:
        job = Job(flags, progress)
        setup = job.load()
        result, changes = infer_edited(job, setup, edits)
        progress("writing the report", 0, None)
        scores = evaluations(result, setup)
        write_report(result.potentials, result.solution, output, scores)
    if as_json:
        echo_json(as_object(result, scores, job.seconds) | {"report": str(output)})
    else:
        if changes:
            click.echo(f"{changes}\n")
        click.echo(repr(result).partition("\n")[0])
        click.echo(f"wrote {output}")
    exit_by_status(result)
