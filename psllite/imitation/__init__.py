"""Train a tagger from few labels: DAgger, Active DAgger, LeaQI and margin sampling."""

from psllite.asking import Reply, ask_at_terminal
from psllite.imitation.answers import terminal  # noqa: F401 (it teaches ask_at_terminal about words)
from psllite.imitation.answers.questions import Question
from psllite.imitation.heuristics.lists import Column, Dictionary, Gazetteer
from psllite.imitation.rules import ModelHeuristic
from psllite.imitation.run import Run, imitate
from psllite.imitation.tagger.tagger import Tagger
from psllite.imitation.text.reading import read_sentences
from psllite.imitation.text.schemes import Span
from psllite.imitation.text.scoring import accuracy, span_f1
from psllite.imitation.text.sentences import Sentence

__all__ = [
    "Column",
    "Dictionary",
    "Gazetteer",
    "ModelHeuristic",
    "Question",
    "Reply",
    "Run",
    "Sentence",
    "Span",
    "Tagger",
    "accuracy",
    "ask_at_terminal",
    "imitate",
    "read_sentences",
    "span_f1",
]
