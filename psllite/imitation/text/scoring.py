"""Span F1 and accuracy."""

from collections.abc import Iterable, Sequence

from psllite._util.checks import checked_keywords
from psllite.errors import DataError
from psllite.imitation.text.schemes import OUTSIDE, readable_scheme

Tags = Iterable[Sequence[str]]


@checked_keywords
def span_f1(gold: Tags, predicted: Tags) -> float:
    """Micro-averaged F1 over exact spans, from 0 to 100, in whichever scheme the tags are."""
    pairs = _aligned(gold, predicted)
    scheme = readable_scheme(tag for pair in pairs for tags in pair for tag in tags)
    right = total = 0
    for true_tags, tags in pairs:
        true_spans, found = scheme.read(true_tags), scheme.read(tags)
        right += len(set(true_spans).intersection(found))
        total += len(true_spans) + len(found)
    return 200 * right / total if total else 0.0


@checked_keywords
def accuracy(gold: Tags, predicted: Tags) -> float:
    """The share of words with the right tag, from 0 to 100."""
    right = [a == b for pair in _aligned(gold, predicted) for a, b in zip(*pair, strict=True)]
    return 100 * sum(right) / max(1, len(right))


METRICS = {"f1": span_f1, "accuracy": accuracy}


def metric_for(labels: Iterable[str]) -> str:
    """Tag sets with an ``O`` mark spans."""
    return "f1" if OUTSIDE in labels else "accuracy"


def _aligned(gold: Tags, predicted: Tags) -> list[tuple[list[str], list[str]]]:
    true, found = _listed(gold), _listed(predicted)
    if len(true) != len(found):
        raise DataError(f"{len(true)} gold sentences, but {len(found)} predicted ones")
    pairs = list(zip(true, found, strict=True))
    for number, (true_tags, tags) in enumerate(pairs, 1):
        if len(true_tags) != len(tags):
            raise DataError(
                f"sentence {number} has {len(true_tags)} gold tags, but {len(tags)} predicted ones"
            )
    return pairs


def _listed(sentences: Tags) -> list[list[str]]:
    listed = []
    for tags in sentences if isinstance(sentences, Iterable) else [sentences]:
        if isinstance(tags, str):
            raise DataError("give a list of tags for each sentence, not one flat list")
        listed.append(list(tags) if isinstance(tags, Iterable) else [tags])
        if not all(isinstance(tag, str) for tag in listed[-1]):
            raise DataError(f"give a list of tags, as text, for each sentence, not {tags!r:.80}")
    return listed
