"""The score that a lesion would get if it were marked at each nearby place in its slice."""

from time import monotonic

import numpy as np
from jaxtyping import Float
from scipy.interpolate import make_interp_spline

from pca_jax.data.cohort import Cohort, Lesion
from pca_jax.data.crop import Crop
from pca_jax.modalities import modality_of
from pca_jax.running.explanation import moved_features
from pca_jax.running.method import Method
from pca_jax.running.scoring import Scoring, checked_scores
from pca_jax.stages import Features
from pca_jax.storage.model import Model

MOST_AT_ONCE = 32  # lesions
MOST_PIXELS = 64  # along one side
LONE_PIXEL_MM = 2.0


def score_maps(model: Model, scoring: Scoring, seconds: float) -> dict[int, Crop]:
    """By row, the maps of the highest-scoring lesions: as many as there is time for.

    A map costs one scoring for each shift, and a recipe may spend any time on one. The batches
    start small and double, so the limit is passed by at most about its own length.
    """
    deadline, scores, cohort = monotonic() + seconds, scoring.scores, scoring.cohort
    waiting = [
        int(row) for row in np.argsort(-scores) if scoring.images[row] and not np.isnan(scores[row])
    ]
    maps: dict[int, Crop] = {}
    while waiting and monotonic() < deadline:
        count = min(len(maps) + 1, MOST_AT_ONCE)
        rows, waiting = waiting[:count], waiting[count:]
        scored = scoring.features.take(np.array(rows))
        found = map_scores(model, scoring.method, cohort.take(rows), scored)
        maps.update(zip(rows, found, strict=True))
    return maps


def map_scores(
    model: Model, method: Method, cohort: Cohort, scored: Features | None = None
) -> list[Crop]:
    """For each lesion, one slice of scores on its crops' axes.

    A recipe with views gives their mean over scales and heights. For another, the centre is moved.
    The features that were `scored` spare measuring the views again, and say by their blanks which
    images the scores left out.
    """
    recipe, shifts = method.recipe, method.recipe.shifts_mm

    def measured(moves_mm: list[tuple[float, float, float]]) -> np.ndarray:
        moves = np.tile(moves_mm, (len(cohort), 1, 1))
        return moved_features(model, method, cohort, moves).values

    if recipe.has_views:
        views = measured([(0, 0, 0)]) if scored is None else scored.values
        values, heights = views.reshape(-1, 1, views.shape[-1]), len(shifts)
    else:
        values, heights = measured([(x, y, 0) for x in shifts for y in shifts]), 1
        if scored is not None:
            is_blank = np.isnan(scored.values).repeat(len(shifts) ** 2, axis=0)
            values = np.where(is_blank, np.nan, values)
    scores = checked_scores(recipe.head, model.head, Features(values, model.columns))
    planes = scores.reshape(len(cohort), -1, len(shifts), len(shifts), heights).mean(axis=(1, 4))
    return [
        _as_crop(plane, shifts, reference_crop(lesion).spacing_mm[2])
        for plane, lesion in zip(planes, cohort.lesions, strict=True)
    ]


def reference_crop(lesion: Lesion) -> Crop:
    return lesion.crops[max(lesion.crops, key=lambda name: modality_of(name).is_reference)]


def _as_crop(
    plane: Float[np.ndarray, "x y"], shifts_mm: tuple[float, ...], thickness_mm: float
) -> Crop:
    """An image needs even steps, and a user's shifts may be uneven or out of order."""
    shifts, first = np.unique(shifts_mm, return_index=True)
    plane, step_mm = plane[np.ix_(first, first)], LONE_PIXEL_MM
    if len(shifts) > 1:
        count = min(round(np.ptp(shifts) / np.diff(shifts).min()) + 1, MOST_PIXELS)
        even, step_mm = np.linspace(shifts[0], shifts[-1], count, retstep=True)
        if count != len(shifts) or not np.allclose(even, shifts):
            weights = make_interp_spline(shifts, np.eye(len(shifts)), k=1)(even)
            plane = weights @ plane @ weights.T
    voxels = plane[..., None].astype(np.float32)
    origin_mm, spacing_mm = [shifts[0], shifts[0], 0.0], [step_mm, step_mm, thickness_mm]
    return Crop(voxels, np.isfinite(voxels), np.array(origin_mm), np.array(spacing_mm))
