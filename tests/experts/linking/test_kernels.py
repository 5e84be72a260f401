import sys

import numpy as np
import pytest

from psllite.errors import MissingExtraError, OptionError
from psllite.experts.kernels import encode, extract, similarities
from psllite.experts.linking import Document
from psllite.experts.linking.kernels import kernel_names, make_kernels, minhash, setting
from psllite.experts.linking.process import Spotted


def alike(name, first, second, embeddings=None):
    """κ of two texts, each also taken whole as a mention."""
    (kernel,) = make_kernels([name], embeddings)
    subjects = [(Document("d", text), (0, len(text))) for text in (first, second)]
    used = 1 + (kernel.on == "candidate")
    encoded = encode(kernel, [extract(kernel, *subject[:used]) for subject in subjects])
    return similarities(kernel, encoded[:1], encoded[1:]).item()


@pytest.mark.parametrize(
    ("name", "first", "second", "expected"),
    [
        ("length", "x" * 80, "y" * 100, 0.8),
        ("length", "x" * 60, "y" * 100, 0),
        ("tags", "#a @b #c", "#a #b #c @d", 0.75),
        ("tags", "plain", "also plain", 1),
        ("tags", "plain", "#tag", 0),
        ("shape", "Bank of England", "New York", 1),
        ("shape", "NASA", "Nasa", 0),
        ("text", "NASA", "Nasa", 1),
        ("minhash", "Barack Obama", "European Union", 0),
        ("pos", "London", "Barack Obama", 1),
        ("pos", "London", "quickly", 0),
        ("pos-profile", "The dog ate the food.", "A man wrote a book.", 1),
        ("pos-profile", "The dog ate the food.", "London Paris", 0),
    ],
)
def test_similarities(name, first, second, expected):
    assert alike(name, first, second) == pytest.approx(expected)


def test_minhash_estimates_the_jaccard_similarity():
    generator, errors = np.random.default_rng(0), []
    for _ in range(200):
        text = "".join(generator.choice(list("abcdefghijklmnop"), 30))
        other = text[: generator.integers(5, 30)]
        a, b = ({f" {one} "[at : at + 3] for at in range(len(one))} for one in (text, other))
        estimate = np.mean(minhash(text) == minhash(other))
        errors.append(estimate - len(a & b) / len(a | b))
    assert abs(np.mean(errors)) < 0.02
    assert np.std(errors) < 0.11


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("it linge[red]", "in a word"),
        ("go #[Astros]", "in a tag"),
        ("in New [York] today", "beside a capital"),
        ("So. [Rain] fell", "opens a sentence"),
        ("in [York] today", "alone"),
    ],
)
def test_setting(text, expected):
    span = text.index("["), text.index("]") - 1
    assert setting(text.replace("[", "").replace("]", ""), span) == expected


def test_embeddings_put_related_mentions_together():
    hub = pytest.importorskip("huggingface_hub")
    model = "Xenova/all-MiniLM-L6-v2"
    if not isinstance(hub.try_to_load_from_cache(model, "onnx/model.onnx"), str):
        pytest.skip(f"{model} has not been downloaded")
    assert alike("embedding", "football", "soccer", model) > 0.6
    assert alike("embedding", "football", "Federal Reserve", model) == 0


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(OptionError, match=r"tokenizer\.json"):
        make_kernels(["embedding"], str(tmp_path))


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "textblob.en", None)
    with pytest.raises(MissingExtraError, match=r"\[pos\]"):
        make_kernels(["pos"], None)


def test_kernels_are_checked():
    with pytest.raises(OptionError, match="did you mean minhash"):
        kernel_names(["minhsh"], False, None)
    with pytest.raises(OptionError, match="needs a model"):
        kernel_names(["embedding"], False, None)


@pytest.mark.parametrize("count", [1, 2, 5, 30])
def test_nesting_is_that_of_comparing_every_pair(count):
    draws = np.random.default_rng(count).integers([0, 1], [20, 6], (count, 2)).tolist()
    spans = tuple(sorted({(start, start + length) for start, length in draws}))
    nesting = Spotted(Document("a", "x" * 30), spans).nesting
    for span in spans:
        others = set(spans) - {span}
        inner = any(start <= span[0] and span[1] <= end for start, end in others)
        outer = any(span[0] <= start and end <= span[1] for start, end in others)
        assert nesting[span] == ("neither", "inner", "outer", "both")[inner + 2 * outer]
