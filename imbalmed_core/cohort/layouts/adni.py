"""Any of ADNI's tables, as one cohort."""

from dataclasses import replace

import pandas as pd

from imbalmed_core.cohort.cohort import Cohort
from imbalmed_core.cohort.formats.matrices import ADNI_EXPRESSION
from imbalmed_core.cohort.headers import CODE, DIAGNOSIS, PERSON
from imbalmed_core.cohort.joining import Keyed, attached, stacked
from imbalmed_core.cohort.layouts import adni_biomarkers, adni_instruments, adni_keys, adnimerge
from imbalmed_core.cohort.layouts.adni_keys import BASELINE, PHASE_CODE, SCREENING
from imbalmed_core.cohort.layouts.adni_visits import VISIT, joined_visits
from imbalmed_core.cohort.layouts.tidy import keyed, study_cohort
from imbalmed_core.cohort.measurements import own_number
from imbalmed_core.cohort.spec import Column
from imbalmed_core.cohort.table import Table
from imbalmed_core.errors import InputError

NAME_OF_STUDY = "ADNI"
COLUMNS = (
    *adni_keys.COLUMNS,
    *adnimerge.COLUMNS,
    *adni_instruments.COLUMNS,
    *adni_biomarkers.COLUMNS,
    *("PHASE", "COLPROT", "SubjectID"),
)
_SECOND_CHOICES = ["AlzBio3", "C2N", "FreeSurfer longitudinal"]


def recognises(table: Table) -> bool:
    return adnimerge.recognises(table) or adni_instruments.recognises(table)


def read_study(tables: list[Table], volumes: list[Table]) -> Cohort:
    matrices = [table for table in tables if table.layout == ADNI_EXPRESSION]
    clinical = [table for table in tables if table.layout != ADNI_EXPRESSION]
    samples = [adni_keys.start(matrix).table(matrix.layout) for matrix in matrices]
    merged = [adnimerge.tidied(table) for table in clinical if adnimerge.recognises(table)]
    others = [adni_instruments.tidied(t) for t in clinical if not adnimerge.recognises(t)]
    codes = _known_codes([*others, *samples, *merged])
    others = sorted((_with_codes(table, codes) for table in others), key=_precedence)

    table = _without_repeats(stacked(merged)) if merged else None
    if others:
        table = joined_visits(table, others)
    elif table is None:
        # With no other table, a sample is all that is known of its person.
        table = replace(samples[0], cells=samples[0].cells[[PERSON]].drop_duplicates())
    for scans in volumes:
        rid = adni_keys.rid(scans.cells[PERSON])
        table = attached(keyed(table), Keyed(scans, rid)).table
    cohort = study_cohort(table, cause="AD" if any(t.has("DXDDUE") for t in tables) else "any")
    if len(matrices) > 1:
        raise InputError(f"{matrices[1].name} is a second expression matrix. Give one.")
    if matrices:
        return _with_expression(cohort, table, matrices[0], _with_codes(samples[0], codes))
    return cohort


def _precedence(table: Table) -> tuple[bool, ...]:
    """DXSUM first, since its dates are the visits'; of rival methods, the usual one first."""
    is_rival = table.cells.filter(like="_method").isin(_SECOND_CHOICES).any(axis=None)
    return not table.has(DIAGNOSIS), table.has("PHC_MEM"), bool(is_rival)


def _without_repeats(merged: Table) -> Table:
    repeated = merged.cells.duplicated(VISIT) & (merged.cells[CODE] != "")
    if repeated.any():
        cure = "a duplicate of an earlier row for the same person and visit. Keep one of each."
        raise merged.refusal(cure, "", repeated)
    return merged


def _known_codes(tables: list[Table]) -> pd.Series:
    """What each person's phase codes, such as "v06", mean, from the tables that give both."""
    pairs = pd.concat(table.cells[[PERSON, PHASE_CODE, CODE]] for table in tables)
    pairs = pairs[(pairs[CODE] != "") & (pairs[PHASE_CODE] != "")].drop_duplicates()
    keys = [PERSON, PHASE_CODE]
    return pairs.drop_duplicates(keys, keep=False).set_index(keys)[CODE]


def _with_codes(table: Table, codes: pd.Series) -> Table:
    cells = table.cells
    found = codes.reindex(pd.MultiIndex.from_frame(cells[[PERSON, PHASE_CODE]])).fillna("")
    code = cells[CODE].mask(cells[CODE] == "", found.to_numpy()).astype(str)
    return replace(table, cells=cells.assign(**{CODE: code}))


def _with_expression(cohort: Cohort, table: Table, matrix: Table, samples: Table) -> Cohort:
    """The cohort at the visits where blood was drawn, each with its follow-up from then on."""
    keys = [name for name in VISIT if name in table.cells]
    visits, drawn = (
        pd.MultiIndex.from_frame(each.cells[keys].replace({CODE: {SCREENING: BASELINE}}))
        for each in (table, samples)
    )
    found = pd.Series(range(len(visits)), visits)[~visits.duplicated(keep=False)].reindex(drawn)
    is_used = (found.notna() & ~found.duplicated()).set_axis(samples.cells.index)
    cure = "DXSUM gives both of ADNI's visit codes."
    if not is_used.any():
        raise InputError(f"{matrix.name}: no sample's visit is in the other files. {cure}")
    why = f"this sample is a second one, or its visit is not in the other files. {cure}"
    notes = matrix.noted("left out", why, rows=~is_used)
    notes += matrix.noted("converted", "the baselines are the visits at which blood was drawn.")

    cohort = cohort.take(found[is_used.to_numpy()].to_numpy(int))
    probes = matrix.cells.iloc[:, 2:][is_used].reset_index(drop=True)
    names = probes.columns.tolist()
    columns = cohort.described.columns | dict.fromkeys(names, Column(variable="own"))
    variables = {n: own_number(n, "expression", matrix.titles.get(n, n)) for n in names}
    return replace(
        cohort,
        visits=cohort.visits.assign(is_baseline=True),
        values=pd.concat([cohort.values, probes], axis=1),
        variables=cohort.variables | variables,
        headers=cohort.headers | {name: name for name in names},
        spec=cohort.described.model_copy(update={"columns": columns}),
        notes=cohort.notes + notes,
    )
