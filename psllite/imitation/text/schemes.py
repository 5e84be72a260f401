"""A tagger's labels, and how they spell spans: BIO and its relatives."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate, chain, pairwise, product
from typing import NamedTuple

import numpy as np

from psllite._util.arrays import Mask
from psllite._util.diagnostics import warn
from psllite._util.spelling import did_you_mean
from psllite.errors import DataError, LimitError, OptionError

OUTSIDE = "O"
MAX_LABELS = 1000
NO_LABEL = -1
"""In place of an action, which is a label's number."""

Tags = list[str | None]
"""One for each word of a corpus, or None where a heuristic has no opinion."""

_SHOWN = 5


# The letters of a span's first word, its inner ones, its last, and of a span of one word.
# IOB1 and IOE1 write B and E only where two spans of one type touch.
_LETTERS = {
    "IO": "IIII",
    "IOB2": "BIIB",
    "IOB1": "BIIB",
    "IOE2": "IIEE",
    "IOE1": "IIEE",
    "IOBES": "BIES",
    "BILOU": "BILU",
    "BMES": "BMES",
    "BMEWO": "BMEW",
    "IOBE": "BIEB",
    "IOBS": "BIIS",
}
_OPENING, _CLOSING = "BSUWO", "ELSUWO"
_PREFIXED = re.compile(r"(?P<letter>[A-Za-z])(?:(?P<separator>[-_:./])(?P<type>.*))?")
_SUFFIXED = re.compile(r"(?:(?P<type>.*)(?P<separator>[-_:./]))?(?P<letter>[A-Za-z])")
_PLACE = re.compile(r"(?i)(?<![a-z])(begin|start|first|inside|inner|cont|mid|end|last|single)\w*")
_KNOWN = "IO, IOB1, IOB2 (BIO), IOE1, IOE2, IOBES, BILOU, BMES and BMEWO"


