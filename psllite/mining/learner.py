"""Learning the rules of one head, in rounds. It can be finished after any of them.

A round proposes features, fits them with the present ones, and drops them again a few at a time.
Held-out examples choose the ridge and how many rules stay. They are not in the graph meanwhile:
with only one fact hidden at a time, many rules together can learn to spot the gap that it leaves.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from psllite._util.arrays import Floats, Indices, Mask
from psllite.mining.choosing import Surplus, beats, choose
from psllite.mining.constants import Confidences, Tables, confidences
from psllite.mining.fitting import Contests, Fit, Singles, ever_fewer, fit, without_idle
from psllite.mining.heads import FACTS, LABELS, Head
from psllite.mining.proposals import Proposer, Reach
from psllite.mining.samples import RIVALS, Effort, Evidence, Examiner, Sample, labelled
from psllite.ranking.features import Body, Feature, Formula, Weights
from psllite.ranking.graph import Graph
from psllite.relational import keys

_WORKING = 160  # features that go on to the next round, at most
_KIND_RIDGE = 0.1  # of the usual ridge
_MISTAKES = 1000  # pairs in which new rules are sought
_ENOUGH_TO_DOUBT = 20  # With so many held-out examples, rules must beat chance on their own.
_SURE = 5.0  # a gain in held-out log-likelihood that chance gives less than once in 100 times


@dataclass(frozen=True)
class Mined:
    """A head's rules, and the tables of those that have one."""

    head: Head
    formula: Formula
    evidence: dict[Feature, Evidence] = field(default_factory=dict)
    tables: dict[Body, Confidences] = field(default_factory=dict)


