"""Accuracy beside the peers.

python -m benchmarks.accuracy real
python -m benchmarks.accuracy simulated
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.cohorts import simulated, with_exact_onsets
from benchmarks.peers import peer_risks
from imbalmed_core import RiskModel, read_cohort
from imbalmed_core.cohort.cohort import HORIZONS
from imbalmed_core.evaluation import metrics
from imbalmed_core.evaluation.follow_up import FollowUp, Status
from imbalmed_core.evaluation.splits import person_folds
from tests.helpers import real_data

OURS = "RiskModel"
TEST_PEOPLE = 2000


def all_risks(train, test):
    """Every method's risks, and all of our predictions."""
    ours = RiskModel(cross_validate=False).fit(train).predict_visits(test)
    return {OURS: ours[[f"risk_{h}" for h in HORIZONS]].to_numpy()} | peer_risks(train, test), ours


def real_repeat(cohort, repeat):
    """The visits with this repeat's onsets, and each method's risks from five folds."""
    cohort, rng = with_exact_onsets(cohort, repeat), np.random.default_rng(repeat)
    folds = person_folds(cohort.people, cohort.visits["event"].values, 5, rng)
    risks = {}
    for fold in range(5):
        own, _ = all_risks(cohort.take(folds != fold), cohort.take(folds == fold))
        for name in own:
            risks.setdefault(name, np.empty((len(cohort), len(HORIZONS))))[folds == fold] = own[
                name
            ]
    return cohort.visits, risks


def at_horizon(repeats, people, horizon):
    """A row for each method, and our lead over the best peer with its 90% interval."""
    year, parts = HORIZONS.index(horizon), []
    for visits, risks in repeats:
        # Whoever our model declines to score is left out for every method.
        if (scored := ~np.isnan(risks[OURS][:, year])).mean() < 0.9:
            return
        own = {name: each[scored, year] for name, each in risks.items()}
        parts.append((scored, FollowUp.of(visits[scored]).status(horizon), own))

    def mean(measure, name, weights):
        return np.mean([measure(s.weighted(weights[rows]), own[name]) for rows, s, own in parts])

    measures = {"AUC": metrics.auc, "Brier": metrics.brier}
    measures["mean/observed"] = lambda status, risk: risk.mean() / metrics.observed_risk(status)
    table = pd.DataFrame(
        {
            label: {name: mean(measure, name, np.ones(len(people))) for name in repeats[0][1]}
            for label, measure in measures.items()
        }
    )
    print(f"{horizon} months", table.round(4).to_string(), sep="\n")
    peers = table.drop(OURS)
    for label, best in (("AUC", peers["AUC"].idxmax()), ("Brier", peers["Brier"].idxmin())):
        leads = [
            mean(measures[label], OURS, weights) - mean(measures[label], best, weights)
            for weights in metrics.resampling_weights(people, np.random.default_rng(0))
        ]
        low, high = np.quantile(leads, [0.05, 0.95])
        lead = table.loc[OURS, label] - table.loc[best, label]
        print(f"  {label}, ours less {best}: {lead:+.4f} ({low:+.4f} to {high:+.4f})", flush=True)


def real_cohorts():
    for name in ("paquid.csv", "paq1000.csv", "GSE150693_series_matrix.txt.gz"):
        cohort = read_cohort(real_data(f"cohorts/{name}")).baselines()
        cohort = cohort.take((cohort.visits["months"] > 0).to_numpy())
        repeats = Parallel(-1)(delayed(real_repeat)(cohort, repeat) for repeat in range(5))
        print(f"\n{name}: {len(cohort):,} baselines")
        for horizon in HORIZONS:
            at_horizon(repeats, cohort.people, horizon)


def simulated_repeat(patients, seed):
    cohort, truth = simulated(patients + TEST_PEOPLE, seed)
    is_test = np.arange(len(cohort)) >= patients
    train = with_exact_onsets(cohort.take(~is_test), seed)
    risks, ours = all_risks(train, cohort.take(is_test))
    truth, scored = truth[is_test], ours["risk_48"].notna().to_numpy()
    errors = {name: 1000 * np.nanmean((own - truth)[scored] ** 2) for name, own in risks.items()}
    calibration = {}
    for known in (*cohort.modalities, "all"):
        risk = ours["risk_48" if known == "all" else f"{known}_risk_48"].to_numpy()
        true, risk = truth[~np.isnan(risk), -1], risk[~np.isnan(risk)]
        calibration["mean/true", known] = risk.mean() / true.mean()
        calibration["slope", known] = metrics.calibration_slope(Status(true, 1 - true), risk)
    return errors, calibration


def simulated_cohorts():
    for patients, repeats in ((300, 10), (1340, 4)):
        runs = Parallel(-1)(delayed(simulated_repeat)(patients, 500 + n) for n in range(repeats))
        errors, calibration = map(pd.DataFrame, zip(*runs, strict=True))
        wins = (errors.idxmin(axis=1) == OURS).sum()
        print(f"\n{patients} simulated patients; ours has the least error in {wins} of {repeats}")
        print("1000 × mean squared error against the true risk", errors.mean().round(2), sep="\n")
        means = pd.Series(calibration.mean().to_dict()).unstack()
        print("Calibration at 48 months, by what is known", means.round(2), sep="\n")


if __name__ == "__main__":
    {"real": real_cohorts, "simulated": simulated_cohorts}[sys.argv[1]]()
