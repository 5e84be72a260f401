import copy
import dataclasses
import io
import json
import random

import pytest

from psllite.imitation import Question, Reply, Sentence, Span, ask_at_terminal, imitate
from psllite.imitation.text.schemes import Scheme
from tests.imitation.samples import LABELS, gold, held_out, train

BIO = Scheme("IOB2")


def test_a_span_is_one_question_and_labels_all_its_words():
    run = imitate(train(), budget=60, ask="spans")
    tags = [tag for each in train() for tag in each.tags]
    found = {word: tag for word, tag, _ in run.store.rows("Answer")}
    assert run.queries == len(list(run.store.rows("Queried"))) == 60 < run.labelled == len(found)
    assert all(tags[word] == tag for word, tag in found.items())
    spans = [span for span in BIO.read(tags) if found.keys() & range(span.start, span.stop)]
    assert all(found.keys() >= set(range(span.start, span.stop)) for span in spans)
    assert run.counts["ORG"] == sum(span.type == "ORG" for span in spans) > 0


def test_the_loop_trains_on_every_word_of_a_span():
    words = ["in", "New", "York", "City"]

    def expert(question):
        return Span(1, 4, "LOC")

    options = {"labels": ["LOC"], "ask": "spans", "method": "dagger", "passes": 9}
    run = imitate([words], expert=expert, **options)
    assert (run.queries, run.labelled) == (1, 4)
    assert run.tagger.tag([words]) == [["O", "B-LOC", "I-LOC", "I-LOC"]]


def test_suggested_spans_hold_their_word_and_become_right():
    right = []

    def expert(question):
        assert question.span.start <= question.index < question.span.stop
        spans = BIO.read(train()[question.sentence].tags)
        true = [span for span in spans if span.start <= question.index < span.stop]
        right.append(true == [question.span] and question.span.stop > question.span.start + 1)
        return true[0] if true else "O"

    run = imitate(train(), budget=150, ask="spans", expert=expert)
    assert sum(right) > 15
    assert run.tagger.score(held_out()) > 85


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("\n", Span(2, 3, "LOC")),
        ("3", Span(2, 3, "ORG")),
        ("\t\t\t\n", Span(2, 3, "DATE")),
        ("[+\n", Span(1, 4, "LOC")),
        ("++++]1", Span(3, 4, "DATE")),
        ("-]?[[[[-\n", Span(0, 2, "LOC")),
        ("+x", Span(2, 4, "O")),
        ("us", Reply.SKIP),
        ("q", Reply.QUIT),
        ("", Reply.QUIT),
    ],
)
def test_one_key_accepts_retypes_moves_or_rejects(monkeypatch, capsys, keys, expected):
    question = Question(
        words=("in", "[red]New", "York\x1b", "City"),
        index=2,
        sentence=0,
        labels=tuple(LABELS),
        suggestion="B-LOC",
        heuristic=None,
        number=1,
        budget=None,
        span=Span(2, 3, "LOC"),
    )
    monkeypatch.setattr("sys.stdin", io.StringIO(keys))
    assert ask_at_terminal(question) == expected
    assert r"in [red]New [[York\x1b]] City" in capsys.readouterr().err


def test_wrong_answers_are_the_most_disputed_and_a_review_mends_them():
    def careless(question):
        is_wrong = question.number in (150, 200, 250)
        return {"O": "B-ORG"}.get(gold(question), "O") if is_wrong else gold(question)

    run = imitate(train(), budget=300, expert=careless)
    answers = run.answers()
    assert len(answers) == 300
    assert sum(one.answer != gold(one) for one in answers[:10]) == 3
    assert {one.word.casefold() for one in run.answers(find="BANK")} == {"bank"}
    replies = iter(["I-DATE", Reply.UNDO])
    mended = run.review(
        lambda one: next(replies, None) or (gold(one) if one.number <= 10 else Reply.QUIT)
    )
    assert mended.queries == 300
    assert all(one.answer == gold(one) for one in mended.answers())


@pytest.mark.parametrize("refit", [False, True])
def test_the_words_next_to_a_span_teach_where_it_ends(tmp_path, refit):
    """No word outside a span is answered, and yet the tagger stops where the expert did."""
    words = ["in", "New", "York", "today"]
    path = tmp_path / "in.conll"
    rows = "in\ttagger\tO\nNew\tperson\tLOC\nYork\tperson\tLOC\ntoday\ttagger\tO\n\n"
    path.write_text("-DOCSTART- -X- O O\n\n" + rows * 9)
    options = {"labels": ["O", "LOC"], "expert": pytest.fail, "budget": 0}
    run = imitate([words] * 9, start_from=path, refit=refit, **options)
    assert (run.labelled, run.tagger.tag([words])) == (18, [["O", "LOC", "LOC", "O"]])


def test_the_estimate_follows_the_true_score():
    generator = random.Random(0)

    def retyped(sentence):
        spans = BIO.read(sentence.tags)
        spans = [one._replace(type=generator.choice("XYZ")) for one in spans]
        return Sentence(sentence.words, BIO.write(spans, len(sentence.words)))

    assert imitate(train(), budget=20).estimate() is None
    run = imitate(train(), budget=120, ask="spans")
    good = run.estimate()
    assert 80 < good.low <= run.tagger.score(held_out()) <= good.high
    assert good.gain > 2
    assert imitate(map(retyped, train()), budget=120, ask="spans").estimate().high < good.low


def test_one_long_sentence_leaves_nothing_to_cross_validate_on():
    words, tags = zip(
        *(pair for each in train()[:80] for pair in zip(each.words, each.tags, strict=True)),
        strict=True,
    )
    assert imitate([Sentence(words, tags)], budget=150).estimate() is None


def test_a_question_is_plain_data():
    questions = []
    with pytest.warns(match="no word"):
        imitate(train()[:3], budget=1, expert=questions.append)
    assert json.dumps(vars(questions[0])) == json.dumps(dataclasses.asdict(questions[0]))
    assert copy.deepcopy(questions[0]) == questions[0]
