from functools import cache
from pathlib import Path

from psllite._util.bundled import bundled
from psllite.imitation import Gazetteer, ModelHeuristic, read_sentences

FOLDER = bundled("models") / "tagging"
FORMATS = Path(__file__).parents[1] / "formats"
LABELS = ["O", "B-DATE", "B-LOC", "B-ORG", "I-DATE", "I-LOC", "I-ORG"]
PLACES = Gazetteer({"LOC": FOLDER / "places.txt"})


def rules():
    return ModelHeuristic(FOLDER / "heuristic.psl", LABELS, base=PLACES)


@cache
def train():
    return read_sentences(FOLDER / "train.tsv")


@cache
def held_out():
    return read_sentences(FOLDER / "test.tsv")


def gold(question):
    return train()[question.sentence].tags[question.index]


class Recorder:
    """An expert who gives the gold tag, except for the replies scripted by turn."""

    def __init__(self, script=None):
        self.script, self.questions = script or {}, []

    def __call__(self, question):
        self.questions.append(question)
        return self.script.get(len(self.questions), gold(question))

    @property
    def places(self):
        return [(question.sentence, question.index) for question in self.questions]
