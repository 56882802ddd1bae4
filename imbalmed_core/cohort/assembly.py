"""A table and its spec, put together as a cohort."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

import pandas as pd

from imbalmed_core.cohort import cells as read
from imbalmed_core.cohort.cohort import COMPETING, Cohort, Note
from imbalmed_core.cohort.measurements import identify, measure
from imbalmed_core.cohort.spec import Column, Spec
from imbalmed_core.cohort.tables import Table
from imbalmed_core.cohort.timeline import SETTING_COLUMN, SIMULATED_COLUMN, Timeline
from imbalmed_core.cohort.variables import Variable, key
from imbalmed_core.errors import InputError
from imbalmed_core.phrases import listed

METHOD_SUFFIX = "_method"
# Without IDs, two people can agree by chance in fewer columns than this.
_TELLING_WIDTH = 12


def assemble(table: Table, spec: Spec, given: Mapping[str, Variable] | None = None) -> Cohort:
    """Read `table` as `spec` describes. `given` fixes the variable behind a header."""
    absent = [name for name in (*spec.role_columns, *spec.columns) if not table.find(name)]
    if absent:
        raise InputError(
            f"{table.name} has no column {listed(map(repr, absent))}. Add what is missing, or "
            "correct the spec."
        )
    timeline = Timeline(table, spec)
    visits = timeline.visits()
    _refuse_duplicates(table, spec, visits)

    notes, described = timeline.notes, {table.find(name): c for name, c in spec.columns.items()}
    variables: dict[str, Variable] = {}
    columns: dict[str, Column] = {}
    values, methods = {}, {}
    features = _feature_headers(table, spec)
    for header, modality in features.items():
        column = described.get(header, Column())
        if given and header in given:
            variable = given[header]
        else:
            variable, column = identify(table, header, modality, column)
        if variable.name in variables:
            raise InputError(
                f"{table.name}, column {header!r} is the second one to hold {variable.label}. "
                'Remove one, or give it variable = "own" in the spec.'
            )
        measured = measure(table, header, variable, column)
        variables[variable.name], columns[header] = variable, column
        values[variable.name] = measured.values
        if variable.fixed and spec.id and measured.values.isna().any():
            elsewhere = measured.values.groupby(visits["patient_id"]).transform("first")
            values[variable.name] = measured.values.fillna(elsewhere.mask(measured.impossible))
        if variable.methods:
            methods[variable.name] = _methods(table, header, variable, column)
        notes += measured.notes
        if measured.impossible.any():
            visits.loc[measured.impossible, "problem"] = (
                f"Column {header!r} holds an impossible value"
                + (f" (it takes {variable.allowed})" if variable.allowed else "")
                + ". Correct or empty that cell."
            )

    used = {*features, *map(table.find, (*spec.role_columns, SETTING_COLUMN, SIMULATED_COLUMN))}
    unused = [name for name in table.cells if name not in used and not name.endswith(METHOD_SUFFIX)]
    if unused:
        notes.append(Note("left out", table.name, f"columns not read: {listed(unused)}."))
    modalities = {
        modality: [header for header in features if features[header] == modality]
        for modality in dict.fromkeys(features.values())
    }
    has_deaths = bool(visits["died"].any() or (visits["event"] == COMPETING).any())
    return Cohort(
        visits.reset_index(drop=True),
        pd.DataFrame(values, index=visits.index).reset_index(drop=True),
        pd.DataFrame(methods, index=visits.index).reset_index(drop=True),
        variables,
        spec=spec.model_copy(update={"modalities": modalities, "columns": columns}),
        headers=dict(zip(variables, features, strict=True)),
        source=table.name,
        notes=notes,
        deaths_known=has_deaths or bool(spec.outcome.deaths_known),
    )


def _feature_headers(table: Table, spec: Spec) -> dict[str, str]:
    """The modality of each feature column. A pattern never picks up an ID or outcome column."""
    roles = {table.find(name) for name in (*spec.role_columns, SETTING_COLUMN, SIMULATED_COLUMN)}
    clock = table.find(spec.visits.time)  # Age can be both the clock and a feature.
    features: dict[str, str] = {}
    for modality, patterns in spec.modalities.items():
        for pattern in patterns:
            if "*" in pattern or "?" in pattern:
                headers = [
                    header
                    for header in table.cells
                    if fnmatchcase(header.casefold(), pattern.casefold())
                    and header not in roles
                    and not header.endswith(METHOD_SUFFIX)
                ]
            else:
                headers = [str(table.column(pattern).name)]
            if not headers:
                raise InputError(
                    f"{table.name} has no column that matches {pattern!r}. Correct the spec."
                )
            for header in headers:
                if header in roles - {clock}:
                    raise InputError(
                        f"{table.name}, column {header!r} gives the person or the outcome, so it "
                        f"cannot be an input. Take it out of the modality {modality!r}."
                    )
                if features.setdefault(header, modality) != modality:
                    raise InputError(
                        f"{table.name}, column {header!r} is in two modalities, "
                        f"{features[header]!r} and {modality!r}. Keep it in one."
                    )
    return features


def _methods(table: Table, header: str, variable: Variable, column: Column) -> pd.Series:
    default = column.method or ""
    stated = table.find(header + METHOD_SUFFIX)
    methods = table.cells[stated] if stated else pd.Series(default, table.cells.index)
    spellings = {key(method): method for method in variable.methods}
    methods = methods.mask(read.is_missing(methods), default)
    return methods.map({text: spellings.get(key(text), text) for text in methods.unique()})


def _refuse_duplicates(table: Table, spec: Spec, visits: pd.DataFrame) -> None:
    if spec.id:
        repeats = visits[visits["patient_id"].duplicated(keep=False)]
        clock = repeats["time"].fillna(repeats["months"]).dropna()
        same_visit = repeats.loc[clock.index, ["patient_id"]].assign(clock=clock).duplicated()
        undated = table.cells.loc[repeats.index.difference(clock.index)]
        repeated = [*same_visit.index[same_visit], *undated.index[undated.duplicated()]]
    else:
        telling = table.cells[table.cells.ne("").sum(axis=1) >= _TELLING_WIDTH]
        repeated = list(telling.index[telling.duplicated()])
    if repeated:
        text = "a duplicate of an earlier row for the same person and visit. Keep one of each."
        raise InputError(str(Note("impossible", table.name, text, rows=tuple(sorted(repeated)))))
