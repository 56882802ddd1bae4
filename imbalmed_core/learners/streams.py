"""IMBALMED's nine competitors, which learn from a stream, as one scikit-learn classifier."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from river import ensemble, forest, tree
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from imbalmed_core.learners import online


def _over_trees(kind: Any) -> Callable[[int, int], Any]:
    return lambda _, seed: kind(tree.HoeffdingTreeClassifier(), online.MEMBERS, seed=seed)


# Each takes the number of classes and a seed.
ALGORITHMS: dict[str, Callable[[int, int], Any]] = {
    "ARF": lambda _, seed: forest.ARFClassifier(seed=seed),
    "ARFR": online.ResamplingForest,
    "CALMID": online.Calmid,
    "LB": _over_trees(ensemble.LeveragingBaggingClassifier),
    "OADA": _over_trees(ensemble.AdaBoostClassifier),
    "OBA": _over_trees(ensemble.ADWINBaggingClassifier),
    "OOB": online.OversamplingBagging,
    "ROSE": online.Rose,
    "UOB": online.UndersamplingBagging,
}


class StreamClassifier(ClassifierMixin, BaseEstimator):
    """Shows the rows once, shuffled, to one of `ALGORITHMS`."""

    def __init__(self, algorithm: str = "ARF", *, random_state: Any = None) -> None:
        self.algorithm = algorithm
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The stream needs two classes or more; got one class.")
        rng = check_random_state(self.random_state)
        self.model_ = ALGORITHMS[self.algorithm](len(self.classes_), int(rng.randint(2**31 - 1)))
        for row in rng.permutation(len(table)):
            self.model_.learn_one(dict(enumerate(table[row].tolist())), int(labels[row]))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows, classes = (
            validate_data(self, X, reset=False, dtype=float).tolist(),
            len(self.classes_),
        )
        return np.array([online.chances_of(self.model_, dict(enumerate(x)), classes) for x in rows])

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
