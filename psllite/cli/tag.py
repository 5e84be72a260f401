"""``psllite tag``: tag sentences with a saved tagger."""

from pathlib import Path
from typing import Any

import click

from psllite._util.atomic import write_atomically
from psllite.cli.imitate import reading_options
from psllite.cli.output import echo_json, json_option, progress_bar
from psllite.cli.paths import OUTPUT_FILE, check_distinct


@click.command()
@click.argument("tagger")
@click.argument("file")
@click.option("--output", type=OUTPUT_FILE, help="Write here, and not to stdout.")
@click.option("--vectors", metavar="MODEL", help="The tagger's model, if that has moved.")
@reading_options
@json_option
def command(
    tagger: str, file: str, output: Path | None, vectors: str | None, as_json: bool, **reading: Any
) -> None:
    """Print each word of FILE with its tag, and a blank line between sentences."""
    from psllite.imitation import Tagger, read_sentences

    check_distinct([tagger, file], [output])
    loaded = Tagger.open(tagger, vectors=vectors)
    sentences = read_sentences(file, **reading)
    with progress_bar() as progress:
        tagged = list(zip(sentences, loaded.tag(sentences, progress=progress), strict=True))
    text = "\n".join(
        "".join(f"{word}\t{tag}\n" for word, tag in zip(sentence.words, tags, strict=True))
        for sentence, tags in tagged
    )
    if output is not None:
        with write_atomically(output) as written:
            written.write(text)
    if as_json:
        echo_json({"sentences": [{"words": one.words, "tags": tags} for one, tags in tagged]})
    elif output is None:
        click.echo(text.encode(), nl=False)
