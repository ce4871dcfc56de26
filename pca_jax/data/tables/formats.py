"""A CSV file, a workbook or a DataFrame as lines of text."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pca_jax.data.tables.cells import clean
from pca_jax.errors import InputError
from pca_jax.settings import CohortSettings

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_TABLE_BYTES = 200 * 2**20
SEPARATORS = ",;\t|"
EXCEL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
WORKBOOKS = (".xlsx", ".xlsm", ".xls")
ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz")
OTHER_SPREADSHEETS = (".ods", ".numbers", ".xlsb", ".sav", ".dta", ".parquet", ".json")

Lines = Callable[[], Iterator[list[str]]]


def readings_of(path: Path, settings: CohortSettings) -> dict[str, Lines]:
    """Each sheet of a workbook, or a text file as each separator would split it."""
    suffix = path.suffix.lower()
    if suffix in ARCHIVES:
        raise InputError(
            f"{path} is a compressed file, not a table. If it is an archive, unpack it, and give "
            "the lesion table or the PROSTATEx folder that it holds."
        )
    if suffix in OTHER_SPREADSHEETS:
        raise InputError(f"{path} is a {suffix} file, which is not read. Save it as .xlsx or .csv.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is larger than a table may be: {MAX_TABLE_BYTES >> 20} MB.")
    if suffix not in WORKBOOKS:
        return _splits(_text(path, settings.encoding))
    sheets = _old_sheets(path) if suffix == ".xls" else _sheets(path)
    if settings.sheet and settings.sheet not in sheets:
        raise InputError(f"{path} has no sheet {settings.sheet!r}. It has: {', '.join(sheets)}.")
    return {name: lines for name, lines in sheets.items() if settings.sheet in ("", name)}


def lines_of_frame(frame: "DataFrame") -> list[list[str]]:
    """The header and the rows. An index that has a name counts as a column."""
    named = [name for name in frame.index.names if name and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    values = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    return [[_displayed(value) for value in line] for line in (frame.columns, *values)]


def _text(path: Path, encoding: str) -> str:
    from charset_normalizer import from_path

    candidates = [encoding.lower().removesuffix("-sig")] if encoding else EXCEL_ENCODINGS
    # With no sample to judge by its looks, valid UTF-8 is never taken for another encoding.
    if (text := from_path(path, steps=1, chunk_size=1, cp_isolation=candidates).best()) is None:
        raise InputError(
            f"{path} cannot be read as {encoding or 'plain'} text. Save it as CSV UTF-8 or .xlsx, "
            "or name its encoding, such as --cohort.encoding=cp1251."
        )
    return str(text)


def _splits(text: str) -> dict[str, Lines]:
    def split_by(separator: str) -> Lines:
        return lambda: (
            list(map(clean, line))
            for line in csv.reader(
                io.StringIO(text, newline=None),
                delimiter=separator,
                skipinitialspace=True,
                strict=True,
            )
        )

    return {separator: split_by(separator) for separator in SEPARATORS}


def _sheets(path: Path) -> dict[str, Lines]:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)

    def lines_of(sheet: Any) -> Lines:
        sheet.reset_dimensions()  # some programs record a wrong size, which would hide rows
        return lambda: ([_displayed(c.value, c.number_format) for c in row] for row in sheet.rows)

    return {sheet.title: lines_of(sheet) for sheet in book.worksheets}


def _old_sheets(path: Path) -> dict[str, Lines]:
    import xlrd

    try:
        book = xlrd.open_workbook(path, formatting_info=True, logfile=io.StringIO())
    except xlrd.XLRDError:
        raise InputError(
            f"{path} is not an Excel 97-2003 workbook, or is protected by a password. Open it in "
            "a spreadsheet program, and save it as .xlsx or .csv."
        ) from None

    def text_of(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return str(xlrd.xldate_as_datetime(cell.value, book.datemode))
        if cell.ctype == xlrd.XL_CELL_ERROR:  # its value is a code, which would pass as a number
            return xlrd.error_text_from_code[cell.value]
        style = book.format_map[book.xf_list[cell.xf_index].format_key]
        return _displayed(cell.value, style.format_str)

    def lines_of(sheet: Any) -> Lines:
        return lambda: (list(map(text_of, row)) for row in sheet.get_rows())

    return {sheet.name: lines_of(sheet) for sheet in book.sheets()}


def _displayed(value: Any, number_format: str | None = None) -> str:
    """A cell as its author saw it, where that matters: 7 in the format 000 is patient 007."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and number_format and re.fullmatch("0+", number_format):
        return str(value).zfill(len(number_format))
    return "" if value is None else clean(str(value))
