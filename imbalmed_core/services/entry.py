"""Typing in a patient, or correcting one."""

import datetime
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from imbalmed_core.cohort.measurements import is_possible
from imbalmed_core.cohort.variables import Variable, number_text
from imbalmed_core.errors import InputError
from imbalmed_core.phrases import listed
from imbalmed_core.services.workspace import CLINIC_COLLECTION, DEMO_COLLECTION, Workspace
from imbalmed_core.workspace.records import DIAGNOSIS, TYPED, Entry, Patient, Visit


@dataclass(frozen=True)
class Form:
    patient_id: str
    name: str
    date: datetime.date | None
    setting: str
    diagnosis: str | None
    values: dict[str, float | str | None]
    methods: dict[str, str]


def new_patient(*, made_up: bool) -> Patient:
    """Someone to fill in. A made-up patient stays nameless, so the demo may score them."""
    if made_up:
        return Patient(DEMO_COLLECTION, f"made-up-{secrets.token_hex(3)}", "", True)
    return Patient(CLINIC_COLLECTION, "", "", False)


def new_visit(patient: Patient, variables: Mapping[str, Variable]) -> Visit:
    """A visit that starts with what does not change, such as sex and genotype."""
    last = patient.history[-1] if patient.visits else Visit("", None, "clinic", False, {})
    fixed = {n: e for n, e in last.entries.items() if n in variables and variables[n].fixed}
    return Visit(datetime.date.today().isoformat(), None, last.setting, last.died, fixed)


def save_form(
    workspace: Workspace,
    patient: Patient,
    visit: Visit,
    form: Form,
    variables: Mapping[str, Variable],
) -> int:
    """Store the form as this visit, and return the patient's key."""
    check_values(form.values, variables)
    if all(value is None for value in form.values.values()):
        raise InputError("Enter at least one result. Nothing was saved.")
    if not patient.simulated:
        patient = replace(patient, patient_id=form.patient_id.strip(), name=form.name.strip())
    if not patient.patient_id:
        raise InputError("Give the patient an ID.")
    date = form.date.isoformat() if form.date else ""
    others = {other.date for other in patient.visits if other.key != visit.key}
    if (date or visit.key is None) and others and (not date or date in others):
        raise InputError("Give this visit a date of its own, or correct the visit of that day.")

    entries = dict(visit.entries)
    for name, value in (form.values | {DIAGNOSIS: form.diagnosis}).items():
        old = entries.get(name, Entry(None, "", TYPED))
        method = form.methods.get(name, "") if value is not None else old.method
        if isinstance(value, int | float):
            value = float(np.clip(value, *variables[name].limits(method)))
        if (value, method) != old[:2]:
            in_file = old.corrects if old.source == TYPED else old.value
            entries[name] = Entry(value, method, TYPED, in_file)
    # A new date no longer agrees with the file's clock.
    time = visit.time if date == visit.date else None
    visit = replace(visit, date=date, time=time, setting=form.setting, entries=entries)
    return workspace.patients.save(replace(patient, visits=[visit]))


def check_values(
    values: Mapping[str, float | str | None], variables: Mapping[str, Variable]
) -> None:
    faults = [
        f"{variables[name].label} cannot be {number_text(value)} "
        f"(it takes {variables[name].allowed} {variables[name].unit})".replace(" )", ")")
        for name, value in values.items()
        if isinstance(value, int | float) and not is_possible(np.array(value), variables[name])
    ]
    if faults:
        raise InputError(f"{listed(faults)}. Correct that to go on.")
