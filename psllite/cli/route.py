"""psllite experts route: choose between paid experts, from a log of their answers."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from psllite._util.atomic import write_atomically
from psllite._util.diagnostics import warn
from psllite.cli.output import echo_json, json_option, progress_bar
from psllite.cli.paths import OUTPUT_FILE, check_distinct

if TYPE_CHECKING:
    from psllite.experts.routing import Prediction, Question

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(
    "route",
    epilog="Example: psllite experts route train.jsonl --test test.jsonl --cost 0.001 "
    "--output my.router",
)
@click.argument("log", type=_FILE)
@click.option("--test", type=_FILE, help="Answer the questions of this log, and score them.")
@click.option("--cost", type=float, help="The mean to spend on one question, in the log's money.")
@click.option("--cap", type=float, help="The most to spend on any one question.")
@click.option("--predictions", type=OUTPUT_FILE, help="Write a line for each test question here.")
@click.option(
    "--output", type=OUTPUT_FILE, help="Save the router; without --cost, a .png, .svg or .pdf plot."
)
@json_option
def command(
    log: Path,
    test: Path | None,
    cost: float | None,
    cap: float | None,
    predictions: Path | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Learn from LOG whom to ask and when to stop, at a mean cost.

    Without --cost, show accuracy against cost, beside each expert, a vote and a cascade.
    """
    from threadpoolctl import threadpool_limits

    from psllite.experts.figures import new_figure
    from psllite.experts.routing import comparison, read_log, train

    if test is None and (cost is None or predictions or not output):
        raise click.UsageError("give --test, or else --cost and --output to save a router")
    is_picture = output is not None and output.suffix.lower() in comparison.PICTURES
    if cost is not None and is_picture:
        raise click.UsageError("with --cost, --output is a router; leave --cost out for a plot")
    if cost is None and (predictions or (output and not is_picture)):
        raise click.UsageError(
            "predictions and a router need --cost; without it, --output is a .png, .svg or .pdf"
        )
    check_distinct([log, test], [predictions, output])
    training, questions = read_log(log), read_log(test) if test else []
    comparison.check_held_out(training, questions)
    # The matrices are too thin to gain from threads.
    with progress_bar() as progress, threadpool_limits(1, user_api="blas"):
        if cost is None:
            figure = output and new_figure()  # a missing extra is reported before the work
            points = comparison.curve(training, questions, cap, progress)
        else:
            router = train(training, cost=cost, cap=cap, waiting=0, progress=progress)
            answers = router.route_many(questions, progress=progress)
            points = [comparison.scored(questions, answers, cost)] if questions else []
    report: dict[str, object] = {"training": len(training), "questions": len(questions)}
    if cost is not None and points:
        report |= asdict(points[0])
        del report["kind"], report["name"]
        if points[0].cost > 1.1 * cost:
            spent = f"the test questions cost {points[0].cost:.3g} each, over 10% above {cost:g}"
            warn("over-cost", f"{spent}: they are dearer or harder than those of {log}")
    points += comparison.baselines(training, questions)
    if predictions:
        _write(predictions, questions, answers)
    if output and cost is None:
        comparison.save_plot(points, figure, output)
    elif output:
        router.save(output)
    if as_json:
        echo_json(
            {**report, "policies": list(map(asdict, points)), "output": output and str(output)}
        )
        return
    parts = [comparison.table(points)] if points else []
    parts += [comparison.chart(points)] if cost is None else []
    parts += [f"Saved the {'plot' if cost is None else 'router'} in {output}."] if output else []
    click.echo("\n\n".join(parts))


def _write(path: Path, questions: list[Question], answers: list[Prediction]) -> None:
    with write_atomically(path) as file:
        for question, one in zip(questions, answers, strict=True):
            line = {"id": question.id, "answer": one.answer, "asked": one.asked}
            file.write(json.dumps({**line, "confidence": round(one.confidence, 6)}) + "\n")
