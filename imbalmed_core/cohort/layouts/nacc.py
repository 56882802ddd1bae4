"""NACC's Uniform Data Set, with its MRI and CSF files."""

import numpy as np
import pandas as pd

from imbalmed_core.cohort import cells as read
from imbalmed_core.cohort import headers
from imbalmed_core.cohort.cohort import IMPAIRED, OTHER_DEMENTIA, Cohort
from imbalmed_core.cohort.joining import attached, stacked
from imbalmed_core.cohort.layouts.tidy import Tidy, keyed, study_cohort, study_columns
from imbalmed_core.cohort.spec import MONTHS_PER, Column
from imbalmed_core.cohort.table import Table

NAME_OF_STUDY = "NACC"
NOT_ASKED = (-4, -4.4)
_CALENDAR = "months on the calendar"
_STATES = {1: "CN", 2: IMPAIRED, 3: "MCI", 4: "AD", 8: IMPAIRED}
# Each column that gives the cause, and its codes for Alzheimer's disease.
_DUE_TO_AD = {"NACCALZD": [1], "NACCALZP": [1, 2], "NACCETPR": [1]}
_VOLUMES: dict[str, list[tuple[str, ...]]] = {
    "Hippocampus": [("HIPPOVOL",), ("LHIPPO", "RHIPPO")],
    "Ventricles": [("LATVENT",), ("LLATVENT", "RLATVENT")],
    "THIRDVENT": [("THIRVENT",)],
    "WholeBrain": [("NACCBRNV",)],
    "Entorhinal": [("LENT", "RENT")],
    "Fusiform": [("LFUS", "RFUS")],
    "MidTemp": [("LMIDTEMP", "RMIDTEMP")],
    "ICV": [("NACCICV",)],
}
# Several of these would pass for a volume.
_NO_VOLUME = [
    float(f"{digit * width}.{digit * decimals}")
    for digit in "89"
    for width in range(1, 5)
    for decimals in (3, 4)
]
_SCAN_VOLUMES = {
    "HIPPOCAMPUS": Column(variable="Hippocampus", unit="cc", method="NACC SCAN"),
    "ESTIMATEDTOTALINTRACRANIALVOL": Column(variable="ICV", method="FreeSurfer"),
}
_CSF = {
    "ABETA": ("CSFABETA", "CSFABMD"),
    "TAU": ("CSFTTAU", "CSFTTMD"),
    "PTAU": ("CSFPTAU", "CSFPTMD"),
}
_DATE_PARTS = (
    ("VISITYR", "VISITMO", "VISITDAY"),
    ("MRIYR", "MRIMO", "MRIDY"),
    ("CSFLPYR", "CSFLPMO", "CSFLPDY"),
)
COLUMNS = (
    *("NACCID", "NACCVNUM", "NACCFDYS", "NACCUDSD", "VISITDATE", "SCANDT", "MOCATOTS", "NACCMVOL"),
    *("NACCDIED", "NACCYOD", "NACCMOD", "NACCINT", *_DUE_TO_AD, *_SCAN_VOLUMES),
    *study_columns("nacc"),
    *(name for group in (*_DATE_PARTS, *_CSF.values()) for name in group),
    *(name for ways in _VOLUMES.values() for way in ways for name in way),
)


def recognises(table: Table) -> bool:
    return table.has("NACCID")


def read_study(tables: list[Table], volumes: list[Table]) -> Cohort:
    def holds_visits(table: Table) -> bool:
        return not table.find("MRIYR", "CSFLPYR", "SCANDT") or table.has("NACCUDSD")

    uds = [_visits(table) for table in tables if holds_visits(table)]
    tests = [_tests(table) for table in tables if not holds_visits(table)]
    base = keyed(stacked(uds) if uds else tests.pop(0), _CALENDAR)
    for table in (*tests, *volumes):
        base = attached(base, keyed(table, _CALENDAR))
    return study_cohort(
        base.table,
        cause="AD" if any(table.find(*_DUE_TO_AD) for table in tables) else "any",
        deaths_known=any(table.has("NACCDIED") for table in tables),
    )


