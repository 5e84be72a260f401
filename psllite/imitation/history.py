"""What a run did, kept as relations in a store, and what the store's owner has changed there.

A state's constant is its *step*: its number among all that were visited, from 0.
"""

import copy
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from psllite._util.diagnostics import collect
from psllite.errors import DataError, OptionError
from psllite.imitation.answers.log import Answer, AnswerLog
from psllite.imitation.heuristics.advice import Advice
from psllite.imitation.relations import (
    OWNER,
    RUN_RELATIONS,
    VOTE_RELATIONS,
    WORD_RELATIONS,
    clear_relations,
    observe,
    observe_words,
    snapshot,
    tag_rows,
)
from psllite.imitation.tagger.policy import States
from psllite.imitation.text.schemes import Tags
from psllite.store import Store

START = "<start>"
"""The previous action of a sentence's first word."""

_GIVEN = ("Answer", "Heuristic")


@dataclass
class Trace:
    """What a loop has done so far. All the lists but ``batches`` are of steps."""

    steps: int = 0
    batches: list[States] = field(default_factory=list)
    queried: list[int] = field(default_factory=list)
    tastes: list[int] = field(default_factory=list)
    trusted: list[int] = field(default_factory=list)
    disagreement: list[tuple[int, float]] = field(default_factory=list)  # each with its chance

    def add(self, states: States) -> None:
        self.batches.append(states)
        self.steps += len(states.positions)

    def __deepcopy__(self, memo: object) -> "Trace":
        """Entries never change, so a copy shares them."""
        return Trace(*map(copy.copy, vars(self).values()))


