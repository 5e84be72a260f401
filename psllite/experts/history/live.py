"""A learner's history: all of it in a store, and the latest part indexed in arrays."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from psllite.errors import DataError, OptionError
from psllite.experts.history import evidence, relations
from psllite.experts.history.candidates import Candidates
from psllite.experts.history.vocabulary import EVIDENCE, HISTORY, RESERVED
from psllite.experts.history.window import History
from psllite.experts.process import Process
from psllite.store import Store

FORMAT = 1
_KEY = "experts"
_WRITE_EVERY = 5000  # candidates; a bulk write costs a fraction of so many single ones
SNAPSHOT_TARGETS = 500  # candidates a step


def header_of(store: Store, *, required: bool = False) -> dict[str, Any]:
    """What a learner left in the store's metadata; empty if none did."""
    header = store.metadata.get(_KEY)
    if header is None:
        if required:
            raise DataError("this store holds no learner of an expert process")
        return {}
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        found = header.get("format") if isinstance(header, dict) else None
        raise DataError(
            f"the learner in this store has format {found!r}, and this version of psllite "
            f"reads format {FORMAT}; upgrade psllite"
        )
    return header


class LiveHistory:
    def __init__(self, process: Process, store: Store | None, window: int) -> None:
        if store is not None and not isinstance(store, Store):
            raise OptionError(f"store must be a Store, not {type(store).__name__}")
        steps = process.steps
        self.histories = [History(process, index, window) for index in range(len(steps))]
        self.shape = [
            {
                "step": step.name,
                "experts": list(step.experts),
                "kernels": [kernel.name for kernel in step.kernels],
            }
            for step in steps
        ]
        self._store = Store() if store is None else store.copy()
        header = header_of(self._store)
        self._check(header)
        for name, arity in {**HISTORY, **EVIDENCE}.items():
            self._store.declare(name, arity, open=True if name in ("W", "Q") else None)
            if name in EVIDENCE:
                self._store.clear(name)
        self.learner: dict[str, Any] | None = header.get("learner")
        self.episodes: int = header.get("episodes", 0)
        self.runs: list[int] = list(header.get("runs", [0, 0]))  # without and with exploring
        self.success = {
            step.name: np.array(
                header["success"][step.name] if header else [1.0] * len(step.experts)
            )
            for step in steps
        }
        self._unwritten: list[list[Candidates]] = [[] for _ in steps]
        self._waiting = 0
        facts = {name.upper() for step in steps for name in (*step.facts, *step.action_facts)}
        self._own = {*RESERVED, *facts}
        self._arities = {
            key: one.arity for key, one in self._store.relations.items() if key in facts
        }
        for history in self.histories if header else ():
            try:
                rows = relations.read(self._store, history)
            except (KeyError, ValueError) as error:
                place = f"the stored history of step {history.step.name!r}"
                raise DataError(f"{place} is damaged ({error!r})") from error
            history.append(rows, history.encode(rows))

    def _check(self, header: dict[str, Any]) -> None:
        if not header:
            if taken := [one.name for key, one in self._store.relations.items() if key in RESERVED]:
                raise DataError(f"the store has a relation {taken[0]}, a name that learners use")
        elif header["process"] != self.shape:
            raise DataError(
                "the store's history is of another process: it has "
                f"{header['process']}, but this process has {self.shape}"
            )

    def background(self) -> Store:
        """The user's own relations, which came with the store, for rule files to use."""
        store = Store()
        for key, relation in self._store.relations.items():
            if key not in self._own:
                store.declare(relation.name, types=relation.types)
                store.observe(relation.name, list(self._store.rows(key)))
        return store

    def add(self, by_step: Sequence[Candidates]) -> None:
        """One episode's rows for each step that it reached. If they do not fit, none is added."""
        encodings = [
            history.encode(rows) for history, rows in zip(self.histories, by_step, strict=False)
        ]
        self._arities = self._fact_arities(by_step)
        for index, (rows, encoding) in enumerate(zip(by_step, encodings, strict=True)):
            rows.episode = np.full(len(rows), self.episodes)
            self.histories[index].append(rows, encoding)
            self._unwritten[index].append(rows)
            self._waiting += len(rows)
        self.episodes += 1
        if self._waiting >= max(_WRITE_EVERY, len(self._store.constants) // 10):
            self._write()

    def _fact_arities(self, by_step: Sequence[Candidates]) -> dict[str, int]:
        """Checked on arrival, since a later bulk write must not fail."""
        arities = dict(self._arities)
        for name, arguments, _ in (fact for rows in by_step for own in rows.facts for fact in own):
            if arities.setdefault(name.upper(), len(arguments) + 1) != len(arguments) + 1:
                raise DataError(
                    f"fact {name} has {len(arguments) + 1} arguments here, but "
                    f"{arities[name.upper()]} elsewhere"
                )
        return arities

    def _write(self) -> None:
        for history, by_step in zip(self.histories, self._unwritten, strict=True):
            if by_step:
                relations.write(self._store, history, Candidates.join(by_step))
                by_step.clear()
        self._waiting = 0

    def snapshot(self, learner: dict[str, Any]) -> Store:
        """All history, with evidence and targets for the latest candidates of each step."""
        self._write()
        store = self._store.copy()
        for history in self.histories:
            rows = history.rows[-SNAPSHOT_TARGETS:]
            evidence.write(store, history, rows, relations.names_of(history, rows), RESERVED)
        store.metadata[_KEY] = {
            "format": FORMAT,
            "process": copy.deepcopy(self.shape),
            "episodes": self.episodes,
            "runs": list(self.runs),
            "success": {name: rates.tolist() for name, rates in self.success.items()},
            "learner": copy.deepcopy(learner),
        }
        return store
