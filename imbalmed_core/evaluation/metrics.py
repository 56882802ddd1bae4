"""How well risks match outcomes, with the weights of `FollowUp.status`.

The AUC is the cumulative/dynamic one of Uno et al. (2007), the Brier score that of Graf et al.
(1999). With those weights, the observed risk is the Aalen-Johansen estimate.
"""

from collections.abc import Iterator

import numpy as np

from imbalmed_core.evaluation.follow_up import Status

_RESAMPLES = 200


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
    bounded, weights = risk.clip(1e-6, 1 - 1e-6), status.cases + status.controls
    x = np.column_stack([np.ones(len(risk)), np.log(bounded / (1 - bounded))])
    theta = np.zeros(2)
    for _ in range(50):  # Newton's method; a library's checks would cost more than the fit.
        fitted = 0.5 + 0.5 * np.tanh(x @ theta / 2)
        curvature = (x.T * (weights * fitted * (1 - fitted))) @ x + 1e-6 * np.eye(2)
        theta += (step := np.linalg.solve(curvature, (status.cases - weights * fitted) @ x))
        if np.abs(step).max() < 1e-6:
            break
    return float(theta[1])


def resampling_weights(people: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The Bayesian bootstrap over people, who are numbered from 0. It never loses all the cases."""
    return (rng.exponential(size=people.max() + 1)[people] for _ in range(_RESAMPLES))


def calibration_groups(status: Status, risk: np.ndarray, groups: int) -> list[tuple[float, float]]:
    """Mean predicted and observed risk in equal groups of rising risk."""
    return [
        (float(risk[rows].mean()), observed_risk(status.take(rows)))
        for rows in np.array_split(np.argsort(risk, kind="stable"), groups)
        if (status.cases[rows] + status.controls[rows]).any()
    ]
