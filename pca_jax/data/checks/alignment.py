"""How far an image is shifted from the reference image around a lesion. Nothing is moved.

Both are sampled on one coarse grid, and the shift is the one with the most mutual information.
"""

import itertools
from functools import cache

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from pca_jax.data.crop import cut_crop
from pca_jax.data.volume import Point, Volume

LARGE_OFFSET_MM = 3.5  # low enough that a shift of 5 mm is found despite the method's error
STEP_MM = np.array([2.0, 2.0, 3.0])
HALF = np.array([18, 18, 4])  # steps from the lesion to the edge of the compared region
SEARCH = np.array([8, 8, 3])  # the largest shift, in steps
STARTS = list(itertools.product((-3, 0, 3), (-3, 0, 3), (-2, 0, 2)))
NEIGHBOURS = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]).astype(int)
GREY_LEVELS = 12
SMOOTHING_MM = 1.0
LEAST_COVER = 0.35  # of the region; a single slice or a small square shows no reliable shift
LEAST_INFORMATION = 0.03  # nats; below this, two images have too little in common
LEAST_GAIN = 1.05  # over no shift, for a shift of more than one step to be believed

Levels = Int[np.ndarray, "x y z"]  # GREY_LEVELS stands for no value


def grey_levels(volume: Volume, centre_lps: Point, axes: np.ndarray, margin: bool) -> Levels:
    """The image around a lesion in equally frequent levels, with room for the search if asked."""
    half = HALF + SEARCH * margin
    crop = cut_crop(volume, centre_lps, axes, (half * STEP_MM).max())
    values, exists = crop.voxels, crop.exists.astype(np.float32)
    for axis in range(3):
        places = np.arange(-half[axis], half[axis] + 1) * STEP_MM[axis]
        apart = places[:, None] - crop.positions_mm(axis)
        width = max(SMOOTHING_MM, crop.spacing_mm[axis] / 2)
        weights = special.softmax(-0.5 * (apart / width) ** 2, axis=1).astype(np.float32)
        weights *= np.abs(apart).min(axis=1, keepdims=True) <= crop.spacing_mm[axis] * 0.51
        # Many small products, as one large one would wake threads that compete with the readers.
        values, exists = (np.moveaxis(one, 0, -1).copy() @ weights.T for one in (values, exists))
    if not (is_known := exists > 0.5).any():
        return np.full(values.shape, GREY_LEVELS, np.uint8)
    edges = np.quantile(values[is_known], np.arange(1, GREY_LEVELS) / GREY_LEVELS)
    return np.where(is_known, np.searchsorted(edges, values), GREY_LEVELS).astype(np.uint8)


def offset_mm(reference: Levels, other: Levels) -> Float[np.ndarray, "3"] | None:
    """Where the other image shows what the reference shows at the lesion, along the lesion's axes.

    None if the two overlap too little, or have too little in common.
    """
    rows = reference * (GREY_LEVELS + 1)

    @cache
    def information(*shift: int) -> float:
        if (np.abs(shift) > SEARCH).any():
            return 0.0
        moved = other[tuple(map(slice, SEARCH + shift, SEARCH + shift + rows.shape))]
        counts = np.bincount((rows + moved).ravel(), minlength=(GREY_LEVELS + 1) ** 2)
        counts = counts.reshape(GREY_LEVELS + 1, -1)[:-1, :-1]
        if (total := counts.sum()) < LEAST_COVER * rows.size:
            return 0.0
        joint = counts / total
        return special.rel_entr(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum()

    if not information(0, 0, 0):
        return None

    def climb(shift: tuple[int, ...]) -> tuple[int, ...]:
        around = (tuple(map(int, shift + step)) for step in NEIGHBOURS)
        best = max(around, key=lambda shift: information(*shift))
        return shift if best == shift else climb(best)

    starts = sorted(STARTS, key=lambda shift: information(*shift))[-3:]
    best = max(map(climb, starts), key=lambda shift: information(*shift))
    peak, refined = information(*best), np.array(best, float)
    is_doubtful = np.abs(best).max() > 1 and peak < LEAST_GAIN * information(0, 0, 0)
    if peak < LEAST_INFORMATION or is_doubtful:
        return None
    for axis, step in enumerate(np.eye(3, dtype=int)):  # the top of a parabola through three steps
        before, after = information(*(best - step)), information(*(best + step))
        if before and after and before + after < 2 * peak:
            refined[axis] += (after - before) / (2 * (2 * peak - before - after))
    return refined * STEP_MM
