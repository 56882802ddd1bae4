"""What the variables and outcome of each collection of patients are, and users' saved specs."""

import sqlite3
import tomllib

from pydantic import BaseModel

from imbalmed_core.cohort.cohort import Cohort
from imbalmed_core.cohort.spec import Spec
from imbalmed_core.cohort.variables import Variable
from imbalmed_core.workspace.database import Database


class Description(BaseModel):
    """What a model needs to know of a collection, beyond its visits."""

    spec: Spec
    variables: dict[str, Variable]
    headers: dict[str, str]
    deaths_known: bool
    has_follow_up: bool


def _description(connection: sqlite3.Connection, name: str) -> Description | None:
    row = connection.execute(
        "SELECT description FROM collections WHERE name = ?", [name]
    ).fetchone()
    return Description.model_validate_json(row[0]) if row else None


def describe(connection: sqlite3.Connection, name: str, cohort: Cohort) -> None:
    """Add what this cohort brings. The file that gave the follow-up says what the outcome is."""
    new = Description(
        spec=cohort.described,
        variables=cohort.variables,
        headers=cohort.headers,
        deaths_known=cohort.deaths_known,
        has_follow_up=bool((cohort.visits["months"] > 0).any()),
    )
    old = _description(connection, name) or new
    main, other = (old, new) if old.has_follow_up and not new.has_follow_up else (new, old)
    columns = other.spec.columns | main.spec.columns
    merged = main.model_copy(
        update={
            "spec": main.spec.model_copy(update={"columns": columns}),
            "variables": other.variables | main.variables,
            "headers": other.headers | main.headers,
        }
    )
    connection.execute("REPLACE INTO collections VALUES (?, ?)", [name, merged.model_dump_json()])


class Collections:
    def __init__(self, database: Database) -> None:
        self._database = database

    def sizes(self) -> dict[str, int]:
        with self._database.reading() as connection:
            return dict(connection.execute("SELECT collection, count(*) FROM patients GROUP BY 1"))

    def description(self, name: str) -> Description | None:
        """None for a collection whose patients were all typed in."""
        with self._database.reading() as connection:
            return _description(connection, name)

    def delete(self, name: str) -> None:
        with self._database.writing() as connection:
            query = "DELETE FROM patients WHERE collection = ? RETURNING key"
            for (patient,) in connection.execute(query, [name]).fetchall():
                self._database.note(connection, "deleted the patient, with the collection", patient)
            connection.execute("DELETE FROM collections WHERE name = ?", [name])

    def save_spec(self, spec: Spec, header: str) -> None:
        """`header` stands for the files' columns; a later spec for the same replaces this one."""
        with self._database.writing() as connection:
            connection.execute("REPLACE INTO specs VALUES (?, ?)", [header, spec.to_toml()])

    def spec_for(self, header: str) -> Spec | None:
        with self._database.reading() as connection:
            row = connection.execute("SELECT toml FROM specs WHERE header = ?", [header]).fetchone()
        return Spec.model_validate(tomllib.loads(row[0])) if row else None
