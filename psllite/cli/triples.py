"""What ``mine`` and ``rank`` share: plain files of triples, and the scores on a test file."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psllite.cli.inputs import TABLE_FLAGS, table_options, together
from psllite.cli.paths import INPUT

if TYPE_CHECKING:
    from psllite._util.progress import Progress
    from psllite.model import Model
    from psllite.store import Store

triples_options = together(
    click.option("--test", type=INPUT, help="Score these held-out facts: filtered MRR and Hits@k."),
    click.option(
        "--known",
        type=INPUT,
        multiple=True,
        help="With --test: more true facts, such as a validation set, that are no rivals.",
    ),
    click.option(
        "--columns",
        metavar="H,R,T",
        help="Triples: the columns of head, relation and tail, by name or from 0.",
    ),
    table_options,
)


def reading_of(flags: dict[str, Any]) -> dict[str, Any]:
    reading = {name: flags[name] for name in TABLE_FLAGS if flags[name] is not None}
    if flags["columns"]:
        names = (name.strip() for name in flags["columns"].split(","))
        reading["columns"] = [int(name) if name.isdecimal() else name for name in names]
    return reading


def is_table(path: Path) -> bool:
    """Whether it is one table: no folder, and no saved store."""
    from psllite.tables.options import TABLE_SUFFIXES

    return not path.is_dir() and path.suffix.lower() in (*TABLE_SUFFIXES, ".gz")


def read_facts(path: Path, predicate: str, reading: dict[str, Any], arity: int = 3) -> Store:
    from psllite.store import Store

    store = Store()
    store.declare(predicate, arity)
    store.observe(predicate, path, **reading)
    return store


def test_scores(
    store: Store, predicate: str, flags: dict[str, Any]
) -> Callable[[Model, Progress], dict[str, Any]]:
    """Reads the test files at once, so that a bad one is refused before any long work."""
    from psllite._util.diagnostics import warn
    from psllite._util.display import counted
    from psllite.ranking.metrics import filtered_scores

    if not flags["test"]:
        if flags["known"]:
            raise click.UsageError("--known needs --test")
        return lambda model, progress: {}
    arity = store.relation(predicate).arity
    if arity < 2:
        raise click.UsageError(f"--test ranks the arguments of a pair, but {predicate} has one")

    def facts_in(path: Path) -> list[tuple[str, ...]]:
        rows = read_facts(path, predicate, reading_of(flags), arity).rows(predicate)
        return [tuple(map(str, row[:-1])) for row in rows if row[-1] > 0]

    listed = facts_in(flags["test"])
    known = [one for path in flags["known"] for one in facts_in(path)]
    if arity == 3:
        _check_columns(flags["test"], listed, store, predicate)
    tests = [fact for fact in listed if store.get(predicate, fact) is None]
    if len(tests) < len(listed):
        seen = counted(len(listed) - len(tests), "test fact")
        warn("observed-test", f"the data already has {seen}, which the scores leave out")

    def scores(model: Model, progress: Progress) -> dict[str, Any]:
        rank = partial(model.rank, store)
        return {"test": filtered_scores(rank, predicate, tests, known, progress)}

    return scores


def _check_columns(path: Path, tests: list[tuple[str, ...]], store: Store, predicate: str) -> None:
    """Test triples in another order than the data's would score 0, as if the rules were bad."""
    relations, facts = {fact[1] for fact in tests}, list(store.rows(predicate))
    if any(str(fact[1]) in relations for fact in facts):
        return
    if entities := relations & {str(entity) for fact in facts for entity in (fact[0], fact[2])}:
        raise click.UsageError(
            f"{path} has {min(entities)!r} as a relation, but the data has it as an entity; "
            "give both files the same order of columns"
        )


def echo_scores(scores: dict[str, Any], prefix: str) -> None:
    if test := scores.get("test"):
        hits = ", ".join(f"Hits@{k} {test[f'hits@{k}']:.3f}" for k in (1, 3, 10))
        click.echo(f"{prefix}filtered MRR {test['mrr']:.3f}, {hits}; {test['queries']:,} queries")
