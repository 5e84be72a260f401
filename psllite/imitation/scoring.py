"""Span F1 and accuracy."""

from collections.abc import Iterable, Sequence

from psllite.errors import DataError

OUTSIDE = "O"
Tags = Sequence[Sequence[str]]


def split_tag(tag: str) -> tuple[str, str]:
    """``B-PER`` is ("B", "PER"). A tag with no prefix, such as ``PER``, continues a span."""
    if tag[:1] in ("B", "I", "E", "S") and tag[1:2] in ("-", "_", ""):
        return tag[0], tag[2:]
    return "I", tag


def spans(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """(start, stop, type) of each span in IO, BIO or BIOES tags, as conlleval reads them."""
    found = set()
    start, current = 0, None
    for index, tag in enumerate([*tags, OUTSIDE]):
        prefix, kind = ("B", None) if tag == OUTSIDE else split_tag(tag)
        if prefix in "BS" or kind != current:
            if current is not None:
                found.add((start, index, current))
            start, current = index, kind
        if prefix in "ES" and current is not None:
            found.add((start, index + 1, current))
            current = None
    return found


def span_f1(gold: Tags, predicted: Tags) -> float:
    """Micro-averaged F1 over exact spans, from 0 to 100."""
    _check_aligned(gold, predicted)
    right = total = 0
    for true_tags, tags in zip(gold, predicted, strict=True):
        true_spans, found = spans(true_tags), spans(tags)
        right += len(true_spans & found)
        total += len(true_spans) + len(found)
    return 200 * right / total if total else 0.0


def accuracy(gold: Tags, predicted: Tags) -> float:
    """The share of words with the right tag, from 0 to 100."""
    _check_aligned(gold, predicted)
    right = sum(
        a == b for pair in zip(gold, predicted, strict=True) for a, b in zip(*pair, strict=True)
    )
    return 100 * right / max(1, sum(map(len, gold)))


METRICS = {"f1": span_f1, "accuracy": accuracy}


def metric_for(labels: Iterable[str]) -> str:
    """Tag sets with an ``O`` mark spans."""
    return "f1" if OUTSIDE in labels else "accuracy"


def _check_aligned(gold: Tags, predicted: Tags) -> None:
    if len(gold) != len(predicted):
        raise DataError(f"{len(gold)} gold sentences, but {len(predicted)} predicted ones")
    for number, (true_tags, tags) in enumerate(zip(gold, predicted, strict=True), 1):
        if isinstance(true_tags, str) or isinstance(tags, str):
            raise DataError("give a list of tags for each sentence, not one flat list")
        if len(true_tags) != len(tags):
            raise DataError(
                f"sentence {number} has {len(true_tags)} gold tags, but {len(tags)} predicted ones"
            )
