"""`link`: from one table or two to the records that describe one thing, with no settings."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from psllite._util.arrays import Floats, Indices, Mask
from psllite._util.checks import check_callable, checked_keywords
from psllite._util.progress import Progress, silent
from psllite.errors import DataError, OptionError
from psllite.model import Model, _rules_of
from psllite.records import reasons
from psllite.records.blocking import Block, blocked_pairs
from psllite.records.clustering import grouped, joined
from psllite.records.columns import Columns, How
from psllite.records.crowds import with_crowds_joined
from psllite.records.evidence import Evidence
from psllite.records.fitting import fit
from psllite.records.frames import SIDES, Frame, Records, table_of
from psllite.records.rules import LinkRules
from psllite.records.solving import add_numbers, final_odds, store_for
from psllite.store import Store

if TYPE_CHECKING:
    from psllite.asking.loop import Expert

RuleSource = Model | os.PathLike[str] | str

# Two records that are not among each other's nearest count against sharing a cluster, so that one
# wrong pair cannot chain two groups together.
_UNLISTED = 0.38
# Log-odds above which a pair is a link. It is not 0, so that rounding settles no tie.
_LINKED = 0.01


@checked_keywords
def link(
    records: object,
    other: object = None,
    *,
    one_to_one: bool = False,
    id: str | None = None,  # noqa: A002
    compare: Mapping[str, How] | None = None,
    blocks: Sequence[Block] = (),
    same: object = (),
    different: object = (),
    rules: RuleSource | None = None,
    model: RuleSource | None = None,
    progress: Progress = silent,
) -> Linkage:
    """Find the records that describe one thing, in one table or between two. It needs no labels.

    ``one_to_one`` says that a record has at most one partner in the other table. ``id`` names the
    ids' column. ``compare`` maps columns to a comparison such as `date`, to a function from two
    texts to the name of a level, or to None to leave a column out. ``blocks`` add candidates, as in
    `candidates`. ``same`` and ``different`` are pairs of ids that you know. ``rules`` are added to
    the model before it learns. ``model`` is one that was saved, and then nothing is learned.
    """
    check_callable("progress", progress)
    if one_to_one and other is None:
        raise OptionError("one-to-one is for two tables; within one, records form clusters")
    if not isinstance(compare, Mapping | None):
        raise OptionError(f"compare maps columns to comparisons, not {compare!r:.80}")
    given = LinkRules(rule for source in (model, rules) if source for rule in _rules_of(source))
    if model is not None and not all(n in given.own for n in ("levels", "prior")):
        raise OptionError("the model lacks the rules levels and prior; give one that link saved")
    if one_to_one:
        given = given.without_rivals().with_own("left_once", "right_once")
    elif other is None and given.sides("once"):
        raise OptionError("the model's one-to-one rules are for two tables")
    progress("reading", 0, None)
    known = Records(records, other, id)
    columns = Columns(known, compare or {})
    for table, cells in zip(known.tables, columns.cells, strict=True):
        if len(table) and not cells:
            raise DataError(f"{table.name} has no column to compare, beside its ids")
    answers = _answers(known, {}, same, different)
    more = [np.array(list(answers), np.int64), *([blocked_pairs(known, blocks)] if blocks else [])]
    fields = None if model is None else given.fields
    evidence = Evidence(columns, np.concatenate(more), fields, progress)
    return Linkage(evidence, given, answers, progress, saved=model is not None)


class Linkage:
    """The answer to `link`. Printing it shows what was learned."""

    def __init__(
        self,
        evidence: Evidence,
        rules: LinkRules,
        answers: Mapping[int, bool],
        progress: Progress,
        saved: bool,
        learn: bool = True,
    ) -> None:
        self.saved = saved
        """Whether the model was given, and not learned from these records."""
        self._evidence, self._answers = evidence, answers
        known = np.full(len(evidence), np.nan)
        known[evidence.find(np.array(list(answers), np.int64))] = list(answers.values())
        _check_known(evidence, rules, known)
        self._rules = fit(evidence, rules, known, progress) if learn and not saved else rules
        progress("linking", 0, None)
        self._odds, self._trailing = final_odds(evidence, self._rules, known)

    @checked_keywords
    def refit(
        self,
        *,
        same: object = (),
        different: object = (),
        learn: bool = True,
        progress: Progress = silent,
    ) -> Linkage:
        """The answer with more known pairs. Candidates and comparisons are kept, so it is quick.

        A later word on a pair replaces an earlier one. Without ``learn``, the weights stay too.
        """
        evidence = self._evidence
        answers = _answers(evidence.known, self._answers, same, different)
        keys = np.array(list(answers), np.int64)
        if (evidence.find(keys) < 0).any():
            evidence = evidence.with_pairs(keys)
        return Linkage(evidence, self._rules, answers, progress, self.saved, learn)

    @checked_keywords
    def ask(
        self,
        *,
        expert: Expert,
        budget: int | None = None,
        answers: str | os.PathLike[str] | None = None,
        review: bool = False,
    ) -> Linkage:
        """Ask whether the pairs that settle most are the same; the answer given all that was said.

        The keywords are those of `Model.ask`, and ``question.item`` is a pair of ids.
        """
        from psllite.asking.loop import Asking
        from psllite.asking.pairs import ask_about_pairs

        asking = Asking(expert=expert, budget=budget, answers=answers, review=review)
        return ask_about_pairs(self, asking, is_one_table=not self._evidence.known.linked)

    @cached_property
    def _linked(self) -> Indices:
        evidence, odds = self._evidence, self._odds
        linked = np.flatnonzero(odds > _LINKED)
        for side in self._rules.sides("once"):  # Estimates may put two rivals just over a half.
            linked = linked[np.argsort(-odds[linked], kind="stable")]
            rows = evidence.rows(side)[linked]
            linked = np.sort(linked[np.unique(rows, return_index=True)[1]])
        return linked

    @cached_property
    def _labels(self) -> Indices:
        evidence, odds = self._evidence, self._odds
        if evidence.known.linked:
            rows = evidence.left[self._linked], evidence.right[self._linked]
            return joined(len(evidence.known), *rows)
        groups = _groups(evidence, odds == np.inf, odds == -np.inf)
        labels = grouped(groups, evidence.left, evidence.right, odds, _UNLISTED)
        return with_crowds_joined(labels, evidence, self._rules, odds)

    def _frame(self, pairs: Indices | slice) -> Frame:
        evidence = self._evidence
        probability = expit(self._odds[pairs])
        return evidence.known.pairs(
            evidence.left[pairs], evidence.right[pairs], names=SIDES, probability=probability
        )

    @property
    def pairs(self) -> Frame:
        """Every candidate pair: the ids ``left`` and ``right``, and their ``probability``."""
        return self._frame(slice(None))

    @property
    def links(self) -> Frame:
        """The `pairs` that are more likely the same than not."""
        return self._frame(self._linked)

    @property
    def clusters(self) -> Frame:
        """Each record's id and ``cluster``, a number from 0; for two tables, its ``table`` too."""
        return self._evidence.known.clusters(self._labels)

    @cached_property
    def model(self) -> Model:
        """The rules with their weights. Save it, edit it, and give it to `link` for new records."""
        return self._rules.model()

    @cached_property
    def store(self) -> Store:
        """What `model` is about: the candidates as targets, and how their fields agree."""
        evidence, rules, pairs = self._evidence, self._rules, np.arange(len(self._evidence))
        store = store_for(
            evidence, rules.target, rules.kinds, rules.fields, self.model.rules, pairs
        )
        if self._trailing:
            add_numbers(store, "Behind", evidence, pairs, self._trailing)
        return store

    def side_by_side(self, left: object, right: object) -> list[tuple[str, str, str]]:
        """Two records as they were given: for each field, its name and their two texts."""
        return reasons.side_by_side(self._evidence, *self._rows(left, right))

    def explain(self, left: object, right: object) -> reasons.Reasons:
        """Why two records were joined, or were not. They need not have been candidates."""
        a, b = self._rows(left, right)
        evidence, linked = self._evidence, self._linked
        key = evidence.known.keys(np.array([a]), np.array([b]))
        pair = int(evidence.find(key)[0])
        together = pair in linked if evidence.known.linked else self._labels[a] == self._labels[b]
        touching = np.isin(evidence.left[linked], (a, b)) | np.isin(evidence.right[linked], (a, b))
        links = [
            (evidence.left[at], evidence.right[at], expit(self._odds[at]))
            for at in linked[touching & (linked != pair)]
        ]
        odds = float(self._odds[pair]) if pair >= 0 else None
        compared = evidence if pair >= 0 else evidence.with_pairs(key, slice(0))
        answer = self._answers.get(int(key[0]))
        return reasons.explain(compared, self._rules, (a, b), odds, bool(together), answer, links)

    def _rows(self, left: object, right: object) -> tuple[int, int]:
        a, b = _pairs(self._evidence.known, [(left, right)], "the pair")
        return int(a[0]), int(b[0])

    def summary(self) -> dict[str, Any]:
        """The counts, and what each level of each field adds to a pair's log-odds."""
        evidence = self._evidence
        counts = {"links": len(self._linked)}
        if not evidence.known.linked:
            counts = {"clusters": int(self._labels.max(initial=-1)) + 1}
        return reasons.summary(evidence, self._rules, counts, self.saved)

    def __repr__(self) -> str:
        return reasons.summary_text(self.summary())


