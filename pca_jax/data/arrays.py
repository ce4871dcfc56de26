"""A cohort from arrays in memory, which are checked and normalised as files are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pca_jax.data.cohort import Cohort, Needs
from pca_jax.data.images.common import affine_of, make_volume, reading
from pca_jax.data.loading import inspect_listing, list_lesions
from pca_jax.data.tables.columns import known_name
from pca_jax.data.volume import RAS_TO_LPS, Volume, as_point
from pca_jax.errors import InputError
from pca_jax.settings import Settings

SOURCE = "The arrays"


@dataclass(frozen=True, eq=False)
class ArrayImage:
    path: Path  # a name for messages
    voxels: np.ndarray
    affine: np.ndarray

    def read(self) -> Volume:
        with reading(self.path):
            return make_volume(self.voxels, self.affine)


def cohort_from_arrays(
    images: Mapping[str, Sequence[ArrayLike | None]],
    table: Any,
    *,
    spacing_mm: ArrayLike | Mapping[str, ArrayLike] | None = None,
    affines_lps: ArrayLike | Mapping[str, ArrayLike] | None = None,
    affines_ras: ArrayLike | Mapping[str, ArrayLike] | None = None,
    settings: Settings = Settings(),
    needs: Needs = Needs(),
) -> Cohort:
    """Make a cohort from whole volumes or from patches around the lesions.

    Give one of `spacing_mm`, `affines_lps` and `affines_ras`. It may hold one value for all
    lesions or one for each, and it may be a dict with a different entry for each modality.

    Args:
        images: For each modality, one array per lesion, or None where a lesion lacks that image.
            An array has three axes, or two if it is a single axial slice.
        table: A DataFrame, or a dict of lists, with one row per lesion and the columns of a lesion
            table: `patient`, and any of `label`, `zone`, `x_lps` and so on. Without centres, each
            lesion lies in the middle of its arrays.
        spacing_mm: The three sides of a voxel, for arrays whose axes run left, posterior and
            superior. Centres, if there are any, are then measured from the first voxel.
        affines_lps: The 4 x 4 matrices from voxel indices to LPS, as in DICOM and ITK.
        affines_ras: The 4 x 4 matrices from voxel indices to RAS, as nibabel gives them.
        settings: Their `modalities` choose among the images, and their `cohort` gives units.
        needs: What the recipes that will run ask of the cohort.

    Raises:
        InputError: With every problem that was found.
    """
    import pandas as pd

    given = [one for one in (spacing_mm, affines_lps, affines_ras) if one is not None]
    if len(given) != 1:
        raise InputError("Give exactly one of spacing_mm, affines_lps and affines_ras.")
    try:
        frame = pd.DataFrame(table)
    except ValueError:
        raise InputError("Give each column of the table one value per lesion.") from None
    listing = list_lesions(frame, (), settings)
    listing.has_images, entries = True, listing.entries
    for modality, arrays in images.items():
        if len(arrays) != len(entries):
            raise InputError(f"There are {len(arrays)} {modality} arrays for {len(entries)} rows.")
        geometry = _for_each(given[0], modality, len(entries), spacing_mm is not None)
        for row, (entry, array, own) in enumerate(zip(entries, arrays, geometry, strict=True)):
            if array is None:
                continue
            voxels, name = np.atleast_3d(np.asarray(array)), f"images[{modality!r}][{row}]"
            if np.ndim(array) not in (2, 3) or not voxels.size:
                raise InputError(f"{name} has the shape {np.shape(array)}. Give two or three axes.")
            middle = (np.array(voxels.shape) - 1) / 2
            if spacing_mm is not None:
                affine = affine_of(np.diag(own), np.zeros(3) if entry.frame else -middle * own)
            else:
                affine = own if affines_ras is None else RAS_TO_LPS @ own
            entry.centre_lps = entry.centre_lps or as_point((affine @ [*middle, 1])[:3])
            entry.images[known_name(modality)] = ArrayImage(Path(name), voxels, affine)
    for entry in (entry for entry in entries if not entry.images):
        entry.problems.append("the lesion has no array. Remove its row.")
    inspection = inspect_listing(listing, SOURCE, settings, needs)
    inspection.require_no_problems()
    return inspection.cohort


def _for_each(geometry: Any, modality: str, count: int, is_spacing: bool) -> np.ndarray:
    name, shape = ("spacing", (3,)) if is_spacing else ("affine", (4, 4))
    try:
        values = np.asarray(
            geometry[modality] if isinstance(geometry, Mapping) else geometry, float
        )
        if values.shape in (shape, (count, *shape)):
            return np.broadcast_to(values, (count, *shape))
    except (KeyError, ValueError):
        pass
    raise InputError(
        f"The {modality} arrays need one {name} of shape {shape}, or one for each of the {count} "
        "lesions."
    )
