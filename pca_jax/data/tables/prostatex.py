"""A PROSTATEx or PROSTATEx-2 download, in any folder layout."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pca_jax.data.images import ImageFile, format_of
from pca_jax.data.images.dicom.choice import choose_in_one_study, compare_series
from pca_jax.data.images.dicom.grouping import stacks_in
from pca_jax.data.images.dicom.roles import ROLES
from pca_jax.data.images.dicom.search import Folder, scan_on_all_cores, walk
from pca_jax.data.images.dicom.stack import Stack
from pca_jax.data.listing import Entry, Listing
from pca_jax.data.tables import cells
from pca_jax.data.tables.labels import read_labels
from pca_jax.data.tables.sheet import Row, read_rows
from pca_jax.data.tables.table import covariates, start_entry
from pca_jax.errors import InputError
from pca_jax.parallel import map_streams
from pca_jax.settings import CohortSettings

ALIASES = {"proxid": "patient", "fid": "lesion", "clinsig": "label"}
FINDINGS_NAME = re.compile(r"prostatex.*findings.*\.csv", re.IGNORECASE)
PATIENT_NAME = re.compile(r"prostatex-\d{4}", re.IGNORECASE)


def read_download(root: Path, modalities: Sequence[str], settings: CohortSettings) -> Listing:
    folders = list(walk(root.resolve()))
    tables = _findings_tables(root, folders, settings)
    roles = [modality for modality in modalities if modality in ROLES]
    ktrans = _ktrans_files(folders, settings)
    scanned = scan_on_all_cores(folders, roles) if roles else []
    stacks: dict[str, list[Stack]] = {name.lower(): [] for f in scanned for name in f.patients}
    for stack in stacks_in(scanned):
        stacks[stack.series.patient.lower()].append(stack)
    homes: dict[str, list[Path]] = {name: [] for name in stacks}
    for folder in scanned:
        for name in folder.patients:
            homes[name.lower()].append(folder.path)
    # The Ktrans images come as one archive, so they do not show which patients were wanted.
    downloaded = set(stacks or ktrans)

    path, rows = _choose_table(root, tables, downloaded)
    present = [row for row in rows if row.cells["patient"].lower() in downloaded]
    listing = Listing(entries=[start_entry(row) for row in present])
    listing.remarks += _coverage(path, rows, present, downloaded, list(tables))
    listing.problems += [
        text for folder in scanned if not folder.patients for text in folder.damage
    ]
    label_column = listing.label_column = read_labels(path, present, listing, settings)
    _tell_repeated_fids_apart(listing)

    def complete(pair: tuple[Row, Entry]) -> None:
        row, entry = pair
        entry.covariates = covariates(row, {"patient", "lesion", "label", "pos", label_column})
        entry.dicom_folders = tuple(homes.get(entry.patient.lower(), ()))
        with entry.collecting_problems():
            position = row.cells.get("pos", "").split()
            if len(position) != 3:
                raise InputError("pos must be three numbers. Download the table again.")
            x, y, z = (cells.number(text, "pos") for text in position)
            entry.centre_lps = (x, y, z)
            choose_in_one_study(stacks.get(entry.patient.lower(), []), roles, entry)
            compare_series(entry)
            if files := ktrans.get(entry.patient.lower()):
                if len(files) > 1 and "ktrans" in modalities:
                    files = sorted(files, key=lambda file: file.read().grid.outside_mm((x, y, z)))
                    entry.notes.append(f"ktrans: of {len(files)} files, the one that holds it best")
                entry.images["ktrans"] = files[0]

    map_streams(complete, list(zip(present, listing.entries, strict=True)), "Choosing series")
    return listing


def _findings_tables(
    root: Path, folders: list[Folder], settings: CohortSettings
) -> dict[Path, list[Row]]:
    paths = [f.path / name for f in folders for name in f.files if FINDINGS_NAME.fullmatch(name)]
    if settings.findings:
        paths = [Path(settings.findings).expanduser()]
    if not paths:
        raise InputError(
            f"{root} is a folder with no ProstateX-Findings-*.csv in it. For PROSTATEx, unpack the "
            "lesion information there. For your own data, give the path of the lesion table."
        )
    return {path: read_rows(path, "patient", ALIASES, settings) for path in paths}


def _choose_table(
    root: Path, tables: dict[Path, list[Row]], downloaded: set[str]
) -> tuple[Path, list[Row]]:
    """Of the tables with a downloaded patient: significance, else grades, else no labels."""

    def merit(path: Path) -> tuple[bool, bool, int]:
        columns = tables[path][0].cells
        return "label" in columns, "ggg" in columns, count(path)

    def count(path: Path) -> int:
        return sum(row.cells["patient"].lower() in downloaded for row in tables[path])

    if not (usable := [path for path in tables if count(path)]):
        raise InputError(
            f"{root} has no images of any patient in {', '.join(path.name for path in tables)}. "
            "Put the DICOM folders and the Ktrans images anywhere under it."
        )
    path = max(usable, key=merit)
    return path, tables[path]


def _coverage(
    path: Path, rows: list[Row], present: list[Row], downloaded: set[str], tables: list[Path]
) -> list[str]:
    listed = {row.cells["patient"].lower() for row in rows}
    remarks = []
    if absent := listed - downloaded:
        remarks.append(
            f"{len(absent)} of the {len(listed)} patients in {path.name} are not in the download, "
            f"with {len(rows) - len(present)} findings."
        )
    if unlisted := downloaded - listed:
        remarks.append(f"{len(unlisted)} downloaded patients are not in {path.name}.")
    if others := sorted({table.name for table in tables} - {path.name}):
        remarks.append(f"{', '.join(others)} is not used; --cohort.findings names the table.")
    return remarks


def _ktrans_files(folders: list[Folder], settings: CohortSettings) -> dict[str, list[ImageFile]]:
    files: dict[str, list[ImageFile]] = {}
    for folder in folders:
        for name in folder.files:
            if "ktrans" in name.lower() and format_of(name):
                path = folder.path / name
                for patient in PATIENT_NAME.findall(str(path).lower())[-1:]:
                    files.setdefault(patient, []).append(ImageFile(path, settings.nifti_transform))
    return files


def _tell_repeated_fids_apart(listing: Listing) -> None:
    for entries in listing.by_patient().values():
        for fid, count in Counter(entry.lesion for entry in entries).items():
            namesakes = [entry for entry in entries if entry.lesion == fid and count > 1]
            for entry, letter in zip(namesakes, string.ascii_lowercase, strict=False):
                entry.lesion += letter
                entry.notes.append(
                    f"{count} findings have the fid {fid}; a letter tells them apart"
                )
