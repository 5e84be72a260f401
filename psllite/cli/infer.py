"""``psllite infer``."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psllite.cli.inputs import Job, model_options, solver_options
from psllite.cli.output import echo_json, json_option, progress_bar

if TYPE_CHECKING:
    from psllite.config import Setup
    from psllite.result import Result

Scores = dict[str, dict[str, float]]


@click.command("infer")
@model_options
@solver_options
@click.option("--output", type=click.Path(path_type=Path), help="A folder for PREDICATE.txt files.")
@json_option
def command(output: Path | None, as_json: bool, **flags: Any) -> None:
    """Find the most probable values of the targets.

    MODEL is a .psl file, or a LINQS PSL config in JSON or YAML.
    """
    with progress_bar() as progress:
        job = Job(flags, progress)
        setup = job.load()
        result = job.infer(setup)
    began = time.perf_counter()
    scores = evaluations(result, setup)
    if output is not None and result.status != "infeasible":
        result.save(output)
    job.seconds["output"] = time.perf_counter() - began
    if as_json:
        echo_json(as_object(result, scores, job.seconds))
    else:
        click.echo(summary(result, scores, with_values=output is None))
    exit_by_status(result)


def evaluations(result: Result, setup: Setup) -> Scores:
    """The config's evaluations, and the default ones for any other predicate with truth."""
    if result.status == "infeasible":
        return {}
    scores = result.evaluate(setup.evaluations)
    relations = result.potentials.store.relations
    if any(name not in scores and len(relations[name.upper()].table("truth")) for name in result):
        return result.evaluate() | scores
    return scores


def as_object(result: Result, scores: Scores, seconds: dict[str, float]) -> dict[str, Any]:
    return {
        "status": str(result.status),
        "objective": result.objective,
        "gap": result.gap,
        "max_violation": result.max_violation,
        "ground_rules": result.ground_rules,
        "targets": len(result.solution.values),
        "undetermined": len(result.potentials.undetermined),
        "solver": result.solution.solver,
        "iterations": result.solution.iterations,
        "seconds": {stage: round(spent, 4) for stage, spent in seconds.items()},
        "evaluations": scores,
    }


def summary(result: Result, scores: Scores, *, with_values: bool) -> str:
    verdict, _, table = repr(result).partition("\n")
    if result.status == "infeasible":
        return verdict
    solution = result.solution
    work = (
        f"{result.ground_rules:,} ground rules; {solution.solver}, {solution.iterations:,} passes"
    )
    parts = [f"{verdict}\n{work}"]
    parts += [repr(result[name]) for name in result] if with_values else [table]
    if scores:
        lines = (
            f"{name}: " + ", ".join(f"{metric} {value:.4g}" for metric, value in metrics.items())
            for name, metrics in scores.items()
        )
        parts.append("\n".join(lines))
    return "\n\n".join(parts)


def exit_by_status(result: Result) -> None:
    """Exit 0 is for a proven answer alone."""
    if result.status != "optimal":
        raise click.exceptions.Exit(1)
