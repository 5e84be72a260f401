"""Accuracy against cost on a test log: the router, each expert alone, a vote and cascades.

They are shown as a table, as a chart for the terminal or as a picture.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from psllite._util.display import text_table
from psllite._util.progress import Progress
from psllite.errors import DataError
from psllite.experts.figures import save_figure
from psllite.experts.history.candidates import SILENT
from psllite.experts.routing.log import Question, Table, agree, is_right
from psllite.experts.routing.router import Prediction, Router
from psllite.experts.routing.training import checked, trained

_COSTS = 7  # points on the router's curve
_CASCADE_FROM = 6  # the most accurate experts
_BINS = 10
PICTURES = (".png", ".svg", ".pdf")
_MARKS = {"expert": "e", "vote": "v", "cascade": "c", "router": "*"}
_SHAPES = {"expert": "o", "vote": "^", "cascade": "s"}
_WIDTH, _HEIGHT = 60, 14


@dataclass(frozen=True)
class Point:
    """``cost`` is the mean for a question. Only a router has a ``target`` and a confidence."""

    kind: str  # router, expert, vote or cascade
    name: str
    accuracy: float
    cost: float
    target: float | None = None
    calibration_error: float | None = None


def check_held_out(training: Sequence[Question], test: Sequence[Question]) -> None:
    def contents(questions: Sequence[Question]) -> list[Any]:
        return [vars(question) for question in questions]

    if contents(training) == contents(test):
        raise DataError("the test log is the training log; score on questions that it has not seen")


def scored(
    questions: Sequence[Question], predictions: Sequence[Prediction], target: float
) -> Point:
    """Accuracy and the expected calibration error, in ten bins, are over the judged questions."""
    worth = np.array(list(map(_worth, questions, predictions)), float)
    judged, accuracy, error = ~np.isnan(worth), float("nan"), float("nan")
    if judged.any():
        right, sure = worth[judged], np.array([one.confidence for one in predictions])[judged]
        bins = np.minimum(sure * _BINS, _BINS - 1).astype(int)
        accuracy = float(right.mean())
        error = float(np.abs(np.bincount(bins, sure - right)).sum() / len(right))
    cost = float(np.mean([one.cost for one in predictions]))
    return Point("router", f"router at {target:.3g}", accuracy, cost, target, error)


def _worth(question: Question, prediction: Prediction) -> float | None:
    answer = prediction.answer
    for name in prediction.asked:
        if name in question.scores and agree(question.experts[name].action, answer):
            return question.scores[name]
    if question.gold is None:
        return 0.0 if question.scores and answer is None else None
    return is_right(question, answer)


def curve(
    training: Sequence[Question],
    test: Sequence[Question],
    cap: float | None,
    progress: Progress,
    costs: Sequence[float] = (),
) -> list[Point]:
    """By default, from the cheapest expert's price to that of the vote or of the best expert."""
    training, table = checked(training)
    if all(question.gold is None and not question.scores for question in test):
        raise DataError('no test question has a "gold" answer or scores, so there is no accuracy')
    least = min(table.prices[table.prices > 0], default=1.0)
    most = max(table.prices[table.ranking[:3]].sum(), 2 * least)
    costs = costs or [float(f"{cost:.2g}") for cost in np.geomspace(1.2 * least, most, _COSTS)]
    router, points = Router(trained(training, table, cost=costs[0], cap=cap, waiting=0)), []
    for cost in router.learner.sweep(dict.fromkeys(costs)):
        points.append(scored(test, router.route_many(test), cost))
        progress("costs", len(points), len(costs))
    return points


