"""Pictures of the square around a lesion. Images and score maps share one scale."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from PIL import Image

from pca_jax.data.cohort import Lesion
from pca_jax.data.crop import Crop
from pca_jax.features.middle_slice import middle_slice
from pca_jax.report.drawing import PANEL_PIXELS, draw_mark, draw_outline, draw_scale_bar, grey
from pca_jax.running.score_maps import reference_crop

SIDE_MM = 40.0
# From low scores to high ones. Five steps of viridis, which also reads in grey.
SCORE_COLOURS = ((68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37))
BACKGROUND_SHARE = 0.6  # of an image's brightness, under a score map


def image_panel(lesion: Lesion, modality: str) -> Image.Image:
    """The axial slice through a lesion, with the patient's left on the right."""
    panel = _slice(lesion.crops[modality])
    if (outline := lesion.outline) is not None:
        marked = np.flatnonzero(outline.voxels.any(axis=(0, 1)))
        nearest = marked[np.abs(outline.positions_mm(2)[marked]).argmin()]
        draw_outline(panel, _resampled(outline, outline.voxels[..., nearest]) >= 0.5)
    else:
        draw_mark(panel)
    draw_scale_bar(panel, SIDE_MM)
    return panel


def map_panel(lesion: Lesion, score_map: Crop, limits: Sequence[float]) -> Image.Image:
    """A score map in colour over the lesion's reference image. `limits` span the colours."""
    panel = _slice(reference_crop(lesion)).point(lambda level: int(BACKGROUND_SHARE * level))
    scores = _resampled(score_map, score_map.voxels[..., 0], Image.Resampling.NEAREST)
    is_mapped = np.isfinite(scores)
    steps = np.linspace(limits[0], limits[1], len(SCORE_COLOURS))
    pixels = np.array(panel)
    for channel, levels in enumerate(zip(*SCORE_COLOURS, strict=True)):
        pixels[is_mapped, channel] = np.interp(scores[is_mapped], steps, levels)
    panel = Image.fromarray(pixels)
    draw_scale_bar(panel, SIDE_MM)
    return panel


def score_limits(scores: np.ndarray, is_calibrated: bool) -> tuple[float, float]:
    """What a scale of scores spans. Scores that are no probabilities may all lie near 0.5."""
    known = scores[np.isfinite(scores)]
    if is_calibrated or not known.size or not np.ptp(known):
        return 0.0, 1.0
    return float(known.min()), float(known.max())


def _slice(crop: Crop) -> Image.Image:
    middle = middle_slice(crop)
    exists = _resampled(crop, crop.exists[..., middle], Image.Resampling.NEAREST) > 0
    return grey(np.where(exists, _resampled(crop, crop.voxels[..., middle]), np.nan))


def _resampled(
    crop: Crop, plane: np.ndarray, method: Image.Resampling = Image.Resampling.BILINEAR
) -> Float[np.ndarray, "row column"]:
    """A plane of a crop at the panel's pixels, with NaN beyond its edge."""
    low, high = (
        (edge_mm - crop.origin_mm[:2]) / crop.spacing_mm[:2] + 0.5
        for edge_mm in (-SIDE_MM / 2, SIDE_MM / 2)
    )
    image = Image.fromarray(np.ascontiguousarray(plane.T, np.float32))
    size = (PANEL_PIXELS, PANEL_PIXELS)
    box = (*low.tolist(), *high.tolist())
    return np.asarray(image.transform(size, Image.Transform.EXTENT, box, method, fillcolor=np.nan))
