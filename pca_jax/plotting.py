"""Colours and empty figures, for the report and for recipes' own charts."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

CLASSES = ("not significant", "significant")
BLUE, ORANGE, GREY = "#1a5fb4", "#c64600", "#98a2b0"
CLASS_COLOURS = (BLUE, ORANGE)
OURS: dict[str, Any] = {"color": "black", "linewidth": 2, "zorder": 3}  # the model's own line
PANEL_INCHES = 3.1


def new_figure(width_inches: float, height_inches: float) -> Figure:
    """Made without pyplot, so that it needs no display."""
    return Figure((width_inches, height_inches), layout="constrained")


def panels(count: int, height_inches: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = new_figure(PANEL_INCHES * columns, height_inches * rows)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
