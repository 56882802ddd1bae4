"""The classifiers that a study compares, by their short names in the papers."""

from typing import Any

from sklearn import ensemble, linear_model, naive_bayes, neighbors, semi_supervised, svm, tree
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier, XGBRFClassifier

from imbalmed_core.learners import rvfl

# IMBALMED's 25, at their defaults except where noted.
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
    # The default, 0.5, cannot be met once a class has under a quarter of the rows.
    "NuSVC": svm.NuSVC(nu=0.04),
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
