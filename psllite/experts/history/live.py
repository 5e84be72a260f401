"""A learner's history: all of it in a store, and the latest part indexed in arrays."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite._util.formats import stored_version
from psllite.errors import DataError
from psllite.experts.history import atoms, evidence, relations
from psllite.experts.history.candidates import Candidates
from psllite.experts.history.ledger import Ledger
from psllite.experts.history.vocabulary import EVIDENCE, HISTORY, OPTIONAL, RESERVED
from psllite.experts.history.window import History
from psllite.experts.process import Process
from psllite.store import Partition, Store

FORMAT = 1
_KEY = "experts"
_WRITE_EVERY = 5000  # candidates; a bulk write costs a fraction of so many single ones
_TARGETS = 500  # the latest candidates of each step, which get evidence and targets

_Part = tuple[Candidates, Indices, Floats]
"""A step's rows, the numbers of some episodes, and their (episodes, E) costs."""


def header_of(store: Store, *, required: bool = False) -> dict[str, Any]:
    """What a learner left in the store's metadata; empty if none did."""
    header = store.metadata.get(_KEY)
    if header is None and not required:
        return {}
    if not isinstance(header, dict):
        raise DataError("this store holds no learner of an expert process")
    stored_version({"version": header.get("format")}, "this learner", "a learner", newest=FORMAT)
    return header


