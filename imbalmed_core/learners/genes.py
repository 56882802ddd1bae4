"""Preparing gene expression (Maddalena et al.): merging probes, and choosing genes by SAM."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


class ProbeMerger(TransformerMixin, BaseEstimator):
    """The median of each gene's probes. `genes` names each column's; by default all differ."""

    def __init__(self, genes: Sequence[str] | None = None) -> None:
        self.genes = genes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        width = validate_data(self, X, ensure_all_finite="allow-nan").shape[1]
        self.owners_, self.genes_ = pd.factorize(np.array(self.genes or range(width), object))
        if len(self.owners_) != width:
            raise ValueError(f"genes names {len(self.owners_)} columns, and X has {width}.")
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        table = validate_data(self, X, reset=False, dtype=float, ensure_all_finite="allow-nan")
        if len(self.genes_) == table.shape[1]:
            return table
        return pd.DataFrame(table.T).groupby(self.owners_).median().to_numpy().T


class SAMSelector(SelectorMixin, BaseEstimator):
    """Significance analysis of microarrays (Tusher et al.); the most variable genes if none passes.

    Parameters
    ----------
    statistic : {"t", "wilcoxon"}, default="t"
    n_permutations : int, default=100
    q : float, default=0.05
        The false discovery rate. It is estimated from the mean, not the median, of the false
        calls: by the median, the top gene of pure noise would pass every other time.
    n_fallback : int, default=300
    random_state : int, RandomState instance or None, default=None

    Attributes
    ----------
    q_values_ : ndarray of shape (n_features,)
        With more than two classes, the least over each class against the rest.
    """

    def __init__(
        self,
        statistic: str = "t",
        *,
        n_permutations: int = 100,
        q: float = 0.05,
        n_fallback: int = 300,
        random_state: Any = None,
    ) -> None:
        self.statistic = statistic
        self.n_permutations = n_permutations
        self.q = q
        self.n_fallback = n_fallback
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, y = validate_data(self, X, y, dtype=float, ensure_min_samples=3)
        check_classification_targets(y)
        classes, rng = np.unique(y), check_random_state(self.random_state)
        if len(classes) < 2:
            raise ValueError("SAM needs two classes or more; got one class.")
        if self.statistic not in ("t", "wilcoxon"):
            raise ValueError(f"statistic must be 't' or 'wilcoxon'; got {self.statistic!r}.")
        values = stats.rankdata(table, axis=0) if self.statistic == "wilcoxon" else table
        values = values - values.mean(axis=0)
        observed, q_values = [], []
        for name in classes[len(classes) == 2 :]:
            shuffles = [rng.permutation(y == name) for _ in range(self.n_permutations)]
            scores = self._scores(values, np.array([y == name, *shuffles], float))
            observed.append(np.abs(scores[0]))
            q_values.append(_q_values(scores[0], scores[1:]))
        self.scores_, self.q_values_ = np.max(observed, axis=0), np.min(q_values, axis=0)
        passing = np.flatnonzero(self.q_values_ < self.q)
        self.is_fallback_ = not len(passing)
        merit = table.var(axis=0) if self.is_fallback_ else self.scores_[passing]
        order = np.argsort(-merit, kind="stable")
        self.chosen_ = order[: self.n_fallback] if self.is_fallback_ else passing[order]
        return self

    def _scores(self, centred: np.ndarray, members: np.ndarray) -> np.ndarray:
        """A row for each labelling. One product serves all, since the totals do not change."""
        size, first = len(centred), members[0].sum()
        spread, squares = size / first / (size - first), np.einsum("ij,ij->j", centred, centred)
        differences = members @ centred * spread
        if self.statistic == "wilcoxon":
            return differences / np.sqrt(squares / (size - 1) * spread + 1e-12)
        errors = np.sqrt((squares - differences**2 / spread).clip(0) / (size - 2) * spread)
        return differences / (errors + _fudge(differences[0], errors[0]) + 1e-12)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.chosen_)


def _fudge(differences: np.ndarray, errors: np.ndarray) -> float:
    """The addition to each error that makes the scores' spread least dependent on the errors."""
    if len(errors) < 500:
        return float(np.percentile(errors, 5))
    bins = np.argsort(errors)[: len(errors) // 100 * 100].reshape(100, -1)

    def unevenness(fudge: float) -> float:
        spreads = stats.median_abs_deviation(differences[bins] / (errors[bins] + fudge + 1e-12), 1)
        return spreads.std() / (spreads.mean() + 1e-12)

    return min(np.percentile(errors, np.arange(0, 101, 5)), key=unevenness)


def _q_values(observed: np.ndarray, permuted: np.ndarray) -> np.ndarray:
    low, high = np.percentile(permuted, [25, 75])
    null_share = np.clip(2 * np.mean((observed >= low) & (observed <= high)), 0.1, 1)
    order, null = np.argsort(np.abs(observed)), np.sort(np.abs(permuted), axis=None)
    false_calls = (len(null) - np.searchsorted(null, np.abs(observed[order]))) / len(permuted)
    q_values = np.empty(len(order))
    q_values[order] = np.minimum.accumulate(null_share * false_calls / np.arange(len(order), 0, -1))
    return q_values.clip(max=1)
