from itertools import pairwise, product

import numpy as np
import pytest

from psllite.imitation import Sentence, Tagger, imitate
from psllite.imitation.tagger import decoding
from psllite.imitation.tagger.decoding import best_actions
from psllite.imitation.tagger.features import featurise
from psllite.imitation.text.schemes import Scheme
from psllite.imitation.text.sentences import Corpus
from tests.imitation.samples import FORMATS, held_out, train

BIO = Scheme("IOB2")
# What may follow what, written out apart from the code, by letters and whether the types match.
VALID = {
    "IOB2": lambda a, b, same: b != "I" or same,
    "IOB1": lambda a, b, same: b != "B" or same,
    "IOE2": lambda a, b, same: a != "I" or same,
    "IOBES": lambda a, b, same: (a in "BI") == (b in "IE") and (same or a not in "BI"),
    "BILOU": lambda a, b, same: (a in "BI") == (b in "IL") and (same or a not in "BI"),
}


def broken_steps(name, tagged):
    steps = {step for tags in tagged for step in pairwise(["O", *tags, "O"])}
    return {(a, b) for a, b in steps if not VALID[name](a[0], b[0], a[2:] == b[2:] != "")}


@pytest.mark.parametrize("name", VALID)
def test_a_tagger_writes_the_scheme_that_it_was_trained_on(name, tmp_path):
    def rewritten(sentences):
        write = Scheme(name).write
        return [Sentence(s.words, write(BIO.read(s.tags), len(s.words))) for s in sentences]

    imitate(rewritten(train()), budget=100).tagger.save(tmp_path / "tagger")
    tagger = Tagger.open(tmp_path / "tagger")
    assert tagger.score(rewritten(held_out())) > 50
    assert broken_steps(name, tagger.tag([each.words[::-1] for each in held_out()])) == set()


def test_a_tagger_of_format_1_writes_valid_tags_too():
    jumbled = [Sentence(s.words[::-1], None, ["I-ORG"] * len(s.words)) for s in held_out()]
    assert broken_steps("IOB2", Tagger.open(FORMATS / "tagger-1.npz").tag(jumbled)) == set()


def test_an_experts_iob1_is_not_mistaken_for_bio():
    tags = {"in": "O", "New": "I-LOC", "York": "I-LOC"}
    labels, sentences = ["O", "B-LOC", "I-LOC"], [list(tags)] * 5
    run = imitate(sentences, method="dagger", labels=labels, expert=lambda one: tags[one.word])
    assert run.tagger.tag(sentences[:1]) == [list(tags.values())]


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_agrees_with_trying_every_sequence(seed):
    generator, labels = np.random.default_rng(seed), ("O", "B-X", "I-X", "L-X", "U-X")
    corpus = Corpus([["a"] * length for length in (4, 1, 0, 3)])
    table = generator.dirichlet([3] * 5, (8, 6))
    allowed = np.ones((8, 5), bool)
    allowed[2] = np.arange(5) == seed

    class Policy:
        def probabilities(self, inputs, positions, previous):
            return table[positions, previous]

    def chance(start, actions):
        steps = enumerate(pairwise([5, *actions]), start)
        valid = not broken_steps("BILOU", [[labels[action] for action in actions]])
        return valid * np.prod([table[at, a, b] * allowed[at, b] for at, (a, b) in steps])

    expected = []
    for start, length in ((0, 4), (4, 1), (5, 3)):
        expected += max(product(range(5), repeat=length), key=lambda each: chance(start, each))
    transitions = Scheme("BILOU").transitions(labels)
    assert best_actions(Policy(), featurise(corpus), transitions, allowed).tolist() == expected


def test_many_labels_are_decoded_in_parts_with_a_narrow_beam(monkeypatch):
    monkeypatch.setattr(decoding, "_CELLS", 2000)
    sentences = [Sentence([f"w{n}", "of"], [f"B-T{n}", f"I-T{n}"]) for n in range(15)]
    tagger = imitate(sentences, method="dagger", passes=9).tagger
    assert tagger.tag(sentences) == [list(each.tags) for each in sentences]
