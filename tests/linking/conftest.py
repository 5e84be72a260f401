import pytest

from psllite.experts.linking import read_corpus
from psllite.files.bundled import bundled


@pytest.fixture(scope="session")
def corpus_path():
    return bundled("models") / "linking" / "synthetic.jsonl"


@pytest.fixture(scope="session")
def corpus(corpus_path):
    return read_corpus(corpus_path)
