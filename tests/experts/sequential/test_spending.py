"""Prices, confidences and asking one expert at a time, on synthetic experts of known skill."""

import asyncio
from typing import NamedTuple

import numpy as np
import pytest
from pytest import approx

from psllite import Model, Store
from psllite.errors import DataError, OptionError, PSLWarning
from psllite.experts import BatchPSL, Hedge, Kernel, MajorityVote, Process, Response, Step
from tests.experts import spans


class Item(NamedTuple):
    label: int
    luck: tuple


def items(count, seed=0):
    rng = np.random.default_rng(seed)
    return [Item(int(rng.integers(20)), tuple(rng.random(4))) for _ in range(count)]


def expert(number, skill):
    return lambda item: (item.label + (item.luck[number] >= skill) * (1 + number)) % 20


def right(proposal):
    return proposal.action == proposal.state.label


def taught(learner, count):
    for episode in learner.run_many(items(count)):
        learner.learn(episode, right)
    return learner


def outcome(learner, count=200):
    test = items(count, seed=1)
    episodes = learner.run_many(test, explore=False)
    hits = [episode.output == item.label for episode, item in zip(episodes, test, strict=True)]
    return np.mean(hits), np.mean([episode.cost for episode in episodes]), episodes


def panel(**options):
    """The cheap two never agree by mistake, so asking the dear one pays only if they differ:
    that is right 0.49 + 0.51·0.95 = 0.97 of the time, for 2 + 0.51·20 = 12.2."""
    experts = {"a": expert(0, 0.7), "b": expert(1, 0.7), "dear": expert(2, 0.95)}
    return Process([Step("s", experts, prices={"a": 1, "b": 1, "dear": 20}, **options)])


@pytest.fixture(scope="module")
def history():
    return taught(MajorityVote(panel()), 300).store


@pytest.mark.parametrize("kind", [Hedge, BatchPSL])
def test_it_finds_the_best_cascade_and_says_why_it_stopped(history, kind):
    accuracy, cost, episodes = outcome(kind(panel(), store=history, cost=14))
    assert accuracy > 0.94 and 10.5 < cost < 1.1 * 14
    early = next(episode for episode in episodes if episode.calls == 2)
    assert (early.rounds[0].stopped, sorted(early.rounds[0].believed)) == (
        "not worth the price",
        ["a", "b"],
    )
    assert early.confidence > 0.9 and "worth its price" in early.explain()
    late = next(one for one in episodes if one.rounds[0].believed == ["dear"])
    assert (late.rounds[0].asked[-1], late.rounds[0].stopped) == ((0, "dear"), "all asked")


def test_the_cap_and_the_budget_of_calls_hold_while_exploring(history):
    capped = Hedge(panel(), store=history, cost=15, cap=20.5).run_many(items(40))
    assert max(episode.cost for episode in capped) <= 20.5
    assert "cap" in {episode.rounds[0].stopped for episode in capped}
    rationed = Hedge(panel(budget=2), store=history, cost=30).run_many(items(20))
    assert max(episode.calls for episode in rationed) == 2


def test_online_it_keeps_to_the_cost_and_learns_only_from_what_it_paid_for():
    store = Store()
    learner = Hedge(panel(), cost=13, live=store).fit((item, right) for item in items(200))
    spent = list(store.rows("Spent"))
    assert sum(cost for *_, cost in spent) / 200 == approx(13, rel=0.1)
    assert {(e, d) for e, d, _ in store.rows("Worth")} == {(e, f"s/{n}/0") for _, n, e, _ in spent}
    assert outcome(learner)[0] > 0.88
    assert store.get("Price", ("s", "dear")) == 20
    store.set("Price", ("s", "dear"), 0.01)
    accuracy, cost, _ = outcome(learner, 50)
    assert accuracy > 0.9 and cost < 2.02


@pytest.mark.parametrize("options", [{}, {"calibrate": True}, {"cost": 5}])
def test_copies_of_an_expert_add_no_certainty(options):
    process = Process(
        [Step("s", dict.fromkeys("abc", expert(0, 0.57)), prices=dict.fromkeys("abc", 1))]
    )
    store = taught(MajorityVote(process), 300).store
    _, cost, episodes = outcome(Hedge(process, store=store, **options), 30)
    assert np.mean([episode.confidence for episode in episodes]) == approx(0.57, abs=0.07)
    assert cost == (1 if "cost" in options else 3)


def test_copies_do_not_outvote_a_better_expert():
    experts = {**dict.fromkeys("abc", expert(0, 0.6)), "better": expert(1, 0.85)}
    assert outcome(taught(Hedge(Process([Step("s", experts)])), 120))[0] > 0.8


@pytest.mark.parametrize("kind", [Hedge, BatchPSL])
def test_a_confidence_counts_for_what_it_has_shown(kind):
    """Both are right half the time. The modest one knows when, so together they reach 0.75."""
    experts = {
        "boastful": lambda item: Response(expert(0, 0.5)(item), confidence=0.9 + item.luck[3] / 10),
        "modest": lambda item: Response(expert(1, 0.5)(item), confidence=-item.luck[1]),
    }
    process = Process([Step("s", experts)])
    options = {"steps": 1, "a_priori": "forecasts.psl"} if kind is BatchPSL else {}
    accuracy, _, episodes = outcome(
        kind(process, store=taught(MajorityVote(process), 200).store, **options)
    )
    assert accuracy > 0.68
    assert np.mean([episode.confidence for episode in episodes]) == approx(accuracy, abs=0.08)


