"""The lesion table: one row a lesion."""

from collections.abc import Sequence
from pathlib import Path

from pca_jax.data.images import format_of
from pca_jax.data.listing import MAX_SIZE_MM, Entry, Listing
from pca_jax.data.places.placing import Placer
from pca_jax.data.tables import cells
from pca_jax.data.tables.covariates import ZONE, tidy_zone
from pca_jax.data.tables.dates import STUDY_DATE, read_study_dates
from pca_jax.data.tables.references import References
from pca_jax.data.tables.sheet import Row, read_rows
from pca_jax.data.volume import Point, mirrored
from pca_jax.errors import InputError
from pca_jax.modalities import KNOWN, PHYSICAL
from pca_jax.parallel import map_streams
from pca_jax.settings import CohortSettings

ALIASES = {
    "patient_id": "patient",
    "patientid": "patient",
    "lesion_id": "lesion",
    "lesionid": "lesion",
    "t2w": "t2",
    "k_trans": "ktrans",
    "dicom_folder": "dicom",
    "pi_rads": "pirads",
    "studydate": STUDY_DATE,
    "psad": "psa_density",
}
FRAMES = {frame: tuple(f"{axis}_{frame}" for axis in "xyz") for frame in ("lps", "ras")}
RESERVED = {
    *("patient", "lesion", "label", "size_mm", STUDY_DATE, "dicom"),
    *("mask", "mask_label", "markup", "markup_label"),
    *FRAMES["lps"],
    *FRAMES["ras"],
    *(f"{modality}_unit" for modality in PHYSICAL),
}
SIGNIFICANT_GRADE_GROUP = 2  # Gleason 3+4


def read_table(path: Path, wanted: Sequence[str], settings: CohortSettings) -> Listing:
    rows = read_rows(path, "patient", ALIASES, settings)
    listing = Listing(entries=[start_entry(row) for row in rows])
    label_column = read_labels(path, rows, listing, settings)
    read_study_dates(listing.entries, [row.cells.get(STUDY_DATE, "") for row in rows])
    is_placed = _check_place_columns(path, rows, listing)
    image_columns = _image_columns(rows, wanted)
    patients: dict[str, list[int]] = {}
    for index, entry in enumerate(listing.entries):
        patients.setdefault(entry.patient, []).append(index)
    lesions_of_row = [[entry] for entry in listing.entries]

    def read_patient(indices: list[int]) -> None:
        references = References(path.parent, wanted, settings)
        placer = Placer(path.parent, settings)
        for index in (index for index in indices if not rows[index].misfit):
            row, entry = rows[index], listing.entries[index]
            entry.covariates = covariates(row, {*RESERVED, *image_columns, label_column})
            _read_measures(row, entry)
            if is_placed:
                with entry.collecting_problems():
                    entry.centre_lps = _centre(row)
            lesions_of_row[index] = placer.place(entry, row.cells)
            for lesion in lesions_of_row[index]:
                references.attach_images(lesion, row.cells, image_columns)
                placer.confirm(lesion, row.cells)

    map_streams(read_patient, list(patients.values()), "Finding images")
    listing.entries = [entry for lesions in lesions_of_row for entry in lesions]
    return listing


def start_entry(row: Row) -> Entry:
    entry = Entry(where=row.where, patient=row.cells["patient"], lesion=row.cells.get("lesion", ""))
    if row.misfit:
        entry.problems.append(row.misfit)
    elif not entry.patient:
        entry.problems.append("patient is blank. Name the patient in every row.")
    return entry


def covariates(row: Row, taken: set[str]) -> dict[str, str]:
    return {
        name: tidy
        for name, text in row.cells.items()
        if name not in taken and (tidy := (tidy_zone if name == ZONE else cells.tidy_number)(text))
    }


def read_labels(path: Path, rows: list[Row], listing: Listing, settings: CohortSettings) -> str:
    """Give each entry its label, and return the column that held it."""
    columns = rows[0].cells
    column = cells.column_name(settings.label_column)
    if column and column not in columns:
        listing.problems.append(
            f"{path} has no {column} for --cohort.label_column. It has: {', '.join(columns)}."
        )
    column = column or ("ggg" if "ggg" in columns and "label" not in columns else "label")
    if all(cells.is_blank(row.cells.get(column, "")) for row in rows):
        listing.remarks.append(f"{path.name} has no labels (--cohort.label_column names them).")
        return column
    cut = settings.positive_from or (SIGNIFICANT_GRADE_GROUP if column == "ggg" else 0)
    if cut:
        listing.remarks.append(f"A lesion is positive if its {column} is {cut:g} or more.")
    for row, entry in zip(rows, listing.entries, strict=True):
        if not row.misfit:
            with entry.collecting_problems():
                entry.label = cells.outcome(row.cells[column], column, cut)
    return column


def _image_columns(rows: list[Row], wanted: Sequence[str]) -> list[str]:
    return [
        name
        for name in rows[0].cells
        if name not in RESERVED
        and (name in (*KNOWN, *wanted) or any(format_of(r.cells[name]) for r in rows))
    ]


def _check_place_columns(path: Path, rows: list[Row], listing: Listing) -> bool:
    columns = set(rows[0].cells)
    if columns & {"mask", "markup"} or any(columns >= set(names) for names in FRAMES.values()):
        return True
    fault = "does not say where the lesions are"
    if columns >= set("xyz"):
        fault = "has the columns x, y, z, which do not say their frame"
    listing.problems.append(
        f"{path} {fault}. Name the centre's columns x_lps, y_lps, z_lps (DICOM, ITK) or x_ras, "
        "y_ras, z_ras (NIfTI, 3D Slicer's display), in mm, or add a mask or markup column."
    )
    return False


def _has_any(row: Row, columns: Sequence[str]) -> bool:
    return not all(cells.is_blank(row.cells.get(column, "")) for column in columns)


def _centre(row: Row) -> Point | None:
    given = [frame for frame, names in FRAMES.items() if _has_any(row, names)]
    if len(given) > 1:
        raise InputError("the centre is given in both LPS and RAS. Keep one.")
    if not given:
        if _has_any(row, ("mask", "markup")):
            return None
        raise InputError("the lesion has no place. Give its centre, a mask or a markup file.")
    x, y, z = (cells.number(row.cells.get(name, ""), name) for name in FRAMES[given[0]])
    return (x, y, z) if given == ["lps"] else mirrored((x, y, z))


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
