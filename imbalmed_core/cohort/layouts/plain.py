"""A table with no spec of its own: the template, or a file like the one a model was trained on."""

from collections.abc import Mapping
from dataclasses import replace

from imbalmed_core.cohort.assembly import METHOD_SUFFIX, assemble
from imbalmed_core.cohort.cohort import Cohort
from imbalmed_core.cohort.spec import Column, Outcome, Spec, Visits
from imbalmed_core.cohort.tables import Table
from imbalmed_core.cohort.timeline import SETTING_COLUMN
from imbalmed_core.cohort.variables import Variable, key, known_headers
from imbalmed_core.errors import InputError
from imbalmed_core.phrases import listed

ID_HEADERS = ("patient_id", "id", "patient", "subject_id", "subject", "record_id", "mrn", "RID")
NAME_HEADERS = ("name", "patient_name", "full_name")
DATE_HEADERS = ("visit_date", "date", "exam_date")
DIAGNOSIS_HEADERS = ("diagnosis", "dx")
KEY_COLUMNS = (*ID_HEADERS, *NAME_HEADERS, *DATE_HEADERS, *DIAGNOSIS_HEADERS)


def recognises(table: Table) -> bool:
    """Whether this is a table that `inspect` wrote, or a filled-in template."""
    return bool(table.find("patient_id") and table.find("diagnosis") and _known_features(table))


def _known_features(table: Table) -> dict[str, Variable]:
    headers = known_headers()
    return {header: headers[key(header)] for header in table.cells if key(header) in headers}


def _by_modality(features: Mapping[str, Variable]) -> dict[str, list[str]]:
    modalities: dict[str, list[str]] = {}
    for header, variable in features.items():
        modalities.setdefault(variable.modality, []).append(header)
    return modalities


def read_plain(table: Table) -> Cohort:
    has_follow_up = table.find("months") and table.find("event")
    outcome = Outcome(
        diagnosis="diagnosis",
        months="months" if has_follow_up else None,
        event="event" if has_follow_up else None,
        free_until=table.find("free_until") if has_follow_up else None,
    )
    spec = Spec(
        id="patient_id",
        name=table.find(*NAME_HEADERS),
        visits=Visits(date=table.find(*DATE_HEADERS)),
        outcome=outcome,
        modalities=_by_modality(_known_features(table)),
    )
    return replace(assemble(table, spec), layout="IMBALMED table")


def read_like(
    table: Table, trained: Spec, variables: Mapping[str, Variable], setting: str | None
) -> Cohort:
    """Read patients for a model: by its spec where that fits, else by the dictionary.

    `variables` gives the model's variable behind each column of `trained`.
    """
    is_own_layout = all(map(table.find, filter(None, [trained.id, *trained.columns])))
    features: dict[str, Variable] = {}
    columns: dict[str, Column] = {}
    for source, variable in variables.items():
        if header := table.find(source):
            features[header], columns[header] = variable, trained.columns[source]
            # A namesake in someone else's file says nothing of how it was measured.
            if table.find(header + METHOD_SUFFIX) or not is_own_layout:
                columns[header] = columns[header].model_copy(update={"method": None})
    wanted = {variable.name: variable for variable in variables.values()}
    for header in table.cells:
        known = known_headers().get(key(header))
        variable = wanted.get(header) or (known and wanted.get(known.name, known))
        taken = {other.name for other in features.values()}
        if variable and header not in features and variable.name not in taken:
            features[header] = variable
    if not any(variable.name in wanted for variable in features.values()):
        raise InputError(
            f"{table.name} has none of the model's inputs, such as {listed(variables, 4)}. "
            "Check that it is the right file, or start from the model's template."
        )

    visits = trained.visits
    if not all(map(table.find, filter(None, [visits.date, visits.time]))):
        visits = Visits()
    if not visits.date and (date := table.find(*DATE_HEADERS)) and not is_own_layout:
        visits = Visits(date=date)
    outcome = trained.outcome
    if visits != trained.visits or not all(map(table.find, outcome.follow_up_columns)):
        outcome = Outcome(diagnosis_labels=outcome.diagnosis_labels)
    diagnosis = table.find(trained.outcome.diagnosis, *DIAGNOSIS_HEADERS)
    spec = Spec(
        id=table.find(trained.id, *ID_HEADERS),
        name=table.find(trained.name, *NAME_HEADERS),
        date_order=trained.date_order if is_own_layout else None,
        visits=visits,
        outcome=outcome.model_copy(update={"diagnosis": diagnosis}),
        modalities={"inputs": list(features)},
        columns=columns,
    )
    cohort = assemble(table, spec, given=features).in_setting(setting)
    # A file with all the training file's columns is taken to come from the same place.
    is_from_there = is_own_layout and trained.id and not table.find(SETTING_COLUMN)
    return cohort.in_setting(trained.setting) if is_from_there else cohort
