"""Where a patient's risk could land once a test that they lack is done."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from imbalmed_core.cohort.cohort import HORIZONS, Cohort
from imbalmed_core.cohort.variables import Variable
from imbalmed_core.phrases import modality_label
from imbalmed_core.risk.encoding import Encoder
from imbalmed_core.risk.model import RiskModel
from imbalmed_core.risk.population import Population

_DRAWS = 1000
# A modality can hold several examinations, which are ordered one by one.
_EXAMINATIONS = {
    "APOE genotyping": ("APOE4",),
    "Lumbar puncture (CSF)": ("ABETA", "TAU", "PTAU"),
    "Blood markers": ("PTAU217", "PLASMA_AB_RATIO", "PLASMA_NFL", "PLASMA_GFAP"),
    "FDG-PET": ("FDG",),
    "Amyloid PET": ("AV45", "FBB", "PIB", "CENTILOIDS"),
}


@dataclass(frozen=True)
class Prospect:
    """The risks that equally likely results of one examination would give."""

    examination: str
    modality: str
    risks: np.ndarray  # of shape (draws, years)

    def range(self, horizon: int) -> tuple[float, float]:
        """Nine results in ten lead to a risk in here."""
        low, high = np.quantile(self.risks[:, HORIZONS.index(horizon)], [0.05, 0.95])
        return float(low), float(high)

    def chance_of_crossing(self, horizon: int, now: float, threshold: float) -> float:
        return float(
            np.mean((self.risks[:, HORIZONS.index(horizon)] >= threshold) != (now >= threshold))
        )


def examination_of(variable: Variable) -> str:
    named = (label for label, names in _EXAMINATIONS.items() if variable.name in names)
    return next(named, "MRI" if variable.unit == "mm³" else modality_label(variable.modality))


def prospects(model: RiskModel, patient: Cohort) -> list[Prospect]:
    """For one visit that the model scores, each examination of which it has no usable value."""
    ensemble, rng = model.trained.ensemble, np.random.default_rng(0)
    predictor, group = ensemble.risk_for(patient.visits["diagnosis"].iloc[0])
    encoder, values = predictor.encoder, ensemble.usable_values(patient)
    inputs: dict[str, list[int]] = {}
    for position, each in enumerate(encoder.inputs):
        inputs.setdefault(examination_of(each.variable), []).append(position)
    drawn = _drawn(predictor.groups[group].population, encoder.encode(values)[0], rng)
    found = []
    for examination, own in inputs.items():
        if values[[encoder.names[position] for position in own]].isna().all(axis=None):
            results = {encoder.names[i]: _results(encoder, i, drawn, rng) for i in own}
            imagined = values.iloc[[0] * _DRAWS].reset_index(drop=True).assign(**results)
            risks = predictor.probabilities(encoder.encode(imagined), group)
            found.append(Prospect(examination, encoder.inputs[own[0]].variable.modality, risks))
    return found


def _drawn(population: Population, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`z` with its gaps drawn from what is likely, given the rest."""
    gaps, drawn = np.isnan(z), population.fill(z[None]).repeat(_DRAWS, axis=0)
    doubt = np.linalg.cholesky(np.linalg.inv(population.precision[np.ix_(gaps, gaps)]))
    noise = rng.normal(size=(_DRAWS // 2, gaps.sum()))
    drawn[:, gaps] += np.vstack([noise, -noise]) @ doubt.T
    return drawn


def _results(
    encoder: Encoder, position: int, drawn: np.ndarray, rng: np.random.Generator
) -> pd.Series:
    """The drawn columns of one input, as values that a test can give."""
    each = encoder.inputs[position]
    own = [
        c for c in np.flatnonzero(encoder.owner == position) if not encoder.columns[c].is_derived
    ]
    if each.scale:
        values = each.scale.values_at(drawn[:, own[0]])
        return pd.Series(values.round() if each.variable.whole else values)
    flags = [encoder.columns[column] for column in own]
    shares = [
        flag.centre + flag.spread * drawn[:, c].mean() for c, flag in zip(own, flags, strict=True)
    ]
    chances = np.clip([1 - sum(shares), *shares], 0.01, 1)
    return pd.Series(rng.choice(each.variable.levels, _DRAWS, p=chances / chances.sum()))
