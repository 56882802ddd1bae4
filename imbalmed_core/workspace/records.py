"""Patients and visits as the workspace keeps them, and their way to and from a cohort."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from imbalmed_core.cohort.cohort import Cohort, visit_frame
from imbalmed_core.cohort.measurements import is_possible
from imbalmed_core.cohort.variables import Variable

TYPED = "Typed in"
DIAGNOSIS = ":diagnosis"  # Its entry's name, kept apart from every variable's.


class Entry(NamedTuple):
    """A value and where it came from."""

    value: float | str | None  # None if someone emptied it
    method: str
    source: str
    corrects: float | str | None = None  # the file's value that a typed one replaced


@dataclass(frozen=True)
class Visit:
    date: str
    time: float | None  # months on its file's clock
    setting: str
    died: bool
    entries: dict[str, Entry]
    key: int | None = None

    def value(self, name: str) -> float | str | None:
        return self.entries[name].value if name in self.entries else None

    def is_same_as(self, other: "Visit") -> bool:
        if self.date and other.date:
            return self.date == other.date
        return self.time == other.time and (self.time is not None or self.date == other.date)

    def updated_by(self, new: "Visit", source: str) -> "Visit":
        """With a file's newer values. A correction outlasts the very value that it corrected."""
        entries = {name: old for name, old in self.entries.items() if old.source != source}
        for name, entry in new.entries.items():
            old = self.entries.get(name)
            if old and (old[:2] == entry[:2] or old.corrects == entry.value):
                entry = old
            entries[name] = entry
        return replace(
            self,
            date=new.date or self.date,
            time=new.time,
            setting=new.setting or self.setting,
            died=new.died or self.died,
            entries=entries,
        )


@dataclass(frozen=True)
class Patient:
    collection: str  # IDs are unique within one collection only
    patient_id: str
    name: str
    simulated: bool
    visits: list[Visit] = field(default_factory=list)
    key: int | None = None

    @property
    def history(self) -> list[Visit]:
        """The visits, earliest first."""
        if all(visit.time is not None for visit in self.visits):
            return sorted(self.visits, key=lambda visit: visit.time or 0)
        return sorted(self.visits, key=lambda visit: (visit.date, visit.time or 0))


def patients_of(cohort: Cohort, collection: str) -> Iterator[Patient]:
    rows = cohort.visits.assign(time=cohort.clock).to_dict("records")
    values, methods = (frame.to_dict("index") for frame in (cohort.values, cohort.methods))
    for positions in cohort.visits.groupby("patient_id", sort=False).indices.values():
        visits = []
        for position in positions:
            row = rows[position]
            own = values[position] | {DIAGNOSIS: row["diagnosis"] or None}
            entries = {
                name: Entry(value, methods[position].get(name, ""), cohort.source)
                for name, value in own.items()
                if pd.notna(value)
            }
            time = None if np.isnan(row["time"]) else round(row["time"], 4)
            visits.append(Visit(row["date"], time, row["setting"], row["died"], entries))
        name = max((rows[position]["name"] for position in positions), key=len)
        yield Patient(collection, row["patient_id"], name, row["simulated"], visits)


def cohort_of(seen: Sequence[tuple[Patient, Visit]], variables: Mapping[str, Variable]) -> Cohort:
    """A row for each of these visits, with the values of `variables`."""
    index = pd.RangeIndex(len(seen))
    visits = visit_frame(
        index,
        patient_id=[patient.patient_id for patient, _ in seen],
        name=[patient.name for patient, _ in seen],
        simulated=[patient.simulated for patient, _ in seen],
        date=[visit.date for _, visit in seen],
        diagnosis=[visit.value(DIAGNOSIS) or "" for _, visit in seen],
        setting=[visit.setting for _, visit in seen],
        died=[visit.died for _, visit in seen],
    )
    values, methods, absent = {}, {}, Entry(None, "", "")
    for name, variable in variables.items():
        entries = [visit.entries.get(name, absent) for _, visit in seen]
        stored = [entry.value for entry in entries]
        if variable.methods:
            methods[name] = [entry.method for entry in entries]
        if variable.levels:
            values[name] = pd.array(stored, "str")
            continue
        # Another model's column of the same name may have held something else.
        values[name] = np.array([None if isinstance(v, str) else v for v in stored], float)
        wrong = pd.notna(np.array(stored, object)) & ~is_possible(values[name], variable)
        if wrong.any():
            visits.loc[wrong, "problem"] = f"{variable.label} is not on this model's scale."
    return Cohort(
        visits, pd.DataFrame(values, index), pd.DataFrame(methods, index), dict(variables)
    )
