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

    The patient's left is on the right. A lesion beyond the outer slices is shown on the nearest.
    """
    to_index = np.linalg.solve(volume.affine[:3, :3], axes)
    centre, last = volume.grid.to_index(centre_lps), np.array(volume.voxels.shape) - 1
    across = np.abs(to_index[:, 2] * volume.spacing_mm).argmax()
    centre += to_index[:, 2] * (np.clip(centre, 0, last) - centre)[across] / to_index[across, 2]
    to_mm = np.linalg.inv(to_index)[:2]
    middle_mm, half_mm = to_mm @ (last / 2 - centre), np.abs(to_mm) @ (last + 1) / 2
    low_mm, high_mm = np.minimum(middle_mm - half_mm, -10), np.maximum(middle_mm + half_mm, 10)
    views = [((low_mm + high_mm) / 2, (high_mm - low_mm).max()), (np.zeros(2), CLOSE_UP_MM)]

    picture = Image.new("RGB", (2 * PANEL_PIXELS, PANEL_PIXELS))
    for position, (middle, side_mm) in enumerate(views):
        steps = ((np.arange(PANEL_PIXELS) + 0.5) / PANEL_PIXELS - 0.5) * side_mm
        offsets = np.stack(np.meshgrid(middle[0] + steps, middle[1] + steps))
        index = np.tensordot(to_index[:, :2], offsets, 1) + centre[:, None, None]
        values = ndimage.map_coordinates(volume.voxels, index, order=1, mode="nearest")
        beyond = (np.abs(index - last[:, None, None] / 2) > last[:, None, None] / 2 + 0.5).any(0)
        panel, is_close_up = grey(np.where(beyond, np.nan, values)), side_mm == CLOSE_UP_MM
        if (
            is_close_up
            and outline
            and (inside := _inside(outline, centre_lps, axes, offsets)).any()
        ):
            draw_outline(panel, inside)
        else:
            draw_mark(panel, 0.5 - middle / side_mm)
        if is_close_up:
            draw_scale_bar(panel, side_mm)
        picture.paste(panel, (position * PANEL_PIXELS, 0))
    return picture


def _inside(
    outline: Volume, centre_lps: Point, axes: np.ndarray, offsets_mm: np.ndarray
) -> np.ndarray:
    steps = np.linalg.solve(outline.affine[:3, :3], axes[:, :2])
    index = np.tensordot(steps, offsets_mm, 1) + outline.grid.to_index(centre_lps)[:, None, None]
    return ndimage.map_coordinates(outline.voxels, index, order=0, mode="grid-constant") > 0
