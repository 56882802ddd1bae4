"""Stored patients, with their visits and scans."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from imbalmed_core.errors import InputError
from imbalmed_core.workspace.database import Database
from imbalmed_core.workspace.records import Entry, Patient, Visit


@dataclass(frozen=True)
class Scan:
    key: int
    label: str
    date: str


class Patients:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Patient]:
        with self._database.reading() as connection:
            return _select(connection, "1")

    def get(self, key: int) -> Patient | None:
        with self._database.reading() as connection:
            return next(iter(_select(connection, "patients.key = ?", key)), None)

    def collections(self) -> dict[str, int]:
        """How many patients each collection holds."""
        with self._database.reading() as connection:
            return dict(connection.execute("SELECT collection, count(*) FROM patients GROUP BY 1"))

    def merge(self, patients: Iterable[Patient], source: str) -> Counter[str]:
        """Store a file's patients, all or none. Counts "added", "updated" and "unchanged"."""
        tally: Counter[str] = Counter()
        with self._database.writing() as connection:
            for new in patients:
                old = _find(connection, new)
                merged = _merged(old, new, source) if old else new
                tally["unchanged" if merged == old else "updated" if old else "added"] += 1
                if merged != old:
                    _write(connection, merged)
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
            return _write(connection, patient)

    def delete(self, key: int) -> None:
        """Remove a patient with their visits and scans; the freed space is overwritten."""
        with self._database.writing() as connection:
            connection.execute("DELETE FROM patients WHERE key = ?", [key])

    def delete_collection(self, name: str) -> None:
        with self._database.writing() as connection:
            connection.execute("DELETE FROM patients WHERE collection = ?", [name])

    def add_scan(self, patient: int, label: str, date: str, nifti: bytes) -> None:
        with self._database.writing() as connection:
            connection.execute(
                "INSERT INTO scans VALUES (NULL, ?, ?, ?, ?)", [patient, label, date, nifti]
            )

    def scans(self, patient: int) -> list[Scan]:
        query = "SELECT key, label, date FROM scans WHERE patient = ? ORDER BY key DESC"
        with self._database.reading() as connection:
            return [Scan(*row) for row in connection.execute(query, [patient])]

    def scan_file(self, key: int) -> bytes:
        with self._database.reading() as connection:
            row = connection.execute("SELECT nifti FROM scans WHERE key = ?", [key]).fetchone()
        if row is None:
            raise InputError("This scan has been deleted.")
        return row[0]

    def delete_scan(self, key: int) -> None:
        with self._database.writing() as connection:
            connection.execute("DELETE FROM scans WHERE key = ?", [key])


def _select(connection: sqlite3.Connection, condition: str, *arguments: object) -> list[Patient]:
    rows = connection.execute(
        "SELECT patient, collection, patient_id, name, simulated,"
        " date, time, setting, died, entries, visits.key"
        f" FROM patients JOIN visits ON patient = patients.key WHERE {condition}"
        " ORDER BY patient, visits.key",
        arguments,
    )
    patients: dict[int, Patient] = {}
    for key, collection, patient_id, name, simulated, date, time, setting, died, *rest in rows:
        if key not in patients:
            patients[key] = Patient(collection, patient_id, name, bool(simulated), [], key)
        entries = {variable: Entry(*entry) for variable, entry in json.loads(rest[0]).items()}
        patients[key].visits.append(Visit(date, time, setting, bool(died), entries, rest[1]))
    return list(patients.values())


def _find(connection: sqlite3.Connection, patient: Patient) -> Patient | None:
    condition = "collection = ? AND patient_id = ? AND simulated = ?"
    found = _select(
        connection, condition, patient.collection, patient.patient_id, patient.simulated
    )
    return next(iter(found), None)


def _merged(old: Patient, new: Patient, source: str) -> Patient:
    if old.name and new.name and old.name.casefold() != new.name.casefold():
        raise InputError(
            f"{source} uses the ID of a stored patient under another name, so nothing was added. "
            "If they are different people, add the file to a new collection; if not, correct the "
            "name."
        )
    visits = list(old.visits)
    for visit in new.visits:
        same = [position for position, other in enumerate(old.visits) if other.is_same_as(visit)]
        if same:
            visits[same[0]] = visits[same[0]].updated_by(visit, source)
        else:
            visits.append(visit)
    return replace(old, name=old.name or new.name, visits=visits)


def _write(connection: sqlite3.Connection, patient: Patient) -> int:
    (key,) = connection.execute(
        "INSERT INTO patients VALUES (?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE"
        " SET patient_id = excluded.patient_id, name = excluded.name RETURNING key",
        [patient.key, patient.collection, patient.patient_id, patient.name, patient.simulated],
    ).fetchone()
    connection.executemany(
        "REPLACE INTO visits VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            [each.key, key, each.date, each.time, each.setting, each.died, json.dumps(each.entries)]
            for each in patient.visits
        ],
    )
    return key
