"""Following a table's cells to the masks, markups and images that they name."""

import math
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

from pca_jax.data.images import ImageFile, format_of
from pca_jax.data.images.dicom.choice import Finder, compare_series
from pca_jax.data.images.dicom.roles import ROLES
from pca_jax.data.listing import MAX_SIZE_MM, Entry, Place
from pca_jax.data.places.markups import places_in_markup
from pca_jax.data.places.masks import places_in_mask
from pca_jax.data.tables import cells
from pca_jax.errors import InputError
from pca_jax.settings import CohortSettings


class References:
    """Serves one patient's rows, which often name the same files."""

    def __init__(self, folder: Path, modalities: Sequence[str], settings: CohortSettings) -> None:
        self._folder, self._modalities, self._settings = folder, modalities, settings
        self._finder = Finder(modalities)
        self._places: dict[Path, dict[str, Place]] = {}

    def place(self, entry: Entry, row: dict[str, str]) -> list[Entry]:
        """Apply a row's mask or markup. A row with no name and no label stands for all in it."""
        kinds = [kind for kind in ("mask", "markup") if not cells.is_blank(row.get(kind, ""))]
        with entry.collecting_problems():
            if len(kinds) > 1:
                raise InputError("the lesion has both a mask and a markup. Keep one.")
            for kind in kinds:
                path = cells.path_in(self._folder, row[kind])
                places = self._read_places(kind, path)
                pick = cells.tidy_number(row.get(f"{kind}_label", ""))
                if pick in places or (not pick and len(places) == 1):
                    _apply(entry, kind, pick or next(iter(places)), places)
                elif not (pick or entry.lesion or entry.centre_lps) and entry.label is None:
                    return [_copy_at(entry, kind, name, places) for name in places]
                else:
                    raise InputError(
                        f"the {kind} {path} has the labels {', '.join(places)}. Give each lesion "
                        f"a row, with one of these in a column {kind}_label."
                    )
        return [entry]

    def attach_images(self, entry: Entry, row: dict[str, str], columns: Sequence[str]) -> None:
        for modality in dict.fromkeys([*columns, *self._modalities]):
            with entry.collecting_problems():
                self._attach(entry, modality, row.get(modality, ""), row.get("dicom", ""))
        compare_series(entry)

    def _attach(self, entry: Entry, modality: str, cell: str, patient_folder: str) -> None:
        stack = None
        if cells.is_blank(cell):
            if (
                modality in ROLES
                and modality in self._modalities
                and not cells.is_blank(patient_folder)
            ):
                path = cells.path_in(self._folder, patient_folder)
                stack = self._finder.in_patient_folder(path, modality, entry)
        elif modality not in self._modalities:  # never opened, but kept for the resolved table
            entry.images[modality] = ImageFile(self._folder.resolve() / cell.replace("\\", "/"))
        elif format_of(cell) and not (path := cells.path_in(self._folder, cell)).is_dir():
            entry.images[modality] = self._image_file(path)
        else:
            stack = self._finder.named(cells.path_in(self._folder, cell), modality, entry)
        if stack:
            entry.images[modality] = stack

    def _image_file(self, path: Path) -> ImageFile:
        return ImageFile(path, self._settings.nifti_transform)

    def _read_places(self, kind: str, path: Path) -> dict[str, Place]:
        if path not in self._places:
            if kind == "markup":
                self._places[path] = places_in_markup(path)
            elif format_of(path.name):
                self._places[path] = places_in_mask(self._image_file(path).read(), str(path))
            else:
                raise InputError(f"the mask {path} must be a NIfTI, MetaImage or NRRD file.")
        return self._places[path]


def _copy_at(entry: Entry, kind: str, name: str, places: dict[str, Place]) -> Entry:
    copy = deepcopy(entry)
    copy.lesion = name
    with copy.collecting_problems():
        _apply(copy, kind, name, places)
    return copy


def _apply(entry: Entry, kind: str, name: str, places: dict[str, Place]) -> None:
    """What the row itself says of the centre and the size comes first."""
    place = places[name]
    if place.pieces > 1:
        raise InputError(
            f"label {name} of the mask is {place.pieces} separate regions. "
            "Give each lesion a label of its own."
        )
    if (place.size_mm or 0) > MAX_SIZE_MM:
        raise InputError(f"label {name} of the mask is {place.size_mm:.0f} mm long: no lesion is.")
    apart_mm = math.dist(entry.centre_lps or place.centre_lps, place.centre_lps)
    if apart_mm > (place.size_mm or 1):
        raise InputError(f"the centre is {apart_mm:.0f} mm from the {kind}'s. Keep the right one.")
    entry.centre_lps = entry.centre_lps or place.centre_lps
    entry.size_mm = entry.size_mm or place.size_mm
    entry.notes.append(f"placed by label {name} of its {kind}")