def test_the_input_decides_who_is_asked():
    def specialist(low):
        return lambda item: expert(0, 0.95 if (item.luck[3] < 0.5) == low else 0.2)(item)

    side = Kernel("side", lambda item: item.luck[3] < 0.5, "same")
    experts, prices = {"low": specialist(True), "high": specialist(False)}, {"low": 1, "high": 1}
    process = Process([Step("s", experts, kernels=[side], prices=prices)])
    accuracy, cost, _ = outcome(
        Hedge(process, store=taught(MajorityVote(process), 150).store, cost=1)
    )
    assert accuracy > 0.9 and cost < 1.05


def test_split_states_and_two_steps_resume_as_if_unbroken(tmp_path):
    def priced():
        steps = spans.process().steps
        return Process(
            [Step(**{**vars(one), "prices": dict.fromkeys(one.experts, 1)}) for one in steps]
        )

    unbroken = Hedge(priced(), cost=3.5, cap=4).fit(spans.examples(45))
    unbroken.save(tmp_path / "run.store")
    rows, traces = [row for row, _ in spans.examples(20, seed=1)], []
    for learner in unbroken, Hedge.open(tmp_path / "run.store", priced()):
        episodes = learner.fit(spans.examples(16, seed=2)).run_many(rows)
        traces.append([(one.output, one.cost, one.confidence) for one in episodes])
    assert traces[0] == traces[1]
    assert {cost for _, cost, _ in traces[0]} <= {2, 3, 4}


def test_the_asking_rules_bind_exploring_calls_too(history):
    process = panel(facts={"Private": lambda item, _: item.label % 2})
    rules = ["asking.psl", Model("Private(D) -> !Ask('dear', D) .")]
    test = items(12)
    episodes = BatchPSL(process, store=history, cost=20, asking=rules, steps=1).run_many(test)
    asked = {item.label % 2 for item, one in zip(test, episodes, strict=True) if one.cost >= 20}
    assert asked == {0}


def test_async_experts_that_fail_or_hang_are_skipped_and_paid_for():
    loops = set()

    async def works(x):
        loops.add(asyncio.get_running_loop())
        return Response(x, cost=7)

    async def raises(x):
        raise ConnectionError("down")

    async def hangs(x):
        await asyncio.sleep(1000)

    experts, prices = (
        {"works": works, "raises": raises, "hangs": hangs},
        {"works": 5, "raises": 1, "hangs": 2},
    )
    learner = Hedge(Process([Step("s", experts, prices=prices, timeout=0.5)]), cost=20)

    async def from_a_running_loop():
        return learner.run("x")

    with pytest.warns(PSLWarning, match="was skipped after"):
        episodes = [learner.run("x"), asyncio.run(from_a_running_loop())]
    for episode in episodes:
        assert (episode.output, episode.cost) == ("x", 10)
        assert [type(one.error) for one in episode.failures] == [ConnectionError, TimeoutError]
    assert len(loops) == 1


def test_an_input_unlike_any_before_gets_the_best_single_expert():
    experts = {
        name: expert(at, skill)
        for at, (name, skill) in enumerate(zip("abc", (0.5, 0.5, 0.9), strict=True))
    }
    experts["a"] = experts["b"] = lambda item: 0 if item.label > 99 else expert(0, 0.5)(item)
    process = Process(
        [Step("s", experts, kernels=[Kernel("label", lambda item: item.label, scale=9)])]
    )
    store, far = taught(MajorityVote(process), 40).store, Item(1005, (0, 0, 0, 0))
    assert MajorityVote(process, store=store).predict(far) == 0
    assert MajorityVote(process, store=store, fallback=["s"]).predict(far) == 5


def test_only_a_priced_process_takes_the_names_of_prices():
    store = Store()
    store.observe("Price", ["apple"])
    taught(Hedge(Process([Step("s", {"a": expert(0, 1)})]), store=store), 1)
    with pytest.raises(DataError, match="needs the name Price"):
        Hedge(panel(), live=store)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Hedge(panel(), cost=0), "cost must be a positive number"),
        (lambda: Hedge(panel(), cap=0.5), "cap is below 1"),
        (lambda: Hedge(spans.process(), cap=1), "needs every expert's price"),
        (lambda: MajorityVote(panel(), cost=1), "unknown option 'cost'"),
        (lambda: BatchPSL(panel(), asking="asking.psl"), "learner with a cost"),
        (lambda: Step("s", {"a": abs}, prices={"b": 1}), "unknown expert"),
        (lambda: Response(1, confidence=float("nan")), "finite number"),
    ],
)
def test_mistakes_are_refused_at_once(make, message):
    with pytest.raises(OptionError, match=message):
        make()


def test_a_learned_cut_is_on_the_scale_of_the_learned_chances(tmp_path):
    """Until the first fit a score is a share of the votes: 1 for a pair, and 0.5 for one alone.
    A cut learned on such scores lies above every chance, and would silence everything.
    """
    experts = {"a": lambda x: "yes", "b": lambda x: "yes" if x % 2 else None}

    def reward_for(x):
        truth = "yes" if x % 10 in (1, 3, 5) else None
        return lambda proposal: proposal.action == truth

    process = Process([Step("s", experts)])
    learner = Hedge(process, cut="f1", calibrate=True)
    learner.fit((x, reward_for(x)) for x in range(20))
    learner.save(tmp_path / "learner")
    for one in learner, Hedge.open(tmp_path / "learner", process):
        assert [one.predict(x) for x in (100, 101)] == [None, "yes"]
