"""``psllite tag``: tag sentences with a saved tagger."""

from typing import Any

import click

from psllite.cli.imitate import check_distinct, reading_options
from psllite.files.atomic import write_atomically


@click.command()
@click.argument("tagger")
@click.argument("file")
@click.option("--output", metavar="FILE", help="Write here, and not to stdout.")
@reading_options
def command(tagger: str, file: str, output: str | None, **reading: Any) -> None:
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
