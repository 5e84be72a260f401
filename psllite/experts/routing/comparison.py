"""Accuracy against cost on a test log: the router, each expert alone, a vote and a cascade."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from psllite._util.progress import Progress
from psllite.errors import DataError
from psllite.experts.routing.log import Question
from psllite.experts.routing.process import is_right
from psllite.experts.routing.router import Prediction, Router, checked, mean_prices, replayed

_COSTS = 7  # points on the router's curve
_CASCADE_FROM = 6  # the most accurate experts
_BINS = 10


@dataclass(frozen=True)
class Point:
    """``cost`` is the mean for a question. Only a router has a ``target`` and a confidence."""

    kind: str  # router, expert, vote or cascade
    name: str
    accuracy: float
    cost: float
    target: float | None = None
    calibration_error: float | None = None


def scored(
    questions: Sequence[Question], predictions: Sequence[Prediction], target: float
) -> Point:
    """Accuracy and the expected calibration error, in ten bins, are over those with a gold."""
    pairs = [pair for pair in zip(questions, predictions, strict=True) if pair[0].gold is not None]
    accuracy = error = float("nan")
    if pairs:
        right = np.array([is_right(question, one.answer) for question, one in pairs])
        sure = np.array([one.confidence for _, one in pairs])
        bins = np.minimum(sure * _BINS, _BINS - 1).astype(int)
        accuracy = float(right.mean())
        error = float(np.abs(np.bincount(bins, sure - right)).sum() / len(pairs))
    cost = float(np.mean([one.cost for one in predictions]))
    return Point("router", f"router at {target:.3g}", accuracy, cost, target, error)


def curve(
    training: Sequence[Question], test: Sequence[Question], cap: float | None, progress: Progress
) -> list[Point]:
    """The router from the cheapest expert's price to that of the vote or of the best expert."""
    training = checked(training)
    if all(question.gold is None for question in test):
        raise DataError('no test question has a "gold" answer, so there is no accuracy to show')
    prices = mean_prices(training)
    paid = [price for price in prices.values() if price > 0] or [1.0]
    most = max(sum(prices[name] for name in _ranked(training)[:3]), 2 * min(paid))
    costs = [float(f"{cost:.2g}") for cost in np.geomspace(1.2 * min(paid), most, _COSTS)]
    router, points = Router(replayed(training, cap, progress, costs[0])), []
    for cost in router.learner._sweep(list(dict.fromkeys(costs))):
        points.append(scored(test, router.route_many(test), cost))
        progress("costs", len(points), len(costs))
    return points


def baselines(training: Sequence[Question], test: Sequence[Question]) -> list[Point]:
    """The vote is of the three best experts in training, and the cascade the best there."""
    test = [question for question in test if question.gold is not None]
    if not test:
        return []
    ranked, prices = _ranked(training), mean_prices(training)
    points = [Point("expert", name, *_in_turn(test, [name], ranked)) for name in ranked]
    if len(ranked) < 3:
        return points
    top = ranked[:3]
    points.append(Point("vote", f"vote of {', '.join(top)}", *_in_turn(test, top, ranked, 3)))
    labelled = [question for question in training if question.gold is not None]
    orders = combinations(sorted(ranked[:_CASCADE_FROM], key=prices.__getitem__), 3)
    best = max(orders, key=lambda order: _in_turn(labelled, order, ranked)[0])
    name = f"cascade of {', '.join(best)}"
    return [*points, Point("cascade", name, *_in_turn(test, best, ranked))]


def _ranked(questions: Sequence[Question]) -> list[str]:
    """The experts, from the most accurate on the questions that it has."""
    marks: dict[str, list[bool]] = {name: [] for name in mean_prices(questions)}
    for question in questions:
        for name, response in question.experts.items() if question.gold is not None else ():
            marks[name].append(is_right(question, response.action))
    return sorted(marks, key=lambda name: -sum(marks[name]) / (len(marks[name]) + 1))


def _in_turn(
    questions: Sequence[Question], order: Sequence[str], ranked: Sequence[str], enough: int = 2
) -> tuple[float, float]:
    """Accuracy and cost of asking until so many agree. The better expert settles a tie."""
    right, spent = 0, 0.0
    for question in questions:
        answers: dict[str, Any] = {}
        votes: Counter[str] = Counter()
        for name in order:
            if name in question.experts and max(votes.values(), default=0) < enough:
                response = question.experts[name]
                spent += response.cost or 0.0
                if response.action is not None:
                    answers[name] = response.action
                    votes[repr(response.action)] += 1
        said = [answers[name] for name in ranked if name in answers]
        right += is_right(question, max(said, key=lambda one: votes[repr(one)], default=None))
    return right / len(questions), spent / len(questions)
