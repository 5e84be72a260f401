"""``psllite run``."""

from __future__ import annotations

import io
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from psllite.cli import learn
from psllite.cli.ground import write_ground_rules
from psllite.cli.infer import as_object, evaluations, exit_by_status, summary
from psllite.cli.inputs import Job, model_options, solver_options
from psllite.cli.linqs_flags import LinqsCommand, config_options
from psllite.cli.output import echo_json, json_option, progress_bar
from psllite.errors import OptionError, warn
from psllite.files.atomic import write_atomically

if TYPE_CHECKING:
    from psllite.config import ModelFiles, Setup
    from psllite.language import Rule
    from psllite.result import Result

_PATH = click.Path(path_type=Path)


@click.command("run", cls=LinqsCommand)
@model_options
@solver_options
@click.option("-i", "--infer", metavar="[METHOD]", help="Run inference.")
@click.option("-l", "--learn", metavar="[LEARNER]", help="Learn the weights first.")
@click.option("-o", "--output", type=_PATH, help="A folder for PREDICATE.txt files.")
@click.option("-D", "definitions", multiple=True, metavar="NAME=VALUE", help="A config option.")
@click.option("-p", "--properties", type=_PATH, help="A file of config options.")
@click.option("-int", "--int-ids", is_flag=True, help="Arguments are integers.")
@click.option("-e", "--eval", "evaluators", multiple=True, metavar="NAME...", help="Evaluators.")
@click.option("--groundrules", metavar="[PATH]", help="Write the ground rules.")
@click.option("--satisfaction", metavar="[PATH]", help="Write them with their satisfaction.")
@click.option("--h2path", "--postgres", "--log", "-4j", "--log4j", hidden=True, expose_value=False)
@click.option("--skipAtomCommit", is_flag=True, hidden=True, expose_value=False)
@click.version_option(None, "-v", "--version", package_name="psllite")
@json_option
def command(as_json: bool, **flags: Any) -> None:
    """Learn and infer as a LINQS PSL config asks, with LINQS PSL's flags.

    MODEL may also be given with -c/--config or -m/--model, and the data with -d. The flags for
    storage and logging are accepted and have no effect.
    """
    from psllite.config import ModelFiles
    from psllite.store.options import ReadingOptions

    files = ModelFiles(
        flags["model"],
        data=flags["data"],
        rules=flags["rules"],
        options=config_options(flags),
        reading={name: flags.get(name) for name in ReadingOptions.__annotations__},
    )
    learns, infers = files.options("learn").learn, files.options("infer").infer
    if not (learns or infers):
        warn("this runs nothing, as in LINQS PSL; pass --infer, or set runtime.inference to true")
    report: dict[str, Any] = {}
    learned = _learn(files, flags, report, as_json) if learns else None
    result = _infer(files, flags, learned, report, as_json) if infers else None
    if as_json:
        echo_json(report)
    if result is not None:
        exit_by_status(result)


def _load(files: ModelFiles, job: Job, phase: str, learned: tuple[Rule, ...] | None) -> Setup:
    began = time.perf_counter()
    setup = files.load(phase, learned=learned, progress=job.progress)
    job.seconds["load"] = time.perf_counter() - began
    # The legacy --eval scores every open predicate that has truth.
    named = [
        files.evaluation(relation.name, evaluator, phase)
        for evaluator in job.flags["evaluators"]
        for relation in job.store(setup).relations.values()
        if relation.open and len(relation.table("truth"))
    ]
    if job.flags["evaluators"] and not named:
        raise OptionError("--eval needs truth for a predicate that is inferred")
    return replace(setup, evaluations=(*setup.evaluations, *named))


def _learn(
    files: ModelFiles, flags: dict[str, Any], report: dict[str, Any], as_json: bool
) -> tuple[Rule, ...]:
    from psllite.language import format_rules
    from psllite.model import Model

    began = time.perf_counter()
    with progress_bar() as progress:
        job = Job(flags, progress)
        setup = _load(files, job, "learn", None)
        model = learn.learned(job, setup)
    options = setup.options
    rules = setup.unrelaxed(model.rules)
    path = options.learned_path
    if path is None and flags["model"].suffix.lower() == ".psl":
        path = flags["model"].with_stem(f"{flags['model'].stem}-learned")
    if path is not None:
        Model(rules).save(path)
    if not as_json and options.print_learned:
        click.echo(f"learned rules are in {path}\n" if path else format_rules(rules))
    report["learning"] = {
        "method": options.learner,
        "rules": list(map(str, rules)),
        "history": list(model.history),
        "seconds": time.perf_counter() - began,
    }
    return rules


def _infer(
    files: ModelFiles,
    flags: dict[str, Any],
    learned: tuple[Rule, ...] | None,
    report: dict[str, Any],
    as_json: bool,
) -> Result:
    with progress_bar() as progress:
        job = Job(flags, progress)
        setup = _load(files, job, "infer", learned)
        result = job.infer(setup)
    options = setup.options
    if options.print_ground_rules or options.ground_rules_path:
        with _opened(options.ground_rules_path, as_json) as file:
            write_ground_rules(result.potentials, file)
    if result.status != "infeasible":
        if flags["satisfaction"] is not None:
            with _opened(flags["satisfaction"], as_json) as file:
                _write_satisfaction(result, file)
        if options.results_folder is not None:
            result.save(options.results_folder)
        elif options.print_results and not as_json:
            _print_values(result)
    scores = evaluations(result, setup)
    report |= as_object(result, scores, job.seconds)
    if not as_json:
        click.echo(summary(result, scores, with_values=False))
    return result


def _opened(path: Path | str | None, as_json: bool) -> AbstractContextManager[IO[str]]:
    if path:
        return write_atomically(path)
    return nullcontext(sys.stderr if as_json else sys.stdout)


def _write_satisfaction(result: Result, file: IO[str]) -> None:
    listing = io.StringIO()
    write_ground_rules(result.potentials, listing)
    lines = iter(listing.getvalue().split("\n"))
    file.write(f"{next(lines)}\tSatisfaction\n")
    for block in result.potentials.problem.blocks:
        for distance in block.distances(result.solution.values).tolist():
            file.write(f"{next(lines)}\t{1 - distance:.6f}\n")


def _print_values(result: Result) -> None:
    for name in result:
        lines = []
        for key, value in result[name].items():
            arguments = ", ".join(f"'{a}'" for a in (key if isinstance(key, tuple) else (key,)))
            lines.append(f"{name.upper()}({arguments}) = {value:.6f}\n")
        click.echo("".join(lines))
