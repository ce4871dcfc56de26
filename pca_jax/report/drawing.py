"""Drawing on square panels with Pillow, which is quick enough for thousands of lesions."""

import io
from functools import cache

import numpy as np
from jaxtyping import Bool, Float
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from pca_jax.report.page import data_uri

PANEL_PIXELS = 160
DARKEST_MEDIAN = 0.25
JUDGED_PIXELS = 4000  # enough to choose the grey levels
MARK_COLOUR = (255, 214, 0)
SCALE_BAR_MM = 10


def grey(values: Float[np.ndarray, "row column"]) -> Image.Image:
    """Grey levels between the 1st and 99th percentiles, with black for NaN."""
    finite = values[np.isfinite(values)]
    finite = finite[:: 1 + finite.size // JUDGED_PIXELS]
    low, high = np.percentile(finite, [1, 99]) if finite.size else (0, 1)
    shares = np.clip(np.nan_to_num((values - low) / ((high - low) or 1)), 0, 1)
    above = finite[finite > low]
    middle = (np.median(above) - low) / (high - low) if high > low else 1
    if middle < DARKEST_MEDIAN:  # a few bright vessels would leave a Ktrans image black
        shares **= np.log(DARKEST_MEDIAN) / np.log(middle)
    return Image.fromarray((255 * shares).astype(np.uint8)).convert("RGB")


def draw_mark(panel: Image.Image, at: np.ndarray | float = 0.5) -> None:
    """Four ticks that point at a place, given in shares of the side, but spare it."""
    draw = ImageDraw.Draw(panel)
    for direction in np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]):
        ends = sorted(tuple(at * panel.width - 1 + direction * reach) for reach in (6, 15))
        draw.line(ends, MARK_COLOUR, width=2)


def draw_outline(panel: Image.Image, inside: Bool[np.ndarray, "row column"]) -> None:
    """A line just outside the given pixels, so that it hides none of the lesion."""
    panel.paste(MARK_COLOUR, mask=Image.fromarray(ndimage.maximum_filter(inside, 3) & ~inside))


def draw_scale_bar(panel: Image.Image, side_mm: float) -> None:
    bar = _scale_bar(round(panel.width * SCALE_BAR_MM / side_mm))
    panel.paste(bar, (5, panel.height - bar.height - 4), bar)


def jpeg_uri(picture: Image.Image) -> str:
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=80)
    return data_uri(content.getvalue(), "image/jpeg")


@cache
def _scale_bar(pixels: int) -> Image.Image:
    """White on a dark ground, to show on any image."""
    bar = Image.new("RGBA", (max(pixels, 36) + 4, 19), (0, 0, 0, 190))
    draw = ImageDraw.Draw(bar)
    font = ImageFont.load_default(11)
    draw.text((4, 0), f"{SCALE_BAR_MM} mm", "white", font)
    draw.rectangle((2, 14, pixels + 1, 16), "white")
    return bar
