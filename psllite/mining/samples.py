"""Some examples of a head with their rivals, and the features of each with its own fact hidden."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask
from psllite.compiled.threads import run_all
from psllite.mining import native
from psllite.mining.constants import Tables
from psllite.mining.fitting import Contests, Singles
from psllite.mining.heads import FACTS, LABELS, Head
from psllite.problem import Deadline
from psllite.ranking.features import (
    Feature,
    Weights,
    X,
    Y,
    joining_bodies,
    pack_weights,
    side_scores,
)
from psllite.ranking.graph import Graph
from psllite.relational import keys
from psllite.relational.walks import Chain, Edges, Reached, index_edges, pack_chains

RIVALS = 15
_WALK_BUDGET = 50_000  # Past so many edges of one chain, a hub's query is left incomplete.
_QUERIES_AT_ONCE = 100
_SELDOM = 0.02


class OutOfTimeError(Exception):
    """The deadline passed in the middle of a round, which is then dropped."""


class Effort(NamedTuple):
    """About how many facts to sample, until when, and on how many threads."""

    size: int
    deadline: Deadline
    threads: int = 1


class Evidence(NamedTuple):
    """Estimates of how many true atoms a body holds for, and of their share of all it holds for.

    The examples are pairs for which it holds: a true one, and one that is not known to be.
    """

    support: int
    confidence: float
    right: tuple[int, int] | None
    wrong: tuple[int, int] | None


class Examiner:
    """Walks the bodies of some features. Rivals are drawn by the scores that the weights give."""

    def __init__(
        self, graph: Graph, head: Head, weights: Weights, tables: Tables,
        effort: Effort,
    ) -> None:  # fmt: skip
        self.graph, self.head, self._weights, self._effort = graph, head, weights, effort
        self.bodies = joining_bodies(weights)
        self._tabled = [body for body in self.bodies if body.table]
        used = list(filter(None, map(tables.get, self._tabled)))
        # Each edge first holds its own number, which then finds both of its values.
        starts = np.cumsum([0, *(len(table.values) for table in used)])
        numbered = [
            (table.constants, table.answers, np.arange(len(table.values), dtype=float) + start)
            for table, start in zip(used, starts, strict=False)
        ]
        edges = index_edges(numbered, graph.nodes)
        values = np.hstack([np.zeros((2, 0)), *(table[2:] for table in used)])
        values, self._without = values.take(edges.values.astype(np.int64), axis=1)
        self._tables = edges._replace(values=values)

    def _bodies(self, source: int) -> native.Bodies:
        chains, kinds = [], []
        for body in self.bodies:
            chain, start = body.chain, X
            if body.table:
                chain = Chain.distinct((chain.steps[0], 2 * self._tabled.index(body)))
                start = body.side or X
            chains.append(chain if start == source else chain.backwards())
            kind = native.TABLE_LAST if start == source else native.TABLE_FIRST
            kinds.append(kind if body.table else native.PATH)
        return native.Bodies(
            len(chains), pack_chains(chains), np.array(kinds, np.int64),
            pack_weights(self.bodies, self._weights), self._without, _WALK_BUDGET,
        )  # fmt: skip

    def _draw(self, source: int, randoms: Floats, counts: Floats) -> native.Draw:
        domain = self.head.domains[1 - source]
        base = np.where(domain, side_scores(self.graph, self._weights, 1 - source), native.BARRED)
        chances = np.exp(np.maximum(base - base.max(), -30)) * domain
        cumulative = np.append(
            0, np.cumsum(0.8 * chances / chances.sum() + domain / domain.sum() / 5)
        )
        return native.Draw(RIVALS, base, len(base), cumulative / cumulative[-1], randoms, counts)

    def examine(
        self, source: int, examples: Indices, starts: Indices, candidates: Ids,
        truth: Edges, random: np.random.Generator,
    ) -> tuple[Singles, Floats]:  # fmt: skip
        """The candidates' tallies, of shape (bodies, 2, candidates), and how many each stands for.

        The examples give their ``source`` side. Unless the head has labels, rivals are filled in.
        ``truth`` has the answers that are not in the graph: first all that are no rivals, and then
        those that the tables count.
        """
        graph, head, rows = self.graph, self.head, len(candidates)
        sources, answers = ((head.xs, head.ys)[side][examples] for side in (source, 1 - source))
        counts = np.ones(rows)
        if head.kind == LABELS:
            draw = native.Draw(0, counts, 0, counts, counts, counts)
        else:
            counts[np.arange(rows) % (RIVALS + 1) > 0] = 0
            draw = self._draw(source, random.random(rows), counts)
        # No path of different nodes uses the pair that it joins, so labels need no hiding here.
        seen = (head.observed | head.counted)[examples]
        hidden = np.where(seen & (head.kind != LABELS), answers, np.int32(-1))
        step, levels = 2 * head.number + source, head.levels[examples]
        queries = native.Queries(sources, hidden, starts, candidates, step, head.hiding, levels)
        records = graph.edges, self._tables, truth, queries, self._bodies(source), draw
        tallies = np.zeros((len(self.bodies), 2, rows), np.float32)
        lows = iter(range(0, len(sources), _QUERIES_AT_ONCE))

        def lane(_: int) -> None:
            spaces = self._scratch(), Reached.empty(graph.nodes)
            for low in lows:
                if self._effort.deadline.passed:
                    raise OutOfTimeError
                high = min(low + _QUERIES_AT_ONCE, len(sources))
                native.LIBRARY.run(native.examine, *records, *spaces, low, high, rows, tallies)

        run_all(lane, self._effort.threads, self._effort.threads)
        return tallies, counts

    def _scratch(self) -> native.Scratch:
        nodes, bodies = self.graph.nodes, len(self.bodies)
        log = bodies * min(nodes, _WALK_BUDGET)
        known, marks, slots, touched = np.zeros((4, nodes), np.int32)
        return native.Scratch(
            known, marks, slots, touched, np.zeros(2 * nodes), np.empty(nodes),
            np.zeros(bodies + 1, np.int64), np.empty(log, np.int32), np.empty(2 * log, np.float32),
        )  # fmt: skip


class Sample:
    """Arrays of shape (pairs, contests).

    A contest's first pair is its example, and any others are its rivals. ``shares`` says how many
    examples each one stands for. The head's examples that are ``known`` are never rivals.
    """

    def __init__(
        self,
        examiner: Examiner,
        examples: Indices,
        shares: Floats,
        random: np.random.Generator,
        known: Mask | bool = True,
    ) -> None:
        self._graph, self._head = examiner.graph, examiner.head
        head, self._values = self._head, dict[Feature, Singles]()
        true = known & ~head.observed & (head.values > 0)
        self._truth = index_edges([head.pairs(true), head.pairs(head.counted)], self._graph.nodes)
        if head.kind == LABELS:  # One walk from an X serves all its examples.
            order = np.argsort(head.xs[examples], kind="stable")
            examples, shares = examples[order], shares[order]
            starts = np.unique(head.xs[examples], return_index=True)[1]
            tallies, counts = examiner.examine(
                X, examples[starts], np.append(starts, len(examples)),
                head.ys[examples], self._truth, random,
            )  # fmt: skip
            self.ends = np.array([head.xs[examples], head.ys[examples]])[:, None]
            tallies, self.counts = tallies[:, :, None], counts[None]
        else:
            sides = (X, Y) if head.kind == FACTS else (X,)
            parts = [self._with_rivals(examiner, examples, side, random) for side in sides]
            self.ends, tallies, self.counts = map(_joined, zip(*parts, strict=True))
            examples, shares = np.tile(examples, len(sides)), np.tile(shares, len(sides))
        self.examples, self.shares, self.truths = examples, shares, head.values[examples]
        self._tallies = dict(zip(examiner.bodies, tallies, strict=True))

    def _with_rivals(
        self, examiner: Examiner, examples: Indices, source: int, random: np.random.Generator
    ) -> list[Any]:
        head, shape = self._head, (len(examples), RIVALS + 1)
        ends = np.array([head.xs[examples], head.ys[examples]]).repeat(shape[1], axis=1)
        starts = np.arange(shape[0] + 1) * shape[1]
        found = examiner.examine(source, examples, starts, ends[1 - source], self._truth, random)
        return [one.reshape(*one.shape[:-1], *shape).swapaxes(-1, -2) for one in (ends, *found)]

    def telling(self, new: Sequence[Feature], old: Collection[Feature]) -> list[Feature]:
        """Those new features that say what no earlier one does."""
        firsts: dict[Feature | int, Feature] = {}
        for feature in (*old, *filter(self._varies, new)):
            if feature.body.joins:
                firsts[feature] = feature
            else:  # Tests of a node's kind often agree on every node.
                values = self.values(feature)
                firsts.setdefault(crc32((values / (values.max() or 1)).tobytes()), feature)
        return [one for one in firsts.values() if one not in old]

    def _varies(self, feature: Feature) -> bool:
        """False for the total of a path that seldom joins a pair twice: it only says 'exists'."""
        if feature.body.side is not None or feature.aggregate == "exists":
            return True
        totals, greatest = self._tallies[feature.body]
        return bool(np.count_nonzero(totals > greatest) > _SELDOM * np.count_nonzero(totals))

    def values(self, feature: Feature) -> Singles:
        (steps, _, soft), side, _ = feature.body
        if feature.body.joins:
            values = np.asarray(feature.of(*self._tallies[feature.body]))
            if self._head.kind == LABELS and side is None and len(steps) == 1:
                return values * (self._hidden(steps[0], soft) == 0)
            return values
        if feature not in self._values:
            nodes = self.ends[side]
            lost = (
                (nodes == self.ends[end, 0]) * self._hidden(steps[0] ^ end, soft) for end in (X, Y)
            )
            self._values[feature] = feature.of_nodes(self._graph, nodes, sum(lost)).astype(
                np.float32
            )
        return self._values[feature]

    def _hidden(self, step: int, soft: bool) -> Any:
        """What each example hides of the edge of one step from its X to its Y."""
        hides = self._head.hiding[step] <= self._head.levels[self.examples]
        if not hides.any():
            return 0.0
        *pairs, values = self._graph.along(step)
        rows = keys.find(list(self.ends[:, 0]), pairs)
        return np.append(values if soft else values > 0, 0)[rows] * hides

    def scores(self, weights: Weights) -> Singles:
        none = np.zeros(self.counts.shape, np.float32)
        return sum((np.float32(w) * self.values(feature) for feature, w in weights.items()), none)

    def contests(self, features: Sequence[Feature], fixed: Singles) -> Contests:
        """``fixed`` scores are not fitted. With labels, a feature that is always 1 comes first."""
        if self._head.kind == LABELS:
            columns = [np.ones_like(fixed), *map(self.values, features)]
            return labelled(np.array(columns)[:, 0], fixed[0], self.truths, self.shares)
        margins = np.empty((len(features), *fixed[1:].shape), np.float32)
        for row, feature in zip(margins, features, strict=True):
            values = self.values(feature)
            np.subtract(values[1:], values[0], out=row)
        with np.errstate(divide="ignore"):
            offsets = np.log(self.counts[1:]).astype(np.float32) + fixed[1:] - fixed[0]
        return Contests(margins, offsets, self.shares * self.truths)

    def mistakes(
        self, weights: Weights, bias: float, most: int, random: np.random.Generator
    ) -> Ids:
        """Rows of a right pair and a wrong one, drawn by how far the weights confuse them."""
        scores, pairs = self.scores(weights).astype(float), self.ends.transpose(1, 2, 0)
        if self._head.kind == LABELS:
            errors = (self.truths - (1 + np.tanh((scores[0] + bias) / 2)) / 2) * self.shares
            drawn = (_systematic(np.maximum(sign * errors, 0), most, random) for sign in (1, -1))
            return np.hstack([pairs[0, random.permutation(rows)] for rows in drawn])
        odds = np.exp(scores - scores.max(axis=0)) * self.counts + 1e-300
        chances = odds[1:] / odds.sum(axis=0)
        contest, rival = np.divmod(_systematic(chances.T.ravel(), most, random), RIVALS)
        return np.hstack([pairs[0, contest], pairs[rival + 1, contest]])

    def evidence(self, feature: Feature) -> Evidence:
        """A pair counts against a body if it is labelled false, or if its X has other facts."""
        head = self._head
        part = slice(len(self.truths) // 2 if head.kind == FACTS else None)  # where X is given
        shares, truths = self.shares[part], self.truths[part]
        holds = (self.values(feature)[:, part] > 0) * self.counts[:, part] * shares
        true, false = holds[:1] * truths, holds * (1 - truths)
        if head.kind != LABELS:  # The rivals of an X come up once for each of its facts.
            false = holds / np.bincount(head.xs)[self.ends[X, 0, part]]
            false[0] = 0
        support = round(true.sum() * len(head.xs) / shares.sum())
        confidence = true.sum() / max(true.sum() + false.sum(), 1e-9)
        return Evidence(support, confidence, self._first(true), self._first(false))

    def _first(self, amounts: Floats) -> tuple[int, int] | None:
        if not amounts.any():
            return None
        pair, contest = np.unravel_index(amounts.argmax(), amounts.shape)
        return int(self.ends[X, pair, contest]), int(self.ends[Y, pair, contest])


def _joined(arrays: Sequence[Any]) -> Any:
    shape = *arrays[0].shape[:-1], sum(array.shape[-1] for array in arrays)
    return np.concatenate(arrays, axis=-1, out=np.empty(shape, arrays[0].dtype))


def _systematic(masses: Floats, count: int, random: np.random.Generator) -> Indices:
    cumulative = np.cumsum(masses)
    points = (np.arange(count) + random.random()) / count * cumulative[-1]
    return cumulative.searchsorted(points)


def labelled(columns: Singles, fixed: Singles, truths: Floats, shares: Floats) -> Contests:
    """Logistic loss. A soft label makes two contests, one for each way in which it may be."""
    true, false = np.flatnonzero(truths > 0), np.flatnonzero(truths < 1)
    margins = np.hstack([-columns.take(true, axis=1), columns.take(false, axis=1)])
    counts = np.append((shares * truths)[true], (shares * (1 - truths))[false])
    return Contests(margins[:, None], np.append(-fixed[true], fixed[false])[None], counts)