def baselines(training: Sequence[Question], test: Sequence[Question]) -> list[Point]:
    """Each expert, a vote of the best three, and two cascades, all chosen on the training log.

    They are the most accurate cascade of three, and the cheapest that matches the best expert.
    """
    seen = Table.of(training)
    unseen, ranking = Table.of(test, seen.experts), seen.ranking
    if not unseen.judged.any():
        return []

    def point(kind: str, order: Sequence[int], enough: int = 2) -> Point:
        name = ", ".join(seen.experts[expert] for expert in order)
        name = name if kind == "expert" else f"{kind} of {name}"
        return Point(kind, name, *_in_turn(unseen, order, ranking, enough))

    points = [point("expert", [expert]) for expert in ranking]
    if len(ranking) < 3:
        return points
    by_price = sorted(ranking[:_CASCADE_FROM], key=seen.prices.__getitem__)
    orders = [order for size in (3, 4, 5) for order in combinations(by_price, size)]
    outcomes = {order: _in_turn(seen, order, ranking) for order in orders}
    best = max((order for order in orders if len(order) == 3), key=lambda order: outcomes[order][0])
    level = _in_turn(seen, ranking[:1], ranking)[0]
    matching = [order for order in orders if outcomes[order][0] >= level]
    cheapest = min(matching, key=lambda order: outcomes[order][1], default=best)
    cascades = [point("cascade", order) for order in dict.fromkeys([best, cheapest])]
    return [*points, point("vote", ranking[:3], 3), *cascades]


def _in_turn(
    table: Table, order: Sequence[int], ranking: Sequence[int], enough: int = 2
) -> tuple[float, float]:
    """Accuracy and cost of asking until so many agree. The better expert settles a tie."""
    actions, rows = table.actions[table.judged], np.flatnonzero(table.judged)
    said, spent = np.zeros(actions.shape, int), 0.0
    lines, votes = np.arange(len(rows)), np.zeros((len(rows), actions.max() + 1))
    for expert in order:
        asked = (votes.max(axis=1) < enough) & (actions[:, expert] >= SILENT)
        spent += table.costs[rows[asked], expert].sum()
        said[asked, expert] = actions[asked, expert]
        votes[lines, said[:, expert]] += said[:, expert] != SILENT
    support = np.take_along_axis(votes, said[:, ranking], axis=1)
    worth = table.worth[rows, np.array(ranking)[support.argmax(axis=1)]]
    return float(np.nansum(worth * support.any(axis=1)) / len(rows)), float(spent / len(rows))


def table(points: Sequence[Point]) -> str:
    def shown(value: float | None, form: str) -> str:
        return "" if value is None or np.isnan(value) else format(value, form)

    rows = [
        [one.name, shown(one.accuracy, ".1%"), 1000 * one.cost, shown(one.calibration_error, ".3f")]
        for one in points
    ]
    return text_table(["policy", "accuracy", "cost of 1,000", "calibration error"], rows)


def chart(points: Sequence[Point]) -> str:
    costs, accuracies = np.array([(1000 * one.cost, one.accuracy) for one in points]).T
    columns = np.rint(costs / (costs.max() or 1) * (_WIDTH - 1)).astype(int)
    lines = np.rint((accuracies.max() - accuracies) / (np.ptp(accuracies) or 1) * (_HEIGHT - 1))
    grid = np.full((_HEIGHT, _WIDTH), " ")
    for point, line, column in reversed(list(zip(points, lines, columns, strict=True))):
        grid[int(line), column] = _MARKS[point.kind]
    levels = np.linspace(accuracies.max(), accuracies.min(), _HEIGHT)
    drawn = [
        f"{level:6.1%} |{''.join(row)}".rstrip() for level, row in zip(levels, grid, strict=True)
    ]
    axis = f"{'':7}+{'-' * _WIDTH}\n{'':8}0{'cost of 1,000':^{_WIDTH - 9}}{costs.max():8.3g}"
    return "\n".join([*drawn, axis, "  ".join(f"{mark} {kind}" for kind, mark in _MARKS.items())])


def save_plot(points: Sequence[Point], figure: Any, path: Path) -> None:
    axes = figure.subplots()
    for kind in _MARKS:
        if own := [(1000 * one.cost, 100 * one.accuracy) for one in points if one.kind == kind]:
            axes.plot(*zip(*own, strict=True), _SHAPES.get(kind, ".-"), label=kind)
    for one in points:
        if one.kind == "expert":
            place, offset = (1000 * one.cost, 100 * one.accuracy), {"textcoords": "offset points"}
            axes.annotate(one.name, place, (4, 3), fontsize="small", parse_math=False, **offset)
    axes.set(xlabel="cost of 1,000 questions", ylabel="accuracy (%)")
    axes.legend()
    save_figure(figure, path)
