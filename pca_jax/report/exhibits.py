"""A report's tables and figures, each written both as files and for the page."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pca_jax.files import atomically
from pca_jax.plotting import new_figure
from pca_jax.report.csv_files import write_csv
from pca_jax.report.page import data_uri

PNG_DPI = 200
MOST_ROWS = 100  # on the page; the file has them all


class Table(NamedTuple):
    """Rows of text, numbers, None, or estimates with a value, a low and a high."""

    rows: Sequence[Mapping[str, Any]]
    formats: Mapping[str, str] = {}  # of a column's floats, if not two decimals
    across: int = 0  # if set, the page shows so many columns at a time beside the first


def unit_square(xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    figure = new_figure(4.4, 4.4)
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return figure, axes


def plain(text: str) -> str:
    """Users' text, kept from Matplotlib's formula parser."""
    return text.replace("$", r"\$")


def write_figure(folder: Path, name: str, figure: Figure) -> str:
    """Write `figures/NAME` as PNG and SVG, and return the SVG as an image's address."""
    if layout := figure.get_layout_engine():
        layout.execute(figure)
        figure.set_layout_engine(None)  # or each format would draw it twice
    for kind in ("png", "svg"):
        figure.savefig(picture := io.BytesIO(), format=kind, dpi=PNG_DPI)
        with atomically(folder / "figures" / f"{name}.{kind}") as draft:
            draft.write_bytes(picture.getvalue())
    return data_uri(picture.getvalue(), "image/svg+xml")


def write_table(folder: Path, name: str, table: Table) -> dict[str, Any]:
    """Write `tables/NAME.csv` unrounded, and return the cells as the page shows them."""
    write_csv(folder / "tables" / f"{name}.csv", pd.DataFrame(map(_flat, table.rows)))
    filled = [{k: cell for k, cell in row.items() if cell is not None} for row in table.rows]
    names = dict.fromkeys(column for row in table.rows for column in row)
    first, *others = (name for name in names if any(name in row for row in filled))
    step = table.across or max(len(others), 1)
    parts = [[first, *others[start : start + step]] for start in range(0, len(others) or 1, step)]
    return {"parts": [_cells(table, one) for one in parts], "unshown": len(table.rows[MOST_ROWS:])}


def _cells(table: Table, columns: Sequence[str]) -> dict[str, Any]:
    return {
        "columns": columns,
        "is_text": [any(isinstance(row.get(one), str) for row in table.rows) for one in columns],
        "rows": [
            [_shown(row.get(one), table.formats.get(one, ".2f")) for one in columns]
            for row in table.rows[:MOST_ROWS]
        ],
    }


def _flat(row: Mapping[str, Any]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, cell in row.items():
        parts = cell if isinstance(cell, Mapping) else {"value": cell}
        cells |= {f"{name} {part}".removesuffix(" value"): one for part, one in parts.items()}
    return cells


def _shown(cell: Any, form: str) -> tuple[str, str]:
    """A cell's value and its interval."""
    value = cell["value"] if isinstance(cell, Mapping) else cell
    if pd.isna(value):
        return "", ""
    has_interval = value is not cell and not pd.isna(cell["low"])
    interval = f"{cell['low']:{form}} to {cell['high']:{form}}" if has_interval else ""
    return format(value, form if isinstance(value, float) else ""), interval
