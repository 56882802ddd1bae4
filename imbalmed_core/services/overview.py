"""What reading a file gave."""

import numpy as np
import pandas as pd

from imbalmed_core.cohort.cohort import CENSORED, COMPETING, DEMENTIA, HORIZONS, Cohort
from imbalmed_core.evaluation.follow_up import FollowUp
from imbalmed_core.phrases import count, modality_label

_MOST_PER_MODALITY = 150


def headline(cohort: Cohort) -> str:
    visits = cohort.visits
    kinds = [cohort.layout, "simulated" if visits["simulated"].any() else ""]
    sizes = [
        count(visits["patient_id"].nunique(), "person", "people"),
        count(len(visits), "visit"),
        count(len(cohort.variables), "variable"),
    ]
    diagnoses = visits.loc[visits["is_baseline"] & (visits["diagnosis"] != ""), "diagnosis"]
    at_baseline = ", ".join(f"{n:,} {name}" for name, n in diagnoses.value_counts().items())
    line = f"{cohort.source}: {'; '.join(filter(None, [*kinds, ', '.join(sizes)]))}."
    baselines = count(visits["is_baseline"].sum(), "baseline")
    return f"{line} Diagnoses at the {baselines}: {at_baseline}." if at_baseline else line


def outcome_table(cohort: Cohort) -> pd.DataFrame:
    """What had become of the dementia-free baselines by each horizon; empty with no follow-up."""
    visits = cohort.visits[cohort.visits["is_baseline"] & (cohort.visits["months"] > 0)]
    follow_up, rows = FollowUp.of(visits), []
    months, event = visits["months"], visits["event"]
    for horizon in HORIZONS if len(visits) else ():
        ended = {
            "Dementia": round(follow_up.onset_by(horizon).sum()),
            "Competing event": ((event == COMPETING) & (months <= horizon)).sum(),
            "Censored": ((event == CENSORED) & (months < horizon)).sum(),
        }
        free = len(visits) - sum(ended.values())
        rows.append({"By": f"{horizon} months", **ended, "Still free of dementia": free})
    return pd.DataFrame(rows)


def presence(cohort: Cohort) -> pd.DataFrame:
    """Per baseline, the share of each (modality, variable) that is known.

    A very wide modality, such as a matrix of probes, is one column.
    """
    known = cohort.values[cohort.visits["is_baseline"]].notna()
    owners = np.array([variable.modality for variable in cohort.variables.values()])
    columns = {}
    for modality in cohort.modalities:
        own = known.loc[:, owners == modality]
        if own.shape[1] > _MOST_PER_MODALITY:
            label = f"{modality_label(modality)}: {count(own.shape[1], 'variable')}"
            columns[modality, label] = own.to_numpy().mean(axis=1)
        else:
            for name, column in own.items():
                label = cohort.variables[name].label_with_unit
                columns[modality, name if (modality, label) in columns else label] = (
                    column.to_numpy(float)
                )
    return pd.DataFrame(columns)


def missing_table(cohort: Cohort) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Variable": label,
            "Modality": modality_label(modality),
            "Known at baseline": f"{'#' * round(20 * share):.<20} {share:4.0%}",
        }
        for (modality, label), share in presence(cohort).mean().items()
    )


def log_table(cohort: Cohort) -> pd.DataFrame:
    """Every conversion, and every row or cell left out, one to a line."""
    lines = [
        (note.kind, note.file, row, note.column, note.text)
        for note in cohort.notes
        for row in note.rows or [None]
    ]
    return pd.DataFrame(lines, columns=["what", "file", "row", "column", "why"]).astype(
        {"row": "Int64"}
    )


def preview_table(cohort: Cohort, most_variables: int) -> pd.DataFrame:
    """The visits as they were understood."""
    visits = cohort.visits
    events = {CENSORED: "Last contact", DEMENTIA: "Dementia", COMPETING: "Competing event"}
    about = pd.DataFrame(
        {
            "ID": visits["patient_id"],
            "Visit": visits["date"],
            "Diagnosis": visits["diagnosis"],
            "Months of follow-up": visits["months"].round(1),
            "Ends in": visits["event"].map(events),
        }
    )
    values = cohort.values.iloc[:, :most_variables]
    shown = pd.concat(
        [about, values.rename(columns=lambda n: cohort.variables[n].label_with_unit)], axis=1
    )
    return shown.loc[:, ~shown.columns.duplicated()]
