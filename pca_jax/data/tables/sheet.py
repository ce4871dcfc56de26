"""Finding the header and the rows of a table."""

import csv
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pca_jax.data.images.common import reading
from pca_jax.data.tables.cells import column_name
from pca_jax.data.tables.columns import PLACE_COLUMNS, is_reserved, known_name
from pca_jax.data.tables.formats import WORKBOOKS, Lines, lines_of_frame, readings_of
from pca_jax.errors import InputError
from pca_jax.settings import CohortSettings

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_ROWS = 100_000
MAX_COLUMNS = 16_384  # as in Excel
HEADER_WITHIN_ROWS = 50
FRAME_NAME = "The DataFrame"


class Row(NamedTuple):
    where: str
    cells: dict[str, str]
    misfit: str  # why the cells do not line up with the header, if they do not


def read_rows(
    path: Path, key: str, aliases: Mapping[str, str], settings: CohortSettings
) -> list[Row]:
    """The rows under the header, which is the widest early row that holds the column `key`."""

    def header_row(lines: Lines) -> int | None:
        widths = {}
        with suppress(csv.Error):  # the wrong separator, or a fault that is reported below
            for row, line in enumerate(itertools.islice(lines(), HEADER_WITHIN_ROWS)):
                words = [text for text in line if text[:1] and not text[0].isdigit()]
                if sum(map(bool, line)) > 1 and key in _names(words, aliases):
                    widths[row] = sum(map(bool, line))
        return max(widths, key=widths.__getitem__, default=None)

    def has_places(name: str, row: int) -> bool:
        """A sheet of clinical data beside the lesions' has none."""
        header = next(itertools.islice(readings[name](), row, None))
        return not set(PLACE_COLUMNS).isdisjoint(_names(header, aliases))

    with reading(path):
        readings = readings_of(path, settings)
        found = {name: row for name in readings if (row := header_row(readings[name])) is not None}
        if not found:
            raise InputError(
                f"{path} has no header row with a column named {key}. Name the columns in the "
                "first row, starting with patient and lesion."
            )
        found = {name: row for name, row in found.items() if has_places(name, row)} or found
        if path.suffix.lower() in WORKBOOKS and len(found) > 1:
            raise InputError(
                f"{path} lists lesions on several sheets: {', '.join(found)}. "
                "Choose one with --cohort.sheet."
            )
        chosen = min(found, key=found.__getitem__)
        lines = itertools.islice(enumerate(readings[chosen](), 1), found[chosen], None)
        try:
            header = next(lines)[1]
            return _rows(path, header, aliases, ((f"{path.name} row {n}", x) for n, x in lines))
        except csv.Error:
            raise InputError(
                f"{path} has a quotation mark that is not closed at the end of its cell. "
                "Remove it, or save the table again from a spreadsheet."
            ) from None


def rows_of_frame(frame: "DataFrame") -> list[Row]:
    header, *lines = lines_of_frame(frame)
    if "patient" not in _names(header, {}):
        raise InputError(f"{FRAME_NAME} has no column named patient. It has: {', '.join(header)}.")
    places = (f"DataFrame row {label}" for label in frame.index)
    return _rows(FRAME_NAME, header, {}, zip(places, lines, strict=True))


def _names(header: list[str], aliases: Mapping[str, str]) -> list[str]:
    """A column that bears a known name itself outranks another spelling of that name.

    Two spellings of a column that a table can do without, such as a Gleason score, keep their own.
    """
    plain = list(map(column_name, header))
    known = [aliases.get(name) or known_name(name) for name in plain]
    repeated = (name for name, count in Counter(known).items() if count > 1)
    taken = {*plain, *(name for name in repeated if name == "lesion" or not is_reserved(name))}
    return [own if name in taken else name for own, name in zip(plain, known, strict=True)]


def _rows(
    table: Path | str,
    header: list[str],
    aliases: Mapping[str, str],
    lines: Iterable[tuple[str, list[str]]],
) -> list[Row]:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{table} has more columns than the limit of {MAX_COLUMNS:,}.")
    names = _names(header, aliases)
    for name in (name for name, count in Counter(names).items() if name and count > 1):
        spellings = [text for text, own in zip(header, names, strict=True) if own == name]
        raise InputError(
            f"{table} has more than one column for {name}: {', '.join(spellings)}. "
            "Keep one, or rename the others."
        )
    rows: list[Row] = []
    for where, line in lines:
        if not any(line) or line == header:
            continue
        if len(rows) == MAX_ROWS:
            raise InputError(f"{table} has more rows than the limit of {MAX_ROWS:,}. Split it.")
        misfit = ""
        if any(line[len(header) :]):
            misfit = (
                f"the row has {len(line)} cells, but the header has {len(header)}. "
                "Put quotes around cells that hold the separator."
            )
        padded = itertools.chain(line, itertools.repeat(""))
        cells = {name: text for name, text in zip(names, padded, strict=False) if name}
        rows.append(Row(where, cells, misfit))
    if not rows:
        raise InputError(f"{table} has a header but no rows. Add one row for each lesion.")
    return rows
