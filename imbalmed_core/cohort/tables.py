"""A CSV or Excel file as a grid of text, with its header found."""

import csv
import datetime
import gzip
import io
import zipfile
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from python_calamine import CalamineError, CalamineWorkbook

from imbalmed_core.cohort.variables import key
from imbalmed_core.errors import InputError
from imbalmed_core.files import MEGABYTE, File

MAX_BYTES = 500 * MEGABYTE
MAX_COLUMNS = 60_000
_HEADER_SEARCH_ROWS = 30
_EXCEL_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Table:
    """Trimmed text cells, indexed by the row numbers that the user sees in the file."""

    name: str
    cells: pd.DataFrame

    @cached_property
    def _headers(self) -> dict[str, list[str]]:
        headers: dict[str, list[str]] = {}
        for header in self.cells.columns:
            headers.setdefault(key(header), []).append(header)
        return headers

    @cached_property
    def sample(self) -> pd.Series:
        """Cells from all over the table, which show how it spells numbers."""
        step = max(1, self.cells.size // 50_000)
        return pd.Series(self.cells.iloc[::step].to_numpy().ravel(), dtype=str)

    def find(self, *names: str | None) -> str | None:
        """The header of the first of `names` that is here, whatever its case or punctuation."""
        for name in filter(None, names):
            found = self._headers.get(key(name), [])
            if found.count(name) == 1:
                return name
            if len(found) > 1:
                raise InputError(
                    f"{self.name} has {len(found)} columns named {name!r}. Rename or remove one."
                )
            if found:
                return found[0]
        return None

    def column(self, name: str) -> pd.Series:
        header = self.find(name)
        if header is None:
            raise InputError(
                f"{self.name} has no column {name!r}. Add it, or correct the name in the spec."
            )
        return self.cells[header]


def decode(file: File) -> str:
    text = charset_normalizer.from_bytes(
        file.data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{file.name} is not a text file. Save it as CSV or Excel.")
    return str(text).removeprefix("\ufeff")


def unpacked(file: File) -> File:
    """The content of a gzip file; any other file as it is."""
    if not file.data.startswith(b"\x1f\x8b"):
        return file
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(file.data)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{file.name} is damaged or cut short. Copy it again.") from error
    _check_unpacked_size(file.name, len(data))
    return File(file.name, data)


def _check_unpacked_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} unpacks to more than {MAX_BYTES // MEGABYTE} MB. Export fewer columns."
        )


def read_table(file: File, expected: Collection[str]) -> Table:
    """Read a table whose header is the row with most of the `expected` column keys."""
    is_excel = file.data.startswith(_EXCEL_SIGNATURES)
    cells = _read_excel(file, expected) if is_excel else _read_delimited(file, expected)
    header = [" ".join(name.split()) for name in cells.columns]
    cells = pd.DataFrame(
        {position: column.str.strip() for position, (_, column) in enumerate(cells.items())}
    )
    # A header can stand again further down, where two exports were pasted together.
    is_data = cells.ne("").any(axis=1) & cells.ne(header).any(axis=1)
    cells = cells.set_axis(header, axis=1).loc[is_data, [bool(name) for name in header]]
    if cells.empty:
        raise InputError(f"{file.name} has no rows below its header. Export it again.")
    return Table(file.name, cells)


def _best_header(
    name: str, candidates: Sequence[Sequence[Sequence[str]]], expected: Collection[str]
) -> tuple[int, int]:
    """Which of several readings of a file has the likeliest header, and in which row."""
    scores = {
        (reading, number): (
            sum(key(cell) in expected for cell in row),
            sum(map(bool, map(key, row))),
        )
        for reading, rows in enumerate(candidates)
        for number, row in enumerate(rows[:_HEADER_SEARCH_ROWS])
    }
    if not any(filled for _, filled in scores.values()):
        raise InputError(f"{name} is empty. Export it again.")
    reading, number = max(scores, key=scores.__getitem__)
    if len(candidates[reading][number]) > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns. Export fewer.")
    return reading, number


def _read_delimited(file: File, expected: Collection[str]) -> pd.DataFrame:
    stream = io.StringIO(decode(file), newline=None)
    lines = list(islice(stream, _HEADER_SEARCH_ROWS))
    delimiters = ",;\t|"
    try:
        readings = [list(csv.reader(lines, delimiter=delimiter)) for delimiter in delimiters]
        reading, number = _best_header(file.name, readings, expected)
        stream.seek(0)
        rows = csv.reader(stream, delimiter=delimiters[reading])
        header = next(islice(rows, number, None))
        cells = _read_rows(file.name, stream.read(), delimiters[reading], len(header), number + 2)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"{file.name} is not a table. Save it as CSV or Excel.") from error
    return cells.set_axis(header, axis=1)


def _read_rows(name: str, body: str, delimiter: str, width: int, first_row: int) -> pd.DataFrame:
    uneven: dict[int, list[str]] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[first_row + row.number - 1] = next(csv.reader([row.text], delimiter=delimiter), [])
        return "skip"

    positions = [str(position) for position in range(width)]
    data = body.encode() or b"\n"
    cells = pyarrow.csv.read_csv(
        io.BytesIO(data),
        # Only a single thread knows the row numbers.
        pyarrow.csv.ReadOptions(column_names=positions, use_threads=False, block_size=len(data)),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
    ).to_pandas()
    numbers = pd.RangeIndex(first_row, first_row + len(cells) + len(uneven))
    cells.index = numbers.difference(list(uneven))
    for number, row in uneven.items():
        cut_short = number == numbers[-1] and len(row) > 1 and len(uneven) == 1 and len(cells) > 0
        if any(map(str.strip, row[width:])) or (cut_short and len(row) < width):
            raise InputError(
                f"{name}, row {number}: {len(row)} cells under a header of {width}. Look for a "
                "stray separator or quote in that row, or a file that was cut short."
            )
    padded = [(row + [""] * width)[:width] for row in uneven.values()]
    return pd.concat([cells, pd.DataFrame(padded, list(uneven), positions, str)]).sort_index()


def _read_excel(file: File, expected: Collection[str]) -> pd.DataFrame:
    try:
        if zipfile.is_zipfile(io.BytesIO(file.data)):
            parts = zipfile.ZipFile(io.BytesIO(file.data)).infolist()
            _check_unpacked_size(file.name, sum(part.file_size for part in parts))
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.data))
        sheets = [
            [list(map(_excel_text, row)) for row in sheet.to_python(skip_empty_area=False)]
            for sheet in (
                book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names
            )
        ]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{file.name} is not a workbook that can be opened. Save it as CSV or Excel, "
            "without a password."
        ) from error
    sheet, number = _best_header(file.name, sheets, expected)
    header, *rows = sheets[sheet][number:]
    alike = sum(header in other[:_HEADER_SEARCH_ROWS] for other in sheets)
    if alike > 1:
        raise InputError(
            f"{file.name} has {alike} sheets with the same header. Keep the one to be read."
        )
    return pd.DataFrame(rows, range(number + 2, number + 2 + len(rows)), header, dtype=str)


def _excel_text(cell: object) -> str:
    if isinstance(cell, datetime.date):
        return cell.isoformat()[:10]
    if isinstance(cell, float):
        # The exponent marks the dot as a decimal point, whatever the text cells use.
        return str(int(cell)) if cell.is_integer() else f"{cell:.15e}"
    return str(cell)