class LiveHistory:
    """The store is the record, and ``histories`` an index of it for each step.

    Writes are deferred until someone reads the relation, so they are made in bulk. When anyone
    else has written to the history, the index is read again. Hold the store's lock to change it.
    """

    def __init__(self, process: Process, store: Store, window: int) -> None:
        self._ledger, steps = Ledger(store), process.steps
        self.histories = [History(process, index, window) for index in range(len(steps))]
        self.shape: list[dict[str, Any]] = [
            {
                "step": step.name,
                "experts": list(step.experts),
                "kernels": [kernel.name for kernel in step.kernels],
            }
            for step in steps
        ]
        facts = (name for step in steps for name in (*step.facts, *step.action_facts))
        self._facts = {name.upper(): name for name in facts}
        self._unwritten: list[list[_Part]] = [[] for _ in steps]
        self._unwritten_rows = self._unforgotten = 0
        header = header_of(store)
        self.former: list[dict[str, Any]] = header.get("process", self.shape)
        if _without_experts(self.former) != _without_experts(self.shape):
            raise DataError(
                "the store's history is of another process; only the experts may differ. It has "
                f"{_without_experts(self.former)}, but this one has {_without_experts(self.shape)}"
            )
        self._ledger.check_free([] if header else [*HISTORY, *EVIDENCE])
        self.learner: dict[str, Any] = header.get("learner", {})
        self._read(header)
        self._check_free(["Price"] if any(step.prices for step in steps) else [])
        self._read_prices(but_given=True)

    @property
    def store(self) -> Store:
        return self._ledger.store

    def _read(self, header: dict[str, Any]) -> None:
        self._optional: list[str] = list(header.get("optional", ()))
        for history, former in zip(self.histories, header.get("process", self.shape), strict=True):
            try:
                rows = relations.read(self.store, history, self._optional)
            except (KeyError, ValueError) as error:
                place = f"the stored history of step {history.step.name!r}"
                raise DataError(f"{place} is damaged ({error!r})") from error
            history.clear()
            history.append(rows, history.encode(rows))
            history.roster.restore(header, former["experts"])
        self.episodes: int = header.get("episodes", 0)
        self.runs: list[int] = list(header.get("runs", [0, 0]))  # without and with exploring
        self.has_feedback: bool = header.get("feedback", False)
        self._arities = {
            name: self.store.relation(name).arity
            for name in self._facts.values()
            if name in self.store
        }
        self._ledger.watch([*HISTORY, *self._facts.values(), *set(self._optional) - {"Price"}])
        self._stale, self._priced = True, 0

    def _read_prices(self, but_given: bool = False) -> None:
        """Take the prices that the relation Price has, and keep the others."""
        for history in self.histories if "Price" in self._optional else ():
            step = history.step
            for at, expert in enumerate(step.experts):
                price = self.store.get("Price", (step.name, expert))
                if price is not None and price < 0:
                    raise DataError(f"Price({step.name!r}, {expert!r}) is below 0: {price:g}")
                if price is not None and not (but_given and expert in step.prices):
                    history.roster.stated[at] = price
        self._priced = self.store.revision("Price")

    def _check_free(self, names: Iterable[str]) -> None:
        for name in set(names).difference(self._optional):
            if name in self.store or name.upper() in self._facts:
                raise DataError(
                    f"this process needs the name {name}, which a relation of yours has"
                )

    def attach(self) -> None:
        """Declare the learner's relations, and write the prices. Until now it only read."""
        for history in self.histories:
            for expert, price in zip(history.experts, history.roster.stated.tolist(), strict=True):
                if not np.isnan(price):
                    self._declare(["Price"])
                    self.store.set("Price", (history.step.name, expert), price)
        self._declare([*HISTORY, *EVIDENCE, *self._optional])

    def _declare(self, names: Iterable[str]) -> None:
        for name in [name for name in names if name not in self.store]:
            arity = {**HISTORY, **EVIDENCE, **OPTIONAL, **self._arities}[name]
            inferred = name in ("W", "Q")
            self.store.declare(name, arity, open=inferred or None, numeric=name in OPTIONAL)
            if name in OPTIONAL and name not in self._optional:
                self._optional.append(name)
            if name not in (*EVIDENCE, "Price"):
                self._ledger.watch([name])

    def refresh(self) -> None:
        """Take in what the caller, or another learner, has done to the history."""
        header = header_of(self.store, required=True)
        if header["episodes"] != self.episodes or self._ledger.is_edited():
            self._read(header)
        if self._priced != self.store.revision("Price"):
            self._read_prices()

    def publish(self, learner: dict[str, Any]) -> None:
        """Leave in the metadata what resuming needs."""
        header: dict[str, Any] = {
            "format": FORMAT,
            "process": self.shape,
            "episodes": self.episodes,
            "runs": list(self.runs),
            "learner": learner,
        }
        added = {"optional": list(self._optional), "feedback": self.has_feedback}
        header |= {key: value for key, value in added.items() if value}
        for history in self.histories:
            for column, values in history.roster.plain().items():
                header.setdefault(column, {})[history.step.name] = values
        self.store.metadata[_KEY] = header
        if self._stale:
            self.store.defer(EVIDENCE, self._write_evidence)
            self._stale = False

    def foreign(self, names: Iterable[str]) -> list[str]:
        """Those of these predicates that are not part of the history, Price included."""
        own = {*RESERVED, *self._facts}
        return [name for name in names if name in self.store and name.upper() not in own]

    def add(self, by_step: Sequence[Candidates], costs: Sequence[Floats]) -> None:
        """The rows of each step reached, with episodes numbered from 0, and (episodes, E) costs.

        If they do not fit the history, none is added.
        """
        encodings = list(map(History.encode, self.histories, by_step))
        given = {
            "Spent": costs,
            "Confidence": [rows.confidences for rows in by_step],
            "Chance": [rows.chances for rows in by_step],
        }
        needed = [
            name
            for name, parts in given.items()
            if name not in self._optional and not all(np.isnan(part).all() for part in parts)
        ]
        self._check_free(needed)
        self._arities = self._fact_arities(by_step)
        self._declare([*needed, *self._arities])
        for index, (rows, paid) in enumerate(zip(by_step, costs, strict=True)):
            rows.episode = rows.episode + self.episodes
            self.histories[index].append(rows, encodings[index])
            self._queue(index, rows, self.episodes + np.arange(len(paid)), paid)
        self.episodes += len(costs[0])
        self._unforgotten += max(map(len, by_step))
        self._stale = True

    def _queue(self, index: int, rows: Candidates, episodes: Indices, costs: Floats) -> None:
        if self._unwritten_rows >= _WRITE_EVERY:
            self._write()
        self._unwritten[index].append((rows, episodes, costs))
        self._unwritten_rows += len(rows) or 1
        self.store.defer(self._ledger.names, self._write)

    def forget(self) -> None:
        """Once a window of candidates has come in, go on in a new store that has only those.

        A store never frees its constants, so removing atoms would not do.
        """
        if self._unforgotten < self.histories[0].window:
            return
        old, recorded = self.store, {name.upper() for name in self._ledger.names}
        kept = [name for name in self.foreign(old.relations) if name not in recorded]
        store = atoms.copy_of(old, kept, list(Partition))
        store.metadata, store.constants.lock = old.metadata, old.constants.lock
        self._ledger, self._unforgotten = Ledger(store), 0
        self._declare([*HISTORY, *EVIDENCE, *self._optional, *self._arities])
        for index, history in enumerate(self.histories):
            episodes, firsts = np.unique(history.column("episode"), return_index=True)
            self._queue(index, history.rows, episodes, history.column("costs")[firsts])

    def _fact_arities(self, by_step: Sequence[Candidates]) -> dict[str, int]:
        """Checked on arrival, since a later bulk write must not fail."""
        arities = dict(self._arities)
        for name, arguments, _ in (fact for rows in by_step for own in rows.facts for fact in own):
            arity = arities.setdefault(self._facts[name.upper()], len(arguments) + 1)
            if arity != len(arguments) + 1:
                raise DataError(
                    f"fact {name} has {len(arguments) + 1} arguments here, but {arity} elsewhere"
                )
        return arities

    def _write(self) -> None:
        unwritten, self._unwritten = self._unwritten, [[] for _ in self.histories]
        if not any(unwritten):
            return
        self._unwritten_rows = 0
        for history, parts in zip(self.histories, unwritten, strict=True):
            if parts:
                rows, episodes, costs = zip(*parts, strict=True)
                relations.write(self.store, history, Candidates.join(rows))
                relations.write_spent(self.store, history, *map(np.concatenate, (episodes, costs)))
        self._ledger.watch(self._ledger.names)

    def _write_evidence(self) -> None:
        if header_of(self.store).get("episodes") != self.episodes:
            return  # another learner has gone on, and writes its own
        if self._ledger.is_edited():
            self._read(header_of(self.store))
        for name in EVIDENCE:
            self.store.clear(name)
        for history in self.histories:
            evidence.write(self.store, history, history.rows[-_TARGETS:], RESERVED)


def _without_experts(shape: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"step": step["step"], "kernels": step["kernels"]} for step in shape]
