"""``psllite imitate``: train a tagger from few labels."""

import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psllite._util.atomic import write_atomically
from psllite._util.checks import check_choice
from psllite.cli.ask import person_and_progress
from psllite.cli.inputs import together
from psllite.cli.output import echo_json, json_option, progress_bar
from psllite.cli.paths import OUTPUT_FILE, check_distinct
from psllite.errors import DataError, OptionError

if TYPE_CHECKING:
    from psllite.imitation import Run
    from psllite.imitation.heuristics.lists import Heuristic, Several
    from psllite.imitation.text.schemes import Scheme

_DISPUTES_SHOWN = 10
_READING = ("file_format", "word_column", "tag_column", "heuristic_column", "encoding")
_HEURISTICS = ("gazetteer", "ignore_case", "dictionary", "heuristic_model", "named")

reading_options = together(
    click.option(
        "--format",
        "file_format",
        type=click.Choice(["columns", "conllu", "text"]),
        help="By default, whichever a file looks like.",
    ),
    click.option("--word-column", type=int, metavar="N", help="Columns count from 1."),
    click.option("--tag-column", type=int, metavar="N", help="0 if there is none."),
    click.option("--heuristic-column", type=int, metavar="N", help="0 if there is none."),
    click.option("--encoding", help="The files' encoding, if it is an unusual one."),
)


