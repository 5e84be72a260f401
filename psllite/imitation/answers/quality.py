"""How good the tagger is, from the answers alone.

The words that were asked about are the hardest, so a score on them would be far too low. Instead,
cross-validation on the answers calibrates the tagger's probabilities. Tags drawn from those stand
in for the truth where there is no answer.
"""

from dataclasses import dataclass

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite.errors import DataError
from psllite.imitation.loop import Loop
from psllite.imitation.tagger.decoding import best_actions
from psllite.imitation.tagger.features import Inputs, numbered
from psllite.imitation.tagger.training import train_afresh
from psllite.imitation.text.schemes import OUTSIDE, readable_scheme
from psllite.imitation.text.scoring import METRICS, metric_for

_FOLDS = 5
_LEAST_CHANCE = 1e-12
_LEAST_LABELS = 100
_UNSCALED = np.array([[1.0, 0.0, 1.0]] * 2)
_RECENT = 100  # questions
_SAMPLE = 20_000  # words
# In points, for what neither set of probabilities knows. Chosen on held-out training data.
_MARGIN = 6.0


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A score from 0 to 100, its likely range, and what the last hundred questions added to it."""

    metric: str
    score: float
    low: float
    high: float
    gain: float | None


class CrossValidation:
    """For each fifth of the sentences, a policy that has seen only the answers in the others."""

    def __init__(self, loop: Loop, entries: int | None = None) -> None:
        """``entries`` keeps to that many of the first answers."""
        self._setting = setting = loop.setting
        corpus, log = setting.corpus, setting.log
        generator = np.random.default_rng(setting.seed)
        self._fold = generator.permutation(len(corpus.sentences))[corpus.sentence_of] % _FOLDS
        states, labels = loop.teach()
        usable = np.ones(len(corpus), np.bool_)
        if entries is not None:
            later = range(entries, len(log.entries))
            usable[[word for number in later for word in log.tags_of(log.entries[number])]] = False
            usable[list(log.edges(later))] = False
        self._policies, spellings = [], numbered(corpus.words)[1]
        for fold in range(_FOLDS):
            policy, others = setting.new_policy(), usable & (self._fold != fold)
            # The loop's tags for words spelt like the hidden answers would give those away.
            hidden = spellings[(log.actions >= 0) & ~others]
            others &= (log.actions >= 0) | ~np.isin(spellings, hidden)
            train_afresh(policy, setting.inputs, states, labels, generator, others)
            self._policies.append(policy.frozen(setting.penalties))
        self._transitions = setting.scheme().transitions(setting.labels)
        self._answered = answered = np.flatnonzero(log.actions >= 0)
        self._previous, self._actions = states.previous[answered], log.actions[answered]
        self._chances = self.probabilities(setting.inputs, answered, self._previous)

    def probabilities(self, inputs: Inputs, positions: Indices, previous: Indices) -> Floats:
        chances = np.empty((len(positions), len(self._setting.labels)))
        for fold, policy in enumerate(self._policies):
            if len(rows := np.flatnonzero(self._fold[positions] == fold)):
                chances[rows] = policy.probabilities(inputs, positions[rows], previous[rows])
        return chances

    def chances_of_answers(self) -> dict[int, float]:
        """By position, the probability of the expert's action."""
        given = self._chances[range(len(self._actions)), self._actions]
        return dict(zip(self._answered.tolist(), given, strict=True))

    def best(self, sentences: Indices) -> Indices:
        firsts = self._firsts(sentences)
        return best_actions(self, self._setting.inputs, self._transitions, firsts=firsts)

    def calibration(self) -> Floats:
        """The scaling under which the answers are likeliest, with a weak pull towards none."""
        from scipy.optimize import minimize

        rows = np.arange(len(self._actions))[:: len(self._actions) // _SAMPLE + 1]

        def loss(flat: Floats) -> float:
            logs = self._scaled(self._chances[rows], self._previous[rows], flat.reshape(2, 3))
            pull = np.sum((flat - _UNSCALED.ravel()) ** 2) / 2
            return float(pull - logs[np.arange(len(rows)), self._actions[rows]].sum())

        return np.asarray(minimize(loss, _UNSCALED.ravel(), tol=0.01).x.reshape(2, 3))

    def drawn(self, sentences: Indices, scaling: Floats, generator: np.random.Generator) -> Indices:
        """Actions for these sentences: the expert's, and where there is none, a random draw."""
        setting, positions = self._setting, self._firsts(sentences)
        drawn, allowed = np.zeros(len(setting.corpus), np.int64), setting.log.allowed()
        previous = np.full(len(positions), len(setting.labels))
        while len(positions):
            chances = self.probabilities(setting.inputs, positions, previous)
            logs = self._scaled(chances, previous, scaling)
            logs += 1e3 * self._transitions[previous, :-1] + 1e4 * allowed[positions]
            drawn[positions] = (logs + generator.gumbel(size=logs.shape)).argmax(axis=1)
            positions = positions[setting.corpus.following[positions] > 0] + 1
            previous = drawn[positions - 1]
        return drawn

    def _firsts(self, sentences: Indices) -> Indices:
        starts = self._setting.corpus.starts
        return starts[sentences][starts[sentences] < starts[sentences + 1]]

    def _scaled(self, chances: Floats, previous: Indices, scaling: Floats) -> Floats:
        """Platt's scaling, as log-probabilities: of the odds on ``O``, and among the other tags.

        ``scaling`` has a row for states outside a span, and one for those after a word in a span.
        """
        from scipy.special import log_expit, log_softmax, logsumexp

        labels, logs = self._setting.labels, np.log(chances + _LEAST_CHANCE)
        if OUTSIDE not in labels:
            return np.asarray(log_softmax(scaling[0, 2] * logs, axis=1))
        outside = labels.index(OUTSIDE)
        is_inside = (previous != outside) & (previous < len(labels))
        factor, shift, among = scaling[is_inside.astype(int)].T
        others = np.delete(logs, outside, axis=1)
        odds = factor * (logs[:, outside] - logsumexp(others, axis=1)) + shift
        others = log_softmax(among[:, None] * others, axis=1) + log_expit(-odds)[:, None]
        return np.insert(others, outside, log_expit(odds), axis=1)


def estimate(loop: Loop) -> Estimate | None:
    setting, log, corpus = loop.setting, loop.setting.log, loop.setting.corpus
    metric = metric_for(setting.labels)
    try:
        readable_scheme(setting.labels)
    except DataError:
        metric = "accuracy"
    answered = np.unique(corpus.sentence_of[log.actions >= 0])
    if log.labelled < _LEAST_LABELS or len(answered) < _FOLDS:
        return None
    generator = np.random.default_rng(setting.seed)
    order = generator.permutation(len(corpus.sentences))
    sizes = np.cumsum(np.diff(corpus.starts)[order])
    sample = np.sort(order[: np.searchsorted(sizes, _SAMPLE) + 1])
    names = np.array(setting.labels, object)

    def tags(actions: Indices) -> list[list[str]]:
        return [names[actions[corpus.starts[n] : corpus.starts[n + 1]]].tolist() for n in sample]

    folds = CrossValidation(loop)
    # As they are, the probabilities flatter the tagger. Calibrated on hard words, they are too
    # doubtful of easy ones. The truth is mostly between the two.
    calibrations = [_UNSCALED, folds.calibration()]
    truths = [tags(folds.drawn(sample, each, generator)) for each in calibrations]

    def scores(folds: CrossValidation) -> list[float]:
        found = tags(folds.best(sample))
        return [METRICS[metric](truth, found) for truth in truths]

    now, gain = scores(folds), None
    asked = [number for number, answer in enumerate(log.entries) if answer.source == "asked"]
    if len(asked) >= _RECENT:
        gain = float(np.mean(now) - np.mean(scores(CrossValidation(loop, asked[-_RECENT]))))
    low, high = max(0.0, min(now) - _MARGIN), min(100.0, max(now) + _MARGIN)
    return Estimate(metric=metric, score=float(np.mean(now)), low=low, high=high, gain=gain)
