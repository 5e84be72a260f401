"""``psllite tag``: tag sentences with a saved tagger."""

from pathlib import Path
from typing import Any

import click

from psllite._util.atomic import write_atomically
from psllite.cli.imitate import reading_options
from psllite.cli.paths import OUTPUT_FILE, check_distinct


@click.command()
@click.argument("tagger")
@click.argument("file")
@click.option("--output", type=OUTPUT_FILE, help="Write here, and not to stdout.")
@reading_options
def command(tagger: str, file: str, output: Path | None, **reading: Any) -> None:
    """Print each word of FILE with its tag, and a blank line between sentences."""
    from psllite.imitation import Tagger, read_sentences

    check_distinct([tagger, file], [output])
    loaded = Tagger.open(tagger)
    sentences = read_sentences(file, **reading)
    text = "\n".join(
        "".join(f"{word}\t{tag}\n" for word, tag in zip(sentence.words, tags, strict=True))
        for sentence, tags in zip(sentences, loaded.tag(sentences), strict=True)
    )
    if output is not None:
        with write_atomically(output) as written:
            written.write(text)
    else:
        click.echo(text.encode(), nl=False)
