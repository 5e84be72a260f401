import json
import shutil

import pytest
from click.testing import CliRunner

from psllite.cli import main
from psllite.embeddings import Embedder
from psllite.errors import OptionError, PSLWarning
from psllite.imitation import Sentence, Tagger, imitate
from psllite.imitation.tagger import vectors
from tests.onnx_models import OF_PIECE, write_model

TRAIN = [Sentence(["we", "to", "fly"], ["O", "O", "O"]), Sentence(["to", "Oslo"], ["O", "B-LOC"])]


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors.cache, "folders", lambda create: iter([tmp_path / "cache"]))
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "model")
    return "model"


def test_vectors_alone_tell_a_word_that_was_never_seen(model):
    """To the model, ÓSLO is Oslo."""
    blind = {"features": lambda words: [[]] * len(words), "method": "dagger"}
    tagger = imitate(TRAIN * 30, vectors=model, **blind).tagger
    assert tagger.tag([["to", "ÓSLO"], ["to", "fly"], []]) == [["O", "B-LOC"], ["O", "O"], []]


def test_each_sentence_is_embedded_once_for_each_model(model, tmp_path, monkeypatch):
    seen, embed, reports = [], Embedder.embed_words, []
    monkeypatch.setattr(Embedder, "embed_words", lambda self, w: seen.append(w) or embed(self, w))
    first = vectors.ModelVectors(model).of([("we", "fly")] * 2, lambda *each: reports.append(each))
    again = vectors.ModelVectors(model).of([("to",), ("we", "fly")])
    assert seen == [("we", "fly"), ("to",)]
    assert (again[1:] == first[:2]).all()
    assert reports == [("computing word vectors", 0, 1)]
    write_model(tmp_path / "model", of_piece=-OF_PIECE)
    assert (vectors.ModelVectors(model).of([("to",)]) == -again[0]).all()


def test_a_damaged_cache_costs_only_time(model, tmp_path):
    expected = vectors.ModelVectors(model).of([("to",)])
    next((tmp_path / "cache").rglob("*.sqlite")).write_text("damaged" * 99)
    with pytest.warns(PSLWarning, match="cannot keep word vectors") as caught:
        assert (vectors.ModelVectors(model).of([("to",)]) == expected).all()
    assert len(caught) == 1


def test_a_saved_tagger_remembers_its_model(model, tmp_path, monkeypatch):
    def psllite(line):
        return CliRunner().invoke(main, line.split())

    (tmp_path / "train.tsv").write_text("we\tO\nfly\tO\nto\tO\nOslo\tB-LOC\n\n" * 20)
    assert psllite("imitate train.tsv --vectors model --output tagger").exit_code == 0
    monkeypatch.chdir(tmp_path / "cache")
    line = "tag ../tagger ../train.tsv --json"
    expected = {"words": ["we", "fly", "to", "Oslo"], "tags": ["O", "O", "O", "B-LOC"]}
    assert json.loads(psllite(line).stdout) == {"sentences": [expected] * 20, "warnings": []}
    shutil.move(tmp_path / "model", "moved")
    assert "if it has moved" in psllite(line).stderr
    assert json.loads(psllite(f"{line} --vectors moved").stdout)["sentences"][0] == expected
    write_model(tmp_path / "model", of_piece=-OF_PIECE)
    with pytest.raises(OptionError, match="is not the model that"):
        Tagger.open("../tagger")
