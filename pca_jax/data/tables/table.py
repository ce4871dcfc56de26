"""The lesion table: one row for each lesion."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pca_jax.data.images import format_of
from pca_jax.data.listing import MAX_SIZE_MM, Entry, Listing
from pca_jax.data.places.placing import Placer
from pca_jax.data.tables import cells
from pca_jax.data.tables.columns import (
    ACQUIRED_COLUMNS,
    CHANNEL_SUFFIX,
    FRAMES,
    PLACE_COLUMNS,
    STUDY_DATE,
    is_reserved,
    unrecognised,
)
from pca_jax.data.tables.covariates import is_mostly_text, tidy
from pca_jax.data.tables.dates import read_study_dates
from pca_jax.data.tables.features import without_diagnostics
from pca_jax.data.tables.labels import read_labels
from pca_jax.data.tables.references import References
from pca_jax.data.tables.sheet import Row, read_rows
from pca_jax.data.tables.spelling import plain_rows
from pca_jax.data.volume import mirrored
from pca_jax.errors import InputError
from pca_jax.modalities import KNOWN, PHYSICAL
from pca_jax.parallel import map_streams
from pca_jax.settings import CohortSettings

FINDING = re.compile(r"(?i)[0-5+]|y(es)?|no?|true|false|pos(itive)?|neg(ative)?")


class Table(NamedTuple):
    name: Path | str  # for messages
    folder: Path  # to which its paths are relative
    rows: list[Row]


def read_table(path: Path, wanted: Sequence[str], settings: CohortSettings) -> Listing:
    rows = read_rows(path, "patient", {}, settings)
    return list_table(Table(path, path.parent, rows), wanted, settings)


def list_table(table: Table, wanted: Sequence[str], settings: CohortSettings) -> Listing:
    remarks: list[str] = []
    rows = plain_rows(without_diagnostics(table.rows), remarks)
    listing = Listing(entries=[start_entry(row) for row in rows], remarks=remarks)
    listing.label_column = read_labels(table.name, rows, listing, settings)
    remarks += unrecognised(rows[0].cells)
    image_columns = _image_columns(rows, wanted)
    taken = {*filter(is_reserved, rows[0].cells), *image_columns, listing.label_column}
    acquired = taken & set(ACQUIRED_COLUMNS)
    taken -= {name for name in acquired if _holds_findings(rows, name, table.folder)}
    dates = [row.cells.get(STUDY_DATE, "") for row in rows]
    read_study_dates(listing.entries, dates, _names_dicom(rows, taken, image_columns))
    listing.has_images = bool(image_columns or taken & {"dicom", *ACQUIRED_COLUMNS})
    listing.has_places = bool(taken & set(PLACE_COLUMNS)) or rows[0].cells.keys() >= set("xyz")
    needs_places = bool(wanted) and listing.has_images
    is_placed = needs_places and _check_place_columns(table.name, rows, listing)
    patients: dict[str, list[int]] = {}
    for index, entry in enumerate(listing.entries):
        patients.setdefault(entry.patient, []).append(index)
    lesions_of_row = [[entry] for entry in listing.entries]

    def read_patient(indices: list[int]) -> None:
        references = References(table.folder, wanted if needs_places else (), settings)
        placer = Placer(table.folder, settings)
        for index in (index for index in indices if not rows[index].misfit):
            row, entry = rows[index], listing.entries[index]
            entry.covariates = covariates(row, taken)
            entry.cells = _cells_to_repeat(row, table.folder, taken)
            _read_measures(row, entry)
            if is_placed or not needs_places:
                with entry.collecting_problems():
                    _read_centre(row, entry, is_needed=needs_places)
            lesions_of_row[index] = placer.place(entry, row.cells)
            for lesion in lesions_of_row[index]:
                references.attach_images(lesion, row.cells, image_columns)
                placer.confirm(lesion, row.cells)

    map_streams(read_patient, list(patients.values()), "Finding images")
    listing.entries = [entry for lesions in lesions_of_row for entry in lesions]
    return listing


def start_entry(row: Row) -> Entry:
    lesion = cells.whole(row.cells.get("lesion", ""))
    entry = Entry(where=row.where, patient=row.cells["patient"], lesion=lesion)
    if row.misfit:
        entry.problems.append(row.misfit)
    elif not entry.patient:
        entry.problems.append(
            "patient is blank. Name the patient in every row, with no merged cells."
        )
    return entry


def covariates(row: Row, taken: set[str]) -> dict[str, str]:
    values = ((name, tidy(name, text)) for name, text in row.cells.items() if name not in taken)
    return {name: text for name, text in values if text}


def _image_columns(rows: list[Row], wanted: Sequence[str]) -> list[str]:
    has_places = not rows[0].cells.keys().isdisjoint(PLACE_COLUMNS)

    def names_images(column: str) -> bool:
        texts = [row.cells[column] for row in rows]
        if column in (*KNOWN, *wanted):  # without places, `adc` may hold measured values
            return has_places or is_mostly_text(texts)
        return any(format_of(text) for text in texts if not text[-1:].isdigit())

    return [name for name in rows[0].cells if not is_reserved(name) and names_images(name)]


def _holds_findings(rows: list[Row], column: str, folder: Path) -> bool:
    """In a radiologist's table, `dce` says whether the lesion enhances, and names no series."""
    texts = [row.cells[column] for row in rows if not cells.is_blank(row.cells[column])]
    return bool(texts) and all(FINDING.fullmatch(t) and not (folder / t).exists() for t in texts)


