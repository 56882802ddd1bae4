"""Patients and visits as the workspace keeps them, and their way to and from a cohort."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from imbalmed_core.cohort.cohort import Cohort, visit_frame
from imbalmed_core.cohort.joining import WINDOW_MONTHS
from imbalmed_core.cohort.measurements import is_possible
from imbalmed_core.cohort.outcomes import FOLLOW_UP
from imbalmed_core.cohort.spec import MONTHS_PER
from imbalmed_core.cohort.variables import Variable
from imbalmed_core.imaging.findings import KIND_LABELS, Findings

TYPED = "Typed in"
DIAGNOSIS = ":diagnosis"  # Its entry's name, kept apart from every variable's.
_BATCH = 2000


class Entry(NamedTuple):
    """A value and where it came from."""

    value: float | str | None  # None if someone emptied it
    method: str
    source: str
    corrects: float | str | None = None  # the file's value that a typed one replaced


def entries_to_json(entries: Mapping[str, Entry]) -> str:
    """Grouped by source. An entry is its value, or a list of value, method and `corrects`."""
    grouped: dict[str, dict[str, object]] = {}
    for name, (value, method, source, corrects) in entries.items():
        is_bare = not method and corrects is None
        grouped.setdefault(source, {})[name] = value if is_bare else [value, method, corrects]
    return json.dumps(grouped, separators=(",", ":"))


def entries_from_json(text: str) -> dict[str, Entry]:
    entry = tuple.__new__  # Entry's own constructor takes twice as long, and a list needs millions.
    return {
        name: entry(
            Entry,
            (own[0], own[1], source, own[2]) if type(own) is list else (own, "", source, None),
        )
        for source, entries in json.loads(text).items()
        for name, own in entries.items()
    }


@dataclass(frozen=True)
class Visit:
    date: str
    time: float | None  # months on its file's clock
    setting: str
    died: bool
    entries: dict[str, Entry]
    # For a baseline: `months`, `free_until` and `event` as its file gave them, or three Nones.
    follow_up: tuple[float | None, ...] | None = None
    key: int | None = None

    def value(self, name: str) -> float | str | None:
        return self.entries[name].value if name in self.entries else None

    def is_same_as(self, other: "Visit") -> bool:
        if self.date and other.date:
            return self.date == other.date
        return self.time == other.time and (self.time is not None or self.date == other.date)

    def with_volumes(self, scan: "StoredScan", names: Iterable[str]) -> "Visit":
        own = scan.findings
        entries = {
            n: Entry(own.volumes[n], own.method, scan.title) for n in names if n in own.volumes
        }
        return replace(self, entries=self.entries | entries)

    def updated_by(self, new: "Visit", source: str) -> "Visit":
        """With a file's newer values. A correction outlasts the very value that it corrected."""
        entries = {name: old for name, old in self.entries.items() if old.source != source}
        for name, entry in new.entries.items():
            old = self.entries.get(name)
            is_known = old and (old[:2] == entry[:2] or old.corrects == entry.value)
            entries[name] = old if old and is_known else entry
        has_outcome = new.follow_up and new.follow_up[0] is not None
        return replace(
            self,
            date=new.date or self.date,
            time=new.time,
            setting=new.setting or self.setting,
            died=new.died or self.died,
            entries=entries,
            follow_up=new.follow_up if has_outcome else self.follow_up,
        )


@dataclass(frozen=True)
class StoredScan:
    key: int
    date: str
    is_measured: bool
    findings: Findings

    @property
    def title(self) -> str:
        return f"{KIND_LABELS[self.findings.kind]} of {self.date}"

    @property
    def has_passed(self) -> bool:
        return self.is_measured and not self.findings.failure

    def months_after(self, date: str) -> float:
        """0 if that date is not known."""
        days = np.datetime64(self.date) - np.datetime64(date or self.date)
        return float(days.astype(int) * MONTHS_PER["days"])