def label_set(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct labels in their order; those of a set are sorted, with ``O`` first."""
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise OptionError(f"labels must be a list of tags, not {labels!r}")
    names = list(labels)
    for name in names:
        if not isinstance(name, str) or not name or name != name.strip():
            raise DataError(f"a label must be text without outer spaces, not {name!r}")
    names = list(dict.fromkeys(map(str, names)))
    if isinstance(labels, Set):
        names.sort(key=lambda name: (name != OUTSIDE, name))
    if len(names) > MAX_LABELS:
        raise LimitError(
            f"{len(names):,} labels are more than the limit of {MAX_LABELS:,}; "
            "is the right column read as the tags?"
        )
    return tuple(names)


def warn_unknown(tags: Iterable[str], labels: Sequence[str], whose: str, outcome: str) -> None:
    """Warn about the tags that are not among the labels."""
    if unknown := sorted(set(tags).difference(labels)):
        listed = ", ".join(unknown[:_SHOWN]) + ", ..." * (len(unknown) > _SHOWN)
        hint = did_you_mean(unknown[0], labels) if len(unknown) == 1 else ""
        warn(
            "unknown-tag",
            f"{whose} has tags that are not among the labels ({listed}), so {outcome}{hint}",
        )


class Span(NamedTuple):
    """The words ``words[start:stop]`` are one span of this type. The type ``O`` says none is."""

    start: int
    stop: int
    type: str


@dataclass(frozen=True)
class Scheme:
    """``plain`` tags, such as PER, mark runs. Among lettered ones they make it ``mixed``."""

    name: str = "plain"
    separator: str = "-"
    suffix: bool = False
    lower: bool = False

    @classmethod
    def of(cls, labels: Iterable[str], tagged: Iterable[Sequence[str | None]] = ()) -> "Scheme":
        """The scheme of these labels that the tagged sentences, gaps apart, break least."""
        tags = [tag for tag in dict.fromkeys(labels) if tag != OUTSIDE]
        lettered, suffix = _lettered(tags)
        if not lettered:
            return cls()
        sample = next((one for one in lettered if one["separator"]), lettered[0])
        spelling = (sample["separator"] or "-", suffix, sample["letter"].islower())
        letters = {one["letter"].upper() for one in lettered}
        fitting = [cls(name, *spelling) for name in _LETTERS if letters <= set(_LETTERS[name])]
        if not fitting or len(lettered) < len(tags):
            return cls("mixed", *spelling)
        # A type with one tag must be able to stand alone.
        types = Counter(one["type"] for one in lettered)
        alone = [[one[0]] for one in lettered if types[one["type"]] == 1]
        steps: Counter[tuple[str | None, str | None]] = Counter()
        for sentence in (*alone, *tagged):
            steps.update(pairwise([OUTSIDE, *sentence, OUTSIDE]))
        known = [(a, b, count) for (a, b), count in steps.items() if a and b]
        return min(fitting, key=lambda one: sum(n for a, b, n in known if not one.follows(a, b)))

    @property
    def is_lettered(self) -> bool:
        return self.name in _LETTERS

    def split(self, tag: str) -> tuple[str, str]:
        """``B-PER`` is ("B", "PER"). A tag with no letter, such as ``PER``, continues a span."""
        return _split(self.name, self.suffix, tag)

    def types(self, labels: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(self.split(tag)[1] for tag in labels if tag != OUTSIDE))

    def read(self, tags: Sequence[str]) -> list[Span]:
        """The spans. As in conlleval, any tag may open one; but a BILOU span must be whole."""
        parts = [_split(self.name, self.suffix, tag) for tag in tags]
        spans, start = [], 0
        for stop, ((letter, kind), (after, next_kind)) in enumerate(
            pairwise([*parts, (OUTSIDE, OUTSIDE)]), 1
        ):
            if letter in _CLOSING or after in _OPENING or kind != next_kind:
                is_whole = parts[start][0] in "BU" and letter in "LU"
                if letter != OUTSIDE and (is_whole or self.name != "BILOU"):
                    spans.append(Span(start, stop, kind))
                start = stop
        return spans

    def write(self, spans: Iterable[Span], length: int) -> list[str]:
        """The tags of a sentence with these spans, which do not overlap."""
        tags = [OUTSIDE] * length
        listed = [span for span in spans if span.type != OUTSIDE]
        starts = {(span.start, span.type) for span in listed}
        stops = {(span.stop, span.type) for span in listed}
        first, inner, last, single = list(_LETTERS.get(self.name, _LETTERS["IOB2"]))
        for start, stop, kind in listed:
            letters = [first, *[inner] * (stop - start - 2), last] if stop - start > 1 else [single]
            if self.name == "IOB1" and (start, kind) not in stops:
                letters[0] = inner
            if self.name == "IOE1" and (stop, kind) not in starts:
                letters[-1] = inner
            tags[start:stop] = [self._tag(letter, kind) for letter in letters]
        return tags

    def follows(self, last: str, tag: str) -> bool:
        """Whether ``tag`` may come after ``last``. Beyond a sentence's ends stands ``O``."""
        if not self.is_lettered:
            return True
        (before, last_kind), (letter, kind) = self.split(last), self.split(tag)
        return (before, letter, last_kind == kind) in _steps(self.name)

    def repaired(self, tags: Sequence[str]) -> list[str]:
        """Valid tags with the same spans."""
        if not self.is_lettered or self.name == "IO":
            return list(tags)
        return self.write(self.read(tags), len(tags))

    @lru_cache(maxsize=8)  # noqa: B019 (a scheme is a small value)
    def transitions(self, labels: tuple[str, ...]) -> Mask:
        """`follows` for all pairs of labels; the last row and column are the sentence's ends."""
        tags = [*labels, OUTSIDE]
        if not self.is_lettered:
            return np.ones((len(tags), len(tags)), np.bool_)
        return np.array([[self.follows(last, tag) for tag in tags] for last in tags])

    def joins(self, labels: Sequence[str]) -> Mask:
        """For all pairs of labels, whether the second goes on with the span of the first."""
        letters, kinds = np.array(list(map(self.split, labels))).T
        goes_on = ~np.isin(letters, list(_CLOSING))[:, None] & ~np.isin(letters, list(_OPENING))
        return np.asarray(goes_on & (kinds[:, None] == kinds))

    def completed(self, labels: Sequence[str]) -> tuple[str, ...]:
        """The labels, and those that are missing to write any span of their types."""
        # Bare types, without even an O, have no scheme yet.
        scheme = Scheme("IOB2") if self.name == "plain" and OUTSIDE not in labels else self
        spans = ((0, 1), (1, 4), (4, 5))
        written = (scheme.write([Span(*s, kind) for s in spans], 5) for kind in self.types(labels))
        given = labels if scheme is self else ()
        return tuple(dict.fromkeys([*given, OUTSIDE, *chain.from_iterable(written)]))

    def _tag(self, letter: str, kind: str) -> str:
        if self.name == "plain":
            return kind
        parts = [letter.lower() if self.lower else letter, *[kind] * bool(kind)]
        return self.separator.join(parts[::-1] if self.suffix else parts)


def readable_scheme(labels: Iterable[str]) -> Scheme:
    """The labels' scheme, for scores. One that might be misread is refused."""
    tags = [tag for tag in dict.fromkeys(labels) if tag != OUTSIDE]
    scheme = Scheme.of(tags)
    if not scheme.is_lettered and (odd := _unreadable(tags, scheme)):
        raise DataError(
            f"cannot tell how tags such as {', '.join(odd[:4])} mark spans. The schemes are "
            f"{_KNOWN}, with the letter before or after the type, and O outside spans"
        )
    return scheme


def _lettered(tags: Sequence[str]) -> tuple[list[re.Match[str]], bool]:
    """The tags that carry a scheme's letter, and whether it stands last in them."""
    before, after = (
        [one for one in map(form.fullmatch, tags) if one and one["letter"].upper() in "BIESLUMW"]
        for form in (_PREFIXED, _SUFFIXED)
    )
    # Types such as E-MAIL or GENE-B look lettered by chance.
    if len(after) == len(tags) > len(before):
        return after, True
    if len(before) == len(tags) or any(one["letter"] in "BIbi" for one in before):
        return before, False
    return [], False


def _unreadable(tags: Sequence[str], scheme: Scheme) -> list[str]:
    """Among plain or mixed tags, those that seem to tell a word's place in some other way."""
    read_whole = [tag for tag in tags if scheme.split(tag)[1] == tag]
    if scheme.name == "mixed":
        odd = [tag for tag in read_whole if len(tag) > 2 and _PREFIXED.fullmatch(tag)]
        odd += [tag for tag in read_whole if len(tag) > 2 and _SUFFIXED.fullmatch(tag)]
        odd += [tag for tag in read_whole if tag in ("o", "0", "_", "-")]
        if odd:
            return odd
    stems: list[tuple[object, str]] = []
    for tag in read_whole:
        stems += [(("word", _PLACE.sub("", tag)), tag)] * bool(_PLACE.search(tag))
        stems += [(("first", tag[1:]), tag)] * (len(tag) > 3 and tag[0] in "BI")
        for form in (_PREFIXED, _SUFFIXED):
            if (found := form.fullmatch(tag)) and found["type"]:
                # GENE-A and GENE-B are two types, but PER-B and PER-I are not.
                is_place = form is _PREFIXED or found["letter"] in "BI"
                stems += [((form, found["type"]), tag)] * is_place
    counts = Counter(stem for stem, _ in stems)
    return list(dict.fromkeys(tag for stem, tag in stems if counts[stem] > 1))


@lru_cache(maxsize=4096)
def _split(name: str, suffix: bool, tag: str) -> tuple[str, str]:
    if tag == OUTSIDE:
        return OUTSIDE, OUTSIDE
    found = (_SUFFIXED if suffix else _PREFIXED).fullmatch(tag)
    if name != "plain" and found and found["letter"].upper() in _LETTERS.get(name, "BIES"):
        return found["letter"].upper(), found["type"] or ""
    return "I", tag


@cache
def _steps(name: str) -> set[tuple[str, str, bool]]:
    """Each pair of letters that the scheme writes, with whether the two have one type."""
    scheme, found = Scheme(name), set()
    for lengths, kinds in product(product((1, 2, 4), repeat=3), ("XXX", "XXY", "XYY")):
        edges = pairwise(accumulate(lengths, initial=2))
        spans = [Span(*ends, kind) for ends, kind in zip(edges, kinds, strict=True)]
        parts = map(scheme.split, scheme.write(spans, 15))
        found |= {(a, b, left == right) for (a, left), (b, right) in pairwise(parts)}
    return found
