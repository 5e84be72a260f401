"""psllite experts: combine entity linkers, and route between paid experts."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psllite._util.checks import check_choice
from psllite.cli import route
from psllite.cli.inputs import Decorator, together
from psllite.cli.output import echo_json, json_option, progress_bar
from psllite.cli.paths import OUTPUT_FILE, OUTPUT_FOLDER, check_distinct
from psllite.errors import OptionError

if TYPE_CHECKING:
    from psllite.experts.linking import Document, Linker

_FILE = click.Path(dir_okay=False, path_type=Path)
_WORTH_SHARING = 200  # documents; with fewer, starting processes costs more than it saves
_METHODS = "psl, hedge, psl-published, hedge-published, loc-avg, gl-avg, majority or pipeline"


def _names(_context: click.Context, _option: click.Parameter, value: str | None) -> Any:
    return None if value is None else [name.strip() for name in value.split(",") if name.strip()]


def _name_lists(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    return _names(context, option, ",".join(values))


def _budget(_context: click.Context, _option: click.Parameter, value: str | None) -> Any:
    if value is None:
        return None
    parts = value.split(",")
    if len(parts) != 2 or not all(part.strip().isdecimal() and int(part) for part in parts):
        raise click.BadParameter("give the calls of each step as two numbers from 1, such as 2,4")
    return tuple(map(int, parts))


_service_options = together(
    click.option(
        "--service",
        "services",
        multiple=True,
        metavar="NAME=KIND:URL",
        help="A live linker; KIND is nif or spotlight. May be repeated.",
    ),
    click.option("--timeout", default=30.0, show_default=True, help="Seconds for a reply."),
    click.option("--retries", default=2, show_default=True, help="Further tries of a call."),
    click.option(
        "--cache",
        type=click.Path(file_okay=False, path_type=Path),
        help="Keep the services' replies here, and reuse them.",
    ),
    click.option("--replay", is_flag=True, help="Use only the replies in --cache."),
    click.option("--confidence", type=float, help="Spotlight's threshold, from 0 to 1."),
)
_training_options = together(
    click.argument("corpus", nargs=-1, required=True, type=_FILE),
    click.option("--linkers", callback=_names, metavar="A,B,C", help="Use only these linkers."),
    click.option("--kernels", callback=_names, metavar="A,B,C", help="Use only these kernels."),
    click.option("--pos", is_flag=True, help="Add the part-of-speech kernels."),
    click.option("--embeddings", metavar="MODEL", help="Add the embedding kernel of this model."),
    click.option("--rules", type=_FILE, help="Use this in place of ep_rules/linking.psl."),
    click.option("--seed", default=0, show_default=True),
    _service_options,
)
_budget_option = click.option(
    "--budget",
    callback=_budget,
    metavar="2,4",
    help="The most calls for a document: to find mentions, and to link them. [default: no limit]",
)


def _methods_option(default: str) -> Decorator:
    return click.option(
        "--method",
        "methods",
        multiple=True,
        callback=_name_lists,
        metavar="NAME",
        help=f"{_METHODS}. May be repeated. [default: {default}]",
    )


def _services(options: dict[str, Any]) -> dict[str, Linker]:
    """Take the services' options out of ``options``."""
    from psllite._util.addresses import without_secrets
    from psllite.experts.linking import NifService, Spotlight

    confidence = options.pop("confidence")
    kinds: dict[str, Any] = {
        "nif": NifService,
        "spotlight": partial(Spotlight, confidence=confidence),
    }
    settings = {key: options.pop(key) for key in ("timeout", "retries", "cache", "replay")}
    services: dict[str, Linker] = {}
    for text in options.pop("services"):
        name, _, rest = text.partition("=")
        kind, _, url = rest.partition(":")
        if (
            not (name and url)
            or url.startswith("//")
            or "://" in name
            or "@" in rest.split("//")[0]
        ):
            shown = without_secrets(text)
            raise OptionError(f"--service takes NAME=nif:URL or NAME=spotlight:URL, not {shown!r}")
        if name in services:
            raise OptionError(f"there are two services named {name!r}")
        check_choice("kind of service", kind, kinds)
        services[name] = kinds[kind](url, **settings)
    if not services and (settings["cache"] or settings["replay"]):
        raise OptionError("--cache and --replay need the --service whose replies they hold")
    if confidence is not None and not any(isinstance(s, Spotlight) for s in services.values()):
        raise OptionError("--confidence needs a --service of the kind spotlight")
    return services


def _training(options: dict[str, Any]) -> list[Document]:
    """Read the corpus, and leave in ``options`` the keywords that the library takes."""
    from psllite.experts.linking import read_corpus

    services, documents = _services(options), read_corpus(*options.pop("corpus"))
    names = options["linkers"]
    if names is None:
        names = sorted({name for document in documents for name in document.experts})
    options["linkers"] = {**dict.fromkeys(names), **services}
    return documents


