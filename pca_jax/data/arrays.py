"""Arrays in memory as a listing, so that they are checked and normalised as files are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pca_jax.data.images.common import affine_of, make_volume, reading
from pca_jax.data.listing import Listing
from pca_jax.data.loading import list_lesions
from pca_jax.data.tables.columns import known_name
from pca_jax.data.volume import RAS_TO_LPS, Volume, as_point
from pca_jax.errors import InputError
from pca_jax.settings import Settings

Images = Mapping[str, Sequence[ArrayLike | None]]
Geometry = ArrayLike | Mapping[str, ArrayLike] | None


@dataclass(frozen=True, eq=False)
class ArrayImage:
    path: Path  # a name for messages
    voxels: np.ndarray
    affine: np.ndarray

    def read(self) -> Volume:
        with reading(self.path):
            return make_volume(self.voxels, self.affine)


def list_arrays(
    images: Images,
    table: Any,
    spacing_mm: Geometry,
    affines_lps: Geometry,
    affines_ras: Geometry,
    settings: Settings,
) -> Listing:
    """The table's lesions with their arrays as images. `cohort_from_arrays` has the arguments."""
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
    return listing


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