def _names_dicom(rows: list[Row], taken: set[str], image_columns: list[str]) -> bool:
    columns = taken & {"dicom", *ACQUIRED_COLUMNS, *image_columns}
    texts = (row.cells[column] for row in rows for column in columns)
    return not all(cells.is_blank(text) or format_of(text) for text in texts)


def _cells_to_repeat(row: Row, folder: Path, taken: set[str]) -> dict[str, str]:
    repeated = {}
    for name, text in ((name, text) for name, text in row.cells.items() if name in taken):
        if name.endswith(CHANNEL_SUFFIX) and text:
            repeated[name] = text
        elif name in ("mask", "dicom", *ACQUIRED_COLUMNS) and not cells.is_blank(text):
            repeated[name] = text
            with suppress(InputError):  # a list of numbers, or a path that its reader will report
                repeated[name] = cells.path_text(cells.path_in(folder, text))
    return repeated


def _check_place_columns(table: Path | str, rows: list[Row], listing: Listing) -> bool:
    columns = set(rows[0].cells)
    if columns & {"mask", "markup"} or any(columns >= set(names) for names in FRAMES.values()):
        return True
    fault = "does not say where the lesions are"
    if columns >= set("xyz"):
        fault = "has the columns x, y, z, which do not say their frame"
    listing.problems.append(
        f"{table} {fault}. Name the centre's columns x_lps, y_lps, z_lps (DICOM, ITK) or x_ras, "
        "y_ras, z_ras (NIfTI, 3D Slicer's display), in mm, or add a mask or markup column."
    )
    return False


def _has_any(row: Row, columns: Sequence[str]) -> bool:
    return not all(cells.is_blank(row.cells.get(column, "")) for column in columns)


def _read_centre(row: Row, entry: Entry, is_needed: bool) -> None:
    given = [frame for frame, names in FRAMES.items() if _has_any(row, names)]
    if len(given) > 1:
        raise InputError("the centre is given in both LPS and RAS. Keep one.")
    if not given:
        if _has_any(row, ("mask", "markup")) or not is_needed:
            return
        raise InputError("the lesion has no place. Give its centre, a mask or a markup file.")
    x, y, z = (cells.number(row.cells.get(name, ""), name) for name in FRAMES[given[0]])
    entry.frame = given[0]
    entry.centre_lps = (x, y, z) if entry.frame == "lps" else mirrored((x, y, z))


def _read_measures(row: Row, entry: Entry) -> None:
    def positive(column: str, most: float) -> float | None:
        if cells.is_blank(row.cells.get(column, "")):
            return None
        with entry.collecting_problems():
            if 0 < (value := cells.number(row.cells[column], column)) <= most:
                return value
            raise InputError(f"{column} is {value:g}, but must be above 0 and at most {most:g}.")
        return None

    entry.size_mm = positive("size_mm", MAX_SIZE_MM)
    for modality in PHYSICAL:
        if unit := positive(f"{modality}_unit", 1e6):
            entry.units[modality] = unit
