"""The tables of OASIS-1, -2 and -3."""

from dataclasses import replace

import numpy as np
import pandas as pd

from imbalmed_core.cohort import headers
from imbalmed_core.cohort.cohort import Cohort
from imbalmed_core.cohort.joining import attached
from imbalmed_core.cohort.layouts import freesurfer
from imbalmed_core.cohort.layouts.nacc import NOT_ASKED
from imbalmed_core.cohort.layouts.tidy import Tidy, keyed, study_cohort, study_columns
from imbalmed_core.cohort.spec import MONTHS_PER, Column
from imbalmed_core.cohort.table import Table

NAME_OF_STUDY = "OASIS"
_PEOPLE = ("OASISID", "Subject ID", "Subject", "ID")
# OASIS-3 has no dates; a label such as OAS30001_MR_d0129 gives the days since entry.
_LABELS = ("OASIS_session_label", "MR_session", "ADRC_ADRCCLINICALDATA ID", "oasis_session_id")
_ENTRY_AGE = "age at entry"
COLUMNS = (
    *_PEOPLE,
    *_LABELS,
    *study_columns("oasis"),
    *(
        "days_to_visit",
        "MR Delay",
        "AgeatEntry",
        "nWBV",
        "dx1",
        "DEMENTED",
        "NORMCOG",
        "FS QC Status",
    ),
)


def recognises(table: Table) -> bool:
    ids = table.text(*_PEOPLE)
    return bool(ids.str.match(r"(?i)OAS[123]_?\d{4}").mean() > 0.5)


def read_study(tables: list[Table], volumes: list[Table]) -> Cohort:
    tidied = sorted(
        map(_tidied, tables),
        key=lambda table: (table.has("CDGLOBAL"), table.has(headers.MONTHS), len(table.cells)),
        reverse=True,
    )
    base = keyed(tidied[0])
    for table in (*tidied[1:], *volumes):
        base = attached(base, keyed(table))
    cells = base.table.cells
    if _ENTRY_AGE in cells:
        ages = (cells[_ENTRY_AGE] + cells.get(headers.MONTHS, 0) / 12).round(2)
        cells = cells.assign(AGE=cells["AGE"].fillna(ages) if "AGE" in cells else ages)
    table = replace(base.table, cells=cells)
    return study_cohort(_diagnosed(table) if "CDGLOBAL" in cells else table)


def _tidied(table: Table) -> Table:
    ids = table.text(*_PEOPLE).str.upper()
    tidy = Tidy(table, "nacc", ids.str.replace(r"_MR\d+$", "", regex=True), NOT_ASKED)
    is_first_study = ids.str.startswith("OAS1").any()
    tidy.leave_out(
        ids.str.match(r"OAS1.*_MR[2-9]"), "a second scan of the same person, for reliability."
    )
    label = table.text(*_LABELS, *(name for name in table.cells if "session" in name.lower()))
    days = tidy.number(table.find("days_to_visit", "MR Delay"))
    days = days.fillna(pd.to_numeric(label.str.extract(r"(?i)_d(-?\d+)")[0]).astype(float))
    if days.notna().any():
        tidy.columns[headers.MONTHS] = days * MONTHS_PER["days"]
        tidy.leave_out(days.isna(), "the day of the visit is not given.")
    columns = study_columns("oasis") | study_columns("nacc")
    # OASIS-1 gives a level of education, not years.
    columns["EDUC"] = Column(variable="EDUCLEVEL" if is_first_study else "PTEDUCAT")
    columns.pop("RACE")  # Its codes are not NACC's.
    is_freesurfer = freesurfer.has_structures(table)
    tidy.take_all({h: c for h, c in columns.items() if not (is_freesurfer and h == "eTIV")})
    tidy.derive(
        "WholeBrain", (tidy.number("nWBV") * tidy.get("ICV")).round(), "OASIS atlas scaling"
    )
    tidy.derive_summaries()
    if table.has("AgeatEntry"):
        tidy.columns[_ENTRY_AGE] = tidy.number("AgeatEntry")
    if is_freesurfer:
        failed = table.text("FS QC Status").str.contains("(?i)fail|quarantine")
        tidy.leave_out(failed, "the segmentation failed OASIS's quality control.")
        freesurfer.sum_into(tidy, "FreeSurfer")
    if centiloids := next(
        (name for name in table.cells if "centil" in name.lower() and "suvr" in name.lower()), None
    ):
        tidy.take("CENTILOIDS", centiloids, Column())
    if table.find("dx1", "DEMENTED"):
        is_named = table.text("dx1").str.contains(
            r"(?i)^(?:AD dem|DAT\b|DLBD|vascular dem|frontotemporal)"
        )
        tidy.columns["demented"] = (
            (is_named | (tidy.number("DEMENTED") == 1)).astype(float).replace(0, np.nan)
        )
    return tidy.table("OASIS")


def _diagnosed(table: Table) -> Table:
    """The state at each visit, from the CDR. `Group` tells the whole course, so it is not used."""
    cdr, demented = table.cells["CDGLOBAL"], table.cells.get("demented", np.nan) == 1
    states = np.select(
        [(cdr >= 1) | ((cdr > 0) & demented), cdr > 0, cdr == 0], ["AD", "MCI", "CN"], ""
    )
    notes = table.noted(
        "converted",
        "CDR 0 is read as CN, and 1 or more as dementia. CDR 0.5, which OASIS calls very mild "
        "dementia, is read as MCI, as in ADNI, unless a clinician's diagnosis says dementia.",
    )
    cells = table.cells.assign(**{headers.DIAGNOSIS: pd.array(states, "str")})
    return replace(table, cells=cells, notes=table.notes + notes)
