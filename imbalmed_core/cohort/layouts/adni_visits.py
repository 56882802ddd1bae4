"""ADNI's tidied tables, joined on person and visit."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from imbalmed_core.cohort import cells as read
from imbalmed_core.cohort.headers import CODE, DATE, DIAGNOSIS, MONTHS, NAME, PERSON, PROBLEM
from imbalmed_core.cohort.joining import Keyed, attached
from imbalmed_core.cohort.layouts.adni_instruments import BIRTH, LAYOUT
from imbalmed_core.cohort.layouts.adni_keys import BASELINE, SCREENING, nominal_months
from imbalmed_core.cohort.layouts.tidy import has_findings, variables_in
from imbalmed_core.cohort.notes import Note
from imbalmed_core.cohort.table import Table, padded
from imbalmed_core.cohort.variables import dictionary
from imbalmed_core.phrases import listed

VISIT = [PERSON, CODE]


def joined_visits(merged: Table | None, instruments: list[Table]) -> Table:
    """A row per visit. Where tables disagree, the earlier one in the list stands."""
    tables = [merged, *instruments] if merged else instruments
    notes = [note for table in tables for note in table.notes]
    enrolled = _enrolled(tables)
    coded, uncoded, personal = [], [], []
    for table in tables:
        if not (variables_in(table) or table.find(DIAGNOSIS, BIRTH)):
            notes += table.noted("left out", "it holds none of the known variables.")
        is_outside = ~table.cells[PERSON].isin(enrolled)
        notes += table.noted("left out", "this person was screened only.", rows=is_outside)
        cells = table.cells[~is_outside].replace("", np.nan)
        fixed = [name for name in variables_in(table) if dictionary()[name].fixed]
        personal.append(cells.filter([PERSON, NAME, BIRTH, *fixed]).groupby(PERSON).first())
        found = cells[has_findings(cells) | cells[PROBLEM].notna()]
        coded.append(found.dropna(subset=CODE))
        uncoded.append(replace(table, cells=padded(found[found[CODE].isna()]), notes=[]))

    people = reduce(_filled, personal)
    visits = reduce(_filled, map(_by_visit, coded))
    if visits.empty:  # Only such tables as APOERES were given.
        visits = people[[]].assign(**{CODE: BASELINE}).set_index(CODE, append=True)
    visits[DATE] = _by_visit(pd.concat(own[[*VISIT, DATE]] for own in coded))[DATE]
    visits = _filled(
        visits.reset_index(),
        people.loc[visits.index.get_level_values(PERSON)].reset_index(drop=True),
    )
    seen = _calendar(visits)
    visits[MONTHS] = _months_since_baseline(visits, seen)
    if BIRTH in visits:
        visits["AGE"] = ((seen - visits[BIRTH]) / 12).round(2).fillna(visits.get("AGE", np.nan))

    name = listed((table.name for table in tables), 3)
    base = Keyed(Table(name, padded(visits), layout=LAYOUT, notes=notes), visits[PERSON], time=seen)
    for table in uncoded:
        base = _by_date(base, table)
    return base.table


def _enrolled(tables: list[Table]) -> pd.Series:
    """Whoever was seen after screening; everyone, if these tables cannot tell."""
    keys = pd.concat(table.cells[VISIT] for table in tables)
    can_tell = any((t.cells[CODE] == BASELINE).any() and t.has(DIAGNOSIS) for t in tables)
    return keys.loc[~keys[CODE].isin([SCREENING, ""]) | (not can_tell), PERSON]


def _by_visit(cells: pd.DataFrame) -> pd.DataFrame:
    """Screening and baseline make one visit, column by column, baseline first."""
    ordered = cells.sort_values(CODE, key=lambda code: code == SCREENING, kind="stable")
    return ordered.replace({CODE: {SCREENING: BASELINE}}).groupby(VISIT, sort=False).first()


def _filled(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    index = ours.index.union(theirs.index, sort=False)
    ours, theirs = ours.reindex(index), theirs.reindex(index)
    shared = {name: ours[name].fillna(theirs[name]) for name in theirs if name in ours}
    return pd.concat([ours.assign(**shared), theirs.drop(columns=list(shared))], axis=1)


def _calendar(cells: pd.DataFrame) -> pd.Series:
    return read.in_months(pd.to_datetime(cells[DATE], format="%Y-%m-%d", errors="coerce"))


def _months_since_baseline(visits: pd.DataFrame, seen: pd.Series) -> pd.Series:
    """Real elapsed time where the dates give it, else the visit's nominal month."""
    start = seen.where(visits[CODE] == BASELINE).groupby(visits[PERSON]).transform("first")
    months = visits[MONTHS].fillna(seen - start) if MONTHS in visits else seen - start
    # A mistyped date can put a visit before the baseline, or on another visit's day.
    is_odd = visits[[PERSON]].assign(at=months).duplicated(keep=False) | (months < 0)
    return months.mask(is_odd).fillna(nominal_months(visits[CODE]))


def _by_date(base: Keyed, table: Table) -> Keyed:
    """Rows whose code does not count from baseline go to the nearest visit."""
    if table.cells[PERSON].isin(base.person).any():
        return attached(base, Keyed(table, table.cells[PERSON], time=_calendar(table.cells)))
    everything = pd.Series(True, table.cells.index)
    lost: list[Note] = table.noted("left out", "its visit is not known.", rows=everything)
    return replace(base, table=replace(base.table, notes=base.table.notes + lost))
