"""What a person who labels meets: the wait for the next question, and the estimate of quality.

    python -m benchmarks.labelling wait TRAIN [--vectors MODEL]
    python -m benchmarks.labelling estimate TRAIN...

TRAIN has gold tags, which answer in the person's place.
"""

import tempfile
import time
from pathlib import Path

import click
import numpy as np

from psllite._util.display import text_table
from psllite.imitation import Question, Reply, Span, imitate, read_sentences
from psllite.imitation.answers.questions import span_around
from psllite.imitation.answers.terminal import heading
from psllite.imitation.text.schemes import Scheme

UNDO_EVERY = 97


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("train")
@click.option("--vectors", metavar="MODEL")
@click.option("--budget", default=3000)
def wait(train: str, vectors: str | None, budget: int) -> None:
    """From a reply to the next span question, with each answer written to disk."""
    sentences = read_sentences(train)
    scheme = Scheme.of(tag for each in sentences for tag in each.tags or ())
    waits: dict[str, list[float]] = {"start": [], "answer": [], "undo": []}
    replied, after, turn = time.perf_counter(), "start", 0

    def expert(question: Question) -> Span | Reply:
        nonlocal replied, after, turn
        heading(question)
        waits[after].append(1000 * (time.perf_counter() - replied))
        turn += 1
        spans = scheme.read(sentences[question.sentence].tags or ())
        after, replied = "answer" if turn % UNDO_EVERY else "undo", time.perf_counter()
        return (
            span_around(spans, question.index, question.span) if after == "answer" else Reply.UNDO
        )

    with tempfile.TemporaryDirectory() as folder:
        answers = Path(folder, "answers")
        run = imitate(
            sentences, expert=expert, ask="spans", budget=budget, vectors=vectors, answers=answers
        )
    began = time.perf_counter()
    run.estimate()
    waits["estimate"] = [1000 * (time.perf_counter() - began)]
    rows = [
        [name, len(ms), *np.percentile(ms, [50, 99, 100]).round(1)] for name, ms in waits.items()
    ]
    click.echo(
        text_table([f"{run.words:,} words; ms after", "times", "median", "99%", "most"], rows)
    )


@main.command()
@click.argument("files", nargs=-1)
@click.option("--seed", default=0)
def estimate(files: tuple[str, ...], seed: int) -> None:
    """The estimate against the score on a random third of at most 3,000 sentences."""
    rows = []
    for file in files:
        sentences = read_sentences(file)
        order = np.random.default_rng(seed).permutation(len(sentences))[:3000].tolist()
        test, train = ([sentences[n] for n in part] for part in np.split(order, [len(order) // 3]))
        ask = "spans" if any("O" in (each.tags or ()) for each in train) else "words"
        for budget in (200, 500, 1500):
            run, before = (
                imitate(train, budget=n, ask=ask, seed=seed) for n in (budget, budget - 100)
            )
            guess, true = run.estimate(), run.tagger.score(test)
            assert guess is not None
            figures = [
                true,
                guess.score,
                guess.low,
                guess.high,
                true - before.tagger.score(test),
                guess.gain,
            ]
            rows.append([Path(file).name, budget, *np.round(figures, 1)])
    header = ["file", "questions", "score", "estimate", "low", "high", "gain", "its estimate"]
    click.echo(text_table(header, rows))


if __name__ == "__main__":
    main()
