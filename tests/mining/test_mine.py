import itertools
import re

import numpy as np
import pytest

import psllite
from psllite import DataError, LimitError, Model, OptionError, PSLWarning, Store
from psllite.language import Definition, file_text, limits
from tests.mining import worlds
from tests.mining.worlds import store_of


def weighted(model):
    return [rule for rule in model.rules if not isinstance(rule, Definition)]


def saved(model, tmp_path):
    model.save(tmp_path / "mined.psl")
    return Model.from_file(tmp_path / "mined.psl")


def assert_agrees_with_marginals(model, store, pattern):
    """The grounder and the walker share no code."""
    ranked, listed, name = model.rank(store, pattern), store.copy(), pattern.partition("(")[0]
    listed.target(name, list(ranked))
    assert len(ranked) > 1
    marginals = model.marginals(listed)[name]
    assert dict(ranked) == pytest.approx({key: marginals[key] for key in ranked}, abs=1e-9)


@pytest.fixture(scope="module")
def planted():
    facts, missing = worlds.planted()
    store = store_of(Fact=facts)
    return store, missing, psllite.mine(store, "Fact", relations=["goal", "noise"])


def test_a_planted_rule_is_found_alone_and_noise_gets_none(planted):
    text = file_text(planted[2].rules)
    paths = re.findall(r"^Path\d+\(X, Y\) :.*", text, re.MULTILINE)
    assert paths
    assert all("observed Fact(X, 'r', A) & observed Fact(Y, 's', A) & @D" in path for path in paths)
    assert "Table" not in text
    assert [len(rule.factors) for rule in weighted(planted[2]) if "noise" in str(rule)] == [0]


def test_support_and_confidence_match_a_count(planted):
    store, missing, model = planted
    goals = [row for row in store.rows("Fact") if row[1] == "goal"]
    against = sum(x in {row[0] for row in goals} for x, _ in missing)
    found = re.search(
        r"Support ([\d,]+), confidence ([\d.]+)\. Example: .*\nPath", file_text(model.rules)
    )
    assert int(found[1]) == pytest.approx(len(goals), abs=6)
    assert float(found[2]) == pytest.approx(len(goals) / (len(goals) + against), abs=0.03)


def test_rules_serve_entities_that_mining_never_saw(planted, tmp_path):
    facts, missing = worlds.planted(seed=1, prefix="new")
    model, store = saved(planted[2], tmp_path), store_of(Fact=facts)
    for x in sorted({x for x, _ in missing})[:20]:
        wanted = {(x, "goal", y) for first, y in missing if first == x}
        assert set(model.rank(store, f"Fact('{x}', 'goal', Y)", top=len(wanted))) == wanted
    assert_agrees_with_marginals(model, store, f"Fact(X, 'goal', '{missing[0][1]}')")


def test_the_same_seed_gives_the_same_rules_on_any_number_of_threads(planted, monkeypatch):
    monkeypatch.setenv("PSLLITE_THREADS", "1")
    again = psllite.mine(planted[0], "Fact", relations=["goal", "noise"], time_limit=600)
    assert file_text(again.rules) == file_text(planted[2].rules)


def test_shuffled_facts_yield_no_rules():
    facts, _ = worlds.planted()
    tails = np.random.default_rng(0).permutation([tail for _, _, tail in facts]).tolist()
    store = store_of(
        Fact=sorted({(x, name, y) for (x, name, _), y in zip(facts, tails, strict=True)})
    )
    with pytest.warns(PSLWarning, match="better than chance"):
        model = psllite.mine(store, "Fact")
    assert len(model.rules) == 4
    assert not any(rule.factors for rule in model.rules)


def test_signs_are_learned_from_listed_zeros(tmp_path):
    store, hidden = worlds.signed()
    model = saved(psllite.mine(store, "Trusts", rules=12), tmp_path)
    assert len(weighted(model)) <= 12 + 1
    assert_agrees_with_marginals(model, store, "Trusts('n3', Y)")
    found = model.rank(store, "Trusts")
    assert np.mean([(found[x, y] > 0.5) == sign for x, y, sign in hidden]) > 0.9


def test_categories_sum_to_one(tmp_path):
    store, hidden = worlds.citations()
    model = saved(psllite.mine(store, "Topic"), tmp_path)
    assert "Topic(X, +Y) = 1 ." in map(str, model.rules)
    assert_agrees_with_marginals(model, store, "Topic('n3', T)")
    store.target("Topic", list(itertools.product(hidden, "abc")))
    best = model.marginals(store)["Topic"].best()
    assert np.mean([best.get(paper) == topic for paper, topic in hidden.items()]) > 0.9


