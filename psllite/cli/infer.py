"""``psllite infer``."""

from pathlib import Path
from typing import Any

import click

from psllite.cli.answers import as_object, evaluations, exit_by_status, summary
from psllite.cli.inputs import model_options, solver_options
from psllite.cli.job import Job
from psllite.cli.output import echo_json, json_option
from psllite.cli.paths import OUTPUT_FOLDER
from psllite.cli.queries import (
    answer_queries,
    echo_queries,
    queries_object,
    query_options,
    read_queries,
)


@click.command("infer")
@model_options
@solver_options
@click.option(
    "--output", type=OUTPUT_FOLDER, metavar="DIR", help="A folder for PREDICATE.txt files."
)
@query_options
@json_option
def command(output: Path | None, as_json: bool, **flags: Any) -> None:
    """Find the most probable values of the targets.

    MODEL is a .psl file, or a LINQS PSL config in JSON or YAML.
    """
    queries = read_queries(flags)
    job = Job(flags, outputs=[output])
    with job.working():
        setup = job.load()
        result = job.infer(setup)
    with job.timing("output"):
        scores = evaluations(result, setup)
        if output is not None and result.status != "infeasible":
            result.save(output)
    found = answer_queries(result, queries)
    if as_json:
        echo_json(as_object(result, scores, job.seconds) | queries_object(found))
    else:
        click.echo(summary(result, scores, with_values=output is None and not found))
        echo_queries(found)
    exit_by_status(result)
