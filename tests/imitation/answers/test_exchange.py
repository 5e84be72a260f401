import json
import warnings

import pytest

from psllite.errors import DataError, PSLWarning
from psllite.imitation import Sentence, Span, imitate, read_sentences
from tests.imitation.samples import LABELS, train

PLAIN = [each.words for each in train()]
TRIP = [["Ann", "flew", "to", "New", "York", "."], ["Nothing", "here"]]


def imported(path, sentences=TRIP, labels=("O", "B-LOC", "I-LOC", "B-PER"), **options):
    options = {"budget": 0, "expert": pytest.fail} | options
    return imitate(sentences, labels=labels, start_from=path, **options)


def tags_of(run):
    return [tag for _, tag, _ in sorted(run.store.rows("Answer"))]


@pytest.mark.parametrize("ask", ["words", "spans"])
@pytest.mark.parametrize("name", ["out.conll", "out.jsonl", "out.json"])
def test_an_export_imports_as_the_persons_tags_alone(tmp_path, name, ask):
    run = imitate(train()[:60], budget=40, ask=ask, labels=LABELS)
    run.export(tmp_path / name)
    again = imported(tmp_path / name, PLAIN[:60], LABELS)
    assert sorted(again.store.rows("Answer")) == sorted(run.store.rows("Answer"))
    assert (again.queries, again.labelled) == (0, run.labelled)


def test_conll_holds_every_word_and_reads_back_as_training_data(tmp_path):
    run = imitate(train(), budget=200, ask="spans")
    run.export(tmp_path / "out.conll")
    found = read_sentences(tmp_path / "out.conll")
    assert [each.words for each in found] == PLAIN
    assert sum(a.tags == b.tags for a, b in zip(found, train(), strict=True)) > 0.9 * len(found)
    assert (tmp_path / "out.conll").read_text().count("\tperson\t") == run.labelled


def test_offsets_point_into_the_text_as_it_was_written(tmp_path):
    line = "  😀 Zoe\u0308  left\tSa\u0303o  Paulo, Brazil. "
    (tmp_path / "text.txt").write_text(f"{line}\n", encoding="utf-8")
    spans = {"Zoë": Span(1, 2, "PER"), "São": Span(3, 5, "LOC"), "Paulo": Span(3, 5, "LOC")}
    sentences = read_sentences(tmp_path / "text.txt", file_format="text")
    run = imitate(
        sentences,
        labels=["PER", "LOC"],
        ask="spans",
        budget=99,
        expert=lambda one: spans.get(one.word, "O"),
    )
    run.export(tmp_path / "out.jsonl")
    record = json.loads((tmp_path / "out.jsonl").read_text())
    assert record["text"] == record["data"]["text"] == line
    found = [
        (line[one["start"] : one["end"]], one["label"], one["source"]) for one in record["ents"]
    ]
    assert found == [("Zoe\u0308", "PER", "person"), ("Sa\u0303o  Paulo", "LOC", "person")]
    assert [one["value"]["text"] for one in record["predictions"][0]["result"]] == [
        f[0] for f in found
    ]
    # spaCy wants each stretch of white space, other than one space after a word, as a token.
    tokens = [line[one["start"] : one["end"]] for one in record["tokens"]]
    assert tokens == [
        "  ",
        "😀",
        "Zoe\u0308",
        " ",
        "left",
        "\t",
        "Sa\u0303o",
        " ",
        "Paulo",
        ",",
        "Brazil",
        ".",
    ]
    assert tags_of(imported(tmp_path / "out.jsonl", sentences, run.tagger.labels)) == tags_of(run)


