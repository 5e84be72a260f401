"""A PSL model as a heuristic."""

import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from psllite.errors import DataError, OptionError, PSLWarning
from psllite.imitation.heuristics import Heuristic, heuristic_tags
from psllite.imitation.relations import observe_tags, observe_words
from psllite.imitation.scoring import OUTSIDE
from psllite.imitation.sentences import Corpus
from psllite.language import Program, format_rules
from psllite.model import Model
from psllite.store import Store

_TAG = "Tag"
_THRESHOLD = 0.5


class ModelHeuristic:
    """Gives each word the label with the highest inferred ``Tag(W, Label)``, if that is over 0.5.

    Other words get ``O`` if it is a label, and otherwise no tag. The rules see the relations that
    describe words, ``Heuristic(W, Label)`` from the ``base`` heuristic, and whatever is in
    ``store``.
    """

    def __init__(
        self,
        model: Model | str | os.PathLike[str],
        labels: Iterable[str],
        *,
        base: Heuristic | None = None,
        store: Store | None = None,
    ) -> None:
        self._model = model if isinstance(model, Model) else Model.from_file(model)
        self._labels = list(dict.fromkeys(labels))
        self._base, self._store = base, store
        self._has_run = False
        self._arities = Program(self._model.rules).arities
        if self._arities.get(_TAG.upper()) != 2:
            raise OptionError(f"a heuristic's rules must infer {_TAG}(Word, Label)")

    def __call__(self, words: Sequence[str]) -> list[str | None]:
        return self._tag_corpus(Corpus([words]))

    def _tag_corpus(self, corpus: Corpus) -> list[str | None]:
        """One inference for all sentences."""
        if not len(corpus):
            return []
        store = Store() if self._store is None else self._store.copy()
        observe_words(store, corpus, self._arities)
        if "HEURISTIC" in self._arities:
            observe_tags(store, "Heuristic", heuristic_tags(corpus, self._base) or [])
        store.declare(_TAG, 2)
        store.target(_TAG, [(word, tag) for word in range(len(corpus)) for tag in self._labels])
        with warnings.catch_warnings():
            if self._has_run:
                # On the training sentences an idle rule is suspicious; on a few new ones it is not.
                warnings.filterwarnings("ignore", ".*(no ground rules|has no data)", PSLWarning)
            result = self._model.infer(store)
        self._has_run = True
        if result.status == "infeasible":
            raise DataError("the heuristic's hard rules cannot all hold on these sentences")
        # Rounding keeps the solver's tolerance from deciding ties.
        values = result[_TAG].to_numpy().reshape(len(corpus), -1).round(2)
        tags = [*self._labels, OUTSIDE if OUTSIDE in self._labels else None]
        best = np.where(values.max(axis=1) > _THRESHOLD, values.argmax(axis=1), -1)
        return [tags[index] for index in best.tolist()]

    def _settings(self) -> dict[str, Any]:
        return {"rules": format_rules(self._model.rules), "labels": self._labels}

    def _is_self_contained(self) -> bool:
        return self._store is None and not self._model._functions
