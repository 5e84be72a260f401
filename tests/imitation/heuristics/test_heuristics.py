import warnings

import pytest

from psllite import Model
from psllite.errors import DataError, OptionError, PSLError, PSLWarning
from psllite.imitation import (
    Dictionary,
    Gazetteer,
    ModelHeuristic,
    Sentence,
    Tagger,
    imitate,
    span_f1,
)
from psllite.imitation.text.schemes import Scheme
from tests.imitation.samples import FOLDER, FORMATS, LABELS, PLACES, held_out, rules, train

SAVED = FORMATS / "tagger-1.npz"


def test_a_gazetteer_takes_the_longest_name():
    names = {"LOC": ["New York", "St. Ives"], "ORG": ["New York Times"]}
    words = ["New", "York", "Times", "in", "st.", "ives", "New"]
    assert Gazetteer(names)(words) == ["B-ORG", "I-ORG", "I-ORG", "O", "O", "O", "O"]
    assert Gazetteer(names, scheme="io", ignore_case=True)(words)[4:] == ["I-LOC", "I-LOC", "O"]


def test_a_dictionary_from_a_file(tmp_path):
    path = tmp_path / "words.csv"
    path.write_text("the;DET\nrun;VERB\nrun;NOUN\n")
    assert Dictionary.from_file(path)(["The", "run", "x"]) == ["DET", "VERB", None]


def test_word_lists_as_spreadsheets_save_them(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text('"Washington, D.C.",\nOslo,\n,\n')
    words = ["Oslo", "Washington", ",", "D.C."]
    assert Gazetteer({"LOC": path})(words) == ["B-LOC", "B-LOC", "I-LOC", "I-LOC"]
    path.write_text("tag,word\nDET,the\n")
    assert Dictionary.from_file(path)(["the", "tag", "word"]) == ["DET", None, None]
    path.write_text("Oslo\t700000\n")
    with pytest.raises(DataError, match=r"list\.csv:1: expected one name"):
        Gazetteer({"LOC": path})
    path.write_text("\n")
    for read in (Dictionary.from_file, lambda path: Gazetteer({"LOC": path})):
        with pytest.raises(DataError, match="holds no"):
            read(path)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gazetteer(["Oslo"]), "names by type"),
        (lambda: Gazetteer({"LOC": ["Oslo", float("nan")]}), "must be texts"),
        (lambda: Gazetteer({}, ignorecase=True), "did you mean ignore_case"),
        (lambda: PLACES("Oslo is"), "a list of words"),
        (lambda: Dictionary("words.txt"), "from_file"),
        (lambda: Dictionary({"a": 1}), "from words to tags"),
        (lambda: ModelHeuristic(FOLDER / "heuristic.psl", "O,B-LOC"), "a list of tags"),
        (lambda: ModelHeuristic(Model("1: !Tag(W, 'B-LOK')"), LABELS), "did you mean B-LOC"),
        (lambda: ModelHeuristic(Model("1: Lowr(W, L) -> Tag(W, L)"), LABELS), "you mean Lower"),
        (lambda: Tagger.open(SAVED).tag_text(["Oslo"]), "expected text"),
        (lambda: Tagger.open(SAVED).score([]), "no sentences"),
        (lambda: Tagger.open(SAVED, heuristics=PLACES), "did you mean heuristic"),
    ],
)
def test_mistakes(make, message):
    with pytest.raises(PSLError, match=message):
        make()


def test_an_idle_rule_is_reported_in_training_alone():
    heuristic = ModelHeuristic(Model("1: Word(W, 'Xanadu') -> Tag(W, 'B-LOC') ^2"), LABELS)
    for _ in range(2):
        with pytest.warns(PSLWarning) as caught:
            tagger = imitate(train(), heuristic=heuristic, budget=9).tagger
        assert "no ground rules" in str(caught[0].message)
    with warnings.catch_warnings(action="error"):
        assert len(tagger.tag(held_out())) == len(held_out())
        assert heuristic(["to", "Xanadu"]) == ["O", "B-LOC"]


def test_rules_that_miss_their_heuristic_column_are_reported():
    with pytest.warns(PSLWarning, match="Heuristic, which is empty"):
        ModelHeuristic(FOLDER / "heuristic.psl", LABELS)(["Oslo"])


def test_rules_with_functions_are_passed_again(tmp_path):
    functions = {"Short": lambda texts: [len(text) < 3 for text in texts]}
    model = Model("1: Word(W, T) & Short(T) -> Tag(W, 'B-DATE') ^2", functions=functions)
    heuristic = ModelHeuristic(model, LABELS)
    tagger = imitate(train(), heuristic=heuristic, budget=30).tagger
    tagger.save(tmp_path / "tagger")
    with pytest.raises(OptionError, match="your own heuristic"):
        Tagger.open(tmp_path / "tagger")
    opened = Tagger.open(tmp_path / "tagger", heuristic=heuristic)
    assert opened.tag(held_out()) == tagger.tag(held_out())


def test_the_example_rules_improve_on_their_gazetteer():
    words = ["The", "Oslo", "Chess", "Club", "met", "in", "Xanadu", "on", "3", "May"]
    expected = ["O", "B-LOC", "O", "B-DATE", "I-DATE"]
    with warnings.catch_warnings(action="error"):
        tags = rules()(words)
    assert tags[1:4] == ["I-ORG"] * 3
    assert tags[5:] == expected
    gold, everything = [each.tags for each in train()], [each.words for each in train()]
    store = imitate(train(), heuristic=rules(), budget=1).store
    inferred = iter(tag for _, tag, _ in store.rows("Heuristic"))
    found = [[next(inferred) for _ in words] for words in everything]
    assert span_f1(gold, found) > span_f1(gold, list(map(PLACES, everything))) + 15


@pytest.mark.parametrize("method", ["margin", "leaqi"])
@pytest.mark.parametrize(
    ("gold", "ours", "theirs"),
    [
        ("IO", "io", "bio"),
        ("IOB2", "bio", "io"),
        ("IOBES", "bioes", "bio"),
        ("plain", "plain", "bio"),
    ],
)
def test_a_heuristic_in_another_scheme_is_as_good_as_in_ours(tmp_path, method, gold, ours, theirs):
    sentences = [
        Sentence(each.words, Scheme(gold).write(Scheme("IOB2").read(each.tags), len(each.words)))
        for each in train()
    ]
    tagged = []
    for scheme in (ours, theirs):
        places = Gazetteer({"LOC": FOLDER / "places.txt"}, scheme=scheme)
        imitate(sentences, method=method, heuristic=places, budget=10).tagger.save(
            tmp_path / scheme
        )
        tagged.append(Tagger.open(tmp_path / scheme).tag(held_out()))
    assert tagged[0] == tagged[1]
