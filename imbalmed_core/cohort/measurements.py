"""One column of a table as the values of one variable."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from imbalmed_core.cohort import cells as read
from imbalmed_core.cohort.cohort import Note
from imbalmed_core.cohort.spec import Column
from imbalmed_core.cohort.tables import Table
from imbalmed_core.cohort.variables import (
    Variable,
    dictionary,
    key,
    known_headers,
    level_spellings,
    number_text,
)
from imbalmed_core.errors import InputError

MAX_CATEGORIES = 20
_UNIT_FACTORS = {
    "mm³": {"mm3": 1.0, "cc": 1e3, "cm3": 1e3, "cm³": 1e3, "ml": 1e3},
    "pg/mL": {"ngl": 1.0, "ngml": 1e3},
    "years": {"months": 1 / 12, "days": 1 / 365.25},
}
_SEX_FLAGS = {"male": ("Female", "Male"), "female": ("Male", "Female")}
_GENOTYPE = r"(?i)(?:apoe)?\s*[eε]?([234])\s*[/|,_-]?\s*[eε]?([234])"


@dataclass(frozen=True)
class Measurement:
    values: pd.Series
    impossible: pd.Series
    notes: list[Note]


def identify(table: Table, header: str, modality: str, column: Column) -> tuple[Variable, Column]:
    """The variable that a column holds, and the description that pins that choice for next time."""
    if column.variable is None and key(header) in _SEX_FLAGS and not column.labels:
        sexes = _SEX_FLAGS[key(header)]
        labels = {word: sexes[flag] for word, flag in (read.YES_NO | {"0": 0, "1": 1}).items()}
        column = column.model_copy(update={"variable": "PTGENDER", "labels": labels})
    known = dictionary().get(column.variable or "")
    if column.variable is None and (namesake := known_headers().get(key(header))):
        known = None if _has_another_scale(table, header, namesake, column) else namesake
    if known:
        variable = replace(known, modality=modality, label=column.label or known.label)
    else:
        variable = _own_variable(table, header, modality, column)
    return variable, column.model_copy(update={"variable": known.name if known else "own"})


def _has_another_scale(table: Table, header: str, variable: Variable, column: Column) -> bool:
    """Tell a transformed or recoded column from one with a few typing errors or missing codes."""
    cells = _present(table, header, column)
    wrong = measure(table, header, variable, column).impossible[cells.index]
    distinct, distinct_wrong = cells.nunique(), cells[wrong].nunique()
    return bool(len(cells) >= 10 and wrong.all()) or distinct_wrong > max(8, 0.3 * distinct)


def _own_variable(table: Table, header: str, modality: str, column: Column) -> Variable:
    cells = _present(table, header, column)
    levels = list(dict.fromkeys(m for m in column.labels.values() if isinstance(m, str)))
    if not column.labels and _numbers(table, cells, column).isna().mean() > 0.5:
        levels = sorted(read.coded(cells, {cell: cell for cell in cells.unique()[::-1]}).unique())
    if len(levels) > MAX_CATEGORIES:
        raise InputError(
            f"{table.name}, column {header!r} holds text of {len(levels):,} kinds; a category can "
            f"have {MAX_CATEGORIES}. Take it out of the spec's modalities."
        )
    low, high = column.range or (None, None)
    return Variable(
        name=f"{header} (own scale)" if header in dictionary() else header,
        label=column.label or header.replace("_", " "),
        modality=modality,
        unit=column.unit or "",
        low=low,
        high=high,
        levels=tuple(levels),
        methods=(column.method,) if column.method else (),
        defines_diagnosis=bool(re.search(r"(?i)(?<![a-z])cdr|cdr(?![a-z])", header)),
    )


def _present(table: Table, header: str, column: Column) -> pd.Series:
    """The cells that are neither empty nor one of this column's missing codes."""
    cells = table.column(header)
    absent = read.is_missing(cells)
    if column.missing:
        absent |= read.coded(cells, {str(code): True for code in column.missing}).notna()
    return cells[~absent]


def _numbers(table: Table, cells: pd.Series, column: Column) -> pd.Series:
    values = read.numbers(table, cells)
    if column.labels or values.isna().any():
        labelled = read.coded(cells, read.YES_NO | column.labels)
        values = pd.to_numeric(labelled, errors="coerce").fillna(values).astype(float)
    return values


def measure(table: Table, header: str, variable: Variable, column: Column) -> Measurement:
    """Read a column in the variable's unit. Impossible cells come back empty, and are noted."""
    cells = _present(table, header, column)
    notes: list[Note] = []
    if variable.levels:
        values = read.coded(cells, level_spellings(variable) | column.labels).astype("str")
        values = values.where(values.isin(variable.levels))
        fault = f"not one of {variable.allowed}"
    else:
        values, changes = _in_own_unit(table, cells, variable, column)
        notes += [Note("converted", table.name, change, header) for change in changes]
        outside = values.notna() & ~is_possible(values, variable)
        fault = "not a number"
        if outside.any():
            kind = "whole numbers from " if variable.whole else ""
            fault = (
                f"{number_text(values[outside].iloc[0])} is impossible for {variable.label}, "
                f"which takes {kind}{variable.allowed} {variable.unit}"
            ).strip()
        values = values.mask(outside)
    wrong = values.index[values.isna()]
    if len(wrong):
        cure = "Correct it, or leave the cell empty if it was not measured."
        notes.append(Note("impossible", table.name, f"{fault}. {cure}", header, tuple(wrong)))
    rows = table.cells.index
    return Measurement(values.reindex(rows), pd.Series(rows.isin(wrong), rows), notes)


def is_possible(values: pd.Series | np.ndarray, variable: Variable) -> np.ndarray:
    low = -np.inf if variable.low is None else variable.low
    high = np.inf if variable.high is None else variable.high
    possible = np.asarray((values >= low) & (values <= high) & np.isfinite(values))
    return possible & np.asarray(values % 1 == 0) if variable.whole else possible


def _in_own_unit(
    table: Table, cells: pd.Series, variable: Variable, column: Column
) -> tuple[pd.Series, list[str]]:
    values, changes = _numbers(table, cells, column), []
    if variable.unit and values.isna().any():
        bare = cells.str.replace(rf"(?i)\s*{re.escape(variable.unit)}$", "", regex=True)
        values = values.fillna(read.numbers(table, bare))
    if variable.name == "APOE4" and (genotype := cells.str.fullmatch(_GENOTYPE)).any():
        values = values.mask(genotype, cells.str.count("4"))
        changes.append("genotypes were counted as ε4 alleles.")
    if bounded := int((cells.str.match("[<>≤≥]") & values.notna()).sum()):
        changes.append(f"{bounded:,} of its results lie beyond a limit, and count as that limit.")

    unit = column.unit or variable.unit
    # Each volume's range spans less than a factor of 1,000, so cc cannot pass for mm³.
    in_cc = is_possible(values * 1000, variable)
    if unit == "mm³" and in_cc.sum() > is_possible(values, variable).sum():
        unit = "cc"
    if key(unit) != key(variable.unit):
        factor = _UNIT_FACTORS.get(variable.unit, {}).get(key(unit))
        if factor is None:
            raise InputError(
                f"{table.name}, column {cells.name!r}: {unit} cannot be converted to the unit of "
                f'{variable.label}. Correct the unit, or set variable = "own" in the spec.'
            )
        values = (values * factor).round(9)
        changes.append(f"{unit} were converted to {variable.unit}.")
    return values, changes
