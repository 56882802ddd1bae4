"""One column of a table as the values of one variable."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from imbalmed_core.cohort import cells as read
from imbalmed_core.cohort.notes import Note
from imbalmed_core.cohort.spec import Column
from imbalmed_core.cohort.table import Table, as_text
from imbalmed_core.cohort.variables import (
    UNIT_FACTORS,
    Variable,
    dictionary,
    key,
    known_variable,
    level_spellings,
    number_text,
)
from imbalmed_core.errors import InputError

MAX_CATEGORIES = 20
SEX_FLAGS = {"male": ("Female", "Male"), "female": ("Male", "Female")}
_GENOTYPE = r"(?i)(?:apoe)?\s*[eε]?([234])\s*[/|,_-]?\s*[eε]?([234])"
# What a spreadsheet makes of 3/4. Either way round, the date holds the same two alleles.
_GENOTYPE_AS_DATE = (
    r"(?i)\d{4}-0([234])-0([234])|0?([234])[/.]0?([234])[/.]\d{2,4}"
    r"|0?([234])[-. ]+(feb|mar|apr)|(feb|mar|apr)[-. ]+0?([234])"
)


@dataclass(frozen=True)
class Measurement:
    values: pd.Series
    impossible: pd.Series
    notes: list[Note]


def identify(table: Table, header: str, modality: str, column: Column) -> tuple[Variable, Column]:
    """The variable that a column holds, and the description that pins that choice for next time."""
    if column.variable is None and key(header) in SEX_FLAGS and not column.labels:
        labels = {word: SEX_FLAGS[key(header)][flag] for word, flag in read.FLAGS.items()}
        column = column.model_copy(update={"variable": "PTGENDER", "labels": labels})
    known = dictionary().get(column.variable or "")
    namesake, unit = known_variable(header)
    if column.variable is None and namesake:
        stated = column.model_copy(update={"unit": column.unit or unit})
        if not _has_another_scale(table, header, namesake, stated):
            known, column = namesake, stated
    if known:
        variable = replace(known, modality=modality, label=column.label or known.label)
    else:
        variable = _own_variable(table, header, modality, column)
    return variable, column.model_copy(update={"variable": known.name if known else "own"})


def _has_another_scale(table: Table, header: str, variable: Variable, column: Column) -> bool:
    """Tell a transformed or recoded column from one with a few typing errors or missing codes."""
    wrong = measure(table, header, variable, column).impossible
    if not wrong.any():
        return False
    cells = _present(table, header, column)
    distinct, distinct_wrong = cells.nunique(), cells[wrong[cells.index]].nunique()
    is_all_wrong = wrong.sum() == len(cells) and len(cells) >= 10 and distinct > 1
    return bool(is_all_wrong) or distinct_wrong > max(8, 0.3 * distinct)


def own_number(header: str, modality: str, title: str | None = None) -> Variable:
    """A number that the dictionary does not know."""
    return Variable(
        name=f"{header} (own scale)" if header in dictionary() else header,
        label=title or header.replace("_", " "),
        modality=modality,
        defines_diagnosis="cdr" in header.casefold(),
    )


def _own_variable(table: Table, header: str, modality: str, column: Column) -> Variable:
    cells = _present(table, header, column)
    levels = list(dict.fromkeys(m for m in column.labels.values() if isinstance(m, str)))
    in_file = table.value_labels.get(header, {})
    if not column.labels and len(cells) and read.coded(table, cells, in_file).notna().all():
        levels = list(dict.fromkeys(in_file.values()))
    elif not column.labels and _numbers(table, cells, column).isna().mean() > 0.5:
        spellings = {read.label_key(cell): cell for cell in cells.unique()[::-1]}
        levels = sorted(spellings.values())
    if len(levels) > MAX_CATEGORIES:
        raise InputError(
            f"{table.name}, column {header!r} holds text of {len(levels):,} kinds; a category can "
            f"have {MAX_CATEGORIES}. Take it out of the spec's modalities."
        )
    low, high = column.range or (None, None)
    return replace(
        own_number(header, modality, column.label or table.titles.get(header)),
        unit=column.unit or "",
        low=low,
        high=high,
        levels=tuple(levels),
        methods=(column.method,) if column.method else (),
    )


def _present(table: Table, header: str, column: Column) -> pd.Series:
    """The cells that are neither empty nor one of this column's missing codes."""
    cells = table.column(header)
    absent = read.is_missing(cells)
    codes = {str(code): True for code in column.missing}
    in_file = table.value_labels.get(header, {})
    codes |= {code: True for code, label in in_file.items() if read.means_missing(label)}
    if codes and cells.dtype.kind == "f":
        absent |= cells.isin([n for n in map(read.label_key, codes) if isinstance(n, float)])
    elif codes:
        absent |= read.coded(table, cells, codes).notna()
    return cells[~absent]


