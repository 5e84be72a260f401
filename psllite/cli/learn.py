"""``psllite learn``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psllite.cli.inputs import model_options, solver_options
from psllite.cli.job import Job
from psllite.cli.output import echo_json, json_option, rounded
from psllite.cli.paths import OUTPUT_FILE, check_distinct

if TYPE_CHECKING:
    from psllite.config import Setup
    from psllite.language import Rule


@click.command("learn")
@model_options
@click.option("--method", metavar="NAME", help="gradient (the default), perceptron or search.")
@click.option("--loss", metavar="NAME", help="squared, cross-entropy or ranking [by evaluation].")
@click.option(
    "--steps", type=click.IntRange(1), metavar="N", help="The most steps to take [40; search 200]."
)
@click.option("--regularization", type=float, help="The pull towards the given weights [1].")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="For the search [0].")
@solver_options
@click.option(
    "--output",
    type=OUTPUT_FILE,
    help="A .psl file for the learned rules. Without it they are printed.",
)
@json_option
def command(output: Path | None, as_json: bool, **flags: Any) -> None:
    """Learn the rules' weights from the truth of the targets.

    MODEL is a .psl file, or a LINQS PSL config in JSON or YAML, whose `learn` data is used.
    """
    from psllite.model import Model

    if output is not None and output.suffix.lower() in (".json", ".yaml", ".yml", ".data"):
        raise click.BadParameter("it receives rules, so name a .psl file", param_hint="--output")
    check_distinct([flags["data"]], [output])  # the rules may be replaced by the learned ones
    job = Job(flags)
    with job.working():
        setup = job.load("learn")
        learned = job.learn(setup)
    model, history = Model(setup.unrelaxed(learned.rules)), learned.history
    if output is not None:
        model.save(output)
    if as_json:
        echo_json(learning_object(job, setup, model.rules, history))
        return
    if history:  # a comment, so that the printed rules are a .psl file too
        click.echo(f"# loss {history[0]:.4g} -> {history[-1]:.4g} in {len(history) - 1} steps")
    click.echo(repr(model) if output is None else f"wrote {output}")


def learning_object(
    job: Job, setup: Setup, rules: Sequence[Rule], history: Sequence[float]
) -> dict[str, Any]:
    return {
        "method": job.flags.get("method") or setup.options.learner,
        "rules": list(map(str, rules)),
        "weights": [rule.weight for rule in rules],
        "history": history,
        "seconds": rounded(job.seconds),
    }
