"""Text cells as numbers, dates and categories, in the spellings that people use."""

import datetime
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from imbalmed_core.cohort.tables import Table
from imbalmed_core.cohort.variables import key
from imbalmed_core.errors import InputError

_MISSING = {
    *("", ".", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null"),
    *("nd", "n.d.", "not done", "missing", "unknown"),
}
YES_NO = {"yes": 1, "y": 1, "true": 1, "no": 0, "n": 0, "false": 0}

_PLAIN_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
_GROUPED = r"[-+]?[1-9][0-9]{{0,2}}(?:\{0}[0-9]{{3}})+(?:\{1}[0-9]*)?"
_EITHER_WAY = r"[<>≤≥= ]*[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_OTHER_MARK = {".": ",", ",": "."}


def is_missing(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(_MISSING)


def numbers(table: Table, cells: pd.Series) -> pd.Series:
    """The cells' values, NaN where a cell is not a number. `>1700` is read as its bound."""
    text = cells
    if not (is_missing(text) | text.str.fullmatch(_PLAIN_NUMBER)).all():
        text = (
            text.str.replace(r"^[<>≤≥]=?\s*", "", regex=True)
            .str.replace("−", "-")
            .str.replace("([0-9])[ '’\u00a0\u202f]([0-9]{3})", r"\1\2", regex=True)
            .str.replace("([0-9])[ '’\u00a0\u202f]([0-9]{3})", r"\1\2", regex=True)
        )
    undecided = text.str.fullmatch(_EITHER_WAY)
    decimal = _decimal_mark(table, text, undecided) if undecided.any() else "."
    if decimal == "," or text.str.contains(r",|\..*\.").any():
        for mark, other in _OTHER_MARK.items():
            grouped = text.str.fullmatch(_GROUPED.format(mark, other))
            grouped &= ~(undecided & (decimal == mark))
            text = text.mask(grouped, text.str.replace(mark, ""))
        text = text.str.replace(",", ".")
    return text.where(text.str.fullmatch(_PLAIN_NUMBER)).astype("float64[pyarrow]").astype(float)


def _decimal_marks(cells: pd.Series) -> set[str]:
    """The decimal marks that these cells prove to be in use."""
    telling = cells[~cells.str.fullmatch(_EITHER_WAY)]
    return {
        mark
        for mark, other in _OTHER_MARK.items()
        if telling.str.fullmatch(rf"[-+]?[0-9{other}]*\{mark}[0-9]+").any()
        or telling.str.fullmatch(_GROUPED.format(other, mark))
        .where(telling.str.contains(other, regex=False), False)
        .any()
    }


def _decimal_mark(table: Table, text: pd.Series, undecided: pd.Series) -> str:
    """Whether 1,234 and 1.234 are about one or about a thousand: the column tells, or the file."""
    marks = _decimal_marks(text) or _decimal_marks(table.sample)
    if len(marks) == 1:
        return marks.pop()
    if not marks and not text[undecided].str.contains(",").any():
        return "."
    row = undecided.idxmax()
    raise InputError(
        f"{table.name}, row {row}, column {text.name!r}: {text[row]} could hold a decimal mark or "
        "a thousands separator. Save the numbers with decimal points and no separators."
    )


def coded(cells: pd.Series, labels: Mapping[str, Any]) -> pd.Series:
    """What each cell stands for according to `labels`; NaN where they do not say."""
    meanings = {_label_key(label): meaning for label, meaning in labels.items()}
    lookup = {cell: meanings.get(_label_key(cell), np.nan) for cell in cells.unique()}
    return cells.map(lookup).astype(object)


def _label_key(label: str) -> str | float:
    if re.fullmatch(_PLAIN_NUMBER, number := label.replace(",", ".")):
        return float(number)
    # A final sign can be all that tells two categories apart, as in A+ and A-.
    return key(label) + (label[-1] if label.endswith(("+", "-")) else "")


_TIME_OF_DAY = r"[T ]+[0-9]{1,2}:[0-9]{2}.*$"
_NAMED_MONTH = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d%b%Y", "%d %b %y")
_ORDERS = {"day-first": ("%d %m %Y", "%d %m %y"), "month-first": ("%m %d %Y", "%m %d %y")}
_EXCEL_EPOCH = datetime.datetime(1899, 12, 30)


def dates(table: Table, cells: pd.Series, order: str | None) -> pd.Series:
    """The cells' dates, NaT where a cell is none. Day and month are never guessed."""
    by_order = {
        name: {cell: _date(cell, formats) for cell in cells.unique()}
        for name, formats in _ORDERS.items()
        if order in (None, name)
    }
    unread = {name: list(found.values()).count(None) for name, found in by_order.items()}
    best, *tied = [by_order[name] for name in unread if unread[name] == min(unread.values())]
    if tied and tied[0] != best:
        row = cells.map(lambda cell: best[cell] != tied[0][cell]).idxmax()
        raise InputError(
            f"{table.name}, row {row}, column {cells.name!r}: the day and the month cannot be told "
            "apart. Write dates as YYYY-MM-DD, or set date_order in the spec."
        )
    return pd.to_datetime(cells.map(best).astype(object))


def _date(cell: str, numeric_formats: tuple[str, ...]) -> datetime.datetime | None:
    if re.fullmatch("[2-6][0-9]{4}", cell):
        return _EXCEL_EPOCH + datetime.timedelta(days=int(cell))
    text = re.sub(r"[-/.,\s]+", " ", re.sub(_TIME_OF_DAY, "", cell)).strip()
    compact = ("%Y%m%d",) if len(text) == 8 else ()
    for pattern in ("%Y %m %d", *compact, *numeric_formats, *_NAMED_MONTH):
        try:
            date = datetime.datetime.strptime(text, pattern)
        except ValueError:
            continue
        if 1900 <= date.year <= 2200:
            return date
    return None
