"""Ridge logistic regression for IMBALMED's many small subsets."""

from typing import Self

import numpy as np
from scipy import special
from scipy.linalg import lapack
from sklearn.base import BaseEstimator, ClassifierMixin


class SmallRidgeLogistic(ClassifierMixin, BaseEstimator):
    """Two-class `LogisticRegression(C=C)` without its checks, which cost more than such a fit.

    It takes finite arrays and labels 0 and 1, as `ImbalmedClassifier` passes them.
    """

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        design = np.column_stack([X, np.ones(len(X))])
        penalty = np.append(np.full(X.shape[1], 1 / self.C), 0)
        theta, ridge = np.zeros(design.shape[1]), np.diag(penalty + 1e-9)
        for _ in range(30):
            fitted = special.expit(design @ theta)
            slope = (y - fitted) @ design - penalty * theta
            weighted = design * np.sqrt(fitted * (1 - fitted))[:, None]
            step = lapack.dposv(weighted.T @ weighted + ridge, slope)[1]
            theta += step
            if slope @ step < 1e-3:
                break
        self.classes_ = np.array([0, 1])
        self.coef_, self.intercept_ = theta[None, :-1], theta[-1:]
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_[0] + self.intercept_[0]
