"""A model as a scikit-learn estimator, whose samples are the atoms of one predicate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats
from psllite._util.extras import import_extra
from psllite.answers.result import Result
from psllite.errors import DataError, OptionError
from psllite.evaluation import Evaluation
from psllite.grounding import GroundAtom
from psllite.language import Constant
from psllite.learning import METHODS
from psllite.model import Model
from psllite.store import Partition, Store, constant_text
from psllite.tables.cells import is_whole

if not TYPE_CHECKING:
    import_extra("sklearn", "sklearn", "psllite.sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

__all__ = ["PSLClassifier", "PSLRegressor"]

_Atoms = list[tuple[Any, ...]]


class SampleError(DataError, ValueError):
    """``X`` or ``y`` is wrong. scikit-learn expects a `ValueError`."""


@dataclass(eq=False, repr=False)
class _Estimator(BaseEstimator):
    model: Model
    store: Store
    predicate: str
    _: KW_ONLY
    method: str | None = "gradient"
    loss: str | None = None
    steps: int | None = None
    regularization: float = 1.0
    validation: float | None = None
    seed: int = 0
    tolerance: float = 1e-4
    unlisted: str = "error"
    categories: Sequence[Any] | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def _fitted_samples(self, samples: Any, y: Any, *widths: int) -> _Atoms:
        """The samples to learn from. Later ones must have their columns, in any order if named."""
        if y is None:
            raise SampleError("fit requires y to be passed, but the target y is None")
        check_consistent_length(samples, y)
        atoms = self._samples(samples, *widths)
        validate_data(self, samples, skip_check_array=True)  # It keeps the columns' names.
        self.n_features_in_ = len(atoms[0])
        return atoms

    def _later_samples(self, samples: Any) -> _Atoms:
        check_is_fitted(self)
        fitted = list(getattr(self, "feature_names_in_", ()))
        names = [name for name in getattr(samples, "columns", ()) if isinstance(name, str)]
        if names and fitted:
            if sorted(names) != sorted(fitted):
                raise SampleError(f"X has the columns {names}, but had {fitted} in fit")
            samples = samples[fitted]
        return self._samples(samples, self.n_features_in_)

    def _learn(self, atoms: _Atoms, truth: Floats, **options: Any) -> None:
        store = self._listing(atoms)
        labels = dict(zip(atoms, truth.tolist(), strict=True))
        if any(labels[atom] != value for atom, value in zip(atoms, truth, strict=True)):
            raise SampleError("X has the same sample twice, with different values in y")
        store.truth(self.predicate, labels)
        names = ("method", "loss", "steps", "regularization", "validation", "seed", "tolerance")
        options |= {name: getattr(self, name) for name in (*names, "unlisted")}
        self.model_ = self.model if self.method is None else self.model.learn(store, **options)

    def _values(self, atoms: _Atoms) -> Floats:
        store = self._listing(atoms)
        result: Result
        if self.method in METHODS and METHODS[self.method].boolean:
            result = self.model_.marginals(store, seed=self.seed, unlisted=self.unlisted)
        else:
            result = self.model_.infer(store, tolerance=self.tolerance, unlisted=self.unlisted)
        if result.status == "infeasible":
            raise DataError(f"cannot predict: the hard rules cannot all hold. {result.conflict()}")
        values = result[self.predicate]
        return np.array([values[atom] for atom in atoms], float)

    def _listing(self, atoms: _Atoms) -> Store:
        """The store with these atoms as targets, and without truth: only ``y`` is learned from."""
        store, name = self.store.copy(), self.predicate
        for key in list(store.relations):
            store.clear(key, Partition.TRUTH)
        if name not in store:
            store.declare(name, self._arity)
        for atom in atoms:
            if store.get(name, atom) is not None:
                raise SampleError(
                    f"the sample {GroundAtom(name, tuple(map(str, atom)))} is observed in the "
                    "store, which would give its value away; make it a target"
                )
        new = (atom for atom in atoms if store.get(name, atom, Partition.TARGET) is None)
        store.target(name, list(dict.fromkeys(new)))
        return store

    @property
    def _arity(self) -> int:
        if not (isinstance(self.model, Model) and isinstance(self.store, Store)):
            raise OptionError("an estimator takes a psllite.Model, then a psllite.Store")
        for atom in (atom for rule in self.model.rules for atom in rule.atoms()):
            if atom.key == str(self.predicate).upper():
                return len(atom.arguments)
        raise OptionError(f"no rule uses the predicate {self.predicate}")

    def _samples(self, samples: Any, *widths: int) -> _Atoms:
        cells = np.asarray(samples, object)
        cells = cells[:, None] if cells.ndim == 1 else cells
        if cells.ndim != 2 or cells.shape[1] not in widths or not len(cells):
            raise SampleError(
                f"X needs rows of {' or '.join(map(str, widths))} arguments of {self.predicate}, "
                f"but has the shape {cells.shape}"
            )
        return list(map(tuple, cells.tolist()))


class PSLRegressor(RegressorMixin, _Estimator):
    """A row of ``X`` holds an atom's arguments, and ``y`` its truth in [0, 1].

    The keywords are those of `Model.learn`, and ``method=None`` keeps the given weights. The
    store's own truth is never used. After `fit`, ``model_`` has the learned rules.
    """

    def fit(self, X: Any, y: Any) -> Self:
        if self.categories is not None:
            raise OptionError("categories is only for PSLClassifier")
        self._learn(self._fitted_samples(X, y, self._arity), np.asarray(y, float).ravel())
        return self

    def predict(self, X: Any) -> Floats:
        return self._values(self._later_samples(X))


class PSLClassifier(ClassifierMixin, _Estimator):
    """As `PSLRegressor`, with ``y`` 0 or 1.

    Where the last argument is a category, leave it out of ``X`` and give it as ``y``. An item's
    atoms then stay in one fold. Wrappers such as ``cross_val_predict`` and ``VotingClassifier``
    replace the classes in ``y`` by numbers; for them, list the classes in ``categories``.
    """

    def fit(self, X: Any, y: Any) -> Self:
        arity, labels = self._arity, np.asarray(y).ravel()
        samples = self._fitted_samples(X, y, *{arity, arity - 1} - {0})
        if self.n_features_in_ == arity:
            if not np.isin(labels, (0, 1)).all():
                raise SampleError("y must hold 0 and 1; for other truth values use PSLRegressor")
            self.classes_ = np.array([0, 1], labels.dtype)
            self._learn(samples, labels.astype(float))
        else:
            check_classification_targets(labels)
            self.classes_ = np.unique(labels)
            self._constants = self._categories_of(self.classes_.tolist())
            truth = (labels[:, None] == self.classes_).ravel().astype(float)
            followed = Evaluation(self.predicate, "categorical")
            self._learn(self._candidates(samples), truth, evaluations=followed)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The values, scaled to sum to 1. They are probabilities under `Model.marginals` alone."""
        samples = self._later_samples(X)
        if self.n_features_in_ == self._arity:
            values = self._values(samples)
            return np.column_stack([1 - values, values])
        values = self._values(self._candidates(samples)).reshape(len(samples), -1)
        values[values.sum(axis=1) == 0] = 1
        return values / values.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _candidates(self, items: _Atoms) -> _Atoms:
        return [(*item, category) for item in items for category in self._constants]

    def _categories_of(self, classes: list[Any]) -> list[Any]:
        """The constant for each class. scikit-learn's wrappers number the sorted classes from 0."""
        given = sorted(() if self.categories is None else self.categories)
        known = set(map(constant_text, given)) or self._known_categories()
        strangers = [one for one in classes if constant_text(one) not in known]
        if given and strangers and set(classes) <= set(range(len(given))):
            return [given[int(number)] for number in classes]
        if strangers and (given or (known and all(map(is_whole, strangers)))):
            raise SampleError(
                f"y has the class {strangers[0]!r}, but the categories of {self.predicate} are "
                f"{sorted(known)!r:.200}; if scikit-learn has numbered the classes, or that one is "
                "new, list them all in categories="
            )
        return classes

    def _known_categories(self) -> set[str]:
        """What the data and the rules hold where the rules put the predicate's last argument."""
        known: set[str] = set()
        for rule in self.model.rules:
            lasts = [a.arguments[-1] for a in rule.atoms() if a.key == self.predicate.upper()]
            known |= {last.text for last in lasts if isinstance(last, Constant)}
            for atom in (atom for atom in rule.atoms() if atom.key in self.store):
                relation = self.store.relation(atom.key)
                for part in (Partition.OBSERVED, Partition.TARGET):
                    for argument, ids in zip(
                        atom.arguments, relation.atoms(part).ids, strict=False
                    ):
                        if argument in lasts:
                            known.update(self.store.constants.texts(np.unique(ids)).tolist())
        return known
