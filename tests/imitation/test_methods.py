import math
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, SGDClassifier

from psllite.errors import DataError, OptionError, PSLError, PSLWarning
from psllite.imitation import Dictionary, Sentence, Span, imitate
from psllite.imitation.methods import METHODS
from psllite.imitation.selection import AppleTasting, Coin, DifferenceClassifier, LeastSure
from psllite.imitation.tagger.features import featurise
from psllite.imitation.tagger.policy import LinearPolicy, States
from psllite.imitation.tagger.training import Trainer
from psllite.imitation.text.sentences import Corpus
from tests.imitation.samples import Recorder, held_out, train


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_within_its_budget(method):
    experts = [Recorder(), Recorder()]
    first, again = (imitate(train(), method=method, budget=700, expert=e, seed=3) for e in experts)
    assert first.queries == len(experts[0].places) == len(set(experts[0].places)) <= 700
    assert first.tagger.score(held_out()) > 50  # a tagger that says only O has none
    assert experts[0].places == experts[1].places
    assert first.tagger.tag(held_out()) == again.tagger.tag(held_out())


def test_the_default_asks_about_a_tenth_and_beats_dagger_on_that_budget():
    run = imitate(train()[:100])
    assert run.queries == math.ceil(run.words / 10)
    passive = imitate(train()[:100], method="dagger", budget=run.queries)
    assert run.tagger.score(held_out()) > passive.tagger.score(held_out()) + 5


@pytest.mark.parametrize("options", [{"budget": 10**6}, {"method": "dagger", "passes": 2}])
def test_no_word_is_asked_twice(options):
    expert = Recorder()
    run = imitate(train()[:5], expert=expert, **options)
    assert len(expert.places) == len(set(expert.places)) == run.words


def test_gold_tags_reach_the_policy_only_through_questions():
    expert = Recorder()
    run = imitate(train(), budget=80, expert=expert)
    asked = set(expert.places)
    hidden = [
        Sentence(
            s.words, [t if (n, i) in asked else "O" for i, t in enumerate(s.tags)], s.heuristic
        )
        for n, s in enumerate(train())
    ]
    blind = imitate(hidden, budget=80, labels=run.tagger.labels)
    assert blind.tagger.tag(held_out()) == run.tagger.tag(held_out())


def test_leaqi_trusts_a_good_heuristic_and_tastes_it():
    perfect = [Sentence(each.words, each.tags, each.tags) for each in train()]
    active, leaqi, untasted = (
        imitate(perfect, method=name) for name in ("active-dagger", "leaqi", "leaqi-noat")
    )
    assert untasted.queries < leaqi.queries < 0.6 * active.queries
    assert untasted.tastes == 0 < leaqi.tastes
    assert leaqi.tagger.score(held_out()) > 90


def test_the_chance_of_a_taste_on_a_worked_example():
    tasting = AppleTasting(2)
    for label in [0] * 399 + [1] * 99:
        tasting.count_example(label)
    assert tasting.chance(0) == pytest.approx(0.05**0.2)
    for _ in range(3):
        tasting.count_mistake(1)
    assert tasting.chance(1) == pytest.approx(0.2**0.8)


def test_a_taste_that_the_expert_contradicts_is_counted():
    run = imitate(train(), method="leaqi")
    words = {step: int(word) for step, word, _, _ in run.store.rows("State")}
    pairs = [pair for each in train() for pair in zip(each.tags, each.heuristic, strict=True)]
    tasted = [pairs[words[step]] for step, _ in run.store.rows("Taste")]
    expected = [sum(tag != guess == label for tag, guess in tasted) for label in run.tagger.labels]
    assert run._project.loop._tasting._mistakes == expected
    assert sum(expected) > 0


def test_the_coin():
    margins = np.repeat([0.0, 1.0], 5000)
    chosen = Coin(0.5, np.random.default_rng(0)).select(States(*[margins] * 4), None)
    assert (chosen < 5000).sum() == 5000
    assert (chosen >= 5000).sum() == pytest.approx(5000 / 3, rel=0.06)


