"""The figures of a validation. Each takes a table for each horizon."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from imbalmed_core import palette
from imbalmed_core.figures.static import as_svg, canvas


@as_svg
def calibration_plots(tables: dict[int, pd.DataFrame]) -> Figure:
    figure = canvas(2.1)
    for number, (horizon, own) in enumerate(tables.items(), 1):
        top = min(1, 1.1 * max(own["high"].max(), own["predicted"].max()))
        axes = figure.add_subplot(
            1, max(len(tables), 3), number, title=f"{horizon} months", aspect=1
        )
        axes.plot([0, 1], [0, 1], ":", color=palette.COHORT)
        axes.vlines(own["predicted"], own["low"], own["high"], palette.FUSED, linewidth=0.8)
        axes.plot(own["predicted"], own["value"], ".-", color=palette.FUSED, linewidth=1)
        axes.set(
            xlim=(0, top), ylim=(0, top), xlabel="Predicted", ylabel="Observed" * (number == 1)
        )
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, 0))
        axes.locator_params(nbins=3)
    return figure


@as_svg
def decision_curves(tables: dict[int, pd.DataFrame], threshold: float) -> Figure:
    figure = canvas(2.2)
    for number, (horizon, own) in enumerate(tables.items(), 1):
        axes, top = figure.add_subplot(1, len(tables), number), 1.1 * own["high"].max()
        axes.fill_between(
            own["threshold"], own["low"], own["high"], color=palette.FUSED, alpha=0.15, linewidth=0
        )
        axes.plot(own["threshold"], own["value"], color=palette.FUSED, label="Act by the model")
        axes.plot(own["threshold"], own["everyone"], "--", color="#E69F00", label="Act on everyone")
        axes.axhline(0, color=palette.COHORT, linewidth=0.8, label="Act on nobody")
        axes.axvline(
            threshold, color=palette.MUTED, linestyle=":", linewidth=0.8, label="Threshold"
        )
        axes.set(
            title=f"{horizon} months",
            ylim=(-0.1 * top, top),
            xlabel="Threshold",
            ylabel="Net benefit" * (number == 1),
        )
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure
