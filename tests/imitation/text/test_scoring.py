from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval import scheme as seqeval
from seqeval.metrics import accuracy_score, f1_score

from psllite.errors import DataError
from psllite.imitation import Span, accuracy, span_f1
from psllite.imitation.text.schemes import Scheme


def tagged(prefixes):
    tag = st.sampled_from(["O", *(f"{p}-{kind}" for p in prefixes for kind in ("PER", "LOC"))])
    return st.lists(st.lists(st.tuples(tag, tag), min_size=1, max_size=9), min_size=1, max_size=5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("prefixes", ["I", "BI", "IE", "BIES"])
@given(data=st.data())
def test_scores_agree_with_seqeval(prefixes, data):
    sentences = data.draw(tagged(prefixes))
    gold, predicted = ([[pair[side] for pair in pairs] for pairs in sentences] for side in (0, 1))
    assert span_f1(gold, predicted) == pytest.approx(100 * f1_score(gold, predicted))
    assert accuracy(gold, predicted) == pytest.approx(100 * accuracy_score(gold, predicted))


@pytest.mark.filterwarnings("ignore")
@given(sentences=tagged("BILU"))
def test_bilou_agrees_with_seqeval_even_where_it_is_broken(sentences):
    gold, predicted = (
        [["U-X"], *([p[side] for p in each] for each in sentences)] for side in (0, 1)
    )
    expected = f1_score(gold, predicted, mode="strict", scheme=seqeval.BILOU)
    assert span_f1(gold, predicted) == pytest.approx(100 * expected)


@st.composite
def spans(draw):
    found, start = [], 0
    while start < 9:
        stop = min(9, start + draw(st.integers(1, 4)))
        found.append(Span(start, stop, draw(st.sampled_from(["O", "PER", "PER", "A-B"]))))
        start = stop
    return [span for span in found if span.type != "O"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [False, True])
@pytest.mark.parametrize(
    "name", ["IOB1", "IOB2", "IOE1", "IOE2", "IOBES", "BILOU", "BMES", "BMEWO"]
)
@settings(max_examples=15)
@given(true=spans(), found=spans())
def test_every_scheme_is_written_and_read_as_seqeval_reads_it(name, suffix, true, found):
    scheme = Scheme(name, suffix=suffix)
    gold, predicted = scheme.write(true, 9), scheme.write(found, 9)
    expected = 2 * len(set(true) & set(found)) / max(1, len(true) + len(found))
    assert span_f1([gold], [predicted]) == pytest.approx(100 * expected)
    assert all(scheme.follows(*pair) for pair in pairwise(["O", *gold, "O"]))
    if hasattr(seqeval, name):
        # Its strict mode is known to lose spans under IOE1, and its default does not know BILOU.
        mode = {} if name == "IOE1" else {"mode": "strict", "scheme": getattr(seqeval, name)}
        assert f1_score([gold], [predicted], suffix=suffix, **mode) == pytest.approx(expected)


@pytest.mark.parametrize(
    "tags",
    [
        "PER PER O LOC",
        "person-actor person-actor O person-athlete",
        "GENE-A GENE-A O GENE-B",
        "E-MAIL E-MAIL O NAME",
        "b_per i_per O b_loc",
        "B:PER I:PER O B:LOC",
        "B-PER I-PER O MISC",
        "B I O B",
    ],
)
def test_other_spellings(tags):
    first, _, *rest = gold = tags.split()
    assert span_f1([gold], [[first, "O", *rest]]) == 50


@pytest.mark.parametrize(
    "tags",
    [
        "B-PER X-PER",
        "B-PER PER-I",
        "B-PER L-PER S-LOC",
        "F-PER C-PER",
        "BEGIN-PER INSIDE-PER",
        "PER_start PER_cont",
        "BPER IPER",
        "B-PER I-PER 0",
        "b-per i-per o",
    ],
)
def test_a_scheme_that_cannot_be_read_is_refused(tags):
    with pytest.raises(DataError, match="cannot tell how tags such as"):
        span_f1([tags.split()], [tags.split()])


def test_misaligned_tags_are_refused():
    with pytest.raises(DataError, match="sentence 1 has 2 gold tags, but 1"):
        span_f1([["O", "O"]], [["O"]])
    with pytest.raises(DataError, match="flat list"):
        accuracy(["O"], ["O"])
    with pytest.raises(DataError, match="as text"):
        accuracy([["O"]], [[0]])