@click.group(epilog="Example: psllite experts route train.jsonl --test test.jsonl --cost 0.001")
def command() -> None:
    """Route between paid experts, or combine entity linkers.

    A CORPUS is JSON Lines, or NIF in a .ttl or .nt file.
    """


command.add_command(route.command)


@command.command(epilog="Example: psllite experts evaluate corpus.jsonl --method psl --folds 3")
@click.option("--test", multiple=True, type=_FILE, help="Score on this corpus, with no folds.")
@_methods_option("all")
@_budget_option
@click.option("--folds", default=10, show_default=True)
@click.option("--workers", type=int, help="Processes for the folds. [default: up to 4 cores]")
@click.option(
    "--predictions", type=OUTPUT_FILE, help="Write the first method's held-out links here."
)
@_training_options
@json_option
def evaluate(
    test: tuple[Path, ...],
    methods: list[str],
    predictions: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Compare methods and single linkers on held-out documents."""
    from psllite.compiled import thread_count
    from psllite.experts import linking
    from psllite.experts.linking.annotator import METHODS
    from psllite.experts.linking.files import write_predictions

    check_distinct([*options["corpus"], *test, options["rules"]], [predictions])
    documents = _training(options)
    if options["workers"] is None:
        options["workers"] = min(4, thread_count()) if len(documents) >= _WORTH_SHARING else 1
    held_out = linking.read_corpus(*test) if test else None
    with progress_bar() as progress:
        comparison = linking.evaluate(
            documents, test=held_out, methods=methods or METHODS, progress=progress, **options
        )
    if as_json:
        echo_json(comparison.to_dict())
    else:
        click.echo(comparison)
    if predictions:
        first = next(iter(comparison.methods.values()))
        write_predictions(predictions, comparison.documents, first.predictions)


@command.command(epilog="Example: psllite experts train corpus.jsonl --output linker.store")
@click.option("--output", required=True, type=OUTPUT_FILE, help="Where to save the annotator.")
@click.option("--method", default="psl", show_default=True, metavar="NAME", help=f"{_METHODS}.")
@_budget_option
@_training_options
@json_option
def train(output: Path, as_json: bool, **options: Any) -> None:
    """Learn to combine linkers, and save the annotator."""
    from psllite.experts import linking
    from psllite.experts.linking.kernels import kernel_names, kernel_note

    check_distinct([*options["corpus"], options["rules"]], [output])
    documents = _training(options)
    with progress_bar() as progress:
        linking.train(documents, progress=progress, **options).save(output)
    kernels = kernel_names(options["kernels"], options["pos"], options["embeddings"])
    if as_json:
        trained = {"method": options["method"], "documents": len(documents), "kernels": kernels}
        echo_json({**trained, "output": str(output)})
        return
    click.echo(f"Trained {options['method']} on {len(documents):,} documents, saved in {output}.")
    click.echo(kernel_note(kernels))


@command.command(epilog="Example: psllite experts annotate linker.store new.jsonl")
@click.argument("annotator", type=_FILE)
@click.argument("files", nargs=-1, type=_FILE)
@click.option("--text", "texts", multiple=True, help="Annotate this text. May be repeated.")
@click.option("--output", type=OUTPUT_FILE, help="Write here, and not to stdout.")
@_service_options
@json_option
def annotate(
    annotator: Path,
    files: tuple[Path, ...],
    texts: tuple[str, ...],
    output: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Link new text, and print a line of JSON for each document.

    Each of FILES is a corpus, or one document in a .txt file.
    """
    from psllite.experts.linking import Annotator, Document, read_corpus
    from psllite.experts.linking.files import prediction, write_predictions

    if not files and not texts:
        raise click.UsageError("give FILES or --text to annotate")
    check_distinct([annotator, *files], [output])
    documents = read_corpus(*files)
    documents += [Document(f"text {number}", text) for number, text in enumerate(texts, 1)]
    trained = Annotator.open(annotator, linkers=_services(options))
    with progress_bar() as progress:
        annotations = trained.annotate_many(documents, progress=progress)
    if output:
        write_predictions(output, documents, annotations)
    records = list(map(prediction, documents, annotations))
    if as_json:
        echo_json({"documents": records})
    elif not output:
        click.echo("\n".join(map(json.dumps, records)))


@command.command(epilog="Example: psllite experts plot corpus.jsonl --output plots")
@click.option("--output", required=True, type=OUTPUT_FOLDER, help="The folder for three PNG files.")
@_methods_option("psl, hedge, gl-avg")
@_training_options
@json_option
def plot(output: Path, methods: list[str], as_json: bool, **options: Any) -> None:
    """Draw learning curves, score against budget, and the weights learned."""
    from psllite.experts.linking.plots import save_plots

    documents = _training(options)
    with progress_bar() as progress:
        paths = save_plots(documents, output, methods, progress, **options)
    if as_json:
        echo_json({"files": list(map(str, paths))})
    else:
        click.echo("\n".join(map(str, paths)))