def _numbers(table: Table, cells: pd.Series, column: Column) -> pd.Series:
    values = read.numbers(table, cells)
    if column.labels or values.isna().any():
        labelled = read.coded(table, cells, read.YES_NO | column.labels)
        values = pd.to_numeric(labelled, errors="coerce").fillna(values).astype(float)
    return values


def measure(table: Table, header: str, variable: Variable, column: Column) -> Measurement:
    """Read a column in the variable's unit. Impossible cells come back empty, and are noted."""
    cells = _present(table, header, column)
    notes: list[Note] = []
    if variable.levels:
        values = read.coded(table, cells, level_spellings(variable) | column.labels).astype("str")
        values = values.where(values.isin(variable.levels))
        fault = f"not one of {variable.allowed}"
    else:
        values, changes = _in_own_unit(table, cells, variable, column)
        notes += [note for change in changes for note in table.noted("converted", change, header)]
        numbers, fault = values.to_numpy(), "not a number"
        if (outside := ~np.isnan(numbers) & ~is_possible(numbers, variable)).any():
            kind = "whole numbers from " if variable.whole else ""
            fault = (
                f"{number_text(numbers[outside][0])} is impossible for {variable.label}, "
                f"which takes {kind}{variable.allowed} {variable.unit}"
            ).strip()
            values = values.mask(outside)
    rows = table.cells.index
    is_empty = values.isna()
    wrong = is_empty[is_empty].reindex(rows, fill_value=False)
    cure = "Correct it, or leave the cell empty if it was not measured."
    notes += table.noted("impossible", f"{fault}. {cure}", header, wrong)
    return Measurement(values.reindex(rows), wrong, notes)


def problem_with(header: str, variable: Variable) -> str:
    """Why a visit with an impossible value gets no number."""
    allowed = f" (it takes {variable.allowed})" if variable.allowed else ""
    return f"Column {header!r} holds an impossible value{allowed}. Correct or empty that cell."


def is_possible(values: pd.Series | np.ndarray, variable: Variable) -> np.ndarray:
    numbers = np.asarray(values)
    low = -np.inf if variable.low is None else variable.low
    high = np.inf if variable.high is None else variable.high
    possible = (numbers >= low) & (numbers <= high) & np.isfinite(numbers)
    return possible & (np.floor(numbers) == numbers) if variable.whole else possible


def _allele_counts(cells: pd.Series) -> pd.Series:
    def count(cell: str) -> float:
        found = re.fullmatch(_GENOTYPE, cell) or re.fullmatch(_GENOTYPE_AS_DATE, cell)
        return sum((a or "").lower() in ("4", "apr") for a in found.groups()) if found else np.nan

    text = as_text(cells)
    return text.map({cell: count(cell) for cell in text.unique()}).astype(float)


def _in_own_unit(
    table: Table, cells: pd.Series, variable: Variable, column: Column
) -> tuple[pd.Series, list[str]]:
    values, changes = _numbers(table, cells, column), []
    if cells.dtype.kind != "f":
        if variable.unit and values.isna().any():
            bare = cells.str.replace(rf"(?i)\s*{re.escape(variable.unit)}$", "", regex=True)
            values = values.fillna(read.numbers(table, bare))
        if bounded := int((cells.str.contains(read.BOUND) & values.notna()).sum()):
            changes.append(
                f"{bounded:,} of its results lie beyond a limit, and count as that limit."
            )
    if variable.name == "APOE4" and (alleles := _allele_counts(cells)).notna().any():
        values = alleles.fillna(values)
        changes.append("genotypes were counted as ε4 alleles.")

    factors, in_file = UNIT_FACTORS.get(variable.unit, {}), table.units.get(str(cells.name), "")
    stated = [unit for unit in (in_file, f"{in_file}s") if key(unit) in factors]
    unit = column.unit or next(iter(stated), variable.unit)
    # Each volume's range spans less than a factor of 1,000, so cc cannot pass for mm³.
    if (
        unit == "mm³"
        and np.sum(is_possible(values * 1000, variable)) > is_possible(values, variable).sum()
    ):
        unit = "cc"
    if key(unit) != key(variable.unit):
        if key(unit) not in factors:
            raise InputError(
                f"{table.name}, column {cells.name!r}: {unit} cannot be converted to the unit of "
                f'{variable.label}. Correct the unit, or set variable = "own" in the spec.'
            )
        values = (values * factors[key(unit)]).round(9)
        changes.append(f"{unit} were converted to {variable.unit}.")
    return values, changes
