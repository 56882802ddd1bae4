"""The site's settings, its users, and the audit trail."""

import base64
import io
import re
from typing import Annotated, Literal

import pandas as pd
from pydantic import BaseModel, Field

from imbalmed_core.errors import InputError
from imbalmed_core.workspace.database import Database

Role = Literal["clinician", "administrator"]
_LOGO_SIZE, _MOST_LOGO_PIXELS = (600, 200), 25_000_000


class Clinic(BaseModel, frozen=True):
    name: str = ""
    logo: str = ""  # a PNG, in base64
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.2  # the risk at which the site acts
    horizon: Literal[12, 24, 36, 48] = 36


def as_logo(data: bytes) -> str:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG")) as image:
            if image.width * image.height > _MOST_LOGO_PIXELS:
                raise ValueError("too large")
            small = image.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            "The logo is not a PNG or JPEG of up to 25 megapixels. Save it as one."
        ) from error
    small.thumbnail(_LOGO_SIZE)
    small.save(packed := io.BytesIO(), "PNG", icc_profile=None)
    return base64.b64encode(packed.getvalue()).decode()


class Site:
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def clinic(self) -> Clinic:
        return Clinic.model_validate_json(self._database.setting("clinic") or "{}")

    def set_clinic(self, clinic: Clinic) -> None:
        self._database.set_setting(
            "clinic", clinic.model_dump_json(), "changed the clinic's settings"
        )

    def users(self) -> dict[str, Role]:
        with self._database.reading() as connection:
            return dict(connection.execute("SELECT email, role FROM users ORDER BY email"))

    def set_role(self, email: str, role: Role | None) -> None:
        """None takes their access away."""
        email = email.strip().lower()
        if not re.fullmatch(r"[^@\s]+@[^@\s]+", email):
            raise InputError("That is not an email address. Give the one with which they log in.")
        action = (
            f"made {email} {'an' if role == 'administrator' else 'a'} {role}"
            if role
            else f"removed {email}"
        )
        with self._database.writing(action) as connection:
            was = connection.execute(
                "DELETE FROM users WHERE email = ? RETURNING role", [email]
            ).fetchone()
            if role:
                connection.execute("INSERT INTO users VALUES (?, ?)", [email, role])
            elif was is None:
                raise InputError("There is no user with that address. Check its spelling.")
            others = connection.execute(
                "SELECT 1 FROM users WHERE role = 'administrator'"
            ).fetchone()
            if was == ("administrator",) and not others:
                raise InputError("This is the last administrator. Name another first.")

    def audit_trail(self, most: int = -1) -> pd.DataFrame:
        """The latest first. It holds a patient's record number only, so deletion leaves no name."""
        query = (
            "SELECT time, user, action, patient AS record, patient_id FROM audit"
            " LEFT JOIN patients ON patient = patients.key ORDER BY audit.rowid DESC LIMIT ?"
        )
        with self._database.reading() as connection:
            trail = pd.read_sql(query, connection, params=[most])
        return trail.astype({"record": "Int64", "patient_id": "str"})
