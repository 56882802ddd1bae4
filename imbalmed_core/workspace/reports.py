"""The reports that were handed out, each with the model and the inputs that made it."""

from dataclasses import dataclass

from imbalmed_core.errors import InputError
from imbalmed_core.files import File
from imbalmed_core.risk.model import RiskModel
from imbalmed_core.risk.model_file import SUFFIX
from imbalmed_core.workspace.database import Database, now


@dataclass(frozen=True)
class Issued:
    key: int
    time: str
    user: str
    model: str


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, model: RiskModel, reports: list[tuple[int, File, bytes]]) -> None:
        """For each: the patient's key, the report, and its inputs as CSV."""
        with self._database.writing(changes_results=False) as connection:
            connection.execute(
                "INSERT OR IGNORE INTO report_models VALUES (?, ?)", [model.id, model.to_bytes()]
            )
            for patient, file, inputs in reports:
                connection.execute(
                    "INSERT INTO reports VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                    [patient, now(), self._database.user, model.id, file.name, file.data, inputs],
                )
                self._database.note(connection, "exported a report", patient)

    def of(self, patient: int) -> list[Issued]:
        query = "SELECT key, time, user, model FROM reports WHERE patient = ? ORDER BY key DESC"
        with self._database.reading() as connection:
            return [Issued(*row) for row in connection.execute(query, [patient])]

    def files(self, key: int) -> list[File]:
        query = (
            "SELECT patient, name, report, inputs, file FROM reports"
            " JOIN report_models ON model = id WHERE key = ?"
        )
        with self._database.reading() as connection:
            row = connection.execute(query, [key]).fetchone()
        if row is None:
            raise InputError("This report has been deleted.")
        patient, name, report, inputs, model = row
        self._database.audit("exported an earlier report", patient)
        return [File(name, report), File("inputs.csv", inputs), File(f"model{SUFFIX}", model)]
