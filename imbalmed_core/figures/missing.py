"""A picture of what a cohort lacks."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from imbalmed_core.figures.style import figure, named_rows, titled
from imbalmed_core.palette import modality_colours

_MOST_PEOPLE = 240
_MISSING = "#EEF1F4"


def missing_map(presence: pd.DataFrame) -> go.Figure:
    """`presence` has a row per baseline, and a column per (modality, label)."""
    modalities = presence.columns.get_level_values(0)
    shares = presence.mean().to_numpy()
    # Sorted by the most often half-missing variables first, so that blocks show.
    known = presence.to_numpy()
    known = known[np.lexsort(known[:, np.argsort(shares * (1 - shares))].T)][::-1]
    known = known[np.linspace(0, len(known) - 1, min(len(known), _MOST_PEOPLE)).astype(int)]
    traces = [
        {
            "type": "heatmap",
            "z": known[:, modalities == modality].T.round(1),
            "y0": int(np.argmax(modalities == modality)),
            "x0": 0.5 / len(known),
            "dx": 1 / len(known),
            "colorscale": [[0, _MISSING], [1, colour]],
            "zmin": 0,
            "zmax": 1,
            "ygap": 3,
            "showscale": False,
            "hoverinfo": "skip",
        }
        for modality, colour in modality_colours(modalities.unique()).items()
    ]
    labels = [f"{label} · {share:.0%}" for (_, label), share in zip(presence, shares, strict=True)]
    return figure(
        traces,
        70 + 20 * len(labels),
        titled("Baselines (coloured: known; grey: missing)", tickformat=".0%", showgrid=False),
        named_rows(labels) | {"tickfont": {"size": 12}},
    )
