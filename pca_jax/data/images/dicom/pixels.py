"""A file's stored pixels."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pca_jax.data.images.common import Unusable
from pca_jax.data.images.dicom import decoder


class Pixels(NamedTuple):
    path: Path
    shape: tuple[int, int, int]  # frame, row, column
    is_compressed: bool
    refusal: str  # why they cannot be used, which matters only if their series is chosen

    def read(self) -> np.ndarray:
        if self.refusal:
            raise Unusable(self.refusal)
        decode = decoder.decode_apart if self.is_compressed else decoder.decode
        return decode(self.path).reshape(self.shape)
