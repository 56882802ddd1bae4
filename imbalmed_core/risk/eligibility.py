"""Who gets a number from a model, and the reason for whoever does not."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from imbalmed_core.cohort.cohort import DEMENTED, HORIZONS, IMPAIRED, Cohort
from imbalmed_core.phrases import PEOPLE_WITH, listed, setting_label
from imbalmed_core.risk.encoding import Encoder
from imbalmed_core.risk.model_file import Trained

# Risk climbs so steeply with age that the usual allowance would be too kind.
_YEARS_BEYOND_AGE_RANGE = 8


@dataclass(frozen=True)
class Verdicts:
    """Per row, the reason to withhold each output; empty where it may be given."""

    risk: np.ndarray
    diagnosis: np.ndarray


def _first(*reasons: np.ndarray) -> np.ndarray:
    first = reasons[-1].astype(object)
    for reason in reversed(reasons[:-1]):
        first = np.where(reason != "", reason, first)
    return first


def _if(holds: pd.Series | np.ndarray, reason: str) -> np.ndarray:
    return np.array(["", reason], object)[np.asarray(holds, int)]


def judge(
    model: Trained, visits: pd.DataFrame, values: pd.DataFrame, chances: np.ndarray
) -> Verdicts:
    """`chances` are the diagnosis probabilities, one column for each of the model's diagnoses."""
    ensemble, diagnosis = model.ensemble, visits["diagnosis"]
    anything = _first(
        _if(
            ~visits["simulated"] & model.simulated,
            "This model was trained on simulated data, so it scores demo patients only.",
        ),
        visits["problem"].to_numpy(object),
        _wrong_setting(model, visits),
    )
    for_diagnosis = _if(np.ones(len(visits)), "This model gives no diagnosis probabilities.")
    if ensemble.stages:
        for_diagnosis = _first(anything, _unfamiliar(ensemble.stages[0].encoder, values))
    if not ensemble.risks:
        without = _if(np.ones(len(visits)), "This model had no follow-up, so it gives no risk.")
        return Verdicts(_first(for_diagnosis, without), for_diagnosis)

    likely_dementia = chances[:, -1] > 0.5 if "AD" in model.diagnoses else False
    known_groups = listed(PEOPLE_WITH[name] for name in model.contexts)
    for_risk = _first(
        anything,
        _if(
            diagnosis.isin(DEMENTED), "Already has dementia, so there is no risk of developing it."
        ),
        _if(
            (diagnosis != "") & ~diagnosis.isin(model.contexts) & bool(model.contexts),
            f"This model was trained on {known_groups} only.",
        ),
        _if(
            (diagnosis == "") & bool(model.setting and len(model.contexts) == 1),
            f"This model is for {known_groups}, and no diagnosis is recorded. Add it.",
        ),
        _unfamiliar(ensemble.risks[0].encoder, values),
        _if(
            (diagnosis == "") & likely_dementia,
            "No diagnosis is recorded, and the results look like dementia already. Add it.",
        ),
    )
    return Verdicts(for_risk, for_diagnosis)


def _wrong_setting(model: Trained, visits: pd.DataFrame) -> np.ndarray:
    setting, diagnosis = visits["setting"], visits["diagnosis"]
    is_for = f"This model is for the {setting_label(model.setting)} setting"
    # A cognitive diagnosis means that the person was worked up in a clinic.
    setting = setting.mask((setting == "") & (diagnosis != ""), "clinic")
    reasons = _first(
        _if(
            (visits["setting"] == "") & (setting != model.setting),
            f"{is_for}, and this patient's setting is not stated. If it is the same, say so "
            f"(setting: {model.setting}).",
        ),
        _if(setting != model.setting, f"{is_for}, and this patient comes from another."),
        _if(
            diagnosis.isin(["MCI", IMPAIRED])
            & (model.setting == "community" and not model.contexts),
            f"{is_for} and knows no diagnoses, so it would understate the risk in MCI.",
        ),
    )
    return reasons if model.setting else _if(np.zeros(len(visits)), "")


def _unfamiliar(encoder: Encoder, values: pd.DataFrame) -> np.ndarray:
    """Patients with none of the inputs, or with one far from anything seen in training."""
    reasons = _if(np.zeros(len(values)), "")
    has_input = np.zeros(len(values), bool)
    for name, each in zip(encoder.names, encoder.inputs, strict=True):
        if each.scale is None:
            has_input |= values[name].isin(each.variable.levels).to_numpy()
            continue
        own, scale, text = values[name].to_numpy(float), each.scale, each.variable.text
        has_input |= ~np.isnan(own)
        far = scale.is_far_outside(own)
        if name == "AGE":
            far |= np.maximum(scale.lowest - own, own - scale.highest) > _YEARS_BEYOND_AGE_RANGE
        if far.any():
            reasons[far] = (
                f"{each.variable.label} is far outside what the model was trained on "
                f"(about {text(scale.lowest)} to {text(scale.highest)})."
            )
    return _first(_if(~has_input, "None of the model's inputs is given."), reasons)


def remarks(model: Trained, cohort: Cohort, is_scored: np.ndarray) -> np.ndarray:
    """Per row, what a reader should know beside the numbers. Each remark follows a space."""
    visits, inputs = cohort.visits, model.ensemble.inputs
    notes = np.full(len(cohort), "", object)
    changed: dict[int, dict[str, list[str]]] = defaultdict(dict)
    for name, (rows, why) in model.ensemble.left_out(cohort).items():
        for row in np.flatnonzero(rows).tolist():
            changed[row].setdefault(f"Left out, as {why}", []).append(inputs[name].variable.label)
    for each, rows in model.ensemble.converted(cohort):
        how = f"Converted from {each.method} to {inputs[each.name].method}'s scale"
        for row in np.flatnonzero(rows).tolist():
            changed[row].setdefault(how, []).append(inputs[each.name].variable.label)
    unsupported = [horizon for horizon in HORIZONS if horizon not in model.horizons]
    for holds, text in (
        (visits["died"], "This person has died since; the numbers are as of this visit."),
        (
            (visits["diagnosis"] == "") & is_scored & bool(model.contexts),
            "No diagnosis is recorded; the risk assumes that there is no dementia now.",
        ),
        (
            is_scored & bool(unsupported),
            f"No risk at {listed(unsupported)} months: the training cohort had too few events or "
            f"too little follow-up for {'that horizon' if len(unsupported) == 1 else 'them'}.",
        ),
    ):
        notes[np.asarray(holds)] += f" {text}"
    for row, labels in changed.items():
        notes[row] += "".join(f" {how}: {listed(names, 12)}." for how, names in labels.items())
    return notes
