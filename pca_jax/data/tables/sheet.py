"""Finding the header and the rows in a CSV or .xlsx file."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pca_jax.data.images.common import reading
from pca_jax.data.tables.cells import column_name, unescape
from pca_jax.errors import InputError
from pca_jax.settings import CohortSettings

MAX_ROWS = 100_000
MAX_COLUMNS = 1_000
MAX_TABLE_BYTES = 200 * 2**20
HEADER_WITHIN_ROWS = 50
SEPARATORS = ",;\t|"

Lines = Callable[[], Iterator[list[str]]]


class Row(NamedTuple):
    where: str
    cells: dict[str, str]
    misfit: str  # why the cells do not line up with the header, if they do not


def read_rows(
    path: Path, key: str, aliases: Mapping[str, str], settings: CohortSettings
) -> list[Row]:
    """The rows under the header, which is the widest early row that holds the column `key`."""

    def names(line: list[str]) -> list[str]:
        return [aliases.get(name, name) for name in map(column_name, line)]

    def header_row(lines: Lines) -> int | None:
        widths = {}
        with suppress(csv.Error):  # the wrong separator, or a fault that is reported below
            for row, line in enumerate(itertools.islice(lines(), HEADER_WITHIN_ROWS)):
                if key in names(line) and (width := sum(map(bool, line))) > 1:
                    widths[row] = width
        return max(widths, key=widths.__getitem__, default=None)

    with reading(path):
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path} is larger than a table may be: {MAX_TABLE_BYTES >> 20} MB.")
        is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
        readings = (
            _sheets(path, settings.sheet) if is_workbook else _splits(path, settings.encoding)
        )
        found = {name: row for name in readings if (row := header_row(readings[name])) is not None}
        if not found:
            raise InputError(
                f"{path} has no header row with a column named {key}. A lesion table has the "
                "columns patient, lesion, label, x_lps, y_lps, z_lps and one for each image."
            )
        if is_workbook and len(found) > 1:
            raise InputError(
                f"{path} lists lesions on several sheets: {', '.join(found)}. "
                "Choose one with --cohort.sheet."
            )
        chosen = min(found, key=found.__getitem__)
        lines = itertools.islice(enumerate(readings[chosen](), 1), found[chosen], None)
        try:
            return _rows(path, names(next(lines)[1]), lines, names)
        except csv.Error:
            raise InputError(
                f"{path} has a quotation mark that is not closed at the end of its cell. "
                "Remove it, or save the table again from a spreadsheet."
            ) from None


def _rows(
    path: Path,
    header: list[str],
    lines: Iterable[tuple[int, list[str]]],
    names: Callable[[list[str]], list[str]],
) -> list[Row]:
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise InputError(f"{path} has more than one column for {', '.join(repeated)}. Keep one.")
    rows: list[Row] = []
    for number, line in lines:
        if not any(line) or names(line) == header:
            continue
        if len(rows) == MAX_ROWS:
            raise InputError(f"{path} has more rows than the limit of {MAX_ROWS:,}. Split it.")
        misfit = ""
        if any(line[len(header) :]):
            misfit = (
                f"the row has {len(line)} cells, but the header has {len(header)}. "
                "Put quotes around cells that hold the separator."
            )
        padded = itertools.chain(line, itertools.repeat(""))
        cells = {name: text for name, text in zip(header, padded, strict=False) if name}
        rows.append(Row(f"{path.name} row {number}", cells, misfit))
    if not rows:
        raise InputError(f"{path} has a header but no rows. Add one row a lesion.")
    return rows


def _clean(text: str) -> str:
    return unescape(text.strip())


def _splits(path: Path, encoding: str) -> dict[str, Lines]:
    """The file's lines as each separator would split them."""
    try:
        text = path.read_text(encoding=encoding)
    except (UnicodeError, LookupError):
        raise InputError(
            f"{path} is not {encoding} text. Save it as CSV UTF-8 or .xlsx, or name its encoding, "
            "such as --cohort.encoding=cp1252 or utf-16."
        ) from None

    def split_by(separator: str) -> Lines:
        return lambda: (
            list(map(_clean, line))
            for line in csv.reader(
                io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True
            )
        )

    return {separator: split_by(separator) for separator in SEPARATORS}


def _sheets(path: Path, wanted: str) -> dict[str, Lines]:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if wanted and wanted not in sheets:
        raise InputError(f"{path} has no sheet {wanted!r}. It has: {', '.join(sheets)}.")

    def lines_of(sheet: Any) -> Lines:
        sheet.reset_dimensions()  # some programs record a wrong size, which would hide rows
        return lambda: ([_displayed(cell) for cell in row[:MAX_COLUMNS]] for row in sheet.rows)

    return {name: lines_of(sheet) for name, sheet in sheets.items() if wanted in ("", name)}


def _displayed(cell: Any) -> str:
    """A cell as its author saw it, where that matters: 7 in the format 000 is patient 007."""
    value = cell.value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else _clean(str(value))
