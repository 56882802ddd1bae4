"""What all of ADNI's tables share: the person, the visit, and the codes of the diagnosis."""

import pandas as pd

from imbalmed_core.cohort import cells as read
from imbalmed_core.cohort import headers
from imbalmed_core.cohort.layouts.tidy import Tidy
from imbalmed_core.cohort.table import Table
from imbalmed_core.cohort.timeline import DIAGNOSIS_WORDS

PHASE_CODE = "phase's own visit code"
SCREENING, BASELINE, FAILED = "sc", "bl", "f"
DATES = ("EXAMDATE", "VISDATE", "SCANDATE")
_FIRST_VISITS = {
    **dict.fromkeys(["sc", "scmri", "v01", "v02", "4_sc"], SCREENING),
    **dict.fromkeys(["bl", "m0", "m00", "v03", "4_bl"], BASELINE),
    "f": FAILED,
}
_STATES = {"1": "CN", "2": "MCI", "3": "AD"}
_CHANGES = dict(zip("179248356", ["CN"] * 3 + ["MCI"] * 3 + ["AD"] * 3, strict=True))
_DIAGNOSIS_CODES = {
    "DIAGNOSIS": _STATES,
    "DXCURREN": _STATES,
    "DXCHANGE": _CHANGES,
    "PHC_Diagnosis": _STATES,
}
COLUMNS = ("RID", "PTID", "VISCODE", "VISCODE2", *DATES, *_DIAGNOSIS_CODES)


def start(table: Table) -> Tidy:
    """A tidy table with its keys. Its code is "sc", "bl", "f", "mNN", or empty if not known."""
    tidy = Tidy(table, "adni", rid(table.text("RID", "PTID")))  # `ID` is a record, not a person.
    raw = table.text("VISCODE").str.lower()
    tidy.columns |= {
        headers.NAME: table.text("PTID"),
        headers.CODE: _from_baseline(table.text("VISCODE2").str.lower())
        .fillna(_from_baseline(raw))
        .fillna(""),
        PHASE_CODE: raw,
        headers.DATE: read.date_text(tidy.date(*DATES)),
    }
    return tidy


def rid(ids: pd.Series) -> pd.Series:
    """The RID with which a PTID ends, also inside a scan's name."""
    return ids.str.replace(
        r"(?i)^(?:(?:sub-ADNI)?\d{3}_?S_?)?0*(\d+)(?:[._].*)?$", r"\1", regex=True
    )


def _from_baseline(codes: pd.Series) -> pd.Series:
    """The codes that count from the person's own baseline; "v06" and "init", for two, do not."""
    months = codes.str.replace("^m0+", "m", regex=True).where(codes.str.fullmatch("m[0-9]{1,3}"))
    return codes.map(_FIRST_VISITS).astype("str").fillna(months)


def nominal_months(codes: pd.Series) -> pd.Series:
    return pd.to_numeric(codes.replace(BASELINE, "m0").str.extract("^m([0-9]+)$")[0]).astype(float)


def coded_diagnoses(tidy: Tidy) -> pd.Series:
    """CN, MCI or AD, from whichever column each phase filled; empty where none is."""
    table = tidy.source
    diagnoses = pd.Series(None, table.cells.index, object)
    for header, codes in _DIAGNOSIS_CODES.items():
        if table.find(header):
            # Labelled, a change reads "Conversion: MCI to Dementia".
            stated = table.text(header).str.replace(r"(?i)^.*(:\s*|\sto\s+)", "", regex=True)
            diagnoses = diagnoses.where(
                diagnoses.notna(), read.coded(table, stated, DIAGNOSIS_WORDS | codes)
            )
    return diagnoses.fillna("").astype(str)