@click.command(
    epilog="Example: psllite imitate text.txt --labels PER,LOC --gazetteer LOC=places.txt "
    "--output my.tagger"
)
@click.argument("train")
@click.option("--test", metavar="FILE", help="Sentences to score the tagger on.")
@click.option(
    "--method",
    default="margin",
    metavar="NAME",
    help="margin (default), dagger, dagger-feat, active-dagger, active-dagger-feat, leaqi, "
    "leaqi-noat or leaqi-noisy.",
)
@click.option("--budget", type=int, help="The most questions; for margin, a tenth of the words.")
@click.option("--seed", type=int, default=0, help="The same seed gives the same run.")
@click.option("--predictions", type=OUTPUT_FILE, help="Write the test sentences' tags here.")
@click.option("--output", type=OUTPUT_FILE, help="Save the tagger, for `psllite tag`.")
@click.option("--history", type=OUTPUT_FILE, help="Save the run's history as a store.")
@click.option(
    "--expert",
    type=click.Choice(["gold", "terminal"]),
    help="Who answers: by default the gold tags, and you if there are none.",
)
@click.option("--labels", metavar="A,B,C", help="The tags; by default, those of the gold column.")
@click.option(
    "--answers",
    metavar="FILE",
    help="Keep answers here and resume from it; at the terminal, TRAIN.answers.jsonl by default.",
)
@click.option(
    "--ask",
    type=click.Choice(["words", "spans"]),
    help="By default words, but spans for a person at a terminal whose labels mark spans.",
)
@click.option("--status", is_flag=True, help="Ask nothing; show progress and disputed answers.")
@click.option("--review", is_flag=True, help="Go over your answers, the most disputed first.")
@click.option("--find", metavar="TEXT", help="Show or review only the answers with this text.")
@click.option("--import", "start_from", metavar="FILE", help="Start from the tags in this file.")
@click.option(
    "--export",
    "exports",
    type=OUTPUT_FILE,
    multiple=True,
    help="Write TRAIN with your tags and the tagger's: as .jsonl, .json, or else CoNLL.",
)
@click.option("--vectors", metavar="MODEL", help="Add word vectors: a Hugging Face name or folder.")
@click.option("--gazetteer", multiple=True, metavar="TYPE=FILE", help="Names, one a line.")
@click.option("--ignore-case", is_flag=True, help="Match the gazetteer's names in any case.")
@click.option("--dictionary", metavar="FILE", help="A word and its tag on each line.")
@click.option("--heuristic-model", metavar="FILE.psl", help="Rules that infer Tag(Word, Label).")
@click.option(
    "--heuristic",
    "named",
    multiple=True,
    metavar="NAME=SOURCE",
    help="One of several heuristics: a column's number, a .psl file or a dictionary's file.",
)
@click.option("--distil", is_flag=True, help="Make the tagger need no heuristic afterwards.")
@click.option("--metric", type=click.Choice(["f1", "accuracy"]), help="f1 if O is a label.")
@click.option("--passes", type=int, help="The most passes over the sentences.")
@click.option("--training", type=click.Choice(["online", "aggregate", "replay"]))
@click.option("--refit/--no-refit", default=None, help="Train afresh on all answers at the end.")
@click.option("--rate", type=float, help="AdaGrad's learning rate.")
@click.option("--b", type=float, help="Select a word with probability b / (b + margin).")
@click.option("--beta", type=float, help="The chance that the expert moves in a roll-out.")
@click.option("--beta-decay", type=float, help="Multiplies beta after each sentence.")
@reading_options
@json_option
def command(
    train: str,
    test: str | None,
    predictions: Path | None,
    output: Path | None,
    history: Path | None,
    expert: str | None,
    labels: str | None,
    answers: str | None,
    ask: str | None,
    status: bool,
    review: bool,
    find: str | None,
    exports: tuple[Path, ...],
    distil: bool,
    metric: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Train a tagger on TRAIN, asking an expert about few of its words."""
    from psllite.imitation import ask_at_terminal, imitate, read_sentences
    from psllite.imitation.run import labels_for, scheme_for
    from psllite.imitation.text.schemes import OUTSIDE, readable_scheme, warn_unknown
    from psllite.imitation.text.scoring import METRICS, metric_for
    from psllite.imitation.text.sentences import gold_tags

    if predictions is not None and test is None:
        raise OptionError("--predictions needs --test, the sentences to tag")
    if find is not None and not (status or review):
        raise OptionError("--find needs --status or --review")
    reading = {name: settings.pop(name) for name in _READING}
    sentences = read_sentences(train, **reading)
    held_out = read_sentences(test, **reading) if test is not None else []
    is_scored = any(sentence.tags for sentence in held_out)
    if held_out and not is_scored and predictions is None:
        raise OptionError(f"{test} has no gold tags to score; to tag it, give --predictions FILE")
    gold = gold_tags(held_out, f"others in {test} have") if is_scored else []
    at_terminal = expert == "terminal" or not (expert or any(each.tags for each in sentences))
    if at_terminal:
        answers = answers or f"{train}.answers.jsonl"
    check_distinct(
        [train, test, settings["start_from"]], [answers, predictions, output, history, *exports]
    )
    if (status or review) and not (settings["start_from"] or (answers and Path(answers).exists())):
        raise OptionError(f"there are no answers yet in {answers or 'any file named by --answers'}")
    if labels is None and not any(sentence.tags for sentence in sentences):
        raise OptionError(f"{train} has no gold tags; to tag it yourself, give --labels A,B,C")
    given = None if labels is None else labels.replace(",", " ").split()
    if given and OUTSIDE not in given and ask is None and not any(s.tags for s in sentences):
        given.append(OUTSIDE)
        click.echo("O stands for no name. If every word has a label, give --ask words.", err=True)
    names = labels_for(sentences, given, ask == "spans")
    scheme = scheme_for(sentences, names)
    if ask is None:
        marks_spans = (
            OUTSIDE in names and scheme.name != "mixed" and scheme.completed(names) == names
        )
        ask = "spans" if at_terminal and marks_spans and sys.stdin.isatty() else "words"
    metric = metric or metric_for(names)
    if gold and metric == "f1":
        readable_scheme(chain(names, *gold))  # before any question is asked
    warn_unknown(chain(*gold), names, str(test), "they count as mistakes")
    sources = {name: settings.pop(name) for name in _HEURISTICS}
    heuristic = _heuristic(names, scheme, list(filter(None, [train, test])), reading, **sources)
    if status or review:
        settings["budget"] = 0
    began = time.perf_counter()
    with person_and_progress() as (person, bar):
        run = imitate(
            sentences,
            expert=person if at_terminal else None,
            heuristic=heuristic,
            labels=names,
            answers=answers,
            ask=ask,
            progress=bar,
            **settings,
        )
    if review:
        run = run.review(ask_at_terminal, find=find)
    seconds = time.perf_counter() - began
    if run.quit and not (run.queries or run.labelled):
        raise DataError("no question was answered, so there is no tagger")
    tagger = run.distilled() if distil else run.tagger
    if output is not None:
        tagger.save(output)
    if history is not None:
        run.store.save(history)
    for path in exports:
        run.export(path)
    with progress_bar() as bar:
        predicted = tagger.tag(held_out, progress=bar)
    if predictions is not None:
        with write_atomically(predictions) as file:
            file.write("\n".join("\n".join(tags) + "\n" for tags in predicted))
    score = METRICS[metric](gold, predicted) if gold else None
    if at_terminal and not (status or review):
        again = "run the same command" if run.quit else "raise --budget"
        click.echo(f"Your answers are in {answers}; {again} to go on.", err=True)
    progress, lines = _progress(run, status, find) if at_terminal or status else ({}, [])
    if as_json:
        counted = ("queries", "labelled", "tastes", "words", "steps", "counts")
        counts = {name: getattr(run, name) for name in counted}
        about = {"method": settings["method"], "metric": metric, "quit": run.quit}
        echo_json({"score": score, **counts, **about, **progress, "seconds": seconds})
        return
    asked = (
        f"{run.queries:,} questions, and tags for" if run.labelled > run.queries else "asked about"
    )
    words = max(run.queries, run.labelled)
    click.echo(
        f"{settings['method']}: {asked} {words:,} of {run.words:,} words ({words / run.words:.1%})"
    )
    if score is not None:
        click.echo(f"{'span F1' if metric == 'f1' else metric} on {test}: {score:.1f}")
    for line in lines:
        click.echo(line)


def _progress(run: "Run", disputes: bool, find: str | None) -> tuple[dict[str, Any], list[str]]:
    """For the JSON object, and as lines of text."""
    from psllite.imitation.answers.terminal import dispute, summary

    estimate = run.estimate()
    fields: dict[str, Any] = {"estimate": estimate and asdict(estimate)}
    lines = summary(run.counts, estimate)
    if disputes:
        shown = run.answers(find=find)[: _DISPUTES_SHOWN if find is None else None]
        names = ("sentence", "index", "word", "answer", "suggestion", "span")
        fields["disputed"] = [{name: getattr(one, name) for name in names} for one in shown]
        lines += ["answers, the most disputed first (--review changes them):"] * bool(shown)
        lines += [f"  sentence {one.sentence + 1:,}, {dispute(one)}" for one in shown]
    return fields, lines


def _heuristic(
    labels: Sequence[str],
    scheme: "Scheme",
    files: Sequence[str],
    reading: dict[str, Any],
    gazetteer: tuple[str, ...],
    ignore_case: bool,
    dictionary: str | None,
    heuristic_model: str | None,
    named: tuple[str, ...],
) -> "Heuristic | Several | None":
    """What the flags name: no heuristic, one, or several by name."""
    from psllite.imitation import Column, Dictionary, Gazetteer, ModelHeuristic
    from psllite.imitation.text.reading import read_names
    from psllite.imitation.text.schemes import OUTSIDE

    if ignore_case and not gazetteer:
        raise OptionError("--ignore-case needs --gazetteer")
    heuristics: dict[str, Heuristic] = {}
    names, encoding = dict[str, list[str]](), reading["encoding"]
    for entry in gazetteer:
        kind, _, path = entry.partition("=")
        if not path:
            raise OptionError(f"--gazetteer takes TYPE=FILE, such as LOC=places.txt, not {entry!r}")
        check_choice("type", kind, scheme.types(labels))
        names.setdefault(kind, []).extend(read_names(path, encoding))
    if names:
        heuristics["gazetteer"] = Gazetteer(names, scheme=scheme, ignore_case=ignore_case)
    if dictionary is not None:
        default = OUTSIDE if OUTSIDE in labels else None
        heuristics["dictionary"] = Dictionary.from_file(
            dictionary, default=default, encoding=encoding
        )
    if heuristic_model is not None:
        # The rules build on a single list, and so take its place.
        base = heuristics.popitem()[1] if len(heuristics) == 1 else None
        heuristics["rules"] = ModelHeuristic(heuristic_model, labels, base=base)
    for entry in named:
        name, _, source = entry.partition("=")
        if not source or name in heuristics:
            raise OptionError(
                f"--heuristic takes a new NAME=SOURCE, such as model=4, not {entry!r}"
            )
        if source.isdecimal():
            if int(source) == (2 if reading["tag_column"] is None else reading["tag_column"]):
                raise OptionError(f"column {source} holds the gold tags; if not, give --tag-column")
            heuristics[name] = Column(int(source), *files, **reading)
        elif source.lower().endswith(".psl"):
            heuristics[name] = ModelHeuristic(source, labels)
        else:
            heuristics[name] = Dictionary.from_file(source, encoding=encoding)
    return heuristics if named or len(heuristics) > 1 else next(iter(heuristics.values()), None)
