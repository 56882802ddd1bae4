"""A slice of a scan, to scale, with its sides marked."""

import base64
import io

import plotly.graph_objects as go
from PIL import Image

from imbalmed_core.figures.style import figure
from imbalmed_core.imaging.volume import Plane

_MARK_COLOUR = "#F2C14E"
_EDGES = ((0.01, 0.5), (0.99, 0.5), (0.5, 0.99), (0.5, 0.01))


def slice_figure(plane: Plane) -> go.Figure:
    picture = io.BytesIO()
    Image.fromarray(plane.pixels).save(picture, "PNG", compress_level=1)
    width, height = plane.pixel_size
    image = {
        "type": "image",
        "source": f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}",
        "dx": width,
        "dy": height,
        "zsmooth": "fast",
        "hoverinfo": "skip",
    }
    cursor = {
        "type": "scatter",
        "mode": "markers",
        "x": [plane.cursor[0] * width],
        "y": [plane.cursor[1] * height],
        "marker": {"symbol": "cross-thin", "size": 16, "line": {"color": _MARK_COLOUR, "width": 1}},
        "hoverinfo": "skip",
    }
    marks = [
        {"text": f"<b>{side}</b>", "x": x, "y": y, "xref": "paper", "yref": "paper"}
        | {"showarrow": False, "font": {"color": _MARK_COLOUR, "size": 16}}
        for side, (x, y) in zip(plane.sides, _EDGES, strict=True)
    ]
    hidden = {"visible": False, "constrain": "range"}
    return figure(
        [image, cursor],
        320,
        hidden,
        hidden,
        annotations=marks,
        paper_bgcolor="black",
        margin=dict.fromkeys("lrtb", 0),
        showlegend=False,
    )
