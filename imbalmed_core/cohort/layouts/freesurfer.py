"""Volumes of FreeSurfer, FastSurfer, SynthSeg and our own pipeline, as ADNI's seven."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from imbalmed_core.cohort import cells as read
from imbalmed_core.cohort import headers
from imbalmed_core.cohort.formats.freesurfer import SCAN, SOFTWARE, STATS
from imbalmed_core.cohort.joining import stacked
from imbalmed_core.cohort.layouts.tidy import Tidy
from imbalmed_core.cohort.spec import Column
from imbalmed_core.cohort.table import UNNAMED, Table
from imbalmed_core.cohort.variables import key
from imbalmed_core.errors import InputError
from imbalmed_core.phrases import listed

LAYOUT = "Brain volumes"
_SIDES = ("left", "right")
_PARTS = {
    "Hippocampus": ["hippocampus"],
    "Ventricles": ["lateralventricle", "inflatvent"],  # ADNI leaves out the third and fourth.
    "Entorhinal": ["entorhinal"],
    "Fusiform": ["fusiform"],
    "MidTemp": ["middletemporal"],
}
_STRUCTURES = {
    name: [side + part for side in _SIDES for part in parts] for name, parts in _PARTS.items()
} | {"WholeBrain": ["brainsegvolnotvent"], "ICV": ["icv"]}
# SynthSeg has no total of the brain; these make up FreeSurfer's BrainSegVolNotVent.
_BRAIN_PARTS = (
    *("cerebralwhitematter", "cerebralcortex", "cerebellumwhitematter", "cerebellumcortex"),
    *(
        "thalamus",
        "caudate",
        "putamen",
        "pallidum",
        "hippocampus",
        "amygdala",
        "accumbensarea",
        "ventraldc",
    ),
)
_SPELLINGS = {
    "^(ctx)?lh": "left",
    "^(ctx)?rh": "right",
    "volume$": "",
    "inferiorlateralventricle": "inflatvent",
    "^(etiv|estimatedtotalintracranialvol|intracranialvol|totalintracranial)$": "icv",
}
_GROUP_TABLE = re.compile(r"(?i)measure[:.](\w+)|[lr]h\.(aparc.*)\.(\w+)")
COLUMNS = (
    "Measure:volume",
    "lh.aparc.volume",
    "rh.aparc.volume",
    "Left-Hippocampus",
    "left hippocampus",
)


def _structure(header: str) -> str:
    name = key(header)
    for pattern, standard in _SPELLINGS.items():
        name = re.sub(pattern, standard, name)
    return name


def has_structures(table: Table) -> bool:
    return "leftinflatvent" in map(_structure, table.cells.columns[:500]) or table.has(
        "IntraCranialVol"
    )


def _is_own(table: Table) -> bool:
    """Whether it is the volumes.csv of `imbalmed scan`."""
    return table.has("scan", "qc", "method", "Hippocampus")


def recognises(table: Table) -> bool:
    first = table.cells.columns[0]
    is_synthseg = key(first) in ("subject", key(UNNAMED)) and table.has(
        "left inferior lateral ventricle"
    )
    return bool(
        table.layout == STATS or _GROUP_TABLE.fullmatch(first) or is_synthseg or _is_own(table)
    )


def sum_into(tidy: Tidy, method: str) -> None:
    """Where a part is missing, or written as 0, the sum is missing too."""
    found = {_structure(header): header for header in tidy.source.cells.columns.tolist()}
    sums = dict(_STRUCTURES)
    if method == "SynthSeg":
        sums["WholeBrain"] = [side + part for side in _SIDES for part in _BRAIN_PARTS]
    for name, structures in sums.items():
        total = tidy.sum_of(map(found.get, structures), [0])
        tidy.derive(name, total.round(3), method)
    if "WholeBrain" in tidy.columns:
        tidy.note("WholeBrain is the brain without ventricles, an approximation of ADNI's.")


def read_volumes(tables: list[Table]) -> Table:
    """A row per scan, from all the files that describe it."""
    if own_tables := [table for table in tables if _is_own(table)]:
        if len(own_tables) < len(tables):
            raise InputError(
                f"{own_tables[0].name} and the other files give volumes on different scales. Read "
                "one kind at a time."
            )
        return _read_own(stacked(own_tables))
    scans = pd.concat([_by_scan(table) for table in tables])
    own = scans.drop(columns=SOFTWARE).groupby(SCAN, sort=False)
    # The totals stand in several files of one scan, and must agree there.
    if (
        ((own.max() - own.min()) > 0.02 * own.max())
        .filter(regex="hippocampus|entorhinal|icv")
        .any(axis=None)
    ):
        raise InputError(
            f"{listed((t.name for t in tables), 3)}: different volumes under one subject's name. "
            "Give each scan its own name, or its own SUBJECT/stats folder."
        )
    volumes = own.first()
    # FastSurfer's surface step also writes a plain aseg.stats.
    software = scans.groupby(SCAN, sort=False)[SOFTWARE].min()
    name = listed((table.name for table in tables), 3)
    source = Table(name, volumes.set_axis(np.arange(len(volumes)) + 1))
    ids = pd.Series(volumes.index, source.cells.index, str)
    tidy = Tidy(source, "", ids)
    for method in software.unique():
        is_own = pd.Series((software == method).to_numpy(), ids.index)
        tidy.source = replace(source, cells=source.cells.where(is_own, axis=0))
        sum_into(tidy, method)
    return _with_sessions(tidy, ids)


def _read_own(table: Table) -> Table:
    tidy, methods = Tidy(table, "", table.text(headers.PERSON, "scan")), table.text("method")
    tidy.leave_out(table.text("qc") != "pass", "the scan failed quality control.")
    tidy.leave_out(methods == "", "this kind of scan gives no volumes.")
    for name in filter(table.has, _STRUCTURES):
        tidy.take(name, name, Column())
        tidy.measured_by(name, methods, tidy.get(name).notna())
    if (dates := tidy.date("scan_date"))[methods != ""].notna().all():
        tidy.columns[headers.DATE] = read.date_text(dates)
    return _with_sessions(tidy, table.text("scan"))


def _with_sessions(tidy: Tidy, names: pd.Series) -> Table:
    if (sessions := names.str.extract(r"(ses-[A-Za-z0-9]+)")[0]).notna().all():
        tidy.columns[headers.CODE] = sessions
    return tidy.table(LAYOUT)


def _by_scan(table: Table) -> pd.DataFrame:
    first = table.cells.columns[0]
    software = table.text(SOFTWARE) if table.layout == STATS else "SynthSeg"
    if kind := _GROUP_TABLE.fullmatch(first):
        software = "FastSurfer" if "mapped" in first.lower() else "FreeSurfer"
        is_other_atlas = kind[2] and kind[2].lower() != "aparc" and software == "FreeSurfer"
        if (kind[1] or kind[3]).lower() != "volume" or is_other_atlas:
            raise InputError(
                f"{table.name} holds {first}, not the volumes of ADNI's regions. Export it with "
                "--meas volume, and the default atlas."
            )
    # An ID may be a path, an image's name, or timepoint.long.base.
    ids = table.text(first).str.replace(
        r"^.*[/\\](?=.)|[/\\]$|\.long\..*|\.(nii|mgz)(\.gz)?$", "", regex=True
    )
    wanted = {name for own in _STRUCTURES.values() for name in own}
    wanted |= {side + part for side in _SIDES for part in _BRAIN_PARTS}
    volumes = {
        _structure(header): read.numbers(table, cells)
        for header, cells in table.cells.items()
        if _structure(header) in wanted
    }
    return pd.DataFrame({SCAN: ids, SOFTWARE: software} | volumes)