@pytest.mark.parametrize("beta", [0, 1])
def test_beta_decides_whose_action_comes_next(beta):
    store = imitate(train()[:20], method="dagger", beta=beta).store
    tags = [tag for sentence in train()[:20] for tag in sentence.tags]
    actions = {int(step): tag for step, tag, _ in store.rows("Predicted")}
    for step, word, previous, _ in store.rows("State"):
        if previous != "<start>":
            assert previous == (tags[int(word) - 1] if beta else actions[int(step) - 1])


def test_aggregate_training_goes_over_everything_after_each_batch():
    seen = []

    class Spy:
        def learn(self, inputs, examples):
            seen.append(sorted(examples[:, 0].tolist()))

    trainer = Trainer(Spy(), None, "aggregate", np.random.default_rng(0))
    for batch in ([0, 0, 0], [], [1, 0, 0, 2, 0, 0]):
        trainer.train(batch)
    assert seen == [[0], [0], [0, 1, 2]]
    run = imitate(train()[:80], method="leaqi", training="aggregate")
    assert run.tagger.score(held_out()) > 70


def test_the_compiled_loops_agree_with_numpy():
    generator = np.random.default_rng(0)
    vectors = generator.normal(size=(6, 5))
    inputs = featurise(Corpus([list("abcdef")]), None, lambda w: [[]] * len(w), lambda _: vectors)
    examples = np.column_stack([generator.integers(n, size=40) for n in (6, 4, 3)])
    policy = LinearPolicy.untrained(3, 5, 0.3)
    policy.learn(inputs, examples)

    def row(word, previous):
        return np.concatenate([[1], np.eye(4)[previous], vectors[word]])

    def softmax(x):
        return np.exp(x @ weights) / np.exp(x @ weights).sum()

    weights, squares, mean = np.zeros((3, 10, 3))
    for step, (word, previous, label) in enumerate(examples):
        slope = np.outer(row(word, previous), softmax(row(word, previous)) - np.eye(3)[label])
        squares += slope**2
        weights -= 0.3 * slope / np.sqrt(squares + 0.01)
        mean += weights * ((step + 1) ** 5 - step**5) / 40**5
    weights, previous = mean, 3
    states = policy.frozen().roll_out(inputs, np.arange(6))
    for word in range(6):
        chances = softmax(row(word, previous))
        previous = chances.argmax()
        assert states.actions[word] == previous
        assert states.margins[word] == pytest.approx(np.diff(np.sort(chances))[-1], abs=1e-4)


@pytest.mark.parametrize(
    "classifier",
    [SGDClassifier(loss="log_loss", random_state=0), LogisticRegression(solver="saga", tol=0.1)],
)
def test_a_users_classifier(classifier, tmp_path):
    tagger = imitate(train(), budget=80, classifier=classifier).tagger
    assert tagger.score(held_out()) > 50
    assert not hasattr(classifier, "coef_")
    with pytest.raises(OptionError, match="cannot be saved"):
        tagger.save(tmp_path / "tagger")


def test_a_classifier_without_partial_fit_is_fitted_on_a_growing_schedule():
    sizes = []

    class Counting:
        def fit(self, rows, labels):
            sizes.append(len(labels))
            self.classes = len(set(labels))

        def predict_proba(self, rows):
            return np.full((rows.shape[0], self.classes), 1 / self.classes)

    run = imitate(train()[:60], method="dagger", classifier=Counting())
    assert sizes[-1] == run.words
    assert sum(sizes) < 6 * run.words


