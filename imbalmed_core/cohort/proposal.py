"""A first spec for tables in no known layout, for the user to check and correct."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from imbalmed_core.cohort import cells as read
from imbalmed_core.cohort import headers
from imbalmed_core.cohort.layouts.exports import is_redcap
from imbalmed_core.cohort.layouts.freesurfer import LAYOUT as VOLUMES
from imbalmed_core.cohort.measurements import MAX_CATEGORIES, SEX_FLAGS, identify
from imbalmed_core.cohort.spec import Column, Spec, is_pattern
from imbalmed_core.cohort.table import UNNAMED, Table
from imbalmed_core.cohort.timeline import DIAGNOSIS_WORDS, EVENT_WORDS
from imbalmed_core.cohort.variables import key, known_variable

OTHER = "other"
_UNIT = "(in)?(days?|weeks?|months?|years?)?"
_FOLLOW_UP = "followup|fu|survival|time|tte|(time)?to(event|dementia|conversion)"
_ROLES = {
    "event": "event|status|outcome|dem|dementia|convert(ed|er)|conversion|progress(ed|ion)",
    "months": f"{_UNIT}(of)?({_FOLLOW_UP})?(time)?{_UNIT}",
    "onset_time": "(date|ageat)(of)?(dementia|conversion|onset)|(dementia|conversion|onset)date",
    "until": "agedem|(dateof)?last(contact|visit|seen|followup)(date)?",
    "death_time": "dateofdeath|deathdate|dod",
    "time": f"visit{_UNIT}|{_UNIT}(since|from)(baseline|entry)",
    "diagnosis": "class|group|label|cognitivestatus|.*diagnosis",
}
# What happened later, or says who someone is, is no input.
_NO_INPUT = re.compile(
    r"(?i)conver|progress|outcome|event|follow|surviv|censor|status|death|died|dead|dementia|final"
    r"|future|last|diagnos|date|birth|name|phone|mail|address|zip|post|comment|note|visit|session"
    r"|(^|[^a-z])(id|no|number|dx|fu|group|time)($|[^a-z])|_m\d\d$"
)


def propose(tables: Sequence[Table]) -> Spec:
    """It names only what the headers and cells bear out, and may have no input or outcome."""
    tables = sorted(tables, key=lambda table: (table.layout == VOLUMES, -len(table.cells)))
    owners: dict[str, Table] = {}
    for table in tables:
        names = table.cells.columns
        for header in names[~names.map(key).duplicated(keep=False)].tolist():
            owners.setdefault(header, table)

    def find(*names: str) -> str | None:
        return next(filter(None, (table.find(*names) for table in tables)), None)

    def matching(role: str) -> str | None:
        return next(
            (h for h in list(owners)[:500] if re.fullmatch(_ROLES[role], key(h) or "-")), None
        )

    first = tables[0].cells.columns[0]
    person = first if is_redcap(tables[0]) else find(*headers.IDS)
    person = person or (first if re.search(r"(?i)id$|code|number", first) else None)
    date = next(filter(None, map(headers.date_header, tables)), None)
    visits: dict[str, Any] = {"date": date}
    is_repeated = tables[0].text(person).duplicated().any() and person
    if not date and (time := matching("time")) and _unit(time):
        visits = {"time": time, "unit": _unit(time)}
    elif not date and is_repeated and find("age") and not matching("months"):
        visits = {"time": find("age"), "unit": "years"}

    outcome: dict[str, Any] = {"diagnosis": find(*headers.DIAGNOSES) or matching("diagnosis")}
    if (diagnosis := outcome["diagnosis"]) and not find(*headers.DIAGNOSES):
        outcome["diagnosis"] = (
            diagnosis if _understood(owners[diagnosis], diagnosis, DIAGNOSIS_WORDS) > 0 else None
        )
    event, months, has_clock = matching("event"), matching("months"), any(visits.values())
    if event and months and months != visits.get("time"):
        outcome |= {"event": event, "months": months, "unit": _unit(months) or "months"}
    elif has_clock and (until := matching("until")) and (event or matching("onset_time")):
        is_flag = event and _understood(owners[event], event, EVENT_WORDS) == 1
        outcome |= {
            "until": until,
            "onset_time": matching("onset_time"),
            "event": event if is_flag or not matching("onset_time") else None,
        }
    if date and not outcome.get("months"):
        outcome["death_time"] = matching("death_time")

    roles = Spec.model_validate(
        {
            "id": person,
            "name": find(*headers.NAMES),
            "birth": find(*headers.BIRTHS) if date else None,
            "visits": visits,
            "outcome": outcome,
            "modalities": {OTHER: []},
        }
    )
    taken = {*map(key, (*roles.role_columns, *headers.RESERVED, *headers.IDS, UNNAMED))} - {
        key(visits.get("time") or "") if visits.get("unit") == "years" else ""
    }
    modalities, columns = _inputs({h: table for h, table in owners.items() if key(h) not in taken})
    return roles.model_copy(update={"modalities": modalities or {OTHER: []}, "columns": columns})


def _unit(header: str) -> str | None:
    found = re.search("day|week|month|year", header.lower())
    return f"{found[0]}s" if found else None


def _understood(table: Table, header: str, words: dict[str, Any]) -> float:
    cells = table.column(header)
    return read.coded(table, cells[~read.is_missing(cells)], words).notna().mean()


def _inputs(owners: dict[str, Table]) -> tuple[dict[str, list[str]], dict[str, Column]]:
    modalities: dict[str, list[str]] = {}
    columns: dict[str, Column] = {}
    found = set()
    for header, table in owners.items():
        if header.endswith(headers.METHOD_SUFFIX) or is_pattern(header):
            continue
        known = known_variable(header)[0]
        titled = None if known else known_variable(table.titles.get(header, "-"))[0]
        if titled or known or header.casefold() in SEX_FLAGS:
            described = Column(variable=titled.name) if titled else Column()
            modality = (known or titled).modality if (known or titled) else "demographics"  # type: ignore[union-attr]
            if _words(table.cells[header]).nunique() <= MAX_CATEGORIES:
                variable, column = identify(table, header, modality, described)
                columns[header] = column if variable.name not in found else Column(variable="own")
                found.add(variable.name)
                modalities.setdefault(modality, []).append(header)
        elif header in table.probes:
            modalities.setdefault("expression", []).append(header)
        elif not (
            _NO_INPUT.search(header)
            or _is_free_text(table.cells[header])
            or _is_serial(table.cells[header])
        ):
            modalities.setdefault(OTHER, []).append(header)
    return modalities, columns


def _words(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind == "f":
        return cells[:0]
    return cells[
        ~cells.str.fullmatch(r"[<>≤≥=\s\-−+]*[\d\s']*[.,]?[\d\s']*[.,]?\d*\+?")
        & ~read.is_missing(cells)
    ]


def _is_free_text(cells: pd.Series) -> bool:
    words = _words(cells)
    return words.nunique() > MAX_CATEGORIES or (len(words) > 3 and words.nunique() == len(cells))


def _is_serial(cells: pd.Series) -> bool:
    """Row numbers and the like follow the order of entry, which often follows the outcome."""
    return cells.dtype.kind == "f" and len(cells) > 5 and bool((cells.diff()[1:] == 1).all())
