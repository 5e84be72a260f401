"""Train a tagger from few labels: DAgger, Active DAgger, LeaQI and margin sampling."""

from psllite.imitation.experts import Question, Reply
from psllite.imitation.heuristics import Dictionary, Gazetteer
from psllite.imitation.model_heuristic import ModelHeuristic
from psllite.imitation.reading import read_sentences
from psllite.imitation.run import Run, imitate
from psllite.imitation.scoring import accuracy, span_f1
from psllite.imitation.sentences import Sentence
from psllite.imitation.tagger import Tagger
from psllite.imitation.terminal import ask_at_terminal

__all__ = [
    "Dictionary",
    "Gazetteer",
    "ModelHeuristic",
    "Question",
    "Reply",
    "Run",
    "Sentence",
    "Tagger",
    "accuracy",
    "ask_at_terminal",
    "imitate",
    "read_sentences",
    "span_f1",
]
