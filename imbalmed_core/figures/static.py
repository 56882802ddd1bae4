"""Figures as SVG, for documents that must look the same on a page, in a PDF and as a file."""

import io
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib as mpl
from matplotlib.figure import Figure

from imbalmed_core import palette

P = ParamSpec("P")
_WIDTH = 6.8  # inches: the text of an A4 page
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": palette.MUTED,
    "axes.axisbelow": True,
    "grid.color": palette.GRID,
    "legend.frameon": False,
    "svg.hashsalt": "imbalmed",
    "text.parse_math": False,  # Users' names stay text.
} | dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), palette.INK)
_STYLING = threading.Lock()  # Matplotlib's settings are global.


def canvas(height: float) -> Figure:
    return Figure((_WIDTH, height), layout="constrained")


def as_svg(draw: Callable[P, Figure]) -> Callable[P, str]:
    @wraps(draw)
    def drawn(*arguments: P.args, **options: P.kwargs) -> str:
        with _STYLING, mpl.rc_context(_STYLE):
            figure, text = draw(*arguments, **options), io.StringIO()
            figure.savefig(text, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
        return text.getvalue()[text.getvalue().index("<svg") :]

    return drawn
