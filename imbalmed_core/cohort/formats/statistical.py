"""SPSS, Stata, SAS, R and Parquet files, whose columns have types and often labels."""

import io
import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from imbalmed_core.cohort.formats import grid
from imbalmed_core.cohort.formats.sources import Member
from imbalmed_core.cohort.table import Table, number_cell
from imbalmed_core.errors import InputError

_READSTAT = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_R = (".rds", ".rda", ".rdata")
SUFFIXES = (*_READSTAT, *_R, ".parquet")


def read_statistical(member: Member, hints: grid.Hints) -> list[Table]:
    read = _read_r if member.suffix in _R else _readstat if member.suffix in _READSTAT else _parquet
    try:
        return read(member, hints)
    except InputError:
        raise
    except Exception as error:  # These parsers fail on a damaged file in every way there is.
        raise InputError(
            f"{member.name} cannot be opened as a {member.suffix} file. Export it again, or as CSV."
        ) from error


def _parquet(member: Member, hints: grid.Hints) -> list[Table]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(pa.BufferReader(member.read()))
    names = [name for name in file.schema_arrow.names if not name.startswith("__index")]
    wanted = [names[position] for position in hints.wanted(names)]
    grid.check_size(member.name, file.metadata.num_rows, len(wanted))
    return [_table(member.name, file.read(wanted).to_pandas(ignore_metadata=True), hints)]


def _readstat(member: Member, hints: grid.Hints) -> list[Table]:
    import pyreadstat

    read, data = getattr(pyreadstat, f"read_{_READSTAT[member.suffix]}"), member.read()
    about = read(io.BytesIO(data), metadataonly=True)[1]
    wanted = [about.column_names[position] for position in hints.wanted(about.column_names)]
    grid.check_size(member.name, about.number_rows or 0, len(wanted))
    frame, about = read(io.BytesIO(data), usecols=wanted)
    labels = {
        name: {_text(code): label for code, label in own.items()}
        for name, own in about.variable_value_labels.items()
    }
    titles = {name: title for name, title in about.column_names_to_labels.items() if title}
    return [_table(member.name, frame, hints, value_labels=labels, titles=titles)]


def _read_r(member: Member, hints: grid.Hints) -> list[Table]:
    import rdata

    def as_dates(unit: str) -> Any:
        return lambda values, _: pd.to_datetime(np.asarray(values, float), unit=unit)

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": as_dates("D"),
        "POSIXct": as_dates("s"),
    }
    with warnings.catch_warnings(action="ignore"):  # about classes that only wrap a vector
        parsed = rdata.parser.parse_data(member.read(), extension=member.suffix)
        content = rdata.conversion.convert(parsed, classes, default_encoding="utf8")
    objects = content.values() if isinstance(content, dict) else [content]
    frames = [each for each in objects if isinstance(each, pd.DataFrame)]
    if not frames:
        raise InputError(f"{member.name} holds no data frame. Save the table with saveRDS.")
    return [_table(member.name, frame, hints) for frame in frames]


def _table(name: str, frame: pd.DataFrame, hints: grid.Hints, **details: Any) -> Table:
    grid.check_size(name, *frame.shape)
    columns = []
    for _, column in frame.items():
        # Floats would round long identifiers.
        if column.dtype.kind in "fiub" and not (column.astype(float).abs() >= 2**53).any():
            # 0.1 in single precision is 0.1, not 0.10000000149.
            exact = column.astype(str) if column.dtype == np.float32 else column
            columns.append(exact.astype(float).to_numpy())
        else:
            columns.append(pa.array([_text(cell) for cell in column.tolist()], pa.string()))
    header = grid.clean_header([str(each) for each in frame.columns])
    return grid.table_of(name, header, columns, np.arange(len(frame)) + 1, hints, **details)


def _text(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    if hasattr(cell, "isoformat"):
        return cell.isoformat()[:10]
    return number_cell(cell) if isinstance(cell, float) else str(cell)
