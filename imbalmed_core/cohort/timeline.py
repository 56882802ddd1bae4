"""The columns of a table that say who was seen when, and what became of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from imbalmed_core.cohort import cells as read
from imbalmed_core.cohort import outcomes
from imbalmed_core.cohort.cohort import CENSORED, COMPETING, DEMENTIA, Note, visit_frame
from imbalmed_core.cohort.spec import MONTHS_PER, Spec, normal_setting
from imbalmed_core.cohort.tables import Table
from imbalmed_core.errors import InputError

SETTING_COLUMN, SIMULATED_COLUMN = "setting", "SIMULATED"

_DIAGNOSIS_WORDS = {
    "CN": ("CN", "NL", "NC", "SMC", "SCD", "normal", "cognitively normal", "control", "healthy"),
    "MCI": ("MCI", "EMCI", "LMCI", "aMCI", "mild cognitive impairment"),
    "AD": ("AD", "dementia", "demented", "Alzheimer", "Alzheimer's", "Alzheimer's disease"),
}
_DIAGNOSES = {word: name for name, words in _DIAGNOSIS_WORDS.items() for word in words}
_FLAGS = read.YES_NO | {"0": 0, "1": 1}
_EVENTS = _FLAGS | {"2": 2, "censored": 0, "dementia": 1, "death": 2, "died": 2, "dead": 2}
_LONGEST_FOLLOW_UP_MONTHS = 60 * 12


@dataclass
class Timeline:
    """Reads a table's role columns into `Cohort.visits`, noting what it cannot read."""

    table: Table
    spec: Spec
    notes: list[Note] = field(default_factory=list)

    def visits(self) -> pd.DataFrame:
        table, spec = self.table, self.spec
        visits = visit_frame(table.cells.index, setting=spec.setting or "")
        visits["patient_id"] = self._ids()
        if spec.name:
            visits["name"] = table.column(spec.name)
        if spec.visits.date:
            visits["date"] = self._dates(spec.visits.date).dt.strftime("%Y-%m-%d").fillna("")
        if clock := spec.visits.time or spec.visits.date:
            visits["time"] = self._clock(clock)
        if table.find(SETTING_COLUMN):
            settings = table.column(SETTING_COLUMN)
            visits["setting"] = settings.mask(read.is_missing(settings), "").map(normal_setting)
        if table.find(SIMULATED_COLUMN):
            visits["simulated"] = self._coded(SIMULATED_COLUMN, _FLAGS, "1 or 0") == 1
        if spec.outcome.diagnosis:
            visits["diagnosis"] = self._diagnoses(spec.outcome.diagnosis)
        for note in self.notes:
            visits.loc[list(note.rows), "problem"] = f"Column {note.column!r}: {note.text}"
        return self._with_follow_up(visits)

    def _ids(self) -> pd.Series:
        if not self.spec.id:
            rows = self.table.cells.index
            return pd.Series(np.arange(1, len(rows) + 1), rows).astype(str)
        ids = self.table.column(self.spec.id)
        if (ids == "").any():
            raise InputError(
                f"{self.table.name}, row {(ids == '').idxmax()}, column {ids.name!r}: the patient "
                "ID is empty. Fill it in, or delete the row."
            )
        return ids

    def _checked(self, column: str, values: pd.Series, fault: str) -> pd.Series:
        wrong = values.isna() & ~read.is_missing(self.table.column(column))
        if wrong.any():
            rows = tuple(values.index[wrong])
            self.notes.append(Note("impossible", self.table.name, fault, column, rows))
        return values

    def _coded(self, column: str, labels: Mapping[str, Any], expected: str) -> pd.Series:
        values = read.coded(self.table.column(column), labels)
        return self._checked(column, values, f"not understood. Write {expected}.")

    def _diagnoses(self, column: str) -> pd.Series:
        labels = _DIAGNOSES | self.spec.outcome.diagnosis_labels
        expected = "CN, MCI or AD, or explain the labels under diagnosis_labels in the spec"
        return self._coded(column, labels, expected).fillna("").astype(str)

    def _dates(self, column: str) -> pd.Series:
        dates = read.dates(self.table, self.table.column(column), self.spec.date_order)
        return self._checked(column, dates, "not a date. Write it as YYYY-MM-DD.")

    def _clock(self, column: str) -> pd.Series:
        """A point in time, in months on the clock of `[visits]`."""
        if self.spec.visits.time:
            times = read.numbers(self.table, self.table.column(column))
            times = self._checked(column, times, "not a number. Correct it.")
            return times * MONTHS_PER[self.spec.visits.unit]
        return (self._dates(column) - pd.Timestamp(0)).dt.days * MONTHS_PER["days"]

    def _months_until(self, column: str, visits: pd.DataFrame) -> pd.Series:
        """Months from each visit to the moment that an outcome column gives."""
        if not self.spec.outcome.months:
            return (self._clock(column) - visits["time"]).round(6)
        unit = self.spec.outcome.unit
        months = read.numbers(self.table, self.table.column(column)) * MONTHS_PER[unit]
        fault = f"not a time of 0 to 60 years in {unit}. Correct it, or the spec's outcome unit."
        return self._checked(
            column, months.where(months.between(0, _LONGEST_FOLLOW_UP_MONTHS)), fault
        )

    def _with_follow_up(self, visits: pd.DataFrame) -> pd.DataFrame:
        described = self.spec.outcome
        has_clock = visits["time"].notna().any()
        if described.event:
            outcome = self._recorded_follow_up(visits, described.event)
            had_dementia = (outcome["event"] == DEMENTIA) & (outcome["months"] <= 0)
            visits["diagnosis"] = visits["diagnosis"].mask(had_dementia, "AD")
            if described.onset == "midpoint":
                outcome = outcomes.around_midpoint(visits, outcome)
        elif described.diagnosis and has_clock:
            outcome = outcomes.from_diagnoses(visits)
        else:
            outcome = visits[outcomes.FOLLOW_UP]

        if described.death_time and (has_clock or described.months):
            to_death = self._months_until(described.death_time, visits)
            if described.death:
                to_death = to_death.where(self._coded(described.death, _FLAGS, "1 or 0") == 1)
            to_death = self._death_from_any_row(visits, to_death) if has_clock else to_death
            visits["died"] = to_death.notna()
            outcome = outcomes.with_deaths(outcome, to_death)
        if self._is_scheduled(outcome):
            outcome = outcomes.at_horizons(outcome)

        if has_clock:
            visits["diagnosis"] = outcomes.carried_diagnoses(visits)
        unusable = (visits["diagnosis"] == "AD") | (outcome["months"] < 0)
        visits[outcomes.FOLLOW_UP] = outcome.mask(unusable | outcome.isna().any(axis=1))
        if has_clock and self.spec.visits.baseline == "first":
            first = visits.groupby("patient_id")["time"].transform("min")
            visits["is_baseline"] = (visits["time"] == first) | first.isna()
        return visits

    @staticmethod
    def _death_from_any_row(visits: pd.DataFrame, to_death: pd.Series) -> pd.Series:
        """A death is often written on one of a person's rows only."""
        death = (visits["time"] + to_death).groupby(visits["patient_id"]).transform("max")
        return death - visits["time"]

    def _recorded_follow_up(self, visits: pd.DataFrame, event_column: str) -> pd.DataFrame:
        described = self.spec.outcome
        expected = (
            f"{CENSORED} (free of dementia), {DEMENTIA} (dementia) or {COMPETING} (competing "
            "event), or explain the labels under event_labels in the spec"
        )
        event = self._coded(event_column, described.event_labels or _EVENTS, expected).astype(float)
        months = self._months_until(described.months or described.until or "", visits)
        free_until = months
        if described.free_until:
            free_until = self._months_until(described.free_until, visits).clip(0, months)
            months = months.fillna(free_until.where(event != DEMENTIA))
            free_until = free_until.where(event == DEMENTIA).fillna(months)
        return pd.DataFrame({"months": months, "free_until": free_until, "event": event})

    def _is_scheduled(self, outcome: pd.DataFrame) -> bool:
        described = self.spec.outcome
        if described.scheduled is not None:
            return described.scheduled
        if not described.event:
            return True  # The times are those of the visits themselves.
        if scheduled := outcomes.looks_scheduled(outcome):
            text = (
                "onsets cluster at scheduled visits, so a visit within three months of a horizon "
                "counts at that horizon."
            )
            self.notes.append(Note("converted", self.table.name, text, described.event))
        return scheduled
