"""The methods that `RiskModel` is compared with. Each gives risks of shape (people, horizons).

All get the same inputs and the baseline diagnosis, standardised and imputed from five neighbours,
and are tuned on the training rows alone. The survival models are fitted per cause, so that they
too account for death.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv

from imbalmed_core import ImbalmedClassifier
from imbalmed_core.cohort.cohort import COMPETING, DEMENTIA, HORIZONS
from imbalmed_core.evaluation.splits import person_folds

MONTHS = np.arange(HORIZONS[-1] + 1)


def partial_likelihood(scores, y):
    """Cox's log partial likelihood for each column of scores."""
    order = np.lexsort((y["event"], -y["time"]))
    scores = scores[order]
    return (scores - np.logaddexp.accumulate(scores))[y["event"][order]].sum(axis=0)


def elastic_net_cox(x, y, folds):
    alphas, fits = np.geomspace(0.5, 0.003, 12), {}
    for ratio in (0.1, 0.9):
        total = 0
        for fold in np.unique(folds):
            seen = folds != fold
            path = CoxnetSurvivalAnalysis(l1_ratio=ratio, alphas=alphas, tol=1e-5)
            weights = path.fit(x[seen], y[seen]).coef_
            scores = x @ np.pad(weights, ((0, 0), (0, len(alphas) - weights.shape[1])), "edge")
            total += partial_likelihood(scores, y) - partial_likelihood(scores[seen], y[seen])
        fits |= {(ratio, alpha): value for alpha, value in zip(alphas, total, strict=True)}
    ratio, alpha = max(fits, key=fits.get)
    return CoxnetSurvivalAnalysis(l1_ratio=ratio, alphas=[alpha], fit_baseline_model=True).fit(x, y)


def survival_forest(x, y, folds):
    def forest(trees, leaf):
        return RandomSurvivalForest(trees, min_samples_leaf=leaf, random_state=0)

    def concordance(leaf):
        return forest(40, leaf).fit(x[folds > 0], y[folds > 0]).score(x[folds == 0], y[folds == 0])

    return forest(200, max((5, 15, 30), key=concordance)).fit(x, y)


def boosted_cox(x, y, folds):
    def booster(trees):
        return GradientBoostingSurvivalAnalysis(
            n_estimators=trees, max_depth=2, subsample=0.6, max_features="sqrt", random_state=0
        )

    total = 0
    for fold in np.unique(folds):
        seen = folds != fold
        scores = np.column_stack(list(booster(300).fit(x[seen], y[seen]).staged_predict(x)))
        total += partial_likelihood(scores, y) - partial_likelihood(scores[seen], y[seen])
    return booster(int(np.argmax(total)) + 1).fit(x, y)


SURVIVAL_MODELS = {
    "Elastic-net Cox": elastic_net_cox,
    "Random survival forest": survival_forest,
    "Boosted Cox": boosted_cox,
}


def _cumulative_hazard(model, x):
    survival = np.pad(model.predict_survival_function(x, return_array=True), ((0, 0), (1, 0)))
    survival[:, 0] = 1
    return -np.log(survival[:, np.searchsorted(model.unique_times_, MONTHS, "right")].clip(1e-12))


def _incidence(dementia, death):
    leaving = -np.diff(np.exp(-dementia - death))
    share = np.diff(dementia) / np.maximum(np.diff(dementia + death), 1e-12)
    return (leaving * share).cumsum(axis=1)[:, np.array(HORIZONS) - 1]


def peer_risks(train, test):
    """Each peer's risks for `test`. Onsets in `train` must be exact times."""
    warnings.simplefilter("ignore")
    train = train.take((train.visits["months"] > 0).to_numpy())
    both = pd.concat(
        [each.values.assign(context=each.visits["diagnosis"]) for each in (train, test)]
    )
    table = pd.get_dummies(both, prefix_sep="=", dtype=float)
    prepare = make_pipeline(StandardScaler(), KNNImputer(keep_empty_features=True))
    x = prepare.fit_transform(table[: len(train)])
    new = prepare.transform(table[len(train) :])
    # Whole months keep each horizon's status, and keep the forests small.
    months, event = np.ceil(train.visits["months"].to_numpy()), train.visits["event"].to_numpy()
    people = train.visits["patient_id"].to_numpy()

    risks = {}
    for name, fit in SURVIVAL_MODELS.items():
        hazards = []
        for cause in (DEMENTIA, COMPETING):
            hazards.append(np.zeros((len(test), len(MONTHS))))
            if np.count_nonzero(event == cause) >= 6:
                folds = person_folds(people, event == cause, 3, np.random.default_rng(0))
                model = fit(x, Surv.from_arrays(event == cause, months), folds)
                hazards[-1] = _cumulative_hazard(model, new)
        risks[name] = _incidence(*hazards)
    return risks | {"The paper's recipe": _paper(train, table, months, event)}


def _paper(train, table, months, event):
    """One classifier a horizon, with the baseline diagnosis copied into each modality."""
    sources = [column.split("=")[0] for column in table]
    modalities = {
        modality: [
            column
            for column, name in zip(table, sources, strict=True)
            if name == "context" or train.variables[name].modality == modality
        ]
        for modality in train.modalities
    }
    scores = []
    for horizon in HORIZONS:
        is_case = (event == DEMENTIA) & (months <= horizon)
        known = is_case | (months >= horizon) | (event == COMPETING)
        model = ImbalmedClassifier(modalities=modalities, random_state=0)
        model.fit(table[: len(train)][known], is_case[known])
        scores.append(model.predict_proba(table[len(train) :])[:, 1])
    return np.column_stack(scores)
