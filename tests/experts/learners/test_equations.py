"""Each equation of the paper against an example worked out by hand."""

import math

import numpy as np
import pytest
from pytest import approx

from psllite.experts import GlobalAverage, Hedge, Kernel, MajorityVote, Process, Step
from psllite.experts.learners import rungs
from psllite.experts.running import sampling as draws
from psllite.experts.running.voting import choose, learn_cut, q_values

NAN = np.nan


def lookup(name):
    """An expert that reads its answer from the input."""
    return lambda state: state[name]


def is_one(proposal):
    return proposal.action == 1


def atoms(learner, name):
    return {tuple(row[:-1]): row[-1] for row in learner.store.rows(name)}


def test_1_pairs_are_drawn_in_proportion_to_their_summed_weights():
    shares = draws.proportional(np.array([[0.2 + 0.4, 0.1 + 0.1], [0.8, 0.4]]))
    assert shares == approx(np.array([[0.3, 0.1], [0.4, 0.2]]))
    assert draws.proportional(np.zeros((2, 2))) == approx(np.full((2, 2), 0.25))
    # Three of the four: 3·0.4 is above 1, so the other three share two draws as 3 : 1 : 2.
    chances = draws.inclusion(shares, 3)
    assert chances == approx(np.array([[1, 1 / 3], [1, 2 / 3]]))
    rng = np.random.default_rng(0)
    seen = np.mean([draws.draw(draws.inclusion(shares, 2), rng) for _ in range(2000)], axis=0)
    assert seen == approx(2 * shares, abs=0.04)


def test_2_and_4_q_is_the_normalised_weight_of_the_asked_proposers():
    actions = np.array([[1, 1, 2, -1], [0, 1, 0, -1]])
    weights = np.array([[0.2, 0.1, 0.5, 0.9], [0.3, 0.4, 0.3, 0.9]])
    q = q_values(actions, weights, np.arange(2), (2, 3))
    assert q == approx(np.array([[0, 0.3 / 0.8, 0.5 / 0.8], [0.6, 0.4, 0]]))
    assert choose(q, None, [[], []]).tolist() == [2, 0]
    assert choose(q, 0.35, [[], []]).tolist() == [2, 1]
    assert choose(q, 0.35, [[1], [0]]).tolist() == [2, 0]


@pytest.mark.parametrize(
    ("first", "second", "worth"),
    [
        # The best Q of the next state is 2/3, and δ is 0.5.
        (0.8, {}, (0.8 + 0.5 * 2 / 3) / 1.5),
        (0.8, {"x": 1, "y": 0}, (0.8 + 0.5 * 2 / 3) / 1.5),
        (0.8, {"x": 0, "y": 1}, (0.8 + 0.5 * 1 / 3) / 1.5),
        (None, {"x": 1, "y": 0}, 2 / 3),
        (None, {}, None),
    ],
)
def test_3_worth_is_the_reward_and_the_best_q_ahead(first, second, worth):
    readers = {"p": lambda s: "x", "q": lambda s: "x", "r": lambda s: "y"}
    process = Process([Step("one", {"a": lambda s: s}), Step("two", readers)], look_ahead=0.5)
    learner = MajorityVote(process)
    learner.fit([("input", lambda p: first if p.step == "one" else second.get(p.action))])
    assert atoms(learner, "Worth").get(("a", "one/0/0")) == approx(worth)


@pytest.fixture(scope="module")
def worked():
    """The last input has size 10. Its neighbours have κ = 1, 0.8 and 0.5; κ = 0.2 is below γ."""
    size = Kernel("size", lookup("size"), "ratio", threshold=0.5, saturation=4)
    first = Step("one", {"a": lookup("a"), "b": lookup("b")}, kernels=[size])
    history = [(10, 1, 1), (8, 1, 0), (5, 0, 0), (2, 0, 1), (10, 0, 1)]
    examples = [({"size": n, "a": a, "b": b}, is_one) for n, a, b in history]
    return MajorityVote(Process([first])).fit(examples).store


