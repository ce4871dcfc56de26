"""Measuring an outline: its separate pieces, its centre and size, and whether it is a gland."""

import re
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pca_jax.data.places.segments import boxed
from pca_jax.data.volume import Point, Volume, as_point

PIECE_FROM_MM3 = 50.0
PIECE_FROM_SHARE = 0.25  # of the largest piece, for lesions that are themselves tiny
FRAGMENT_WITHIN_MM = 5.0
SKIPPED_SLICE_OVERLAP = 0.6
LARGE_FROM_MM3 = 10_000.0
GLAND_FROM_MM3 = 20_000.0
GLAND_CONVEXITY = 0.8

_ORGAN = re.compile(
    r"(whole )?(prostate?a?|gland|prostate gland)|wg|central gland|(peripheral|transition(al)?) "
    r"zone( of (the )?prostate)?|seminal vesicles?|(urinary )?bladder|rectum|urethra|body|external"
)
_LESION = re.compile(r"lesion|läsion|lésion|tumou?r|cancer|carcinom|nodule|gtv|pi.?rads|\bdil\b")


class Pieces(NamedTuple):
    """An outline's separate pieces, numbered from 1 in order of falling volume."""

    numbers: np.ndarray  # 0 outside, and in stray specks
    affine: np.ndarray
    volumes_mm3: np.ndarray
    specks_mm3: float
    has_skipped_slice: bool

    def outline(self, indices: list[int]) -> Volume:
        return boxed(np.isin(self.numbers, np.add(indices, 1)), self.affine)


def split(mask: Volume) -> Pieces:
    """Two lesions under one label would put the centre between them, and specks stretch the size.

    A small fragment belongs to a piece that it lies near, and is otherwise a speck.
    """
    from scipy.spatial import KDTree

    inside, voxel_mm3 = mask.voxels, _voxel_mm3(mask)
    bridged = _bridge_skipped_slices(mask)
    parts, count = ndimage.label(bridged, np.ones((3, 3, 3)))
    parts *= inside
    volumes = np.bincount(parts[inside]) * voxel_mm3
    is_large = volumes >= min(PIECE_FROM_MM3, volumes.max()) - 1e-6
    owner = np.where(is_large | (volumes >= PIECE_FROM_SHARE * volumes.max()), range(count + 1), 0)
    if len(small := np.argwhere(inside & ~is_large[parts])):
        rim = np.argwhere(_rim(is_large[parts]))
        apart, nearest = KDTree(mask.grid.to_world(rim)).query(
            mask.grid.to_world(small), distance_upper_bound=FRAGMENT_WITHIN_MM
        )
        near = np.isfinite(apart)
        owner[parts[*small[near].T]] = parts[*rim[nearest[near]].T]
    owned = np.bincount(owner, volumes)
    order = 1 + np.argsort(-owned[1:], kind="stable")[: np.count_nonzero(owned[1:])]
    number = np.zeros(count + 1, np.int32)
    number[order] = 1 + np.arange(len(order))
    return Pieces(
        number[owner][parts], mask.affine, owned[order], owned[0], bool((bridged != inside).any())
    )


def centre_of(outline: Volume) -> Point:
    return as_point(outline.grid.to_world(np.argwhere(outline.voxels).mean(axis=0)))


def longest_diameter_mm(outline: Volume) -> float:
    from scipy.spatial import ConvexHull, distance

    points = outline.grid.to_world(np.argwhere(_rim(outline.voxels)))
    if len(points) > 100:
        points = points[ConvexHull(points, qhull_options="QJ").vertices]  # QJ allows one slice
    return float(distance.pdist(points).max(initial=0) + outline.spacing_mm.min())


def volume_mm3(outline: Volume) -> float:
    return np.count_nonzero(outline.voxels) * _voxel_mm3(outline)


def distance_mm(outline: Volume, point: Point) -> float:
    """From a point to the nearest voxel that is inside."""
    inside = outline.grid.to_world(np.argwhere(outline.voxels))
    return float(np.linalg.norm(inside - point, axis=1).min())


def is_organ_name(name: str) -> bool:
    return bool(_ORGAN.fullmatch(_words(name)))


def is_lesion_name(name: str) -> bool:
    return bool(_LESION.search(_words(name)))


def is_shaped_like_a_gland(outline: Volume) -> bool:
    """A gland is large and rounded. A tumour of that size is rare, and seldom rounded."""
    from scipy.spatial import ConvexHull

    if volume_mm3(outline) < GLAND_FROM_MM3:
        return False
    rim = np.argwhere(_rim(outline.voxels))
    faces = np.vstack([rim + step for step in np.vstack([np.eye(3), -np.eye(3)]) / 2])
    return np.count_nonzero(outline.voxels) >= GLAND_CONVEXITY * ConvexHull(faces).volume


def _bridge_skipped_slices(mask: Volume) -> np.ndarray:
    """Join nearly the same outline on either side of one empty slice, which a reader skipped."""
    bridged = mask.voxels.copy()
    slices = np.moveaxis(bridged, 2 - int(mask.spacing_mm[::-1].round(2).argmax()), 0)
    for before, between, after in zip(slices, slices[1:], slices[2:], strict=False):
        both = before & after
        if not between.any() and both.sum() >= SKIPPED_SLICE_OVERLAP * (before | after).sum():
            between |= both
    return bridged


def _rim(inside: np.ndarray) -> np.ndarray:
    return inside & ~ndimage.binary_erosion(inside)


def _voxel_mm3(volume: Volume) -> float:
    return float(abs(np.linalg.det(volume.affine[:3, :3])))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", name.casefold()))