class Learner:
    """``given`` is what the user's rules say. `Proposer` explains ``labels`` and ``entries``."""

    def __init__(
        self, graph: Graph, head: Head, given: Formula, labels: int, entries: int,
        rules: int, random: np.random.Generator,
    ) -> None:  # fmt: skip
        self._graph, self.head, self._given, self._rules = graph, head, given, rules
        self._random, self._entries, self._held = random, entries, head.held_out
        self._labels, self._tables = labels, Tables()
        self._kept = int(head.kind == LABELS)  # A bias comes first, and is never dropped.
        # In a dense graph more paths look good by chance, so the ridge starts higher.
        self._ridge = self._least_ridge = min(max(graph.mean_degree / 6, 1.0), 15.0)
        self._mistakes = np.zeros((0, 4), np.int32)
        empty = Formula({}, self.base_rate().formula.bias * self._kept)
        self._working = self._lean = self._full = empty
        self.sure = False  # whether its rules have beaten chance
        self.idle_rounds = 0
        self.surplus, self.many_rules = Surplus(0, 0), False

    def base_rate(self) -> Mined:
        """No rule but the prior."""
        head = self.head
        pairs = len(head.xs) if self._kept else np.prod([domain.sum() for domain in head.domains])
        rate = (head.values.sum() + 0.5) / (pairs + 1)
        return Mined(head, Formula({}, float(np.log(rate / (1 - rate))) - self._given.bias))

    @property
    def chosen(self) -> Formula:
        return self._full if self.many_rules else self._lean

    def round(self, effort: Effort, reach: Reach) -> None:
        """Learn more, trying paths within that reach."""
        old = dict.fromkeys([*self._lean.weights, *self._full.weights], 0.0)
        old.update(self._working.weights)
        # The other heads' held-out facts stay, or rules that read them would look unreliable.
        graph, head = self._graph.without(self.head.held_out_edges()), self.head
        present = keys.find([head.xs, head.ys], graph.tables[head.number][:2]) >= 0
        head = replace(head, observed=present, counted=head.counted & ~self._held)
        proposer = Proposer(graph, head, self._labels, self._entries, self._tables)
        new = proposer.own_degrees()
        if len(self._mistakes):
            new += proposer.features(self._mistakes, reach, {one.body for one in old})
        tried = Formula(old, self._working.bias).plus(Formula(dict.fromkeys(new, 0.0)))
        weights = tried.plus(self._given).weights
        examiner = Examiner(graph, head, weights, self._tables, effort)
        # Facts that are truly missing get pushed down as rivals. The held-out ones must fare alike.
        samples = [
            Sample(examiner, *self._examples(~self._held, effort.size), self._random, ~self._held),
            Sample(examiner, *self._examples(self._held, effort.size // 2), self._random),
        ]
        features = [*old, *samples[0].telling(new, old)]
        train, held = (sample.contests(features, self._fixed(sample)) for sample in samples)
        self._fit_and_choose(features, train, held, self._start(tried, features))
        scored = self._working.plus(self._given)
        self._mistakes = samples[0].mistakes(*scored, min(effort.size, _MISTAKES), self._random)
        kept = {
            one.body for some in (self._working, self._lean, self._full) for one in some.weights
        }
        self._tables.update(dict.fromkeys(self._tables.keys() - kept))

    def _fit_and_choose(
        self, features: list[Feature], train: Contests, held: Contests, start: Floats
    ) -> None:
        scales, lengths = self._scales(features, train), self._lengths(features)
        whole = self._fit_with_best_ridge(train, held, start, scales)
        ridge, most = self._ridge * scales, self._kept + self._rules
        places = {feature: self._kept + place for place, feature in enumerate(features)}

        def fitted(formula: Formula) -> Fit:
            some = np.array([0] * self._kept + [places[one] for one in formula.weights], np.int64)
            return fit(train, some, self._start(formula, list(formula.weights)), ridge)

        fits = list(ever_fewer(train, whole, ridge, lengths, self._kept, self._rules))
        choice = choose([*fits, fitted(self._lean)], train, held, lengths, most)
        before = fitted(self._full)
        lean, self.surplus = choice.lean, choice.surplus
        if not self.sure:
            # Shuffled facts keep their degrees, so for facts it is the degrees that must be beaten.
            alone = [one for one in features if not one.body.joins and not self._kept]
            plain = fitted(Formula(dict.fromkeys(alone, 0.0), self._working.bias))
            plains = list(ever_fewer(train, plain, ridge, lengths, self._kept, self._rules))
            chance = choose(plains, train, held, lengths, most)
            needed = _SURE * (2 if self.head.kind == FACTS else 1) + 0.01 * choice.loss
            self.sure = chance.loss - choice.loss > needed
            lean = lean if self.sure or self._held.sum() < _ENOUGH_TO_DOUBT else chance.lean
        self.idle_rounds = 0 if beats(choice.full, before, held) else self.idle_rounds + 1
        # The next round goes on from more rules than are worth keeping now.
        wanted = min(2 * choice.best_size + 4, 2 * most + 20, _WORKING)
        working = min(fits, key=lambda one: abs(len(one.features) - wanted))
        self._working, self._lean, self._full = (
            self._formula(features, one) for one in (working, lean, choice.full)
        )

    def _lengths(self, features: list[Feature]) -> Floats:
        """How hard each rule is to read, and how many like it there are to look good by chance."""
        steps = (len(one.body.chain.steps) + 2 * one.body.table for one in features)
        return np.array([1.0] * self._kept + [max(count - 1, 1) for count in steps])

    def table_sizes(self) -> dict[Body, int]:
        tables = {one.body: self._tables.get(one.body) for one in self.chosen.weights}
        return {body: len(table.values) for body, table in tables.items() if table}

    def finish(self, effort: Effort, shrink: float) -> Mined:
        """Fit the chosen rules again, on the whole graph. Tables keep that share of their size."""
        graph, head, tables = self._graph, self.head, {}
        for body, size in self.table_sizes().items():
            most = min(self._entries, math.ceil(size * shrink))
            if table := confidences(graph, head, body, most):
                tables[body] = table
        features = [one for one in self.chosen.weights if not one.body.table or one.body in tables]
        formula = Formula({one: self.chosen.weights[one] for one in features}, self.chosen.bias)
        examiner = Examiner(graph, head, formula.plus(self._given).weights, Tables(tables), effort)
        everyone = np.ones_like(self._held)
        sample = Sample(examiner, *self._examples(everyone, effort.size), self._random)
        contests = sample.contests(features, self._fixed(sample))
        start = self._start(formula, features)
        ridge = self._ridge * self._scales(features, contests)
        fitted = fit(contests, np.arange(len(start)), start, ridge)
        formula = self._formula(features, without_idle(fitted, self._kept))
        tables = {one.body: tables[one.body] for one in formula.weights if one.body.table}
        if head.kind == FACTS:
            formula = self._calibrated(formula.weights, sample)
        evidence = {one: sample.evidence(one) for one in formula.weights}
        return Mined(head, formula, evidence, tables)

    def _examples(self, among: Mask, size: int) -> tuple[Indices, Floats]:
        """Some of each class, and how many examples each of them stands for."""
        most = size * RIVALS // 2 if self.head.kind == LABELS else size  # labels have no rivals
        classes = [members[among[members]] for members in self.head.classes()]
        shares = np.maximum([len(members) / most for members in classes], 1)
        examples = [members[:most] for members in classes]
        return np.concatenate(examples), np.repeat(shares / shares.min(), list(map(len, examples)))

    def _fixed(self, sample: Sample) -> Singles:
        return sample.scores(self._given.weights) + np.float32(self._given.bias)

    def _start(self, formula: Formula, features: list[Feature]) -> Floats:
        return np.array([formula.bias] * self._kept + [formula.weights[one] for one in features])

    def _formula(self, features: list[Feature], fitted: Fit) -> Formula:
        named = [features[place - self._kept] for place in fitted.features[self._kept :]]
        weights = dict(zip(named, fitted.weights[self._kept :].tolist(), strict=True))
        return Formula(weights, float(fitted.weights[0]) if self._kept else 0.0)

    def _scales(self, features: list[Feature], contests: Contests) -> Floats:
        """Each feature's mean square where it is not 0, so that the ridge ignores units."""
        margins = contests.margins
        squares = np.einsum("frc,frc->f", margins, margins).astype(float)
        scales = (squares + 1e-3) / (np.array([np.count_nonzero(one) for one in margins]) + 1e-3)
        scales *= self._lengths(features) ** 0.5
        # A test of X's or Y's kind wants a great weight. If that were dear, copies would share it.
        kinds = [not one.body.joins and one.aggregate == "exists" for one in features]
        scales[self._kept :] *= np.where(kinds, _KIND_RIDGE, 1.0)
        scales[: self._kept] = 1e-3
        return np.asarray(scales)

    def _fit_with_best_ridge(
        self, train: Contests, held: Contests, start: Floats, scales: Floats
    ) -> Fit:
        """The ridge moves a step a round, to where one Newton step shows a lower held-out loss."""
        whole = best = fit(train, np.arange(len(start)), start, self._ridge * scales)
        before, least = self._ridge, held.ranking_losses(whole.features, whole.weights).sum() - 0.5
        for ridge in (max(before / 2, self._least_ridge), before * 2):
            change = (ridge - before) * scales
            hessian = whole.hessian + np.diag(change)
            weights = whole.weights - np.linalg.solve(hessian, change * whole.weights)
            if (loss := held.ranking_losses(whole.features, weights).sum()) < least:
                self._ridge, least = ridge, loss
                best = whole._replace(weights=weights, hessian=hessian)
        return best

    def _calibrated(self, weights: Weights, sample: Sample) -> Formula:
        """Contests fix no bias. A slope and a bias turn scores into chances of being the fact."""
        scores, truths = sample.scores(weights), np.zeros(sample.counts.shape)
        totals, truths[0] = scores + self._fixed(sample), sample.truths
        columns = np.array([np.ones(scores.size), scores.ravel()], np.float32)
        contests = labelled(columns, totals.ravel(), truths.ravel(), sample.counts.ravel())
        # Another slope would upset the balance between the given rules and the new ones.
        ridge = np.array([1e-3, 1e9 if self._given.weights else 10.0])
        start = np.array([-float(np.median(totals[0])) - 2, 0.0])
        bias, change = fit(contests, np.arange(2), start, ridge).weights.tolist()
        return Formula({one: max(1 + change, 0.1) * w for one, w in weights.items()}, bias)
