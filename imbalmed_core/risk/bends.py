"""Finding the inputs whose effect is not a straight line."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import linalg

from imbalmed_core.risk.encoding import EXTREME, Column, Encoder
from imbalmed_core.risk.hazard import HazardFit, fit_hazard
from imbalmed_core.risk.joint import BEND_VARIANCE, Design

_KNOTS = (-1.2, -0.8, -0.4, 0.0, 0.4, 0.8, 1.2)
# Hinges, then steps.
_BENDS = (*((knot, EXTREME) for knot in _KNOTS), *pairwise(_KNOTS))
_MOST_BENDS = 12


def find_bends(design: Design, fit: HazardFit, z: np.ndarray, encoder: Encoder) -> list[Column]:
    """The bends in an input's effect that pass a strict score test, found one at a time."""
    bends, candidates = _candidate_bends(z, encoder)
    # The bar rises with the number of candidates, so that noise seldom clears it.
    bar = 2.2 * np.log(len(bends) + 50)
    chosen: list[Column] = []
    while bends and len(chosen) < _MOST_BENDS:
        weights = fit.variances.sum(axis=1)
        crossed = np.hstack([fit.variances, design.x * weights[:, None]]).T @ candidates
        unexplained = weights @ candidates**2 - np.sum(crossed * (fit.covariance @ crossed), axis=0)
        statistic = (fit.residuals @ candidates) ** 2 / np.maximum(unexplained, 1e-6)
        best = int(statistic.argmax())
        if statistic[best] < bar:
            break
        chosen.append(bends[best])
        design = replace(design, filled=np.column_stack([design.filled, candidates[:, best]]))
        precision = linalg.block_diag(fit.precision[fit.years :, fit.years :], 1 / BEND_VARIANCE)
        fit = fit_hazard(design.x, design.periods, precision, fit.theta)
        candidates[:, best] = 0
    return chosen


def _candidate_bends(z: np.ndarray, encoder: Encoder) -> tuple[list[Column], np.ndarray]:
    """Ramps over each number with enough distinct values; zero where it is missing."""
    bends, columns = [], [np.empty((len(z), 0))]
    for column, values in zip(encoder.columns, z.T, strict=True):
        known = ~np.isnan(values)
        if column.is_derived or len(np.unique(values[known])) < 4:
            continue
        ramps = values[known, None].clip(*np.transpose(_BENDS))
        centres, spreads = ramps.mean(axis=0), ramps.std(axis=0)
        varied = np.flatnonzero(spreads > 0.05)
        columns.append(np.zeros((len(z), len(varied))))
        columns[-1][known] = (ramps - centres)[:, varied] / spreads[varied]
        bends += [
            Column(
                input=column.input,
                low=_BENDS[i][0],
                high=_BENDS[i][1],
                centre=centres[i],
                spread=spreads[i],
            )
            for i in varied
        ]
    return bends, np.hstack(columns)
