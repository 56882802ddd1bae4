"""Explanations of many people at once, for the summary and dependence plots."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from imbalmed_core.cohort.cohort import HORIZONS, Cohort
from imbalmed_core.explain.owen import Explanation, explain_diagnosis, explain_risk
from imbalmed_core.jobs.progress import Progress, silent
from imbalmed_core.risk.model import RiskModel
from imbalmed_core.risk.population import Population
from imbalmed_core.risk.predictor import Predictor

_MOST_PEOPLE = 200


@dataclass(frozen=True)
class Summary:
    """A row per person. `contributions` has a frame like `values` for each horizon or diagnosis."""

    values: pd.DataFrame
    diagnoses: pd.Series  # at baseline; empty where there is none
    contributions: dict[int | str, pd.DataFrame]


def summarise_people(
    model: RiskModel, cohort: Cohort, *, of_diagnosis: bool, progress: Progress = silent
) -> Summary | None:
    """Explain a sample of the rows that the model scores; None if it scores nobody."""
    trained, predictions = model.trained, model.predict_visits(cohort)
    first = f"p_{trained.diagnoses[0]}" if of_diagnosis else f"risk_{trained.horizons[0]}"
    scored = np.flatnonzero(predictions[first].notna())
    cohort = cohort.take(np.random.default_rng(0).permutation(scored)[:_MOST_PEOPLE])
    if not len(cohort):
        return None
    values = trained.ensemble.usable_values(cohort)
    return _summary(model, values, cohort.visits["diagnosis"], of_diagnosis, progress)


def summarise_synthetic(model: RiskModel, *, of_diagnosis: bool) -> Summary:
    """Explain made-up people, drawn from the model's summary of its training cohort."""
    ensemble, facts, rng = model.trained.ensemble, model.facts, np.random.default_rng(0)
    predictor = ensemble.stages[0] if of_diagnosis else ensemble.risks[0]
    sizes = np.array([facts.diagnoses.get(name, 1) if facts else 1 for name in predictor.groups])
    diagnoses = np.repeat(
        list(predictor.groups),
        np.maximum(10, (_MOST_PEOPLE * sizes / sizes.sum()).round()).astype(int),
    )
    z = np.vstack(
        [
            _draw(group.population, int(np.sum(diagnoses == name)), rng)
            for name, group in predictor.groups.items()
        ]
    )
    return _summary(model, _decoded(predictor, z), pd.Series(diagnoses), of_diagnosis, silent)


def _draw(population: Population, size: int, rng: np.random.Generator) -> np.ndarray:
    return rng.multivariate_normal(population.mean, population.covariance, size, method="cholesky")


def _decoded(predictor: Predictor, z: np.ndarray) -> pd.DataFrame:
    """Values in the order of `z`, spread as each variable was in training."""
    encoder, ranks = predictor.encoder, (z.argsort(axis=0).argsort(axis=0) + 0.5) / len(z)
    values = {}
    for position, each in enumerate(encoder.inputs):
        columns = [
            c
            for c in np.flatnonzero(encoder.owner == position)
            if not encoder.columns[c].is_derived
        ]
        if each.scale:
            bins = each.scale.bins
            own = np.interp(ranks[:, columns[0]], (np.arange(len(bins)) + 0.5) / len(bins), bins)
            is_count = each.variable.whole or np.mean(bins % 1 == 0) > 0.5
            values[each.variable.name] = own.round() if is_count else own
            continue
        levels = np.full(len(z), each.variable.levels[0], object)
        for column in columns:
            flag = encoder.columns[column]
            levels[ranks[:, column] > 1 - flag.centre] = flag.level
        values[each.variable.name] = levels
    return pd.DataFrame(values)


def _summary(
    model: RiskModel,
    values: pd.DataFrame,
    diagnoses: pd.Series,
    of_diagnosis: bool,
    progress: Progress,
) -> Summary:
    trained = model.trained
    outputs: list[int | str] = [*trained.diagnoses] if of_diagnosis else [*HORIZONS]
    frames = [pd.DataFrame(np.nan, values.index, values.columns) for _ in outputs]
    # People with the same diagnosis and the same tests share all the linear algebra.
    alike = diagnoses + pd.Series([row.tobytes().hex() for row in values.notna().to_numpy()])
    batches = list(alike.groupby(alike).indices.values())
    for done, rows in enumerate(batches):
        progress(done / len(batches), "Explaining patients")
        explanation = _explained(model, values.iloc[rows], diagnoses.iloc[rows[0]], of_diagnosis)
        for frame, own in zip(frames, np.moveaxis(explanation.contributions, 2, 0), strict=False):
            frame.iloc[rows, frame.columns.get_indexer(explanation.names)] = own
    contributions = {
        output: frame.where(values.notna()).dropna(axis=1, how="all")
        for output, frame in zip(outputs, frames, strict=True)
        if of_diagnosis or output in trained.horizons
    }
    return Summary(values, diagnoses, contributions)


def _explained(
    model: RiskModel, values: pd.DataFrame, diagnosis: str, of_diagnosis: bool
) -> Explanation:
    ensemble = model.trained.ensemble
    if of_diagnosis:
        return explain_diagnosis(ensemble.stages, values)
    return explain_risk(*ensemble.risk_for(diagnosis), values)
