"""What the commands that solve have to say about a result."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from psllite.cli.output import rounded

if TYPE_CHECKING:
    from psllite.config import Setup
    from psllite.result import Result

Scores = dict[str, dict[str, float]]


def evaluations(result: Result, setup: Setup) -> Scores:
    """The config's evaluations, and the default ones for any other predicate with truth."""
    from psllite.evaluation.scoring import evaluate

    if result.status == "infeasible":
        return {}
    named = {evaluation.predicate.upper() for evaluation in setup.evaluations}
    return evaluate(
        result.potentials,
        result.solution.values,
        setup.evaluations,
        set(result.potentials.columns) - named,
    )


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
        "seconds": rounded(seconds),
        "evaluations": scores,
    }


def verdict(result: Result) -> str:
    return repr(result).partition("\n")[0]


def summary(result: Result, scores: Scores, *, with_values: bool) -> str:
    first, _, table = repr(result).partition("\n")
    if result.status == "infeasible":
        return first
    work = f"{result.solution.solver}, {result.solution.iterations:,} iterations"
    parts = [f"{first}\n{result.ground_rules:,} ground rules; {work}"]
    parts += [repr(result[name]) for name in result] if with_values else [table]
    if scores:
        lines = (
            f"{name}: " + ", ".join(f"{metric} {value:.4g}" for metric, value in metrics.items())
            for name, metrics in scores.items()
        )
        parts.append("\n".join(lines))
    return "\n\n".join(parts)


def exit_by_status(result: Result) -> None:
    """Exit 0 is for a proven answer, or the best one within the time that the user allowed."""
    if result.status not in ("optimal", "feasible"):
        raise click.exceptions.Exit(1)
