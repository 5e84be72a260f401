"""Decision candidates of one step as columns: a row for each (state, candidate)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats, Indices

UNASKED, SILENT = -1, 0
Fact = tuple[str, tuple[str, ...], float]


@dataclass(eq=False)
class Candidates:
    """E counts the step's experts. NaN marks what is not known."""

    episode: Indices  # until it is learned from, the number that it would get next
    row: Indices  # within the episode
    slot: Indices  # the same for one candidate in several states
    features: NDArray[np.object_]  # (n, kernels)
    origins: Floats  # (n, E of the previous step): how far each produced the state
    actions: Indices  # (n, E): UNASKED, SILENT, or a place in `labels`
    labels: NDArray[np.object_]  # a list for each row: the texts of its actions
    conflicts: NDArray[np.object_]  # a list for each row: values of `row`
    facts: NDArray[np.object_]  # a list of Fact for each row, without the leading D
    rewards: Floats  # (n, E)
    worth: Floats  # (n, E): eq. 3
    sequels: Floats  # (n, E, E of the next step): eq. 10
    lead: Floats  # the score of the best action other than silence
    outcomes: Floats  # (n, 2): the rewards of that action and of silence
    costs: Floats  # (n, E): what the episode's calls cost, the same in each of its rows
    confidences: Floats  # (n, E), as reported
    chances: Floats  # (n, E): of an exploring call, in a step that asks one expert at a time

    @classmethod
    def blank(cls, size: int, kernels: int, experts: tuple[int, int, int]) -> Candidates:
        """``experts`` counts those of the previous step, this one and the next."""
        before, own, after = experts
        return cls(
            episode=np.full(size, -1),
            row=np.arange(size),
            slot=np.arange(size),
            features=np.full((size, kernels), None, dtype=object),
            origins=np.zeros((size, before)),
            actions=np.full((size, own), UNASKED),
            labels=objects([] for _ in range(size)),
            conflicts=objects([] for _ in range(size)),
            facts=objects([] for _ in range(size)),
            rewards=np.full((size, own), np.nan),
            worth=np.full((size, own), np.nan),
            sequels=np.full((size, own, after), np.nan),
            lead=np.full(size, np.nan),
            outcomes=np.full((size, 2), np.nan),
            costs=np.full((size, own), np.nan),
            confidences=np.full((size, own), np.nan),
            chances=np.full((size, own), np.nan),
        )

    @classmethod
    def join(cls, parts: Sequence[Candidates]) -> Candidates:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS))

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Candidates:
        return Candidates(*(getattr(self, name)[rows] for name in COLUMNS))


COLUMNS = tuple(field.name for field in fields(Candidates))


def objects(items: Iterable[object]) -> NDArray[np.object_]:
    return np.fromiter(items, dtype=object)
