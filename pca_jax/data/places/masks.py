"""Lesions given as outlines."""

import numpy as np
from scipy import ndimage

from pca_jax.data.listing import Place
from pca_jax.data.volume import Volume, as_point
from pca_jax.errors import InputError

MAX_LABELS = 100
PIECES_APART_MM = 6.0
SPECK_SHARE = 0.1


def places_in_mask(mask: Volume, name: str) -> dict[str, Place]:
    """Each label's centre of mass and longest diameter, in the world, so on any grid."""
    marked = np.nan_to_num(mask.voxels) != 0
    if not marked.any():
        raise InputError(f"the mask {name} is empty. Outline the lesion, or give its centre.")
    box = ndimage.find_objects(marked.view(np.uint8))[0]
    voxels, corner = np.nan_to_num(mask.voxels[box]), np.array([part.start for part in box])
    labels = np.unique(voxels[voxels != 0])
    if len(labels) > MAX_LABELS or np.abs(labels - np.rint(labels)).max() > 1e-3:
        raise InputError(
            f"the mask {name} holds {len(labels):,} values from {labels[0]:g} to {labels[-1]:g}. "
            "Save it with 0 outside and one whole number for each lesion."
        )
    return {f"{label:.0f}": _measure(mask, voxels == label, corner) for label in labels}


def _measure(mask: Volume, inside: np.ndarray, corner: np.ndarray) -> Place:
    # Stray voxels would stretch the diameter, and two lesions would put the centre between them.
    window = np.maximum(np.rint(PIECES_APART_MM / mask.spacing_mm), 1).astype(int)
    pieces = ndimage.label(ndimage.maximum_filter(inside, window), np.ones((3, 3, 3)))[0] * inside
    counts = np.bincount(pieces[inside])
    inside = pieces == counts.argmax()
    centre = mask.grid.to_world(np.argwhere(inside).mean(axis=0) + corner)
    rim = mask.grid.to_world(np.argwhere(inside & ~ndimage.binary_erosion(inside)))
    size_mm = _longest_distance(rim) + float(mask.spacing_mm.min())
    return Place(as_point(centre), size_mm, int((counts > SPECK_SHARE * counts.max()).sum()))


def _longest_distance(points: np.ndarray) -> float:
    from scipy.spatial import ConvexHull, distance

    if len(points) > 100:
        points = points[ConvexHull(points, qhull_options="QJ").vertices]  # QJ allows one slice
    return float(distance.pdist(points).max(initial=0))