def _date(tidy: Tidy, year: str, month: str, day: str | None) -> pd.Series:
    """A date from its parts; an unknown day is the 15th, an unknown month July."""
    years, months, days = (tidy.number(name, [88, 99, 8888, 9999]) for name in (year, month, day))
    parts = pd.DataFrame({"year": years, "month": months.fillna(7), "day": days.fillna(15)})
    return pd.to_datetime(parts, errors="coerce")


def _start(table: Table, date_parts: tuple[tuple[str, str, str], ...]) -> Tidy:
    tidy = Tidy(table, "nacc", table.text("NACCID").str.upper(), NOT_ASKED)
    dates = tidy.date("VISITDATE", "SCANDT")
    for parts in date_parts:
        dates = dates.fillna(_date(tidy, *parts)) if table.has(parts[0]) else dates
    tidy.columns |= {headers.DATE: read.date_text(dates), _CALENDAR: read.in_months(dates)}
    return tidy


def _visits(table: Table) -> Table:
    tidy = _start(table, _DATE_PARTS[:1])
    person, calendar = tidy.columns[headers.PERSON], tidy.columns[_CALENDAR]
    months = tidy.number("NACCFDYS") * MONTHS_PER["days"]
    months = months.fillna(calendar - calendar.groupby(person).transform("min"))
    if months.notna().any():
        tidy.columns[headers.MONTHS] = months
        tidy.leave_out(months.isna(), "the time of the visit is not given.")
    tidy.take_all(study_columns("nacc"))
    # NACCMOCA has the point for twelve years of school or fewer; the raw total lacks it.
    school = tidy.get("PTEDUCAT")
    raw = tidy.number("MOCATOTS", [88, 99]).where(school.notna())
    tidy.derive("MOCA", raw + ((school <= 12) & (raw < 30)))
    tidy.derive_summaries()
    if table.has("NACCUDSD"):
        tidy.diagnose("NACCUDSD", _diagnoses(tidy))
    if table.has("NACCDIED") and months.notna().any():
        dated = months + read.in_months(_date(tidy, "NACCYOD", "NACCMOD", None)) - calendar
        last_visit = months.groupby(person).transform("max")
        death = dated.fillna(last_visit + tidy.number("NACCINT", [888, 999]))
        # A death of unknown date ends follow-up at the last visit, as a loss would.
        death = death.where(tidy.number("NACCDIED") == 1).groupby(person).transform("first")
        tidy.columns[headers.DEATH] = np.maximum(death, last_visit)
    return tidy.table("NACC")


def _diagnoses(tidy: Tidy) -> pd.Series:
    state = tidy.number("NACCUDSD").map(_STATES).astype("str")
    # What is not one of the codes stays as written, to be reported.
    stated = tidy.source.text("NACCUDSD")
    state = state.fillna(stated.mask(stated.str.startswith("-4"), ""))
    if not tidy.source.find(*_DUE_TO_AD):
        return state
    is_due_to_ad = pd.Series(np.nan, state.index)
    for header, codes in _DUE_TO_AD.items():
        cause = tidy.number(header)
        is_due_to_ad = is_due_to_ad.fillna(cause.isin(codes).astype(float).where(cause.notna()))
    return state.mask((state == "AD") & (is_due_to_ad != 1), OTHER_DEMENTIA)


def _tests(table: Table) -> Table:
    tidy = _start(table, _DATE_PARTS[1:])
    tidy.columns[headers.MONTHS] = tidy.columns[_CALENDAR]
    tidy.leave_out(tidy.number("NACCMVOL") == 0, "the scan has no volumes.")
    tidy.take_all(_SCAN_VOLUMES)
    for name, ways in _VOLUMES.items():
        for way in (way for way in ways if table.has(*way)):
            in_cc = tidy.sum_of(way, _NO_VOLUME)
            tidy.take(name, way[0], Column(unit="cc", method="NACC MRI"), in_cc)
    for name, (header, assay) in _CSF.items():
        if table.has(header):
            tidy.take(name, table.find(header) or header, Column())
            tidy.measured_by(name, "NACC assay " + table.text(assay), tidy.get(name).notna())
    return tidy.table("NACC")
