"""People's visits, as read from files or from the workspace."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from imbalmed_core.cohort.spec import Spec, normal_setting
from imbalmed_core.cohort.variables import Variable
from imbalmed_core.errors import BadCellsError, InputError
from imbalmed_core.phrases import count, listed

HORIZONS = (12, 24, 36, 48)
DIAGNOSES = ("CN", "MCI", "AD")
CENSORED, DEMENTIA, COMPETING = 0, 1, 2

# The columns of `Cohort.visits`, with their values where a source does not give them.
VISIT_DEFAULTS = {
    "patient_id": "",
    "name": "",
    "date": "",  # YYYY-MM-DD
    "time": np.nan,  # months on the source's clock; only differences within a person mean anything
    "diagnosis": "",
    "setting": "",
    "simulated": False,
    "died": False,
    "problem": "",  # why this visit must not be scored
    "is_baseline": True,
    "months": np.nan,  # from this visit to the event or to last contact
    "free_until": np.nan,  # onset lies between this and `months`
    "event": np.nan,
}


@dataclass(frozen=True)
class Note:
    """Something that reading changed, left out, or found impossible."""

    kind: Literal["converted", "left out", "impossible"]
    file: str
    text: str
    column: str = ""
    rows: tuple[int, ...] = ()

    def __str__(self) -> str:
        rows = f"row{'s' * (len(self.rows) > 1)} {listed(self.rows)}" if self.rows else ""
        column = f"column {self.column!r}" if self.column else ""
        return f"{', '.join(filter(None, [self.file, rows, column]))}: {self.text}"


@dataclass(frozen=True)
class Cohort:
    """Three frames with one row per visit, and what their columns mean."""

    visits: pd.DataFrame
    values: pd.DataFrame  # a column per variable: floats, or text for categories
    methods: pd.DataFrame  # a column per variable whose measuring method matters
    variables: dict[str, Variable]
    spec: Spec | None = None
    headers: dict[str, str] = field(default_factory=dict)  # each variable's column in `spec`
    source: str = ""
    layout: str = ""  # the recognised layout, if no spec was needed
    notes: list[Note] = field(default_factory=list)
    deaths_known: bool = False

    def __len__(self) -> int:
        return len(self.visits)

    @property
    def modalities(self) -> list[str]:
        return list(dict.fromkeys(variable.modality for variable in self.variables.values()))

    @property
    def clock(self) -> pd.Series:
        """Orders a person's visits. Without times, the shortest follow-up is the latest visit."""
        is_repeated = self.visits["patient_id"].duplicated(keep=False)
        return self.visits["time"].fillna(-self.visits["months"].where(is_repeated))

    def of_patient(self, patient: str) -> Self:
        """The rows of one person, by their ID or else their name."""
        for column in ("patient_id", "name"):
            if (rows := (self.visits[column] == patient.strip()).to_numpy()).any():
                return self.take(rows)
        raise InputError(f"{self.source} has no patient with that ID. Check its spelling.")

    def take(self, rows: np.ndarray | list[int]) -> Self:
        """The visits at these positions, or where this mask holds."""
        visits, values, methods = (
            frame.iloc[rows].reset_index(drop=True)
            for frame in (self.visits, self.values, self.methods)
        )
        return replace(self, visits=visits, values=values, methods=methods)

    def baselines(self) -> Self:
        return self.take(self.visits["is_baseline"].to_numpy())

    def on_commonest_scales(self) -> Self:
        """Without the values measured by another method than most of their variable's."""
        values = self.values.copy()
        for name, methods in self.methods.items():
            used = methods[values[name].notna()]
            if used.nunique() > 1:
                values[name] = values[name].where(methods == used.mode()[0])
        return replace(self, values=values)

    def latest(self) -> Self:
        """Each person's latest visit, with people in the order in which they first appear."""
        person = pd.factorize(self.visits["patient_id"])[0]
        time = self.clock
        order = np.lexsort((time.fillna(-np.inf), person))
        is_last = np.diff(person[order], append=-1) != 0
        latest = self.take(order[is_last])
        unordered = (time.isna().groupby(person).any() & (np.bincount(person) > 1)).to_numpy()
        latest.visits.loc[unordered, "problem"] = (
            "This patient has several rows, and no visit date to tell which is the latest. Add it."
        )
        return latest

    def in_setting(self, setting: str | None) -> Self:
        """With this setting for everyone whose own is not stated."""
        stated = self.visits["setting"]
        visits = self.visits.assign(
            setting=stated.mask(stated == "", normal_setting(setting or ""))
        )
        return replace(self, visits=visits)

    def without_bad_cells(self) -> Self:
        """Accept the cohort as it was read, with its impossible cells left empty."""
        notes = [replace(n, kind="left out") if n.kind == "impossible" else n for n in self.notes]
        return replace(self, visits=self.visits.assign(problem=""), notes=notes)

    def check_cells(self) -> None:
        """Refuse a cohort with impossible values."""
        impossible = [note for note in self.notes if note.kind == "impossible"]
        if impossible:
            others = len(impossible) - 1
            more = f" The same goes for {count(others, 'more column')}." if others else ""
            raise BadCellsError(f"{impossible[0]}{more}")


def visit_frame(index: pd.Index, **columns: object) -> pd.DataFrame:
    return pd.DataFrame(VISIT_DEFAULTS | columns, index=index)
