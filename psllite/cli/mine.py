"""``psllite mine``."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psllite._util.display import counted
from psllite.cli.inputs import seed_option, time_limit_option
from psllite.cli.output import echo_json, json_option, progress_bar, rounded
from psllite.cli.paths import INPUT, OUTPUT_FILE
from psllite.cli.triples import (
    echo_scores,
    is_table,
    read_facts,
    reading_of,
    test_scores,
    triples_options,
)

if TYPE_CHECKING:
    from psllite.store import Store


@click.command(
    "mine", epilog="Example: psllite mine models/family/facts.tsv --rules 3 --output family.psl"
)
@click.argument("data", type=INPUT)
@click.argument("predicates", nargs=-1, metavar="[PREDICATE]...")
@click.option("--relation", multiple=True, metavar="NAME", help="Triples: mine only this relation.")
@click.option("--rules", type=click.IntRange(1), metavar="N", help="The most for one relation.")
@click.option("--start", type=INPUT, help="A .psl file whose rules are kept and added to.")
@time_limit_option
@seed_option
@click.option("--memory-limit", metavar="SIZE", help="Stay within this, as in 4GB.")
@click.option("--output", type=OUTPUT_FILE, help="A .psl file for the rules, or they are printed.")
@triples_options
@json_option
def command(
    data: Path, predicates: tuple[str, ...], output: Path | None, as_json: bool, **flags: Any
) -> None:
    """Learn rules from facts.

    DATA is a file of triples, which become Fact(head, relation, tail). Or it is a folder of
    tables or a saved store, and PREDICATE says what to predict.
    """
    from psllite.language import Definition, file_text
    from psllite.mining.miner import mine
    from psllite.model import Model

    if not is_table(data) and not predicates:
        raise click.UsageError(f"{data} is no file of triples, so name the PREDICATE to mine")
    if len(predicates) > 1 and (is_table(data) or flags["test"]):
        raise click.UsageError("a file of triples, and --test, take one PREDICATE")
    names, began = list(predicates) or ["Fact"], time.perf_counter()
    with progress_bar() as progress:
        progress(f"reading {data}", 0, None)
        store = _read(data, names[0], reading_of(flags))
        scores_of = test_scores(store, names[0], flags)
        model = mine(
            store,
            names,
            relations=flags["relation"] or None,
            rules=flags["rules"],
            start=flags["start"] and Model.from_file(flags["start"]),
            time_limit=flags["time_limit"],
            seed=flags["seed"] or 0,
            memory_limit=flags["memory_limit"],
            progress=progress,
        )
        if output is not None:
            model.save(output)
        seconds = {"mine": time.perf_counter() - began}
        scores = scores_of(model, progress)
    weighted = sum(not isinstance(rule, Definition) for rule in model.rules)
    if as_json:
        where = {"output": str(output)} if output else {"text": file_text(model.rules)}
        echo_json({"rules": weighted, **where, **scores, "seconds": rounded(seconds)})
        return
    written = f"wrote {counted(weighted, 'rule')} to {output}"
    click.echo(written if output else file_text(model.rules).rstrip())
    echo_scores(scores, "" if output else "# ")


def _read(data: Path, predicate: str, reading: Any) -> Store:
    from psllite.store import Store
    from psllite.store.folder import load_every_table

    if is_table(data):
        return read_facts(data, predicate, reading)
    return load_every_table(data, reading) if data.is_dir() else Store.open(data)