def test_6_7_8_md1_is_the_weighted_mean_of_joint_precision_or_independence(worked):
    place = "a", "b", "one/4/0", "size"
    assert worked.get("MD1", (*place, "joint")) == approx((1 * 1 + 0.8 * 0.5 + 0.5 * 0) / 2.3)
    assert worked.get("MD1", (*place, "independence")) == approx(0.8 / 2.3)
    assert worked.get("Agree", place) == approx((1 + 0.5) / 2.3)
    assert worked.get("MD1", ("a", "a", "one/4/0", "size", "joint")) is None


def test_11_md3_leaves_out_the_candidate_s_own_episode(worked):
    assert worked.get("MD3", ("a", "one/4/0", "size")) == approx(1.8 / 2.3)
    assert worked.get("MD3", ("b", "one/4/0", "size")) == approx(1 / 2.3)
    assert worked.get("MD3", ("b", "one/4/0", "all")) == approx(2 / 4)
    # The global mean (2 + 1)/(4 + 2) counts as two more neighbours.
    assert worked.get("Forecast", ("a", "one/4/0", "size")) == approx((1.8 + 2 * 0.5) / 4.3)


def test_12_density_is_mean_similarity_times_saturation(worked):
    assert worked.get("MD3Density", ("a", "one/4/0", "size")) == approx(2.3 / 3 * 3 / 4)
    assert worked.get("MD1Density", ("a", "b", "one/4/0", "size")) == approx(2.3 / 3 * 3 / 4)
    assert worked.get("MD3Density", ("a", "one/4/0", "all")) == 1  # θ = 5/4 is below |N| = 4
    assert worked.get("MD3Density", ("a", "one/3/0", "size")) is None  # no neighbours


def test_9_10_md2_is_the_second_expert_s_reward_on_the_first_s_output():
    size = Kernel("size", lambda n: n, "ratio")
    first = Step("one", {"same": lambda n: n, "next": lambda n: n + 1}, kernels=[size], carry=2)
    second = Step("two", {"parity": lambda n: n % 2})
    learner = MajorityVote(Process([first, second]))
    learner.fit((n, lambda p: p.action if p.step == "two" else None) for n in (9, 8, 10))
    found = atoms(learner, "MD2")
    assert found["same", "parity", "one/2/0", "size"] == approx(0.9 / 1.7)
    assert found["next", "parity", "one/2/0", "size"] == approx(0.8 / 1.7)


def test_14_plain_hedge_multiplies_one_weight_an_expert():
    process = Process([Step("s", {"a": lookup("a"), "b": lookup("b")})])
    learner = Hedge(process, rung="plain", eta=0.8)
    learner.fit([({"a": 1, "b": 0}, is_one), ({"a": 1, "b": 1}, is_one)])
    a, b = math.exp(0.8 + 0.8), math.exp(-0.8 + 0.8)
    assert learner.weights["s"]["a", "MD3", "all"] == approx(a / (a + b))
    assert learner.run({"a": 5, "b": 6}).rounds[0].decisions[0] == (None, 5, approx(a / (a + b)))


# Two candidates, two experts with one meta-expert each; the second expert was not asked.
M = np.array([[[0.5], [0.9]], [[0.2], [0.9]]])
R = np.array([[1.0, NAN], [0.0, NAN]])


def test_15_a_meta_expert_earns_its_prediction_times_the_reward():
    assert rungs.meta(M, R, 0.8).ravel() == approx([0.8 * (0.5 - 0.2) / 2, 0])


def test_16_weights_are_shares_of_all_meta_experts():
    predictions = np.array([[[0.5, 1.0], [0.2, 0.7]]])
    log_v, exists = np.log([[1, 3], [4, 9]]), np.array([[True, True], [True, False]])
    assert rungs.query_shares(predictions, log_v, exists)[0] == approx([3.5 / 8, 0.8 / 8])
    assert rungs.within_expert(predictions, 1.0 * exists, log_v)[0] == approx([3.5 / 4, 0.2])


def test_17_importance_weighting_divides_by_the_chance_of_the_asked_pairs():
    process = Process([Step("s", {"a": lambda s: 1, "b": lambda s: 1}, budget=1)])
    learner = Hedge(process, rung="importance", eta=0.8, p_min=0.5)
    early = learner.run(0)
    learner.learn(early, is_one)  # with no history, m = 0 and nothing changes
    name = early.rounds[0].asked[0][1]
    again = next(one for one in learner.run_many(range(30)) if one.rounds[0].asked[0][1] == name)
    learner.learn(again, is_one)
    weights = learner.weights["s"]
    # MD3 = ψ = 1 and iw = 0.5, while Agree has no neighbours and keeps v = 1.
    assert weights[name, "MD3", "all"] / weights[name, "Agree", "all"] == approx(
        math.exp(0.8 / 0.5)
    )


