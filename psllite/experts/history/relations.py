"""A step's history as relations of the store, and back."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.experts.history import atoms
from psllite.experts.history.candidates import UNASKED, Candidates
from psllite.experts.history.vocabulary import HISTORY, SILENCE
from psllite.experts.history.window import History
from psllite.experts.kernels import feature_from_plain, plain_feature
from psllite.store import Store

_OUTCOMES = ("lead", "silence")


def names_of(history: History, rows: Candidates) -> list[str]:
    """The constant D of each row: ``step/episode/row``."""
    pairs = zip(rows.episode.tolist(), rows.row.tolist(), strict=True)
    return [f"{history.step.name}/{episode}/{row}" for episode, row in pairs]


def _arrays(history: History, rows: Candidates) -> dict[str, tuple[Floats, list[Sequence[str]]]]:
    """The relations whose last argument is D: their column, and its axes after the rows."""
    experts = history.experts
    return {
        "Reward": (rows.rewards, [experts]),
        "Worth": (rows.worth, [experts]),
        "Sequel": (rows.sequels, [experts, history.following]),
        "Lead": (rows.lead, []),
        "Confidence": (rows.confidences, [experts]),
        "Chance": (rows.chances, [experts]),
    }


def write(store: Store, history: History, rows: Candidates) -> None:
    """Add the rows with all that is known of them."""
    names = names_of(history, rows)
    numbers = (map(str, column.tolist()) for column in (rows.episode, rows.row, rows.slot))
    places = zip(names, *numbers, strict=True)
    atoms.add_rows(store, "Candidate", ((d, history.step.name, *at, 1.0) for d, *at in places))
    actions = (
        (name, label, str(at), 1.0)
        for name, labels in zip(names, rows.labels, strict=True)
        for at, label in enumerate(labels[1:], 1)
    )
    atoms.add_rows(store, "Action", actions)
    features = (
        (name, kernel.name, json.dumps(plain_feature(feature)), 1.0)
        for name, own in zip(names, rows.features, strict=True)
        for kernel, feature in zip(history.kernels[1:], own[1:], strict=True)
        if feature is not None
    )
    atoms.add_rows(store, "Feature", features)
    for name, (column, axes) in _arrays(history, rows).items():
        if not np.isnan(column).all():
            atoms.add_array(store, name, [*axes, names], np.moveaxis(column, 0, -1))
    atoms.add_array(store, "Outcome", [names, _OUTCOMES], rows.outcomes)
    write_observed(store, history, rows)


def write_spent(store: Store, history: History, episodes: Indices, costs: Floats) -> None:
    """Add what these episodes paid, from (episodes, E)."""
    if not np.isnan(costs).all():
        axes = [history.step.name], list(map(str, episodes.tolist())), history.experts
        atoms.add_array(store, "Spent", axes, costs[None])


def write_observed(
    store: Store, history: History, rows: Candidates, wanted: Collection[str] | None = None
) -> None:
    """Add what is known before any reward: Tr, Origin, Conflict and the user's facts."""
    names = names_of(history, rows)
    if wanted is None or "TR" in wanted:
        atoms.add_rows(store, "Tr", proposals(history, rows, names, UNASKED))
    if wanted is None or "ORIGIN" in wanted:
        origins = rows.origins.T
        atoms.add_array(store, "Origin", [history.previous, names], origins, origins > 0)
    if wanted is None or "CONFLICT" in wanted:
        pairs = ((names[at], names[other], 1.0) for at, other in rivals(rows))
        atoms.add_rows(store, "Conflict", pairs)
    facts = defaultdict(list)
    for name, own in zip(names, rows.facts, strict=True):
        for predicate, arguments, value in own:
            if wanted is None or predicate.upper() in wanted:
                facts[predicate].append((name, *arguments, value))
    for predicate, listed in facts.items():
        atoms.add_rows(store, predicate, listed)


def proposals(
    history: History, rows: Candidates, names: Sequence[str], above: int
) -> Iterator[tuple[str, str, str, float]]:
    """(E, D, A, 1) for the actions whose number is ``above`` UNASKED, or SILENT."""
    given = rows.actions > above
    for (row, expert), at in zip(np.argwhere(given).tolist(), rows.actions[given], strict=True):
        yield history.experts[expert], names[row], rows.labels[row][at], 1.0


def rivals(rows: Candidates) -> Iterator[tuple[int, int]]:
    """The places of rows in conflict. An episode's rows are adjacent and in order."""
    for at, (row, others) in enumerate(zip(rows.row.tolist(), rows.conflicts, strict=True)):
        yield from ((at, at - row + other) for other in others if at - row + other >= 0)


def read(store: Store, history: History, optional: Collection[str]) -> Candidates:
    """The step's last candidates, as many as the window holds, with the ``optional`` relations.

    What the store holds of experts that the process no longer has stays there, unread.
    """
    step, experts = history.step, _places(history.experts)
    if "Candidate" not in store:
        return history.blank(0)
    listed = [
        (int(episode), int(row), int(slot), name)
        for name, owner, episode, row, slot, _ in store.rows("Candidate")
        if owner == step.name
    ]
    listed = sorted(listed)[-history.window :]
    places = _places([name for *_, name in listed])
    rows = history.blank(len(listed))
    for at, (episode, row, slot, _) in enumerate(listed):
        rows.episode[at], rows.row[at], rows.slot[at] = episode, row, slot
        rows.features[at, 0] = np.zeros(1)
        rows.labels[at].append(SILENCE)

    def own(predicate: str, position: int) -> Iterator[tuple[Any, ...]]:
        """This step's atoms, with the candidate as its place."""
        for atom in store.rows(predicate) if predicate in store else ():
            if atom[position] in places:
                yield *atom[:position], places[atom[position]], *atom[position + 1 :]

    kernels = _places([kernel.name for kernel in history.kernels])
    for at, kernel, text, _ in own("Feature", 0):
        rows.features[at, kernels[kernel]] = feature_from_plain(json.loads(text))
    for at, label, _, _ in sorted(own("Action", 0), key=lambda atom: int(atom[2])):
        rows.labels[at].append(label)
    for expert, at, label, _ in own("Tr", 1):
        if expert in experts:
            rows.actions[at, experts[expert]] = rows.labels[at].index(label)
    arrays = _arrays(history, rows)
    arrays["Origin"] = rows.origins, [history.previous]
    for predicate in arrays.keys() & {*HISTORY, *optional}:
        column, axes = arrays[predicate]
        cells = dict(zip(product(*axes), np.ndindex(column.shape[1:]), strict=True))
        for atom in own(predicate, len(axes)):
            if (cell := cells.get(atom[:-2])) is not None:
                column[atom[-2], *cell] = atom[-1]
    spent = store.rows("Spent") if "Spent" in optional else ()
    paid = {(int(episode), who): cost for owner, episode, who, cost in spent if owner == step.name}
    for at, episode in enumerate(rows.episode.tolist() if paid else ()):
        rows.costs[at] = [paid.get((episode, name), np.nan) for name in experts]
    for at, outcome, value in own("Outcome", 0):
        rows.outcomes[at, _OUTCOMES.index(outcome)] = value
    for at, other, _ in own("Conflict", 0):
        rows.conflicts[at].append(int(other.rpartition("/")[2]))
    for predicate in (*step.facts, *step.action_facts):
        for at, *arguments, value in own(predicate, 0):
            rows.facts[at].append((predicate, tuple(arguments), value))
    return rows


def _places(names: Sequence[str]) -> dict[str, int]:
    return {name: at for at, name in enumerate(names)}
