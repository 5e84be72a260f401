"""``psllite learn``."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psllite.cli.inputs import Job, model_options, solver_options
from psllite.cli.output import echo_json, json_option, progress_bar

if TYPE_CHECKING:
    from psllite.config import Setup
    from psllite.model import Model


@click.command("learn")
@model_options
@click.option("--method", metavar="NAME", help="gradient (the default), perceptron or search.")
@click.option("--loss", metavar="NAME", help="squared, cross-entropy or ranking [by evaluation].")
@click.option("--steps", type=click.IntRange(1), help="The most steps to take [40; search 200].")
@click.option("--regularization", type=float, help="The pull towards the given weights [1].")
@click.option("--seed", type=click.IntRange(0), help="For the search [0].")
@solver_options
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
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
    with progress_bar() as progress:
        job = Job(flags, progress)
        setup = job.load("learn")
        fitted = learned(job, setup)
    model, history = Model(setup.unrelaxed(fitted.rules)), fitted.history
    if output is not None:
        model.save(output)
    if as_json:
        echo_json(
            {
                "rules": [str(rule) for rule in model.rules],
                "weights": [rule.weight for rule in model.rules],
                "history": history,
                "seconds": {stage: round(spent, 4) for stage, spent in job.seconds.items()},
            }
        )
        return
    if history:  # a comment, so that the printed rules are a .psl file too
        click.echo(f"# loss {history[0]:.4g} -> {history[-1]:.4g} in {len(history) - 1} steps")
    click.echo(repr(model) if output is None else f"wrote {output}")


def learned(job: Job, setup: Setup) -> Model:
    """Learn as the config asks, unless a flag says otherwise."""
    from psllite.model import Model

    options = setup.options
    asked: dict[str, Any] = {"method": options.learner, "seed": options.seed}
    if job.flags.get("method") in (None, options.learner):
        asked |= {"loss": options.loss, "steps": options.steps}
    names = ("method", "loss", "steps", "regularization", "seed")
    asked |= {name: job.flags[name] for name in names if job.flags.get(name) is not None}
    began = time.perf_counter()
    model = Model(setup.program.rules).learn(
        job.store(setup),
        evaluations=setup.evaluations,
        **asked,
        **job.grounding(setup),
        **job.solving(setup),
    )
    job.seconds["learn"] = time.perf_counter() - began
    return model