def test_the_tagger_does_not_lengthen_a_persons_span(tmp_path):
    (tmp_path / "in.conll").write_text("Oslo\tI-LOC\nOslo\tI-LOC\nOslo\tI-LOC\n\n" * 9)
    sentences = [["Oslo"] * 3] * 10
    run = imported(
        tmp_path / "in.conll",
        sentences,
        ["O", "I-LOC"],
        budget=1,
        expert=lambda one: Span(one.index, one.index + 1, "LOC"),
    )
    assert run.tagger.tag(sentences[:1]) == [["I-LOC"] * 3]
    run.export(tmp_path / "out.conll")
    assert "I-LOC I-LOC" not in " ".join(read_sentences(tmp_path / "out.conll")[-1].tags)


TEXT = "Ann flew to New York."
STUDIO = [
    {"type": "labels", "value": {"start": 0, "end": 4, "labels": ["PER"]}},
    {"type": "labels", "value": {"start": 12, "end": 20, "labels": ["LOC"]}},
]
ENTS = [{"start": 0, "end": 3, "label": "PER"}, {"start": 12, "end": 20, "label": "LOC"}]


@pytest.mark.parametrize(
    "content",
    [
        "Ann\tU-PER\nflew\tO\nto\tO\nNew\tB-LOC\nYork\tL-LOC\n.\tO\n",
        json.dumps({"text": TEXT, "ents": ENTS}),
        json.dumps({"text": TEXT, "label": [[0, 3, "PER"], [12, 20, "LOC"]]}),
        json.dumps(
            [
                {"data": {"text": TEXT}, "annotations": [{"result": STUDIO}]},
                {"data": {"text": "Nothing here"}},
            ],
            indent=1,
        ),
    ],
)
def test_files_of_other_tools(tmp_path, content):
    (tmp_path / "file").write_text(content)
    assert tags_of(imported(tmp_path / "file")) == ["B-PER", "O", "O", "B-LOC", "I-LOC", "O"]


def test_importing_again_adds_nothing_and_answers_win(tmp_path):
    path, answers = tmp_path / "file", tmp_path / "answers"
    path.write_text(json.dumps({"text": f"{TEXT}\nNothing here", "ents": ENTS}))
    assert imported(path, answers=answers).labelled == 8
    saved = answers.read_bytes()
    path.write_text(json.dumps({"text": TEXT, "ents": ENTS[:1]}))
    with pytest.warns(PSLWarning, match="differs from the answers so far on 2 words"):
        imported(path, answers=answers)
    assert answers.read_bytes() == saved


def test_what_does_not_fit_is_reported(tmp_path):
    path = tmp_path / "file"
    path.write_text(
        json.dumps({"text": TEXT, "ents": [[0, 2, "PER"]]}) + '\n{"text": "Else", "ents": []}'
    )
    with pytest.warns(PSLWarning) as caught:
        assert imported(path).labelled == 5
    assert ["'Else'" in str(caught[0].message), "'An'" in str(caught[1].message)] == [True, True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "Else", "ents": []}', "no person's tags"),
        ('{"text": "Else", "ents": []}\n{"txt": 1}', "file:2: expected a text"),
        (json.dumps({"text": TEXT, "ents": [[0, 99, "PER"]]}), "do not fit their texts"),
        (json.dumps({"text": TEXT, "ents": [[0, 3, "PERS"]]}), "did you mean PER"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, content, message):
    (tmp_path / "file").write_text(content)
    with pytest.raises(DataError, match=message):
        imported(tmp_path / "file")


def spans_of(tmp_path, text, *records):
    """The person's tags for the words of a text, with - for none."""
    path = tmp_path / "file"
    other = {"text": "Nothing here", "spans": [], "answer": "accept"}
    lines = (json.dumps(each, ensure_ascii=False) for each in (*records, other))
    path.write_text("\n".join(lines), encoding="utf-8")
    sentences = [line.split() for line in text.split("\n")]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        store = imported(path, [*sentences, TRIP[1]], ["O", "PER", "LOC"]).store
    tags = {int(word): tag for word, tag, _ in store.rows("Answer")}
    return " ".join(tags.get(word, "-") for word in range(len(text.split())))