def test_the_difference_classifier_weighs_vectors_apart_for_each_heuristic_tag():
    """The heuristic is wrong just where its tag differs from the vector's sign."""
    signs, heuristic = np.tile([1, 1, -1, -1], 50), np.tile([0, 1], 100)
    inputs = featurise(Corpus([["a"] * 200]), None, lambda w: [[]] * 200, lambda _: signs[:, None])
    differs, positions = (signs > 0) != heuristic, np.arange(200)
    classifier = DifferenceClassifier(inputs, heuristic, 2, METHODS["leaqi"], None)
    classifier.train(np.column_stack([positions, 0 * positions, differs]).ravel().tolist())
    assert ((classifier.disagreement(positions, 0 * positions) > 0.5) == differs).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ask": "span"}, "did you mean spans"),
        ({"live": "store"}, "must be a psllite.Store"),
        ({"expert": lambda question: Span(0, 99, "LOC")}, "does not lie within"),
        ({"expert": lambda question: Span(0, 1, "LOK")}, "did you mean LOC"),
        ({"expert": lambda question: Span(0, 1, "A"), "labels": ["A", "C"]}, "that mark spans"),
        ({"ask": "spans", "labels": ["O", "B-LOC", "ORG"]}, "of one scheme"),
        ({"method": "leaky"}, "did you mean leaqi"),
        ({"budget": -1}, "budget must be"),
        ({"budget": 0.1}, "budget must be"),
        ({"beta": 2}, "from 0 to 1"),
        ({"rate": math.nan}, "rate must be"),
        ({"method": "dagger", "heuristic": Dictionary({"to": "O"})}, "does not use the heuristic"),
        ({"b": 1}, "margin has none"),
        ({"labels": ["O", "B-LOC"]}, "in sentence .* is not among the labels"),
        ({"expert": lambda question: "B-LOK"}, "did you mean B-LOC"),
        ({"heuristic": lambda words: ["O"]}, "a tag or None for each word"),
        ({"features": lambda words: words}, "a list of feature names"),
        ({"vectors": lambda words: np.ones((1, 3))}, "one row for each word"),
        ({"vectors": lambda words: np.full((len(words), 3), np.nan)}, "NaN"),
        ({"classifier": object()}, "predict_proba"),
        ({"budgt": 3}, "did you mean budget"),
        ({"budget": True}, "budget must be"),
        ({"refit": "no"}, "True or False"),
        ({"beta_decay": 0.5}, "give beta too"),
        ({"labels": 3}, "a list of tags"),
        ({"answers": ["O"]}, "must name a file"),
        ({"progress": True}, "progress must be callable"),
        ({"heuristic": dict.fromkeys}, "a tag or None for each word"),
        ({"features": lambda words: None}, "a list of feature names"),
        ({"vectors": np.ones((3, 3))}, "vectors must be callable"),
        ({"vectors": lambda words: words}, "not rows of numbers"),
    ],
)
def test_wrong_arguments(options, message):
    with pytest.raises(PSLError, match=message):
        imitate(train()[:9], **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heuristic": Dictionary({"Xanadu": "B-LOC"})}, "gives every word no tag"),
        ({"method": "leaqi", "heuristic": Dictionary({"Oslo": "GPE"}, default="O")}, r"\(GPE\)"),
    ],
)
def test_a_heuristic_that_cannot_help_is_reported(options, message):
    with pytest.warns(PSLWarning, match=message):
        imitate(train(), budget=5, **options)


def test_a_set_of_labels_has_one_order():
    run = imitate([["a"]], labels={"C", "O", "A", "B"}, expert=lambda question: "A")
    assert run.tagger.labels == ("O", "A", "B", "C")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: imitate(["not split"]), "a list of words"),
        (lambda: imitate([{"tokens": ["a"], "tags": ["O"]}]), "a list of words"),
        (lambda: imitate("train.tsv"), "read_sentences"),
        (lambda: imitate(train()[0]), "a list of sentences"),
        (lambda: Sentence(["a", "b"], "OX"), "tags of 'a b' must be a list of texts"),
        (lambda: Sentence(["a", "b"], [0, 1]), "a list of texts"),
        (lambda: Sentence(["a"], heuristic=[math.nan]), "a list of texts"),
    ],
)
def test_wrong_sentences(make, message):
    with pytest.raises(DataError, match=message):
        make()


def test_leaqi_needs_a_heuristic():
    with pytest.raises(OptionError, match="needs a heuristic"):
        imitate([Sentence(["a", "b"], ["X", "Y"])], method="leaqi")


def test_a_word_beside_names_is_tasted_before_a_commoner_one():
    words = [word for n in range(20) for word in ("the", "the", "the", "@", f"Name{n}", f"x{n}")]
    actions = np.array([word.startswith("Name") for word in words], np.int64)
    margins = np.array([0.1 if word.startswith("x") else 1.0 for word in words])
    advice = SimpleNamespace(panel=None, several={})
    selection = LeastSure(words, advice, np.random.default_rng(0))
    states = States(np.arange(len(words)), np.roll(actions, 1), actions, margins)
    selection.select(states, np.zeros(len(words), bool))
    assert "@" in {words[position] for position in selection.tastes}
