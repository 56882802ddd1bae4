"""Files in, cohort out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from imbalmed_core.cohort.assembly import assemble
from imbalmed_core.cohort.cohort import Cohort
from imbalmed_core.cohort.layouts import adnimerge, geo, plain
from imbalmed_core.cohort.spec import Spec, read_spec
from imbalmed_core.cohort.tables import MAX_BYTES, Table, read_table, unpacked
from imbalmed_core.cohort.variables import Variable, key, known_headers
from imbalmed_core.errors import InputError
from imbalmed_core.files import Source, read_file

Sources = Source | Sequence[Source]


def read_cohort(files: Sources, spec: Spec | Source | None = None) -> Cohort:
    """Read ADNIMERGE, or any CSV or Excel table that `spec` describes.

    Impossible cells come back empty, and are listed in the cohort's `notes`.
    """
    if spec is None:
        return _read_each(files, None, _by_layout)
    described = spec if isinstance(spec, Spec) else read_spec(spec)
    return _read_each(files, described, lambda table: assemble(table, described))


def read_patients(
    files: Sources, trained: Spec, variables: Mapping[str, Variable], setting: str | None
) -> Cohort:
    """Read patients for a model that was trained by the spec `trained`."""

    def read(table: Table) -> Cohort:
        has_trained_layout = all(map(table.find, [*trained.role_columns, *trained.columns]))
        if adnimerge.recognises(table) and not has_trained_layout:
            return adnimerge.read_adnimerge(table)
        return plain.read_like(table, trained, variables, setting)

    return _read_each(files, trained, read)


def _by_layout(table: Table) -> Cohort:
    if adnimerge.recognises(table):
        return adnimerge.read_adnimerge(table)
    if plain.recognises(table):
        return plain.read_plain(table)
    raise InputError(
        f"{table.name} is not in a layout known by its header, such as ADNIMERGE (RID, VISCODE, "
        "DX). Describe its columns in a spec; docs/data.md shows how."
    )


def _read_each(files: Sources, spec: Spec | None, read: Callable[[Table], Cohort]) -> Cohort:
    sources = files if isinstance(files, Sequence) and not isinstance(files, str) else [files]
    names = [*adnimerge.KEY_COLUMNS, *plain.KEY_COLUMNS]
    if spec:
        names += spec.role_columns + [name for own in spec.modalities.values() for name in own]
    expected = {*map(key, names), *known_headers()} - {""}
    cohorts = []
    for source in sources:
        file = unpacked(read_file(source, MAX_BYTES))
        table = geo.read_series_matrix(file) if geo.recognises(file) else read_table(file, expected)
        cohorts.append(read(table))
    return cohorts[0] if len(cohorts) == 1 else _stacked(cohorts)


def _stacked(cohorts: list[Cohort]) -> Cohort:
    """Files with different people, as one cohort."""
    seen: set[str] = set()
    variables: dict[str, Variable] = {}
    for cohort in cohorts:
        people = set(cohort.visits["patient_id"])
        if people & seen:
            raise InputError(
                f"{cohort.source} repeats {len(people & seen):,} patient IDs of an earlier file. "
                "Give each person one ID, and put all their visits in one file."
            )
        seen |= people
        for name, variable in cohort.variables.items():
            levels = variables.setdefault(name, variable).levels
            variables[name] = replace(variable, levels=(*dict.fromkeys(levels + variable.levels),))
    specs = [cohort.spec for cohort in reversed(cohorts) if cohort.spec]
    columns = {header: column for spec in specs for header, column in spec.columns.items()}
    return replace(
        cohorts[0],
        spec=specs[-1].model_copy(update={"columns": columns}),
        headers={name: h for cohort in reversed(cohorts) for name, h in cohort.headers.items()},
        visits=pd.concat([cohort.visits for cohort in cohorts], ignore_index=True),
        values=pd.concat([cohort.values for cohort in cohorts], ignore_index=True),
        methods=pd.concat([cohort.methods for cohort in cohorts], ignore_index=True).fillna(""),
        variables=variables,
        source=", ".join(cohort.source for cohort in cohorts),
        notes=[note for cohort in cohorts for note in cohort.notes],
        deaths_known=all(cohort.deaths_known for cohort in cohorts),
    )
