"""Keeping out the columns that give the outcome away, such as a date of conversion."""

from dataclasses import replace

import numpy as np
import pandas as pd

from imbalmed_core.cohort.cohort import COMPETING, DEMENTIA, DIAGNOSES, HORIZONS, Cohort
from imbalmed_core.cohort.notes import Note
from imbalmed_core.cohort.variables import dictionary

# No test tells the future this well, and chance does not with ten people on each side.
_TOO_GOOD = 0.97
_FEWEST = 10
_MOST_CHECKED = 3000  # Past this many columns, they are a matrix of probes.


def without_leaks(cohort: Cohort) -> Cohort:
    columns = cohort.described.columns
    suspects = [
        name
        for name in cohort.variables
        if name not in dictionary() and not columns[cohort.headers[name]].trusted
    ]
    if not suspects:
        return cohort
    baselines = cohort.baselines()
    reasons = _leaks(baselines, baselines.values[suspects[:_MOST_CHECKED]])
    cure = "If it is known at baseline, give it trusted = true in the spec."
    notes = [
        Note("left out", cohort.source, f"it gives away {what}. {cure}", cohort.headers[name])
        for name, what in reasons.items()
    ]
    return (
        replace(cohort.without_variables(reasons), notes=cohort.notes + notes) if notes else cohort
    )


def _leaks(cohort: Cohort, values: pd.DataFrame) -> dict[str, str]:
    visits = cohort.visits
    found: dict[str, str] = {}
    numbers = values.select_dtypes("number")
    flags = [
        pd.get_dummies(own, dtype=float).set_axis([name] * own.nunique(), axis=1)
        for name, own in values.select_dtypes(exclude="number").items()
    ]
    # A cell that is filled only for those who convert tells as much as its value.
    evidence = pd.concat([numbers, values.isna().astype(float), *flags], axis=1)

    followed = visits["months"] > 0
    converts = visits["event"] == DEMENTIA
    contrasts = [
        (converts, followed),
        (visits["event"] == COMPETING, followed),
        (visits["event"] > 0, followed),
    ]
    contrasts += [
        (converts & (visits["months"] <= h), followed & (converts | (visits["months"] >= h)))
        for h in HORIZONS
    ]
    for is_case, among in contrasts:
        found |= dict.fromkeys(
            _separating(evidence[among], is_case[among], _TOO_GOOD), "the outcome"
        )
    # Tests may nearly settle today's diagnosis; only a copy of it does so without fail.
    diagnosed, coarse = (
        visits["diagnosis"] != "",
        evidence.loc[:, (evidence.nunique() <= 6).to_numpy()],
    )
    for name in DIAGNOSES:
        copies = _separating(coarse[diagnosed], visits["diagnosis"][diagnosed] == name, 0.999)
        found |= {
            each: "the diagnosis" for each in copies if not cohort.variables[each].defines_diagnosis
        }

    # The age or the date at the end of follow-up, less that at the visit, is the follow-up.
    ages = cohort.values.get("AGE", pd.Series(np.nan, visits.index))
    for start in (0 * visits["months"], ages, visits["time"] / 12):
        spans = numbers[followed].sub(start[followed], axis=0)
        spans = spans.loc[:, (spans.count() >= 2 * _FEWEST) & (spans.std() > 0)]
        months = visits["months"][followed]
        middle = (months + visits["free_until"][followed]) / 2
        if middle.std() > 0 and not spans.empty:
            agreement = _correlations(spans, middle).abs()
            found |= dict.fromkeys(
                agreement.index[agreement > _TOO_GOOD], "the time of the outcome"
            )
    return found


def _correlations(columns: pd.DataFrame, target: pd.Series) -> pd.Series:
    own = pd.DataFrame(
        np.where(columns.notna(), target.to_numpy()[:, None], np.nan),
        columns.index,
        columns.columns,
    )
    left, right = columns - columns.mean(), own - own.mean()
    return (left * right).sum() / np.sqrt((left**2).sum() * (right**2).sum())


def _separating(evidence: pd.DataFrame, is_case: pd.Series, least_auc: float) -> pd.Index:
    ranks = evidence.rank()
    cases, controls = ranks[is_case].count().to_numpy(), ranks[~is_case].count().to_numpy()
    auc = (ranks[is_case].sum().to_numpy() - cases * (cases + 1) / 2) / np.maximum(
        cases * controls, 1
    )
    return evidence.columns[
        (np.minimum(cases, controls) >= _FEWEST) & (np.abs(auc - 0.5) >= least_auc - 0.5)
    ]
