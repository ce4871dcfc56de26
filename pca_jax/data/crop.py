"""The part of an image around one lesion, on a grid that follows the lesion's axes."""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from pca_jax.data.volume import Point, Volume

FINEST_SPACING_MM = 0.25
ALIGNED_WITHIN_VOXELS = 0.01  # so that a header's last digits do not blur an image


class Crop(NamedTuple):
    """The part of one image that lies around a lesion.

    Voxel (a, b, c) lies at `origin_mm + spacing_mm * (a, b, c)` from the lesion's centre. The axes
    point left, posterior and superior, and are tilted with the reference image.

    Args:
        voxels: The values, which are all finite. One that does not exist repeats the nearest.
        exists: Which voxels the image really has a value for.
        origin_mm: Where the first voxel lies, from the lesion's centre.
        spacing_mm: The distance between voxels along each axis.
    """

    voxels: Float[np.ndarray, "x y z"]
    exists: Bool[np.ndarray, "x y z"]
    origin_mm: Float[np.ndarray, "3"]
    spacing_mm: Float[np.ndarray, "3"]

    def positions_mm(self, axis: int) -> Float[np.ndarray, " voxel"]:
        return self.origin_mm[axis] + self.spacing_mm[axis] * np.arange(self.voxels.shape[axis])

    def inside(self, outline: "Crop") -> Bool[np.ndarray, "x y z"]:
        """Which voxels exist and lie inside a lesion's outline. There is always at least one.

        An outline that is finer than the image gets the voxels that it covers best, or else the
        one nearest to the lesion's centre.

        Args:
            outline: The lesion's `outline`, which may have another spacing than this crop.
        """
        covered = self.exists * ndimage.affine_transform(
            outline.voxels.astype(np.float32),
            np.diag(self.spacing_mm / outline.spacing_mm),
            (self.origin_mm - outline.origin_mm) / outline.spacing_mm,
            self.voxels.shape,
            order=1,
            mode="grid-constant",
        )
        if covered.max() > 1e-3:
            return covered >= covered.max() / 2
        x, y, z = np.ix_(*(self.positions_mm(axis) ** 2 for axis in range(3)))
        squared = np.where(self.exists, x + y + z, np.inf)
        return squared == squared.min()

    def within(self, reach_mm: float) -> "Crop":
        """What `cut_crop` gives for a shorter reach. It shares this crop's voxels."""
        ends = (np.array([[-reach_mm], [reach_mm]]) - self.origin_mm) / self.spacing_mm
        last = np.array(self.voxels.shape) - 1
        start = np.clip(np.floor(ends[0] + 1e-9), 0, last).astype(int)
        box = tuple(map(slice, start, np.clip(np.ceil(ends[1] - 1e-9), 0, last).astype(int) + 1))
        origin_mm = self.origin_mm + start * self.spacing_mm
        return Crop(self.voxels[box], self.exists[box], origin_mm, self.spacing_mm)


class Cut(NamedTuple):
    """The part of a grid that overlaps an image."""

    voxels: np.ndarray
    inside: np.ndarray
    skipped: np.ndarray  # grid points before it, along each axis


def lesion_axes(reference: Volume) -> Float[np.ndarray, "3 3"]:
    """The image's own axes as orthonormal columns, ordered and signed to be nearest to LPS."""
    directions = reference.affine[:3, :3] / reference.spacing_mm
    directions = directions[:, _nearest_axes(directions)]
    left, _, right = np.linalg.svd(directions * np.sign(np.diag(directions)))
    return left @ right


def cut_crop(
    volume: Volume,
    centre_lps: Point,
    axes: Float[np.ndarray, "3 3"],
    reach_mm: float,
) -> Crop:
    """Resample what the image holds within `reach_mm` of the centre along each of `axes`.

    The grid has the image's spacing and passes through one of its voxels, so an image that shares
    the axes is copied and only a tilted one is interpolated.
    """
    last = np.array(volume.voxels.shape) - 1
    index_to_mm = axes.T @ volume.affine[:3, :3]
    spacing = volume.spacing_mm[_nearest_axes(index_to_mm / volume.spacing_mm)]
    spacing = np.maximum(spacing, FINEST_SPACING_MM)
    centre = volume.grid.to_index(centre_lps)
    anchor = np.clip(np.rint(centre), 0, last)
    anchor_mm = index_to_mm @ (anchor - centre)
    first = np.minimum(np.floor((-reach_mm - anchor_mm) / spacing), 0)
    final = np.maximum(np.ceil((reach_mm - anchor_mm) / spacing), 0)
    step = np.linalg.solve(index_to_mm, np.diag(spacing))
    shape = (final - first + 1).astype(int)
    is_aligned = (np.abs(step - np.rint(step)) @ shape).max() < ALIGNED_WITHIN_VOXELS
    if is_aligned and np.abs(np.rint(step)).sum() == 3:
        voxels, inside, skipped = _copy(volume.voxels, np.rint(step), anchor, first, shape)
    else:
        voxels, inside, skipped = _interpolate(volume.voxels, step, anchor + step @ first, shape)
    finite = np.isfinite(voxels)
    if not finite.any():
        voxels = np.zeros_like(voxels)
    elif not finite.all():
        nearest = ndimage.distance_transform_edt(
            ~finite, spacing, return_distances=False, return_indices=True
        )
        voxels = voxels[tuple(nearest)]
    origin = anchor_mm + spacing * (first + skipped)
    exists = finite & inside
    if exists.all():  # as is usual, and then it needs no memory
        exists = np.broadcast_to(True, exists.shape)
    return Crop(np.array(voxels, np.float32, order="C"), exists, origin, spacing)


def _copy(
    voxels: np.ndarray, step: np.ndarray, anchor: np.ndarray, first: np.ndarray, shape: np.ndarray
) -> Cut:
    axes, is_flipped = np.abs(step).argmax(axis=0), step.sum(axis=0) < 0
    turned = np.flip(voxels.transpose(axes), tuple(np.flatnonzero(is_flipped)))
    anchor = np.where(is_flipped, np.array(turned.shape) - 1 - anchor[axes], anchor[axes])
    start = (anchor + first).astype(int)
    part = turned[tuple(map(slice, np.maximum(start, 0), start + shape))]
    return Cut(part, np.ones(part.shape, bool), np.maximum(-start, 0))


def _interpolate(voxels: np.ndarray, step: np.ndarray, start: np.ndarray, shape: np.ndarray) -> Cut:
    def resample(values: np.ndarray, order: int = 1, mode: str = "nearest") -> np.ndarray:
        return ndimage.affine_transform(values, step, start, tuple(shape), order=order, mode=mode)

    inside = resample(np.broadcast_to(np.uint8(1), voxels.shape), 0, "grid-constant")
    values = resample(voxels)
    if np.isnan(values).any():  # a masked voxel must not spoil its neighbours
        weights = resample(np.isfinite(voxels).astype(np.float32))
        values = resample(np.nan_to_num(voxels)) / np.where(weights > 0.5, weights, np.nan)
    box = ndimage.find_objects(inside)[0]
    return Cut(values[box], inside[box] > 0, np.array([part.start for part in box]))


def _nearest_axes(directions: Float[np.ndarray, "3 3"]) -> list[int]:
    """For each row's axis, the column that runs most nearly along it."""
    orders = map(list, itertools.permutations(range(3)))
    return max(orders, key=lambda order: np.abs(directions[range(3), order]).sum())
