"""PSL rules about ``Tag(Word, Label)``: as a heuristic, and as constraints on a tagger's tags."""

import os
from collections.abc import Iterable, Sequence

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite._util.checks import check_callable, checked_keywords
from psllite._util.diagnostics import collect, warn
from psllite._util.spelling import did_you_mean
from psllite.errors import DataError, OptionError, RuleError
from psllite.imitation.heuristics.lists import Heuristic, heuristic_tags
from psllite.imitation.relations import (
    OWNER,
    RUN_RELATIONS,
    WORD_RELATIONS,
    clear_relations,
    observe,
    observe_words,
    snapshot,
    tag_rows,
)
from psllite.imitation.text.schemes import OUTSIDE, Scheme, Tags, label_set
from psllite.imitation.text.sentences import Corpus
from psllite.language import Constant
from psllite.model import Model
from psllite.store import Store

_TAG, _HEURISTIC, _NAME = "Tag", "Heuristic", "Name"
_THRESHOLD = 0.5
_EXPECTED = ("undetermined", "infeasible")


_HIGHEST_COST = 50.0
# What the tagger itself asks for: one label a word, a cheap one, and a valid sequence.
_TAGGER = """
    Tag(W, +L) = 1 .
    1.0 * TaggerCost(W, L): !Tag(W, L)
    TaggerStep(A, B) & TaggerBars(L, M) & Tag(A, L) -> !Tag(B, M) .
    TaggerBarred(W, L) -> !Tag(W, L) .
"""


def _as_model(rules: Model | str | os.PathLike[str]) -> Model:
    if not isinstance(rules, Model | str | os.PathLike):
        raise OptionError(f"expected a psllite.Model or a .psl file, not {rules!r:.80}")
    return rules if isinstance(rules, Model) else Model.from_file(rules)


def _check_rules(model: Model, labels: Sequence[str], relations: Iterable[str]) -> None:
    """Refuse rules about tags that no sentences could make right."""
    atoms = [atom for rule in model.rules for atom in rule.atoms()]
    tags = [atom for atom in atoms if atom.key == _TAG.upper()]
    if not tags or len(tags[0].arguments) != 2:
        raise OptionError(f"the rules must infer {_TAG}(Word, Label)")
    for atom in tags:
        label = atom.arguments[1]
        if isinstance(label, Constant) and label.text not in labels:
            raise RuleError(
                f"{label.text!r} is not among the labels ({', '.join(labels)})"
                + did_you_mean(label.text, labels),
                label.location,
            )
    known = list(dict.fromkeys([_TAG, *relations, *model.functions]))
    for atom in atoms:
        if atom.key not in map(str.upper, known):
            raise RuleError(
                f"unknown predicate {atom.predicate} (the rules see {', '.join(known)})"
                + did_you_mean(atom.predicate, known),
                atom.location,
            )


def _word_store(model: Model, facts: Store | None, corpus: Corpus, labels: Sequence[str]) -> Store:
    """The facts, the word relations that the rules read, and a target for each word and label."""
    store = Store() if facts is None else facts.copy()
    if _TAG in store:
        raise OptionError(f"the rules' store must not list {_TAG}, which is inferred")
    if OWNER in store.metadata:
        clear_relations(store, WORD_RELATIONS)
    observe_words(store, corpus, {atom.key for rule in model.rules for atom in rule.atoms()})
    store.declare(_TAG, 2)
    store.target(_TAG, [(word, tag) for word in range(len(corpus)) for tag in labels])
    return store


