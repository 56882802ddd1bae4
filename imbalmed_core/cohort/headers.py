"""Column names that mean the same in any table, and those that readers give their own."""

import re

from imbalmed_core.cohort.table import Table

SETTING, SIMULATED, OTHER_DIAGNOSIS = "setting", "SIMULATED", "other_diagnosis"
METHOD_SUFFIX = "_method"

# The columns of a study's tables once they are in our vocabulary.
PERSON, NAME, CODE, DATE, DIAGNOSIS = "patient_id", "name", "visit", "visit_date", "diagnosis"
MONTHS, DEATH = "months on the study's clock", "months at death"
PROBLEM = "problem found in reading"
RESERVED = (SETTING, SIMULATED, OTHER_DIAGNOSIS, PROBLEM)

IDS = (
    *(PERSON, "participant_id", "id", "subject_id", "record_id", "study_id", "person_id", "mrn"),
    *("RID", "PTID", "NACCID", "OASISID", "geo_accession", "pid", "patient_number", "patient_no"),
    *("patient", "subject", "participant"),
)
NAMES = (NAME, "patient_name", "full_name")
DATES = (DATE, "date", "exam_date", "date_of_visit", "assessment_date", "acq_time", "seen")
BIRTHS = ("birth_date", "date_of_birth", "dob", "birthday", "born")
DIAGNOSES = (DIAGNOSIS, "dx", "baseline_diagnosis", "dx_bl", "clinical_diagnosis")
CODES = (CODE, "session_id", "redcap_event_name", "event_name", "VISCODE2", "VISCODE", "timepoint")
KNOWN = (*IDS, *NAMES, *DATES, *BIRTHS, *DIAGNOSES, *CODES, *RESERVED)

_DATE_OF_A_TEST = re.compile(
    r"(?i)(visit|exam|assess|test|scan|mri|pet|csf|lp|sample|draw|collect).*date|date.*(visit|scan)"
)


def date_header(table: Table) -> str | None:
    """The column that says when a row was measured."""
    likely = (name for name in table.cells.columns.tolist() if _DATE_OF_A_TEST.search(name))
    return table.find(*DATES, *(name for name in likely if "last" not in name.lower()))
