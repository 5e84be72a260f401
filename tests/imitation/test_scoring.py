import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import accuracy_score, f1_score

from psllite.errors import DataError
from psllite.imitation import accuracy, span_f1


def tagged(prefixes):
    tag = st.sampled_from(["O", *(f"{p}-{kind}" for p in prefixes for kind in ("PER", "LOC"))])
    return st.lists(st.lists(st.tuples(tag, tag), min_size=1, max_size=9), min_size=1, max_size=5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("prefixes", ["I", "BI", "BIES"])
@given(data=st.data())
def test_scores_agree_with_seqeval(prefixes, data):
    sentences = data.draw(tagged(prefixes))
    gold, predicted = ([[pair[side] for pair in pairs] for pairs in sentences] for side in (0, 1))
    assert span_f1(gold, predicted) == pytest.approx(100 * f1_score(gold, predicted))
    assert accuracy(gold, predicted) == pytest.approx(100 * accuracy_score(gold, predicted))


def test_tags_without_a_prefix_form_runs():
    assert span_f1([["PER", "PER", "O", "LOC"]], [["PER", "O", "O", "LOC"]]) == 50


def test_misaligned_tags_are_refused():
    with pytest.raises(DataError, match="sentence 1 has 2 gold tags, but 1"):
        span_f1([["O", "O"]], [["O"]])
    with pytest.raises(DataError, match="flat list"):
        accuracy(["O"], ["O"])
    with pytest.raises(DataError, match="as text"):
        accuracy([["O"]], [[0]])
