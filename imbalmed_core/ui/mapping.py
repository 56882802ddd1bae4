"""Correcting what a table's columns mean: who, when, and what became of them."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from imbalmed_core.cohort import cells as read
from imbalmed_core.cohort.spec import MONTHS_PER, Spec, spec_of
from imbalmed_core.cohort.table import Table, as_text
from imbalmed_core.cohort.timeline import DIAGNOSIS_WORDS, EVENT_WORDS
from imbalmed_core.phrases import DIAGNOSIS_LABELS, OUTCOME_LABELS
from imbalmed_core.services.input_sheet import spec_from
from imbalmed_core.ui.mapping_inputs import inputs_editor
from imbalmed_core.ui.text import plain

_EVENTS = {0: "Free of dementia", 1: "Dementia", 2: "Died, or another competing event"}
_MOST_LABELS = 12
_LATER, _SPAN, _MOMENT = "From later diagnoses", "A length of follow-up", "A date or age at its end"


class _Fields:
    """Widgets that start from a spec, and keep their state for one upload."""

    def __init__(self, tables: list[Table], key: str) -> None:
        self.key, self._tables = key, tables
        self.owners = {
            header: table
            for table in reversed(tables)
            for header in table.cells.columns[~table.cells.columns.duplicated(keep=False)].tolist()
        }
        self._headers = [h for h, table in self.owners.items() if h not in table.probes]

    def choice(
        self, label: str, options: Mapping[Any, str], start: Any, unset: str | None = None
    ) -> Any:
        # One column can give both the diagnosis and the event, so a label alone is no key.
        key = f"{self.key} {label} {next(iter(options), '')}"
        st.session_state.setdefault(key, start if start in options else None)
        if unset is None:
            return st.selectbox(
                plain(label), list(options), format_func=options.__getitem__, key=key
            )
        return st.selectbox(
            plain(label), list(options), None, options.__getitem__, placeholder=unset, key=key
        )

    def column(self, label: str, start: str | None) -> str | None:
        found = next(filter(None, (table.find(start) for table in self._tables)), None)
        return self.choice(label, {header: header for header in self._headers}, found, "None")

    def unit(self, label: str, start: str) -> str:
        return self.choice(label, {unit: unit for unit in MONTHS_PER}, start)

    def labels(
        self, header: str | None, known: Mapping[str, Any], meanings: Mapping[Any, str]
    ) -> dict[str, Any]:
        """What each value of a column stands for."""
        if not header:
            return {}
        table = self.owners[header]
        cells = as_text(table.cells[header]).drop_duplicates()
        cells = cells[~read.is_missing(cells)].sort_values()
        if len(cells) > _MOST_LABELS:
            st.warning(
                plain(f"{header} has {len(cells):,} different values. Is it the right column?")
            )
            return {}
        starts = zip(cells, read.coded(table, cells, known), strict=True)
        chosen = {
            cell: self.choice(f"{header} = {cell}", meanings, start, "Choose")
            for cell, start in starts
        }
        return {cell: meaning for cell, meaning in chosen.items() if meaning is not None}


def mapping_editor(tables: list[Table], start: Spec, key: str) -> Spec:
    """Raises `InputError` while the choices do not make a spec."""
    fields, content = _Fields(tables, key), start.model_dump()
    st.markdown("**People and visits**")
    with st.grid(min_column_width=200, vertical_alignment="bottom"):
        content["id"] = fields.column("Patient ID", start.id)
        content["name"] = fields.column("Name", start.name)
        content["birth"] = fields.column("Date of birth", start.birth)
        content["visits"] = _visits(fields, start)
        if content["visits"]["date"]:
            orders = {"day-first": "Day first", "month-first": "Month first"}
            content["date_order"] = fields.choice("Dates", orders, start.date_order, "As they show")
    st.markdown("**Diagnosis at the visit**")
    with st.grid(min_column_width=200, vertical_alignment="bottom"):
        diagnosis = fields.column("Diagnosis column", start.outcome.diagnosis)
        known = DIAGNOSIS_WORDS | start.outcome.diagnosis_labels
        labels = fields.labels(diagnosis, known, DIAGNOSIS_LABELS)
    st.markdown("**Follow-up**, needed only to train a model of risk")
    content["outcome"] = _follow_up(fields, start) | {
        "diagnosis": diagnosis,
        "diagnosis_labels": labels,
    }
    st.markdown("**Inputs**")
    # Drawn before the choices above are checked, or an unfinished one would lose its edits.
    sheet = inputs_editor(fields.owners, start, key)
    return spec_from(sheet, start, spec_of(content, "The mapping"))


def _visits(fields: _Fields, start: Spec) -> dict[str, Any]:
    visits = {
        "date": fields.column("Visit date", start.visits.date),
        "time": fields.column("Or its time, such as age", start.visits.time),
    }
    if visits["time"]:
        visits["unit"] = fields.unit("Unit of that time", start.visits.unit)
    if visits["time"] or visits["date"]:
        baselines = {"first": "Each person's first visit", "every": "Every visit"}
        visits["baseline"] = fields.choice("Train from", baselines, start.visits.baseline)
    return visits


def _follow_up(fields: _Fields, start: Spec) -> dict[str, Any]:
    given = start.outcome
    outcome: dict[str, Any] = {"scheduled": given.scheduled, "deaths_known": given.deaths_known}
    with st.grid(min_column_width=200, vertical_alignment="bottom"):
        usual = _SPAN if given.months else _MOMENT if given.until else _LATER
        kind = fields.choice("Given as", {each: each for each in (_LATER, _SPAN, _MOMENT)}, usual)
        causes = {cause: label.capitalize() for cause, label in OUTCOME_LABELS.items()}
        outcome["cause"] = fields.choice("Outcome", causes, given.cause)
        if kind == _SPAN:
            outcome["months"] = fields.column("Time to event or last contact", given.months)
            outcome["unit"] = fields.unit("Unit of follow-up", given.unit)
        if kind == _MOMENT:
            outcome["until"] = fields.column("Event or last contact at", given.until)
            outcome["onset_time"] = fields.column("Dementia at, if apart", given.onset_time)
            onsets = {"exact": "As recorded", "midpoint": "Midway between two visits"}
            outcome["onset"] = fields.choice("Onset is", onsets, given.onset)
        if kind != _LATER:
            outcome["free_until"] = fields.column("Last seen without dementia", given.free_until)
            outcome["event"] = fields.column("Event column", given.event)
            known = given.event_labels or EVENT_WORDS
            outcome["event_labels"] = fields.labels(outcome["event"], known, _EVENTS)
        outcome["death_time"] = fields.column("Time of death", given.death_time)
        if outcome["death_time"]:
            outcome["death"] = fields.column("Died (1 or 0), if apart", given.death)
    return outcome
