"""Logs as services really write them: partial, scored, and spelt in several ways."""

import json
import random
from dataclasses import replace

import pytest

from psllite.errors import DataError
from psllite.experts import Response
from psllite.experts.routing import Question, read_log, train
from psllite.experts.routing.comparison import baselines, scored
from psllite.experts.routing.log import agree, is_right
from tests.experts.service import panel


@pytest.mark.parametrize("cost", [2.5, 6, 13])
def test_one_answer_a_line_keeps_the_cost_and_matches_the_best_affordable_model(cost):
    luck, test = random.Random(0), panel.log(300, prefix="test")
    training = [
        replace(one, experts=dict([luck.choice(list(one.experts.items()))]))
        for one in panel.log(900)
    ]
    point = scored(test, train(training, cost=cost).route_many(test), cost)
    alone = [one for one in baselines(training, test) if one.kind == "expert"]
    assert point.cost <= 1.1 * cost
    assert point.accuracy >= max(one.accuracy for one in alone if one.cost <= cost)


def test_a_cost_between_two_prices_is_spent_on_a_share_of_the_questions():
    """With nothing to tell questions apart, 40% can go to the large model: 0.7 + 0.4 · 0.22."""
    luck = random.Random(0)
    training = [
        replace(one, text=None, experts=dict([luck.choice(list(one.experts.items()))]))
        for one in panel.log(600)
    ]
    test = [replace(one, text=None, id=at) for at, one in enumerate(panel.log(400, prefix="test"))]
    router = train(training, cost=6)
    forwards, backwards = router.route_many(test), router.route_many(test[::-1])
    assert forwards == backwards[::-1]
    point = scored(test, forwards, 6)
    assert (point.cost, point.accuracy) == pytest.approx((6, 0.79), rel=0.08)


def test_a_judge_s_scores_stand_in_for_the_gold(tmp_path):
    def line(number):
        group, luck = "ab"[number % 2], random.Random(number)
        experts = {
            name: {
                "answer": f"{name} {number}",
                "cost": 1,
                "score": luck.uniform(0, 0.3) + 0.6 * (name == group),
            }
            for name in "ab"
        }
        return json.dumps({"group": group, "experts": experts})

    (tmp_path / "log.jsonl").write_text("\n".join(map(line, range(200))))
    questions = read_log(tmp_path / "log.jsonl")
    predictions = train(questions[:150], cost=1).route_many(questions[150:])
    assert [one.asked for one in predictions] == [[one.group] for one in questions[150:]]
    expected = sum(one.scores[one.group] for one in questions[150:]) / 50
    assert scored(questions[150:], predictions, 1).accuracy == pytest.approx(expected)


def test_a_score_out_of_ten_is_refused(tmp_path):
    (tmp_path / "log.jsonl").write_text('{"experts": {"a": {"answer": 1, "cost": 1, "score": 7}}}')
    with pytest.raises(DataError, match=r"log.jsonl:1: expert 'a': its score must be .* 0 to 1"):
        read_log(tmp_path / "log.jsonl")


@pytest.mark.parametrize(
    ("first", "second", "equal"),
    [
        ("3", 3, True),
        (" 3.0", "3", True),
        ("b ", "B", True),
        ("True", True, True),
        (["1", "a"], [1, "A"], True),
        (10**20, str(10**20 + 1), False),
        ("sNaN", 1, False),
        ("1_0", 10, False),
    ],
)
def test_spellings_of_one_answer_agree(first, second, equal):
    assert agree(first, second) is equal


def test_a_list_of_gold_answers_allows_each_unless_answers_are_lists():
    several = Question(gold=["NYC", "New York"], experts={"a": Response("new york")})
    assert is_right(several, "new york") and not is_right(several, "Boston")
    whole = Question(gold=["A", "C"], experts={"a": Response(["A", "C"]), "b": Response("A")})
    assert is_right(whole, ["A", "C"]) and not is_right(whole, "A")


def test_a_log_in_which_nothing_is_right_is_refused():
    line = Question(gold="B", experts={"a": Response("The answer is B.", cost=1)})
    with pytest.raises(DataError, match=r"no answer in the log is right.*'The answer is B.'.*'B'"):
        train([line] * 30, cost=1)


def test_among_many_models_those_at_middle_prices_are_not_overlooked():
    """Each model is dearer and better than the last, and only six can be planned with."""
    skills = [0.3, 0.75, 0.78, 0.81, 0.84, 0.87, 0.9, 0.93, 0.96]
    prices = [1, 4, 20, 100, 150, 200, 250, 300, 350]

    def question(number):
        luck = random.Random(number).random()
        experts = {
            f"m{at}": Response("right" if luck < skill else f"wrong {at}", cost=price)
            for at, (skill, price) in enumerate(zip(skills, prices, strict=True))
        }
        return Question(number, gold="right", experts=experts)

    questions = [question(number) for number in range(600)]
    test = questions[300:]
    point = scored(test, train(questions[:300], cost=5).route_many(test), 5)
    alone = sum(one.experts["m1"].action == "right" for one in test) / len(test)
    assert point.cost <= 5.5
    assert point.accuracy >= alone
