"""What reading a file gave, in a few lines."""

import pandas as pd

from imbalmed_core.cohort.cohort import CENSORED, COMPETING, HORIZONS, Cohort
from imbalmed_core.evaluation.follow_up import FollowUp
from imbalmed_core.phrases import count, modality_label


def headline(cohort: Cohort) -> str:
    visits = cohort.visits
    people = count(visits["patient_id"].nunique(), "person", "people")
    kind = f"{cohort.layout}; " * bool(cohort.layout) + "simulated; " * int(
        visits["simulated"].any()
    )
    diagnoses = (
        visits.loc[visits["is_baseline"], "diagnosis"].value_counts().drop("", errors="ignore")
    )
    at_baseline = ", ".join(f"{n:,} {name}" for name, n in diagnoses.items())
    return (
        f"{cohort.source}: {kind}{people}, {count(len(visits), 'visit')}, "
        f"{count(len(cohort.variables), 'variable')}."
        + f" At baseline: {at_baseline}."
        * bool(at_baseline)
    )


def outcome_table(cohort: Cohort) -> pd.DataFrame:
    """What had become of the dementia-free baselines by each horizon; empty with no follow-up."""
    visits = cohort.visits[cohort.visits["is_baseline"] & (cohort.visits["months"] > 0)]
    follow_up, rows = FollowUp.of(visits), []
    for horizon in HORIZONS if len(visits) else ():
        ended = {
            "Dementia": round(follow_up.onset_by(horizon).sum()),
            "Competing event": (
                (visits["event"] == COMPETING) & (visits["months"] <= horizon)
            ).sum(),
            "Lost to follow-up": (
                (visits["event"] == CENSORED) & (visits["months"] < horizon)
            ).sum(),
        }
        free = len(visits) - sum(ended.values())
        rows.append({"By": f"{horizon} months", **ended, "Still free of dementia": free})
    return pd.DataFrame(rows)


def variable_table(cohort: Cohort) -> pd.DataFrame:
    missing = cohort.baselines().values.isna().mean()
    return pd.DataFrame(
        {
            "Variable": variable.label_with_unit,
            "Modality": modality_label(variable.modality),
            "Missing at baseline": f"{missing[name]:.0%}",
        }
        for name, variable in cohort.variables.items()
    )
