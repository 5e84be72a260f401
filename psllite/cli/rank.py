"""``psllite rank``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psllite._util.display import text_table
from psllite.cli.output import echo_json, json_option, progress_bar
from psllite.cli.paths import INPUT
from psllite.cli.queries import queries_object
from psllite.cli.triples import (
    echo_scores,
    is_table,
    read_facts,
    reading_of,
    test_scores,
    triples_options,
)

if TYPE_CHECKING:
    from psllite.model import Model


@click.command(
    "rank",
    epilog="Example: psllite rank family.psl \"Fact('ada', 'grandparent', X)\" "
    "--data models/family/facts.tsv --explain",
)
@click.argument("model", type=INPUT)
@click.argument("patterns", nargs=-1, metavar="[PATTERN]...")
@click.option(
    "--data", type=INPUT, required=True, help="Triples, a folder of tables or a saved store."
)
@click.option("--top", type=click.IntRange(1), default=10, metavar="N", help="So many atoms [10].")
@click.option("--explain", is_flag=True, help="Give the rules and facts behind the first atom.")
@triples_options
@json_option
def command(
    model: Path, patterns: tuple[str, ...], data: Path, as_json: bool, **flags: Any
) -> None:
    """Find the most probable atoms that fit a pattern, with no listed targets.

    MODEL is a .psl file. With --test, a PATTERN may be just the name of the predicate to score.
    """
    from psllite.config.tables import open_data
    from psllite.model import Model

    if not patterns and not flags["test"]:
        raise click.UsageError("give a PATTERN, as in \"Fact('oslo', 'capital_of', X)\", or --test")
    with progress_bar() as progress:
        progress(f"reading {model}", 0, None)
        rules, reading = Model.from_file(model), reading_of(flags)
        predicate = patterns[0].partition("(")[0].strip() if patterns else _only_triples(rules)
        if is_table(data):
            store = read_facts(
                data, predicate, reading, rules._program.arities.get(predicate.upper(), 3)
            )
        else:
            store = open_data(data, rules._program, reading)
        asked = [one for one in patterns if "(" in one or not flags["test"]]
        found = {one: rules.rank(store, one, top=flags["top"]) for one in asked}
        scores = test_scores(store, predicate, flags)(rules, progress)
    why = {one: str(found[one].explain()) for one in found if flags["explain"] and found[one]}
    if as_json:
        echo_json(queries_object(dict(found)) | ({"explanations": why} if why else {}) | scores)
        return
    for pattern, ranking in found.items():
        table = text_table(*ranking._table(len(ranking)))
        click.echo(table if ranking else f"{pattern}: no unobserved atom fits")
        if pattern in why:
            click.echo(f"\n{why[pattern]}\n")
    echo_scores(scores, "")


def _only_triples(model: Model) -> str:
    names = {a.key: a.predicate for r in model.rules for a in r.atoms() if len(a.arguments) == 3}
    if len(names) != 1:
        raise click.UsageError("name the predicate that --test has the facts of")
    return names.popitem()[1]
