import dataclasses
import threading

import numpy as np
import pytest

from psllite.errors import DataError, OptionError, PSLWarning
from psllite.experts import FixedPipeline, Hedge, Kernel, MajorityVote, Process, Step
from psllite.experts.running.actions import same
from tests.experts import spans


def one_step(experts=None, **options):
    return Process([Step("s", experts or {"a": abs}, **options)])


def test_silence_is_an_action_and_experts_may_add_candidates():
    experts = {
        "a": lambda s: {1: "x", 3: "z"},
        "b": lambda s: {1: "x", 2: None},
        "c": lambda s: None,
    }
    process = one_step(experts, candidates=lambda s: [1, 2])
    episode = MajorityVote(process).run(0)
    assert [choice[:2] for choice in episode.rounds[0].decisions] == [
        (1, "x"),
        (2, None),
        (3, None),
    ]
    assert episode.output == {1: "x"}
    assert MajorityVote(process, cut=0.3).predict(0) == {1: "x", 3: "z"}


def test_an_unsplit_state_on_which_silence_wins_ends_the_episode():
    step = Step("s", {"a": lambda s: None, "b": lambda s: None, "c": abs})
    episode = MajorityVote(Process([step, Step("next", {"a": abs})])).run(1)
    assert (episode.output, episode.calls) == (None, 3)


def test_the_most_promising_states_go_on_and_their_votes_are_pooled():
    first = {name: lambda s, n=n: n for name, n in zip("abcdef", (3, 2, 2, 1, 1, 1), strict=True)}
    second = {"parity": lambda n: n % 2, "zero": lambda n: 0}
    episode = MajorityVote(Process([Step("one", first, carry=2), Step("two", second)])).run(0)
    assert episode.rounds[1].states == [1, 2]
    assert episode.rounds[1].decisions == [(None, 0, pytest.approx(3 / 4))]


def test_conflicting_candidates_are_never_both_chosen():
    learner = MajorityVote(spans.process(budgets=(3, 3)), cut=0.0)
    decisions = learner.run((9, 9)).rounds[0].decisions
    assert [choice.candidate for choice in decisions if choice.action] == [(0, 1), (1, 2)]


def test_probes_choose_whom_to_ask_but_are_not_decided():
    kernel = Kernel("kind", lambda row, at: row[at] % 2, "same", on="candidate")
    experts = {name: lambda row, n=n: {0: n} for n, name in enumerate(["even", "odd"])}
    process = one_step(
        experts, budget=1, kernels=[kernel], candidates=lambda row: (), probes=lambda row: [1]
    )
    learner = Hedge(process).fit(((n, n), lambda p: p.action == p.state[0] % 2) for n in range(60))
    assert [learner.predict((n, n)) for n in (0, 1)] == [{0: 0}, {0: 1}]


def test_workers_call_experts_side_by_side():
    barrier = threading.Barrier(2, timeout=10)
    step = Step("s", dict.fromkeys("ab", lambda s: barrier.wait() * 0 + s))
    assert MajorityVote(Process([step], workers=2)).predict(4) == 4


def test_an_expert_that_keeps_failing_stops_taking_the_budget():
    learner = Hedge(one_step({"broken": lambda s: 1 / 0, "works": abs}, budget=1))
    with pytest.warns(PSLWarning):
        learner.fit([(1, lambda proposal: 0.4)] * 60)
    assert learner.predict(-2) == 2


def test_a_reply_that_is_no_dict_is_a_failure():
    with pytest.warns(PSLWarning, match="expected a dict from candidates to actions, not int"):
        assert MajorityVote(one_step(candidates=lambda s: [1])).predict(1) is None


def test_a_kernel_may_be_any_function_over_text(tmp_path):
    def initials(queries, past):
        return [[float(a[0] == b[0]) for b in past] for a in queries]

    process = one_step({"a": len}, kernels=[Kernel("initial", str, initials)])
    words = {"é'; --": 1.0, " x\n": 0.0, "étoile": 0.5}
    MajorityVote(process).fit((word, lambda p: words[p.state]) for word in words).save(
        tmp_path / "s"
    )
    assert (
        MajorityVote.open(tmp_path / "s", process).store.get("MD3", ("a", "s/2/0", "initial")) == 1
    )


@dataclasses.dataclass
class Box:
    content: object


def test_actions_may_hold_arrays():
    for wrap in np.asarray, Box, lambda x: {"k": [x]}, lambda x: (1, x):
        assert same(wrap(np.array([1, np.nan])), wrap(np.array([1, np.nan])))
        assert not same(wrap(np.arange(2)), wrap(np.arange(3)))
    assert not same(np.arange(2), "text")


def test_actions_that_print_alike_stay_apart(tmp_path):
    process = one_step({"a": lambda s: 1, "b": lambda s: "1", "c": lambda s: "(silence)"})
    store = MajorityVote(process).fit([(0, None)]).store
    assert len({action for _, _, action, _ in store.rows("Tr")} - {"(silence)"}) == 3


def test_features_that_change_length_are_refused_and_nothing_is_lost():
    learner = MajorityVote(one_step({"a": len}, kernels=[Kernel("k", list)])).fit([([1], None)])
    with pytest.raises(DataError, match="kernel 'k': features must always have the same length"):
        learner.fit([([1, 2], None)])
    assert learner.fit([([2], None)]).episodes == len(list(learner.store.rows("Candidate"))) == 2


def test_a_fact_that_changes_arity_is_refused_and_nothing_is_lost():
    learner = MajorityVote(one_step({"a": str}, facts={"Kind": lambda state, _: state}))
    with pytest.raises(DataError, match="fact Kind has 1 arguments here, but 2 elsewhere"):
        learner.fit([("text", None), (0.5, None)])
    assert list(learner.store.rows("Kind")) == [("s/0/0", "text", 1)]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Process([]), "needs a step"),
        (lambda: Step("s", [abs]), "dict from names to callables"),
        (lambda: Step("s", {"a": 3}), "'a' must be callable"),
        (lambda: one_step(budget=0), "budget must be a whole number of at least 1"),
        (lambda: one_step(kernels=[Kernel("all", abs)]), "'all' is taken"),
        (lambda: one_step(facts={"Tr": max}), "'TR' is taken"),
        (lambda: Kernel("k", abs, "cosin"), "did you mean cosine"),
        (lambda: one_step(budgt=1), "did you mean budget"),
        (lambda: one_step(facts=[max]), "facts must be a dict"),
        (lambda: Kernel("k", abs, treshold=1), "did you mean threshold"),
        (lambda: Process(one_step().steps, lookahead=0), "did you mean look_ahead"),
        (lambda: Hedge(one_step()).run(1, explor=False), "did you mean explore"),
        (lambda: Hedge(one_step(), rung="boost"), "did you mean boosted"),
        (lambda: Hedge(one_step(), windw=5), "did you mean window"),
        (lambda: Hedge(spans.process(), p_min=0.4), "p_min must be a number from 0 to 0.333"),
        (lambda: Hedge(spans.process(), cut={"fnd": 0.5}), "did you mean find"),
        (lambda: FixedPipeline(spans.process(), ["eager"]), "one expert for each"),
        (lambda: Hedge(one_step()).fit([(1, 0.5)]), "example 1: the reward must be callable"),
        (lambda: Hedge(one_step()).learn(MajorityVote(one_step()).run(1), None), "of this kind"),
    ],
)
def test_bad_options_are_named(build, message):
    with pytest.raises(OptionError, match=message):
        build()
