"""A GEO series matrix, turned so that each sample is a row."""

import csv

import pandas as pd

from imbalmed_core.cohort.tables import MAX_COLUMNS, Table, decode
from imbalmed_core.errors import InputError
from imbalmed_core.files import File


def recognises(file: File) -> bool:
    return b"!Series_" in file.data[:64]


def read_series_matrix(file: File) -> Table:
    """Columns: `geo_accession`, each sample characteristic, then each probe."""
    lines = decode(file).replace("\r", "").split("\n")
    rows = [row for row in csv.reader(lines, delimiter="\t") if row]
    labels = [row[0] for row in rows]
    if not {"!Sample_geo_accession", "!series_matrix_table_end"} <= set(labels):
        raise InputError(f"{file.name} is an incomplete GEO series matrix. Download it again.")
    samples = rows[labels.index("!Sample_geo_accession")][1:]
    columns = {"geo_accession": samples}
    for label, *cells in rows:
        is_characteristic = label.startswith("!Sample_characteristics")
        if label == "ID_REF" or (label.startswith("!") and not is_characteristic):
            continue
        if len(cells) != len(samples) or len(columns) > MAX_COLUMNS:
            raise InputError(
                f"{file.name}, line {label!r}: expected one cell for each of {len(samples)} "
                f"samples, and at most {MAX_COLUMNS:,} probes. Download it again."
            )
        if not is_characteristic:
            columns[label] = cells
            continue
        # One line can hold different keys for different samples.
        for sample, cell in enumerate(cells):
            name, colon, value = cell.partition(":")
            if colon:
                columns.setdefault(name.strip(), [""] * len(samples))[sample] = value.strip()
    return Table(file.name, pd.DataFrame(columns, range(1, len(samples) + 1), dtype=str))
