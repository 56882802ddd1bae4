"""How well risks match outcomes, with the weights of `FollowUp.status`.

The AUC is the cumulative/dynamic one of Uno et al. (2007), the Brier score that of Graf et al.
(1999). With those weights, the observed risk is the Aalen-Johansen estimate.
"""

import numpy as np

from imbalmed_core.evaluation.follow_up import Status


def auc(status: Status, risk: np.ndarray) -> float:
    """The chance that a case has a higher risk than a control; a tie counts half."""
    level = np.unique(risk, return_inverse=True)[1]
    cases, controls = np.bincount(level, status.cases), np.bincount(level, status.controls)
    return float(cases @ (controls.cumsum() - controls / 2) / (cases.sum() * controls.sum()))


def brier(status: Status, risk: np.ndarray) -> float:
    errors = status.cases @ (1 - risk) ** 2 + status.controls @ risk**2
    return float(errors / (status.cases.sum() + status.controls.sum()))


def observed_risk(status: Status) -> float:
    return float(status.cases.sum() / (status.cases.sum() + status.controls.sum()))


def calibration_slope(status: Status, risk: np.ndarray) -> float:
    """The slope of the outcome on the risk's log-odds: below 1, risks are too extreme."""
    from sklearn.linear_model import LogisticRegression

    bounded = risk.clip(1e-6, 1 - 1e-6)
    log_odds = np.tile(np.log(bounded / (1 - bounded)), 2)[:, None]
    regression = LogisticRegression(C=1e6, solver="newton-cholesky").fit(
        log_odds, np.repeat([1, 0], len(risk)), np.append(status.cases, status.controls)
    )
    return float(regression.coef_[0, 0])


def calibration_groups(status: Status, risk: np.ndarray, groups: int) -> list[tuple[float, float]]:
    """Mean predicted and observed risk in equal groups of rising risk."""
    return [
        (float(risk[rows].mean()), observed_risk(status.take(rows)))
        for rows in np.array_split(np.argsort(risk, kind="stable"), groups)
        if (status.cases[rows] + status.controls[rows]).any()
    ]