class ModelHeuristic:
    """Gives each word the label with the highest inferred ``Tag(W, Label)``, if that is over 0.5.

    Other words get ``O`` if it is a label, and otherwise no tag. The rules see the relations that
    describe words, ``Heuristic(W, Label)`` from the ``base`` heuristic, and whatever is in
    ``store``. If that is a run's live store they see its history too, but not on new sentences.
    """

    @checked_keywords
    def __init__(
        self,
        model: Model | str | os.PathLike[str],
        labels: Iterable[str],
        *,
        base: Heuristic | None = None,
        store: Store | None = None,
    ) -> None:
        if not isinstance(store, Store | None):
            raise OptionError(f"expected a psllite.Store, not {type(store).__name__}")
        if base is not None:
            check_callable("base", base)
        self._model = _as_model(model)
        self._labels = label_set(labels)
        if not self._labels:
            raise OptionError("a heuristic needs at least one label")
        self._base, self._store = base, store
        self._predicates = {atom.key for rule in self._model.rules for atom in rule.atoms()}
        known = [_HEURISTIC, *WORD_RELATIONS]
        if store is not None:
            known += [*(relation.name for relation in store.relations.values()), *RUN_RELATIONS]
        _check_rules(self._model, self._labels, known)

    def __call__(self, words: Sequence[str]) -> Tags:
        return self._tag_corpus(Corpus([words]), training=False)

    def _tag_corpus(self, corpus: Corpus, training: bool) -> Tags:
        if not len(corpus):
            return []
        store = self._store_for(corpus, training)
        # On the training sentences an idle rule is suspicious; on a few new ones it is not. And a
        # tag that no rule proposes is meant to be undetermined.
        with collect(hold=lambda found: not training or found.code in _EXPECTED):
            result = self._model.infer(store)
        if result.status == "infeasible":
            raise DataError(f"the heuristic's rules cannot hold here. {result.conflict()}")
        # Rounding keeps the solver's tolerance from deciding ties.
        values = result[_TAG].to_numpy().reshape(len(corpus), -1).round(2)
        tags = [*self._labels, OUTSIDE if OUTSIDE in self._labels else None]
        best = np.where(values.max(axis=1) > _THRESHOLD, values.argmax(axis=1), -1)
        return [tags[index] for index in best.tolist()]

    def _store_for(self, corpus: Corpus, training: bool) -> Store:
        store = Store() if self._store is None else self._store.copy()
        if OWNER in store.metadata:
            clear_relations(store, [_HEURISTIC] if training else RUN_RELATIONS)
        for name in RUN_RELATIONS:
            if name.upper() in self._predicates and name not in store:
                observe(store, name, [])
        if _HEURISTIC.upper() in self._predicates:
            tags = heuristic_tags(corpus, self._base, training)
            if tags is None:
                warn(
                    "no-data",
                    f"the heuristic's rules use {_HEURISTIC}, which is empty: there is no "
                    "gazetteer, dictionary or base, and the sentences have no heuristic column",
                )
            observe(store, _HEURISTIC, tag_rows(tags or []))
        return _word_store(self._model, store, corpus, self._labels)

    def _reads(self, store: Store) -> list[object]:
        """What the rules see of this store now, as snapshots to compare with later ones."""
        own = {name.upper() for name in (_TAG, _HEURISTIC, *WORD_RELATIONS)}
        names = sorted(self._predicates - own) if store is self._store else []
        return [snapshot(store, name) for name in names]


def constrained_actions(
    rules: Model | str | os.PathLike[str],
    facts: Store | None,
    corpus: Corpus,
    labels: tuple[str, ...],
    scheme: Scheme,
    costs: Floats,
) -> Indices:
    """The actions nearest to a tagger's own that keep the rules.

    ``costs[position, action]`` is the log-probability that a sentence loses by that choice.
    """
    model, actions = _as_model(rules), costs.argmin(axis=1)
    given = [] if facts is None else [relation.name for relation in facts.relations.values()]
    _check_rules(model, labels, [_NAME, *WORD_RELATIONS, *given])
    store = _word_store(model, facts, corpus, labels)
    if _NAME not in store:
        observe(store, _NAME, _names(corpus, [labels[each] for each in actions], scheme), 2)

    with collect(hold=True):  # a rule may well have nothing to say about a short text
        potentials = model.ground(store)
        is_bound = np.ones(costs.size, np.bool_)
        is_bound[potentials.undetermined] = False
        bound_words = is_bound[potentials.columns[_TAG.upper()]].reshape(costs.shape).any(axis=1)
        # The other sentences keep their tags.
        words = corpus.positions(np.unique(corpus.sentence_of[bound_words]))
        if not len(words):
            return actions
        _describe_tagger(store, corpus, words, labels, scheme, costs)
        decision = Model([*model.rules, _TAGGER], functions=model.functions).decide(store)
    if decision.status != "optimal":
        raise DataError(f"no tags keep the hard rules on this text. {decision.conflict()}")
    actions[words] = decision[_TAG].to_numpy().reshape(costs.shape)[words].argmax(axis=1)
    return actions


def _names(corpus: Corpus, tags: list[str], scheme: Scheme) -> list[tuple[int, str]]:
    """Where each span that the tagger finds begins, and its text."""
    if OUTSIDE not in tags and not scheme.is_lettered:
        return []
    return [
        (first + start, " ".join(corpus.words[first + start : first + stop]))
        for first, sentence in zip(corpus.starts.tolist(), corpus.by_sentence(tags), strict=False)
        for start, stop, _ in scheme.read(sentence)
    ]


def _describe_tagger(
    store: Store,
    corpus: Corpus,
    words: Indices,
    labels: Sequence[str],
    scheme: Scheme,
    costs: Floats,
) -> None:
    capped = costs[words].clip(0, _HIGHEST_COST).tolist()
    store.declare("TaggerCost", 2, numeric=True)
    store.observe(
        "TaggerCost",
        [
            (word, label, cost)
            for word, row in zip(words.tolist(), capped, strict=True)
            for label, cost in zip(labels, row, strict=True)
        ],
    )
    bars = ~scheme.transitions(tuple(labels))
    pairs = [(labels[a], labels[b]) for a, b in np.argwhere(bars[:-1, :-1])]
    observe(store, "TaggerBars", pairs, 2)
    steps = words[corpus.following[words] > 0].tolist()
    observe(store, "TaggerStep", [(word, word + 1) for word in steps], 2)
    is_first, is_last = corpus.index[words, None] == 0, corpus.following[words, None] == 0
    barred = np.argwhere((is_first & bars[-1, :-1]) | (is_last & bars[:-1, -1]))
    observe(store, "TaggerBarred", [(int(words[row]), labels[at]) for row, at in barred], 2)
