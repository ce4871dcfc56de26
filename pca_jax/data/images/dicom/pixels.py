"""A file's stored pixels, and the signs that compressed ones are damaged."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pca_jax.data.images.common import Unusable, reading
from pca_jax.data.images.dicom import decoder
from pca_jax.errors import InputError

WILD_FACTOR = 4  # times the largest value of any other file
WILD_FROM = 2**15
WILD_PIXELS = 8


class Pixels(NamedTuple):
    path: Path
    shape: tuple[int, int, int]  # frame, row, column
    is_compressed: bool
    layout: decoder.Layout | None
    stated_largest: float  # 0 if the header does not say
    refusal: str  # why they cannot be used, which matters only if their series is chosen

    def read(self) -> np.ndarray:
        with reading(self.path):
            if self.refusal:
                raise Unusable(self.refusal)
            if self.layout:
                return decoder.decode_plain(self.path, self.shape, self.layout).reshape(self.shape)
            decode = decoder.decode_apart if self.is_compressed else decoder.decode
            return decode(self.path).reshape(self.shape)


def check_decoded(stored: Mapping[Pixels, np.ndarray]) -> None:
    """Refuse a compressed file whose values give away damage that its decoder did not notice.

    DICOM has no checksum, but one wrong byte spoils many pixels. Their largest value then differs
    from the header's, in a series whose other headers are right, or wraps around to a huge one.
    """
    if not any(pixels.is_compressed for pixels in stored):
        return
    largest = {pixels: int(values.max()) for pixels, values in stored.items()}
    misstated = [p for p in stored if p.is_compressed and largest[p] != p.stated_largest]
    ceiling = max(WILD_FACTOR * sorted(largest.values())[-2:][0], WILD_FROM)
    is_of_series = len({pixels.stated_largest for pixels in stored}) == 1
    for pixels in misstated:
        is_odd_one_out = pixels.stated_largest and len(misstated) <= len(stored) // 4
        if is_of_series and largest[pixels] < pixels.stated_largest:
            continue
        if is_odd_one_out or np.count_nonzero(stored[pixels] >= ceiling) >= WILD_PIXELS:
            raise InputError(
                f"{pixels.path} is damaged: it decodes to values up to {largest[pixels]:,}, which "
                "do not fit the rest of its series. Copy or export it again."
            )
