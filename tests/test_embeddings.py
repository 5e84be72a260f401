import huggingface_hub
import numpy as np
import pytest

from psllite.embeddings import Embedder, load_embedder
from psllite.errors import OptionError
from tests.onnx_models import OF_PIECE, OF_POSITION, write_model


def unit(vector):
    return vector / np.linalg.norm(vector)


def test_a_words_vector_is_the_mean_of_its_pieces_at_unit_length(tmp_path):
    found = Embedder(write_model(tmp_path)).embed_words(["To", "\u200b", "Bergen"])
    expected = [unit(OF_PIECE[7]), np.zeros(8), unit(OF_PIECE[5] + OF_PIECE[6])]
    assert found == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize(("config", "first"), [(None, 0), ({"model_type": "roberta"}, 2)])
def test_a_model_that_wants_positions_gets_them(tmp_path, config, first):
    embedder = Embedder(write_model(tmp_path, positions=True, config=config))
    vectors = OF_PIECE[[1, 7, 4, 2]] + OF_POSITION[first : first + 4]
    assert embedder.embed("to Oslo") == pytest.approx(unit(vectors.sum(axis=0)), abs=1e-6)
    assert embedder.embed_words(["to", "Oslo"])[1] == pytest.approx(unit(vectors[2]), abs=1e-6)


@pytest.mark.parametrize("length", [13, 14, 15, 24, 25, 100])
def test_a_long_sentence_goes_through_in_windows_with_context(tmp_path, length):
    config = {"max_position_embeddings": 16}
    embedder = Embedder(write_model(tmp_path, positions=True, config=config))
    words = (["we", "fly", "to"] * length)[:length]
    for index, vector in enumerate(embedder.embed_words(words)):
        options = OF_PIECE[[8, 9, 7][index % 3]] + OF_POSITION
        (position,) = np.flatnonzero([np.allclose(unit(one), vector, atol=1e-6) for one in options])
        assert position - 1 >= min(2, index)
        assert 14 - position >= min(2, length - 1 - index)


@pytest.mark.parametrize("side_file", ["model.onnx_data", "weights.bin"])
def test_weights_in_a_side_file_are_downloaded_too(tmp_path, monkeypatch, side_file):
    write_model(tmp_path / "hub", side_file=side_file)

    def download(model, name, local_files_only):
        """As the hub's cache keeps a file: a link to a blob with another name."""
        link, blob = tmp_path / "snapshot" / name, tmp_path / "blobs" / name.encode().hex()
        if not (link.exists() or local_files_only):
            for path in (link, blob):
                path.parent.mkdir(parents=True, exist_ok=True)
            blob.write_bytes((tmp_path / "hub" / name).read_bytes())
            link.symlink_to(blob)
        return link.stat() and str(link)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    vector = Embedder("someone/tiny").embed_words(["Oslo"])[0]
    assert vector == pytest.approx(unit(OF_PIECE[4]), abs=1e-6)


def test_the_fingerprint_covers_a_side_file_and_a_missing_one_is_named(tmp_path):
    first = write_model(tmp_path / "first", side_file="data")
    second = write_model(tmp_path / "second", side_file="data", of_piece=-OF_PIECE)
    assert Embedder(first).fingerprint != Embedder(second).fingerprint
    (tmp_path / "first" / "onnx" / "data").unlink()
    with pytest.raises(OptionError, match="cannot get onnx/data"):
        Embedder(first)


@pytest.mark.parametrize("name", ["tokenizer.json", "onnx/model.onnx", "config.json"])
@pytest.mark.parametrize("content", ["", "[damaged"])
def test_a_damaged_model_is_refused(tmp_path, name, content):
    model = write_model(tmp_path, positions=True)
    (tmp_path / name).write_text(content)
    with pytest.raises(OptionError, match="cannot load the embedding model"):
        load_embedder(model)