@dataclass(frozen=True)
class Patient:
    collection: str  # IDs are unique within one collection only
    patient_id: str
    name: str
    simulated: bool
    visits: list[Visit] = field(default_factory=list)
    key: int | None = None
    scans: list[StoredScan] = field(default_factory=list)
    version: int = 0  # rises with each change, so that an edit of an older state is noticed

    def visit_near(self, scan: StoredScan) -> Visit | None:
        near = [
            v for v in self.visits if v.date and abs(scan.months_after(v.date)) <= WINDOW_MONTHS
        ]
        return min(near, key=lambda visit: abs(scan.months_after(visit.date)), default=None)

    def scan_at(self, visit: Visit) -> StoredScan | None:
        """The nearest scan with volumes. An undated visit has one only if it is the sole visit."""
        if not (visit.date or (len(self.visits) == 1 and visit.time is None)):
            return None
        near = [
            scan
            for scan in sorted(self.scans, key=lambda each: (each.date, each.key), reverse=True)
            if scan.findings.volumes and abs(scan.months_after(visit.date)) <= WINDOW_MONTHS
        ]
        return min(near, key=lambda scan: abs(scan.months_after(visit.date)), default=None)

    @property
    def history(self) -> list[Visit]:
        """The visits, earliest first."""
        if all(visit.time is not None for visit in self.visits) and not all(
            v.date for v in self.visits
        ):
            return sorted(self.visits, key=lambda visit: visit.time or 0)
        return sorted(self.visits, key=lambda visit: (visit.date, visit.time or 0))


def patients_of(cohort: Cohort, collection: str) -> Iterator[Patient]:
    timed = replace(cohort, visits=cohort.visits.assign(time=cohort.clock.round(4)))
    people = list(cohort.visits.groupby("patient_id", sort=False).indices.values())
    # In batches, since a large cohort as Python objects would not fit in memory.
    for start in range(0, len(people), _BATCH):
        batch = timed.take(np.concatenate(people[start : start + _BATCH]))
        rows = zip(batch.visits.itertuples(), _visits_of(batch), strict=True)
        for own in people[start : start + _BATCH]:
            about, visits = zip(*(next(rows) for _ in own), strict=True)
            name = max((row.name for row in about), key=len)
            yield Patient(collection, about[0].patient_id, name, about[0].simulated, list(visits))


def _visits_of(cohort: Cohort) -> Iterator[Visit]:
    names = [*cohort.values, DIAGNOSIS]
    values = np.column_stack([cohort.values.to_numpy(object), cohort.visits["diagnosis"]])
    methods = cohort.methods.reindex(columns=names, fill_value="").to_numpy(object)
    is_known = pd.notna(values) & (values != "")
    times = cohort.visits[["time", *FOLLOW_UP]].astype(object)
    times = times.where(times.notna(), None).to_numpy().tolist()
    for row, visit in enumerate(cohort.visits.itertuples()):
        entries = {
            names[column]: Entry(values[row, column], methods[row, column], cohort.source)
            for column in np.flatnonzero(is_known[row]).tolist()
        }
        time, *outcome = times[row]
        follow_up = tuple(outcome) if visit.is_baseline else None
        yield Visit(visit.date, time, visit.setting, visit.died, entries, follow_up)


def cohort_of(seen: Sequence[tuple[Patient, Visit]], variables: Mapping[str, Variable]) -> Cohort:
    """A row for each of these visits, with the values of `variables`."""
    index = pd.RangeIndex(len(seen))
    outcomes = np.array([visit.follow_up or (None,) * 3 for _, visit in seen], float).reshape(-1, 3)
    visits = visit_frame(
        index,
        patient_id=[patient.patient_id for patient, _ in seen],
        name=[patient.name for patient, _ in seen],
        simulated=[patient.simulated for patient, _ in seen],
        date=[visit.date for _, visit in seen],
        diagnosis=[visit.value(DIAGNOSIS) or "" for _, visit in seen],
        setting=[visit.setting for _, visit in seen],
        died=[visit.died for _, visit in seen],
        **dict(zip(FOLLOW_UP, outcomes.T, strict=True)),
    )
    values, methods, absent = {}, {}, Entry(None, "", "")
    rows = [[visit.entries.get(name, absent) for name in variables] for _, visit in seen]
    for position, (name, variable) in enumerate(variables.items()):
        entries = [row[position] for row in rows]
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
