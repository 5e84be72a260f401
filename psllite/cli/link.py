"""psllite link: find the records that describe one thing, in one table or between two."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psllite._util.atomic import write_atomically
from psllite.cli.inputs import TABLE_FLAGS, table_options
from psllite.cli.output import echo_json, json_option, progress_bar
from psllite.cli.paths import OUTPUT_FILE, check_distinct

if TYPE_CHECKING:
    from psllite.records import Linkage

_FILE = click.Path(dir_okay=False, path_type=Path)
_KINDS = ("text", "code", "date", "number", "exact", "ignore")
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".parquet", ".feather", ".json", ".jsonl", ".gz", ".zip")
_EXAMPLES = """\b
Examples:
  psllite link people.csv --output clusters.tsv
  psllite link ours.csv theirs.csv --one-to-one --output links.tsv
  psllite link people.csv --explain r86 r144
"""


@click.command("link", epilog=_EXAMPLES)
@click.argument("table", type=_FILE)
@click.argument("other", type=_FILE, required=False)
@click.option("--one-to-one", is_flag=True, help="A record has one partner at most.")
@click.option("--output", type=OUTPUT_FILE, help="Write the clusters or links here: .tsv or .csv.")
@click.option("--id", metavar="COLUMN", help="The column of the records' ids.")
@click.option(
    "--explain", nargs=2, multiple=True, metavar="ID ID", help="Say why two were joined, or not."
)
@click.option(
    "--compare", multiple=True, metavar="COLUMN=KIND", help=f"KIND is {', '.join(_KINDS)}."
)
@click.option(
    "--block", multiple=True, metavar="COLUMN,...", help="Also compare pairs that share these."
)
@click.option("--same", type=_FILE, help="A table of pairs of ids that are known to be the same.")
@click.option("--different", type=_FILE, help="A table of pairs of ids that are known to differ.")
@click.option("--rules", type=_FILE, help="Add the rules of this .psl file.")
@click.option("--model", type=_FILE, help="Use this saved model, and learn nothing.")
@click.option("--save-model", type=OUTPUT_FILE, help="Write the model as a .psl file.")
@click.option("--ask", type=click.IntRange(0), metavar="N", help="Ask you about N pairs in all.")
@click.option("--answers", metavar="FILE", help="Keep your answers here [TABLE.answers.jsonl].")
@click.option("--review", is_flag=True, help="Go over your answers, the most disputed first.")
@table_options
@json_option
def command(
    table: Path,
    other: Path | None,
    output: Path | None,
    save_model: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Find the records that describe one thing. It needs no labels and no settings.

    For one TABLE it writes each id and its cluster. For two it writes the ids of each link, left
    and right, and its probability.
    """
    from psllite import records
    from psllite.records.frames import table_of

    if output and output.suffix.lower() in _NOT_TEXT:
        raise click.UsageError(f"--output writes .tsv or .csv, and not {output.suffix}")
    files = {name: flags[name] for name in ("same", "different", "rules", "model") if flags[name]}
    check_distinct([table, other, *files.values()], [output, save_model])
    reading: Any = {name: flags[name] for name in TABLE_FLAGS if flags[name] is not None}
    with progress_bar() as progress:
        linkage = records.link(
            *(table_of(path, "the records", reading) for path in (table, other) if path),
            one_to_one=flags["one_to_one"],
            id=flags["id"],
            compare=dict(map(_comparison, flags["compare"])),
            blocks=[[column.strip() for column in one.split(",")] for one in flags["block"]],
            progress=progress,
            **files,
        )
    if flags["ask"] is not None or flags["answers"] or flags["review"]:
        from psllite.asking import ask_at_terminal

        answers = flags["answers"] or f"{table}.answers.jsonl"
        linkage = linkage.ask(
            expert=ask_at_terminal,
            budget=flags["ask"] or 0,
            answers=answers,
            review=flags["review"],
        )
        click.echo(f"\nYour answers are in {answers}.", err=True)
    reasons = [linkage.explain(*pair) for pair in flags["explain"]]
    printing = not (output or as_json or reasons or save_model)
    if output or printing:
        _write(linkage, output, linked=other is not None)
    if save_model:
        linkage.model.save(save_model)
    if as_json:
        explained = [asdict(r) | {"fields": [f._asdict() for f in r.fields]} for r in reasons]
        paths = {"output": output and str(output), "model": save_model and str(save_model)}
        echo_json(linkage.summary() | {"explanations": explained} | paths)
    else:
        click.echo("\n\n".join(map(repr, [linkage, *reasons])), err=printing)


def _comparison(text: str) -> tuple[str, Any]:
    from psllite import records

    column, _, kind = text.rpartition("=")
    if not column or kind not in _KINDS:
        raise click.UsageError(f"--compare takes COLUMN=KIND, with one of {', '.join(_KINDS)}")
    return column, None if kind == "ignore" else getattr(records, kind)()


def _write(linkage: Linkage, path: Path | None, linked: bool) -> None:
    frame = linkage.links.round({"probability": 6}) if linked else linkage.clusters
    separator = "," if path and path.suffix.lower() == ".csv" else "\t"
    with write_atomically(path) if path else nullcontext(sys.stdout) as file:
        frame.to_csv(file, sep=separator, index=False, lineterminator="\n")