MET = "Ann met Bob"
ANN, BOB = ({"start": start, "end": start + 3, "label": "PER"} for start in (0, 8))


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([{"spans": [ANN], "answer": "reject"}, {"spans": [BOB], "answer": "ignore"}], "- - -"),
        ([{"spans": [ANN], "answer": "accept", "_view_id": "ner"}], "PER - -"),
        ([{"spans": [ANN, BOB | {"answer": "reject"}], "answer": "accept"}], "PER - -"),
        ([{"answer": "accept", "_view_id": "ner_manual"}], "O O O"),
        ([{"spans": [ANN]}, {"spans": [ANN, BOB]}], "PER O PER"),
        ([{"spans": [ANN, BOB]}, {"spans": [ANN | {"label": "LOC"}]}], "- O PER"),
        ([{"spans": [ANN, BOB | {"label": "MISC"}]}], "PER O -"),
        ([{"spans": [ANN, BOB | {"end": 99}]}], "PER - -"),
        ([{"spans": [ANN | {"text": "Bob"}]}], "- - -"),
        ([{"label": [], "Comments": []}], "- - -"),
        ([{"entities": [{"label": "PER", "start_offset": 8, "end_offset": 11}]}], "O O PER"),
        ([{"ner": [{"start": 0, "end": 3, "text": "Ann", "labels": ["PER"]}]}], "PER O O"),
    ],
)
def test_only_what_a_person_vouched_for_is_imported(tmp_path, records, expected):
    assert spans_of(tmp_path, MET, *({"text": MET} | each for each in records)) == expected


def task(text, start, end, quoted):
    value = {"start": start, "end": end, "text": quoted, "labels": ["PER"]}
    data = {"source": "a longer field than the text itself", "sentence": text}
    return {"data": data, "annotations": [{"result": [{"type": "labels", "value": value}]}]}


def test_offsets_are_checked_against_the_text(tmp_path):
    text = "😀😀😀😀 Ann met Bob"
    assert spans_of(tmp_path, text, task(text, 9, 12, "Ann")) == "O PER O O"
    assert spans_of(tmp_path, text, task(text, 9, 12, "met")) == "O O PER O"
    assert spans_of(tmp_path, text, {"data": text, "label": [[9, 12, "PER"]]}) == "- - - -"
    assert spans_of(tmp_path, text, {"data": text, "label": [[17, 20, "PER"]]}) == "O O O PER"
    text = "Ho\u0302m Lan nha"
    assert spans_of(tmp_path, text, task(text, 5, 8, "Lan")) == "O PER O"
    text = "met Ann\nLee here"
    assert spans_of(tmp_path, text, task(text, 4, 11, "Ann\\nLee")) == "O - - O"


def test_tags_that_are_no_spans_go_out_and_come_back(tmp_path):
    run = imitate([Sentence(["Dogs", "bark"], ["NOUN", "VERB"])] * 3, budget=3)
    for name in ("out.conll", "out.jsonl"):
        run.export(tmp_path / name)
        again = imported(tmp_path / name, [["Dogs", "bark"]] * 3, ["NOUN", "VERB"])
        assert sorted(again.store.rows("Answer")) == sorted(run.store.rows("Answer"))


def test_importing_again_keeps_a_span_that_was_shortened_since(tmp_path):
    path, answers = tmp_path / "file", tmp_path / "answers"
    path.write_text(json.dumps({"text": TEXT, "ents": ENTS}))
    imported(path, answers=answers).review(lambda one: Span(3, 4, "LOC"), find="York")
    with pytest.warns(PSLWarning, match="differs"):
        assert tags_of(imported(path, answers=answers)) == ["B-PER", "O", "O", "B-LOC", "O"]


@pytest.mark.parametrize("word", ["a\tb", "a\nb"])
def test_a_word_that_would_break_the_columns_is_not_exported(tmp_path, word):
    run = imitate([Sentence([word, "Ann"], ["O", "PER"])], budget=2)
    with pytest.raises(DataError, match="a tab or a line break"):
        run.export(tmp_path / "out.conll")
    assert not (tmp_path / "out.conll").exists()
