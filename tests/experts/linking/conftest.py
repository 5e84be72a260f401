import pytest

from psllite._util.bundled import bundled
from psllite.experts.linking import read_corpus


@pytest.fixture(scope="session")
def corpus_path():
    return bundled("models") / "linking" / "synthetic.jsonl"


@pytest.fixture(scope="session")
def corpus(corpus_path):
    return read_corpus(corpus_path)
