"""A document of tables and figures, which a page, a PDF and a folder of files all render."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Exhibit:
    title: str
    caption: str = ""
    table: "pd.DataFrame | None" = None  # of text
    svg: str = ""
    text_columns: int = 1  # the others hold figures


@dataclass(frozen=True)
class Document:
    title: str
    about: dict[str, str]
    is_simulated: bool
    exhibits: list[Exhibit] = field(default_factory=list)
