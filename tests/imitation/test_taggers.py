import json
import warnings
from pathlib import Path

import numpy as np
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
from tests.imitation.samples import FOLDER, held_out, train

LABELS = sorted({tag for sentence in train() for tag in sentence.tags})
PLACES = Gazetteer({"LOC": FOLDER / "places.txt"})
SAVED = Path(__file__).parents[1] / "formats" / "tagger-1.npz"


def rules():
    return ModelHeuristic(FOLDER / "heuristic.psl", LABELS, base=PLACES)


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


def test_a_score_reports_tags_that_cannot_be_given():
    with pytest.warns(PSLWarning, match=r"not among the labels \(b-loc\)"):
        assert Tagger.open(SAVED).score([Sentence(["Oslo"], ["b-loc"])]) == 0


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


def test_rules_are_grounded_over_a_runs_history():
    run = imitate(train(), method="leaqi")
    store = run.store
    assert len(list(store.rows("State"))) == run.steps == run.words
    assert len(list(store.rows("Asked"))) == len(list(store.rows("Answer"))) == run.queries
    chances = dict(store.rows("Disagreement"))
    assert all(chances[step] < 0.5 for name in ("Taste", "Trusted") for step, _ in store.rows(name))
    model = Model("""
        1: Taste(T) & State(T, W, P) & Heuristic(W, A) & Answer(W, B) & (A != B) -> Missed(B) ^2
        1: !Missed(B) ^2
    """)
    store.target("Missed", [(label,) for label in LABELS])
    missed = model.infer(store)["Missed"]
    pairs = [pair for each in train() for pair in zip(each.tags, each.heuristic, strict=True)]
    words = {step: int(word) for step, word, _, _ in store.rows("State")}
    tasted = [pairs[words[step]] for step, _ in store.rows("Taste")]
    assert len(tasted) == run.tastes > 0
    for label in LABELS:
        count = sum(tag == label != guess for tag, guess in tasted)
        assert missed[label] == pytest.approx(count / (count + 1), abs=0.01)


@pytest.mark.parametrize("heuristic", [None, PLACES, Dictionary({"Oslo": "B-LOC"}), rules()])
def test_a_tagger_is_saved_with_its_heuristic(tmp_path, heuristic):
    tagger = imitate(train(), heuristic=heuristic, budget=60).tagger
    tagger.save(tmp_path / "tagger")
    assert Tagger.open(tmp_path / "tagger").tag(held_out()) == tagger.tag(held_out())


def test_text_without_the_heuristic_column_is_tagged_with_a_warning():
    with pytest.warns(PSLWarning, match="heuristic column"):
        tagged = imitate(train()).tagger.tag_text("Flights to Oslo resume.\n\n")
    assert [tag for _, tag in tagged[0]] == ["O", "O", "B-LOC", "O", "O"]


def capitals(words):
    return [[word[0].isupper(), 1] for word in words]


def test_a_users_features_and_vectors(tmp_path):
    own = {"features": lambda words: [[word] for word in words], "vectors": capitals}
    tagger = imitate(train(), method="dagger", **own).tagger
    assert tagger.tag([["in", "Xanadu"], ["in", "xanadu"], []]) == [["O", "B-LOC"], ["O", "O"], []]
    tagger.save(tmp_path / "tagger")
    assert Tagger.open(tmp_path / "tagger", **own).tag(held_out()) == tagger.tag(held_out())
    with pytest.raises(OptionError, match=r"vectors=\.\.\."):
        Tagger.open(tmp_path / "tagger", features=own["features"])
    narrow = own | {"vectors": lambda words: np.ones((len(words), 1))}
    with pytest.raises(DataError, match="trained on 2"):
        Tagger.open(tmp_path / "tagger", **narrow).tag(held_out())


def test_format_1_opens():
    (tagged,) = Tagger.open(SAVED).tag_text("We met the head of Cedar Bank in Málaga on 3 May.")
    assert " ".join(tag for _, tag in tagged) == "O O O O O B-ORG I-ORG O B-LOC O B-DATE I-DATE O"


def test_a_newer_tagger_is_refused_whatever_its_header_holds(tmp_path):
    header = json.dumps({"format": "psllite tagger", "version": 3}).encode()
    np.savez(tmp_path / "tagger.npz", header=np.frombuffer(header, np.uint8))
    with pytest.raises(DataError, match="newer release"):
        Tagger.open(tmp_path / "tagger.npz")


@pytest.mark.parametrize("cut", [0, 10, 3000, -1])
def test_a_damaged_tagger_is_refused(tmp_path, cut):
    (tmp_path / "tagger").write_bytes(SAVED.read_bytes()[:cut])
    with pytest.raises(DataError, match="damaged"):
        Tagger.open(tmp_path / "tagger")
