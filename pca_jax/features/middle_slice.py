"""A square around a lesion, in the slice nearest to its centre."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from pca_jax.data.crop import Crop
from pca_jax.ops.sampling import interpolation_matrix

_PADDING_STEP = 128  # slices are padded to a multiple of this, so that few shapes are compiled
_TOLERANCE_MM = 1e-3  # keeps a header's last digits from deciding about voxels on the outline


def square_voxels(crop: Crop, side_mm: float) -> Float[np.ndarray, " voxel"]:
    """The real voxels of the middle slice inside the square, or the nearest if there are none."""
    middle = middle_slice(crop)
    distances_mm = np.maximum.outer(np.abs(crop.positions_mm(0)), np.abs(crop.positions_mm(1)))
    inside = (distances_mm <= side_mm / 2 + _TOLERANCE_MM) & crop.exists[..., middle]
    if not inside.any():
        inside = distances_mm == distances_mm.min()
    return crop.voxels[..., middle][inside].astype(np.float64)


def square_image(crop: Crop, side_mm: float, pixels: int) -> Float[Array, "y x"]:
    """The square in the middle slice, interpolated linearly, the way up that radiologists see."""
    voxels = crop.voxels[..., middle_slice(crop)]
    padded = np.pad(voxels, [(0, -count % _PADDING_STEP) for count in voxels.shape])
    positions_mm = ((np.arange(pixels) + 0.5) / pixels - 0.5) * side_mm
    return _resample(padded, positions_mm, crop.origin_mm, crop.spacing_mm, np.array(voxels.shape))


def middle_slice(crop: Crop) -> int:
    return int(np.abs(crop.positions_mm(2)).argmin())


@jax.jit
def _resample(
    voxels: Array, positions_mm: Array, origin_mm: Array, spacing_mm: Array, counts: Array
) -> Array:
    along_x, along_y = (
        interpolation_matrix(positions_mm, origin_mm[axis], spacing_mm[axis], counts[axis], size)
        for axis, size in enumerate(voxels.shape)
    )
    return jnp.einsum("yb,ab,xa->yx", along_y, voxels, along_x, precision="highest")