def _check_known(evidence: Evidence, rules: LinkRules, known: Floats) -> None:
    """Refuse known pairs that cannot all hold."""
    for side in rules.sides("once"):
        partners = np.bincount(evidence.rows(side)[known == 1])
        if (partners > 1).any():
            name = evidence.known.ids[int(partners.argmax())]
            raise DataError(f"the {side} record {name} has two known partners, so not one-to-one")
    if not evidence.known.linked:
        _groups(evidence, known == 1, known == 0)


def _groups(evidence: Evidence, same: Mask, different: Mask) -> Indices:
    """For each record, a number that it shares with those that must be the ``same``."""
    left, right, ids = evidence.left, evidence.right, evidence.known.ids
    groups = joined(len(ids), left[same], right[same])
    if len(clash := np.flatnonzero(different & (groups[left] == groups[right]))):
        a, b = ids[left[clash[0]]], ids[right[clash[0]]]
        raise DataError(f"{a} and {b} must differ, but pairs that must be the same join them")
    return groups


def _pairs(known: Records, pairs: object, name: str) -> tuple[Indices, Indices]:
    table = table_of(pairs, name)
    left, right = known.rows_of(table)
    if (left == right).any():
        raise table.error(int((left == right).argmax()), "this names one record twice")
    return left, right


def _answers(
    known: Records, earlier: Mapping[int, bool], same: object, different: object
) -> dict[int, bool]:
    """Whether each known pair is the same, by its key."""
    found: dict[int, bool] = {}
    for name, pairs in (("same", same), ("different", different)):
        for key in known.keys(*_pairs(known, pairs, name)).tolist():
            if found.setdefault(key, name == "same") != (name == "same"):
                a, b = (known.ids[row] for row in known.split(key))
                raise DataError(f"{a} and {b} are given as the same, and as different")
    return {**earlier, **found}
