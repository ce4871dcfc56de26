"""A lesion on the whole slice of an image, beside a close-up."""

import numpy as np
from PIL import Image
from scipy import ndimage

from pca_jax.data.volume import Point, Volume
from pca_jax.report.drawing import PANEL_PIXELS, draw_mark, draw_outline, draw_scale_bar, grey

CLOSE_UP_MM = 60.0


def illustrate(
    volume: Volume, centre_lps: Point, axes: np.ndarray, outline: Volume | None = None
) -> Image.Image:
    """Two panels with the lesion marked, or outlined in the close-up if it has an outline.

    They show the image's slice that is nearest to the lesion, with the patient's left on the right.
    """
    to_index = np.linalg.solve(volume.affine[:3, :3], axes)
    centre, last = volume.grid.to_index(centre_lps), np.array(volume.voxels.shape) - 1
    across = np.abs(to_index[:, 2] * volume.spacing_mm).argmax()
    centre += to_index[:, 2] * (np.clip(centre, 0, last) - centre)[across] / to_index[across, 2]
    plane = Image.fromarray(np.moveaxis(volume.voxels, across, 0)[round(centre[across])])
    in_plane = [axis for axis in (2, 1, 0) if axis != across]  # as Pillow counts: column, row
    to_mm = np.linalg.inv(to_index)[:2]
    middle_mm, half_mm = to_mm @ (last / 2 - centre), np.abs(to_mm) @ (last + 1) / 2
    low_mm, high_mm = np.minimum(middle_mm - half_mm, -10), np.maximum(middle_mm + half_mm, 10)
    views = [((low_mm + high_mm) / 2, (high_mm - low_mm).max()), (np.zeros(2), CLOSE_UP_MM)]

    picture = Image.new("RGB", (2 * PANEL_PIXELS, PANEL_PIXELS))
    for position, (middle, side_mm) in enumerate(views):
        corner = centre + 0.5 + to_index[:, :2] @ (middle - side_mm / 2)
        to_pixel = np.column_stack([to_index[:, :2] * side_mm / PANEL_PIXELS, corner])[in_plane]
        values = plane.transform(
            (PANEL_PIXELS, PANEL_PIXELS),
            Image.Transform.AFFINE,
            to_pixel.ravel().tolist(),
            Image.Resampling.BILINEAR,
            fillcolor=np.nan,
        )
        panel, is_close_up = grey(np.asarray(values)), side_mm == CLOSE_UP_MM
        if is_close_up and outline and (inside := _inside(outline, centre_lps, axes)).any():
            draw_outline(panel, inside)
        else:
            draw_mark(panel, 0.5 - middle / side_mm)
        if is_close_up:
            draw_scale_bar(panel, side_mm)
        picture.paste(panel, (position * PANEL_PIXELS, 0))
    return picture


def _inside(outline: Volume, centre_lps: Point, axes: np.ndarray) -> np.ndarray:
    """Which pixels of the close-up lie inside the outline."""
    places_mm = ((np.arange(PANEL_PIXELS) + 0.5) / PANEL_PIXELS - 0.5) * CLOSE_UP_MM
    offsets_mm = np.stack(np.meshgrid(places_mm, places_mm))
    steps = np.linalg.solve(outline.affine[:3, :3], axes[:, :2])
    index = np.tensordot(steps, offsets_mm, 1) + outline.grid.to_index(centre_lps)[:, None, None]
    return ndimage.map_coordinates(outline.voxels, index, order=0, mode="grid-constant") > 0
