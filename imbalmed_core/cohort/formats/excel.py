"""Excel and OpenDocument workbooks."""

import datetime
import io
import zipfile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from imbalmed_core.cohort.formats import grid
from imbalmed_core.cohort.formats.sources import MAX_WHOLE_BYTES, Member, check_bytes
from imbalmed_core.cohort.table import Table, number_cell
from imbalmed_core.cohort.variables import key
from imbalmed_core.errors import InputError


def read_workbook(member: Member, hints: grid.Hints) -> list[Table]:
    """Each sheet whose header names people; if none does, the likeliest sheet."""
    sheets = _sheets(member)
    best = grid.find_header(member.name, list(sheets.values()), hints)[0]
    tables = []
    for position, (title, rows) in enumerate(sheets.items()):
        if not any(map(any, rows[: grid.HEADER_SEARCH_ROWS])):
            continue
        number = grid.find_header(member.name, [rows], hints)[1]
        *preamble, header = map(grid.clean_header, rows[: number + 1])
        known = hints.expected.intersection(map(key, header))
        has_people = known & hints.identifiers and sum(map(bool, header)) > 1 and number < 10
        is_guide = len(known) == 1 and number > 0
        if position == best or (has_people and not is_guide and any(map(any, rows[number + 1 :]))):
            start = next((i for i, own in enumerate(zip(*rows, strict=True)) if any(own)), 0)
            wanted = [start + position for position in hints.wanted(header[start:])]
            body = rows[number + 1 :]
            tables.append(
                grid.table_of(
                    f"{member.name} ({title})" if len(sheets) > 1 else member.name,
                    [header[position] for position in wanted],
                    [pa.array([row[position] for row in body], pa.string()) for position in wanted],
                    np.arange(len(body)) + number + 2,
                    hints,
                    preamble=preamble,
                )
            )
    return tables


def _sheets(member: Member) -> dict[str, list[list[str]]]:
    stream, sheets = io.BytesIO(member.read()), {}
    try:
        if zipfile.is_zipfile(stream):
            parts = zipfile.ZipFile(stream).infolist()
            check_bytes(member.name, sum(part.file_size for part in parts), MAX_WHOLE_BYTES)
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        for title in book.sheet_names:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            grid.check_size(member.name, sheet.total_height, sheet.total_width)
            sheets[title] = [
                list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)
            ]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{member.name} is not a workbook that can be opened. Save it as CSV or Excel, "
            "without a password."
        ) from error
    return sheets


def _text(cell: object) -> str:
    if isinstance(cell, datetime.date):
        return cell.isoformat()[:10]
    return number_cell(cell) if isinstance(cell, float) else str(cell)
