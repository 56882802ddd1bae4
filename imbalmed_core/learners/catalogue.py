"""The classifiers that a study compares, by their short names in the papers."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import ensemble, linear_model, naive_bayes, neighbors, semi_supervised, svm, tree
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier, XGBRFClassifier

from imbalmed_core.learners import rvfl


class FeasibleNuSVC(svm.NuSVC):
    """`nu` is a ceiling: the default, 0.5, cannot be met once a class has under a quarter."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        counts, ceiling = np.unique(np.ravel(y), return_counts=True)[1], self.get_params()["nu"]
        try:
            self.set_params(nu=min(ceiling, 1.9 * counts.min() / (counts.min() + counts.max())))
            return super().fit(X, y, sample_weight)
        finally:
            self.set_params(nu=ceiling)


# IMBALMED's 25, at their defaults.
CLASSIFIERS: dict[str, Any] = {
    "MLP": MLPClassifier(),
    "DT": tree.DecisionTreeClassifier(),
    "ET": tree.ExtraTreeClassifier(),
    "ETs": ensemble.ExtraTreesClassifier(),
    "AB": ensemble.AdaBoostClassifier(),
    "GB": ensemble.GradientBoostingClassifier(),
    "HGB": ensemble.HistGradientBoostingClassifier(),
    "RF": ensemble.RandomForestClassifier(),
    "XGB": XGBClassifier(n_jobs=1),
    "XGBRF": XGBRFClassifier(n_jobs=1),
    "LP": semi_supervised.LabelPropagation(),
    "LS": semi_supervised.LabelSpreading(),
    "LDA": LinearDiscriminantAnalysis(),
    "LSVC": svm.LinearSVC(),
    "LR": linear_model.LogisticRegression(),
    "PA": linear_model.SGDClassifier(loss="hinge", penalty=None, learning_rate="pa1", eta0=1.0),
    "Perceptron": linear_model.Perceptron(),
    "Ridge": linear_model.RidgeClassifier(),
    "SGD": linear_model.SGDClassifier(),
    "SVC": svm.SVC(),
    "NuSVC": FeasibleNuSVC(),
    "BNB": naive_bayes.BernoulliNB(),
    "GNB": naive_bayes.GaussianNB(),
    "k-NN": neighbors.KNeighborsClassifier(),
    "NC": neighbors.NearestCentroid(),
}
NETWORKS: dict[str, Any] = {
    "RVFL": rvfl.RVFLClassifier(),
    "dRVFL": rvfl.DeepRVFLClassifier(),
    "edRVFL": rvfl.EnsembleDeepRVFLClassifier(),
}
