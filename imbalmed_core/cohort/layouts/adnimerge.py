"""ADNIMERGE, ADNI's merged table: one row per person and visit."""

from dataclasses import replace

import pandas as pd

from imbalmed_core.cohort import cells as read
from imbalmed_core.cohort.assembly import assemble
from imbalmed_core.cohort.cohort import Cohort, Note
from imbalmed_core.cohort.measurements import measure
from imbalmed_core.cohort.spec import MONTHS_PER, Column, Outcome, Spec, Visits
from imbalmed_core.cohort.tables import Table
from imbalmed_core.cohort.timeline import SETTING_COLUMN, SIMULATED_COLUMN
from imbalmed_core.cohort.variables import dictionary, missing_codes
from imbalmed_core.errors import InputError

KEY_COLUMNS = ("RID", "PTID", "VISCODE", "EXAMDATE", "DX_bl", "DX")
DEATH_COLUMN = "DEATHDATE"
_CLOCK = "months since baseline"
# ADNI's own files hold failed segmentations and out-of-range times here.
_ARTEFACTS = (
    *("TRABSCOR", "Ventricles", "Hippocampus", "WholeBrain"),
    *("Entorhinal", "Fusiform", "MidTemp", "ICV"),
)


def recognises(table: Table) -> bool:
    # The per-instrument tables share the keys, but have neither an age nor these diagnoses.
    return bool(
        table.find("RID", "PTID")
        and table.find("VISCODE", "DX_bl")
        and table.find("DX_bl", "DX", "AGE", "Years_bl")
    )


def read_adnimerge(table: Table) -> Cohort:
    person = table.find("RID", "PTID") or ""
    months = _months_since_baseline(table)
    notes: list[Note] = []
    cells = {
        name: table.column(name)
        for name in (person, "PTID", "EXAMDATE", SIMULATED_COLUMN, SETTING_COLUMN)
        if table.find(name)
    }
    cells[_CLOCK] = _text(months)
    cells["DX"] = _diagnoses(table, months == 0)
    variables = {
        name: variable for name, variable in dictionary().items() if table.find(name, f"{name}_bl")
    }
    columns = {
        name: Column(
            variable=name,
            method=next(iter(variable.methods), None),
            missing=list(missing_codes(name, "adni")),
        )
        for name, variable in variables.items()
    }
    cells |= {name: _with_baseline(table, name, months == 0) for name in variables}
    if not variables:
        raise InputError(f"{table.name} has ADNIMERGE's keys but none of its measurements.")
    tidy = Table(table.name, pd.DataFrame(cells))
    if table.find(DEATH_COLUMN) and table.find("EXAMDATE"):
        died, seen = (read.dates(table, table.column(n), None) for n in (DEATH_COLUMN, "EXAMDATE"))
        cells[DEATH_COLUMN] = _text(months + (died - seen).dt.days * MONTHS_PER["days"])
    if "AGE" in variables:
        ages = read.numbers(table, cells["AGE"])
        cells["AGE"] = _text((ages + months / 12).round(2)).where(ages > 0, cells["AGE"])
        text = "the age at baseline was advanced to the age at each visit."
        notes.append(Note("converted", table.name, text, "AGE"))
    for name in variables.keys() & _ARTEFACTS:
        failed = measure(tidy, name, variables[name], columns[name]).impossible
        if 0 < failed.sum() <= 0.02 * len(failed):
            cells[name] = cells[name].mask(failed, "")
            text = f"outside {variables[name].allowed}, so taken as a failed measurement."
            notes.append(Note("left out", table.name, text, name, tuple(failed.index[failed])))

    measured = [
        name for name, v in variables.items() if v.modality != "demographics" and not v.fixed
    ]
    frame = pd.DataFrame(cells)
    attended = (months == 0) | ~frame[["DX", *measured]].apply(read.is_missing).all(axis=1)
    attended |= ~attended.groupby(cells[person]).transform("any")
    for rows, text in (
        (months.isna(), "the time of the visit is not given."),
        (months.notna() & ~attended, "nothing was recorded at the visit."),
    ):
        if rows.any():
            notes.append(Note("left out", table.name, text, rows=tuple(rows.index[rows])))
    frame = frame[months.notna() & attended]
    if frame.empty:
        raise InputError(f"{table.name} gives no visit's time. Fill in VISCODE or Years_bl.")

    modalities: dict[str, list[str]] = {}
    for name in ("assessment", "biospecimen", "imaging", "demographics"):
        if members := [v.name for v in variables.values() if v.modality == name]:
            modalities[name] = members
    spec = Spec(
        id=person,
        name="PTID" if "PTID" in cells and person != "PTID" else None,
        setting="clinic",
        visits=Visits(time=_CLOCK, date="EXAMDATE" if "EXAMDATE" in cells else None),
        outcome=Outcome(diagnosis="DX", death_time=DEATH_COLUMN if DEATH_COLUMN in cells else None),
        modalities=modalities,
        columns=columns,
    )
    cohort = assemble(Table(table.name, frame), spec)
    return replace(cohort, notes=notes + cohort.notes, layout="ADNIMERGE")


def _text(values: pd.Series) -> pd.Series:
    """Numbers as cells that read the same whatever the file's decimal mark."""
    return values.map("{:.12e}".format).astype(str)


def _months_since_baseline(table: Table) -> pd.Series:
    """Real elapsed time where the file has it, else the visit's nominal month."""
    months = pd.Series(float("nan"), table.cells.index)
    for name, factor in (("Years_bl", 12), ("Month_bl", 1)):
        if table.find(name):
            months = months.fillna(read.numbers(table, table.column(name)) * factor)
    if not table.find("VISCODE"):
        return months if months.notna().any() else months.fillna(0)
    code = table.column("VISCODE").str.lower().replace("bl", "m0")
    if months.isna().any() and table.find("EXAMDATE"):
        seen = read.dates(table, table.column("EXAMDATE"), None)
        start = seen.where(code == "m0").groupby(table.cells[table.find("RID", "PTID")])
        months = months.fillna((seen - start.transform("min")).dt.days * MONTHS_PER["days"])
    nominal = pd.to_numeric(code.str.extract("^m([0-9]{1,3})$")[0])
    return months.fillna(nominal)


def _with_baseline(table: Table, name: str, at_baseline: pd.Series) -> pd.Series:
    """A column, with its gaps at baseline filled from its `_bl` twin."""
    cells = table.column(name) if table.find(name) else pd.Series("", table.cells.index, str)
    if table.find(f"{name}_bl"):
        return cells.mask(at_baseline & read.is_missing(cells), table.column(f"{name}_bl"))
    return cells


def _diagnoses(table: Table, at_baseline: pd.Series) -> pd.Series:
    # Older files write a change as "MCI to Dementia"; the last word is the present state.
    return _with_baseline(table, "DX", at_baseline).str.replace(r"(?i)^.*\sto\s+", "", regex=True)
