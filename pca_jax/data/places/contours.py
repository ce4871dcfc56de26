"""From closed contours in parallel planes to voxels."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from pca_jax.data.images.common import Unusable, affine_of, checked_shape
from pca_jax.data.places.segments import boxed
from pca_jax.data.volume import Volume

FINEST_PIXEL_MM = 0.25
MOST_PIXELS = 160  # along one side
SAME_PLANE_MM = 0.2
USUAL_SLICE_MM = 3.0
THICKEST_SLICE_MM = 7.0
MOST_SLICES_IN_GAP = 4


def fill_contours(contours: Sequence[Float[np.ndarray, "point 3"]], is_xor: bool) -> Volume:
    """Fill the contours on a fine grid in their own planes, so that no image is needed.

    A contour within another is a hole. With `is_xor`, so is every overlap of two contours.
    """
    from matplotlib.path import Path as Polygon

    contours = list({one.tobytes(): one for one in contours if len(one) > 2}.values())
    if not contours:
        return boxed(np.zeros((1, 1, 1), bool), np.eye(4))
    axes = _plane_axes(contours)
    flat = [one @ axes for one in contours]
    if max(np.ptp(one[:, 2]) for one in flat) > 2 * SAME_PLANE_MM:
        raise Unusable(
            "has a structure whose contours are not in parallel planes. Export it as a DICOM SEG."
        )
    offsets = np.array([one[:, 2].mean() for one in flat])
    low, high = np.vstack(flat).min(axis=0), np.vstack(flat).max(axis=0)
    pixel_mm = max(FINEST_PIXEL_MM, (high - low)[:2].max() / MOST_PIXELS)
    spacing = np.array([pixel_mm, pixel_mm, slice_step_mm(offsets)])
    origin = np.array([*(low[:2] + pixel_mm / 2), offsets.min()])
    inside = np.zeros(checked_shape(np.ceil((high - low) / spacing) + 1)[:3], bool)
    pixels = np.indices(inside.shape[:2]).reshape(2, -1).T * pixel_mm + origin[:2]
    for index in np.argsort([-np.ptp(one[:, :2], axis=0).prod() for one in flat]):
        plane = inside[..., round((offsets[index] - origin[2]) / spacing[2])]
        filled = Polygon(flat[index][:, :2]).contains_points(pixels).reshape(plane.shape)
        if is_xor or plane[filled].all():
            plane ^= filled
        else:
            plane |= filled
    return boxed(inside, affine_of(axes * spacing, axes @ origin))


def slice_step_mm(offsets_mm: np.ndarray, stated_mm: float = 0.0) -> float:
    """The distance between slices, from those that hold an outline. Others may lie between."""
    gaps = np.diff(np.sort(offsets_mm))
    gaps = gaps[gaps > SAME_PLANE_MM]
    if not len(gaps):
        return stated_mm or USUAL_SLICE_MM
    if len(gaps) == 1:
        guess = stated_mm or (gaps[0] if gaps[0] <= THICKEST_SLICE_MM else USUAL_SLICE_MM)
        return float(gaps[0] / max(round(gaps[0] / guess), 1))
    for slices in range(1, MOST_SLICES_IN_GAP + 1):
        counts = np.rint(gaps / gaps.min() * slices)
        step = gaps.sum() / counts.sum()
        if np.abs(np.cumsum(gaps - counts * step)).max() < step / 10:
            return float(step)
    raise Unusable("has unevenly spaced slices. Export it again, on an evenly spaced series.")


def _plane_axes(contours: Sequence[np.ndarray]) -> Float[np.ndarray, "3 3"]:
    """Two directions in the contours' plane and its normal, as columns."""
    spread = np.vstack([one - one.mean(axis=0) for one in contours])
    normal = np.linalg.eigh(spread.T @ spread)[1][:, 0]
    first = np.eye(3)[np.argmax(np.abs(normal) < 0.6)]  # the first patient axis near the plane
    first = first - normal * (first @ normal)
    first /= np.linalg.norm(first)
    return np.column_stack([first, np.cross(normal, first), normal])