def test_constants_make_a_table_that_fits_the_limits_on_a_file(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    towns = {f"p{i}": int(random.integers(40)) for i in range(400)}
    store = store_of(
        Born=[(person, f"town\n{town}'") for person, town in towns.items()],
        Speaks=[(person, f"tongue{town % 7}") for person, town in list(towns.items())[40:]],
    )
    monkeypatch.setattr("psllite.mining.proposals._PATHS", 0)
    model = saved(psllite.mine(store, "Speaks", rules=3), tmp_path)
    assert next(iter(model.rank(store, "Speaks('p0', L)"))) == ("p0", f"tongue{towns['p0'] % 7}")
    assert_agrees_with_marginals(model, store, "Speaks(P, 'tongue3')")
    monkeypatch.setattr(limits, "FILE_TOKENS", 120)
    small = saved(psllite.mine(store, "Speaks"), tmp_path)
    assert 0 < sum(len(getattr(rule, "entries", None) or ()) for rule in small.rules) < 40


@pytest.mark.parametrize("zeros", [True, False])
def test_a_unary_predicate(zeros, tmp_path):
    store, hidden = worlds.smokers()
    if not zeros:
        true = [name for name, value in store.rows("Smokes") if value]
        store.clear("Smokes")
        store.observe("Smokes", true)
        store.target("Smokes", list(hidden))
    model = saved(psllite.mine(store, "Smokes"), tmp_path)
    found = model.rank(store, "Smokes(X)")
    assert np.mean([(found[x] > 0.5) == hidden[x] for x in hidden if x in found]) > 0.95
    store.clear("Smokes", "target")
    assert_agrees_with_marginals(model, store, "Smokes(X)")


def test_soft_values(tmp_path):
    store, hidden = worlds.ratings()
    model = saved(psllite.mine(store, "Likes", rules=8), tmp_path)
    found, values = model.rank(store, "Likes"), np.array([row[2] for row in hidden])
    errors = np.array([found[row[:2]] for row in hidden]) - values
    assert (errors**2).mean() < values.var() / 3
    assert_agrees_with_marginals(model, store, "Likes('u7', F)")


def test_a_symmetric_predicate_does_not_predict_itself(tmp_path):
    store, missing = worlds.clubs()
    model = saved(psllite.mine(store, "Knows"), tmp_path)
    found = model.rank(store, "Knows(A, B)", top=len(missing))
    assert {frozenset(pair) for pair in found} == set(map(frozenset, missing))
    assert_agrees_with_marginals(model, store, "Knows('n7', B)")


@pytest.mark.parametrize("zeros", [False, True])
def test_a_fact_that_is_missing_both_ways_round_is_found(zeros):
    """Every known pair is listed in both orders, so the inverse alone would explain them all."""
    clubs, missing = worlds.clubs()
    pairs = list(clubs.rows("Knows"))
    if zeros:
        pairs += [(f"n{i}", f"n{(i + k) % 90}", 0.0) for i in range(90) for k in (1, 2, 3)]
    store = store_of(
        Member=list(clubs.rows("Member")), Knows=pairs + [(b, a, v) for a, b, v in pairs]
    )
    model = psllite.mine(store, "Knows")
    assert "Member" in str(model)
    found = model.rank(store, "Knows")
    assert np.mean([found[pair] for pair in missing]) > 5 * np.median(found.to_numpy())


def test_truth_alone_is_enough():
    facts, missing = worlds.planted()
    store = store_of(**{name.upper(): [f[::2] for f in facts if f[1] == name] for name in "rs"})
    store.truth("Goal", [fact[::2] for fact in facts if fact[1] == "goal"])
    model = psllite.mine(store, "Goal")
    assert "observed Goal" not in str(model)
    assert model.rank(store, "Goal")[missing[0]] > 0.2


def test_start_is_kept_and_not_found_again(planted, tmp_path):
    own = """
    # mine
    Path1(X, Y) :- observed Fact(X, 'r', A) & observed Fact(Y, 's', A) & (X != Y) .
    15 * Path1(X, Y): Fact(X, 'goal', Y) = 1
    3: !Fact(X, 'goal', Y)
    """
    with pytest.warns(PSLWarning, match="better than chance"):
        model = saved(psllite.mine(planted[0], "Fact", relations="goal", start=own), tmp_path)
    assert model.rules[:3] == Model(own).rules
    assert "# mine" in file_text(model.rules)
    assert len(model.rules) == 4
    weak = psllite.mine(planted[0], "Fact", relations="goal", start=own.replace("15", "1"))
    assert "Path2" in str(weak)
    assert_agrees_with_marginals(weak, planted[0], f"Fact('{planted[1][0][0]}', 'goal', Y)")


def test_a_relation_may_be_a_number():
    numbers = {"r": 101, "s": 102, "noise": 103, "goal": 104}
    store = store_of(Fact=[(x, numbers[name], y) for x, name, y in worlds.planted(nodes=80)[0]])
    assert "observed Fact(X, '101', A)" in str(psllite.mine(store, "Fact", relations=104))


def test_too_little_gets_a_plain_answer(planted):
    with pytest.warns(PSLWarning, match="3 facts cannot both suggest a rule and test it"):
        model = psllite.mine(store_of(Knows=[("a", "b"), ("b", "c"), ("c", "a")]), "Knows")
    assert len(model.rules) == 1
    with pytest.warns(PSLWarning, match="time limit"):
        model = psllite.mine(planted[0], "Fact", time_limit=1e-6)
    assert len(model.rank(planted[0], "Fact('n1', 'goal', Y)", top=3)) == 3


def test_refusals_name_their_cause(planted):
    store, empty = planted[0], Store()
    empty.target("Knows", [("a", "b")])
    with pytest.raises(DataError, match="no observations and no truth"):
        psllite.mine(empty, "Knows")
    with pytest.raises(OptionError, match="did you mean goal"):
        psllite.mine(store, "Fact", relations="gaol")
    with pytest.raises(LimitError, match="needs a memory limit of about"):
        psllite.mine(store, "Fact", memory_limit="1MB")
    with pytest.raises(DataError, match="order head, relation, tail"):
        psllite.mine(store_of(Fact=[(x, y, r) for x, r, y, _ in store.rows("Fact")]), "Fact")
