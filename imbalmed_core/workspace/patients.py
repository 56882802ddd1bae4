"""Stored patients, with their visits and scans."""

import json
import sqlite3
from collections import Counter
from dataclasses import replace

from imbalmed_core.cohort.cohort import Cohort
from imbalmed_core.errors import ConflictError, InputError
from imbalmed_core.imaging.findings import Findings
from imbalmed_core.workspace import collections
from imbalmed_core.workspace.database import Database
from imbalmed_core.workspace.records import (
    Patient,
    StoredScan,
    Visit,
    entries_from_json,
    entries_to_json,
    patients_of,
)


class Patients:
    def __init__(self, database: Database) -> None:
        self._database = database

    def latest(self) -> list[Patient]:
        """Everyone, each with their latest visit only."""
        with self._database.reading() as connection:
            return _select(connection, "visits.key = latest")

    def baselines(self, collection: str) -> list[Patient]:
        """A collection's patients, each with the visits that its files made baselines."""
        with self._database.reading() as connection:
            return _select(connection, "collection = ? AND follow_up != 'null'", collection)

    def matching(self, text: str, most: int = 30) -> dict[int, str]:
        """A label for each of the first patients whose name or ID holds this text."""
        query = (
            "SELECT key, trim(name || ' ID ' || patient_id) || ' · ' || collection FROM patients"
            " WHERE instr(lower(name || ' ' || patient_id), lower(?)) ORDER BY key LIMIT ?"
        )
        with self._database.reading() as connection:
            return dict(connection.execute(query, [text.strip(), most]))

    def get(self, key: int) -> Patient | None:
        with self._database.reading() as connection:
            return next(iter(_select(connection, "patients.key = ?", key)), None)

    def find(self, patient: Patient) -> Patient | None:
        """The stored patient with this one's collection and ID."""
        with self._database.reading() as connection:
            return _find(connection, patient)

    def merge(self, cohort: Cohort, collection: str) -> Counter[str]:
        """Store a file's patients, all or none. Counts "added", "updated" and "unchanged"."""
        tally: Counter[str] = Counter()
        with self._database.writing() as connection:
            collections.describe(connection, collection, cohort)
            for new in patients_of(cohort, collection):
                old = _find(connection, new)
                merged = _merged(old, new, cohort.source) if old else new
                tally["unchanged" if merged == old else "updated" if old else "added"] += 1
                if merged != old:
                    key = _write(connection, merged)
                    self._database.note(
                        connection, "updated from a file" if old else "added from a file", key
                    )
        return tally

    def save(self, patient: Patient) -> int:
        """Store one patient and the visits listed with them; other visits stay."""
        with self._database.writing() as connection:
            other = _find(connection, patient)
            if other and other.key != patient.key:
                raise InputError(
                    "Another patient already has this ID. Open that patient to add a visit, or "
                    "choose another ID."
                )
            given = {visit.key for visit in patient.visits}
            stored = _select(connection, "patients.key = ?", patient.key)
            if patient.key and [each.version for each in stored] != [patient.version]:
                raise ConflictError(
                    "Someone else has changed or deleted this patient since you opened the form, "
                    "so nothing was saved. Load their changes, and enter yours again."
                )
            rest = [visit for each in stored for visit in each.visits if visit.key not in given]
            key = _write(connection, replace(patient, visits=[*rest, *patient.visits]))
            self._database.note(connection, "changed a visit" if stored else "typed in", key)
            return key

    def delete(self, key: int) -> None:
        """Remove a patient with their visits, scans and reports; the freed space is overwritten."""
        with self._database.writing("deleted the patient", key) as connection:
            connection.execute("DELETE FROM patients WHERE key = ?", [key])


def _select(connection: sqlite3.Connection, condition: str, *arguments: object) -> list[Patient]:
    rows = connection.execute(
        "SELECT patient, collection, patient_id, name, simulated, version,"
        " EXISTS (SELECT * FROM scans WHERE scans.patient = patients.key),"
        " date, time, setting, died, entries, follow_up, visits.key"
        f" FROM patients JOIN visits ON patient = patients.key WHERE {condition}"
        " ORDER BY patient, visits.key",
        arguments,
    )
    patients: dict[int, Patient] = {}
    for key, collection, patient_id, name, simulated, version, is_scanned, *visit in rows:
        if key not in patients:
            scans = _scans(connection, key) if is_scanned else []
            patients[key] = Patient(
                collection, patient_id, name, bool(simulated), [], key, scans, version
            )
        date, time, setting, died, entries, follow_up, visit_key = visit
        outcome = tuple(json.loads(follow_up) or ()) or None
        patients[key].visits.append(
            Visit(date, time, setting, bool(died), entries_from_json(entries), outcome, visit_key)
        )
    return list(patients.values())


def _scans(connection: sqlite3.Connection, patient: int) -> list[StoredScan]:
    query = "SELECT key, date, is_measured, findings FROM scans WHERE patient = ? ORDER BY key"
    return [
        StoredScan(key, date, bool(is_measured), Findings.model_validate_json(findings))
        for key, date, is_measured, findings in connection.execute(query, [patient])
    ]


def _find(connection: sqlite3.Connection, patient: Patient) -> Patient | None:
    identity = patient.collection, patient.patient_id, patient.simulated
    found = _select(connection, "collection = ? AND patient_id = ? AND simulated = ?", *identity)
    return next(iter(found), None)


def _merged(old: Patient, new: Patient, source: str) -> Patient:
    if old.name and new.name and old.name.casefold() != new.name.casefold():
        raise InputError(
            f"{source} uses the ID of a stored patient under another name, so nothing was added. "
            "If they are different people, add the file to a new collection; if not, correct the "
            "name."
        )
    # A visit whose date the file has corrected must not stay under the wrong one too.
    visits = [
        visit
        for visit in old.visits
        if any(map(visit.is_same_as, new.visits)) or not _is_redated(visit, new, source)
    ]
    kept = list(visits)
    for visit in new.visits:
        if same := [position for position, other in enumerate(kept) if other.is_same_as(visit)]:
            visits[same[0]] = kept[same[0]].updated_by(visit, source)
        else:
            visits.append(visit)
    return replace(old, name=old.name or new.name, visits=visits)


def _is_redated(visit: Visit, new: Patient, source: str) -> bool:
    """Whether the corrected file has this very visit, value for value, under another date."""
    values = {name: entry[:2] for name, entry in visit.entries.items() if name != "AGE"}
    is_from_file = all(entry.source == source for entry in visit.entries.values())
    return (
        is_from_file
        and len(values) > 4
        and any(
            values == {name: entry[:2] for name, entry in other.entries.items() if name != "AGE"}
            for other in new.visits
        )
    )


def _write(connection: sqlite3.Connection, patient: Patient) -> int:
    """Store a patient with all their visits, and no others."""
    (key,) = connection.execute(
        "INSERT INTO patients VALUES (?, ?, ?, ?, ?, NULL, 1) ON CONFLICT (key) DO UPDATE"
        " SET version = version + 1, patient_id = excluded.patient_id,"
        " name = excluded.name RETURNING key",
        [patient.key, patient.collection, patient.patient_id, patient.name, patient.simulated],
    ).fetchone()
    connection.execute("DELETE FROM visits WHERE patient = ?", [key])
    for visit in patient.history:
        about = visit.date, visit.time, visit.setting, visit.died
        latest = connection.execute(
            "INSERT INTO visits VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [visit.key, key, *about, entries_to_json(visit.entries), json.dumps(visit.follow_up)],
        ).lastrowid
    connection.execute("UPDATE patients SET latest = ? WHERE key = ?", [latest, key])
    return key
