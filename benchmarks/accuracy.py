"""Accuracy beside the peers.

python -m benchmarks.accuracy paquid PATH/paquid.csv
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

OURS = "RiskModel"
TEST_PEOPLE = 2000


def all_risks(train, test):
    """Every method's risks, and all of our predictions."""
    ours = RiskModel(cross_validate=False).fit(train).predict_visits(test)
    return {OURS: ours[[f"risk_{h}" for h in HORIZONS]].to_numpy()} | peer_risks(train, test), ours


def paquid_repeat(cohort, repeat):
    cohort, rng = with_exact_onsets(cohort, repeat), np.random.default_rng(repeat)
    folds = person_folds(cohort.visits["patient_id"].values, cohort.visits["event"].values, 5, rng)
    risks = {}
    for fold in range(5):
        for name, own in all_risks(cohort.take(folds != fold), cohort.take(folds == fold))[
            0
        ].items():
            risks.setdefault(name, np.empty((len(cohort), len(HORIZONS))))[folds == fold] = own
    # Whoever our model declines to score is left out for every method.
    scored, rows = ~np.isnan(risks[OURS][:, -1]), []
    for name, own in risks.items():
        rows.append({"method": name, "visits": scored.sum()})
        for horizon in (24, 48):
            status = FollowUp.of(cohort.visits[scored]).status(horizon)
            risk = own[scored, HORIZONS.index(horizon)]
            rows[-1] |= {
                f"AUC {horizon}": metrics.auc(status, risk),
                f"Brier {horizon}": metrics.brier(status, risk),
                f"mean/observed {horizon}": risk.mean() / metrics.observed_risk(status),
            }
    return pd.DataFrame(rows)


def paquid(path):
    cohort = read_cohort(path)
    cohort = cohort.take((cohort.visits["months"] > 0).to_numpy())
    repeats = Parallel(-1)(delayed(paquid_repeat)(cohort, repeat) for repeat in range(5))
    print(pd.concat(repeats).groupby("method", sort=False).mean().round(4).to_string())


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
    {"paquid": paquid, "simulated": simulated_cohorts}[sys.argv[1]](*sys.argv[2:])
