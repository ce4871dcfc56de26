"""Following a table's cells to the masks and markups that they name."""

import math
from copy import deepcopy
from pathlib import Path

from pca_jax.data.images import ImageFile, format_of
from pca_jax.data.listing import MAX_SIZE_MM, Entry, Place
from pca_jax.data.places.markups import places_in_markup
from pca_jax.data.places.masks import places_in_mask
from pca_jax.data.tables import cells
from pca_jax.errors import InputError
from pca_jax.settings import CohortSettings


class Placer:
    """Serves one patient's rows, which often name the same files."""

    def __init__(self, folder: Path, settings: CohortSettings) -> None:
        self._folder, self._settings = folder, settings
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

    def _read_places(self, kind: str, path: Path) -> dict[str, Place]:
        if path not in self._places:
            if kind == "markup":
                self._places[path] = places_in_markup(path)
            elif format_of(path.name):
                mask = ImageFile(path, self._settings.nifti_transform).read()
                self._places[path] = places_in_mask(mask, str(path))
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
