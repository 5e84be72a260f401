"""A learner's history: all of it in a store, and the latest part indexed in arrays."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite.errors import DataError
from psllite.experts.history import atoms, evidence, relations
from psllite.experts.history.candidates import Candidates, Fact
from psllite.experts.history.prices import Prices
from psllite.experts.history.vocabulary import EVIDENCE, HISTORY, OPTIONAL, RESERVED
from psllite.experts.history.window import History
from psllite.experts.process import Process
from psllite.store import Store

FORMAT = 1
_KEY = "experts"
_WRITE_EVERY = 5000  # candidates; a bulk write costs a fraction of so many single ones
_TARGETS = 500  # the latest candidates of each step, which get evidence and targets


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


def _facts_of(by_step: Sequence[Candidates]) -> Iterator[Fact]:
    return (fact for rows in by_step for own in rows.facts for fact in own)


class LiveHistory:
    """The store is the record, and ``histories`` an index of it for each step.

    Writes are deferred until someone reads the relation, so they are made in bulk. When anyone
    else has written to the history, the index is read again. Hold the store's lock to change it.
    """

    def __init__(self, process: Process, store: Store, window: int) -> None:
        self.store, steps = store, process.steps
        self.histories = [History(process, index, window) for index in range(len(steps))]
        self.shape = [
            {
                "step": step.name,
                "experts": list(step.experts),
                "kernels": [kernel.name for kernel in step.kernels],
            }
            for step in steps
        ]
        self._facts = {name.upper() for step in steps for name in (*step.facts, *step.action_facts)}
        self._unwritten: list[list[Candidates]] = [[] for _ in steps]
        self._spent: list[tuple[str, str, str, float]] = []
        self._waiting = self._priced = 0
        header = header_of(store)
        self._check(header)
        self.learner: dict[str, Any] | None = header.get("learner")
        self._read(header)
        self._prices = [
            (step.name, name, float(price)) for step in steps for name, price in step.prices.items()
        ]
        self._check_free(["Price"] if self._prices else [])
        if "Price" in self._optional:
            given = {step: stated.copy() for step, stated in self.prices.stated.items()}
            self.prices.read(store)
            for step, stated in given.items():
                np.copyto(self.prices.stated[step], stated, where=~np.isnan(stated))

    def _check(self, header: dict[str, Any]) -> None:
        if header and header["process"] != self.shape:
            raise DataError(
                "the store's history is of another process: it has "
                f"{header['process']}, but this process has {self.shape}"
            )
        for name, arity in {**HISTORY, **EVIDENCE}.items():
            if name in self.store and not (header and self.store.relation(name).arity == arity):
                raise DataError(f"the store has a relation {name}, a name that learners use")

    def _check_free(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._optional and (name in self.store or name.upper() in self._facts):
                raise DataError(
                    f"this process needs the name {name}, which a relation of yours has"
                )

    def _take(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._optional:
                self.store.declare(name, OPTIONAL[name], numeric=True)
                self._optional.append(name)
                self._seen = self._revisions()

    @property
    def _recorded(self) -> list[str]:
        return [*HISTORY, *self._facts, *(name for name in self._optional if name != "Price")]

    def _read(self, header: dict[str, Any]) -> None:
        self._optional: list[str] = list(header.get("optional", ()))
        self.prices = Prices([one.step for one in self.histories], header.get("reported", {}))
        self._priced = 0
        for history in self.histories:
            try:
                rows = history.blank(0)
                if header:
                    rows = relations.read(self.store, history, self._optional)
            except (KeyError, ValueError) as error:
                place = f"the stored history of step {history.step.name!r}"
                raise DataError(f"{place} is damaged ({error!r})") from error
            history.clear()
            history.append(rows, history.encode(rows))
        self.episodes: int = header.get("episodes", 0)
        self.runs: list[int] = list(header.get("runs", [0, 0]))  # without and with exploring
        self.success = {
            one.step.name: np.array(
                header["success"][one.step.name] if header else [1.0] * len(one.experts)
            )
            for one in self.histories
        }
        self._arities = {
            key: self.store.relation(key).arity for key in self._facts if key in self.store
        }
        self._seen = self._revisions()

    def _revisions(self) -> list[int]:
        return [self.store.revision(name) for name in self._recorded]

    def attach(self) -> None:
        """Declare the learner's relations. Until now the store was only read."""
        for name, arity in {**HISTORY, **EVIDENCE}.items():
            self.store.declare(name, arity, open=True if name in ("W", "Q") else None)
        self._take(["Price"] if self._prices else [])
        for *key, price in self._prices:
            self.store.set("Price", key, price)
        self._seen = self._revisions()
        self.store.defer(EVIDENCE, self._write_evidence)

    def refresh(self) -> None:
        """Take in what the caller, or another learner, has done to the history."""
        header = header_of(self.store, required=True)
        if header["episodes"] != self.episodes or self._revisions() != self._seen:
            self._read(header)
            self.store.defer(EVIDENCE, self._write_evidence)
        if "Price" in self._optional and self._priced != self.store.revision("Price"):
            self.prices.read(self.store)
            self._priced = self.store.revision("Price")

    def publish(self, learner: dict[str, Any]) -> None:
        """Leave in the metadata what resuming needs."""
        added = {"optional": list(self._optional), "reported": self.prices.plain()}
        self.store.metadata[_KEY] = {
            "format": FORMAT,
            "process": self.shape,
            "episodes": self.episodes,
            "runs": list(self.runs),
            "success": {name: rates.tolist() for name, rates in self.success.items()},
            "learner": learner,
            **{key: value for key, value in added.items() if value},
        }

    def foreign(self, names: Iterable[str]) -> list[str]:
        """Those of these predicates that are the caller's own relations."""
        own = {*RESERVED, *self._facts}
        return [name for name in names if name in self.store and name.upper() not in own]

    def add(self, by_step: Sequence[Candidates], costs: Sequence[Floats]) -> None:
        """One episode's rows and costs for each step reached. If they do not fit, none is added."""
        encodings = [
            history.encode(rows) for history, rows in zip(self.histories, by_step, strict=False)
        ]
        given = {
            "Spent": costs,
            "Confidence": [rows.confidences for rows in by_step],
            "Chance": [rows.chances for rows in by_step],
        }
        needed = [name for name in given if not all(np.isnan(one).all() for one in given[name])]
        self._check_free(needed)
        self._arities = self._fact_arities(by_step)
        self._take(needed)
        for history, own in zip(self.histories, costs, strict=False):
            self._spent += [
                (history.step.name, str(self.episodes), expert, cost)
                for expert, cost in zip(history.experts, own.tolist(), strict=True)
                if not np.isnan(cost)
            ]
        for name, arguments, _ in _facts_of(by_step):
            if name not in self.store:
                self.store.declare(name, len(arguments) + 1)
                self._seen = self._revisions()
        for index, (rows, encoding) in enumerate(zip(by_step, encodings, strict=True)):
            rows.episode = np.full(len(rows), self.episodes)
            self.histories[index].append(rows, encoding)
            self._unwritten[index].append(rows)
            self._waiting += len(rows)
        self.episodes += 1
        if self._waiting >= _WRITE_EVERY:
            self._write()
        self.store.defer(self._recorded, self._write)
        self.store.defer(EVIDENCE, self._write_evidence)

    def _fact_arities(self, by_step: Sequence[Candidates]) -> dict[str, int]:
        """Checked on arrival, since a later bulk write must not fail."""
        arities = dict(self._arities)
        for name, arguments, _ in _facts_of(by_step):
            if arities.setdefault(name.upper(), len(arguments) + 1) != len(arguments) + 1:
                raise DataError(
                    f"fact {name} has {len(arguments) + 1} arguments here, but "
                    f"{arities[name.upper()]} elsewhere"
                )
        return arities

    def _write(self) -> None:
        unwritten, self._unwritten = self._unwritten, [[] for _ in self.histories]
        if not any(unwritten):
            return
        spent, self._spent = self._spent, []
        atoms.add_rows(self.store, "Spent", spent)
        for history, parts in zip(self.histories, unwritten, strict=True):
            if parts:
                relations.write(self.store, history, Candidates.join(parts))
        self._seen, self._waiting = self._revisions(), 0

    def _write_evidence(self) -> None:
        if header_of(self.store).get("episodes") != self.episodes:
            return  # another learner has gone on, and writes its own
        if self._revisions() != self._seen:
            self._read(header_of(self.store))
        for name in EVIDENCE:
            self.store.clear(name)
        for history in self.histories:
            evidence.write(self.store, history, history.rows[-_TARGETS:], RESERVED)
