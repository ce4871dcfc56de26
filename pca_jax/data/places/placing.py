"""Following a table's cells to the masks and markups that they name."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import cache, partial
from pathlib import Path

import numpy as np

from pca_jax.data.images import format_of
from pca_jax.data.listing import Entry
from pca_jax.data.places.markups import points_in_markup
from pca_jax.data.places.masks import has_no_geometry, read_mask
from pca_jax.data.places.outlines import apply_outline, lesions_in
from pca_jax.data.places.segments import Segmentation
from pca_jax.data.tables import cells
from pca_jax.data.volume import Point
from pca_jax.errors import InputError
from pca_jax.settings import CohortSettings

SAME_POINT_MM = 1.0


class Placer:
    """Serves one patient's rows, which often name the same files."""

    def __init__(self, folder: Path, settings: CohortSettings) -> None:
        self._folder = folder
        self._segmentation = cache(partial(_read_outlines, settings.nifti_transform))

    def place(self, entry: Entry, row: dict[str, str]) -> list[Entry]:
        """Apply a row's mask or markup. A row with no name and no label stands for all in it."""
        kinds = [kind for kind in ("mask", "markup") if not cells.is_blank(row.get(kind, ""))]
        with entry.collecting_problems():
            if len(kinds) > 1:
                raise InputError("the lesion has both a mask and a markup. Keep one.")
            for kind in kinds:
                path, label = cells.path_in(self._folder, row[kind]), row.get(f"{kind}_label", "")
                label = "" if cells.is_blank(label) else cells.tidy_number(label)
                is_bare = not (label or entry.lesion or entry.centre_lps) and entry.label is None
                apply: Callable[[Entry, str], None]
                if kind == "mask":
                    segmentation = self._segmentation(path)
                    apply = partial(apply_outline, segmentation)
                    every = lesions_in(segmentation) if is_bare else []
                else:
                    points = points_in_markup(path)
                    apply = partial(_apply_point, path, points)
                    every = [name for name, point in points.items() if point and is_bare]
                if len(every) > 1:
                    return _copies(entry, every, apply)
                apply(entry, every[0] if every else label)
        return [entry]

    def confirm(self, entry: Entry, row: dict[str, str]) -> None:
        """Once a lesion has its images, refuse a mask that was saved without their geometry."""
        if entry.outline is None:
            return
        mask = self._segmentation(cells.path_in(self._folder, row["mask"]))
        if mask.affine is None or not has_no_geometry(mask.affine):
            return
        for source in entry.images.values():
            with suppress(InputError):  # the survey reports a damaged image
                if np.allclose(source.read().affine, mask.affine, atol=1e-3):
                    return
        entry.centre_lps = entry.outline = None
        entry.problems.append(
            f"the mask {mask.path} was saved without its geometry: it starts at 0, 0, 0 with no "
            "tilt, and none of the lesion's images lies there. Save it again with the geometry of "
            "the image that it was drawn on (that image's affine in nibabel, or CopyInformation "
            "in SimpleITK)."
        )


def _read_outlines(nifti_transform: str, path: Path) -> Segmentation:
    if format_of(path.name):
        return read_mask(path, nifti_transform)
    from pca_jax.data.places.dicom import read_dicom_outlines

    return read_dicom_outlines(path)


def _copies(
    entry: Entry, labels: Sequence[str], apply: Callable[[Entry, str], None]
) -> list[Entry]:
    copies = [deepcopy(entry) for _ in labels]
    for copy, label in zip(copies, labels, strict=True):
        copy.lesion = label
        with copy.collecting_problems():
            apply(copy, label)
    return copies


def _apply_point(path: Path, points: dict[str, Point | None], entry: Entry, label: str) -> None:
    placed = [name for name, point in points.items() if point]
    label = label or (placed[0] if len(placed) == 1 else "")
    if label not in points:
        raise InputError(
            f"the markup {path} has the labels {', '.join(placed)}. Give each lesion a row, with "
            "one of these in a column markup_label."
        )
    if not (point := points[label]):
        raise InputError(
            f"point {label} of the markup {path} was never placed. Place it in Slicer."
        )
    if (apart_mm := math.dist(entry.centre_lps or point, point)) > SAME_POINT_MM:
        raise InputError(f"the centre is {apart_mm:.0f} mm from the markup's. Keep the right one.")
    entry.centre_lps = entry.centre_lps or point
    entry.notes.append(f"placed by label {label} of its markup")
