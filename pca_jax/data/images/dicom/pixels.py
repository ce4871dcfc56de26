"""A file's stored pixels, and the signs that compressed ones are damaged."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pca_jax.data.images.common import Unusable, reading
from pca_jax.data.images.dicom import decoder

WILD_FACTOR = 4  # times the largest value of any other file
WILD_PIXELS = 8


class Pixels(NamedTuple):
    path: Path
    shape: tuple[int, int, int]  # frame, row, column
    is_compressed: bool
    stated_largest: float  # 0 if the header does not say
    refusal: str  # why they cannot be used, which matters only if their series is chosen

    def read(self) -> np.ndarray:
        with reading(self.path):
            if self.refusal:
                raise Unusable(self.refusal)
            decode = decoder.decode_apart if self.is_compressed else decoder.decode
            return decode(self.path).reshape(self.shape)


def check_decoded(stored: Mapping[Pixels, np.ndarray]) -> None:
    """Refuse a compressed file whose values give away damage that its decoder did not notice.

    DICOM has no checksum, but one wrong byte spoils many pixels. Their largest value then differs
    from the header's, in a series whose other headers are right, or wraps around to a huge one.
    """
    files = [pixels for pixels in stored if pixels.is_compressed]
    largest = {pixels: int(stored[pixels].max()) for pixels in files}
    misstated = [pixels for pixels in files if largest[pixels] != pixels.stated_largest]
    suspects = [p for p in misstated if p.stated_largest and len(misstated) <= len(files) // 4]
    if len(files) > 2:
        *_, second, first = sorted(files, key=largest.__getitem__)
        wild = stored[first] > max(WILD_FACTOR * largest[second], 2**15)
        if np.count_nonzero(wild) >= WILD_PIXELS and first in misstated:
            suspects.append(first)
    for pixels in suspects:
        with reading(pixels.path):
            raise Unusable(
                f"is damaged: it decodes to values up to {largest[pixels]:,}, which fit neither "
                "its header nor the rest of its series. Copy or export it again."
            )
