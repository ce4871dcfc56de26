"""Lesions as one array of equally sized patches, for notebooks and for extractors of one's own."""

from collections.abc import Sequence

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.errors import InputError
from pca_jax.features.views import to_grid
from pca_jax.ops.cubes import cubes
from pca_jax.ops.sampling import axial_patches, orthogonal_views

SAMPLERS = {"3d": cubes, "2.5d": orthogonal_views, "2d": axial_patches}


def patches(
    cohort: Cohort,
    modalities: Sequence[str] | str = (),
    *,
    form: str = "3d",
    side_mm: float = 24.0,
    pixels: int = 16,
    shifts_mm: Sequence[float] = (),
) -> np.ndarray:
    """Each lesion's surroundings, interpolated linearly, with the images as channels.

    The result is [lesion, x, y, z, channel] for `3d`, and [lesion, row, column, channel] otherwise.
    Values are those of the crops, and the edge of an image repeats outwards.

    Args:
        cohort: The lesions.
        modalities: The images to take; by default, all of the cohort's.
        form: `3d` for a cube, `2d` for the axial square, or `2.5d` for the axial, coronal and
            sagittal squares as three channels for each image.
        side_mm: The side of a patch.
        pixels: The number of pixels along that side.
        shifts_mm: If given, the centre is moved by each combination of these along the three axes,
            and the result has an axis of those views after the first.
    """
    names = [modalities] if isinstance(modalities, str) else modalities or cohort.modalities
    shifts, sides = np.array([*shifts_mm] or [0], np.float32), np.array([side_mm], np.float32)
    if form not in SAMPLERS:
        raise InputError(f"form is {form!r}, but must be one of {', '.join(SAMPLERS)}.")
    if (reach_mm := side_mm / 2 + np.abs(shifts).max()) > cohort.reach_mm:
        raise InputError(
            f"The patches reach {reach_mm:g} mm from the centre, but the crops only "
            f"{cohort.reach_mm:g} mm. Give the Recipe reach_mm={reach_mm:g}, and load_cohort the "
            "same recipe."
        )
    shape = (len(cohort), len(shifts) ** 3, *[pixels] * (3 if form == "3d" else 2), -1)
    channels = [
        np.reshape([SAMPLERS[form](to_grid(c), shifts, sides, pixels=pixels) for c in crops], shape)
        for crops in map(cohort.crops, names)
    ]
    values = np.concatenate(channels, axis=-1)
    return values if len(shifts_mm) else values[:, 0]
