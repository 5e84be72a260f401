"""The benchmark's command line."""

import json
import os
import platform
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import click

from benchmarks import linqs, tables
from benchmarks.parts import PARTS, Settings
from benchmarks.processes import ProcessError, Record, call
from psllite._util.atomic import write_atomically

_LARGE_MODELS = ("voter-linear", "voter-squared", "transitivity", "matching")
_GENERATED = {
    "inference": (*_LARGE_MODELS, "ten-atoms"),
    "solvers": _LARGE_MODELS,
    "threads": ("voter-linear", "voter-squared", "transitivity"),
}
_ON_WORKLOADS = ("inference", "solvers", "learning", "updates")


def _workloads(folder: Path) -> Iterator[tuple[str, Path]]:
    """Configs in the folder or one level down. ``cora/model.json`` is named ``cora``."""
    for path in sorted([*folder.glob("*"), *folder.glob("*/*")]):
        if path.suffix in (".json", ".yaml", ".yml") and "predicates" in path.read_text("utf-8"):
            stem = path.stem if path.parent == folder else f"{path.parent.name}-{path.stem}"
            yield stem.replace("-model", "", 1), path


def _sizes(context: click.Context, parameter: click.Parameter, text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter("expected numbers, as in 1e6,1e7") from None


def _machine(with_linqs: bool) -> Record:
    packages = ["psllite", "numba", "duckdb", *["pslpython"] * with_linqs]
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "Python": platform.python_version(),
    } | {name: version(name) for name in packages}


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, "tables"]))
@click.option(
    "--workloads",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A folder of LINQS configs, or of folders that hold them.",
)
@click.option("--only", default="", metavar="A,B", help="Run only the models with these names.")
@click.option("--skip", default="", metavar="A,B", help="Leave out the models with these names.")
@click.option(
    "--results",
    "results_file",
    type=click.Path(dir_okay=False, path_type=Path),
    default="benchmark-results.json",
    help="Each result is added to this file as it comes, in place of an older one.",
)
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Plot growth here.")
@click.option("--linqs/--no-linqs", "with_linqs", default=True, help="Run LINQS PSL too.")
@click.option("--linqs-limit", type=click.FloatRange(min=0), help="Seconds for a LINQS run.")
@click.option("--solver-limit", default=30.0, help="Seconds for OSQP or Clarabel on a model.")
@click.option("--repeats", type=click.IntRange(min=1), default=3, help="Runs of psllite.")
@click.option("--size", default=1e6, help="Ground rules of a generated model.")
@click.option("--growth-sizes", default="1e6,1e7,1e8", callback=_sizes)
@click.option("--growth-model", type=click.Choice(_LARGE_MODELS), default="transitivity")
def main(
    parts: tuple[str, ...],
    workloads: Path | None,
    only: str,
    skip: str,
    results_file: Path,
    plot: Path | None,
    with_linqs: bool,
    linqs_limit: float | None,
    solver_limit: float,
    repeats: int,
    size: float,
    growth_sizes: list[float],
    growth_model: str,
) -> None:
    """Run the given parts (by default all), and print every result so far as Markdown.

    The part "tables" only prints.
    """
    chosen = [part for part in parts or PARTS if part != "tables"]
    if with_linqs and {"inference", "learning"} & set(chosen) and linqs.jar() is None:
        raise click.UsageError("LINQS needs Java and `pip install pslpython json5`; or --no-linqs")
    configs = dict(_workloads(workloads)) if workloads else {}
    wanted, skipped = (set(names.split(",")) - {""} for names in (only, skip))
    if unknown := (wanted | skipped) - {*configs, *_GENERATED["inference"]}:
        raise click.UsageError(f"no model is named {', '.join(sorted(unknown))}")
    settings = Settings(with_linqs, linqs_limit, solver_limit, repeats)
    results = json.loads(results_file.read_text("utf-8")) if results_file.exists() else {}
    results["generated"] = _GENERATED["inference"]

    failed = False
    for part in chosen:
        names = [*(configs if part in _ON_WORKLOADS else ()), *_GENERATED.get(part, ())]
        models = {n: (n, size) for n in names if n not in skipped and (n in wanted or not wanted)}
        if part == "growth":
            models = {f"{growth_model} {rows:,.0f}": (growth_model, rows) for rows in growth_sizes}
        for label, (name, rows) in models.items():
            click.echo(f"{part}: {label}", err=True)
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    config = configs.get(name) or call("generators.generate", name, rows, scratch)
                    record = PARTS[part](Path(config), Path(scratch), settings)
            except ProcessError as error:
                click.echo(f"  failed with {error}", err=True)
                failed = True
                continue
            if record:
                results.setdefault(part, {}).setdefault(label, {}).update(record)
                results.setdefault("machine", {}).update(_machine("linqs" in record))
                with write_atomically(results_file) as file:
                    json.dump(results, file, indent=1)
    click.echo(tables.markdown(results))
    if plot and "growth" in results:
        tables.plot_growth(results, plot)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
