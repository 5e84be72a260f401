"""The expert's answers in the order in which they came, and the labels that follow from them.

In the file of answers, a line finds its sentence by ``key``: a hash of the words, and a count of
the same sentence before it. In version 1 it did so by number, and the header held a hash of all.
"""

import hashlib
import json
from array import array
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple, TypeGuard

import numpy as np

from psllite._util.arrays import Indices, Mask
from psllite._util.spelling import did_you_mean
from psllite.asking.journal import Journal, Line, Source
from psllite.errors import DataError
from psllite.imitation.text.schemes import NO_LABEL, OUTSIDE, Scheme, Span, Tags
from psllite.imitation.text.sentences import Corpus


class Answer(NamedTuple):
    position: int  # of the word that it is about
    reply: str | Span | None  # None for a skip
    suggestion: str = ""
    source: Source = "asked"


class AnswerLog(Journal[Answer]):
    """A later answer replaces an earlier one about the same word, and any span that it overlaps."""

    subject, place_fields = "sentences", ("key", "index")

    def __init__(self, corpus: Corpus, labels: tuple[str, ...], scheme: Scheme) -> None:
        self.corpus, self.labels, self.scheme = corpus, labels, scheme
        self._numbers = {tag: action for action, tag in enumerate(labels)}
        self._joins = scheme.joins(labels)
        self.revision = 0  # counts the changes other than new labels
        self._stale_from: int | None = None
        super().__init__({"version": 2})

    @property
    def actions(self) -> Indices:
        """The expert's action for every word, NO_LABEL where there is none."""
        return np.frombuffer(self.action_of, np.int64)

    @property
    def labelled(self) -> int:
        return int(np.count_nonzero(self.actions >= 0))

    def tags(self, actions: Indices) -> Tags:
        tags: Tags = np.array([*self.labels, None], object)[actions].tolist()
        return tags

    def take_stale(self) -> int | None:
        """The first entry whose training has become wrong since the last call, if there is one."""
        number, self._stale_from = self._stale_from, None
        return number

    def covers(self, position: int) -> bool:
        return position in self._first

    def in_force(self) -> list[Answer]:
        return [self.entries[number] for number in sorted(set(self._owner.values()))]

    def tags_of(self, answer: Answer) -> dict[int, str | None]:
        """By position. A span that leaves out the word in question says that this is outside."""
        position, reply = answer[:2]
        if not isinstance(reply, Span):
            return {position: reply}
        first = position - int(self.corpus.index[position]) + reply.start
        length = reply.stop - reply.start
        tags = self.scheme.write([Span(0, length, reply.type)], length)
        return {position: OUTSIDE, **{first + at: tag for at, tag in enumerate(tags)}}

    def edges(self, numbers: Iterable[int]) -> dict[int, Mask]:
        """The words next to these entries' spans, with the actions that do not lengthen those."""
        corpus, actions, found = self.corpus, self.action_of, dict[int, Mask]()
        for number in numbers:
            position, reply, *_ = self.entries[number]
            if _is_span(reply) and self._owner.get(position) == number:
                first = position - int(corpus.index[position]) + reply.start
                last = first + reply.stop - reply.start - 1
                if reply.start:
                    found[first - 1] = found.get(first - 1, True) & ~self._joins[:, actions[first]]
                if corpus.following[last]:
                    found[last + 1] = found.get(last + 1, True) & ~self._joins[actions[last]]
        return found

    def allowed(self) -> Mask:
        """The actions for each word that agree with the answers, and lengthen no answered span."""
        actions, allowed = self.actions, np.ones((len(self.corpus), len(self.labels)), np.bool_)
        for position, mask in self.edges(range(len(self.entries))).items():
            allowed[position] = mask
        allowed[actions >= 0] = actions[actions >= 0, None] == np.arange(len(self.labels))
        return allowed

    def counts(self) -> dict[str, int]:
        """Labels by type: how many spans begin among the answers, and how many words are ``O``."""
        actions = self.actions
        known = np.flatnonzero(actions >= 0)
        if OUTSIDE in self.labels:
            before = np.where(self.corpus.index[known] > 0, actions[known - 1], NO_LABEL)
            known = known[(before < 0) | ~self._joins[before, actions[known]]]
        counts: dict[str, int] = {}
        totals = np.bincount(actions[known], minlength=len(self.labels)).tolist()
        for tag, total in zip(self.labels, totals, strict=True):
            kind = (OUTSIDE in self.labels and self.scheme.split(tag)[1]) or tag
            counts[kind] = counts.get(kind, 0) + total
        return counts

    def check(self, answer: Answer, whose: str) -> None:
        position, reply, corpus = answer.position, answer.reply, self.corpus
        if reply is None or (isinstance(reply, str) and reply in self._numbers):
            return
        sentence = int(corpus.sentence_of[position])
        place = f"for {corpus.words[position]!r} in sentence {sentence + 1}"
        tags: Iterable[object] = [reply]
        if isinstance(reply, Span):
            length = len(corpus.sentences[sentence].words)
            if OUTSIDE not in self.labels or self.scheme.name == "mixed":
                raise DataError(f"{whose} span {place} needs labels that mark spans, with O")
            if not (
                all(type(end) is int for end in reply[:2]) and 0 <= reply[0] < reply[1] <= length
            ):
                raise DataError(f"{whose} {reply} {place} does not lie within its {length} words")
            types = [*self.scheme.types(self.labels), OUTSIDE]
            if reply.type not in types:
                raise DataError(
                    f"{whose} type {reply.type!r} {place} is not among the types "
                    f"({', '.join(types)}){did_you_mean(str(reply.type), types)}"
                )
            tags = self.tags_of(answer).values()
        for tag in tags:
            if not isinstance(tag, str) or tag not in self._numbers:
                raise DataError(
                    f"{whose} tag {tag!r} {place} is not among the labels "
                    f"({', '.join(self.labels)}){did_you_mean(str(tag), self.labels)}"
                )

    def _remove(self, number: int) -> None:
        before, first, in_force = self.actions.copy(), self._first, set(self._owner.values())
        super()._remove(number)
        changed = np.flatnonzero(before != self.actions).tolist()
        restored = [each for each in self._owner.values() if each not in in_force]
        self._invalidate(min([number, *restored, *(first[position] for position in changed)]))

    def _reset(self, entries: list[Answer]) -> None:
        # An array, because one word at a time it is several times faster than NumPy's.
        self.action_of = array("q", [NO_LABEL]) * len(self.corpus)
        self._first: dict[int, int] = {}  # the first entry about a word
        self._owner: dict[int, int] = {}  # and the one in force
        stale = self._stale_from
        super()._reset(entries)
        self._stale_from = stale

    def _apply(self, answer: Answer) -> None:
        number, (position, reply, _, _) = len(self.entries), answer
        super()._apply(answer)
        if isinstance(reply, str) and position not in self._first:
            self._first[position] = self._owner[position] = number
            self.action_of[position] = self._numbers[reply]
            return
        tags, replaced = self.tags_of(answer), list[int]()
        for earlier in {self._owner[word] for word in tags if word in self._owner}:
            old = self.entries[earlier]
            if _is_span(old.reply):
                self._invalidate(earlier)  # its edges were trained on
            if old.position == position or _is_span(old.reply):
                replaced += [word for word in self.tags_of(old) if self._owner.get(word) == earlier]
        for word, tag in (dict.fromkeys(replaced) | tags).items():
            action = NO_LABEL if tag is None else self._numbers[tag]
            if self._first.setdefault(word, number) < number and action != self.action_of[word]:
                self._invalidate(self._first[word])
            self.action_of[word], self._owner[word] = action, number
            if word not in tags:
                del self._owner[word]

    def _invalidate(self, number: int) -> None:
        self.revision += 1
        self._stale_from = number if self._stale_from is None else min(number, self._stale_from)

    def _line(self, answer: Answer) -> Line:
        sentence = int(self.corpus.sentence_of[answer.position])
        return {
            "sentence": sentence,  # for a reader: the corpus may have changed since
            "key": self._keys[sentence],
            "index": int(self.corpus.index[answer.position]),
            "word": self.corpus.words[answer.position],
            "source": answer.source,
            "span" if isinstance(answer.reply, Span) else "tag": answer.reply,
            "suggestion": answer.suggestion,
        }

    def _parsed(self, line: Line) -> Answer | None:
        if (sentence := self._sentences.get(line["key"])) is None:
            return None
        index, source = line["index"], line.get("source", "asked")
        reply = Span(*line["span"]) if "span" in line else line["tag"]
        is_here = index >= 0 and self.corpus.sentences[sentence].words[index] == line["word"]
        is_typed = isinstance(reply, str | Span | None) and isinstance(line["suggestion"], str)
        if not (is_here and is_typed and source in ("asked", "changed", "imported")):
            raise ValueError
        position = int(self.corpus.starts[sentence]) + index
        answer = Answer(position, reply, line["suggestion"], source)
        self.check(answer, f"{self.path}: the saved")
        return answer

    def _check_header(self, header: Line) -> None:
        if header["version"] > 2:
            raise DataError(f"{self.path}: these answers are not about words; name another file")
        if header["version"] == 1 and not self.corpus.begins_with(header.get("words")):
            raise self._about_others(" once, which lets the file follow them from then on")

    def _upgraded(self, line: Line) -> Line:
        return line | {"key": self._keys[line["sentence"]]}

    @cached_property
    def _keys(self) -> list[str]:
        keys, seen = [], Counter[str]()
        for sentence in self.corpus.sentences:
            digest = hashlib.sha256(json.dumps(sentence.words).encode()).hexdigest()[:20]
            keys.append(f"{digest}-{seen[digest]}")
            seen[digest] += 1
        return keys

    @cached_property
    def _sentences(self) -> dict[str, int]:
        return {key: number for number, key in enumerate(self._keys)}


def _is_span(reply: object) -> TypeGuard[Span]:
    return isinstance(reply, Span) and reply.type != OUTSIDE
