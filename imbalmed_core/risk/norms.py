"""What brain volumes are usual in cognitively normal people, by age, sex and head size."""

import numpy as np
import pandas as pd
import scipy

from imbalmed_core.cohort.cohort import Cohort
from imbalmed_core.risk.arrays import Array, Part
from imbalmed_core.risk.encoding import FEWEST_PEOPLE

HEAD_SIZE = "ICV"
_FEWEST_NORMAL = 50
_YEARS_BEYOND = 5


def _design(values: pd.DataFrame) -> np.ndarray:
    known = values.reindex(columns=["AGE", "PTGENDER", HEAD_SIZE])
    is_female = known["PTGENDER"].map({"Male": 0, "Female": 1})
    columns = [np.ones(len(known)), known["AGE"], is_female, np.log(known[HEAD_SIZE].astype(float))]
    return np.column_stack(columns).astype(float)


class Norm(Part):
    """A regression of the volume's logarithm."""

    weights: Array
    spread: float
    youngest: float  # the mean age of the ten youngest
    oldest: float
    people: int

    def percentile(self, volume: float, person: pd.DataFrame) -> float | None:
        """None without age, sex and head size, or at an age that the norm does not cover."""
        (x,) = _design(person)
        if (
            np.isnan(x).any()
            or not self.youngest - _YEARS_BEYOND <= x[1] <= self.oldest + _YEARS_BEYOND
        ):
            return None
        return float(scipy.special.ndtr((np.log(volume) - x @ self.weights) / self.spread))


def fit_norms(cohort: Cohort) -> dict[str, Norm]:
    normal = cohort.take((cohort.visits["diagnosis"] == "CN").to_numpy())
    x, norms = _design(normal.values), {}
    for name, variable in cohort.variables.items():
        if variable.unit != "mm³" or name == HEAD_SIZE or not variable.low:
            continue
        y = np.log(normal.values[name].to_numpy())
        rows = np.flatnonzero(np.isfinite(y + x.sum(axis=1)))
        rows = rows[np.unique(normal.people[rows], return_index=True)[1]]
        if (
            len(rows) >= _FEWEST_NORMAL
            and min(np.bincount(x[rows, 2].astype(int), minlength=2)) >= FEWEST_PEOPLE
        ):
            weights, ages = np.linalg.lstsq(x[rows], y[rows])[0], np.sort(x[rows, 1])
            norms[name] = Norm(
                weights=weights,
                spread=np.std(y[rows] - x[rows] @ weights, ddof=x.shape[1]),
                youngest=ages[:FEWEST_PEOPLE].mean(),
                oldest=ages[-FEWEST_PEOPLE:].mean(),
                people=len(rows),
            )
    return norms