class History:
    """`write` brings the store up to date, and the ``read`` methods take the owner's changes."""

    def __init__(self, log: AnswerLog, advice: Advice, live: Store | None) -> None:
        self._log, self._advice, self.is_live = log, advice, live is not None
        self.store = Store() if live is None else live
        self._trace: Trace | None = None
        self._written = Counter[str]()  # how much of each of its lists is in the store
        self._has_words = False
        self._advice_written: dict[str, object] = {}  # by relation, what it was written from
        self._facts_read: list[object] = []  # by the heuristics' rules
        self._answers: dict[int, str] = {}  # as written
        self._answers_written = (-1, 0)  # the log's revision and length
        self._snapshots: dict[str, object] = {}
        if live is not None:
            self._check_store()

    def write(self, trace: Trace) -> None:
        store, corpus = self.store, self._log.corpus
        if not self._has_words:
            clear_relations(store, WORD_RELATIONS)
            observe_words(store, corpus)
            store.metadata[OWNER] = {"words": corpus.fingerprint()}
            self._has_words = True
        # What the caller has changed must be read before it is written over.
        if not self._is_edited("Heuristic"):
            self._write_advice()
        self._write_answers()
        self._write_steps(trace)

    def read_start(self) -> None:
        """Go on from the answers that the store holds, where the log has none of its own."""
        log, given = self._log, self._tags("Answer")
        asked = []
        if not log.entries and OWNER in self.store.metadata and "Queried" in self.store:
            words = {step: word for step, word, *_ in self.store.rows("State")}
            asked = [int(words[step]) for step, _ in self.store.rows("Queried")]
        answers = [Answer(word, given.pop(word, None)) for word in asked]
        answers += [
            Answer(*pair, "", "imported") for pair in given.items() if not log.covers(pair[0])
        ]
        self._add(answers)
        self._facts_read = self._advice.facts_read(self.store)

    def read_answers(self) -> None:
        """Take over what the caller has done to Answer since it was written."""
        if self._is_edited("Answer"):
            now, then = self._tags("Answer"), self._answers
            words = sorted(word for word in now | then if now.get(word) != then.get(word))
            self._add(
                [Answer(w, now.get(w), "", "changed" if w in then else "imported") for w in words]
            )
            self._answers_written = (-1, 0)

    def read_first_heuristic(self) -> None:
        """A run that has no heuristic of its own takes the store's."""
        own, stored = self._advice.tags, self._heuristic_tags()
        if own is None and any(stored):
            self._advice.take(stored)
        elif any(stored) and own != stored and OWNER not in self.store.metadata:
            raise OptionError(
                "the live store has a Heuristic, and the run has another heuristic or such a "
                "column; leave one of them out"
            )

    def read_heuristic(self) -> bool:
        """Take Heuristic if it was edited, or infer it again if its facts were. True if so."""
        advice, is_edited = self._advice, self._is_edited("Heuristic")
        if is_edited and advice.several:
            raise OptionError("with several heuristics, Heuristic is their vote; do not edit it")
        earlier, self._facts_read = self._facts_read, advice.facts_read(self.store)
        if any(now is not then for now, then in zip(self._facts_read, earlier, strict=True)):
            with collect(hold=True):  # the first inference has said it all
                advice.hear()
        elif is_edited:
            advice.take(self._heuristic_tags())
        else:
            return False
        self._snapshots.pop("Heuristic", None)
        return True

    def _heuristic_tags(self) -> Tags:
        return list(map(self._tags("Heuristic").get, range(len(self._log.corpus))))

    def _write_advice(self) -> None:
        advice, panel = self._advice, self._advice.panel

        def replace(name: str, source: object, rows: Iterable[tuple[object, ...]]) -> None:
            if self._advice_written.get(name, self) is not source:
                clear_relations(self.store, [name])
                observe(self.store, name, rows)
                self._advice_written[name] = source

        replace("Heuristic", advice.tags, tag_rows(advice.tags or []))
        self._snapshots["Heuristic"] = snapshot(self.store, "Heuristic")
        if panel is None:
            return
        opinions = (
            (word, name, tag)
            for name, actions in zip(advice.several, panel.opinions.T, strict=True)
            for word, tag in tag_rows(self._log.tags(actions))
        )
        shares = (
            (int(word), name, float(share))
            for word in panel.disputed
            for name, share in zip(advice.several, advice.vote.trust[word], strict=True)
        )
        replace("Opinion", panel, opinions)
        replace("Trust", advice.vote, shares)

    def _write_answers(self) -> None:
        log, (revision, length) = self._log, self._answers_written
        if revision != log.revision:
            clear_relations(self.store, ["Answer"])
            self._answers, length = {}, 0
        new = {
            word: log.labels[log.action_of[word]]
            for answer in log.entries[length:]
            for word in log.tags_of(answer)
            if log.action_of[word] >= 0 and word not in self._answers
        }
        observe(self.store, "Answer", new.items())
        self._answers |= new
        self._answers_written = (log.revision, len(log.entries))
        self._snapshots["Answer"] = snapshot(self.store, "Answer")

    def _write_steps(self, trace: Trace) -> None:
        if trace is not self._trace:  # the run has gone back, to train again
            clear_relations(self.store, RUN_RELATIONS.keys() - _GIVEN)
            self._trace, self._written = trace, Counter()

        def unwritten(name: str, entries: list[Any]) -> list[Any]:
            start, self._written[name] = self._written[name], len(entries)
            return entries[start:]

        batches = unwritten("State", trace.batches)
        positions, previous, actions, margins = (
            [value for states in batches for value in states[column].tolist()]
            for column in range(4)
        )
        steps = range(trace.steps - len(positions), trace.steps)
        names = np.array([*self._log.labels, START], object)
        observe(self.store, "State", zip(steps, positions, names[previous], strict=True))
        observe(self.store, "Predicted", zip(steps, names[actions], strict=True))
        observe(self.store, "Margin", zip(steps, margins, strict=True))
        observe(self.store, "Queried", zip(unwritten("Queried", trace.queried)))
        observe(self.store, "Taste", zip(unwritten("Taste", trace.tastes)))
        observe(self.store, "Trusted", zip(unwritten("Trusted", trace.trusted)))
        observe(self.store, "Disagreement", unwritten("Disagreement", trace.disagreement))

    def _is_edited(self, name: str) -> bool:
        return name in self._snapshots and self._snapshots[name] is not snapshot(self.store, name)

    def _tags(self, name: str) -> dict[int, str]:
        """By position. Of several tags for a word, the one added last counts."""
        tags, words = {}, len(self._log.corpus)
        for word, tag, value in self.store.rows(name) if snapshot(self.store, name) else ():
            if not (str(word).isdecimal() and int(word) < words):
                raise DataError(f"{name}({word!r}, {tag!r}): words are numbered 0 to {words - 1:,}")
            if value >= 0.5:
                tags[int(word)] = str(tag)
        return tags

    def _add(self, answers: list[Answer]) -> None:
        for answer in answers:
            self._log.check(answer, "the live store's")
        self._log.add(*answers)

    def _check_store(self) -> None:
        if not isinstance(self.store, Store):
            raise OptionError(f"live must be a psllite.Store, not {type(self.store).__name__}")
        earlier = self.store.metadata.get(OWNER)
        if earlier is not None and not self._log.corpus.begins_with(earlier["words"]):
            raise OptionError(
                "the live store holds a run over other sentences, and numbers its words by those; "
                "add new sentences at the end, or use another store"
            )
        own = WORD_RELATIONS | RUN_RELATIONS | (VOTE_RELATIONS if self._advice.several else {})
        for name, arity in own.items():
            relation = self.store.relations.get(name.upper())
            is_taken = earlier is None and name not in _GIVEN and snapshot(self.store, name)
            if relation is not None and (is_taken or relation.open or relation.arity != arity):
                raise OptionError(
                    f"imitate keeps its own {name}/{arity} in the live store, "
                    f"which already has a {relation.name}/{relation.arity}; rename yours"
                )
