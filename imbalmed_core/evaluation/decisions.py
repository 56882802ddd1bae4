"""What acting on everyone whose risk reaches a threshold would do, by `FollowUp.status`."""

import numpy as np

from imbalmed_core.evaluation.follow_up import Status


def _share(part: float, rest: float) -> float:
    return float(part / (part + rest)) if part + rest else np.nan


def at_threshold(
    status: Status, risk: np.ndarray, threshold: float, added: np.ndarray | float = 0.0
) -> dict[str, float]:
    """`added` joins the four counts."""
    is_high = risk >= threshold
    counts = np.array([status.cases, status.controls]) @ np.column_stack([is_high, ~is_high])
    hits, misses, false_alarms, rejections = counts.ravel() + added
    return {
        "sensitivity": _share(hits, misses),
        "specificity": _share(rejections, false_alarms),
        "ppv": _share(hits, false_alarms),
        "npv": _share(rejections, misses),
    }


def net_benefit(status: Status, risk: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """True positives per person, less false ones at the threshold's odds (Vickers and Elkin)."""
    is_high, odds = risk[:, None] >= thresholds, thresholds / (1 - thresholds)
    gain = status.cases @ is_high - status.controls @ is_high * odds
    return gain / (status.cases.sum() + status.controls.sum())