def test_18_every_expert_keeps_p_min():
    assert draws.with_floor(np.array([[1.0, 0, 0]]), 0.05)[0] == approx([0.9, 0.05, 0.05])
    process = Process([Step("s", {"a": lookup("a"), "b": lookup("b")})])
    learner = Hedge(process, rung="exp4p", p_min=0.1).fit([({"a": 1, "b": 0}, is_one)])
    # Each expert has four meta-experts of equal v. Those of a predict 1, ½, 1 and 0 (MD3, joint,
    # independence, Agree), and those of b 0, ½, 1 and 0.
    a, b = 0.8 * 2.5 / 8 + 0.1, 0.8 * 1.5 / 8 + 0.1
    assert learner.run({"a": 5, "b": 6}).rounds[0].decisions[0].score == approx(a / (a + b))


def test_19_exp4p_gives_every_meta_expert_the_eta_term():
    change = rungs.exp4p(M, R, eta=0.8, p_min=0.05, iw=0.4, boosts=np.ones((2, 2)))
    assert change.ravel() == approx([0.025 * (0.15 + 0.8) / 0.4, 0.025 * 0.8 / 0.4])


def test_20_to_22_boosting_stresses_the_mistakes():
    rewards, chosen = np.array([[1.0, 1, 0, 0]]), np.array([[True, False, True, False]])
    assert rungs.boosts(rewards, chosen, 1.5).tolist() == [[1, 1.5, 1.5, 1]]
    boosts = rungs.boosts(R, np.array([[True, False], [True, False]]), 1.5)
    change = rungs.exp4p(M, R, eta=0.8, p_min=0.05, iw=0.4, boosts=boosts)
    asked = ((0.5 + 0.8) + 1.5 * (-0.2 + 0.8)) / 2
    assert change.ravel() == approx([0.025 * asked / 0.4, 0.025 * 0.8 / 0.4])


def test_the_authors_rule_pays_for_predicting_the_reward():
    change = rungs.predictive(M, np.full(M.shape, 0.5), R, np.array([0.4, 0.6]))
    assert change.ravel() == approx([0.1 * 0.5 * ((1 - 2 * 0.5) + (1 - 2 * 0.2)) / 2 / 0.5, 0])


def test_our_rule_charges_squared_loss_and_shares_some_weight_out():
    log_v = rungs.track(np.zeros((1, 2)), np.array([[[0.5, 1.0]]]), np.array([[1.0]]))
    poor = math.exp(-2 * 0.25) / (math.exp(-2 * 0.25) + 1)
    assert np.exp(log_v[0]) == approx([0.998 * poor + 0.001, 0.998 * (1 - poor) + 0.001])


def test_gl_avg_weighs_by_mean_reward():
    process = Process([Step("s", {"a": lookup("a"), "b": lookup("b")})])
    inputs = [{"a": 1, "b": 0}, {"a": 1, "b": 1}, {"a": 0, "b": 0}]
    learner = GlobalAverage(process).fit((state, is_one) for state in inputs)
    assert [one.prior for one in learner.run(inputs[0]).rounds[0].opinions] == approx(
        [2 / 3, 1 / 3]
    )


def test_the_learned_cut_separates_what_paid_from_what_did_not():
    lead = np.repeat([0.9, 0.4, 0.2], 10)
    acting = np.concatenate([np.ones(10), np.arange(10) < 4, np.zeros(10)])
    outcomes = np.column_stack([acting, 1 - acting])
    assert learn_cut(lead, outcomes, "reward") == approx(0.65)
    assert learn_cut(lead, outcomes, "f1") == approx(0.65)  # 20/24 against 28/34
    outcomes[:8] = 0, 0  # wrong, and there was something to find
    assert learn_cut(lead, outcomes, "f1") == approx(0.3)  # 4/24 against 12/34
    assert learn_cut(lead[:5], outcomes[:5], "f1") is None
